//! Table metadata, and the commits that change it.

mod apply;
mod commit;
mod create;
mod encryption;
mod file;
mod json;
mod json_scanner;
mod properties;
mod schema_list;
mod snapshot;
mod snapshot_list;
mod time_travel;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use uuid::Uuid;

pub use self::commit::{Commit, LAST_ADDED, Requirement, Update};
pub use self::create::TableDefinition;
pub use self::encryption::EncryptedKey;
pub use self::properties::{REDACTED, is_secret_key, redact_properties, redact_property};
use self::schema_list::SchemaList;
pub use self::snapshot::{
    MAIN_BRANCH, MetadataLogEntry, Operation, RefKind, Snapshot, SnapshotHeader, SnapshotLogEntry,
    SnapshotRef, StatisticsFile,
};
use self::snapshot_list::SnapshotList;
pub use self::time_travel::{At, TableVersion};
use crate::{
    Error, ExtraFields, Field, FieldId, FormatVersion, PartitionSpec, Properties, Result, Schema, SortOrder,
    Transform, Type,
};

/// The contents of a metadata file. It is immutable and always valid: [`TableMetadata::apply`] returns an updated
/// copy.
#[derive(Debug, Clone)]
pub struct TableMetadata {
    format_version: FormatVersion,
    uuid: Option<Uuid>,
    location: String,
    last_sequence_number: i64,
    last_updated_ms: i64,
    last_column_id: FieldId,
    last_partition_id: FieldId,
    next_row_id: i64,
    schemas: SchemaList,
    current_schema: Arc<Schema>,
    specs: Vec<Arc<PartitionSpec>>,
    default_spec: Arc<PartitionSpec>,
    sort_orders: Vec<Arc<SortOrder>>,
    default_sort_order: Arc<SortOrder>,
    properties: Properties,
    snapshots: SnapshotList,
    refs: BTreeMap<String, SnapshotRef>,
    snapshot_log: Vec<SnapshotLogEntry>,
    metadata_log: Vec<MetadataLogEntry>,
    statistics: Vec<StatisticsFile>,
    partition_statistics: Vec<StatisticsFile>,
    encryption_keys: Vec<EncryptedKey>,
    extra_fields: ExtraFields,
}

impl TableMetadata {
    /// The version of the spec that the table follows.
    pub fn format_version(&self) -> FormatVersion {
        self.format_version
    }

    /// The UUID, which distinguishes the table from a later one of the same name. Old v1 tables have none.
    pub fn uuid(&self) -> Option<Uuid> {
        self.uuid
    }

    /// The table's base location, as recorded.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The highest sequence number assigned; always 0 in v1.
    pub fn last_sequence_number(&self) -> i64 {
        self.last_sequence_number
    }

    /// The sequence number for the next snapshot.
    pub fn next_sequence_number(&self) -> i64 {
        if self.format_version == FormatVersion::V1 { 0 } else { self.last_sequence_number.saturating_add(1) }
    }

    /// When this metadata was written.
    pub fn last_updated_ms(&self) -> i64 {
        self.last_updated_ms
    }

    /// The highest field ID ever assigned, as recorded. A faulty writer may have left it too low.
    pub fn last_column_id(&self) -> FieldId {
        self.last_column_id
    }

    /// The maximum of `last-column-id` and the field IDs of all schemas. New fields must have higher IDs.
    pub fn highest_field_id(&self) -> FieldId {
        self.schemas.definitions().map(|field| field.id).fold(self.last_column_id, FieldId::max)
    }

    /// The highest partition field ID ever assigned, or 999.
    pub fn last_partition_id(&self) -> FieldId {
        self.last_partition_id
    }

    /// The first `_row_id` of the next snapshot; `None` before v3.
    pub fn next_row_id(&self) -> Option<i64> {
        (self.format_version >= FormatVersion::V3).then_some(self.next_row_id)
    }

    /// Every schema, in the order that they were added.
    pub fn schemas(&self) -> &[Arc<Schema>] {
        self.schemas.all()
    }

    /// The schema with this ID.
    pub fn schema(&self, id: i32) -> Option<&Arc<Schema>> {
        self.schemas().iter().rfind(|schema| schema.id() == id)
    }

    /// The current schema, which writes and scans without time travel use.
    pub fn current_schema(&self) -> &Arc<Schema> {
        &self.current_schema
    }

    /// The current schema, then all from the newest to the oldest.
    pub fn schemas_newest_first(&self) -> impl Iterator<Item = &Arc<Schema>> + Clone {
        std::iter::once(&self.current_schema).chain(self.schemas().iter().rev())
    }

    /// Every definition of every field, at any depth, unordered and possibly repeated. This is much faster than
    /// traversing every schema.
    pub fn field_definitions(&self) -> impl Iterator<Item = &Field> {
        self.schemas.definitions()
    }

    /// The current schema if it has this field, else the newest that does.
    pub fn latest_schema_with(&self, id: FieldId) -> Option<&Arc<Schema>> {
        self.schemas_newest_first().find(|schema| schema.field(id).is_some())
    }

    /// A field's last definition, whether or not it was dropped.
    pub fn latest_field(&self, id: FieldId) -> Option<&Field> {
        self.latest_schema_with(id)?.field(id)
    }

