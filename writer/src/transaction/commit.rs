//! The commit protocol: optimistic concurrency with validation and retry.
//!
//! 1. The staged updates are sent to the catalog with requirements on the base version. The catalog applies all of
//!    them or none.
//! 2. If it reports a conflict, the transaction backs off and reloads the table.
//! 3. If the reloaded table contains one of the transaction's snapshot IDs, which are random, the request was applied
//!    after all (a proxy can repeat a request), and the commit has succeeded.
//! 4. If the reloaded table is still the base version, a delayed copy of the request may yet be applied, so the
//!    same updates and manifests are sent again.
//! 5. Otherwise the transaction is rebased: each pending update is validated against the concurrent commits (see
//!    [`super::conflict`]) and applied to the new version. Data and delete files are reused. Manifests and manifest
//!    lists are written again, and those of the failed attempt are deleted.
//!
//! Files are released from cleanup before each request and tracked again only after a definite rejection, so a
//! commit whose outcome is unknown never deletes a file.

use firn_catalog::{Error as CatalogError, Table};
use firn_spec::{Commit, Operation, Update, Warning};
use tracing::Instrument;

use super::conflict::{has_same_definition, validate_concurrent_commits};
use super::staged::StagedChanges;
use super::{DefinitionChange, PendingUpdate, Transaction, UpdateAction, fail_with_conflict};
use crate::retry::Backoff;
use crate::shred::disable_vectorized_reads;
use crate::snapshot::FileChange;
use crate::{Error, Result};

/// The result of a successful [`Transaction::commit`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CommitResult {
    /// The table after the commit.
    pub table: Table,
    /// The warnings of all staged changes.
    pub warnings: Vec<Warning>,
    /// The ID of the last snapshot that the transaction added, if any.
    pub snapshot_id: Option<i64>,
    /// The number of commit attempts; 0 if there was nothing to commit.
    pub attempts: u32,
}

impl Transaction {
    /// Makes all staged changes visible atomically. If another writer commits first, the changes are validated
    /// against that commit and retried, within the limits of the table's `commit.retry.*` properties.
    ///
    /// # Errors
    /// If validation fails, an error for which [`is_conflict`](crate::Error::is_conflict) is true. After
    /// [`CommitStateUnknown`](firn_catalog::Error::CommitStateUnknown) the commit may have succeeded, and no file
    /// is deleted. After any other error it has not, and the files that the transaction wrote are deleted.
    pub async fn commit(mut self) -> Result<CommitResult> {
        let result = self.commit_with_retries().await;
        // Both sets are empty after a success or an unknown outcome.
        tokio::join!(self.files.delete_all(), self.staged.files.delete_all());
        let (table, attempts) = result?;
        let snapshot_id = self.staged.snapshot_ids.last().copied();
        Ok(CommitResult { table, warnings: self.warnings(), snapshot_id, attempts })
    }

    /// Returns the committed table and the number of attempts.
    async fn commit_with_retries(&mut self) -> Result<(Table, u32)> {
        let mut backoff = Backoff::new(self.metadata())?;
        if !self.snapshot_properties.is_empty() && self.iter_file_changes().next().is_none() {
            self.stage_file_change(FileChange::new(Operation::Append, Vec::new()), None).await?;
        }
        loop {
            let commit = self.build_commit();
            if commit.updates.is_empty() && !self.base.is_staged() {
                return Ok((self.base.clone(), backoff.attempts() - 1));
            }
            // From here the table may reference the files, even if this future is dropped during the request.
            let content_files = self.files.release();
            let manifest_files = self.staged.files.release();
            let span = tracing::debug_span!(
                "commit_attempt",
                attempt = backoff.attempts(),
                update_count = commit.updates.len()
            );
            let reloaded = match self.base.commit(&commit).instrument(span).await {
                Ok(table) => return Ok((table, backoff.attempts())),
                Err(error @ CatalogError::CommitStateUnknown { .. }) => return Err(error.into()),
                Err(CatalogError::Conflict { .. }) if !self.base.is_staged() => {
                    match backoff.wait_for_retry(&self.base).await {
                        Ok(()) => self.base.reload().await.map_err(Error::from),
                        Err(error) => Err(error),
                    }
                }
                Err(error) => Err(Error::from(error)),
            };
            match reloaded {
                Ok(table) if self.is_committed_in(&table) => return Ok((table, backoff.attempts() - 1)),
                reloaded => {
                    self.files.track(content_files);
                    self.staged.files.track(manifest_files);
                    let reloaded = reloaded?;
                    if !self.is_based_on(&reloaded) {
                        self.rebase(reloaded).await?;
                    }
                }
            }
        }
    }

