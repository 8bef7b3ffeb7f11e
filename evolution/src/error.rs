//! The error type of this crate.

use firn_spec::{ColumnPath, ErrorKind, Type};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason that a change was rejected. Each message states the cause and, where there is one, the fix.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// An error of `firn-spec`: an unknown column, an invalid value, a format version that is too low, or another
    /// violation of the spec.
    #[error(transparent)]
    Spec(#[from] firn_spec::Error),
    /// A sibling has the same name, ignoring case.
    #[error("there is already a column {column}; choose another name, or rename or drop that one first")]
    NameTaken { column: ColumnPath },
    /// The parent of a new field is not a struct.
    #[error(
        "{parent} is of type {ty}, which has no fields; only a struct, or a list or map of structs, does"
    )]
    NotAStruct { parent: ColumnPath, ty: Box<Type> },
    /// Existing rows would have no value for a new required column.
    #[error(
        "cannot add {column} as NOT NULL without a DEFAULT, since existing rows have no value for it; give it \
         one, or add it as nullable, fill it and then SET NOT NULL"
    )]
    RequiredWithoutDefault { column: ColumnPath },
    /// A struct's default may only be null or empty.
    #[error(
        "the default of the struct {column} can only be NULL or '{{}}'; give its fields their own defaults"
    )]
    StructDefault { column: ColumnPath },
    /// A list's element or a map's value was treated as a struct's field.
    #[error("cannot {action} {column}: it is part of its list or map; change that column instead")]
    NotAStructField { action: &'static str, column: ColumnPath },
    /// A map key cannot be changed.
    #[error("cannot change {column}: map keys are immutable, since a change could make two keys equal")]
    MapKey { column: ColumnPath },
    /// The spec does not allow this type promotion.
    #[error("cannot change {column} from {from} to {to}: {}", format_promotion_hint(from))]
    IllegalPromotion { column: ColumnPath, from: Box<Type>, to: Box<Type> },
    /// A promotion would change the values of a partition field.
    #[error(
        "cannot change {column} from date to {to}: the values of the partition field {partition_field} would \
         change; add a new column instead"
    )]
    PromotionChangesPartition { column: ColumnPath, to: Box<Type>, partition_field: String },
    /// A new nested type omits an existing field.
    #[error("the new type omits {column}; drop or rename a field with DROP COLUMN or RENAME COLUMN")]
    ImplicitDrop { column: ColumnPath },
    /// A column was positioned relative to itself.
    #[error("cannot position {column} relative to itself")]
    MoveToItself { column: ColumnPath },
    /// A column was positioned relative to a field of another struct.
    #[error("cannot position {column} relative to {other}: a field cannot move to another struct")]
    MoveBetweenStructs { column: ColumnPath, other: ColumnPath },
    /// A table or a struct would have no fields.
    #[error("cannot drop every {}", match parent {
        Some(parent) => format!("field of {parent}: Parquet cannot store an empty struct; drop the struct itself"),
        None => "column: a table needs at least one".into(),
    })]
    NoFieldsLeft { parent: Option<ColumnPath> },
    /// An identifier field or one of its ancestors would be dropped or made optional.
    #[error("cannot {action} {column}: it identifies rows; first DROP IDENTIFIER FIELDS {column}")]
    IdentifierField { action: &'static str, column: ColumnPath },
    /// The column is not among the identifier fields.
    #[error("{column} is not an identifier field")]
    NotAnIdentifier { column: ColumnPath },
    /// A source of the default partition spec would be dropped.
    #[error("cannot drop {column}: the table is partitioned by it; first DROP PARTITION FIELD {term}")]
    PartitionSource { column: ColumnPath, term: String },
    /// A source of the default sort order would be dropped.
    #[error(
        "cannot drop {column}: the table is sorted by it; first WRITE ORDERED BY other columns, or WRITE UNORDERED"
    )]
    SortSource { column: ColumnPath },
    /// A column and a partition field of another source would share a name.
    #[error("{name} would name both a column and a partition field made from {origin}; choose another name")]
    PartitionNameConflict { name: String, origin: ColumnPath },
    /// The default partition spec has such a field, or one of that name, already.
    #[error("cannot partition by {term}: the table is already partitioned by {existing}")]
    DuplicatePartitionField { term: String, existing: String },
    /// The default partition spec has no such field.
    #[error("the table has no partition field {term}; {}", match fields.as_slice() {
        [] => "it is not partitioned".into(),
        fields => format!("it is partitioned by {}", fields.join(", ")),
    })]
    UnknownPartitionField { term: String, fields: Vec<String> },
    /// A table property has an invalid value, or cannot be set or unset.
    #[error("table property {key:?} {reason}")]
    Property { key: String, reason: String },
    /// No dropped field had the name.
    #[error("no dropped column was named {column}; {}", match dropped.as_slice() {
        [] => "nothing was dropped there".into(),
        dropped => format!("the dropped ones are {}", dropped.join(", ")),
    })]
    NothingToRestore { column: ColumnPath, dropped: Vec<String> },
    /// The name of a field to restore is in use.
    #[error(
        "there is already a column {column}; restore the dropped one under another name, with AS new_name"
    )]
    RestoredNameTaken { column: ColumnPath },
    /// The table has no schema of that ID.
    #[error("the table has no schema {schema_id}")]
    UnknownSchema { schema_id: i32 },
    /// Reverting to a schema would narrow a type.
    #[error(
        "cannot revert to schema {schema_id}: {column} would go from {from} back to {to}, and a type cannot be \
         narrowed; undo the other changes one by one"
    )]
    RevertNarrows { schema_id: i32, column: ColumnPath, from: Box<Type>, to: Box<Type> },
    /// No alias has the name.
    #[error("there is no alias {alias}")]
    UnknownAlias { alias: ColumnPath },
    /// Incoming data uses a name that a column had before.
    #[error("{former} was renamed to {column}; use the new name, or add a new {former} with ALTER TABLE")]
    FormerName { former: ColumnPath, column: ColumnPath },
    /// A declarative definition omits existing columns, and `allow_drop` is false.
    #[error(
