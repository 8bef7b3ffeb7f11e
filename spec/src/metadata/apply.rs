//! Applying a commit to table metadata.

use std::sync::Arc;

use foldhash::HashSet;

use crate::{
    Commit, Error, FormatVersion, LAST_ADDED, MAIN_BRANCH, MetadataLogEntry, PartitionSpec, RefKind, Result,
    Schema, Snapshot, SnapshotLogEntry, SnapshotRef, SortOrder, StatisticsFile, TableMetadata,
    TableProperties, Update,
};

#[derive(Default)]
struct LastAdded {
    schema: Option<i32>,
    spec: Option<i32>,
    sort_order: Option<i32>,
    snapshot: Option<i64>,
}

impl TableMetadata {
    /// Checks the requirements of `commit`, applies its updates, and appends `base_location`, the file that `self`
    /// was read from, to the metadata log.
    ///
    /// # Errors
    /// [`Error::Conflict`] if a requirement fails or a snapshot is stale, [`Error::Unsupported`] if the result has an
    /// encryption key, and other errors if an update is invalid.
    pub fn commit(&self, commit: &Commit, base_location: &str) -> Result<Self> {
        commit.requirements.iter().try_for_each(|requirement| requirement.check(self))?;
        let mut next = self.apply(&commit.updates)?;
        if !next.encryption_keys.is_empty() {
            // Firn could not load the table after this commit.
            return Err(Error::Unsupported(
                "cannot commit an encryption key: Firn does not support table encryption".into(),
            ));
        }
        next.metadata_log.push(MetadataLogEntry {
            timestamp_ms: self.last_updated_ms,
            metadata_file: base_location.into(),
        });
        let max_log_length =
            next.property_or_default(TableProperties::METADATA_PREVIOUS_VERSIONS_MAX)?.max(1);
        next.metadata_log.drain(..next.metadata_log.len().saturating_sub(max_log_length));
        Ok(next)
    }

    /// Returns the metadata after `updates`, without checking requirements or extending the metadata log.
    ///
    /// # Errors
    /// If an update is invalid, or the resulting schema, partition spec and sort order are incompatible.
    pub fn apply(&self, updates: &[Update]) -> Result<Self> {
        let mut next = self.clone();
        let mut added = LastAdded::default();
        for update in updates {
            next.apply_update(update, &mut added)?;
        }
        // `last_updated_ms` never decreases, so that the logs stay sorted despite clock skew.
        let new_head = next.current_snapshot().filter(|head| Some(head.snapshot_id) == added.snapshot);
        next.last_updated_ms =
            new_head.map_or_else(crate::now_ms, |head| head.timestamp_ms).max(self.last_updated_ms);
        let head_id = |table: &Self| table.refs.get(MAIN_BRANCH).map(|main| main.snapshot_id);
        if let Some(snapshot_id) = head_id(&next).filter(|id| Some(*id) != head_id(self)) {
            next.snapshot_log.push(SnapshotLogEntry { timestamp_ms: next.last_updated_ms, snapshot_id });
        }
        let changes_definition = |update: &Update| {
            matches!(
                update,
                Update::SetCurrentSchema { .. }
                    | Update::SetDefaultSpec { .. }
                    | Update::SetDefaultSortOrder { .. }
            )
        };
        if updates.iter().any(changes_definition) {
            next.validate_definition(self)?;
        }
        Ok(next)
    }

    /// Returns a copy that also lists the `expired` schemas, as its oldest. It is for writing manifests whose
    /// partition source is in none of the table's schemas, and must not be committed.
    #[must_use]
    pub fn with_expired_schemas(&self, expired: Vec<Schema>) -> Self {
        let mut schemas: Vec<_> = expired.into_iter().map(Arc::new).collect();
        schemas.extend_from_slice(self.schemas());
        Self { schemas: schemas.into(), ..self.clone() }
    }