    /// Whether a field has had two types of which neither is a promotion of the other. Its recorded bounds then
    /// cannot be trusted.
    pub fn has_illegal_promotion(&self, id: FieldId) -> bool {
        let mut types: Vec<&Type> = Vec::new();
        for field in self.field_definitions().filter(|field| field.id == id) {
            if !types.iter().any(|seen| seen.is_same_kind(&field.ty)) {
                types.push(&field.ty);
            }
        }
        let related = |a: &Type, b: &Type| a.promotion_version(b).or(b.promotion_version(a)).is_some();
        types.iter().enumerate().any(|(i, a)| types[..i].iter().any(|b| !related(a, b)))
    }

    /// Every partition spec.
    pub fn specs(&self) -> &[Arc<PartitionSpec>] {
        &self.specs
    }

    /// The partition spec with this ID.
    ///
    /// # Errors
    /// If there is none, which means that the file that refers to it is corrupt.
    pub fn spec(&self, id: i32) -> Result<&Arc<PartitionSpec>> {
        let found = self.specs.iter().rfind(|spec| spec.spec_id == id);
        found.ok_or_else(|| Error::corrupt("table metadata", format_args!("it has no partition spec {id}")))
    }

    /// The partition spec for new files.
    pub fn default_spec(&self) -> &Arc<PartitionSpec> {
        &self.default_spec
    }

    /// The result type of each field of `spec` under `schema`. A source column that `schema` lacks uses its latest
    /// type. A type that cannot be determined is [`Type::Unknown`].
    pub fn partition_types(&self, spec: &PartitionSpec, schema: &Schema) -> Vec<Type> {
        let result_type = |field: &crate::PartitionField| {
            let source = schema.field(field.source_id).or_else(|| self.latest_field(field.source_id));
            match (source, &field.transform) {
                (Some(source), transform) => transform.result_type(&source.ty),
                (None, Transform::Identity | Transform::Truncate(_)) => None,
                (None, Transform::Void) => Some(Type::Int),
                // The result type of the other transforms is the same for every source that they apply to.
                (None, transform) => transform.result_type(&Type::Timestamp),
            }
        };
        spec.fields.iter().map(|field| result_type(field).unwrap_or(Type::Unknown)).collect()
    }

    /// Every sort order.
    pub fn sort_orders(&self) -> &[Arc<SortOrder>] {
        &self.sort_orders
    }

    /// The sort order for new files.
    pub fn default_sort_order(&self) -> &Arc<SortOrder> {
        &self.default_sort_order
    }

    /// The table properties.
    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    /// Parses the property `key` as a number or a boolean, ignoring case.
    ///
    /// # Errors
    /// If the value does not parse as a `T`.
    pub fn property<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let parse = |text: &String| {
            text.trim().to_ascii_lowercase().parse().map_err(|_| {
                Error::Invalid(format!(
                    "table property {key} cannot be {text:?}; change it with ALTER TABLE ... SET TBLPROPERTIES"
                ))
            })
        };
        self.properties.get(key).map(parse).transpose()
    }

    /// Every unexpired snapshot, in insertion order. The first call materializes all of them.
    pub fn snapshots(&self) -> &[Arc<Snapshot>] {
        self.snapshots.all()
    }

    /// The headers of [`TableMetadata::snapshots`], without materializing the snapshots.
    pub fn snapshot_headers(&self) -> impl DoubleEndedIterator<Item = SnapshotHeader> + ExactSizeIterator {
        self.snapshots.headers()
    }

    /// The snapshot with this ID.
    pub fn snapshot(&self, id: i64) -> Option<&Arc<Snapshot>> {
        self.snapshots.get(id)
    }

    /// The snapshot that a branch or tag points at.
    pub fn snapshot_of_ref(&self, name: &str) -> Option<&Arc<Snapshot>> {
        self.snapshot(self.refs.get(name)?.snapshot_id)
    }

    /// The head of `main`; `None` until rows are first written.
    pub fn current_snapshot(&self) -> Option<&Arc<Snapshot>> {
        self.snapshot_of_ref(MAIN_BRANCH)
    }

    /// The snapshot `id` and its unexpired ancestors, newest first.
    pub fn ancestry(&self, id: i64) -> impl Iterator<Item = &Arc<Snapshot>> {
        // The limit terminates a parent cycle in corrupt metadata.
        std::iter::successors(self.snapshot(id), |child| self.snapshot(child.parent_snapshot_id?))
            .take(self.snapshot_headers().len())
    }

    /// Branches and tags by name, `main` included once it has a snapshot.
    pub fn refs(&self) -> &BTreeMap<String, SnapshotRef> {
        &self.refs
    }

    /// When each snapshot became the head of `main`.
    pub fn snapshot_log(&self) -> &[SnapshotLogEntry] {
        &self.snapshot_log
    }

    /// The most recent earlier metadata files, oldest first.
    pub fn metadata_log(&self) -> &[MetadataLogEntry] {
        &self.metadata_log
    }

    /// The table and partition statistics files that other engines have attached.
    pub fn statistics_files(&self) -> impl Iterator<Item = &StatisticsFile> {
        self.statistics.iter().chain(&self.partition_statistics)
    }

    /// The keys that [`Update::AddEncryptionKey`] added. A loaded table has none.
    pub fn encryption_keys(&self) -> &[EncryptedKey] {
        &self.encryption_keys
    }
}
