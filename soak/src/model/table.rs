//! The model of a table: the rows of each branch and snapshot, and the invariants that a change must preserve.

use std::collections::{BTreeMap, BTreeSet};

use super::partition::PartitionField;
use super::schema::{FieldType, ModelField, ModelFieldId};
use super::value::{Record, Value, any_nested_value, get_value, project_record};

pub(super) const MAIN: &str = "main";
pub(super) const BRANCH: &str = "side";
pub(super) const TAG: &str = "mark";

/// Firn assigns the IDs of snapshots, schemas, specs, fields and rows, and the file of each row. The model records
/// these on first observation and computes everything else independently.
#[derive(Debug, Clone)]
pub(super) struct Model {
    pub(super) version: u8,
    pub(super) schema: ModelField,
    pub(super) partitioning: Vec<PartitionField>,
    pub(super) spec_id: i32,
    /// Every partition field that the table has had.
    pub(super) past_partitioning: Vec<PartitionField>,
    pub(super) sort_key: Option<ModelFieldId>,
    pub(super) branches: BTreeMap<&'static str, TableContents>,
    pub(super) tag: Option<i64>,
    pub(super) snapshots: BTreeMap<i64, ModelSnapshot>,
    /// Every schema that the table has had, by schema ID.
    pub(super) schemas: BTreeMap<i32, ModelField>,
    pub(super) field_ids: BTreeMap<ModelFieldId, i32>,
    /// Previously required fields that the last step restored. Firn may keep them required if no row lacks a value.
    pub(super) previously_required: BTreeSet<ModelFieldId>,
    pub(super) last_row_key: i64,
    /// Whether the last step was a purge, whose new files have no dropped fields.
    pub(super) is_purging: bool,
}

#[derive(Debug, Clone)]
pub(super) struct ModelSnapshot {
    pub(super) parent: Option<i64>,
    pub(super) schema_id: i32,
    pub(super) contents: TableContents,
}

/// The contents of a branch or snapshot.
#[derive(Debug, Clone, Default)]
pub(super) struct TableContents {
    pub(super) snapshot_id: Option<i64>,
    pub(super) rows: BTreeMap<i64, ModelRow>,
    /// The equality field IDs of the deletes since the last full compaction.
    pub(super) equality_keys: BTreeSet<ModelFieldId>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct ModelRow {
    /// Includes the values of dropped fields, until the row is rewritten without them.
    pub(super) stored: Record,
    /// `None` if the current step writes the row.
    pub(super) file: Option<String>,
    pub(super) spec_id: i32,
    pub(super) partition: Vec<Value>,
    pub(super) row_id: Option<i64>,
    pub(super) last_updated: Option<i64>,
}

impl TableContents {
    pub(super) fn read_rows(&self, schema: &ModelField) -> Vec<Record> {
        self.rows.values().map(|row| project_record(&schema.children, &row.stored)).collect()
    }
}

impl Model {
    pub(super) fn new(version: u8, schema: ModelField) -> Self {
        Self {
            version,
            schema,
            partitioning: Vec::new(),
            spec_id: 0,
            past_partitioning: Vec::new(),
            sort_key: None,
            branches: [(MAIN, TableContents::default())].into(),
            tag: None,
            snapshots: BTreeMap::new(),
            schemas: BTreeMap::new(),
            field_ids: BTreeMap::new(),
            previously_required: BTreeSet::new(),
            last_row_key: 0,
            is_purging: false,
        }
    }

    pub(super) fn branch_mut(&mut self, name: &str) -> &mut TableContents {
        self.branches.get_mut(name).unwrap()
    }

    /// Computes the partition of `row` under the current spec.
    pub(super) fn compute_partition(&self, row: &Record) -> Vec<Value> {
        let value = |field: &PartitionField| {
            let source = self.schema.path_to(field.source).unwrap();
            field.transform.apply(get_value(row, &source.ids()), source.field().field_type)
        };
        self.partitioning.iter().map(value).collect()
    }

    /// Whether `predicate` is true for any value in any branch.
    pub(super) fn any_value_matches(&self, predicate: impl Fn(&ModelField, &Value) -> bool) -> bool {
        let mut rows = self.branches.values().flat_map(|branch| branch.read_rows(&self.schema));
        rows.any(|row| any_nested_value(&self.schema.children, &row, &predicate))
    }

    /// Returns the invariant that this state violates, if any.
    pub(super) fn find_violation(&self) -> Option<&'static str> {
        let paths = self.schema.paths();
        let any_field = |predicate: fn(&ModelField) -> bool| paths.iter().any(|path| predicate(path.field()));
        let mut sources = self.partitioning.iter().map(|field| field.source).chain(self.sort_key);
        if self.version < 3 && any_field(|field| field.field_type.needs_v3() || field.has_default()) {
            Some("the schema needs format version 3")
        } else if any_field(|field| field.field_type == FieldType::Struct && field.children.is_empty()) {
            Some("a struct would be empty")
        } else if any_field(|field| field.field_type == FieldType::Unknown && field.required) {
            Some("an unknown field is always null")
        } else if sources.any(|id| self.schema.find(id).is_none()) {
            Some("a partition or sort source field would be missing")
        } else if self.any_value_matches(|field, value| field.required && *value == Value::Null) {
            Some("a required field would have a null")
        } else {
            None
        }
    }

    /// Whether a key of an equality delete was dropped. Firn rejects that while the delete is live, but may find that
    /// it no longer applies, so both outcomes are allowed.
    pub(super) fn is_equality_key_dropped(&self) -> bool {
        let mut keys = self.branches.values().flat_map(|branch| &branch.equality_keys);
        keys.any(|id| self.schema.find(*id).is_none())
    }

    /// Returns the fields that a rewritten row retains: the current fields, and dropped fields in the schema of a
    /// retained snapshot.
    pub(super) fn build_rewrite_schema(&self) -> ModelField {
        let mut schema = self.schema.clone();
        if !self.is_purging {
            self.add_retained_fields(&mut schema, false);
        }
        schema
    }

    fn add_retained_fields(&self, field: &mut ModelField, is_dropped: bool) {
        if field.field_type == FieldType::Struct {
            if is_dropped {
                field.children.clear();
            }
            let retained_schemas = self.snapshots.values().map(|snapshot| &self.schemas[&snapshot.schema_id]);
            let id = field.id;
            for member in retained_schemas.filter_map(|schema| schema.find(id)).flat_map(|old| &old.children)
            {
                if field.find(member.id).is_none() {
                    field
                        .children
                        .extend(self.find_last_schema_with(member.id).unwrap().find(member.id).cloned());
                }
            }
        }
        for child in &mut field.children {
            self.add_retained_fields(child, self.schema.find(child.id).is_none());
        }
        field.children.retain(|child| child.is_storable() || self.schema.find(child.id).is_some());
    }

    /// The newest schema that has the field.
    pub(super) fn find_last_schema_with(&self, id: ModelFieldId) -> Option<&ModelField> {
        self.schemas.values().rev().find(|schema| schema.find(id).is_some())
    }
}
