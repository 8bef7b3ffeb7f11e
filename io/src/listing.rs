//! Directory listings and bulk deletes.

use futures::{StreamExt, TryStreamExt};

use crate::error::ignore_not_found;
use crate::storage::ResolvedLocation;
use crate::{CONCURRENT_REQUESTS, DirectoryListing, FileInfo, Result, Storage, local};

impl Storage {
    /// Lists the files under `directory` recursively, sorted. A missing directory is empty. Local symbolic links are
    /// skipped.
    #[tracing::instrument(level = "debug", skip_all)]
    pub async fn list(&self, directory: &str) -> Result<Vec<FileInfo>> {
        let mut files = match self.resolve_location(directory).await? {
            ResolvedLocation::Local(path) => {
                let location_prefix = directory.to_string();
                local::run_blocking("list", path, move |path| local::list(path, &location_prefix)).await?
            }
            ResolvedLocation::Remote(object) => object.list(directory).await?,
        };
        files.sort_unstable_by(|left, right| left.location.cmp(&right.location));
        Ok(files)
    }

    /// Lists the direct children of `directory`. `None` if it does not exist, as an empty one in an object store
    /// does not.
    pub async fn list_directory(&self, directory: &str) -> Result<Option<DirectoryListing>> {
        let mut listing = match self.resolve_location(directory).await? {
            ResolvedLocation::Local(path) => {
                ignore_not_found(local::run_blocking("list", path, local::list_directory).await)?
            }
            ResolvedLocation::Remote(object) => object.list_directory().await?,
        };
        if let Some(listing) = &mut listing {
            listing.directories.sort_unstable();
            listing.files.sort_unstable();
        }
        Ok(listing)
    }

    /// Deletes files concurrently, in arbitrary order. Stops at the first error.
    #[tracing::instrument(level = "debug", skip_all, fields(file_count = locations.len()))]
    pub async fn delete_all(&self, locations: Vec<String>) -> Result<()> {
        let deletes =
            futures::stream::iter(locations).map(|location| async move { self.delete(&location).await });
        deletes.buffer_unordered(CONCURRENT_REQUESTS).try_collect().await
    }

    /// Removes each local directory under `directory`, including itself, that contains no file at any depth.
    pub async fn remove_empty_directories(&self, directory: &str) -> Result<()> {
        match self.resolve_writable_location(directory).await? {
            ResolvedLocation::Local(path) => {
                local::run_blocking("delete", path, local::remove_empty_directories).await
            }
            ResolvedLocation::Remote(_) => Ok(()),
        }
    }
}
