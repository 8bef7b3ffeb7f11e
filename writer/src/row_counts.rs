//! The row counts that a staged change returns.

use serde::Serialize;

/// The number of rows that a change adds, deletes and updates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct RowCounts {
    /// Rows added.
    pub added: u64,
    /// Rows deleted.
    pub deleted: u64,
    /// Rows updated.
    pub updated: u64,
}
