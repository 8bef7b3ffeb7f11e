//! The description of one difference between two versions of a table.

use std::fmt::{self, Display, Formatter};

use firn_spec::FieldId;
use serde::Serialize;

/// One difference, with its values formatted as text. Look up `field_id` in the schemas for the typed definitions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[doc(alias = "SchemaChange")]
pub struct Difference {
    /// The kind of change.
    #[serde(rename = "change")]
    pub kind: DifferenceKind,
    /// The field's ID; `None` for a table-level change.
    pub field_id: Option<FieldId>,
    /// The field's full name in the later version or, if it was dropped, in the earlier. For a property, its key.
    pub name: Option<String>,
    /// The old value.
    pub from: Option<String>,
    /// The new value.
    pub to: Option<String>,
}

/// The kinds of [`Difference`], with the meaning of `from` and `to` for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    /// A new field, of the type in `to`.
    Add,
    /// A dropped field was restored, with the type in `to`.
    Restore,
    /// A field of the type in `from` was dropped.
    Drop,
    /// A field was renamed; `from` and `to` are its paths.
    Rename,
    /// A field's type changed.
    Type,
    /// A field became required.
    SetNotNull,
    /// A field became optional.
    DropNotNull,
    /// A field's comment changed.
    Comment,
    /// A field's write default changed.
    Default,
    /// A field moved after the sibling in `to`, or to the first position if `to` is `None`.
    Move,
    /// The identifier fields.
    IdentifierFields,
    /// The default partition specs.
    Partitioning,
    /// The default sort orders.
    SortOrder,
    /// The format versions.
    FormatVersion,
    /// A table property's values.
    Property,
    /// The field lost the alias in `from`, or gained that in `to`.
    Alias,
}

impl Difference {
    pub(crate) fn for_table(kind: DifferenceKind, from: Option<String>, to: Option<String>) -> Self {
        Self { kind, field_id: None, name: None, from, to }
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [name, from, to] =
            [&self.name, &self.from, &self.to].map(|text| text.as_deref().unwrap_or("none"));
        match self.kind {
            DifferenceKind::Add => write!(f, "add {name} {to}"),
            DifferenceKind::Restore => write!(f, "restore {name} {to}"),
            DifferenceKind::Drop => write!(f, "drop {name} {from}"),
            DifferenceKind::Rename => write!(f, "rename {from} to {to}"),
            DifferenceKind::Type => write!(f, "change the type of {name} from {from} to {to}"),
            DifferenceKind::SetNotNull => write!(f, "make {name} NOT NULL"),
            DifferenceKind::DropNotNull => write!(f, "allow nulls in {name}"),
            DifferenceKind::Comment if self.to.is_none() => write!(f, "remove the comment on {name}"),
            DifferenceKind::Comment => write!(f, "comment on {name}: {to:?}"),
            DifferenceKind::Default => write!(f, "change the default of {name} from {from} to {to}"),
            DifferenceKind::Move if self.to.is_none() => write!(f, "move {name} first"),
            DifferenceKind::Move => write!(f, "move {name} after {to}"),
            DifferenceKind::IdentifierFields => write!(f, "change the identifier fields from {from} to {to}"),
            DifferenceKind::Partitioning => write!(f, "change the partitioning from {from} to {to}"),
            DifferenceKind::SortOrder => write!(f, "change the sort order from {from} to {to}"),
            DifferenceKind::FormatVersion => write!(f, "upgrade the format version from {from} to {to}"),
            DifferenceKind::Property if self.to.is_none() => write!(f, "unset the property {name}"),
            DifferenceKind::Property => write!(f, "set the property {name} to {to:?}"),
            DifferenceKind::Alias if self.to.is_none() => write!(f, "drop the alias {from} of {name}"),
            DifferenceKind::Alias => write!(f, "keep {to} as an alias of {name}"),
        }
    }
}

/// Joins `items` with commas, or returns `None` if there are none.
pub(crate) fn join_non_empty(items: impl IntoIterator<Item: Display>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| items.join(", "))
}
