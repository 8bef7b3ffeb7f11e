//! Paths into variant values.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Type};

/// One step into a variant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PathStep {
    /// An object's member. Keys are case-sensitive.
    Key(String),
    /// An array's element, from 0.
    Index(usize),
}

/// A path in a variant, written `$.a.b[0]` or `$['a.b']`. The empty path selects the entire value.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VariantPath(pub Vec<PathStep>);

/// The extraction of a variant path, cast to a type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VariantAccess {
    /// The path to extract.
    pub path: VariantPath,
    /// The target type; [`Type::Variant`] means no cast.
    pub ty: Type,
    /// Whether a value that cannot be cast yields null, as in `try_variant_get`, rather than an error.
    pub lenient: bool,
}

impl VariantAccess {
    /// Whether some value makes the cast fail. Every value can be cast to a variant and to a string.
    pub fn can_fail(&self) -> bool {
        !self.lenient && !matches!(self.ty, Type::Variant | Type::String)
    }
}

impl FromStr for VariantPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed =
            || Error::Invalid(format!("{text:?} is not a variant path; write it like $.a.b[0] or $['a b']"));
        let mut rest = text.strip_prefix('$').ok_or_else(malformed)?;
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, remainder) = parse_step(rest).ok_or_else(malformed)?;
            steps.push(step);
            rest = remainder;
        }
        Ok(Self(steps))
    }
}

fn parse_step(text: &str) -> Option<(PathStep, &str)> {
    if let Some(rest) = text.strip_prefix('.') {
        let (key, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return (!key.is_empty() && key != "*").then(|| (PathStep::Key(key.into()), rest));
    }
    let inner = text.strip_prefix('[')?;
    let Some(quote) = inner.chars().next().filter(|c| matches!(c, '\'' | '"')) else {
        let (index, rest) = inner.split_once(']')?;
        return Some((PathStep::Index(index.parse().ok()?), rest));
    };
    let mut key = String::new();
    let mut characters = inner[1..].chars();
    loop {
        match characters.next()? {
            '\\' => key.push(characters.next().filter(|c| matches!(c, '\\' | '\'' | '"'))?),
            character if character == quote => {
                return Some((PathStep::Key(key), characters.as_str().strip_prefix(']')?));
            }
            character => key.push(character),
        }
    }
}

impl Display for VariantPath {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("$")?;
        self.0.iter().try_for_each(|step| match step {
            PathStep::Index(index) => write!(f, "[{index}]"),
            PathStep::Key(key) if !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_') => {
                write!(f, ".{key}")
            }
            PathStep::Key(key) => write!(f, "['{}']", key.replace('\\', "\\\\").replace('\'', "\\'")),
        })
    }
}
