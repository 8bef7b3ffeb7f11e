//! A change to a table, in the terms of the REST catalog protocol.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    EncryptedKey, Error, FieldId, FormatVersion, PartitionSpec, Properties, RefKind, Result, Schema,
    Snapshot, SnapshotRef, SortOrder, StatisticsFile, TableMetadata,
};

/// The ID that refers to the schema, partition spec or sort order most recently added by the same commit.
pub const LAST_ADDED: i32 = -1;

/// Updates that are applied atomically if all requirements are met. Every catalog commits a table change in this
/// form.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// The assertions on the table's state before the updates.
    pub requirements: Vec<Requirement>,
    /// The updates, in order.
    pub updates: Vec<Update>,
}

/// One change to table metadata.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[doc(alias = "TableUpdate", alias = "MetadataUpdate")]
#[serde(tag = "action", rename_all = "kebab-case", rename_all_fields = "kebab-case")]
#[expect(missing_docs, reason = "the fields are the protocol's, and each variant explains its own")]
pub enum Update {
    /// Assigns the UUID of a new table.
    AssignUuid { uuid: Uuid },
    /// Raises the format version.
    UpgradeFormatVersion { format_version: FormatVersion },
    /// Adds a schema under the next free ID, or reuses an identical schema. The ID in `schema` is ignored.
    AddSchema { schema: Schema },
    /// Makes a schema, or [`LAST_ADDED`], the current one.
    SetCurrentSchema { schema_id: i32 },
    /// Adds a partition spec under the next free ID, or finds an identical earlier one.
    AddSpec { spec: PartitionSpec },
    /// Sets the default partition spec to `spec_id`, which may be [`LAST_ADDED`].
    SetDefaultSpec { spec_id: i32 },
    /// Adds a sort order under the next free ID, or finds an identical earlier one.
    AddSortOrder { sort_order: SortOrder },
    /// Sets the default sort order to `sort_order_id`, which may be [`LAST_ADDED`].
    SetDefaultSortOrder { sort_order_id: i32 },
    /// Adds a snapshot, and moves no reference.
    AddSnapshot { snapshot: Snapshot },
    /// Creates or moves a branch or a tag.
    SetSnapshotRef {
        ref_name: String,
        #[serde(flatten)]
        reference: SnapshotRef,
    },
    /// Removes snapshots, their statistics files, and the references to them.
    RemoveSnapshots { snapshot_ids: Vec<i64> },
    /// Drops a branch or a tag.
    RemoveSnapshotRef { ref_name: String },
    /// Sets the table's base location.
    SetLocation { location: String },
    /// Sets table properties.
    SetProperties { updates: Properties },
    /// Unsets table properties.
    RemoveProperties { removals: Vec<String> },
    /// Sets or replaces the table statistics file of a snapshot.
    SetStatistics { statistics: StatisticsFile },
    /// Removes the table statistics file of a snapshot, if it has one.
    RemoveStatistics { snapshot_id: i64 },
    /// Sets or replaces the partition statistics file of a snapshot.
    SetPartitionStatistics { partition_statistics: StatisticsFile },
    /// Removes the partition statistics file of a snapshot, if it has one.
    RemovePartitionStatistics { snapshot_id: i64 },
    /// Removes partition specs other than the default. The caller must ensure that no reachable manifest uses them.
    RemovePartitionSpecs { spec_ids: Vec<i32> },
    /// Removes schemas other than the current one. The caller must ensure that no retained snapshot uses them.
    RemoveSchemas { schema_ids: Vec<i32> },
    /// Adds an encryption key, unless one has the same ID. [`TableMetadata::commit`] rejects the result, because Firn
    /// cannot load an encrypted table.
    AddEncryptionKey { encryption_key: EncryptedKey },
    /// Removes an encryption key, if it exists.
    RemoveEncryptionKey { key_id: String },
}

/// An assertion on the table's state that a commit requires.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[doc(alias = "TableRequirement", alias = "UpdateRequirement")]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "kebab-case")]
#[expect(missing_docs, reason = "the fields are the protocol's, and each variant explains its own")]
pub enum Requirement {
    /// The table does not exist.
    AssertCreate,
    /// The table has this UUID.
    AssertTableUuid { uuid: Uuid },
    /// A branch or tag points at this snapshot or, given `None`, does not exist.
    AssertRefSnapshotId {
        #[serde(rename = "ref")]
        ref_name: String,
        snapshot_id: Option<i64>,
    },
    /// No field was added.
    AssertLastAssignedFieldId { last_assigned_field_id: FieldId },
    /// This schema is current.
    AssertCurrentSchemaId { current_schema_id: i32 },
    /// No partition field was added.
    AssertLastAssignedPartitionId { last_assigned_partition_id: FieldId },
    /// This partition spec is the default.
    AssertDefaultSpecId { default_spec_id: i32 },
    /// This sort order is the default.
    AssertDefaultSortOrderId { default_sort_order_id: i32 },
}

