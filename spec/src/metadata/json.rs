//! Table metadata in JSON, for versions 1 to 3.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use super::schema_list::SchemaList;
use super::snapshot_list::SnapshotList;
use crate::partition::{is_absent, normalize_source_id};
use crate::{
    Error, ExtraFields, FIRST_PARTITION_FIELD_ID, FieldId, FormatVersion, MAIN_BRANCH, MetadataLogEntry,
    PartitionField, PartitionSpec, Properties, RefKind, Result, Schema, Snapshot, SnapshotLogEntry,
    SnapshotRef, SortOrder, StatisticsFile, TableMetadata, TableProperties,
};

pub(super) const FILE_KIND: &str = "table metadata";
const NO_SNAPSHOT: i64 = -1;

/// The union of the three versions' keys.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct MetadataJson {
    format_version: FormatVersion,
    #[serde(skip_serializing_if = "Option::is_none")]
    table_uuid: Option<Uuid>,
    location: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_sequence_number: Option<i64>,
    last_updated_ms: i64,
    last_column_id: FieldId,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Arc<Schema>>,
    current_schema_id: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schemas: Option<Vec<Arc<Schema>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition_spec: Option<Vec<PartitionField>>,
    default_spec_id: Option<i32>,
    partition_specs: Option<Vec<Arc<PartitionSpec>>>,
    last_partition_id: Option<FieldId>,
    default_sort_order_id: Option<i32>,
    sort_orders: Option<Vec<Arc<SortOrder>>>,
    properties: Option<Properties>,
    current_snapshot_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_row_id: Option<i64>,
    refs: Option<BTreeMap<String, SnapshotRef>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    snapshots: Option<Vec<Arc<Snapshot>>>,
    statistics: Option<Vec<StatisticsFile>>,
    partition_statistics: Option<Vec<StatisticsFile>>,
    snapshot_log: Option<Vec<SnapshotLogEntry>>,
    metadata_log: Option<Vec<MetadataLogEntry>>,
    /// Untyped, so that an encrypted table is reported as unsupported even if a key is malformed.
    #[serde(skip_serializing_if = "Option::is_none")]
    encryption_keys: Option<Vec<serde_json::Value>>,
    #[serde(flatten)]
    extra_fields: ExtraFields,
}

/// The schemas and snapshots, if the scanner read them separately from the other keys.
#[derive(Default)]
pub(super) struct ScannedLists {
    pub(super) schemas: Option<SchemaList>,
    pub(super) snapshots: Option<SnapshotList>,
}

impl MetadataJson {
    pub(super) fn into_metadata(self, lists: ScannedLists) -> Result<TableMetadata> {
        let is_v1 = self.format_version == FormatVersion::V1;
        let missing = |key: &str| Error::corrupt(FILE_KIND, format_args!("it has no {key}"));
        let missing_source = || missing("source-id in a partition or sort field");
        let properties = self.properties.unwrap_or_default();
        let has_keys = self.encryption_keys.is_some_and(|keys| !keys.is_empty());
        if has_keys || properties.contains_key(TableProperties::ENCRYPTION_KEY_ID) {
            return Err(Error::Unsupported(
                "the table is encrypted, and Firn does not support table encryption".into(),
            ));
        }

        let v1_schema = self.schema.filter(|_| is_v1);
        let current_schema_id = self.current_schema_id.or(v1_schema.as_ref().map(|schema| schema.id()));
        let parsed_schemas = self.schemas.or(v1_schema.map(|schema| vec![schema])).map(SchemaList::from);
        let schemas = lists.schemas.or(parsed_schemas).ok_or_else(|| missing("schemas"))?;
        let current_schema = find_by_id(schemas.all(), "current-schema-id", current_schema_id, Schema::id)?;
        current_schema.check_readable()?;

        let v1_specs =
            self.partition_spec.filter(|_| is_v1).map(|fields| vec![Arc::new(PartitionSpec::new(fields))]);
        let mut specs = self.partition_specs.or(v1_specs).ok_or_else(|| missing("partition-specs"))?;
        for spec in &mut specs {
            for (field, id) in Arc::make_mut(spec).fields.iter_mut().zip(FIRST_PARTITION_FIELD_ID..) {
                if is_absent(&field.field_id) {
                    field.field_id = id;
                }
                normalize_source_id(&mut field.source_id, &mut field.extra_fields)
                    .ok_or_else(missing_source)?;
            }
        }
        let default_spec =
            find_by_id(&specs, "default-spec-id", self.default_spec_id.or(is_v1.then_some(0)), |spec| {
                spec.spec_id
            })?;
        let highest_partition_id = specs
            .iter()
            .flat_map(|spec| &spec.fields)
            .map(|field| field.field_id)
            .fold(FIRST_PARTITION_FIELD_ID - 1, i32::max);

        let mut sort_orders =
            self.sort_orders.or(is_v1.then(Vec::new)).ok_or_else(|| missing("sort-orders"))?;
        for field in sort_orders.iter_mut().flat_map(|order| &mut Arc::make_mut(order).fields) {
            normalize_source_id(&mut field.source_id, &mut field.extra_fields).ok_or_else(missing_source)?;
        }
        let is_unsorted = sort_orders.iter().all(|order| order.fields.is_empty());
        let order_id = (self.default_sort_order_id.or((is_v1 || is_unsorted).then_some(0)))
            .ok_or_else(|| missing("default-sort-order-id"))?;
        if order_id == 0 && !sort_orders.iter().any(|order| order.order_id == 0) {
            sort_orders.push(Arc::default());
        }
        let default_sort_order =
            find_by_id(&sort_orders, "default-sort-order-id", Some(order_id), |order| order.order_id)?;

        let mut refs = self.refs.unwrap_or_default();
        if let Some(current) = self.current_snapshot_id.filter(|id| *id != NO_SNAPSHOT) {
            refs.entry(MAIN_BRANCH.into()).or_insert(SnapshotRef::new(RefKind::Branch, current));
        }
        if let Some(main) = refs.get(MAIN_BRANCH)
            && (main.kind != RefKind::Branch
                || self.current_snapshot_id.is_some_and(|id| id != main.snapshot_id))
        {
            return Err(Error::corrupt(FILE_KIND, "current-snapshot-id and the branch main disagree"));
        }
        let mut snapshots = lists.snapshots.unwrap_or_default();
        for snapshot in self.snapshots.into_iter().flatten() {
            snapshots.push(snapshot).map_err(|error| Error::corrupt(FILE_KIND, error))?;
        }
        if let Some((name, dangling)) =
            refs.iter().find(|(_, reference)| !snapshots.contains(reference.snapshot_id))
        {
            return Err(missing(&format!("snapshot {}, which {name:?} points at", dangling.snapshot_id)));
        }
        // If a counter is missing or too low, derive it from the snapshots so that no number is assigned twice.
        let last_sequence_number =
            snapshots.headers().map(|header| header.sequence_number).chain(self.last_sequence_number).max();
        let next_row_id = snapshots.row_id_end().max(self.next_row_id.unwrap_or(0));

        Ok(TableMetadata {
            format_version: self.format_version,
            uuid: self.table_uuid,
            location: self.location,
            last_sequence_number: last_sequence_number.unwrap_or(0),
            last_updated_ms: self.last_updated_ms,
            last_column_id: self.last_column_id,
            last_partition_id: (self.last_partition_id.or(is_v1.then_some(highest_partition_id)))
                .ok_or_else(|| missing("last-partition-id"))?,
            next_row_id,
            schemas,
            current_schema,
            specs,
            default_spec,
            sort_orders,
            default_sort_order,
            properties,
            snapshots,
            refs,
            snapshot_log: self.snapshot_log.unwrap_or_default(),
            metadata_log: self.metadata_log.unwrap_or_default(),
            statistics: self.statistics.unwrap_or_default(),
            partition_statistics: self.partition_statistics.unwrap_or_default(),
            encryption_keys: Vec::new(),
            extra_fields: self.extra_fields,
        })
    }

