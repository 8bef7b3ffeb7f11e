//! Transactions: changes to one table that are staged one by one and committed atomically.

mod append_files;
mod commit;
mod conflict;
mod refs;
mod snapshot_producer;
mod staged;

use std::sync::Arc;

use arrow::array::RecordBatch;
use firn_catalog::Table;
use firn_evolution::{Change, evolve, replace_table};
use firn_io::StoredTable;
use firn_spec::{At, MAIN_BRANCH, Operation, Properties, RefKind, TableDefinition, TableMetadata, Warning};
use futures::Stream;

pub use self::commit::CommitResult;
pub(crate) use self::conflict::ReadSet;
use self::refs::RefChange;
pub use self::refs::{RefDefinition, RefMode};
pub(crate) use self::snapshot_producer::SnapshotProducer;
use self::staged::StagedChanges;
use crate::data::WriteOptions;
use crate::snapshot::{FileChange, is_reserved_summary_key, new_snapshot_id};
use crate::uncommitted_files::UncommittedFiles;
use crate::{Error, Result, RowCounts};

/// Schema, data and reference changes that become visible together in [`Transaction::commit`], or not at all.
///
/// Every other method only stages a change: it may write files, but no reader sees them. Each change sees the
/// changes staged before it, and a change that fails leaves the transaction unchanged. Dropping a transaction
/// discards its changes and deletes the files that it wrote.
pub struct Transaction {
    /// The table version that the next commit attempt is based on.
    base: Table,
    branch: String,
    pending_updates: Vec<PendingUpdate>,
    /// The result of applying `pending_updates` to `base`.
    staged: StagedChanges,
    /// Data and delete files. Unlike manifests, they are reused by every commit attempt.
    files: UncommittedFiles,
    snapshot_properties: Properties,
    warnings: Vec<Warning>,
}

/// A staged change, in a form that can be applied again to a newer table version.
struct PendingUpdate {
    /// The table metadata at the time that the change was first staged.
    original: Arc<TableMetadata>,
    action: UpdateAction,
}

enum UpdateAction {
    /// Changes the table definition. `result` is the metadata after the change was first applied.
    Definition {
        change: DefinitionChange,
        result: Arc<TableMetadata>,
    },
    /// Adds a snapshot. `read_set` is `None` if the change does not depend on existing rows.
    Snapshot {
        branch: String,
        id: i64,
        change: Box<FileChange>,
        read_set: Option<ReadSet>,
    },
    Ref(RefChange),
}

enum DefinitionChange {
    Alter(Vec<Change>),
    Replace(Box<TableDefinition>),
}

impl Transaction {
    /// Starts a transaction on the loaded version of `table`, with `main` as the target branch.
    pub fn new(table: &Table) -> Self {
        Self {
            base: table.clone(),
            branch: MAIN_BRANCH.into(),
            pending_updates: Vec::new(),
            staged: StagedChanges::new(table.stored()),
            files: UncommittedFiles::new(table.storage()),
            snapshot_properties: Properties::default(),
            warnings: Vec::new(),
        }
    }

    /// Sets the target branch of later row changes. The branch must exist when they are staged.
    #[must_use]
    #[doc(alias = "to_branch")]
    pub fn on_branch(self, name: impl Into<String>) -> Self {
        Self { branch: name.into(), ..self }
    }

    /// The table metadata with the staged changes applied.
    pub fn metadata(&self) -> &Arc<TableMetadata> {
        &self.staged.table.metadata
    }

    /// The table with the staged changes applied. Scan it [`at`](Self::at) the target branch to read them.
    pub fn stored(&self) -> &StoredTable {
        &self.staged.table
    }

    /// The head of the target branch.
    pub fn at(&self) -> At {
        At::Ref(self.branch.clone())
    }