    /// The request for the next attempt. Snapshot properties are added here and not during staging, so that they
    /// apply regardless of call order and to every retry.
    fn build_commit(&self) -> Commit {
        let mut commit = self.staged.to_commit(self.base.metadata());
        for update in &mut commit.updates {
            if let Update::AddSnapshot { snapshot } = update
                && self.iter_file_changes().any(|(id, _)| id == snapshot.snapshot_id)
            {
                snapshot.summary.extend(self.snapshot_properties.clone());
            }
        }
        commit
    }

    fn is_based_on(&self, table: &Table) -> bool {
        let base = self.base.stored();
        base.metadata_location == table.stored().metadata_location
            && base.metadata.uuid() == table.metadata().uuid()
            && base.metadata.last_updated_ms() == table.metadata().last_updated_ms()
    }

    fn is_committed_in(&self, table: &Table) -> bool {
        self.staged.snapshot_ids.iter().any(|id| table.metadata().snapshot(*id).is_some())
    }

    /// Makes `new_base` the base version. On failure the transaction is unchanged.
    #[tracing::instrument(level = "debug", skip_all)]
    pub(super) async fn rebase(&mut self, mut new_base: Table) -> Result<()> {
        loop {
            match self.reapply_updates(&new_base).await {
                Ok(staged) => {
                    self.base = new_base;
                    let superseded = std::mem::replace(&mut self.staged, staged);
                    superseded.files.delete_all().await;
                    return Ok(());
                }
                // A concurrent expiry may have deleted a manifest of `new_base`.
                Err(error) if error.is_not_found() => {
                    let latest = new_base.reload().await?;
                    if latest.stored().metadata_location == new_base.stored().metadata_location {
                        return Err(error);
                    }
                    new_base = latest;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Validates each pending update against the commits since the base version, and applies it to `new_base`.
    async fn reapply_updates(&self, new_base: &Table) -> Result<StagedChanges> {
        let base = self.base.metadata();
        if base.uuid().is_some() && base.uuid() != new_base.metadata().uuid() {
            return fail_with_conflict("the table was dropped and created again");
        }
        let mut staged = StagedChanges::new(new_base.stored());
        for update in &self.pending_updates {
            if let UpdateAction::Snapshot { branch, change, read_set, .. } = &update.action {
                validate_concurrent_commits(base, new_base.stored(), branch, change, read_set.as_ref())
                    .await?;
            }
            if !self.is_already_applied(update, &staged) {
                staged = staged.with_update(update).await?;
            }
        }
        Ok(staged)
    }

    /// Whether `update` is an `ALTER` that accompanies an append, and a concurrent commit has produced the same
    /// result. Skipping it lets concurrent appends that add the same column all succeed.
    fn is_already_applied(&self, update: &PendingUpdate, staged: &StagedChanges) -> bool {
        let UpdateAction::Definition { change: DefinitionChange::Alter(_), result } = &update.action else {
            return false;
        };
        let current = &staged.table.metadata;
        // The first append to a variant column also sets a property, as this transaction's append will.
        let has_same_properties = current.properties() == result.properties()
            || disable_vectorized_reads(result)
                .and_then(|update| result.apply(&[update]).ok())
                .is_some_and(|expected| current.properties() == expected.properties());
        let is_append =
            |update: &PendingUpdate| matches!(update.action, UpdateAction::Snapshot { read_set: None, .. });
        self.pending_updates.iter().any(is_append)
            && has_same_definition(current, result)
            && has_same_properties
            && current.format_version() == result.format_version()
    }
}
