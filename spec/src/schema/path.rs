//! The full names of fields.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::quote_name;

/// The full name of a field. It is a list of parts instead of a dotted string, because a name may contain a dot.
/// `xs.element` and `m.value` refer into lists and maps.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ColumnPath(Vec<String>);

impl ColumnPath {
    /// The path of these parts, outermost first.
    pub fn new<S: Into<String>>(parts: impl IntoIterator<Item = S>) -> Self {
        Self(parts.into_iter().map(Into::into).collect())
    }

    /// The parts, outermost first.
    pub fn parts(&self) -> &[String] {
        &self.0
    }

    /// The last part, or `""` for the empty path.
    pub fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// The parent's path, or `None` at the top level.
    pub fn parent(&self) -> Option<Self> {
        self.0
            .split_last()
            .filter(|(_, ancestors)| !ancestors.is_empty())
            .map(|(_, ancestors)| Self(ancestors.into()))
    }

    /// The path of the child called `name`.
    #[must_use]
    pub fn child(&self, name: impl Into<String>) -> Self {
        self.0.iter().cloned().chain([name.into()]).collect()
    }
}

impl FromIterator<String> for ColumnPath {
    fn from_iter<I: IntoIterator<Item = String>>(parts: I) -> Self {
        Self::new(parts)
    }
}

/// A top-level column. The name is taken literally, dots included.
impl From<&str> for ColumnPath {
    fn from(name: &str) -> Self {
        Self::new([name])
    }
}

impl<const N: usize> From<[&str; N]> for ColumnPath {
    fn from(parts: [&str; N]) -> Self {
        Self::new(parts)
    }
}

/// Writes the path as SQL, quoting the parts that need it.
impl Display for ColumnPath {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|part| quote_name(part)).collect::<Vec<_>>().join("."))
    }
}
