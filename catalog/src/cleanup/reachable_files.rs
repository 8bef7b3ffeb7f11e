//! The files that are reachable from a table's metadata, as in Java's `ReachableFileUtil`.

use std::sync::Arc;

use firn_io::{Error, Result, Storage, StoredTable};
use firn_spec::Snapshot;
use foldhash::{HashMap, HashSet};
use futures::StreamExt;

use super::{file_name, parent_directory};

/// A set of files, keyed by canonical location, so that equivalent locations are one entry.
#[derive(Debug, Default)]
pub struct FileSet {
    /// Maps each canonical location to the location as it was added.
    pub(super) files: HashMap<String, String>,
    /// A cache of canonical local directories. Resolving a path costs one system call for each component.
    directories: HashMap<String, String>,
}

/// How to handle a manifest list or manifest that cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnUnreadable {
    /// Return the error. Otherwise the files that it lists would appear unreferenced.
    Fail,
    /// Skip it if it does not exist.
    SkipMissing,
    /// Skip it if it does not exist or is corrupt.
    SkipCorrupt,
}

impl OnUnreadable {
    fn handle_error<T>(self, result: Result<Vec<T>>) -> Result<Vec<T>> {
        match (result, self) {
            (Err(Error::NotFound(_)), Self::SkipMissing | Self::SkipCorrupt)
            | (Err(Error::Format { .. }), Self::SkipCorrupt) => Ok(Vec::new()),
            (result, _) => result,
        }
    }
}

impl FileSet {
    /// Loads every file that is reachable from the metadata of `table`.
    ///
    /// # Errors
    /// If any of its manifests cannot be read.
    pub async fn load_reachable(table: &StoredTable) -> Result<Self> {
        let mut used = Self::default();
        used.add_table(table, &Self::default(), OnUnreadable::Fail).await?;
        Ok(used)
    }

    /// Adds one file, and returns its canonical location.
    pub fn add(&mut self, storage: &Storage, location: &str) -> String {
        let canonical = self.canonicalize(storage, location);
        self.files.insert(canonical.clone(), location.into());
        canonical
    }

    /// Adds the metadata and statistics files of `table`, and calls [`FileSet::add_snapshots`] for all its
    /// snapshots.
    pub async fn add_table(
        &mut self,
        table: &StoredTable,
        known: &Self,
        on_unreadable: OnUnreadable,
    ) -> Result<()> {
        let metadata = &table.metadata;
        let log = metadata.metadata_log().iter().map(|entry| &entry.metadata_file);
        let statistics = metadata.statistics_files().map(|file| &file.statistics_path);
        for location in log.chain(statistics).chain([&table.metadata_location]) {
            self.add(&table.storage, location);
        }
        self.add_snapshots(table, metadata.snapshots(), known, on_unreadable).await
    }

    /// Adds the files that are reachable from `snapshots`. A manifest list or manifest that is in `known` is added
    /// but not read.
    #[tracing::instrument(level = "debug", skip_all, fields(snapshot_count = snapshots.len()))]
    pub async fn add_snapshots(
        &mut self,
        table: &StoredTable,
        snapshots: &[Arc<Snapshot>],
        known: &Self,
        on_unreadable: OnUnreadable,
    ) -> Result<()> {
        let snapshot_ids: HashSet<_> = snapshots.iter().map(|snapshot| snapshot.snapshot_id).collect();
        // Snapshots share most manifests, so each is read once. Adds `location`, and returns whether to read it.
        let mut seen = HashSet::default();
        let mut add_if_new = |location: &String| {
            !seen.contains(location)
                && seen.insert(location.clone())
                && !known.files.contains_key(&self.add(&table.storage, location))
        };
        for statistics in
            table.metadata.statistics_files().filter(|file| snapshot_ids.contains(&file.snapshot_id))
        {
            add_if_new(&statistics.statistics_path);
        }
        let unread_snapshots =
            snapshots.iter().filter(|snapshot| snapshot.manifest_list.as_ref().is_none_or(&mut add_if_new));
        let mut manifest_lists = table.stream_manifest_lists(unread_snapshots.cloned().collect());
        let mut unread_manifests = Vec::new();
        while let Some((_, manifests)) = manifest_lists.next().await {
            unread_manifests.extend(
                on_unreadable
                    .handle_error(manifests)?
                    .into_iter()
                    .filter(|manifest| add_if_new(&manifest.path)),
            );
        }
        let mut manifests = table.stream_manifest_entries(unread_manifests, Some(Arc::new([])));
        let mut live_files = HashSet::default();
        while let Some(result) = manifests.next().await {
            let entries = on_unreadable.handle_error(result.map(|(_, entries)| entries))?;
            live_files
                .extend(entries.into_iter().filter(|entry| entry.is_live()).map(|entry| entry.file.path));
        }
        for location in live_files {
            let canonical = self.canonicalize(&table.storage, &location);
            self.files.insert(canonical, location);
        }
        Ok(())
    }

    /// Removes the files that are in `other`.
    pub fn subtract(&mut self, other: &Self) {
        self.retain(|canonical| !other.contains(canonical));
    }

    /// Retains the files whose canonical location satisfies `predicate`.
    pub fn retain(&mut self, mut predicate: impl FnMut(&str) -> bool) {
        self.files.retain(|canonical, _| predicate(canonical));
    }

    /// Whether the set contains the file with this canonical location.
    pub fn contains(&self, canonical: &str) -> bool {
        self.files.contains_key(canonical)
    }

    /// Iterates over each file's canonical location and its location as added, in arbitrary order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.files.iter().map(|(canonical, recorded)| (canonical.as_str(), recorded.as_str()))
    }

    /// The locations as they were added, sorted.
    pub fn into_locations(self) -> Vec<String> {
        let mut locations: Vec<_> = self.files.into_values().collect();
        locations.sort_unstable();
        locations
    }

    fn canonicalize(&mut self, storage: &Storage, location: &str) -> String {
        let directory = parent_directory(location);
        let name = file_name(location);
        let is_regular_file =
            |path: std::path::PathBuf| path.symlink_metadata().is_ok_and(|metadata| metadata.is_file());
        if directory.is_empty() || !storage.local_path(location).is_some_and(is_regular_file) {
            return storage.canonical(location);
        }
        let directory =
            self.directories.entry(directory.into()).or_insert_with(|| storage.canonical(directory));
        firn_io::internal::join(directory, name)
    }
}
