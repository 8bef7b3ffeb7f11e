//! Coerces a literal to the type of the value that it is compared with, by the same rules as a scan filter.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Case, Expr, ExprSchemable, Operator, binary_expr, lit};
use firn_spec::arrow::{type_from_arrow, type_to_arrow};
use firn_spec::{Condition, Field, Filter, Literal, Names, Op, Predicate, Schema, Type, Value};

use crate::Error;
use crate::error::external;
use crate::scalar::{self, to_datafusion_operator, to_iceberg_operator};

const UNNAMED: &str = "the_value";

pub(crate) fn coerce_literals(expr: Expr, schema: &DFSchema, state: &SessionState) -> Result<Expr> {
    let coercer = LiteralCoercer { schema, state };
    let rewritten = match &expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => coercer.coerce_binary(left, *op, right)?,
        Expr::Between(Between { expr: value, negated, low, high }) if !value.is_volatile() => {
            let within = coercer
                .build_comparison(value, Operator::GtEq, low)?
                .and(coercer.build_comparison(value, Operator::LtEq, high)?);
            Some(if *negated { !within } else { within })
        }
        Expr::InList(list) => coercer.coerce_in_list(list)?,
        Expr::Case(Case { expr: Some(value), when_then_expr, else_expr })
            if !value.is_volatile()
                && !matches!(value.get_type(schema)?, ty if ty.is_integer() || ty.is_string()) =>
        {
            let arm = |(when, then): &(Box<Expr>, Box<Expr>)| {
                Ok((Box::new(coercer.build_comparison(value, Operator::Eq, when)?), then.clone()))
            };
            let arms = when_then_expr.iter().map(arm).collect::<Result<_>>()?;
            Some(Expr::Case(Case::new(None, arms, else_expr.clone())))
        }
        _ => None,
    };
    Ok(rewritten.unwrap_or(expr))
}

struct LiteralCoercer<'a> {
    schema: &'a DFSchema,
    state: &'a SessionState,
}

/// A comparison after its literal is converted to the value's type.
enum CoercedComparison {
    Compare(Op, Expr),
    /// The result is the same for every non-null value.
    Always(bool),
}

