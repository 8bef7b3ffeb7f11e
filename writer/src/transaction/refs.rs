//! Creating, moving and dropping branches and tags.

use firn_spec::{At, MAIN_BRANCH, RefKind, SnapshotRef, TableMetadata, Update, closest_name};

use super::staged::StagedChanges;
use super::{Transaction, UpdateAction, fail_with_conflict};
use crate::snapshot::move_branch;
use crate::{RefError, Result};

/// Whether the branch or tag must already exist.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RefMode {
    /// It must not exist.
    #[default]
    Create,
    /// An existing reference is left unchanged.
    CreateIfAbsent,
    /// It must exist.
    Replace,
    /// It is created if it is absent, and replaced otherwise.
    CreateOrReplace,
}

/// A branch or a tag to create or replace. A replaced reference keeps each retention setting that is `None` here.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RefDefinition {
    /// The reference name.
    pub name: String,
    /// Branch or tag.
    pub kind: RefKind,
    /// The target snapshot; `None` for the head of the transaction's branch.
    pub at: Option<At>,
    /// Whether the reference must already exist.
    pub mode: RefMode,
    /// For a branch, the minimum number of snapshots that expiry retains.
    pub min_snapshots_to_keep: Option<i32>,
    /// For a branch, the age at which its snapshots may expire.
    pub max_snapshot_age_ms: Option<i64>,
    /// The age of the target snapshot at which the reference itself expires.
    pub max_ref_age_ms: Option<i64>,
}

impl RefDefinition {
    /// A new reference to the head of the transaction's branch, with the table's retention settings.
    pub fn new(kind: RefKind, name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind,
            at: None,
            mode: RefMode::Create,
            min_snapshots_to_keep: None,
            max_snapshot_age_ms: None,
            max_ref_age_ms: None,
        }
    }
}

/// Targets are resolved to snapshot IDs during staging, so that a retry uses the snapshot that the caller saw.
pub(super) enum RefChange {
    Set { definition: RefDefinition, target: Option<i64> },
    Drop { kind: RefKind, name: String, if_exists: bool },
    Move { branch: String, target: i64 },
    FastForward { branch: String, target: i64 },
}

impl Transaction {
    /// Stages the creation or replacement of a branch or a tag. A new branch of an empty table gets an empty
    /// snapshot.
    ///
    /// # Errors
    /// If the existence of the name contradicts the mode, the snapshot does not exist, or a branch would have nulls
    /// in a required column.
    pub async fn set_ref(&mut self, definition: &RefDefinition) -> Result<()> {
        let target = self.resolve_snapshot_id(&definition.at.clone().unwrap_or_else(|| self.at()))?;
        self.stage_update(UpdateAction::Ref(RefChange::Set { definition: definition.clone(), target })).await
    }

    /// Stages the removal of a branch or a tag. Its snapshots are retained until they expire.
    ///
    /// # Errors
    /// If it is `main`, is of the other kind, or does not exist and `if_exists` is false.
    pub async fn drop_ref(&mut self, kind: RefKind, name: &str, if_exists: bool) -> Result<()> {
        self.stage_update(UpdateAction::Ref(RefChange::Drop { kind, name: name.into(), if_exists })).await
    }

    /// Stages a rollback of the transaction's branch to one of its ancestors. The schema is not rolled back.
    ///
    /// # Errors
    /// If the snapshot is not an ancestor, or has nulls in a required column.
    pub async fn rollback_to(&mut self, at: &At) -> Result<()> {
        let metadata = self.metadata();
        let head = self.resolve_snapshot_id(&self.at())?.ok_or(RefError::NoSnapshot)?;
        let find_ancestor_at =
            |timestamp_ms| metadata.ancestry(head).find(|snapshot| snapshot.timestamp_ms <= timestamp_ms);
        let target = match at {
            At::Time(timestamp_ms) => {
                find_ancestor_at(*timestamp_ms)
                    .ok_or_else(|| RefError::NothingSoOld(self.branch.clone()))?
                    .snapshot_id
            }
            _ => self.resolve_snapshot_id(at)?.ok_or(RefError::NoSnapshot)?,
        };
        if !metadata.ancestry(head).any(|snapshot| snapshot.snapshot_id == target) {
            return Err(RefError::NotAnAncestor { snapshot_id: target, branch: self.branch.clone() }.into());
        }
        self.set_current_snapshot(&At::Snapshot(target)).await
    }

    /// Stages a move of the transaction's branch to any snapshot. The schema does not change.
    ///
    /// # Errors
    /// If the snapshot does not exist, or has nulls in a required column.
    pub async fn set_current_snapshot(&mut self, at: &At) -> Result<()> {
        let target = self.resolve_snapshot_id(at)?.ok_or(RefError::NoSnapshot)?;
        self.stage_update(UpdateAction::Ref(RefChange::Move { branch: self.branch.clone(), target })).await
    }

    /// Stages a fast-forward of `branch` to the branch or tag `to`. Creates `branch` if it does not exist.
    ///
    /// # Errors
    /// If the head of `branch` is not an ancestor of `to`, or `to` has nulls in a required column.
    pub async fn fast_forward(&mut self, branch: &str, to: &str) -> Result<()> {
        let target = self.resolve_snapshot_id(&At::Ref(to.into()))?.ok_or(RefError::NoSnapshot)?;
        self.stage_update(UpdateAction::Ref(RefChange::FastForward { branch: branch.into(), target })).await
    }

