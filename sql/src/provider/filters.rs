//! Converts DataFusion's conditions to filters that a scan evaluates exactly.

use arrow::datatypes::DataType;
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use firn_spec::arrow::{type_to_arrow, value_field};
use firn_spec::{Filter, Literal, Op, Term, Type, Value, VariantAccess};

use super::IcebergTable;
use crate::analyzer::strip_nan_canonicalization;
use crate::functions::{as_spatial_predicate, as_variant_access};
use crate::scalar::{self, to_iceberg_operator};

/// A column, and the nested fields and variant path that an expression accesses in it.
#[derive(Clone, PartialEq)]
pub(super) struct NestedAccess {
    pub(super) column: Column,
    pub(super) fields: Vec<String>,
    pub(super) variant: Option<VariantAccess>,
}

impl NestedAccess {
    pub(super) fn from_expr(expr: &Expr) -> Option<Self> {
        if let Some((operand, variant)) = as_variant_access(expr) {
            return Self::from_expr(operand)?.then(&[], Some(variant));
        }
        match expr {
            Expr::Column(column) => Some(Self { column: column.clone(), fields: Vec::new(), variant: None }),
            Expr::ScalarFunction(call) if call.name() == "get_field" => {
                let (operand, names) = call.args.split_first()?;
                let names = names.iter().map(|name| Some(name.as_literal()?.try_as_str()??.to_string()));
                Self::from_expr(operand)?.then(&names.collect::<Option<Vec<_>>>()?, None)
            }
            _ => None,
        }
    }

    pub(super) fn then(mut self, fields: &[String], variant: Option<VariantAccess>) -> Option<Self> {
        self.fields.extend_from_slice(fields);
        self.variant = match (self.variant, variant) {
            (None, next) => next,
            (first, None) if fields.is_empty() => first,
            (Some(mut first), Some(next)) if fields.is_empty() && first.ty == Type::Variant => {
                first.path.0.extend(next.path.0);
                Some(VariantAccess { path: first.path, ..next })
            }
            _ => return None,
        };
        Some(self)
    }
}

impl IcebergTable {
    /// Returns the filter that is equivalent to `condition`, if there is one.
    pub(super) fn convert_filter(&self, condition: &Expr) -> Option<Filter> {
        let is_boolean = |operand: &Expr, value: bool| {
            let (term, _) = self.convert_operand(operand)?;
            Some(Filter::And(vec![!Filter::IsNull(term.clone()), Filter::compare(term, Op::Eq, value)]))
        };
        Some(match condition {
            Expr::Literal(ScalarValue::Boolean(value), _) => Filter::Constant(*value),
            Expr::Not(inner) => !self.convert_filter(inner)?,
            Expr::IsNull(operand) => Filter::IsNull(self.convert_operand(operand)?.0),
            Expr::IsNotNull(operand) => !Filter::IsNull(self.convert_operand(operand)?.0),
            Expr::IsTrue(operand) => is_boolean(operand, true)?,
            Expr::IsFalse(operand) => is_boolean(operand, false)?,
            Expr::IsNotTrue(operand) => !is_boolean(operand, true)?,
            Expr::IsNotFalse(operand) => !is_boolean(operand, false)?,
            Expr::BinaryExpr(binary) => self.convert_binary(binary)?,
            Expr::InList(InList { expr, list, negated }) => {
                let (term, ty) = self.convert_operand(expr)?;
                negated_if(
                    *negated,
                    Filter::In(
                        term,
                        list.iter().map(|item| convert_literal(item, &ty)).collect::<Option<_>>()?,
                    ),
                )
            }
            Expr::Like(Like {
                negated,
                expr,
                pattern,
                escape_char: None | Some('\\'),
                case_insensitive: false,
            }) => {
                let prefix = extract_like_prefix(pattern.as_literal()?.try_as_str()??)?;
                negated_if(*negated, Filter::StartsWith(self.convert_operand(expr)?.0, prefix))
            }
            Expr::ScalarFunction(call) if call.name() == "isnan" => {
                let (term, _) =
                    self.convert_operand(call.args.first()?).filter(|(_, ty)| ty.is_floating())?;
                Filter::compare(term, Op::Eq, f64::NAN)
            }
            _ if let Some((operand, predicate)) = as_spatial_predicate(condition) => {
                Filter::Spatial(self.convert_operand(operand)?.0, predicate)
            }
            _ => Filter::compare(self.convert_operand(condition)?.0, Op::Eq, true),
        })
    }

