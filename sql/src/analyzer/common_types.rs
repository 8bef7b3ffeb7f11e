//! The common type of two operands, where DataFusion's choice cannot hold both. It would round a double to a decimal,
//! and turn a date and a timestamp into nanoseconds, which end in 2262.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, LogicalPlan, Projection, Subquery, Union, cast, lit,
};
use firn_spec::Literal;
use firn_spec::arrow::type_from_arrow;

/// The functions that bring all their arguments to one type.
const UNIFYING: [&str; 7] = ["coalesce", "nvl", "nvl2", "nullif", "greatest", "least", "make_array"];

/// The type that a value of type `from` must be cast to when it meets values of `others`.
fn find_target(from: &DataType, others: &[DataType]) -> Option<DataType> {
    if from.is_decimal() && others.iter().any(DataType::is_floating) {
        return Some(DataType::Float64);
    }
    let timestamp = others.iter().find(|other| matches!(other, DataType::Timestamp(..)));
    timestamp.filter(|_| *from == DataType::Date32).cloned()
}

/// Casts the operands of one expression node.
pub(super) fn unify_operands(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_choice = matches!(expr, Expr::Case(_) | Expr::ScalarFunction(_));
    let mut subquery: Option<&mut Subquery> = None;
    let operands: Vec<&mut Expr> = match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, right, op }) if !op.is_logic_operator() => vec![left, right],
        Expr::InList(list) => std::iter::once(&mut *list.expr).chain(&mut list.list).collect(),
        Expr::Between(between) => vec![&mut between.expr, &mut between.low, &mut between.high],
        Expr::Case(case) => {
            let results = case.when_then_expr.iter_mut().map(|(_, then)| then).chain(&mut case.else_expr);
            results.map(|result| &mut **result).collect()
        }
        Expr::ScalarFunction(call) if UNIFYING.contains(&call.name()) => call.args.iter_mut().collect(),
        Expr::WindowFunction(call) if ["lag", "lead"].contains(&call.fun.name()) => {
            let [value, _offset, default] = call.params.args.as_mut_slice() else { return Ok(expr) };
            // The default is cast to the value's type, which must have room for its integer digits.
            if let DataType::Decimal128(..38, scale) = value.get_type(schema)? {
                *value = cast(value.clone(), DataType::Decimal128(38, scale));
            }
            vec![value, default]
        }
        Expr::InSubquery(predicate) => {
            subquery = Some(&mut predicate.subquery);
            vec![&mut predicate.expr]
        }
        Expr::SetComparison(predicate) => {
            subquery = Some(&mut predicate.subquery);
            vec![&mut predicate.expr]
        }
        _ => return Ok(expr),
    };
    let mut types = operands.iter().map(|operand| operand.get_type(schema)).collect::<Result<Vec<_>>>()?;
    if let Some(subquery) = subquery {
        types.extend(subquery.subquery.schema().fields().first().map(|field| field.data_type().clone()));
        subquery.subquery = cast_columns(subquery.subquery.clone(), std::slice::from_ref(&types))?;
    }
    for (operand, from) in operands.into_iter().zip(&types) {
        match parse_time_literal(operand, &types).filter(|_| is_choice) {
            Some(time) => *operand = time,
            None => cast_to_target(operand, from, &types),
        }
    }
    Ok(expr)
}

/// Casts the columns of a `UNION`, or the keys of the join that `INTERSECT` and `EXCEPT` are planned as.
pub(crate) fn unify_inputs(plan: LogicalPlan) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::Union(Union { inputs, schema }) => {
            let list_types =
                |index| inputs.iter().map(|input| input.schema().field(index).data_type().clone()).collect();
            let column_types: Vec<Vec<_>> = (0..schema.fields().len()).map(list_types).collect();
            let inputs = inputs.into_iter().map(|input| cast_columns(input, &column_types));
            Ok(LogicalPlan::Union(Union { inputs: inputs.collect::<Result<_>>()?, schema }))
        }
        LogicalPlan::Join(mut join) => {
            for (left, right) in &mut join.on {
                let types = [left.get_type(join.left.schema())?, right.get_type(join.right.schema())?];
                cast_to_target(left, &types[0], &types);
                cast_to_target(right, &types[1], &types);
            }
            Ok(LogicalPlan::Join(join))
        }
        other => Ok(other),
    }
}

/// `column_types` has, for each column of `plan`, the types that it meets.
fn cast_columns(plan: Arc<LogicalPlan>, column_types: &[Vec<DataType>]) -> Result<Arc<LogicalPlan>> {
    let fields = plan.schema().fields().iter().zip(column_types);
    let targets: Vec<_> = fields.map(|(field, others)| find_target(field.data_type(), others)).collect();
    if targets.iter().all(Option::is_none) {
        return Ok(plan);
    }
    let columns = plan.schema().columns().into_iter().zip(targets).map(|(column, target)| match target {
        Some(target) => cast(column.clone().into(), target).alias_qualified(column.relation, column.name),
        None => column.into(),
    });
    Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(columns.collect(), plan)?)))
}

fn cast_to_target(operand: &mut Expr, from: &DataType, others: &[DataType]) {
    let Some(target) = find_target(from, others) else { return };
    // A decimal literal is parsed from its text, since Arrow's cast may miss the nearest double.
    let literal = operand.as_literal().filter(|_| from.is_decimal());
    *operand = match literal.and_then(|value| crate::scalar::format_scalar(value)?.parse::<f64>().ok()) {
        Some(nearest) => lit(nearest),
        None => cast(operand.clone(), target),
    };
}

/// A string literal as the date or timestamp that it is an alternative to, if it is exactly one.
fn parse_time_literal(operand: &Expr, others: &[DataType]) -> Option<Expr> {
    let text = operand.as_literal()?.try_as_str()??;
    let target = find_target(&DataType::Date32, others).unwrap_or(DataType::Date32);
    if !others.contains(&target) {
        return None;
    }
    let ty = type_from_arrow(&Field::new("", target, true)).ok()?;
    let value = Literal::from(text).to_value(&ty).ok()?;
    crate::scalar::to_literal_expr(value.as_ref(), &ty).ok()
}