impl Requirement {
    /// Requires the reference `name` to point at the same snapshot as in `base`, or to remain absent.
    pub fn ref_unchanged(base: &TableMetadata, name: &str) -> Self {
        let snapshot_id = base.refs().get(name).map(|reference| reference.snapshot_id);
        Self::AssertRefSnapshotId { ref_name: name.into(), snapshot_id }
    }

    /// Checks the requirement against an existing table.
    ///
    /// # Errors
    /// [`Error::Conflict`], which describes the concurrent change.
    pub fn check(&self, table: &TableMetadata) -> Result<()> {
        let (is_met, change) = match self {
            Self::AssertCreate => (false, "it was created".into()),
            Self::AssertTableUuid { uuid } => {
                (table.uuid == Some(*uuid), "it was dropped and created again".into())
            }
            Self::AssertRefSnapshotId { ref_name, .. } => (
                *self == Self::ref_unchanged(table, ref_name),
                format!("the branch or tag {ref_name:?} moved"),
            ),
            Self::AssertLastAssignedFieldId { last_assigned_field_id } => {
                (table.last_column_id == *last_assigned_field_id, "a column was added".into())
            }
            Self::AssertCurrentSchemaId { current_schema_id } => {
                (table.current_schema.id() == *current_schema_id, "its schema was altered".into())
            }
            Self::AssertLastAssignedPartitionId { last_assigned_partition_id } => {
                (table.last_partition_id == *last_assigned_partition_id, "a partition field was added".into())
            }
            Self::AssertDefaultSpecId { default_spec_id } => {
                (table.default_spec.spec_id == *default_spec_id, "its partitioning was altered".into())
            }
            Self::AssertDefaultSortOrderId { default_sort_order_id } => (
                table.default_sort_order.order_id == *default_sort_order_id,
                "its sort order was altered".into(),
            ),
        };
        if is_met { Ok(()) } else { Err(Error::Conflict(change)) }
    }
}

impl Commit {
    /// Creates a commit of `updates`, with the requirements that detect conflicting changes since `base`.
    pub fn new(base: &TableMetadata, updates: Vec<Update>) -> Self {
        use Requirement as R;
        let schema = R::AssertCurrentSchemaId { current_schema_id: base.current_schema.id() };
        let spec = R::AssertDefaultSpecId { default_spec_id: base.default_spec.spec_id };
        let order = R::AssertDefaultSortOrderId { default_sort_order_id: base.default_sort_order.order_id };
        let mut commit = Self::default();
        commit.require(base.uuid.map(|uuid| R::AssertTableUuid { uuid }));
        for update in &updates {
            match update {
                Update::AddSchema { .. } => {
                    commit.require([R::AssertLastAssignedFieldId {
                        last_assigned_field_id: base.last_column_id,
                    }]);
                }
                Update::AddSpec { .. } => commit.require([R::AssertLastAssignedPartitionId {
                    last_assigned_partition_id: base.last_partition_id,
                }]),
                // The schema, the spec and the order are each checked against the others.
                Update::SetCurrentSchema { .. } => {
                    commit.require([schema.clone(), spec.clone(), order.clone()])
                }
                Update::SetDefaultSpec { .. } => commit.require([schema.clone(), spec.clone()]),
                Update::SetDefaultSortOrder { .. } => commit.require([schema.clone(), order.clone()]),
                Update::SetSnapshotRef { ref_name, .. } | Update::RemoveSnapshotRef { ref_name } => {
                    commit.require([R::ref_unchanged(base, ref_name)]);
                }
                Update::RemoveSnapshots { .. } => {
                    commit.require(base.refs.keys().map(|name| R::ref_unchanged(base, name)))
                }
                Update::RemovePartitionSpecs { .. } => {
                    commit.require([spec.clone()]);
                    commit.require_branches_unchanged(base);
                }
                Update::RemoveSchemas { .. } => {
                    commit.require([schema.clone()]);
                    commit.require_branches_unchanged(base);
                }
                _ => {}
            }
        }
        Self { updates, ..commit }
    }

    /// A concurrent write to any branch could use a spec or schema that this commit removes.
    fn require_branches_unchanged(&mut self, base: &TableMetadata) {
        let branches = base.refs.iter().filter(|(_, reference)| reference.kind == RefKind::Branch);
        self.require(branches.map(|(name, _)| Requirement::ref_unchanged(base, name)));
    }

    /// Adds `requirements`, skipping duplicates.
    pub fn require(&mut self, requirements: impl IntoIterator<Item = Requirement>) {
        for requirement in requirements {
            if !self.requirements.contains(&requirement) {
                self.requirements.push(requirement);
            }
        }
    }
}
