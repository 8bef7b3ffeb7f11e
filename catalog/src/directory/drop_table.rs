//! Dropping a table from the directory catalog.
//!
//! A table exists while its directory contains a `vN.metadata.json` file, so step 3 of [`purge`] is not one atomic
//! operation. **Invariant:** at every moment the directory has either the complete current version or no version.
//!
//! 1. **Collect the files**, except `vN.metadata.json` and the version hint. A new table in this directory would reuse
//!    those names, so they must not be deleted after step 3.
//! 2. **Delete the earlier versions, oldest first, and the hint.** If the current version went first, an interruption
//!    would roll the table back. The commit protocol also depends on this order.
//! 3. **Delete the current version.** This drops the table.
//! 4. **Look for a version of the same table.** If a concurrent commit created one, repeat from step 1 with it.
//! 5. **Delete the collected files.**

use firn_io::{MetadataFileName, StoredTable, VERSION_HINT};

use super::check_writable;
use crate::purge::{self, PurgeScope};
use crate::{Error, Result, TableName};

pub(super) async fn purge_table(name: &TableName, mut table: StoredTable) -> Result<()> {
    let mut files_to_delete = Vec::new();
    loop {
        let (directory, version) = check_writable(&table)?;
        let storage = &table.storage;
        let metadata_directory = storage.canonical(&format!("{directory}/metadata"));
        let hint_location = format!("{directory}/metadata/{VERSION_HINT}");

        let mut files = purge::collect_files_in_scope(&table, PurgeScope::Directory).await?;
        let mut earlier_versions = storage.list_metadata_files(directory).await?;
        earlier_versions.retain(|(file_name, file)| match file_name {
            MetadataFileName::Directory(file_version) => *file_version < version,
            MetadataFileName::Catalog(_) => files.contains(&storage.canonical(file)),
        });
        files.retain(|file| match file.rsplit_once('/') {
            Some((parent, file_name)) => parent != metadata_directory || !is_reusable_name(file_name),
            None => true,
        });
        files_to_delete.extend(files.into_locations());

        for (_, file) in &earlier_versions {
            storage.delete(file).await?;
        }
        storage.delete(&hint_location).await?;
        if let Err(error) = storage.delete(&table.metadata_location).await
            && storage.exists(&table.metadata_location).await.unwrap_or(true)
        {
            // A failed request to an object store may still be applied.
            let is_local = storage.local_path(directory).is_some();
            return Err(if is_local { error.into() } else { Error::commit_state_unknown(error) });
        }
        match StoredTable::open_latest(storage, directory).await {
            Ok(newer) if newer.metadata.uuid() == table.metadata.uuid() => table = newer,
            Ok(_) | Err(firn_io::Error::NotATable(_)) => {
                return purge::delete_files(name, &table, files_to_delete).await;
            }
            Err(error) => return Err(Error::commit_state_unknown(error)),
        }
    }
}

/// Whether a new table in the same directory would write a file of this name.
fn is_reusable_name(file_name: &str) -> bool {
    file_name == VERSION_HINT
        || matches!(MetadataFileName::parse(file_name), Some(MetadataFileName::Directory(_)))
}
