//! The metadata of a new table.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use uuid::Uuid;

use super::snapshot_list::SnapshotList;
use crate::{
    ExtraFields, FIRST_PARTITION_FIELD_ID, FieldId, FormatVersion, PartitionSpec, Properties, Result, Schema,
    SortOrder, TableMetadata, assign_fresh_ids,
};

/// The definition of a new table. Its field IDs only link the schema, spec and sort order: table creation assigns
/// fresh IDs, so write with the schema of the created table.
#[derive(Debug, Clone, PartialEq)]
#[doc(alias = "TableCreation")]
pub struct TableDefinition {
    /// The schema.
    pub schema: Schema,
    /// The partition spec.
    pub spec: PartitionSpec,
    /// The sort order.
    pub sort_order: SortOrder,
    /// The table properties. `format-version` selects the version and is not stored.
    pub properties: Properties,
    /// The table's location; `None` uses the catalog's default.
    pub location: Option<String>,
}

impl TableDefinition {
    /// Creates the definition of an unpartitioned, unsorted table with no properties.
    pub fn new(schema: Schema) -> Self {
        Self {
            schema,
            spec: PartitionSpec::default(),
            sort_order: SortOrder::default(),
            properties: Properties::new(),
            location: None,
        }
    }

    /// The value of `format-version`. The default is 2, which every engine reads, or 3 if the schema requires it.
    ///
    /// # Errors
    /// If the property is not a supported version.
    pub fn format_version(&self) -> Result<FormatVersion> {
        let needed = || Ok(self.schema.min_format_version().max(FormatVersion::V2));
        self.properties.get(FormatVersion::PROPERTY).map_or_else(needed, |text| text.parse())
    }

    /// Returns a validated copy with field IDs from `last_field_id + 1` and partition field IDs from 1000.
    ///
    /// # Errors
    /// If the schema, spec or sort order is invalid, or they are incompatible.
    pub fn with_fresh_ids(&self, mut last_field_id: FieldId) -> Result<Self> {
        let mut fields = self.schema.fields().to_vec();
        assign_fresh_ids(&mut fields, &mut last_field_id);
        let schema = self.schema.with_fields(fields).with_id(0);
        let new_ids: HashMap<_, _> =
            self.schema.walk().zip(schema.walk()).map(|(old, new)| (old.id, new.id)).collect();
        let new_id = |old: FieldId| new_ids.get(&old).copied().unwrap_or(-1);
        let mut fresh = Self {
            schema: schema.with_identifier_fields(
                self.schema.identifier_field_ids().iter().copied().map(new_id).collect(),
            ),
            spec: PartitionSpec::new(self.spec.fields.clone()),
            sort_order: SortOrder::new(self.sort_order.fields.clone()),
            ..self.clone()
        };
        for (field, id) in fresh.spec.fields.iter_mut().zip(FIRST_PARTITION_FIELD_ID..) {
            field.source_id = new_id(field.source_id);
            field.field_id = id;
        }
        for field in &mut fresh.sort_order.fields {
            field.source_id = new_id(field.source_id);
        }
        fresh.schema.validate(self.format_version()?)?;
        fresh.schema.validate_new_fields(|_| true)?;
        if !fresh.spec.fields.is_empty() || !fresh.sort_order.fields.is_empty() {
            // Source IDs are unambiguous only if the original field IDs are distinct.
            self.schema.validate_structure(&[])?;
        }
        fresh.spec.validate(&fresh.schema)?;
        fresh.sort_order.validate(&fresh.schema)?;
        Ok(fresh)
    }
}

impl TableMetadata {
    /// The first metadata of a table at `location`, with fresh field IDs and a new UUID.
    ///
    /// # Errors
    /// If the definition is invalid, or requires a higher format version than it specifies.
    pub fn create(location: &str, definition: &TableDefinition) -> Result<Self> {
        let TableDefinition { schema, spec, sort_order, mut properties, .. } =
            definition.with_fresh_ids(0)?;
        properties.remove(FormatVersion::PROPERTY);
        let schema = Arc::new(schema);
        let spec = Arc::new(spec);
        let sort_order = Arc::new(sort_order);
        Ok(Self {
            format_version: definition.format_version()?,
            uuid: Some(Uuid::new_v4()),
            location: location.trim_end_matches('/').into(),
            last_sequence_number: 0,
            last_updated_ms: crate::now_ms(),
            last_column_id: schema.highest_field_id(),
            last_partition_id: spec
                .fields
                .last()
                .map_or(FIRST_PARTITION_FIELD_ID - 1, |field| field.field_id),
            next_row_id: 0,
            schemas: vec![schema.clone()].into(),
            current_schema: schema,
            specs: vec![spec.clone()],
            default_spec: spec,
            sort_orders: vec![sort_order.clone()],
            default_sort_order: sort_order,
            properties,
            snapshots: SnapshotList::default(),
            refs: BTreeMap::new(),
            snapshot_log: Vec::new(),
            metadata_log: Vec::new(),
            statistics: Vec::new(),
            partition_statistics: Vec::new(),
            encryption_keys: Vec::new(),
            extra_fields: ExtraFields::new(),
        })
    }
}
