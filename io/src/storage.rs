//! Reading and writing files by location.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use firn_spec::Properties;
use object_store::ObjectStore;

use crate::error::ignore_not_found;
use crate::location::{
    canonicalize_path, join, location_to_path, normalize, path_to_location, relative_to, split_url,
};
use crate::remote::{Cache, RemoteObject, StoreRegistry};
use crate::{CredentialRefresher, Error, Result, StorageCredential, local};

/// Access to local files and object stores. Clones are cheap, and share connections and the manifest cache.
///
/// A location is a path or a URL in any form that table metadata uses: `/x`, `file:/x`, `s3a://bucket/x`. The client
/// of an object store is created on first use.
#[derive(Clone)]
#[doc(alias = "FileIO")]
pub struct Storage {
    registry: Arc<StoreRegistry>,
    cache: Cache,
    relocation: Option<Arc<Relocation>>,
}

/// Maps the location in a moved table's metadata to the location at which the table was found.
struct Relocation {
    recorded: String,
    found: String,
}

pub(crate) enum ResolvedLocation {
    Local(PathBuf),
    Remote(RemoteObject),
}

impl Default for Storage {
    fn default() -> Self {
        Self::new(&Properties::new())
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}

impl Storage {
    /// Storage configured by Iceberg properties, such as `s3.endpoint`, with the environment as a fallback.
    pub fn new(properties: &Properties) -> Self {
        Self {
            registry: Arc::new(StoreRegistry::new(properties)),
            cache: Cache::new(properties),
            relocation: None,
        }
    }

    /// Serves the locations under `prefix` from `store`, whose paths are relative to that prefix.
    ///
    /// ```
    /// use firn_io::Storage;
    /// use firn_io::object_store::memory::InMemory;
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> firn_io::Result<()> {
    /// let storage = Storage::default().with_object_store("memory://lake", std::sync::Arc::new(InMemory::new()));
    /// storage.put("memory://lake/greeting", "hello".into()).await?;
    /// assert_eq!(storage.read("memory://lake/greeting").await?, "hello");
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn with_object_store(self, prefix: &str, store: Arc<dyn ObjectStore>) -> Self {
        Self { registry: Arc::new(self.registry.with_store(&normalize(prefix), store)), ..self }
    }

    /// Returns storage that uses the vended `credentials` instead of any earlier ones, and calls `refresher` before
    /// they expire.
    #[must_use]
    pub fn with_credentials(
        &self,
        credentials: Vec<StorageCredential>,
        refresher: CredentialRefresher,
    ) -> Self {
        Self { registry: Arc::new(self.registry.with_credentials(credentials, refresher)), ..self.clone() }
    }

    /// Returns read-only storage that maps the locations under `recorded` to `found`. Another process uses it to
    /// read a table for which [`Storage::moved`] returns those two.
    #[must_use]
    #[doc(alias = "with_relocation")]
    pub fn redirected(&self, recorded: &str, found: &str) -> Self {
        let relocation = Relocation { recorded: normalize(recorded).into(), found: normalize(found).into() };
        Self { relocation: Some(Arc::new(relocation)), ..self.clone() }
    }

    /// For a moved table, the location in its metadata and the location at which it was found.
    #[doc(alias = "relocation")]
    pub fn moved(&self) -> Option<(&str, &str)> {
        self.relocation.as_ref().map(|relocation| (relocation.recorded.as_str(), relocation.found.as_str()))
    }

    pub(crate) fn without_relocation(&self) -> Self {
        Self { relocation: None, ..self.clone() }
    }

    /// The path of `location` if it is local, for callers that use `std::fs` on a blocking thread.
    pub fn local_path(&self, location: &str) -> Option<PathBuf> {
        let location = self.map_location(location);
        self.is_local(&location).then(|| location.as_ref().into())
    }

    /// The canonical form of `location`, which is equal for all locations of one file. For a local file it is an
    /// absolute path with symbolic links resolved.
    pub fn canonical(&self, location: &str) -> String {
        let location = self.map_location(location);
        if split_url(&location).is_none() {
            return path_to_location(&canonicalize_path(location.as_ref().as_ref()));
        }
        self.registry.canonical(&location)
    }

    /// Whether `location` is `directory` or is under it, comparing their canonical forms.
    pub fn is_within(&self, location: &str, directory: &str) -> bool {
        relative_to(&self.canonical(location), &self.canonical(directory)).is_some()
    }

    /// The prefix of a canonical location above which no request may be made: its bucket, or the prefix of a custom
    /// store. Empty for a local path.
    #[doc(hidden)]
    pub fn get_store_root<'a>(&self, canonical: &'a str) -> &'a str {
        let root_length = match (self.registry.find_custom_root(canonical), split_url(canonical)) {
            (Some(root), _) => root.len(),
            (None, Some((scheme, authority, _))) => scheme.len() + "://".len() + authority.len(),
            (None, None) => 0,
        };
        canonical.get(..root_length).unwrap_or_default()
    }

