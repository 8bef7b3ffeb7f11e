//! The metadata tables that list a snapshot's manifests, files and partitions.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use firn_spec::Type::{Binary, Int, Long, String as Text};
use firn_spec::{
    ColumnMetrics, DataContentType, DataFile, Field, ManifestContent, ManifestEntry, ManifestFile, Schema,
    TableMetadata, Type, Value,
};

use super::record_table::{RecordTable, build_list_cell, build_map_cell};
use crate::array_builder::Cell;

pub(super) fn build_manifests(manifests: Vec<ManifestFile>) -> Arc<dyn TableProvider> {
    let mut record_table = RecordTable::new(manifests)
        .column("content", Int, |manifest| manifest.content as i32)
        .column("path", Text, |manifest| manifest.path.clone())
        .column("length", Long, |manifest| manifest.length)
        .column("partition_spec_id", Int, |manifest| manifest.spec_id)
        .column("added_snapshot_id", Long, |manifest| manifest.added_snapshot_id);
    for (content, kind) in [(ManifestContent::Data, "data"), (ManifestContent::Deletes, "delete")] {
        for (index, status) in ["added", "existing", "deleted"].into_iter().enumerate() {
            record_table =
                record_table.column(&format!("{status}_{kind}_files_count"), Int, move |manifest| {
                    let counts = [
                        manifest.added_files_count,
                        manifest.existing_files_count,
                        manifest.deleted_files_count,
                    ];
                    if manifest.content == content { counts[index] } else { Some(0) }
                });
        }
    }
    record_table.finish()
}

pub(super) fn build_files(
    table: &Arc<TableMetadata>,
    schema: &Schema,
    entries: Vec<ManifestEntry>,
) -> Arc<dyn TableProvider> {
    let partitioning = UnifiedPartitionType::new(table, schema);
    let leaves = schema.walk().filter(|field| field.ty.is_ordered() && !schema.is_repeated(field.id));
    let name_of = |field: &Field| schema.path_of(field.id).unwrap_or_default().parts().join(".");
    let leaves: Vec<_> =
        leaves.map(|field| Field::optional(field.id, name_of(field), field.ty.clone())).collect();
    let readable = leaves.iter().map(|leaf| Field { ty: build_readable_type(&leaf.ty), ..leaf.clone() });
    let mut record_table = RecordTable::new(entries.into_iter().map(|entry| entry.file).collect())
        .column("content", Int, |file| file.content as i32)
        .column("file_path", Text, |file| file.path.clone())
        .column("file_format", Text, |file| file.format.as_str())
        .column("spec_id", Int, |file| file.spec_id)
        .column("partition", partitioning.ty(), move |file| {
            build_partition_cell(partitioning.get_partition_values(file))
        })
        .column("record_count", Long, |file| file.record_count)
        .column("file_size_in_bytes", Long, |file| file.file_size_in_bytes);
    for (name, _, count) in COUNTS {
        record_table =
            record_table.column(name, Type::map(0, Int, 0, Long), move |file| build_metric_map(file, count));
    }
    record_table
        .column("lower_bounds", Type::map(0, Int, 0, Binary), |file| {
            build_metric_map(file, |m| m.lower_bound.clone())
        })
        .column("upper_bounds", Type::map(0, Int, 0, Binary), |file| {
            build_metric_map(file, |m| m.upper_bound.clone())
        })
        .column("split_offsets", Type::list(0, Long), |file| build_list_cell(&file.split_offsets))
        .column("equality_ids", Type::list(0, Int), |file| build_list_cell(&file.equality_ids))
        .column("sort_order_id", Int, |file| file.sort_order_id)
        .column("first_row_id", Long, |file| file.first_row_id)
        .column("referenced_data_file", Text, |file| file.referenced_data_file.clone())
        .column("content_offset", Long, |file| file.content_offset)
        .column("content_size_in_bytes", Long, |file| file.content_size_in_bytes)
        .column("readable_metrics", Type::Struct(readable.collect()), move |file| {
            Cell::Nested(leaves.iter().map(|leaf| build_readable_metrics(file, leaf).into()).collect())
        })
        .finish()
}

type CountGetter = fn(&ColumnMetrics) -> Option<i64>;

/// Each count metric: the name of its map column, its name in `readable_metrics`, and its getter.
const COUNTS: [(&str, &str, CountGetter); 4] = [
    ("column_sizes", "column_size", |metrics| metrics.size),
    ("value_counts", "value_count", |metrics| metrics.value_count),
    ("null_value_counts", "null_value_count", |metrics| metrics.null_count),
    ("nan_value_counts", "nan_value_count", |metrics| metrics.nan_count),
];

fn build_metric_map<T: Into<Cell>>(file: &DataFile, read: impl Fn(&ColumnMetrics) -> Option<T>) -> Cell {
    build_map_cell(file.metrics.iter().filter_map(|metrics| Some((metrics.field_id, read(metrics)?))))
}

fn build_readable_type(ty: &Type) -> Type {
    let counts = COUNTS.into_iter().map(|(_, name, _)| Field::optional(0, name, Long));
    Type::Struct(
        counts
            .chain(["lower_bound", "upper_bound"].map(|name| Field::optional(0, name, ty.clone())))
            .collect(),
    )
}

