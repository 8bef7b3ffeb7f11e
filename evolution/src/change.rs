//! Metadata-only changes to a table: the clauses of `ALTER TABLE`.

use firn_spec::{
    ColumnPath, Field, FieldId, FormatVersion, Literal, NullOrder, Properties, SortDirection, Transform, Type,
};

/// One clause of an `ALTER TABLE`. With the feature `sql`, `Display` formats it as that clause.
///
/// A column path is resolved against the schema that results from the preceding changes.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each variant explains its own fields")]
#[non_exhaustive]
#[doc(alias = "UpdateSchema", alias = "SchemaUpdate")]
pub enum Change {
    /// Adds `field` to the struct at `parent`, or to the table if `parent` is empty. A list refers to its element and
    /// a map to its value. The field and its descendants get fresh IDs.
    AddColumn { parent: ColumnPath, field: Field, position: Position, if_not_exists: bool },
    /// Drops a field. Its values stay in the data files.
    DropColumn { column: ColumnPath, if_exists: bool },
    /// Renames a field.
    RenameColumn { column: ColumnPath, new_name: String, old_name: AliasPolicy, if_exists: bool },
    /// Moves a field among its siblings.
    MoveColumn { column: ColumnPath, position: Position },
    /// Promotes a type. For a nested type, the children are matched by name and promoted, added and reordered.
    SetType { column: ColumnPath, ty: Type },
    /// Forbids or allows nulls.
    SetRequired { column: ColumnPath, required: bool },
    /// Sets or removes a comment.
    SetComment { column: ColumnPath, comment: Option<String> },
    /// Sets the write default; null removes it. Existing rows do not change.
    SetDefault { column: ColumnPath, default: Literal },
    /// Restores, with its ID and data, the most recently dropped field of this name, or the one with `field_id`.
    RestoreColumn { column: ColumnPath, field_id: Option<FieldId>, new_name: Option<String> },
    /// Reverts to the columns of an earlier schema.
    RevertSchema { schema_id: i32 },
    /// Removes a column alias.
    DropAlias { alias: ColumnPath, if_exists: bool },
    /// Replaces the identifier fields.
    SetIdentifierFields(Vec<ColumnPath>),
    /// Removes these columns from the identifier fields.
    DropIdentifierFields(Vec<ColumnPath>),
    /// Adds a field to the default partition spec.
    AddPartitionField(PartitionTerm),
    /// Removes a field, specified by transform or by name, from the default partition spec.
    DropPartitionField(PartitionTerm),
    /// Drops one partition field and adds another.
    ReplacePartitionField { old: PartitionTerm, new: PartitionTerm },
    /// Replaces all fields of the default partition spec.
    SetPartitioning(Vec<PartitionTerm>),
    /// Replaces the default sort order; an empty list means unsorted.
    SetSortOrder(Vec<SortKey>),
    /// Sets table properties.
    SetProperties(Properties),
    /// Removes table properties.
    UnsetProperties(Vec<String>),
    /// Raises the format version.
    UpgradeFormatVersion(FormatVersion),
}

impl Change {
    /// Adds an optional field after the others.
    pub fn add_column(column: impl Into<ColumnPath>, ty: Type) -> Self {
        let column = column.into();
        Self::AddColumn {
            parent: column.parent().unwrap_or_default(),
            field: Field::optional(0, column.name(), ty),
            position: Position::Last,
            if_not_exists: false,
        }
    }

    /// Drops a field that must exist.
    pub fn drop_column(column: impl Into<ColumnPath>) -> Self {
        Self::DropColumn { column: column.into(), if_exists: false }
    }

    /// Renames a field without keeping an alias.
    pub fn rename_column(column: impl Into<ColumnPath>, new_name: impl Into<String>) -> Self {
        Self::RenameColumn {
            column: column.into(),
            new_name: new_name.into(),
            old_name: AliasPolicy::Ends,
            if_exists: false,
        }
    }

    /// Sets one table property.
    pub fn set_property(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self::SetProperties([(key.into(), value.into())].into())
    }

    /// Promotes a field's type.
    pub fn set_type(column: impl Into<ColumnPath>, ty: Type) -> Self {
        Self::SetType { column: column.into(), ty }
    }
}

/// A position among a field's siblings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Position {
    /// Before all others.
    First,
    /// After all others.
    Last,
    /// Immediately before this sibling, specified by name or by full path.
    Before(ColumnPath),
    /// Immediately after this sibling, specified by name or by full path.
    After(ColumnPath),
}

/// Whether a renamed field keeps its old name as an alias.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AliasPolicy {
    /// No alias: the old name stops resolving immediately.
    Ends,
    /// An alias that lasts until it is dropped.
    Alias,
    /// An alias that expires after this duration.
    AliasFor(std::time::Duration),
}

/// An unbound partition field, which refers to its source column by name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionTerm {
    /// The transform.
    pub transform: Transform,
    /// The source column.
    pub column: ColumnPath,
    /// The partition field's name; `None` uses the default, such as `ts_day`.
    pub name: Option<String>,
}

impl PartitionTerm {
    /// Creates a term with the default name.
    pub fn new(transform: Transform, column: impl Into<ColumnPath>) -> Self {
        Self { transform, column: column.into(), name: None }
    }
}

/// An unbound sort field, which refers to its source column by name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SortKey {
    /// The transform.
    pub transform: Transform,
    /// The source column.
    pub column: ColumnPath,
    /// The sort direction.
    pub direction: SortDirection,
    /// The position of nulls.
    pub null_order: NullOrder,
}

/// A transform of a column as SQL, such as `bucket(16, id)`.
pub(crate) fn format_term(transform: &Transform, column: &ColumnPath) -> String {
    match transform {
        Transform::Identity => column.to_string(),
        Transform::Bucket(count) => format!("bucket({count}, {column})"),
        Transform::Truncate(width) => format!("truncate({width}, {column})"),
        Transform::Unknown(name) => format!("{}({column})", firn_spec::quote_name(name)),
        _ => format!("{transform}({column})"),
    }
}

impl std::fmt::Display for PartitionTerm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format_term(&self.transform, &self.column))?;
        self.name.iter().try_for_each(|name| write!(f, " AS {}", firn_spec::quote_name(name)))
    }
}

impl std::fmt::Display for SortKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let direction = if self.direction == SortDirection::Asc { "ASC" } else { "DESC" };
        let nulls = if self.null_order == NullOrder::NullsFirst { "FIRST" } else { "LAST" };
        write!(f, "{} {direction} NULLS {nulls}", format_term(&self.transform, &self.column))
    }
}
