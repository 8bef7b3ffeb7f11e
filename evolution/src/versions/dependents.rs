//! The table parts and engines that depend on a changed column.

use firn_spec::{Field, FieldId, FormatVersion, TableMetadata, Transform, Type};
use foldhash::HashSet;
use serde::Serialize;

use crate::change::format_term;
use crate::type_name;
use crate::{Difference, DifferenceKind, get_latest_path};

/// A part of the table, or another engine, that a change affects.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Dependent {
    /// One of `partition-spec`, `sort-order`, `identifier-field`, `equality-deletes` and `other-engines`.
    pub subject: &'static str,
    /// The description of the dependency.
    pub message: String,
}

pub(super) fn find_dependents(
    before: &TableMetadata,
    after: &TableMetadata,
    differences: &[Difference],
    equality_keys: &[FieldId],
    incompatible: &IncompatibleEngines,
) -> Vec<Dependent> {
    let mut dependents = Vec::new();
    let mut seen = HashSet::default();
    let mut record = |subject, message: String| {
        if seen.insert(message.clone()) {
            dependents.push(Dependent { subject, message });
        }
    };
    for difference in differences {
        let old = difference.field_id.and_then(|id| before.current_schema().field(id));
        let new = difference.field_id.and_then(|id| after.current_schema().field(id));
        if let Some(warning) = format_engine_warning(difference, old, new, incompatible, after) {
            record("other-engines", warning);
        }
        if !matches!(
            difference.kind,
            DifferenceKind::Drop
                | DifferenceKind::Rename
                | DifferenceKind::Type
                | DifferenceKind::SetNotNull
                | DifferenceKind::DropNotNull
        ) {
            continue;
        }
        for id in old.into_iter().flat_map(Field::walk).map(|field| field.id) {
            let column = get_latest_path(before, id);
            for spec in before.specs() {
                let age = if spec.spec_id == before.default_spec().spec_id { "current" } else { "earlier" };
                for field in spec
                    .fields
                    .iter()
                    .filter(|field| field.source_ids().contains(&id) && field.transform != Transform::Void)
                {
                    let term = format_term(&field.transform, &column);
                    record("partition-spec", format!("the {age} partition spec {} has {term}", spec.spec_id));
                }
            }
            for order in before
                .sort_orders()
                .iter()
                .filter(|order| order.fields.iter().any(|field| field.source_ids().contains(&id)))
            {
                let age = if order.order_id == before.default_sort_order().order_id {
                    "current"
                } else {
                    "earlier"
                };
                record("sort-order", format!("the {age} sort order {} has {column}", order.order_id));
            }
            if before.current_schema().identifier_field_ids().contains(&id) {
                record("identifier-field", format!("{column} is an identifier field"));
            }
            if equality_keys.contains(&id) {
                record("equality-deletes", format!("{column} is a key of live equality deletes"));
            }
        }
    }
    dependents
}

fn format_engine_warning(
    difference: &Difference,
    old: Option<&Field>,
    new: Option<&Field>,
    incompatible: &IncompatibleEngines,
    after: &TableMetadata,
) -> Option<String> {
    let name = difference.name.as_deref().unwrap_or_default();
    match difference.kind {
        DifferenceKind::FormatVersion if after.format_version() == FormatVersion::V3 => {
            Some("format version 3 needs a recent engine; PyIceberg reads it but cannot write it".into())
        }
        DifferenceKind::Type if old?.ty == Type::Date => Some(format!(
            "Spark fails on a file that has {name} as a date once it is a {}; compact the table afterwards",
            new?.ty
        )),
        DifferenceKind::Add | DifferenceKind::Restore | DifferenceKind::Type => {
            let (ty, engines) = incompatible.find_new_incompatibility(new?)?;
            Some(format!("{name} adds a {ty}, which {engines} cannot open"))
        }
        _ => None,
    }
}

/// The engines that cannot open a table because of a type or default in its schema.
pub(super) struct IncompatibleEngines(HashSet<&'static str>);

impl IncompatibleEngines {
    pub(super) fn new(table: &TableMetadata) -> Self {
        Self(
            table
                .current_schema()
                .walk()
                .filter_map(find_incompatible_engines)
                .map(|(_, engines)| engines)
                .collect(),
        )
    }

    /// Returns a feature of `field` that additional engines cannot open, and those engines.
    pub(super) fn find_new_incompatibility(&self, field: &Field) -> Option<(String, &'static str)> {
        field.walk().filter_map(find_incompatible_engines).find(|(_, engines)| !self.0.contains(engines))
    }
}

fn find_incompatible_engines(field: &Field) -> Option<(String, &'static str)> {
    let engines = match field.ty {
        Type::Variant | Type::Geometry(_) => "PyIceberg 0.12",
        Type::Geography(..) => "PyIceberg 0.12 and DuckDB 2.0",
        Type::TimestamptzNs | Type::Unknown => "DuckDB 1.5",
        Type::TimestampNs => "Spark 4.1",
        _ if field.ty.is_nested() && (field.initial_default.is_some() || field.write_default.is_some()) => {
            return Some((format!("default on a {}", type_name(&field.ty)), "Java engines such as Spark"));
        }
        _ => return None,
    };
    Some((format!("column of type {}", field.ty), engines))
}
