//! The schema of the data files that an update, a delete or a compaction writes.

use std::sync::Arc;

use firn_io::StoredTable;
use firn_spec::{
    DataFile, Field, FieldId, FormatVersion, MetadataColumn, Schema, TableMetadata, Type, fold_name,
};
use foldhash::{HashMap, HashSet};

use crate::Result;
use crate::data::WriteOptions;
use crate::dropped_columns::{
    StorageCriterion, find_stored_fields, list_dropped_fields, list_retained_schemas,
};

/// The table's current columns, the dropped fields that the rewrite preserves, and row lineage from version 3.
#[derive(Clone)]
pub(crate) struct RewriteSchema {
    schema: Arc<Schema>,
    /// The number of top-level fields before the row lineage columns.
    column_count: usize,
    has_dropped_fields: bool,
}

impl RewriteSchema {
    /// A schema that discards every dropped field.
    pub(crate) fn without_dropped_fields(table: &TableMetadata) -> Self {
        Self::new(table, table.current_schema().fields().to_vec())
    }

    /// A schema that preserves each dropped field that one of `files` stores and the schema of a retained snapshot
    /// has, so that `RESTORE COLUMN` finds its values after the rewrite.
    pub(crate) async fn for_files(
        table: &StoredTable,
        files: impl Iterator<Item = &DataFile>,
    ) -> Result<Self> {
        let metadata = &*table.metadata;
        let mut dropped_ids = list_dropped_fields(metadata);
        if dropped_ids.is_empty() {
            return Ok(Self::without_dropped_fields(metadata));
        }
        let retained_schemas = list_retained_schemas(metadata);
        dropped_ids.retain(|id| retained_schemas.iter().any(|schema| schema.field(*id).is_some()));
        let stored_ids =
            find_stored_fields(table, files.cloned().collect(), &dropped_ids, StorageCriterion::Column)
                .await?;
        let builder = FieldBuilder {
            table: metadata,
            dropped_members: index_dropped_members(metadata, &retained_schemas),
            stored_ids: stored_ids.into_iter().flatten().collect(),
        };
        Ok(Self::new(metadata, builder.build_members(None, metadata.current_schema().fields())))
    }

    fn new(table: &TableMetadata, mut fields: Vec<Field>) -> Self {
        let column_count = fields.len();
        let has_dropped_fields = fields != table.current_schema().fields();
        if table.format_version() >= FormatVersion::V3 {
            let lineage = [MetadataColumn::RowId, MetadataColumn::LastUpdatedSequenceNumber];
            extend_with_unique_names(&mut fields, lineage.map(|column| column.field().clone()));
        }
        Self {
            schema: Arc::new(table.current_schema().with_fields(fields)),
            column_count,
            has_dropped_fields,
        }
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The current columns, each with its dropped nested fields, and then the dropped columns.
    pub(super) fn columns(&self) -> &[Field] {
        &self.schema.fields()[..self.column_count]
    }

    pub(super) fn lineage_columns(&self) -> &[Field] {
        &self.schema.fields()[self.column_count..]
    }

    pub(crate) fn has_dropped_fields(&self) -> bool {
        self.has_dropped_fields
    }

    pub(crate) fn to_write_options(&self) -> WriteOptions {
        WriteOptions { schema: Some(self.schema.clone()), ..WriteOptions::default() }
    }
}

/// The dropped fields of `schemas`, by the ID of their struct. The key of top-level columns is `None`.
fn index_dropped_members(
    table: &TableMetadata,
    schemas: &[&Schema],
) -> HashMap<Option<FieldId>, Vec<FieldId>> {
    let mut members: HashMap<_, Vec<_>> = HashMap::default();
    let mut seen_ids = HashSet::default();
    for schema in schemas {
        for field in schema.walk() {
            if table.current_schema().field(field.id).is_none() && seen_ids.insert(field.id) {
                let parent_id = schema.parent(field.id).map(|parent| parent.id);
                members.entry(parent_id).or_default().push(field.id);
            }
        }
    }
    members
}

/// Adds dropped fields to the current schema.
struct FieldBuilder<'a> {
    table: &'a TableMetadata,
    dropped_members: HashMap<Option<FieldId>, Vec<FieldId>>,
    /// The outermost dropped fields that a rewritten file stores.
    stored_ids: HashSet<FieldId>,
}

impl FieldBuilder<'_> {
    /// The members of a struct of the current schema, followed by its preserved dropped members.
    fn build_members(&self, parent_id: Option<FieldId>, current_members: &[Field]) -> Vec<Field> {
        let mut members: Vec<_> =
            current_members.iter().map(|field| self.build_current_field(field)).collect();
        let dropped =
            self.list_dropped_members(parent_id).filter(|field| self.stored_ids.contains(&field.id));
        extend_with_unique_names(&mut members, dropped.filter_map(|field| self.build_dropped_field(field)));
        members
    }

    fn build_current_field(&self, field: &Field) -> Field {
        let ty = match &field.ty {
            Type::Struct(members) => Type::Struct(self.build_members(Some(field.id), members)),
            Type::List(element) => Type::List(Box::new(self.build_current_field(element))),
            Type::Map(pair) => Type::Map(Box::new([pair[0].clone(), self.build_current_field(&pair[1])])),
            other => other.clone(),
        };
        Field { ty, ..field.clone() }
    }

    /// The field as optional, because rows that were written after the drop have no value for it. Returns `None`
    /// if it has no leaf that Parquet can store.
    fn build_dropped_field(&self, field: &Field) -> Option<Field> {
        let ty = match &field.ty {
            Type::Unknown => return None,
            Type::Struct(_) => {
                let mut members = Vec::new();
                let dropped = self.list_dropped_members(Some(field.id));
                extend_with_unique_names(
                    &mut members,
                    dropped.filter_map(|field| self.build_dropped_field(field)),
                );
                if members.is_empty() {
                    return None;
                }
                Type::Struct(members)
            }
            Type::List(element) => Type::List(Box::new(self.build_dropped_field(element)?)),
            Type::Map(pair) => Type::Map(Box::new([pair[0].clone(), self.build_dropped_field(&pair[1])?])),
            other => other.clone(),
        };
        Some(Field { ty, required: false, ..field.clone() })
    }

    fn list_dropped_members(&self, parent_id: Option<FieldId>) -> impl Iterator<Item = &Field> {
        let ids = self.dropped_members.get(&parent_id).into_iter().flatten();
        ids.filter_map(|id| self.table.latest_field(*id))
    }
}

/// Appends `added` to `siblings`, with underscores after any name that is taken. Readers find a field by its ID.
fn extend_with_unique_names(siblings: &mut Vec<Field>, added: impl IntoIterator<Item = Field>) {
    let mut names: HashSet<_> = siblings.iter().map(|field| fold_name(&field.name).into_owned()).collect();
    for mut field in added {
        while !names.insert(fold_name(&field.name).into_owned()) {
            field.name.push('_');
        }
        siblings.push(field);
    }
}
