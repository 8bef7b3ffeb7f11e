//! The snapshots of a table. All are validated on load, and each is materialized on first use.

use std::fmt::{self, Formatter};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use foldhash::HashMap;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::json_scanner::JsonScanner;
use crate::{Error, Result, Snapshot, SnapshotHeader};

#[derive(Debug, Clone, Default)]
pub(super) struct SnapshotList {
    entries: Vec<LazySnapshot>,
    index_by_id: HashMap<i64, usize>,
    materialized: OnceLock<Vec<Arc<Snapshot>>>,
    /// The exclusive upper bound of the row IDs that these snapshots assigned.
    row_id_end: i64,
}

#[derive(Debug, Clone)]
struct LazySnapshot {
    header: SnapshotHeader,
    text: Bytes,
    materialized: OnceLock<Arc<Snapshot>>,
}

impl LazySnapshot {
    #[expect(
        clippy::expect_used,
        reason = "an entry is lazy only if `BorrowedSnapshot` has accepted its text"
    )]
    fn snapshot(&self) -> &Arc<Snapshot> {
        self.materialized.get_or_init(|| serde_json::from_slice(&self.text).expect("the text was checked"))
    }
}

impl SnapshotList {
    /// Consumes an array of snapshots from `scanner`, which scans `file`.
    pub(super) fn read(scanner: &mut JsonScanner<'_>, file: &Bytes) -> Option<Self> {
        let mut list = Self::default();
        scanner.read_array(|scanner| {
            let is_object = { *scanner }.skip("{");
            match is_object.then(|| scanner.read_value::<BorrowedSnapshot<'_>>()).flatten() {
                Some((borrowed, text)) => {
                    let BorrowedSnapshot { snapshot_id, sequence_number, timestamp_ms, schema_id, .. } =
                        borrowed;
                    let header = SnapshotHeader { snapshot_id, sequence_number, timestamp_ms, schema_id };
                    let entry = LazySnapshot {
                        header,
                        text: file.slice_ref(text.as_bytes()),
                        materialized: OnceLock::new(),
                    };
                    list.insert(entry, borrowed.first_row_id.zip(borrowed.added_rows)).ok()
                }
                None => list.push(scanner.read_value()?.0).ok(),
            }
        })?;
        Some(list)
    }

    pub(super) fn push(&mut self, snapshot: Arc<Snapshot>) -> Result<()> {
        // Such a snapshot would read as an empty table, and cleanup would delete every file.
        if snapshot.manifest_list.is_none() && snapshot.manifests.is_none() {
            return Err(Error::Invalid(format!("snapshot {} has no manifest-list", snapshot.snapshot_id)));
        }
        let text = serde_json::to_vec(&snapshot).map_err(|error| Error::Invalid(error.to_string()))?.into();
        let Snapshot { snapshot_id, sequence_number, timestamp_ms, schema_id, .. } = *snapshot;
        let header = SnapshotHeader { snapshot_id, sequence_number, timestamp_ms, schema_id };
        let row_id_range = snapshot.first_row_id.zip(snapshot.added_rows);
        self.insert(LazySnapshot { header, text, materialized: snapshot.into() }, row_id_range)
    }

    fn insert(&mut self, entry: LazySnapshot, row_id_range: Option<(i64, i64)>) -> Result<()> {
        let id = entry.header.snapshot_id;
        if self.index_by_id.insert(id, self.entries.len()).is_some() {
            return Err(Error::Invalid(format!("two snapshots have the ID {id}")));
        }
        self.row_id_end =
            self.row_id_end.max(row_id_range.map_or(0, |(first, count)| first.saturating_add(count)));
        self.entries.push(entry);
        self.materialized = OnceLock::new();
        Ok(())
    }

    pub(super) fn retain(&mut self, keep: impl Fn(i64) -> bool) {
        self.entries.retain(|entry| keep(entry.header.snapshot_id));
        self.index_by_id = self.headers().map(|header| header.snapshot_id).zip(0..).collect();
        self.materialized = OnceLock::new();
    }

    pub(super) fn contains(&self, id: i64) -> bool {
        self.index_by_id.contains_key(&id)
    }

    pub(super) fn get(&self, id: i64) -> Option<&Arc<Snapshot>> {
        Some(self.entries[*self.index_by_id.get(&id)?].snapshot())
    }

    pub(super) fn all(&self) -> &[Arc<Snapshot>] {
        self.materialized.get_or_init(|| self.entries.iter().map(LazySnapshot::snapshot).cloned().collect())
    }

    pub(super) fn headers(&self) -> impl DoubleEndedIterator<Item = SnapshotHeader> + ExactSizeIterator {
        self.entries.iter().map(|entry| entry.header)
    }

    pub(super) fn row_id_end(&self) -> i64 {
        self.row_id_end
    }

    /// The JSON of each snapshot.
    pub(super) fn json_texts(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.entries.iter().map(|entry| &*entry.text)
    }
}

/// A snapshot with only the standard fields, parsed without allocation. Invariant: [`Snapshot`] accepts every object
/// that this type accepts.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct BorrowedSnapshot<'a> {
    snapshot_id: i64,
    #[serde(rename = "parent-snapshot-id")]
    _parent: Option<i64>,
    #[serde(default)]
    sequence_number: i64,
    timestamp_ms: i64,
    #[serde(rename = "manifest-list")]
    _manifest_list: &'a str,
    #[serde(rename = "summary")]
    _summary: Option<StringMap>,
    schema_id: Option<i32>,
    first_row_id: Option<i64>,
    added_rows: Option<i64>,
}

/// Validates a JSON object whose values are all strings, without storing it.
struct StringMap;

impl<'de> Deserialize<'de> for StringMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self)
    }
}

impl<'de> Visitor<'de> for StringMap {
    type Value = Self;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        while map.next_entry::<&str, &str>()?.is_some() {}
        Ok(self)
    }
}
