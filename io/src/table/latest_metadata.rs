//! Finding the latest metadata file in a table's directory.

use futures::future::join;

use super::metadata_file_name::SUFFIXES;
use crate::error::ignore_not_found;
use crate::{Error, MetadataFileName, Result, Storage, StoredTable};

/// A concurrent commit can delete a version between the listing and the read.
const MAX_LISTING_ATTEMPTS: usize = 8;

/// Lists a local directory, which is cheap and never stale. For an object store the version hint is tried first,
/// because a listing may take many requests or be denied.
pub(super) async fn load_latest(storage: &Storage, directory: &str) -> Result<StoredTable> {
    if storage.local_path(directory).is_none()
        && let Some(table) = load_by_hint(storage, directory).await?
    {
        return Ok(table);
    }
    load_by_listing(storage, directory).await
}

/// Loads the version in the hint, if it exists and has no successor.
async fn load_by_hint(storage: &Storage, directory: &str) -> Result<Option<StoredTable>> {
    let Some(version) = storage.read_version_hint(directory).await? else { return Ok(None) };
    let hinted_location = format!("{directory}/metadata/v{version}{}", SUFFIXES[0]);
    let (table, has_successor) = join(
        StoredTable::read(storage.clone(), &hinted_location),
        storage.version_exists(directory, version + 1),
    )
    .await;
    if has_successor? { Ok(None) } else { ignore_not_found(table) }
}

pub(super) async fn load_by_listing(storage: &Storage, directory: &str) -> Result<StoredTable> {
    for _ in 1..MAX_LISTING_ATTEMPTS {
        match list_and_read_latest(storage, directory).await {
            Err(Error::NotFound(_)) => {}
            // A long local listing can miss every version if concurrent commits replace them while it runs. The hint
            // shows that a table exists.
            Err(Error::NotATable(_))
                if storage.local_path(directory).is_some()
                    && storage.read_hint_text(directory).await?.is_some() => {}
            result => return result,
        }
    }
    list_and_read_latest(storage, directory).await
}

async fn list_and_read_latest(storage: &Storage, directory: &str) -> Result<StoredTable> {
    let files = storage.list_metadata_files(directory).await?;
    let find_highest_files = |has_catalog_name: bool| {
        let candidates = || {
            files
                .iter()
                .filter(move |(name, _)| matches!(name, MetadataFileName::Catalog(_)) == has_catalog_name)
        };
        let highest_name = candidates().next_back().map(|(name, _)| *name);
        candidates()
            .filter(|(name, _)| Some(*name) == highest_name)
            .map(|(_, file)| file.as_str())
            .collect::<Vec<_>>()
    };
    let directory_files = find_highest_files(false);
    let directory_version = match directory_files[..] {
        [] => None,
        [file] => Some(StoredTable::read(storage.clone(), file).await?),
        _ => {
            let build_ambiguous_error =
                || Error::AmbiguousVersion(directory_files.iter().map(ToString::to_string).collect());
            let file = find_hinted_file(storage, directory, &directory_files)
                .await?
                .ok_or_else(build_ambiguous_error)?;
            Some(StoredTable::read(storage.clone(), file).await?)
        }
    };
    let catalog_files = find_highest_files(true);
    let Some(last_catalog_file) = catalog_files.last() else {
        return directory_version.ok_or_else(|| Error::NotATable(directory.into()));
    };
    let hinted_file = find_hinted_file(storage, directory, &catalog_files).await?;
    let catalog_version =
        StoredTable::read(storage.clone(), hinted_file.unwrap_or(last_catalog_file)).await?;
    match directory_version {
        // The table was registered from a directory catalog in another catalog, or the reverse, so the later version
        // wins. Equal timestamps mean that `vN` is a copy of the catalog's file.
        Some(table) if table.metadata.last_updated_ms() > catalog_version.metadata.last_updated_ms() => {
            Ok(table)
        }
        _ if hinted_file.is_some() => Ok(catalog_version),
        // A commit that fails at the catalog leaves a file that cannot be distinguished from a committed one.
        _ => Err(Error::ManagedByCatalog {
            directory: directory.into(),
            newest_file: catalog_version.metadata_location,
        }),
    }
}

/// Returns the element of `files` that the version hint names, with or without its suffix.
async fn find_hinted_file<'a>(
    storage: &Storage,
    directory: &str,
    files: &[&'a str],
) -> Result<Option<&'a str>> {
    let hint = storage.read_hint_text(directory).await?.unwrap_or_default();
    let is_hinted =
        |file: &&str| ["", SUFFIXES[0]].iter().any(|suffix| file.ends_with(&format!("/{hint}{suffix}")));
    Ok(files.iter().copied().find(is_hinted))
}
