//! Versions of the table format.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A version of the spec.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "i64")]
pub enum FormatVersion {
    /// Immutable files in snapshots.
    V1 = 1,
    /// Adds row-level deletes.
    V2 = 2,
    /// Adds types, defaults, row lineage and deletion vectors.
    V3 = 3,
}

impl FormatVersion {
    /// The reserved table property that selects the format version. It is never stored.
    pub const PROPERTY: &str = "format-version";
}

impl TryFrom<i64> for FormatVersion {
    type Error = Error;

    fn try_from(number: i64) -> Result<Self> {
        match number {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            3 => Ok(Self::V3),
            _ => Err(Error::Unsupported(format!(
                "format version {number} is not supported; expected 1, 2 or 3"
            ))),
        }
    }
}

impl From<FormatVersion> for i64 {
    fn from(version: FormatVersion) -> Self {
        version as i64
    }
}

impl FromStr for FormatVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim().parse::<i64>();
        number
            .map_err(|_| Error::Invalid(format!("{text:?} is not a format version; use 1, 2 or 3")))?
            .try_into()
    }
}

impl Display for FormatVersion {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        (*self as i64).fmt(f)
    }
}
