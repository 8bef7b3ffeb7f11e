//! Warnings: facts about a successful operation that its caller should see.

use std::fmt;
use std::ops::Deref;

/// The subject of a [`Warning`], for a caller that handles some warnings differently from others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// A column alias was used, created or shadowed.
    Alias,
    /// A clause or a property has no effect in Firn.
    IgnoredSetting,
    /// Another engine cannot read the table as it now is.
    EngineCompatibility,
    /// Another engine cannot read the existing data files until they are compacted.
    NeedsCompaction,
    /// A restored column lacks values or a constraint, or a rewrite discarded the values of a dropped column.
    DroppedColumn,
    /// A constraint was removed, or is not enforced.
    Constraint,
    /// An input file was loaded in a way that its author may not expect.
    Input,
    /// Unreferenced files remain in storage.
    FilesNotDeleted,
    /// Part of the work was skipped because of a concurrent commit.
    Conflict,
    /// Metadata is inaccurate in a way that does not affect reads.
    Metadata,
    /// A query is valid, but probably not what its author meant.
    Query,
}

/// A message with a [`WarningKind`]. It displays, serializes and dereferences as the message.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(transparent)]
pub struct Warning {
    #[serde(skip)]
    kind: WarningKind,
    message: String,
}

impl Warning {
    /// A warning of `kind`, whose `message` is a complete sentence without a final period.
    pub fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The subject of the warning.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }
}

impl Deref for Warning {
    type Target = str;

    fn deref(&self) -> &str {
        &self.message
    }
}

impl PartialEq<&str> for Warning {
    fn eq(&self, message: &&str) -> bool {
        self.message == *message
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
