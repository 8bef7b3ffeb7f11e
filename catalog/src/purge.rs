//! Deleting the files of a dropped table.
//!
//! **Invariant:** a purge deletes no file that belongs to another table, and no file of a table that is still in its
//! catalog. An interrupted purge leaves orphan files, never a table with missing files.
//!
//! 1. **Check that the files are not shared.** `gc.enabled=false` declares that they may be. A `vN.metadata.json` file
//!    shows that the table was registered from a directory catalog, which still has it.
//! 2. **Collect the files**, by the protocol of [`cleanup`](crate::cleanup), while the table is still in the catalog.
//!    After the drop a new table may reuse the location, and a listing would include its files.
//! 3. **Remove the table from the catalog, only if it is still at the version of step 2.** Otherwise start again: a
//!    concurrent commit has added files, or the name belongs to a new table.
//! 4. **Delete the files**, and then the empty directories. This is last because it is neither atomic nor reversible.
//!
//! [`collect_files`] is steps 1 and 2, the catalog implements step 3, and [`delete_files`] is step 4.

use firn_io::{MetadataFileName, StoredTable};
use firn_spec::TableProperties;

use crate::cleanup::{DeletionScope, FileSet, OnUnreadable};
use crate::{Error, Result, TableName};

/// Which files a purge deletes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PurgeScope {
    /// The files that the table's metadata references.
    ReachableFiles,
    /// Those, and every other file under the table's location unless another table shares it.
    Directory,
}

/// Returns the files that purging `table` may delete. Call it before removing the table from the catalog.
///
/// It cannot detect that the catalog has the same table under another name. A catalog that can register tables must
/// check that the result contains the metadata file of no other table.
///
/// # Errors
/// [`Error::ReadOnly`] if the table's files may be shared.
pub async fn collect_files(name: &TableName, table: &StoredTable) -> Result<FileSet> {
    check_exclusive_ownership(name, table).await?;
    collect_files_in_scope(table, PurgeScope::ReachableFiles).await
}

/// Deletes `files`, and then the table's empty directories. Call it after removing the table from the catalog.
///
/// # Errors
/// [`Error::DroppedWithFilesLeft`].
pub async fn delete_files(name: &TableName, table: &StoredTable, files: Vec<String>) -> Result<()> {
    let storage = &table.storage;
    let location = table.metadata.location();
    let convert_error = |cause| Error::DroppedWithFilesLeft {
        name: name.clone(),
        location: location.into(),
        cause: Box::new(cause),
    };
    let owns_location = storage.is_within(&table.metadata_location, &format!("{location}/metadata"));
    storage.delete_all(files).await.map_err(convert_error)?;
    if owns_location {
        storage.remove_empty_directories(location).await.map_err(convert_error)?;
    }
    Ok(())
}

fn check_gc_enabled(table: &StoredTable) -> Result<()> {
    if table.metadata.property_or_default(TableProperties::GC_ENABLED)? {
        return Ok(());
    }
    Err(Error::ReadOnly(
        "the table has gc.enabled=false, so other tables may share its files; unset that property to purge it".into(),
    ))
}

/// Step 1, for any catalog other than the directory catalog.
pub(crate) async fn check_exclusive_ownership(name: &TableName, table: &StoredTable) -> Result<()> {
    check_gc_enabled(table)?;
    let files: Vec<_> = match table.storage.list_metadata_files(table.metadata.location()).await {
        Ok(listing) => listing.into_iter().map(|(_, file)| file).collect(),
        // The client of a REST catalog may have no access to the storage.
        Err(_) => table.metadata.metadata_log().iter().map(|entry| entry.metadata_file.clone()).collect(),
    };
    let is_directory_version =
        |file: &&String| matches!(MetadataFileName::parse(file), Some(MetadataFileName::Directory(_)));
    match files.iter().chain([&table.metadata_location]).rfind(is_directory_version) {
        None => Ok(()),
        Some(file) => Err(Error::ReadOnly(format!(
            "{file} belongs to a directory catalog, so purging {name} would destroy that catalog's table; \
             drop it without PURGE"
        ))),
    }
}

/// Step 2. Missing and corrupt manifests are skipped, so that a corrupt table can be dropped.
pub(crate) async fn collect_files_in_scope(table: &StoredTable, purge_scope: PurgeScope) -> Result<FileSet> {
    let storage = &table.storage;
    let location = table.metadata.location();
    check_gc_enabled(table)?;
    storage.check_delete_enabled(location).await?;
    let listing = match purge_scope {
        PurgeScope::Directory => Some(storage.list(location).await?),
        PurgeScope::ReachableFiles => None,
    };
    let mut scope = DeletionScope::load(table, listing.as_deref()).await?;
    if purge_scope == PurgeScope::ReachableFiles {
        scope.adopt_failed_commits();
    }

    let mut candidates = FileSet::default();
    candidates.add_table(table, &FileSet::default(), OnUnreadable::SkipCorrupt).await?;
    for file in scope.metadata_files() {
        candidates.add(storage, file);
    }
    if scope.find_foreign_metadata().is_none() {
        for file in listing.iter().flatten() {
            candidates.add(storage, &file.location);
        }
    }

    let mut used_by_other_tables = FileSet::default();
    scope.add_colocated_tables(&mut used_by_other_tables).await?;
    candidates.subtract(&used_by_other_tables);
    scope.retain_deletable(&mut candidates).await?;
    Ok(candidates)
}
