//! Unbound filter expressions and their builders.

use crate::{ColumnPath, Literal, Op, SpatialTest, VariantAccess};

/// An unbound reference to a column, or to a path in a variant column.
#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    /// The column.
    pub column: ColumnPath,
    /// The path, if the value is inside a variant.
    pub variant: Option<VariantAccess>,
}

impl<P: Into<ColumnPath>> From<P> for Term {
    fn from(column: P) -> Self {
        Self { column: column.into(), variant: None }
    }
}

/// An unbound row filter with SQL's three-valued logic. `!filter` negates it.
///
/// ```
/// use firn_spec::{Filter, Op};
///
/// let filter = Filter::is_in("region", ["eu", "us"]).and(Filter::compare("age", Op::GtEq, 18));
/// assert!(matches!(filter, Filter::And(parts) if parts.len() == 2));
/// ```
#[derive(Debug, Clone, PartialEq)]
#[doc(alias = "Expression")]
pub enum Filter {
    /// `TRUE`, `FALSE` or, given `None`, `NULL`.
    Constant(Option<bool>),
    /// The conjunction of the operands.
    And(Vec<Filter>),
    /// The disjunction of the operands.
    Or(Vec<Filter>),
    /// `NOT`.
    Not(Box<Filter>),
    /// `IS NULL`.
    IsNull(Term),
    /// A comparison with a literal. NaN equals itself and exceeds every number, and -0.0 equals 0.0.
    Compare(Term, Op, Literal),
    /// `IN`.
    In(Term, Vec<Literal>),
    /// `LIKE 'prefix%'`.
    StartsWith(Term, String),
    /// A spatial relation between a geometry or geography column and a literal.
    Spatial(Term, SpatialTest),
}

impl Filter {
    /// `column <op> literal`.
    pub fn compare(column: impl Into<Term>, op: Op, literal: impl Into<Literal>) -> Self {
        Self::Compare(column.into(), op, literal.into())
    }

    /// `column BETWEEN lower AND upper`, with both bounds inclusive.
    pub fn between(column: impl Into<Term>, lower: impl Into<Literal>, upper: impl Into<Literal>) -> Self {
        let term: Term = column.into();
        Self::compare(term.clone(), Op::GtEq, lower).and(Self::compare(term, Op::LtEq, upper))
    }

    /// `column IS NULL`.
    pub fn is_null(column: impl Into<Term>) -> Self {
        Self::IsNull(column.into())
    }

    /// `column IS NOT NULL`.
    pub fn is_not_null(column: impl Into<Term>) -> Self {
        !Self::is_null(column)
    }

    /// `isnan(column)`, for a float or double column.
    pub fn is_nan(column: impl Into<Term>) -> Self {
        Self::compare(column, Op::Eq, f64::NAN)
    }

    /// `NOT isnan(column)`. As in SQL, a null does not match.
    pub fn is_not_nan(column: impl Into<Term>) -> Self {
        !Self::is_nan(column)
    }

    /// `column IN (literals)`. An empty list matches no row.
    pub fn is_in(column: impl Into<Term>, literals: impl IntoIterator<Item: Into<Literal>>) -> Self {
        Self::In(column.into(), literals.into_iter().map(Into::into).collect())
    }

    /// `column NOT IN (literals)`. As in SQL, a null does not match, and no row matches a list that has a null.
    pub fn not_in(column: impl Into<Term>, literals: impl IntoIterator<Item: Into<Literal>>) -> Self {
        !Self::is_in(column, literals)
    }

    /// `starts_with(column, prefix)`. `prefix` has no wildcards.
    pub fn starts_with(column: impl Into<Term>, prefix: impl Into<String>) -> Self {
        Self::StartsWith(column.into(), prefix.into())
    }

    /// `NOT starts_with(column, prefix)`. As in SQL, a null does not match.
    pub fn not_starts_with(column: impl Into<Term>, prefix: impl Into<String>) -> Self {
        !Self::starts_with(column, prefix)
    }

    /// `self AND other`. Conjunctions are flattened, so a long chain does not increase the recursion depth.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let mut operands = match self {
            Self::And(operands) => operands,
            filter => vec![filter],
        };
        match other {
            Self::And(others) => operands.extend(others),
            filter => operands.push(filter),
        }
        Self::And(operands)
    }

    /// `self OR other`. Disjunctions are flattened, so a long chain does not increase the recursion depth.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let mut operands = match self {
            Self::Or(operands) => operands,
            filter => vec![filter],
        };
        match other {
            Self::Or(others) => operands.extend(others),
            filter => operands.push(filter),
        }
        Self::Or(operands)
    }
}

/// The filter that matches every row.
impl Default for Filter {
    fn default() -> Self {
        Self::Constant(Some(true))
    }
}

impl std::ops::Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}
