//! The names of tables and namespaces.

use std::fmt;

use crate::{Error, Result};

/// The namespace that always exists. It is created on first use.
pub const DEFAULT_NAMESPACE: &str = "default";

/// A table identifier. Each part is an arbitrary string, and may contain dots.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "TableIdentifier")]
pub struct TableName {
    /// The namespace, outermost part first.
    pub namespace: Vec<String>,
    /// The table's name within the namespace.
    pub name: String,
}

impl TableName {
    /// The table `name` in `namespace`.
    pub fn new(namespace: impl IntoIterator<Item = impl Into<String>>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into_iter().map(Into::into).collect(), name: name.into() }
    }

    /// The table named by the last of `parts`, in the namespace named by the others, or in `default` if there are no
    /// others. `None` if `parts` is empty.
    pub fn from_parts(parts: &[String]) -> Option<Self> {
        let (name, namespace) = parts.split_last()?;
        Some(if namespace.is_empty() {
            Self::new([DEFAULT_NAMESPACE], name)
        } else {
            Self::new(namespace, name)
        })
    }

    /// The parts of the namespace, followed by the table's name.
    pub fn parts(&self) -> Vec<String> {
        self.namespace.iter().chain([&self.name]).cloned().collect()
    }

    pub(crate) fn validate(&self) -> Result<()> {
        validate_namespace(&self.namespace)?;
        validate_part(&self.name)
    }
}

/// Formats the name as a SQL identifier, quoted where necessary.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format_identifier(&self.parts()))
    }
}

pub(crate) fn format_identifier(parts: &[String]) -> String {
    let quote_part = |part: &String| {
        let is_bare_identifier = part.starts_with(|c: char| !c.is_numeric())
            && part.chars().all(|c| c.is_alphanumeric() || c == '_');
        if is_bare_identifier { part.clone() } else { firn_spec::quote_name(part).into() }
    };
    parts.iter().map(quote_part).collect::<Vec<_>>().join(".")
}

pub(crate) fn is_default_namespace(namespace: &[String]) -> bool {
    namespace == [DEFAULT_NAMESPACE]
}

pub(crate) fn validate_namespace(namespace: &[String]) -> Result<()> {
    if namespace.is_empty() {
        return Err(Error::InvalidName {
            name: String::new(),
            reason: "a namespace is needed, such as default",
        });
    }
    namespace.iter().try_for_each(|part| validate_part(part))
}

/// Every catalog embeds names in paths or URLs, so path traversal and control characters are rejected.
fn validate_part(part: &str) -> Result<()> {
    let reason = match part {
        "" => "it is empty",
        _ if part.split(['/', '\\']).any(|segment| segment == "." || segment == "..") => {
            "it has . or .. as a path segment"
        }
        _ if part.contains(char::is_control) => "it contains a control character",
        _ => return Ok(()),
    };
    Err(Error::InvalidName { name: part.into(), reason })
}

/// Appends each of `parts` to `parent_directory` as one path segment.
pub(crate) fn join_name_parts(parent_directory: &str, parts: &[String]) -> Result<String> {
    parts.iter().try_fold(parent_directory.to_string(), |directory, part| {
        validate_part(part)?;
        let reason = match part {
            _ if part.contains(['/', '\\']) => "a directory name cannot contain a slash",
            _ if part.len() > 255 => "a directory name is limited to 255 bytes",
            _ => return Ok(format!("{}/{part}", directory.trim_end_matches('/'))),
        };
        Err(Error::InvalidName { name: part.clone(), reason })
    })
}