    fn resolve_snapshot_id(&self, at: &At) -> Result<Option<i64>> {
        Ok(self.metadata().version_at(at)?.snapshot.map(|snapshot| snapshot.snapshot_id))
    }
}

impl RefChange {
    /// Applies the change to `staged`. `original` is the metadata that the caller saw.
    pub(super) async fn stage(&self, staged: &mut StagedChanges, original: &TableMetadata) -> Result<()> {
        let metadata = staged.table.metadata.clone();
        // Moving a reference that was moved concurrently would discard a commit that the caller has not seen.
        let check_ref_unchanged = |name: &str| {
            let head = |metadata: &TableMetadata| metadata.refs().get(name).map(|head| head.snapshot_id);
            if head(original) == head(&metadata) {
                Ok(())
            } else {
                fail_with_conflict(format!("{name:?} was moved"))
            }
        };
        let check_not_expired = |id: &i64| match metadata.snapshot(*id) {
            Some(_) => Ok(()),
            None => fail_with_conflict(format!("snapshot {id} has expired")),
        };
        let (branch, target) = match self {
            Self::Drop { kind, name, if_exists } => {
                if name == MAIN_BRANCH {
                    return Err(RefError::DropMain.into());
                } else if *if_exists && !metadata.refs().contains_key(name) {
                    return Ok(());
                }
                get_ref(&metadata, *kind, name)?;
                check_ref_unchanged(name)?;
                return staged.apply(vec![Update::RemoveSnapshotRef { ref_name: name.clone() }]);
            }
            Self::Set { definition, target } => {
                let RefDefinition { name, kind, mode, .. } = definition;
                let existing = match (metadata.refs().get(name), mode) {
                    (Some(existing), RefMode::Create) => {
                        return Err(RefError::Exists { kind: existing.kind, name: name.clone() }.into());
                    }
                    (Some(_), RefMode::CreateIfAbsent) => return get_ref(&metadata, *kind, name).map(drop),
                    (Some(_), _) | (None, RefMode::Replace) => Some(get_ref(&metadata, *kind, name)?),
                    (None, _) => None,
                };
                check_ref_unchanged(name)?;
                target.iter().try_for_each(check_not_expired)?;
                return stage_ref(staged, definition, existing, *target).await;
            }
            Self::Move { branch, target } => {
                check_writable_branch(&metadata, branch)?;
                check_ref_unchanged(branch)?;
                check_not_expired(target)?;
                (branch, *target)
            }
            Self::FastForward { branch, target } => {
                check_not_expired(target)?;
                if metadata.refs().contains_key(branch) {
                    let head = get_ref(&metadata, RefKind::Branch, branch)?.snapshot_id;
                    if !metadata.ancestry(*target).any(|snapshot| snapshot.snapshot_id == head) {
                        return Err(
                            RefError::Diverged { branch: branch.clone(), snapshot_id: *target }.into()
                        );
                    }
                }
                (branch, *target)
            }
        };
        if metadata.refs().get(branch).is_some_and(|head| head.snapshot_id == target) {
            return Ok(());
        }
        staged.apply(vec![move_branch(&metadata, branch, target)])?;
        staged.validate_moved_branch(branch).await
    }
}

async fn stage_ref(
    staged: &mut StagedChanges,
    definition: &RefDefinition,
    existing: Option<&SnapshotRef>,
    target: Option<i64>,
) -> Result<()> {
    let RefDefinition { name, kind, .. } = definition;
    let snapshot_id = match target {
        Some(id) => id,
        None if *kind == RefKind::Branch && existing.is_none() => staged.add_empty_snapshot(name).await?,
        None => return Err(RefError::NoSnapshot.into()),
    };
    let existing = existing.cloned().unwrap_or_else(|| SnapshotRef::new(*kind, snapshot_id));
    let reference = SnapshotRef {
        snapshot_id,
        min_snapshots_to_keep: definition.min_snapshots_to_keep.or(existing.min_snapshots_to_keep),
        max_snapshot_age_ms: definition.max_snapshot_age_ms.or(existing.max_snapshot_age_ms),
        max_ref_age_ms: definition.max_ref_age_ms.or(existing.max_ref_age_ms),
        ..existing
    };
    staged.apply(vec![Update::SetSnapshotRef { ref_name: name.clone(), reference }])?;
    // A tag is read with the schema of its snapshot, so it needs no validation.
    if *kind == RefKind::Branch { staged.validate_moved_branch(name).await } else { Ok(()) }
}

fn get_ref<'a>(metadata: &'a TableMetadata, kind: RefKind, name: &str) -> Result<&'a SnapshotRef> {
    match metadata.refs().get(name) {
        Some(existing) if existing.kind == kind => Ok(existing),
        Some(existing) => {
            Err(RefError::WrongKind { name: name.into(), is: existing.kind, expected: kind }.into())
        }
        None => {
            let closest = closest_name(name, metadata.refs().keys().map(String::as_str)).map(String::from);
            Err(RefError::Unknown { kind, name: name.into(), closest }.into())
        }
    }
}

/// Checks that `name` is a branch. Only `main` can be written to before it exists.
pub(super) fn check_writable_branch(metadata: &TableMetadata, name: &str) -> Result<()> {
    if name == MAIN_BRANCH { Ok(()) } else { get_ref(metadata, RefKind::Branch, name).map(drop) }
}