"the definition leaves out {}, and dropping columns is not allowed; to rename a column write \
         `new_name TYPE RENAMED FROM old_name`",
        columns.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    )]
    DropNotAllowed { columns: Vec<ColumnPath> },
    /// A table definition is invalid, or cannot be applied to this table.
    #[error("{0}")]
    Definition(String),
    /// A column that was to become required has nulls.
    #[error(
        "cannot make {column} NOT NULL: it has nulls on branch {branch}; fill them with UPDATE, or delete those rows"
    )]
    HasNulls { column: ColumnPath, branch: String },
    /// A column to drop is a key of live equality deletes.
    #[error(
        "cannot drop {column}: equality deletes on branch {branch} use it as a key, and some engines cannot apply \
         them without it; first apply them by compacting the table"
    )]
    EqualityDeleteKey { column: ColumnPath, branch: String },
    /// A date column has a value outside the range of the timestamp type.
    #[error("cannot promote {column}: branch {branch} has a date outside the range of the new type")]
    DateOutOfRange { column: ColumnPath, branch: String },
    /// An obligation has no finding, or a finding of the wrong kind.
    #[error("the change needs a check of the data in {column}, which was not made")]
    Undischarged { column: ColumnPath },
}

fn format_promotion_hint(from: &Type) -> String {
    let allowed = match from {
        Type::Int => "an int can only become a long (BIGINT)".into(),
        Type::Float => "a float can only become a double".into(),
        Type::Decimal { .. } => "a decimal can only gain precision, at the same scale".into(),
        Type::Date => "a date can only become a timestamp with no zone".into(),
        Type::Struct(_) | Type::List(_) | Type::Map(_) => "only the fields inside it can change".into(),
        _ => format!("Iceberg has no promotion from {from}"),
    };
    format!("{allowed}; instead add a column of the new type, fill it with UPDATE, and drop this one")
}

impl Error {
    /// The classification of this error that all of Firn's crates share.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Spec(error) => error.kind(),
            Self::NameTaken { .. }
            | Self::RestoredNameTaken { .. }
            | Self::DuplicatePartitionField { .. } => ErrorKind::AlreadyExists,
            Self::UnknownPartitionField { .. }
            | Self::NothingToRestore { .. }
            | Self::UnknownSchema { .. }
            | Self::UnknownAlias { .. } => ErrorKind::NotFound,
            _ => ErrorKind::InvalidInput,
        }
    }
}
