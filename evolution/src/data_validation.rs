//! The data validations that a change requires before it can be committed.

use firn_spec::{ColumnPath, Commit, FieldId, TableMetadata, Warning, WarningKind};

use crate::{Error, Result};

/// A validation or rewrite of data that must precede the commit of a change.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "DataValidation")]
pub struct Obligation {
    /// The required validation or rewrite.
    pub kind: ObligationKind,
    /// The field's ID, followed for a dropped field by the IDs of its descendants.
    pub field_ids: Vec<FieldId>,
    /// The field's path.
    pub column: ColumnPath,
}

/// The kinds of [`Obligation`]. Every branch is read with the current schema, so all kinds except `CountFilesWithout`
/// apply to every branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObligationKind {
    /// The field is never null where its parent is not.
    NoNulls,
    /// No live equality delete has any of the fields as a key.
    NoEqualityDeletes,
    /// The same commit rewrites the field's four-byte date bounds as timestamps. Java would read them as microseconds
    /// and prune files that have matching rows.
    WidenDateBounds,
    /// Count the live data files of `main` that do not contain the restored field.
    CountFilesWithout,
}

/// The result of evaluating one [`Obligation`] on the data.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding {
    /// The validation passed, or the rewrite was done.
    Met,
    /// The validation failed, or the rewrite is impossible.
    Broken {
        /// A branch where it fails.
        branch: String,
    },
    /// The result of [`ObligationKind::CountFilesWithout`].
    FilesWithout {
        /// The number of live data files that lack the field.
        missing: u64,
        /// The total number of live data files.
        total: u64,
    },
}

/// The result of [`crate::evolve()`]: a pending commit and the obligations that it depends on.
#[derive(Debug, Clone)]
pub struct Evolution {
    pub(crate) metadata: TableMetadata,
    pub(crate) commit: Commit,
    pub(crate) obligations: Vec<Obligation>,
    pub(crate) warnings: Vec<Warning>,
}

impl Evolution {
    /// The table's metadata after the commit.
    pub fn metadata(&self) -> &TableMetadata {
        &self.metadata
    }

    /// The warnings about the change.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The validations and rewrites that must precede the commit.
    pub fn obligations(&self) -> &[Obligation] {
        &self.obligations
    }

    /// Whether the commit has no updates.
    pub fn is_empty(&self) -> bool {
        self.commit.updates.is_empty()
    }

    /// Returns the commit and all warnings, given one finding for each obligation, in order. The commit requires that
    /// the validated branches have not moved.
    ///
    /// # Errors
    /// If an obligation failed or has no finding.
    #[doc(alias = "into_commit")]
    pub fn discharge(mut self, findings: &[Finding]) -> Result<(Commit, Vec<Warning>)> {
        use ObligationKind::*;
        for (index, Obligation { kind, column, .. }) in self.obligations.into_iter().enumerate() {
            match (kind, findings.get(index).cloned()) {
                (CountFilesWithout, Some(Finding::FilesWithout { missing, total })) => {
                    if missing > 0 {
                        let message = format_restore_warning(&column, missing, total);
                        self.warnings.push(Warning::new(WarningKind::DroppedColumn, message));
                    }
                }
                (NoNulls | NoEqualityDeletes | WidenDateBounds, Some(Finding::Met)) => {}
                (NoNulls, Some(Finding::Broken { branch })) => {
                    return Err(Error::HasNulls { column, branch });
                }
                (NoEqualityDeletes, Some(Finding::Broken { branch })) => {
                    return Err(Error::EqualityDeleteKey { column, branch });
                }
                (WidenDateBounds, Some(Finding::Broken { branch })) => {
                    return Err(Error::DateOutOfRange { column, branch });
                }
                _ => return Err(Error::Undischarged { column }),
            }
        }
        Ok((self.commit, self.warnings))
    }
}

fn format_restore_warning(column: &ColumnPath, missing: u64, total: u64) -> String {
    let files = if total == 1 { "file" } else { "files" };
    let verb = if missing == 1 { "lacks" } else { "lack" };
    format!(
        "{column} is restored; {missing} of {total} live data {files} {verb} it, and there it reads as null or its default"
    )
}