    /// Converts all of `table` except its schemas and snapshots.
    pub(super) fn without_lists(table: &TableMetadata) -> Self {
        let is_v1 = table.format_version == FormatVersion::V1;
        // Before v3, old readers need -1 where there is no snapshot.
        let encryption_keys: Vec<_> =
            table.encryption_keys.iter().map(|key| serde_json::json!(key)).collect();
        let no_snapshot = (table.format_version < FormatVersion::V3).then_some(NO_SNAPSHOT);
        Self {
            format_version: table.format_version,
            table_uuid: table.uuid,
            location: table.location.clone(),
            last_sequence_number: (!is_v1).then_some(table.last_sequence_number),
            last_updated_ms: table.last_updated_ms,
            last_column_id: table.last_column_id,
            schema: is_v1.then(|| table.current_schema.clone()),
            current_schema_id: Some(table.current_schema.id()),
            schemas: None,
            partition_spec: is_v1.then(|| table.default_spec.fields.clone()),
            default_spec_id: Some(table.default_spec.spec_id),
            partition_specs: Some(table.specs.clone()),
            last_partition_id: Some(table.last_partition_id),
            default_sort_order_id: Some(table.default_sort_order.order_id),
            sort_orders: Some(table.sort_orders.clone()),
            properties: Some(table.properties.clone()),
            current_snapshot_id: table.refs.get(MAIN_BRANCH).map(|main| main.snapshot_id).or(no_snapshot),
            next_row_id: table.next_row_id(),
            refs: Some(table.refs.clone()),
            snapshots: None,
            statistics: Some(table.statistics.clone()),
            partition_statistics: Some(table.partition_statistics.clone()),
            snapshot_log: Some(table.snapshot_log.clone()),
            metadata_log: Some(table.metadata_log.clone()),
            encryption_keys: Some(encryption_keys).filter(|keys| !keys.is_empty()),
            extra_fields: table.extra_fields.clone(),
        }
    }
}

/// Returns the item with `id`, the value of the JSON field `key`. Two different items with one ID are an error.
fn find_by_id<T: PartialEq>(
    items: &[Arc<T>],
    key: &str,
    id: Option<i32>,
    get_id: fn(&T) -> i32,
) -> Result<Arc<T>> {
    let id = id.ok_or_else(|| Error::corrupt(FILE_KIND, format_args!("it has no {key}")))?;
    let mut by_id = HashMap::default();
    if let Some(duplicate) =
        items.iter().find(|item| by_id.insert(get_id(item), *item).is_some_and(|old| old != *item))
    {
        let name = key.split_once('-').map_or(key, |(_, name)| name);
        return Err(Error::corrupt(
            FILE_KIND,
            format_args!("it uses the {name} {} twice", get_id(duplicate)),
        ));
    }
    let found = by_id.remove(&id).cloned();
    found.ok_or_else(|| Error::corrupt(FILE_KIND, format_args!("its {key} is {id}, which it does not list")))
}

impl Serialize for TableMetadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let schemas = Some(self.schemas().to_vec());
        let snapshots = Some(self.snapshots().to_vec());
        MetadataJson { schemas, snapshots, ..MetadataJson::without_lists(self) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TableMetadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        MetadataJson::deserialize(deserializer)?
            .into_metadata(ScannedLists::default())
            .map_err(D::Error::custom)
    }
}