    /// The distinct warnings of the staged changes.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut seen = foldhash::HashSet::default();
        let warnings = self.staged.warnings.iter().chain(&self.warnings);
        warnings.filter(|warning| seen.insert(*warning)).cloned().collect()
    }

    /// Sets a custom snapshot summary property, such as the source offset of a streaming writer.
    ///
    /// [`Transaction::commit`] adds it to the snapshot of each row change, whether that was staged before or after
    /// this call. If no row change is staged, the commit adds an empty `append` snapshot to the target branch, so
    /// the property is always stored. Later snapshots do not inherit it.
    ///
    /// # Errors
    /// [`Error::ReservedSnapshotProperty`] if `key` is empty or a standard summary key, such as `operation` or
    /// `added-records`.
    pub fn set_snapshot_property(&mut self, key: impl Into<String>, value: impl Into<String>) -> Result<()> {
        let key = key.into();
        if key.is_empty() || is_reserved_summary_key(&key) {
            return Err(Error::ReservedSnapshotProperty { key });
        }
        self.snapshot_properties.insert(key, value.into());
        Ok(())
    }

    /// Stages changes to the schema, partition spec, sort order or properties. Manifests and data files are read
    /// only for a change that existing data can violate, such as `SET NOT NULL`.
    ///
    /// # Errors
    /// If a change is invalid, or existing data violates it.
    pub async fn alter(&mut self, changes: &[Change]) -> Result<()> {
        let result = Arc::new(evolve(self.metadata(), changes)?.metadata().clone());
        let change = DefinitionChange::Alter(changes.into());
        self.stage_update(UpdateAction::Definition { change, result }).await
    }

    /// Stages a new table definition and an empty `main` branch. The snapshot history is retained.
    ///
    /// # Errors
    /// If `definition` is invalid.
    pub async fn replace(&mut self, definition: &TableDefinition) -> Result<()> {
        let updates = replace_table(self.metadata(), definition)?;
        let result = Arc::new(self.metadata().apply(&updates)?);
        let change = DefinitionChange::Replace(Box::new(definition.clone()));
        self.stage_update(UpdateAction::Definition { change, result }).await
    }

    /// Writes `rows` to data files and stages an `append` snapshot. The rows are not in the table until
    /// [`Transaction::commit`] succeeds. Columns are matched by name. An empty stream stages nothing.
    ///
    /// # Errors
    /// If a value does not conform to its column, or the stream or the storage fails.
    pub async fn append(
        &mut self,
        rows: impl Stream<Item = Result<RecordBatch>> + Send,
    ) -> Result<RowCounts> {
        self.append_with(rows, &WriteOptions::default()).await
    }

    /// Stages an append, as [`Transaction::append`] does, with custom write options.
    ///
    /// # Errors
    /// As for `append`.
    pub async fn append_with(
        &mut self,
        rows: impl Stream<Item = Result<RecordBatch>> + Send,
        options: &WriteOptions,
    ) -> Result<RowCounts> {
        let mut producer = self.new_snapshot(Operation::Append)?;
        let added = producer.write_rows(rows, options).await?;
        self.add_snapshot(producer, None).await?;
        Ok(RowCounts { added, ..RowCounts::default() })
    }

    /// Starts a snapshot of the target branch.
    pub(crate) fn new_snapshot(&self, operation: Operation) -> Result<SnapshotProducer> {
        self.base.check_writable()?;
        refs::check_writable_branch(self.metadata(), &self.branch)?;
        Ok(SnapshotProducer {
            table: self.stored().clone(),
            at: self.at(),
            change: FileChange::new(operation, Vec::new()),
            files: UncommittedFiles::new(self.base.storage()),
            warnings: Vec::new(),
        })
    }

    /// Stages the snapshot of `producer`, unless it is empty, and takes ownership of its files.
    pub(crate) async fn add_snapshot(
        &mut self,
        producer: SnapshotProducer,
        mut read_set: Option<ReadSet>,
    ) -> Result<()> {
        if let Some(read_set) = &mut read_set {
            read_set.includes_staged_snapshot = !self.staged.snapshot_ids.is_empty();
        }
        if !producer.change.is_empty()
            && let Err(error) = self.stage_file_change(producer.change, read_set).await
        {
            producer.files.delete_all().await;
            return Err(error);
        }
        self.files.track(producer.files.release());
        self.warnings.extend(producer.warnings);
        Ok(())
    }

    async fn stage_file_change(&mut self, change: FileChange, read_set: Option<ReadSet>) -> Result<()> {
        let branch = self.branch.clone();
        let change = Box::new(change);
        self.stage_update(UpdateAction::Snapshot { branch, id: new_snapshot_id(), change, read_set }).await
    }

    async fn stage_update(&mut self, action: UpdateAction) -> Result<()> {
        self.base.check_writable()?;
        let update = PendingUpdate { original: self.metadata().clone(), action };
        match self.staged.with_update(&update).await {
            Ok(staged) => {
                self.staged = staged;
                self.pending_updates.push(update);
                Ok(())
            }
            // The parent snapshot may have been expired while the data files were written.
            Err(error) if error.is_not_found() => {
                let latest = self.base.reload().await?;
                self.pending_updates.push(update);
                let result = self.rebase(latest).await;
                if result.is_err() {
                    self.pending_updates.pop();
                }
                result
            }
            Err(error) => Err(error),
        }
    }

    /// The snapshot ID and the file change of each staged row change.
    fn iter_file_changes(&self) -> impl Iterator<Item = (i64, &FileChange)> {
        self.pending_updates.iter().filter_map(|update| match &update.action {
            UpdateAction::Snapshot { id, change, .. } => Some((*id, &**change)),
            _ => None,
        })
    }
}

/// The name and the head snapshot ID of each branch.
fn iter_branches(metadata: &TableMetadata) -> impl Iterator<Item = (&String, i64)> {
    let branches = metadata.refs().iter().filter(|(_, reference)| reference.kind == RefKind::Branch);
    branches.map(|(name, reference)| (name, reference.snapshot_id))
}

fn fail_with_conflict<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Conflict(reason.into()))
}