    /// Checks the current schema, partition spec and sort order, apart from what was invalid in `base` already.
    fn validate_definition(&self, base: &Self) -> Result<()> {
        let previous_schemas: Vec<&Schema> = base.schemas_newest_first().map(Arc::as_ref).collect();
        self.current_schema.validate_change(&previous_schemas, self.format_version)?;
        if self.default_spec != base.default_spec || base.default_spec.validate(&base.current_schema).is_ok()
        {
            self.default_spec.validate(&self.current_schema)?;
        }
        if self.default_sort_order != base.default_sort_order
            || base.default_sort_order.validate(&base.current_schema).is_ok()
        {
            self.default_sort_order.validate(&self.current_schema)?;
        }
        Ok(())
    }

    fn apply_update(&mut self, update: &Update, added: &mut LastAdded) -> Result<()> {
        let resolve_id = |id: i32, last: Option<i32>| if id == LAST_ADDED { last.unwrap_or(id) } else { id };
        let not_found = |what: &str, id: i32| Error::Invalid(format!("the table has no {what} {id}"));
        match update {
            Update::AssignUuid { uuid } => self.uuid = Some(*uuid),
            Update::UpgradeFormatVersion { format_version } => {
                self.upgrade_format_version(*format_version)?
            }
            Update::AddSchema { schema } => added.schema = Some(self.add_schema(schema)?),
            Update::SetCurrentSchema { schema_id } => {
                let id = resolve_id(*schema_id, added.schema);
                self.current_schema = self.schema(id).ok_or_else(|| not_found("schema", id))?.clone();
            }
            Update::AddSpec { spec } => added.spec = Some(self.add_spec(spec)?),
            Update::SetDefaultSpec { spec_id } => {
                let id = resolve_id(*spec_id, added.spec);
                self.default_spec = self.spec(id).map_err(|_| not_found("partition spec", id))?.clone();
            }
            Update::AddSortOrder { sort_order } => added.sort_order = Some(self.add_sort_order(sort_order)?),
            Update::SetDefaultSortOrder { sort_order_id } => {
                let id = resolve_id(*sort_order_id, added.sort_order);
                let order = self.sort_orders.iter().find(|order| order.order_id == id);
                self.default_sort_order = order.ok_or_else(|| not_found("sort order", id))?.clone();
            }
            Update::AddSnapshot { snapshot } => {
                self.add_snapshot(snapshot)?;
                added.snapshot = Some(snapshot.snapshot_id);
            }
            Update::SetSnapshotRef { ref_name, reference } => self.set_ref(ref_name, reference)?,
            Update::RemoveSnapshots { snapshot_ids } => {
                self.remove_snapshots(&snapshot_ids.iter().copied().collect())
            }
            Update::RemoveSnapshotRef { ref_name } => drop(self.refs.remove(ref_name)),
            Update::SetLocation { location } => self.location = location.trim_end_matches('/').into(),
            Update::SetProperties { updates } => self.properties.extend(updates.clone()),
            Update::RemoveProperties { removals } => {
                removals.iter().for_each(|key| drop(self.properties.remove(key)))
            }
            Update::SetStatistics { statistics } => {
                statistics.check_required_fields(&[
                    "file-size-in-bytes",
                    "file-footer-size-in-bytes",
                    "blob-metadata",
                ])?;
                replace_statistics(&mut self.statistics, statistics);
            }
            Update::RemoveStatistics { snapshot_id } => {
                self.statistics.retain(|file| file.snapshot_id != *snapshot_id)
            }
            Update::SetPartitionStatistics { partition_statistics } => {
                partition_statistics.check_required_fields(&["file-size-in-bytes"])?;
                replace_statistics(&mut self.partition_statistics, partition_statistics);
            }
            Update::RemovePartitionStatistics { snapshot_id } => {
                self.partition_statistics.retain(|file| file.snapshot_id != *snapshot_id)
            }
            Update::RemovePartitionSpecs { spec_ids } => self.remove_specs(spec_ids)?,
            Update::RemoveSchemas { schema_ids } => self.remove_schemas(schema_ids)?,
            Update::AddEncryptionKey { encryption_key } => {
                if self.encryption_keys.iter().all(|key| key.key_id != encryption_key.key_id) {
                    self.encryption_keys.push(encryption_key.clone());
                }
            }
            Update::RemoveEncryptionKey { key_id } => {
                self.encryption_keys.retain(|key| key.key_id != *key_id)
            }
        }
        Ok(())
    }

