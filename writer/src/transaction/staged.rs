//! The result of applying a transaction's pending updates to one table version.

use std::sync::Arc;

use firn_evolution::{Change, ObligationKind, evolve, replace_table};
use firn_io::StoredTable;
use firn_spec::{Commit, Operation, Requirement, TableMetadata, Update, Warning};
use foldhash::HashSet;

use super::append_files::check_required_columns;
use super::conflict::{has_same_definition, validate_schema_compatibility};
use super::{DefinitionChange, PendingUpdate, UpdateAction, fail_with_conflict, iter_branches, refs};
use crate::data_validation::{
    find_column_with_nulls, find_newly_required_fields, list_equality_field_ids, validate_data,
};
use crate::dropped_columns::{get_latest_name, list_dropped_fields};
use crate::snapshot::{
    FileChange, ManifestRewriteOptions, has_stale_bounds, list_promoted_dates, new_snapshot_id,
};
use crate::uncommitted_files::UncommittedFiles;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct StagedChanges {
    pub(super) table: StoredTable,
    updates: Vec<Update>,
    /// The references whose data was validated. The commit requires that they have not moved.
    pinned_refs: Vec<String>,
    pub(super) snapshot_ids: Vec<i64>,
    /// Manifests and manifest lists, which are valid only for this base version.
    pub(super) files: UncommittedFiles,
    pub(super) warnings: Vec<Warning>,
}

impl StagedChanges {
    pub(super) fn new(table: &StoredTable) -> Self {
        Self {
            table: table.clone(),
            updates: Vec::new(),
            pinned_refs: Vec::new(),
            snapshot_ids: Vec::new(),
            files: UncommittedFiles::new(&table.storage),
            warnings: Vec::new(),
        }
    }

    /// The updates, with the requirements that make the catalog reject them if `base` is out of date.
    pub(super) fn to_commit(&self, base: &TableMetadata) -> Commit {
        let mut commit = Commit::new(base, self.updates.clone());
        commit.require(self.pinned_refs.iter().map(|name| Requirement::ref_unchanged(base, name)));
        commit
    }

    /// Returns these changes with `update` applied. On failure, deletes the manifests written for `update`.
    pub(super) async fn with_update(&self, update: &PendingUpdate) -> Result<Self> {
        let mut next = Self { files: UncommittedFiles::new(&self.table.storage), ..self.clone() };
        if let Err(error) = next.apply_update(update).await {
            next.files.delete_all().await;
            return Err(error);
        }
        self.files.track(next.files.release());
        Ok(Self { files: self.files.clone(), ..next })
    }

    async fn apply_update(&mut self, update: &PendingUpdate) -> Result<()> {
        match &update.action {
            UpdateAction::Definition { change, result } => {
                self.change_definition(change, &update.original, result).await
            }
            UpdateAction::Ref(change) => change.stage(self, &update.original).await,
            UpdateAction::Snapshot { branch, id, change, read_set } => {
                refs::check_writable_branch(&self.table.metadata, branch)?;
                validate_schema_compatibility(
                    &update.original,
                    &self.table.metadata,
                    change,
                    read_set.is_some(),
                )?;
                self.add_snapshot(change, branch, *id).await?;
                if change.has_external_files {
                    check_required_columns(&self.table, branch, &change.added).await
                } else {
                    self.check_added_rows(&update.original, change, branch).await
                }
            }
        }
    }

    pub(super) fn apply(&mut self, updates: Vec<Update>) -> Result<()> {
        self.table.metadata = Arc::new(self.table.metadata.apply(&updates)?);
        self.updates.extend(updates);
        Ok(())
    }

    async fn add_snapshot(&mut self, change: &FileChange, branch: &str, id: i64) -> Result<()> {
        let updates = change.stage(&self.table, branch, id, &self.files).await?;
        self.snapshot_ids.push(id);
        self.apply(updates)
    }

    /// Creates `branch` with an empty snapshot, and returns the snapshot ID.
    pub(super) async fn add_empty_snapshot(&mut self, branch: &str) -> Result<i64> {
        let id = new_snapshot_id();
        self.add_snapshot(&FileChange::new(Operation::Append, Vec::new()), branch, id).await?;
        Ok(id)
    }

