//! Detection of spec violations in table metadata.

use firn_spec::{Field, FieldId, NameMapping, Schema, TableMetadata};
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::metadata_util::{type_name, walk_with_parents};

/// A violation of the spec in a table's metadata.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// One of `illegal-promotion`, `reused-field-id`, `format-version`, `invalid-schema`, `last-column-id`,
    /// `partition-spec`, `sort-order`, `name-mapping` and `missing-schema`.
    pub kind: &'static str,
    /// The description and location of the violation.
    pub message: String,
    /// For an `illegal-promotion`, the field's ID. Reads are affected only while a file stores that field in the old
    /// type.
    #[serde(skip)]
    pub retyped_field_id: Option<FieldId>,
}

/// Returns every violation that can be detected from the metadata file alone.
#[doc(alias = "validate_metadata")]
pub fn faults(table: &TableMetadata) -> Vec<Violation> {
    let mut violations = find_field_id_violations(table);
    let mut report = |kind, message| violations.push(Violation { kind, message, retyped_field_id: None });
    let schema = table.current_schema();
    let version = table.format_version();
    if let Err(error) = schema.validate(firn_spec::FormatVersion::V3) {
        report("invalid-schema", format!("schema {}: {error}", schema.id()));
    }
    let mut reported = HashSet::default();
    for schema in table.schemas() {
        // Java writes write defaults in any version, and older readers ignore them safely.
        let is_too_new = |field: &&Field| {
            field.ty.min_format_version() > version
                || (field.initial_default.is_some() && version < firn_spec::FormatVersion::V3)
        };
        for field in schema.walk().filter(is_too_new).filter(|field| reported.insert(field.id)) {
            let what = if field.initial_default.is_some() {
                "a default".into()
            } else {
                format!("type {}", field.ty)
            };
            let location = format_location(schema, field.id);
            report(
                "format-version",
                format!("{location} has {what}, which a version {version} table does not support"),
            );
        }
    }
    if table.highest_field_id() > table.last_column_id() {
        let last = table.last_column_id();
        let highest = table.highest_field_id();
        let message = format!(
            "last-column-id is {last} but field ID {highest} is taken, so another engine may reuse an ID"
        );
        report("last-column-id", message);
    }
    let checks = [
        ("partition-spec", table.default_spec().validate(schema)),
        ("sort-order", table.default_sort_order().validate(schema)),
        ("name-mapping", NameMapping::from_properties(table.properties()).map(drop)),
    ];
    for (kind, result) in checks {
        if let Err(error) = result {
            report(kind, error.to_string());
        }
    }
    let schema_ids: HashSet<_> = table.schemas().iter().map(|schema| schema.id()).collect();
    for snapshot in table.snapshot_headers() {
        if let Some(id) = snapshot.schema_id.filter(|id| !schema_ids.contains(id)) {
            report(
                "missing-schema",
                format!("snapshot {} uses schema {id}, which the table lacks", snapshot.snapshot_id),
            );
        }
    }
    violations
}

/// A field's latest appearance in the list of schemas.
struct FieldOccurrence<'a> {
    position: usize,
    parent: Option<FieldId>,
    field: &'a Field,
}

/// Finds reused field IDs and illegal promotions by comparing each field across the schemas, in insertion order.
fn find_field_id_violations(table: &TableMetadata) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut seen = HashMap::<FieldId, FieldOccurrence>::default();
    for (position, schema) in table.schemas().iter().enumerate() {
        for (parent, field) in walk_with_parents(schema) {
            let Some(last) = seen.insert(field.id, FieldOccurrence { position, parent, field }) else {
                continue;
            };
            let from = &last.field.ty;
            let to = &field.ty;
            let is_promotion =
                from.promotion_version(to).is_some_and(|version| version <= table.format_version());
            let is_legal = from.is_same_kind(to) || is_promotion;
            // A restored field has the same parent, a compatible type and the same initial default.
            let reappears = last.position + 1 < position;
            let is_reused_id = last.parent != parent
                || last.position == position
                || (reappears
                    && (!is_legal || (from == to && last.field.initial_default != field.initial_default)))
                || (!is_legal && last.field.name != field.name);
            if is_legal && !is_reused_id {
                continue;
            }
            let before = format_location(&table.schemas()[last.position], field.id);
            let current = format_location(schema, field.id);
            let from = type_name(from);
            let to = type_name(to);
            violations.push(if is_reused_id {
                let message = format!(
                    "field ID {} is {before}, of type {from}, and also {current}, of type {to}",
                    field.id
                );
                Violation { kind: "reused-field-id", message, retyped_field_id: None }
            } else {
                let message = format!(
                    "{current} went from {from} to {to}, so engines may misread or skip its older files"
                );
                Violation { kind: "illegal-promotion", message, retyped_field_id: Some(field.id) }
            });
        }
    }
    violations
}

fn format_location(schema: &Schema, id: FieldId) -> String {
    format!("{} in schema {}", schema.path_of(id).unwrap_or_default(), schema.id())
}
