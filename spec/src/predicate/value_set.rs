//! The literals of an `IN` list.

use std::ops::{Deref, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use crate::Value;

/// Values that are sorted and distinct by [`Value::sql_cmp`]. It dereferences to a slice. Clones share the values,
/// because a scan has a residual predicate for each file and row group.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Vec<Value>")]
pub struct ValueSet {
    all: Arc<[Value]>,
    range: Range<usize>,
}

impl ValueSet {
    /// Returns the subset at the indices in `range`, without copying.
    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        Self { all: self.all.clone(), range: self.range.start + range.start..self.range.start + range.end }
    }
}

/// Sorts and deduplicates the values.
impl From<Vec<Value>> for ValueSet {
    fn from(mut values: Vec<Value>) -> Self {
        // Values of different types are not comparable, and a sort may panic without a total order.
        let is_comparable = values.iter().all(|value| value.sql_cmp(&values[0]).is_some());
        if is_comparable {
            values.sort_by(|a, b| a.sql_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
            values.dedup_by(|a, b| a.sql_cmp(b).is_some_and(std::cmp::Ordering::is_eq));
        }
        Self { range: 0..values.len(), all: values.into() }
    }
}

impl Deref for ValueSet {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.all[self.range.clone()]
    }
}

impl PartialEq for ValueSet {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(&raw const **self, &raw const **other) || **self == **other
    }
}

impl Serialize for ValueSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