    async fn change_definition(
        &mut self,
        change: &DefinitionChange,
        original: &TableMetadata,
        result: &TableMetadata,
    ) -> Result<()> {
        let changes_definition = !has_same_definition(original, result);
        if changes_definition && !has_same_definition(original, &self.table.metadata) {
            return fail_with_conflict("the schema, partitioning or sort order was altered");
        }
        match change {
            DefinitionChange::Replace(definition) => {
                self.apply(replace_table(&self.table.metadata, definition)?)?
            }
            DefinitionChange::Alter(changes) => self.apply_schema_changes(changes).await?,
        }
        // Later updates have written files with the field IDs that this change assigned in its first attempt.
        if changes_definition && !has_same_definition(result, &self.table.metadata) {
            return fail_with_conflict("a column or a partition field was added");
        }
        Ok(())
    }

    async fn apply_schema_changes(&mut self, changes: &[Change]) -> Result<()> {
        let evolution = evolve(&self.table.metadata, changes)?;
        let promotes_dates = evolution
            .obligations()
            .iter()
            .any(|obligation| obligation.kind == ObligationKind::WidenDateBounds);
        let findings = validate_data(&self.table, &evolution).await?;
        let (commit, warnings) = evolution.discharge(&findings)?;
        self.pinned_refs.extend(commit.requirements.into_iter().filter_map(
            |requirement| match requirement {
                Requirement::AssertRefSnapshotId { ref_name, .. } => Some(ref_name),
                _ => None,
            },
        ));
        self.warnings.extend(warnings);
        self.apply(commit.updates)?;
        if !promotes_dates {
            return Ok(());
        }
        for branch in iter_branches(&self.table.metadata).map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.rewrite_date_bounds(&branch).await?;
        }
        Ok(())
    }

    /// Adds a snapshot to `branch` that converts the bounds of promoted date columns, if any are unconverted.
    async fn rewrite_date_bounds(&mut self, branch: &str) -> Result<()> {
        let Some(head) = self.table.metadata.snapshot_of_ref(branch) else { return Ok(()) };
        if has_stale_bounds(&self.table, head, &list_promoted_dates(&self.table.metadata)).await? {
            let change = FileChange::from_manifest_rewrite(ManifestRewriteOptions {
                rewrite_date_bounds: true,
                ..ManifestRewriteOptions::default()
            });
            self.add_snapshot(&change, branch, new_snapshot_id()).await?;
        }
        Ok(())
    }

    /// Validates the new head of `branch` against the current schema, since it may have been written with another.
    pub(super) async fn validate_moved_branch(&mut self, branch: &str) -> Result<()> {
        let metadata = self.table.metadata.clone();
        let Some(head) = metadata.snapshot_of_ref(branch) else { return Ok(()) };
        let field_ids = match head.schema_id.and_then(|id| metadata.schema(id)) {
            Some(schema) => {
                find_newly_required_fields(std::slice::from_ref(schema), metadata.current_schema())
            }
            None => find_newly_required_fields(metadata.schemas(), metadata.current_schema()),
        };
        if let Some(column) = find_column_with_nulls(&self.table, branch, &field_ids, None).await? {
            return Err(Error::NullsInSnapshot { column, snapshot_id: head.snapshot_id });
        }
        // If another branch has the same head, the table already has these equality deletes on a branch.
        let is_shared = iter_branches(&metadata).any(|(name, id)| name != branch && id == head.snapshot_id);
        if !is_shared && !list_dropped_fields(&metadata).is_empty() {
            let mut keys = list_equality_field_ids(&self.table, head).await?.into_iter();
            if let Some(key) = keys.find(|key| metadata.current_schema().field(*key).is_none()) {
                let column = get_latest_name(&metadata, key);
                return Err(Error::DroppedKeyInSnapshot { column, snapshot_id: head.snapshot_id });
            }
        }
        self.rewrite_date_bounds(branch).await
    }

    /// Validates files that were written with the schema of `original` against columns that have become required.
    async fn check_added_rows(
        &self,
        original: &TableMetadata,
        change: &FileChange,
        branch: &str,
    ) -> Result<()> {
        let written_with = std::slice::from_ref(original.current_schema());
        let field_ids = find_newly_required_fields(written_with, self.table.metadata.current_schema());
        if field_ids.is_empty() {
            return Ok(());
        }
        let added: HashSet<&str> = change.added.iter().map(|file| file.path.as_str()).collect();
        match find_column_with_nulls(&self.table, branch, &field_ids, Some(&added)).await? {
            Some(column) => fail_with_conflict(format!(
                "column {column} is now NOT NULL, and the new rows have nulls in it"
            )),
            None => Ok(()),
        }
    }
}
