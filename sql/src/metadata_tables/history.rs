//! The metadata tables that need only the table metadata file.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use firn_io::StoredTable;
use firn_spec::Type::{Boolean, Int, Long, String as Text};
use firn_spec::{MetadataLogEntry, TableMetadata, Type};

use super::record_table::{RecordTable, build_map_cell};

pub(super) fn build_snapshots(table: &TableMetadata) -> Arc<dyn TableProvider> {
    let mut snapshots = table.snapshots().to_vec();
    snapshots.sort_by_key(|snapshot| (snapshot.sequence_number, snapshot.timestamp_ms));
    RecordTable::new(snapshots)
        .timestamp_column("committed_at", |snapshot| Some(snapshot.timestamp_ms))
        .column("snapshot_id", Long, |snapshot| snapshot.snapshot_id)
        .column("parent_id", Long, |snapshot| snapshot.parent_snapshot_id)
        .column("operation", Text, |snapshot| snapshot.summary.get("operation").cloned())
        .column("manifest_list", Text, |snapshot| snapshot.manifest_list.clone())
        .column("summary", Type::map(0, Text, 0, Text), |snapshot| {
            build_map_cell(snapshot.summary.clone().into_iter().filter(|(key, _)| key != "operation"))
        })
        .column("sequence_number", Long, |snapshot| snapshot.sequence_number)
        .column("schema_id", Int, |snapshot| snapshot.schema_id)
        .finish()
}

pub(super) fn build_history(table: &Arc<TableMetadata>) -> Arc<dyn TableProvider> {
    let ancestors = table.current_snapshot().into_iter().flat_map(|head| table.ancestry(head.snapshot_id));
    let ancestors: HashSet<_> = ancestors.map(|snapshot| snapshot.snapshot_id).collect();
    let metadata = table.clone();
    RecordTable::new(table.snapshot_log().to_vec())
        .timestamp_column("made_current_at", |entry| Some(entry.timestamp_ms))
        .column("snapshot_id", Long, |entry| entry.snapshot_id)
        .column("parent_id", Long, move |entry| metadata.snapshot(entry.snapshot_id)?.parent_snapshot_id)
        .column("is_current_ancestor", Boolean, move |entry| ancestors.contains(&entry.snapshot_id))
        .finish()
}

pub(super) fn build_refs(table: &TableMetadata) -> Arc<dyn TableProvider> {
    RecordTable::new(table.refs().clone().into_iter().collect())
        .column("name", Text, |(name, _)| name.clone())
        .column("type", Text, |(_, reference)| reference.kind.to_string().to_uppercase())
        .column("snapshot_id", Long, |(_, reference)| reference.snapshot_id)
        .column("max_reference_age_in_ms", Long, |(_, reference)| reference.max_ref_age_ms)
        .column("min_snapshots_to_keep", Int, |(_, reference)| reference.min_snapshots_to_keep)
        .column("max_snapshot_age_in_ms", Long, |(_, reference)| reference.max_snapshot_age_ms)
        .finish()
}

pub(super) fn build_metadata_log(table: &StoredTable) -> Arc<dyn TableProvider> {
    let metadata = &table.metadata;
    let newest = MetadataLogEntry {
        timestamp_ms: metadata.last_updated_ms(),
        metadata_file: table.metadata_location.clone(),
    };
    let with_snapshot = |entry: MetadataLogEntry| {
        let version = metadata.version_at(&firn_spec::At::Time(entry.timestamp_ms));
        (entry, version.ok().and_then(|version| version.snapshot))
    };
    RecordTable::new(metadata.metadata_log().iter().cloned().chain([newest]).map(with_snapshot).collect())
        .timestamp_column("timestamp", |(entry, _)| Some(entry.timestamp_ms))
        .column("file", Text, |(entry, _)| entry.metadata_file.clone())
        .column("latest_snapshot_id", Long, |(_, snapshot)| Some(snapshot.as_ref()?.snapshot_id))
        .column("latest_schema_id", Int, |(_, snapshot)| snapshot.as_ref()?.schema_id)
        .column("latest_sequence_number", Long, |(_, snapshot)| Some(snapshot.as_ref()?.sequence_number))
        .finish()
}

pub(super) fn build_properties(table: &TableMetadata) -> Arc<dyn TableProvider> {
    RecordTable::new(firn_spec::redact_properties(table.properties()).into_iter().collect())
        .column("key", Text, |(key, _)| key.clone())
        .column("value", Text, |(_, value)| value.clone())
        .finish()
}
