//! Listing a lexicographic range of a large directory.

use futures::TryStreamExt;

use super::RemoteObject;
use crate::Result;

/// The number of keys in one page of a listing.
const PAGE_SIZE: usize = 1000;

impl RemoteObject {
    /// Lists the names under this prefix that sort before `end`. `object_store` guarantees no order, so the listing
    /// stops early only after a full page has arrived sorted.
    pub(crate) async fn list_names_before(&self, end: &str) -> Result<Vec<String>> {
        let mut listing = self.store().list(Some(&self.path));
        let mut names = Vec::<String>::new();
        let mut is_sorted = true;
        while let Some(object) = listing.try_next().await.map_err(self.error_converter("list"))? {
            let name = self.get_relative_path(&object.location).to_string();
            is_sorted &= names.last().is_none_or(|last| *last <= name);
            let is_past_end = name.as_str() >= end;
            names.push(name);
            if is_sorted && is_past_end && names.len() >= PAGE_SIZE {
                break;
            }
        }
        names.retain(|name| name.as_str() < end);
        Ok(names)
    }

    /// Lists the names under this prefix that sort after `start`.
    pub(crate) async fn list_names_after(&self, start: &str) -> Result<Vec<String>> {
        let listing = self.store().list_with_offset(Some(&self.path), &self.path.clone().join(start));
        let names =
            listing.map_ok(|object| self.get_relative_path(&object.location).to_string()).try_collect();
        let mut names: Vec<_> = names.await.map_err(self.error_converter("list"))?;
        // An emulator may ignore the offset.
        names.retain(|name| name.as_str() > start);
        Ok(names)
    }
}
