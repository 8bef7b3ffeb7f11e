//! Formatting of tables and changes as SQL that round-trips through the parser.

use std::fmt::{self, Display, Formatter};

use firn_spec::sql::{column_to_sql, type_to_sql};
use firn_spec::{
    Alias, FormatVersion, Literal, Properties, TableMetadata, TableProperties, quote_name, quote_string,
};

use super::columns::TIME_UNITS;
use crate::{AliasPolicy, Change, Position, partition_terms, sort_keys};

/// Formats the `CREATE TABLE` statement of an empty table with this definition. The caller must quote `name`.
///
/// The statement omits the location and the properties that contain field IDs, which are invalid in another table.
/// Secrets are redacted.
pub fn show_create_table(name: &str, table: &TableMetadata) -> String {
    let schema = table.current_schema();
    let mut elements: Vec<_> = schema.fields().iter().map(column_to_sql).collect();
    if !schema.identifier_field_ids().is_empty() {
        let columns = schema.identifier_field_ids().iter().filter_map(|id| schema.path_of(*id));
        elements.push(format!("PRIMARY KEY ({}) NOT ENFORCED", join_with_commas(columns)));
    }
    let mut lines = vec![format!("CREATE TABLE {name} (\n  {}\n)", elements.join(",\n  "))];
    let partitioning = partition_terms(table);
    let order = sort_keys(table);
    if !partitioning.is_empty() {
        lines.push(format!("PARTITIONED BY ({})", join_with_commas(partitioning)));
    }
    if !order.is_empty() {
        lines.push(format!("SORTED BY ({})", join_with_commas(order)));
    }
    let mut properties = firn_spec::redact_properties(table.properties());
    Alias::all(table.properties()).for_each(|alias| drop(properties.remove(&alias.to_property().0)));
    properties.remove(firn_spec::NameMapping::PROPERTY);
    lines.extend(
        properties
            .remove(TableProperties::COMMENT)
            .map(|comment| format!("COMMENT {}", quote_string(&comment))),
    );
    properties.insert(FormatVersion::PROPERTY.into(), table.format_version().to_string());
    lines.push(format!("TBLPROPERTIES (\n  {}\n)", format_pairs(&properties).join(",\n  ")));
    lines.join("\n")
}

