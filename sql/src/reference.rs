//! References from a statement's text to the fields of tables.

use firn_catalog::TableName;
use firn_spec::FieldId;
use sqlparser::tokenizer::Span;

/// One occurrence, in a statement's text, of the name of a column or nested field of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reference {
    /// The table, unless it was named by its path.
    pub table: Option<TableName>,
    /// The field.
    pub field_id: FieldId,
    /// The name as written, without quotes.
    pub written: String,
    /// Whether that name is an alias of the field.
    pub via_alias: bool,
    /// The span of the name in the script.
    pub span: Span,
}