    fn upgrade_format_version(&mut self, version: FormatVersion) -> Result<()> {
        if version < self.format_version {
            return Err(Error::Invalid(format!(
                "cannot downgrade a table from format version {} to {version}; copy its rows to a new table instead",
                self.format_version
            )));
        }
        if self.format_version == FormatVersion::V1 {
            // Discard the schemas' original JSON, which in v1 may lack the `schema-id` that later versions require.
            self.schemas = self.schemas().to_vec().into();
        }
        self.format_version = version;
        self.uuid.get_or_insert_with(uuid::Uuid::new_v4);
        Ok(())
    }

    fn add_schema(&mut self, schema: &Schema) -> Result<i32> {
        self.last_column_id = self.highest_field_id().max(schema.highest_field_id());
        if let Some(identical) = self.schemas().iter().find(|existing| existing.has_same_columns(schema)) {
            return Ok(identical.id());
        }
        let id = allocate_id(self.schemas().iter().map(|existing| existing.id()), 0)?;
        self.schemas.push(schema.clone().with_id(id));
        Ok(id)
    }

    fn add_spec(&mut self, spec: &PartitionSpec) -> Result<i32> {
        if let Some(identical) = self.specs.iter().find(|existing| existing.is_equivalent(&spec.fields)) {
            return Ok(identical.spec_id);
        }
        let is_sequential =
            spec.fields.iter().zip(crate::FIRST_PARTITION_FIELD_ID..).all(|(field, id)| field.field_id == id);
        if self.format_version == FormatVersion::V1 && !is_sequential {
            return Err(Error::Invalid(
                "a version 1 table's partition field IDs must be sequential from 1000".into(),
            ));
        }
        self.last_partition_id =
            spec.fields.iter().map(|field| field.field_id).fold(self.last_partition_id, i32::max);
        let spec_id = allocate_id(self.specs.iter().map(|existing| existing.spec_id), 0)?;
        self.specs.push(Arc::new(PartitionSpec { spec_id, ..spec.clone() }));
        Ok(spec_id)
    }

    fn add_sort_order(&mut self, order: &SortOrder) -> Result<i32> {
        if let Some(identical) = self.sort_orders.iter().find(|existing| existing.fields == order.fields) {
            return Ok(identical.order_id);
        }
        // 0 is reserved for the order that has no fields.
        let has_order_zero = self.sort_orders.iter().any(|existing| existing.order_id == 0);
        let order_id = match order.fields.is_empty() {
            true if has_order_zero => {
                return Err(Error::corrupt("table metadata", "its sort order 0 has fields"));
            }
            true => 0,
            false => allocate_id(self.sort_orders.iter().map(|existing| existing.order_id), 1)?,
        };
        self.sort_orders.push(Arc::new(SortOrder { order_id, ..order.clone() }));
        Ok(order_id)
    }

