//! A schema's top-level fields, which it may share with a table's other schemas.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize, Serializer};

use crate::Field;

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Vec<Field>")]
pub(super) enum Columns {
    Owned(Vec<Field>),
    /// Shared fields, and a contiguous copy that `as_slice` creates on first use.
    Shared(Vec<Arc<Field>>, OnceLock<Vec<Field>>),
}

impl Columns {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Owned(fields) => fields.len(),
            Self::Shared(fields, _) => fields.len(),
        }
    }

    pub(super) fn get(&self, index: usize) -> &Field {
        match self {
            Self::Owned(fields) => &fields[index],
            Self::Shared(fields, _) => &fields[index],
        }
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &Field> + ExactSizeIterator + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(super) fn as_slice(&self) -> &[Field] {
        match self {
            Self::Owned(fields) => fields,
            Self::Shared(_, copies) => copies.get_or_init(|| self.iter().cloned().collect()),
        }
    }
}

impl PartialEq for Columns {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other.iter()).all(|(a, b)| std::ptr::eq(a, b) || a == b)
    }
}

impl From<Vec<Field>> for Columns {
    fn from(fields: Vec<Field>) -> Self {
        Self::Owned(fields)
    }
}

impl Serialize for Columns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
