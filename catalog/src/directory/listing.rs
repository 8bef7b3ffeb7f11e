//! Classifying the directories of a warehouse as tables or namespaces.

use firn_io::Storage;
use firn_io::internal::CONCURRENT_REQUESTS;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{NameFilter, Result};

/// The file that represents an empty namespace, because an object store has no empty directories.
pub(super) const NAMESPACE_MARKER: &str = ".namespace";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DirectoryType {
    Table,
    Namespace,
    /// An empty local directory: a namespace that Spark created, or a table that is being created.
    Empty,
    /// Missing, or containing only the files of a table that was never committed.
    Unused,
}

impl DirectoryType {
    pub(super) fn is_table(self) -> bool {
        self == Self::Table
    }
    pub(super) fn is_namespace(self) -> bool {
        matches!(self, Self::Namespace | Self::Empty)
    }
}

pub(super) async fn classify_directory(storage: &Storage, directory: &str) -> Result<DirectoryType> {
    let Some(listing) = storage.list_directory(directory).await? else { return Ok(DirectoryType::Unused) };
    if listing.directories.iter().any(|name| name == "metadata")
        && has_metadata_files(storage, directory).await?
    {
        return Ok(DirectoryType::Table);
    }
    if !listing.files.is_empty() {
        return Ok(DirectoryType::Namespace);
    }
    for name in &listing.directories {
        let child = format!("{directory}/{name}");
        // Some stores still list a directory after its last file is deleted, so its contents are checked. `data` and
        // `metadata` may be the directories of an uncommitted table, or tables with those names.
        let is_occupied = match name.as_str() {
            "data" | "metadata" => has_metadata_files(storage, &child).await?,
            _ => Box::pin(classify_directory(storage, &child)).await? != DirectoryType::Unused,
        };
        if is_occupied {
            return Ok(DirectoryType::Namespace);
        }
    }
    Ok(if listing.directories.is_empty() { DirectoryType::Empty } else { DirectoryType::Unused })
}

pub(super) async fn has_metadata_files(storage: &Storage, directory: &str) -> Result<bool> {
    Ok(!storage.list_metadata_files(directory).await?.is_empty())
}

/// Lists the subdirectories of `parent` that satisfy both filters. Those that this client is not permitted to read,
/// such as `lost+found`, are skipped.
pub(super) async fn list_subdirectories(
    storage: &Storage,
    parent: &str,
    name_filter: &NameFilter<'_>,
    type_filter: fn(DirectoryType) -> bool,
) -> Result<Vec<String>> {
    let mut names = storage.list_directory(parent).await?.unwrap_or_default().directories;
    names.retain(|name| name_filter(name));
    let checks = stream::iter(names).map(|name| async move {
        match classify_directory(storage, &format!("{parent}/{name}")).await {
            Err(crate::Error::Io(firn_io::Error::Denied { .. })) => Ok(None),
            result => result.map(|directory_type| type_filter(directory_type).then_some(name)),
        }
    });
    let found: Vec<_> = checks.buffered(CONCURRENT_REQUESTS).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}