    fn add_snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if self.snapshots.contains(snapshot.snapshot_id) {
            return Err(Error::Invalid(format!("the table already has snapshot {}", snapshot.snapshot_id)));
        }
        if self.last_sequence_number == i64::MAX {
            return Err(exhausted_error("sequence numbers"));
        }
        if snapshot.sequence_number < self.next_sequence_number() {
            return Err(Error::Conflict("another snapshot was assigned the same sequence number".into()));
        }
        if self.format_version >= FormatVersion::V3 {
            let (first, count) = snapshot.first_row_id.zip(snapshot.added_rows).ok_or_else(|| {
                Error::Conflict("it is now format version 3, whose snapshots must assign row IDs".into())
            })?;
            if first < self.next_row_id {
                return Err(Error::Conflict("another snapshot was assigned the same row IDs".into()));
            }
            self.next_row_id = first.checked_add(count.max(0)).ok_or_else(|| exhausted_error("row IDs"))?;
        }
        self.last_sequence_number = snapshot.sequence_number;
        self.snapshots.push(Arc::new(snapshot.clone()))
    }

    fn set_ref(&mut self, name: &str, reference: &SnapshotRef) -> Result<()> {
        if !self.snapshots.contains(reference.snapshot_id) {
            return Err(Error::UnknownSnapshot(format!(
                "the table has no snapshot {}",
                reference.snapshot_id
            )));
        }
        let is_tag = reference.kind == RefKind::Tag;
        let branch_retention =
            [reference.min_snapshots_to_keep.map(i64::from), reference.max_snapshot_age_ms];
        let reason = if name.is_empty() {
            "needs a name"
        } else if is_tag && name == MAIN_BRANCH {
            "must be a branch"
        } else if is_tag && branch_retention.iter().any(Option::is_some) {
            "is a tag, and only branches have snapshot retention"
        } else if branch_retention
            .iter()
            .chain([&reference.max_ref_age_ms])
            .flatten()
            .any(|limit| *limit <= 0)
        {
            "needs retention settings above zero"
        } else {
            self.refs.insert(name.into(), reference.clone());
            return Ok(());
        };
        Err(Error::Invalid(format!("the reference {name:?} {reason}")))
    }

    fn remove_specs(&mut self, spec_ids: &[i32]) -> Result<()> {
        let default_id = self.default_spec.spec_id;
        if spec_ids.contains(&default_id) {
            return Err(Error::Invalid(format!(
                "cannot remove partition spec {default_id}: it is the default spec"
            )));
        }
        self.specs.retain(|spec| !spec_ids.contains(&spec.spec_id));
        Ok(())
    }

    fn remove_schemas(&mut self, schema_ids: &[i32]) -> Result<()> {
        let current_id = self.current_schema.id();
        if schema_ids.contains(&current_id) {
            return Err(Error::Invalid(format!(
                "cannot remove schema {current_id}: it is the current schema"
            )));
        }
        // A removed schema may be the only record of a field ID, if another writer left `last-column-id` too low.
        self.last_column_id = self.highest_field_id();
        let mut schemas = self.schemas().to_vec();
        schemas.retain(|schema| !schema_ids.contains(&schema.id()));
        self.schemas = schemas.into();
        Ok(())
    }

    fn remove_snapshots(&mut self, ids: &HashSet<i64>) {
        self.snapshots.retain(|id| !ids.contains(&id));
        self.refs.retain(|_, reference| !ids.contains(&reference.snapshot_id));
        self.statistics.retain(|file| !ids.contains(&file.snapshot_id));
        self.partition_statistics.retain(|file| !ids.contains(&file.snapshot_id));
        // Time travel into a gap in the snapshot log would select the wrong snapshot, so remove all entries up to the
        // gap.
        if let Some(gap) =
            self.snapshot_log.iter().rposition(|entry| !self.snapshots.contains(entry.snapshot_id))
        {
            self.snapshot_log.drain(..=gap);
        }
    }
}

/// Stores `file` as the only statistics file of its snapshot.
fn replace_statistics(files: &mut Vec<StatisticsFile>, file: &StatisticsFile) {
    files.retain(|existing| existing.snapshot_id != file.snapshot_id);
    files.push(file.clone());
}

fn allocate_id(used_ids: impl Iterator<Item = i32>, first: i32) -> Result<i32> {
    let next = used_ids.max().map_or(Some(first), |highest| highest.checked_add(1));
    next.map(|next| next.max(first))
        .ok_or_else(|| exhausted_error("IDs for schemas, partition specs or sort orders"))
}

fn exhausted_error(what: &str) -> Error {
    Error::Invalid(format!("the table has run out of {what}; copy its rows to a new table"))
}
