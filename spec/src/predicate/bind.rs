//! Binding of a filter to a schema.

use std::cmp::Ordering;

use crate::value::LiteralPosition;
use crate::{
    Condition, Error, Filter, LeafPredicate, Literal, Names, Op, Operand, Predicate, Result, Term, Type,
    ValueSet,
};

impl Filter {
    /// Resolves column names and converts each literal to its column's type. A literal is never rounded: on an
    /// integer column `x < 1.5` becomes `x <= 1`, and `x < 1e30` becomes `x IS NOT NULL`.
    ///
    /// # Errors
    /// If a name does not resolve, or a column's type does not support the operator or the literal.
    pub fn bind(&self, names: &Names<'_>) -> Result<Predicate> {
        self.bind_with_polarity(true, names)
    }

    /// Returns the predicate that selects the rows for which the filter evaluates to `expected`, and not to null.
    fn bind_with_polarity(&self, expected: bool, names: &Names<'_>) -> Result<Predicate> {
        let select = |positive, negative| if expected { positive } else { negative };
        Ok(match self {
            Self::Constant(value) if *value == Some(expected) => Predicate::Always,
            Self::Constant(_) => Predicate::Never,
            Self::Not(inner) => inner.bind_with_polarity(!expected, names)?,
            Self::And(parts) | Self::Or(parts) => {
                let parts = parts
                    .iter()
                    .map(|part| part.bind_with_polarity(expected, names))
                    .collect::<Result<Vec<_>>>()?;
                Predicate::join(parts, matches!(self, Self::And(_)) == expected)
            }
            Self::IsNull(term) => {
                build_leaf(term.bind(names)?, select(Condition::IsNull, Condition::NotNull))
            }
            Self::Compare(term, op, literal) => {
                let operand = term.bind_ordered(names)?;
                let placement = convert_literal(literal, term, &operand)?;
                bind_comparison(operand, if expected { *op } else { op.negated() }, placement)
            }
            Self::In(term, literals) => bind_in(term, literals, expected, names)?,
            Self::StartsWith(term, prefix) => {
                let operand = term.bind_ordered(names)?;
                if !matches!(operand.ty, Type::String | Type::Unknown) {
                    return Err(Error::Invalid(format!(
                        "{} is of type {}, and only a string has a prefix",
                        term.column, operand.ty
                    )));
                }
                build_leaf(
                    operand,
                    select(Condition::StartsWith(prefix.clone()), Condition::NotStartsWith(prefix.clone())),
                )
            }
            Self::Spatial(term, spatial) => {
                let operand = term.bind(names)?;
                spatial.check_column(&term.column, &operand.ty)?;
                build_leaf(
                    operand,
                    select(Condition::Spatial(spatial.clone()), Condition::NotSpatial(spatial.clone())),
                )
            }
        })
    }
}

impl Term {
    /// Resolves the column name.
    ///
    /// # Errors
    /// If the column does not exist or is nested in a list or a map, or the term has a path into a non-variant
    /// column.
    pub fn bind(&self, names: &Names<'_>) -> Result<Operand> {
        let field = names.resolve(&self.column)?;
        let column = &self.column;
        if names.schema().is_repeated(field.id) {
            return Err(Error::Invalid(format!(
                "{column} is nested in a list or a map, so a row has no single value for it"
            )));
        }
        if self.variant.is_some() && field.ty != Type::Variant {
            return Err(Error::Invalid(format!(
                "{column} is of type {}, and only a variant has paths",
                field.ty
            )));
        }
        Ok(Operand {
            field_id: field.id,
            ty: self.variant.as_ref().map_or(&field.ty, |access| &access.ty).clone(),
            variant: self.variant.clone(),
            under_optional: names.schema().ancestors(field.id).any(|ancestor| !ancestor.required),
        })
    }

    fn bind_ordered(&self, names: &Names<'_>) -> Result<Operand> {
        let operand = self.bind(names)?;
        let hint = match operand.ty {
            _ if operand.ty.is_ordered() => return Ok(operand),
            Type::Variant => "cast a path in it first, as in v:price::double",
            Type::Geometry(_) | Type::Geography(..) => "use a function such as ST_Intersects",
            _ => "compare a field inside it",
        };
        Err(Error::Invalid(format!("{} is of type {}, which has no order; {hint}", self.column, operand.ty)))
    }
}

fn build_leaf(operand: Operand, condition: Condition) -> Predicate {
    match (&operand.ty, &condition) {
        (Type::Unknown, Condition::IsNull) => Predicate::Always,
        (Type::Unknown, _) => Predicate::Never,
        _ => LeafPredicate { operand, condition }.into(),
    }
}

fn convert_literal(literal: &Literal, term: &Term, operand: &Operand) -> Result<Option<LiteralPosition>> {
    if operand.ty == Type::Unknown {
        return Ok(None);
    }
    // The parser represents a bare column in a condition as a comparison with TRUE.
    if matches!(literal, Literal::Boolean(_)) && operand.ty != Type::Boolean {
        let column = &term.column;
        let ty = &operand.ty;
        return Err(Error::Invalid(format!(
            "{column} is of type {ty}, and so is neither true nor false; compare it with a value, as in {column} = ..."
        )));
    }
    literal
        .locate(&operand.ty)
        .map_err(|error| Error::Invalid(format!("cannot compare {}: {error}", term.column)))
}

fn bind_comparison(operand: Operand, op: Op, literal: Option<LiteralPosition>) -> Predicate {
    let uniform_result = |order| op.accepts(order).then_some(Condition::NotNull);
    let condition = match (literal, op) {
        (None, _) => None,
        (Some(LiteralPosition::At(value)), _) => Some(Condition::Compare(op, value)),
        (Some(LiteralPosition::After(value)), Op::Lt | Op::LtEq) => Some(Condition::Compare(Op::LtEq, value)),
        (Some(LiteralPosition::After(value)), Op::Gt | Op::GtEq) => Some(Condition::Compare(Op::Gt, value)),
        (Some(LiteralPosition::After(_) | LiteralPosition::AboveAll), _) => uniform_result(Ordering::Less),
        (Some(LiteralPosition::BelowAll), _) => uniform_result(Ordering::Greater),
    };
    condition.map_or(Predicate::Never, |condition| build_leaf(operand, condition))
}

fn bind_in(term: &Term, literals: &[Literal], is_member: bool, names: &Names<'_>) -> Result<Predicate> {
    let operand = term.bind_ordered(names)?;
    let mut values = Vec::new();
    let mut has_null = false;
    for literal in literals {
        match convert_literal(literal, term, &operand)? {
            Some(LiteralPosition::At(value)) => values.push(value),
            Some(_) => {}
            None => has_null = true,
        }
    }
    let values = ValueSet::from(values);
    Ok(match (is_member, values.len()) {
        (true, 0) => Predicate::Never,
        (false, _) if has_null => Predicate::Never,
        (false, 0) => build_leaf(operand, Condition::NotNull),
        (_, 1) => bind_comparison(
            operand,
            if is_member { Op::Eq } else { Op::NotEq },
            values.first().cloned().map(LiteralPosition::At),
        ),
        (true, _) => build_leaf(operand, Condition::In(values)),
        (false, _) => build_leaf(operand, Condition::NotIn(values)),
    })
}
