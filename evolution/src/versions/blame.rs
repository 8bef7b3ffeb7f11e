//! The change history of each field.

use std::collections::BTreeMap;

use firn_spec::{ColumnPath, Field, FieldId, Schema};
use serde::Serialize;

use super::diff::format_definition;
use crate::type_name;
use crate::{Difference, DifferenceKind, TimeRange, Version, is_same_name};

/// The change history of one field.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FieldHistory {
    /// The field ID.
    pub field_id: FieldId,
    /// The field's current path or, if it is dropped, its last path.
    #[serde(serialize_with = "serialize_as_string")]
    pub column: ColumnPath,
    /// The field's latest type, without its children.
    #[serde(rename = "type")]
    pub ty: String,
    /// Whether the field is absent from the current schema.
    pub dropped: bool,
    /// The field's other names, oldest first.
    pub former_names: Vec<String>,
    /// The field's other types, oldest first.
    pub former_types: Vec<String>,
    /// The changes to the field, oldest first.
    pub events: Vec<Event>,
    /// All historical names of each ancestor and of the field, outermost first.
    #[serde(skip)]
    names_by_level: Vec<Vec<String>>,
    #[serde(skip)]
    ancestors: Vec<FieldId>,
}

/// A change to a field, with the version that made it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// The schema after the change.
    pub schema_id: i32,
    /// The time at which that schema became current.
    pub when: TimeRange,
    /// The change.
    #[serde(flatten)]
    pub difference: Difference,
}

impl FieldHistory {
    /// The IDs of the field and its ancestors, nearest first.
    pub fn ancestry(&self) -> impl Iterator<Item = FieldId> {
        std::iter::once(self.field_id).chain(self.ancestors.iter().copied())
    }

    /// Whether `column` is a current or former path of the field or of an ancestor. `element` and `value` may be
    /// omitted.
    pub fn matches_name(&self, column: &ColumnPath) -> bool {
        let mut levels = self.names_by_level.iter();
        column.parts().iter().all(|part| {
            let is_named = |names: &[String]| names.iter().any(|name| is_same_name(name, part));
            let level =
                levels.find(|names| is_named(names) || !matches!(names[0].as_str(), "element" | "value"));
            level.is_some_and(|names| is_named(names))
        })
    }
}

/// Returns the history of every field in a [`crate::history`]: the current fields in schema order, then the dropped
/// ones.
pub fn blame(history: &[Version]) -> Vec<FieldHistory> {
    let Some(current) = history.last().map(|version| &version.schema) else {
        return Vec::new();
    };
    let mut histories = BTreeMap::<FieldId, FieldHistory>::new();
    for (index, version) in history.iter().enumerate() {
        let before = &history[index.saturating_sub(1)].schema;
        for difference in &version.differences {
            let schema = if difference.kind == DifferenceKind::Drop { before } else { &version.schema };
            let Some(field) = difference.field_id.and_then(|id| schema.field(id)) else { continue };
            let mut record = |field: &Field, difference| {
                let event = Event { schema_id: version.schema.id(), when: version.when, difference };
                histories
                    .entry(field.id)
                    .or_insert_with(|| FieldHistory::new(field.id))
                    .record(field, schema, event);
            };
            record(field, difference.clone());
            let kind = match difference.kind {
                DifferenceKind::Add | DifferenceKind::Restore | DifferenceKind::Drop => difference.kind,
                DifferenceKind::Type => DifferenceKind::Add,
                _ => continue,
            };
            for descendant in field.walk().skip(1) {
                let name = schema.path_of(descendant.id).map(|path| path.to_string());
                let ty = Some(format_definition(descendant));
                let (from, to) = if kind == DifferenceKind::Drop { (ty, None) } else { (None, ty) };
                record(descendant, Difference { kind, field_id: Some(descendant.id), name, from, to });
            }
        }
    }
    let names: BTreeMap<_, _> =
        histories.iter().map(|(id, field_history)| (*id, field_history.former_names.clone())).collect();
    for field_history in histories.values_mut() {
        field_history.dropped = current.field(field_history.field_id).is_none();
        field_history.column =
            current.path_of(field_history.field_id).unwrap_or_else(|| field_history.column.clone());
        let levels = field_history.ancestors.iter().rev().chain([&field_history.field_id]);
        field_history.names_by_level = levels.filter_map(|id| names.get(id).cloned()).collect();
        field_history.former_names.retain(|name| name != field_history.column.name());
        field_history.former_types.retain(|ty| *ty != field_history.ty);
    }
    let mut ordered: Vec<_> = current.walk().filter_map(|field| histories.remove(&field.id)).collect();
    ordered.extend(histories.into_values());
    ordered
}

impl FieldHistory {
    fn new(field_id: FieldId) -> Self {
        Self {
            field_id,
            column: ColumnPath::default(),
            ty: String::new(),
            dropped: false,
            former_names: Vec::new(),
            former_types: Vec::new(),
            events: Vec::new(),
            names_by_level: Vec::new(),
            ancestors: Vec::new(),
        }
    }

    fn record(&mut self, field: &Field, schema: &Schema, event: Event) {
        self.column = schema.path_of(field.id).unwrap_or_default();
        self.ancestors = schema.ancestors(field.id).map(|ancestor| ancestor.id).collect();
        self.ty = type_name(&field.ty);
        for (seen, current) in [(&mut self.former_names, &field.name), (&mut self.former_types, &self.ty)] {
            if !seen.contains(current) {
                seen.push(current.clone());
            }
        }
        self.events.push(event);
    }
}

fn serialize_as_string<S: serde::Serializer>(column: &ColumnPath, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(column)
}