    /// Reads an entire file.
    pub async fn read(&self, location: &str) -> Result<Bytes> {
        match self.resolve_location(location).await? {
            ResolvedLocation::Local(path) => {
                local::run_blocking("read", path, |path| std::fs::read(path)).await.map(Bytes::from)
            }
            ResolvedLocation::Remote(object) => object.read().await,
        }
    }

    /// Reads an entire immutable file, such as a manifest. Remote files are cached, up to the property
    /// `io.manifest.cache.max-total-bytes`.
    pub async fn read_immutable(&self, location: &str) -> Result<Bytes> {
        let resolved = self.map_location(location);
        if self.is_local(&resolved) {
            return self.read(location).await;
        }
        self.cache.get_or_read(&resolved, self.read(location)).await
    }

    /// Reads a byte range of a file.
    pub async fn read_range(&self, location: &str, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(location, &[range]).await?.pop().unwrap_or_default())
    }

    /// Reads byte ranges of a file, and returns them in the order of `ranges`. Nearby ranges are coalesced into one
    /// request, and requests are concurrent.
    pub async fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let buffers = self.read_truncated_ranges(location, ranges).await?;
        for (range, buffer) in ranges.iter().zip(&buffers) {
            if range.end.checked_sub(range.start) != Some(buffer.len() as u64) {
                return Err(Error::out_of_range(self.map_location(location), range));
            }
        }
        Ok(buffers)
    }

    /// Reads the first `length` bytes of a file, or all of a shorter file.
    pub(crate) async fn read_head(&self, location: &str, length: u64) -> Result<Bytes> {
        Ok(self
            .read_truncated_ranges(location, std::slice::from_ref(&(0..length)))
            .await?
            .pop()
            .unwrap_or_default())
    }

    /// Reads `ranges`, each truncated at the end of the file.
    async fn read_truncated_ranges(&self, location: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        match self.resolve_location(location).await? {
            ResolvedLocation::Local(path) => {
                let ranges = ranges.to_vec();
                local::run_blocking("read", path, move |path| local::read_ranges(path, &ranges)).await
            }
            ResolvedLocation::Remote(object) => object.read_ranges(ranges).await,
        }
    }

    /// Reads the last `length` bytes of a file, or all of a shorter file, and also returns the file's size. A
    /// correct `size_hint` saves a request on some stores; a wrong one does not affect the result.
    pub async fn read_tail(
        &self,
        location: &str,
        size_hint: Option<u64>,
        length: u64,
    ) -> Result<(Bytes, u64)> {
        match self.resolve_location(location).await? {
            ResolvedLocation::Local(path) => {
                local::run_blocking("read", path, move |path| local::read_tail(path, length)).await
            }
            ResolvedLocation::Remote(object) => object.read_tail(size_hint, length).await,
        }
    }

    /// A file's size in bytes.
    pub async fn size(&self, location: &str) -> Result<u64> {
        match self.resolve_location(location).await? {
            ResolvedLocation::Local(path) => {
                local::run_blocking("read", path, |path| Ok(path.metadata()?.len())).await
            }
            ResolvedLocation::Remote(object) => object.size().await,
        }
    }

    /// Whether a file exists.
    pub async fn exists(&self, location: &str) -> Result<bool> {
        Ok(ignore_not_found(self.size(location).await)?.is_some())
    }

    /// Creates or replaces a file, atomically and durably.
    pub async fn put(&self, location: &str, bytes: Bytes) -> Result<()> {
        match self.resolve_writable_location(location).await? {
            ResolvedLocation::Local(path) => {
                local::run_blocking("write", path, move |path| local::put(path, &bytes)).await
            }
            ResolvedLocation::Remote(object) => object.put(bytes).await,
        }
    }

    /// Creates a file exclusively: of several concurrent writers exactly one succeeds. On an object store, an
    /// existing file with identical bytes counts as success, because it may be the result of a retried request.
    ///
    /// # Errors
    /// [`Error::AlreadyExists`] if the file exists; [`Error::NoConditionalPut`] if the store cannot guarantee
    /// exclusion.
    pub async fn put_if_absent(&self, location: &str, bytes: Bytes) -> Result<()> {
        let created = match self.resolve_writable_location(location).await? {
            ResolvedLocation::Local(path) => {
                local::run_blocking("write", path, move |path| local::put_if_absent(path, &bytes)).await?
            }
            ResolvedLocation::Remote(object) => object.put_if_absent(bytes).await?,
        };
        if created { Ok(()) } else { Err(Error::AlreadyExists(location.into())) }
    }

    /// Checks that the configuration allows deleting `location`.
    ///
    /// # Errors
    /// [`Error::Denied`] in S3 if `s3.delete-enabled` is false, in the caller's properties or in a catalog's.
    pub async fn check_delete_enabled(&self, location: &str) -> Result<()> {
        self.registry.check_delete_enabled(&self.map_location(location)).await
    }

    /// Deletes a file if [`Storage::check_delete_enabled`] allows it. A missing file is not an error.
    pub async fn delete(&self, location: &str) -> Result<()> {
        self.check_delete_enabled(location).await?;
        let result = match self.resolve_writable_location(location).await? {
            ResolvedLocation::Local(path) => {
                local::run_blocking("delete", path, |path| std::fs::remove_file(path)).await
            }
            ResolvedLocation::Remote(object) => object.delete().await,
        };
        self.cache.invalidate(&self.map_location(location));
        ignore_not_found(result).map(drop)
    }

    /// Normalizes `location`, and applies the relocation of a moved table.
    fn map_location<'a>(&self, location: &'a str) -> Cow<'a, str> {
        let location = normalize(location);
        let Some((recorded, found)) = self.moved() else { return location };
        // If the copy is inside the original's directory, locations that are already in the copy are not mapped again.
        if relative_to(found, recorded).is_some() && relative_to(&location, found).is_some() {
            return location;
        }
        match relative_to(&location, recorded) {
            Some(relative_path) => Cow::Owned(join(found, relative_path)),
            None => location,
        }
    }

    fn is_local(&self, resolved: &str) -> bool {
        split_url(resolved).is_none() && !self.registry.has_custom_store(resolved)
    }

    pub(crate) async fn resolve_location(&self, location: &str) -> Result<ResolvedLocation> {
        let location = self.map_location(location);
        if self.is_local(&location) {
            return location_to_path(&location).map(ResolvedLocation::Local);
        }
        self.registry.get_object(&location).await.map(ResolvedLocation::Remote)
    }

    pub(crate) async fn resolve_writable_location(&self, location: &str) -> Result<ResolvedLocation> {
        match self.moved() {
            Some((recorded, found)) => Err(Error::Moved { found: found.into(), recorded: recorded.into() }),
            None => self.resolve_location(location).await,
        }
    }
}