fn build_readable_metrics(file: &DataFile, leaf: &Field) -> Option<Cell> {
    let metrics = file.metrics_of(leaf.id)?;
    let bounds = [&metrics.lower_bound, &metrics.upper_bound]
        .map(|bytes| {
            Value::from_bytes(bytes.as_ref()?, &leaf.ty)
                .ok()
                .and_then(|bound| validate_bound(bound, &leaf.ty))
        })
        .map(|bound| Cell::from_value(bound, &leaf.ty));
    Some(Cell::Nested(COUNTS.into_iter().map(|(.., count)| count(metrics).into()).chain(bounds).collect()))
}

/// Returns `None` for a truncated bound, which is not a valid value of a fixed-length type.
fn validate_bound(value: Value, ty: &Type) -> Option<Value> {
    match &value {
        Value::Bytes(bytes) => firn_spec::Literal::Bytes(bytes.clone()).to_value(ty).ok().flatten(),
        _ => Some(value),
    }
}

/// The union of the fields of all of the table's partition specs.
struct UnifiedPartitionType {
    table: Arc<TableMetadata>,
    fields: Vec<Field>,
}

impl UnifiedPartitionType {
    fn new(table: &Arc<TableMetadata>, schema: &Schema) -> Self {
        let mut fields: Vec<Field> = Vec::new();
        for spec in std::iter::once(table.default_spec()).chain(table.specs().iter().rev()) {
            for (part, ty) in spec.fields.iter().zip(table.partition_types(spec, schema)) {
                let is_taken = fields.iter().any(|field| field.name == part.name);
                let name =
                    if is_taken { format!("{}_{}", part.name, part.field_id) } else { part.name.clone() };
                if part.transform != firn_spec::Transform::Void
                    && fields.iter().all(|field| field.id != part.field_id)
                {
                    fields.push(Field::optional(part.field_id, name, ty));
                }
            }
        }
        fields.sort_by_key(|field| field.id);
        Self { table: table.clone(), fields }
    }

    fn ty(&self) -> Type {
        Type::Struct(self.fields.clone())
    }

    fn get_partition_values(&self, file: &DataFile) -> Vec<Option<Value>> {
        let value = |field: &Field| {
            let index = self
                .table
                .spec(file.spec_id)
                .ok()?
                .fields
                .iter()
                .position(|part| part.field_id == field.id)?;
            let value = file.partition.get(index)?.clone().filter(|value| *value != Value::Erased)?;
            value.widen(&field.ty).ok()
        };
        self.fields.iter().map(value).collect()
    }
}

fn build_partition_cell(partition: Vec<Option<Value>>) -> Cell {
    Cell::Nested(partition.into_iter().map(|value| value.map_or(Cell::Null, Cell::Leaf)).collect())
}

#[derive(Default)]
struct PartitionTotals {
    partition: Vec<Option<Value>>,
    spec_id: i32,
    /// Indexed by [`DataContentType`].
    records: [i64; 3],
    files: [i32; 3],
    data_bytes: i64,
    /// The time and ID of the newest snapshot that added a file.
    last_update: Option<(i64, i64)>,
}

pub(super) fn build_partitions(
    table: &Arc<TableMetadata>,
    schema: &Schema,
    entries: &[ManifestEntry],
) -> Arc<dyn TableProvider> {
    let partitioning = UnifiedPartitionType::new(table, schema);
    let mut indices = HashMap::new();
    let mut partitions = Vec::new();
    for ManifestEntry { file, snapshot_id, .. } in entries {
        let index = *indices
            .entry((file.spec_id, partitioning.get_partition_values(file)))
            .or_insert_with_key(|(spec_id, partition)| {
                partitions.push(PartitionTotals {
                    partition: partition.clone(),
                    spec_id: *spec_id,
                    ..PartitionTotals::default()
                });
                partitions.len() - 1
            });
        let totals = &mut partitions[index];
        totals.records[file.content as usize] += file.record_count;
        totals.files[file.content as usize] += 1;
        totals.data_bytes += if file.content == DataContentType::Data { file.file_size_in_bytes } else { 0 };
        totals.last_update =
            totals.last_update.max(table.snapshot(*snapshot_id).map(|s| (s.timestamp_ms, *snapshot_id)));
    }
    RecordTable::new(partitions)
        .column("partition", partitioning.ty(), |totals| build_partition_cell(totals.partition.clone()))
        .column("spec_id", Int, |totals| totals.spec_id)
        .column("record_count", Long, |totals| totals.records[0])
        .column("file_count", Int, |totals| totals.files[0])
        .column("total_data_file_size_in_bytes", Long, |totals| totals.data_bytes)
        .column("position_delete_record_count", Long, |totals| totals.records[1])
        .column("position_delete_file_count", Int, |totals| totals.files[1])
        .column("equality_delete_record_count", Long, |totals| totals.records[2])
        .column("equality_delete_file_count", Int, |totals| totals.files[2])
        .timestamp_column("last_updated_at", |totals| Some(totals.last_update?.0))
        .column("last_updated_snapshot_id", Long, |totals| Some(totals.last_update?.1))
        .finish()
}
