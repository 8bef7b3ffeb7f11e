//! Row filters, and pruning by statistics.
//!
//! A [`Filter`] names columns and has untyped literals. Binding it to a schema gives a [`Predicate`], which is
//! evaluated on [`Statistics`] here and on rows by a reader.

mod bind;
mod file_statistics;
mod filter;
mod partition_statistics;
mod spatial;
mod statistics;
mod statistics_evaluator;
mod value_set;
mod variant_path;

use std::cmp::Ordering;
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

pub use self::filter::{Filter, Term};
pub use self::partition_statistics::PartitionStatistics;
pub use self::spatial::{GeoBox, Shape, SpatialRelation, SpatialTest};
pub use self::statistics::{ColumnStatistics, Statistics};
pub use self::statistics_evaluator::Match;
pub use self::value_set::ValueSet;
pub use self::variant_path::{PathStep, VariantAccess, VariantPath};
use crate::{FieldId, Type, Value};

/// A filter bound to field IDs. It selects the rows for which it is true.
///
/// It has no `NOT`: binding pushes negation into the leaves, so a leaf that is null in SQL can be treated as false.
/// Values compare by [`Value::sql_cmp`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[doc(alias = "BoundPredicate")]
#[serde(rename_all = "kebab-case")]
pub enum Predicate {
    /// Matches every row.
    #[default]
    Always,
    /// Matches no row.
    Never,
    /// The conjunction of the operands.
    And(Vec<Predicate>),
    /// The disjunction of the operands.
    Or(Vec<Predicate>),
    /// A condition on one column.
    Leaf(Box<LeafPredicate>),
}

/// A condition on one value of each row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LeafPredicate {
    /// The column or variant path.
    pub operand: Operand,
    /// The condition on the operand.
    pub condition: Condition,
}

/// A field outside any list or map, or a path into one that is a variant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Operand {
    /// The field.
    pub field_id: FieldId,
    /// The operand's type: the field's type, or the target type of a variant path.
    pub ty: Type,
    /// The path, if the value is inside a variant.
    pub variant: Option<VariantAccess>,
    /// Whether an ancestor struct is optional, so that the value can be null even if the field is required.
    pub under_optional: bool,
}

/// The condition of a [`LeafPredicate`]. A null satisfies only [`Condition::IsNull`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// `IS NULL`.
    IsNull,
    /// `IS NOT NULL`.
    NotNull,
    /// A comparison with a literal, which may be NaN.
    Compare(Op, Value),
    /// `IN`.
    In(ValueSet),
    /// `NOT IN`.
    NotIn(ValueSet),
    /// The value starts with this prefix.
    StartsWith(String),
    /// The value does not start with this prefix.
    NotStartsWith(String),
    /// The spatial predicate is true.
    Spatial(SpatialTest),
    /// The spatial predicate is false.
    NotSpatial(SpatialTest),
}

/// A comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
}

impl Op {
    /// Whether the comparison is true if the left operand compares to the right one as `order`.
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::NotEq => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::LtEq => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::GtEq => order.is_ge(),
        }
    }

    /// The logical negation of this operator.
    #[must_use]
    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }

    /// The equivalent operator for swapped operands.
    #[must_use]
    pub fn swap(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            symmetric => symmetric,
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(["=", "<>", "<", "<=", ">", ">="][*self as usize])
    }
}

impl Predicate {
    /// The conjunction of `parts`, flattened and with constants folded.
    pub fn and(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, true)
    }

    /// The disjunction of `parts`, flattened and with constants folded.
    pub fn or(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(parts, false)
    }

    fn join(parts: impl IntoIterator<Item = Self>, is_and: bool) -> Self {
        let mut operands = Vec::new();
        for part in parts {
            match (part, is_and) {
                (Self::Always, true) | (Self::Never, false) => {}
                (absorbing @ (Self::Always | Self::Never), _) => return absorbing,
                (Self::And(inner), true) | (Self::Or(inner), false) => operands.extend(inner),
                (part, _) => operands.push(part),
            }
        }
        match (operands.len(), is_and) {
            (0 | 1, true) => operands.pop().unwrap_or(Self::Always),
            (0 | 1, false) => operands.pop().unwrap_or(Self::Never),
            (_, true) => Self::And(operands),
            (_, false) => Self::Or(operands),
        }
    }

    /// All leaf predicates.
    pub fn leaves(&self) -> Vec<&LeafPredicate> {
        match self {
            Self::Always | Self::Never => Vec::new(),
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Leaf(leaf) => vec![leaf],
        }
    }

    /// The IDs of the referenced fields, sorted and distinct.
    pub fn field_ids(&self) -> Vec<FieldId> {
        let mut ids: Vec<_> = self.leaves().iter().map(|leaf| leaf.operand.field_id).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// Returns a copy in which each leaf is replaced with the result of `replace`.
    ///
    /// # Errors
    /// The first error of `replace`.
    pub fn try_map_leaves<E>(
        &self,
        replace: &mut impl FnMut(&LeafPredicate) -> Result<Self, E>,
    ) -> Result<Self, E> {
        match self {
            Self::Always | Self::Never => Ok(self.clone()),
            Self::And(parts) | Self::Or(parts) => {
                let parts =
                    parts.iter().map(|part| part.try_map_leaves(replace)).collect::<Result<Vec<_>, E>>()?;
                Ok(Self::join(parts, matches!(self, Self::And(_))))
            }
            Self::Leaf(leaf) => replace(leaf),
        }
    }
}

impl From<LeafPredicate> for Predicate {
    fn from(leaf: LeafPredicate) -> Self {
        Self::Leaf(Box::new(leaf))
    }
}