impl LiteralCoercer<'_> {
    /// Builds a comparison and applies all analyzer rules to it, since the traversal does not revisit new nodes.
    fn build_comparison(&self, left: &Expr, op: Operator, right: &Expr) -> Result<Expr> {
        super::rewrite_node(
            binary_expr(super::clone_bounded(left)?, op, right.clone()),
            self.schema,
            self.state,
        )
        .map(|node| node.data)
    }

    fn coerce_binary(&self, left: &Expr, written: Operator, right: &Expr) -> Result<Option<Expr>> {
        let is_identity = matches!(written, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom);
        let Some(op) = to_iceberg_operator(written).or(is_identity.then_some(Op::Eq)) else {
            return Ok(None);
        };
        let (value, op, literal) = match (self.evaluate_literal(left)?, self.evaluate_literal(right)?) {
            (None, Some(literal)) | (Some(Literal::Typed(..)), Some(literal @ Literal::String(_))) => {
                (left, op, literal)
            }
            (Some(literal), None) | (Some(literal @ Literal::String(_)), Some(Literal::Typed(..))) => {
                (right, op.swap(), literal)
            }
            _ => return Ok(None),
        };
        let Some(column) = self.as_column(value, &literal)?.filter(|_| literal != Literal::Null) else {
            return Ok(None);
        };
        Ok(Some(match (coerce_comparison(value, &column, op, literal)?, is_identity) {
            (CoercedComparison::Compare(_, literal), true) => binary_expr(value.clone(), written, literal),
            (CoercedComparison::Compare(op, literal), false) => {
                binary_expr(value.clone(), to_datafusion_operator(op), literal)
            }
            (CoercedComparison::Always(_), true) => lit(written == Operator::IsDistinctFrom),
            (CoercedComparison::Always(result), false) => constant_unless_null(value, result),
        }))
    }

    fn coerce_in_list(&self, InList { expr: value, list, negated }: &InList) -> Result<Option<Expr>> {
        let literals = list.iter().map(|item| self.evaluate_literal(item)).collect::<Result<Vec<_>>>()?;
        let Some(first) = literals.iter().flatten().next() else { return Ok(None) };
        let Some(column) = self.as_column(value, first)? else { return Ok(None) };
        if self.evaluate_literal(value)?.is_some_and(|value| !matches!(value, Literal::Typed(..))) {
            return Ok(None);
        }
        let mut kept = Vec::with_capacity(list.len());
        for (item, literal) in list.iter().zip(literals) {
            match literal {
                None => kept.push(item.clone()),
                Some(Literal::Null) => kept.push(scalar::to_literal_expr(None, &column.fields()[0].ty)?),
                Some(literal) => {
                    if let CoercedComparison::Compare(_, literal) =
                        coerce_comparison(value, &column, Op::Eq, literal)?
                    {
                        kept.push(literal);
                    }
                }
            }
        }
        Ok(Some(if kept.is_empty() {
            constant_unless_null(value, *negated)
        } else {
            value.clone().in_list(kept, *negated)
        }))
    }

    fn evaluate_literal(&self, expr: &Expr) -> Result<Option<Literal>> {
        let is_variable = |expr: &Expr| {
            Ok(expr.is_volatile_node()
                || !matches!(
                    expr,
                    Expr::Literal(..)
                        | Expr::Alias(_)
                        | Expr::BinaryExpr(_)
                        | Expr::Negative(_)
                        | Expr::Cast(_)
                        | Expr::TryCast(_)
                        | Expr::ScalarFunction(_)
                ))
        };
        if expr.exists(is_variable)? {
            return Ok(None);
        }
        let folded = match expr {
            Expr::Literal(..) => expr.clone(),
            // An error is ignored, since it may be in a branch that no row evaluates.
            _ => {
                super::fold_constants(expr.clone(), self.schema, self.state).unwrap_or_else(|_| expr.clone())
            }
        };
        Ok(match folded.unalias() {
            Expr::Literal(scalar, _) => scalar::to_filter_literal(&scalar, &expr.to_field(self.schema)?.1),
            _ => None,
        })
    }

    /// Returns a single-column schema that represents `value`, if its Arrow type is that of an Iceberg type.
    fn as_column(&self, value: &Expr, literal: &Literal) -> Result<Option<Schema>> {
        let (_, field) = value.to_field(self.schema)?;
        let ty = match (field.data_type(), literal) {
            // Functions drop the extension type that distinguishes a UUID from other binary values.
            (DataType::FixedSizeBinary(16), Literal::String(text)) if text.len() == 36 => Some(Type::Uuid),
            (DataType::Null, _) => None,
            (data_type, _) => type_from_arrow(&field).ok().filter(|ty| type_to_arrow(ty) == *data_type),
        };
        let name = if let Expr::Column(column) = value { &column.name } else { UNNAMED };
        let is_comparable =
            |ty: &Type| !ty.is_nested() && !matches!(literal, Literal::Null if !ty.is_ordered());
        Ok(ty.filter(is_comparable).map(|ty| Schema::new(vec![Field::optional(1, name, ty)])))
    }
}

fn coerce_comparison(value: &Expr, column: &Schema, op: Op, literal: Literal) -> Result<CoercedComparison> {
    let Field { name, ty, .. } = &column.fields()[0];
    let predicate =
        Filter::compare(name.as_str(), op, literal).bind(&Names::new(column)).map_err(|error| {
            let message = error.to_string().replacen(UNNAMED, "a value", 1);
            let span = value
                .column_refs()
                .into_iter()
                .filter_map(|column| column.spans().first())
                .min_by_key(|span| span.start);
            external(Error::Statement {
                message,
                position: span.map(|span| (span.start.line, span.start.column)),
            })
        })?;
    let Predicate::Leaf(leaf) = predicate else { return Ok(CoercedComparison::Always(false)) };
    Ok(match (leaf.condition, type_to_arrow(ty)) {
        (Condition::Compare(op, Value::Bytes(bytes)), DataType::FixedSizeBinary(length))
            if usize::try_from(length) != Ok(bytes.len()) =>
        {
            CoercedComparison::Compare(op, lit(ScalarValue::Binary(Some(bytes))))
        }
        (Condition::Compare(op, value), _) => {
            CoercedComparison::Compare(op, scalar::to_literal_expr(Some(&value), ty)?)
        }
        _ => CoercedComparison::Always(true),
    })
}

/// Returns an expression that is `result`, or null where `value` is null.
fn constant_unless_null(value: &Expr, result: bool) -> Expr {
    let unknown = lit(ScalarValue::Boolean(None));
    if result { value.clone().is_not_null().or(unknown) } else { value.clone().is_null().and(unknown) }
}