    fn convert_binary(&self, BinaryExpr { left, op, right }: &BinaryExpr) -> Option<Filter> {
        match op {
            Operator::And => {
                return Some(Filter::And(vec![self.convert_filter(left)?, self.convert_filter(right)?]));
            }
            Operator::Or => {
                return Some(Filter::Or(vec![self.convert_filter(left)?, self.convert_filter(right)?]));
            }
            _ => {}
        }
        let is_flipped = matches!(**left, Expr::Literal(..));
        let (operand, other) = if is_flipped { (right, left) } else { (left, right) };
        let comparison_op = to_iceberg_operator(*op).map(|op| if is_flipped { op.swap() } else { op });
        if let (Expr::Cast(cast), Some(ScalarValue::Date32(Some(day)))) = (&**operand, other.as_literal()) {
            let (time, _) =
                self.convert_operand(&cast.expr).filter(|(_, ty)| ty.ticks_per_second().is_some())?;
            return compare_day(&time, comparison_op?, *day);
        }
        let (term, ty) = self.convert_operand(operand)?;
        let literal = convert_literal(other, &ty)?;
        if let Some(comparison_op) = comparison_op {
            return Some(Filter::Compare(term, comparison_op, literal));
        }
        let is_same = match literal {
            Literal::Null => Filter::IsNull(term),
            _ => Filter::And(vec![!Filter::IsNull(term.clone()), Filter::Compare(term, Op::Eq, literal)]),
        };
        matches!(op, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom)
            .then(|| negated_if(*op == Operator::IsDistinctFrom, is_same))
    }

    fn convert_operand(&self, expr: &Expr) -> Option<(Term, Type)> {
        self.resolve_term(&NestedAccess::from_expr(strip_nan_canonicalization(expr))?)
    }
}

/// Converts `CAST(time AS DATE) op day` to a range of timestamps.
fn compare_day(time: &Term, op: Op, day: i32) -> Option<Filter> {
    let before = |day| Filter::Compare(time.clone(), Op::Lt, Literal::Typed(Value::Int(day), Type::Date));
    let is_earlier = before(day);
    let is_later = !before(day.checked_add(1)?);
    Some(match op {
        Op::Lt | Op::GtEq => negated_if(op == Op::GtEq, is_earlier),
        Op::Gt | Op::LtEq => negated_if(op == Op::LtEq, is_later),
        Op::Eq | Op::NotEq => negated_if(op == Op::Eq, Filter::Or(vec![is_earlier, is_later])),
    })
}

fn negated_if(negated: bool, filter: Filter) -> Filter {
    if negated { !filter } else { filter }
}

/// Converts a literal that already has the operand's type `ty`, so that DataFusion and the scan compare it
/// identically.
fn convert_literal(expr: &Expr, ty: &Type) -> Option<Literal> {
    let scalar = expr.as_literal()?;
    let data_type = scalar.data_type();
    let has_same_type = data_type == type_to_arrow(ty)
        || data_type == DataType::Null
        || (*ty == Type::String && data_type.is_string());
    scalar::to_filter_literal(scalar, &value_field("", ty)).filter(|_| has_same_type)
}

/// Returns the prefix of a `LIKE` pattern whose only wildcard is a trailing `%`.
fn extract_like_prefix(pattern: &str) -> Option<String> {
    let mut prefix = String::new();
    let mut characters = pattern.chars();
    loop {
        match characters.next()? {
            '\\' => prefix.push(characters.next().filter(|escaped| matches!(escaped, '%' | '_' | '\\'))?),
            '%' => return characters.next().is_none().then_some(prefix),
            '_' => return None,
            other => prefix.push(other),
        }
    }
}