impl Display for Change {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let optional_keywords = |condition: &bool, words| if *condition { words } else { "" };
        match self {
            Self::AddColumn { parent, field, position, if_not_exists } => {
                let dot = if parent.parts().is_empty() { "" } else { "." };
                write!(
                    f,
                    "ADD COLUMN {}{parent}{dot}{}",
                    optional_keywords(if_not_exists, "IF NOT EXISTS "),
                    column_to_sql(field)
                )?;
                if *position == Position::Last { Ok(()) } else { write!(f, " {position}") }
            }
            Self::DropColumn { column, if_exists } => {
                write!(f, "DROP COLUMN {}{column}", optional_keywords(if_exists, "IF EXISTS "))
            }
            Self::RenameColumn { column, new_name, old_name, if_exists } => {
                write!(
                    f,
                    "RENAME COLUMN {}{column} TO {}",
                    optional_keywords(if_exists, "IF EXISTS "),
                    quote_name(new_name)
                )?;
                match old_name {
                    AliasPolicy::Ends => Ok(()),
                    AliasPolicy::Alias => f.write_str(" KEEP ALIAS"),
                    AliasPolicy::AliasFor(duration) => {
                        let divides_duration =
                            |(.., seconds): &&(&str, &str, u64)| duration.as_secs().is_multiple_of(*seconds);
                        let (unit, _, seconds) =
                            TIME_UNITS.iter().find(divides_duration).ok_or(fmt::Error)?;
                        write!(f, " KEEP ALIAS FOR {} {unit}", duration.as_secs() / seconds)
                    }
                }
            }
            Self::MoveColumn { column, position } => write!(f, "ALTER COLUMN {column} {position}"),
            Self::SetType { column, ty } => write!(f, "ALTER COLUMN {column} TYPE {}", type_to_sql(ty)),
            Self::SetRequired { column, required: true } => write!(f, "ALTER COLUMN {column} SET NOT NULL"),
            Self::SetRequired { column, required: false } => write!(f, "ALTER COLUMN {column} DROP NOT NULL"),
            Self::SetComment { column, comment: None } => write!(f, "ALTER COLUMN {column} DROP COMMENT"),
            Self::SetComment { column, comment: Some(text) } => {
                write!(f, "ALTER COLUMN {column} COMMENT {}", quote_string(text))
            }
            Self::SetDefault { column, default: Literal::Null } => {
                write!(f, "ALTER COLUMN {column} DROP DEFAULT")
            }
            Self::SetDefault { column, default } => write!(f, "ALTER COLUMN {column} SET DEFAULT {default}"),
            Self::RestoreColumn { column, field_id, new_name } => {
                write!(f, "RESTORE COLUMN {column}")?;
                field_id.iter().try_for_each(|id| write!(f, " FIELD ID {id}"))?;
                new_name.iter().try_for_each(|name| write!(f, " AS {}", quote_name(name)))
            }
            Self::RevertSchema { schema_id } => write!(f, "REVERT SCHEMA TO {schema_id}"),
            Self::DropAlias { alias, if_exists } => {
                write!(f, "DROP ALIAS {}{alias}", optional_keywords(if_exists, "IF EXISTS "))
            }
            Self::SetIdentifierFields(columns) if columns.is_empty() => {
                f.write_str("SET IDENTIFIER FIELDS ()")
            }
            Self::SetIdentifierFields(columns) => {
                write!(f, "SET IDENTIFIER FIELDS {}", join_with_commas(columns))
            }
            Self::DropIdentifierFields(columns) => {
                write!(f, "DROP IDENTIFIER FIELDS {}", join_with_commas(columns))
            }
            Self::AddPartitionField(term) => write!(f, "ADD PARTITION FIELD {term}"),
            Self::DropPartitionField(term) => write!(f, "DROP PARTITION FIELD {term}"),
            Self::ReplacePartitionField { old, new } => write!(f, "REPLACE PARTITION FIELD {old} WITH {new}"),
            Self::SetPartitioning(terms) => {
                write!(f, "SET PROPERTIES partitioning = {}", format_array(terms))
            }
            Self::SetSortOrder(keys) if keys.is_empty() => f.write_str("SET PROPERTIES sorted_by = ARRAY[]"),
            Self::SetSortOrder(keys) => write!(f, "WRITE LOCALLY ORDERED BY {}", join_with_commas(keys)),
            Self::SetProperties(properties) => {
                write!(
                    f,
                    "SET TBLPROPERTIES ({})",
                    format_pairs(&firn_spec::redact_properties(properties)).join(", ")
                )
            }
            Self::UnsetProperties(keys) => {
                write!(
                    f,
                    "UNSET TBLPROPERTIES ({})",
                    join_with_commas(keys.iter().map(|key| quote_string(key)))
                )
            }
            Self::UpgradeFormatVersion(version) => {
                write!(f, "SET TBLPROPERTIES ('format-version' = '{version}')")
            }
        }
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::First => f.write_str("FIRST"),
            Self::Last => f.write_str("LAST"),
            Self::Before(other) => write!(f, "BEFORE {other}"),
            Self::After(other) => write!(f, "AFTER {other}"),
        }
    }
}

fn join_with_commas(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn format_array(items: &[impl Display]) -> String {
    format!("ARRAY[{}]", join_with_commas(items.iter().map(|item| quote_string(&item.to_string()))))
}

fn format_pairs(properties: &Properties) -> Vec<String> {
    properties.iter().map(|(key, value)| format!("{} = {}", quote_string(key), quote_string(value))).collect()
}
