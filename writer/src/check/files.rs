//! Checks that the files of each snapshot exist, have their recorded size and are listed once.

use firn_io::StoredTable;
use firn_spec::{DataContentType, DataFile, ManifestFile, Warning, WarningKind};
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, stream};

use super::{CheckReport, Problem};
use crate::manifests::{self, MetricsProjection};
use crate::{CONCURRENT_REQUESTS, Error, Result};

/// The newest snapshot that references a file, and the file's recorded size.
struct FileReference {
    snapshot_id: i64,
    size: Option<i64>,
}

pub(super) async fn check_files(table: &StoredTable, report: &mut CheckReport) -> Result<()> {
    let metadata = &table.metadata;
    let mut distinct_manifests = HashMap::<String, (ManifestFile, i64)>::default();
    let mut heads = Vec::new();
    let mut manifest_lists =
        manifests::read_manifest_lists(table, metadata.snapshots().iter().rev().cloned().collect());
    while let Some((snapshot, manifest_files)) = manifest_lists.next().await {
        let id = snapshot.snapshot_id;
        let list_location = snapshot.manifest_list.as_ref().unwrap_or(&table.metadata_location);
        let Some(manifest_files) = report_if_corrupt(manifest_files, list_location, id, report)? else {
            continue;
        };
        if metadata.refs().values().any(|reference| reference.snapshot_id == id) {
            heads.push((id, manifest_files.clone()));
        }
        for manifest in manifest_files {
            if !distinct_manifests.contains_key(&manifest.path) {
                distinct_manifests.insert(manifest.path.clone(), (manifest, id));
            }
        }
    }
    report.manifests = distinct_manifests.len();

    let mut newest_first: Vec<_> = distinct_manifests.into_values().collect();
    newest_first.sort_by_key(|(_, id)| metadata.snapshot(*id).map(|snapshot| -snapshot.timestamp_ms));
    let mut manifest_entries = manifests::read_entries(
        table,
        newest_first.iter().map(|(manifest, _)| manifest.clone()).collect(),
        MetricsProjection::none(),
    );
    let mut files = HashMap::<String, FileReference>::default();
    let mut readable = HashSet::default();
    for (manifest, snapshot_id) in newest_first {
        let Some(entries) = manifest_entries.next().await else { break };
        let Some((_, entries)) = report_if_corrupt(entries, &manifest.path, snapshot_id, report)? else {
            continue;
        };
        readable.insert(manifest.path);
        for entry in entries.into_iter().filter(|entry| entry.is_live()) {
            files
                .entry(entry.file.path)
                .or_insert(FileReference { snapshot_id, size: Some(entry.file.file_size_in_bytes) });
        }
    }
    report.files = files.len();
    let statistics = metadata.statistics_files();
    files.extend(statistics.map(|file| {
        (file.statistics_path.clone(), FileReference { snapshot_id: file.snapshot_id, size: None })
    }));
    check_existence(table, files, report).await?;

    for (snapshot_id, mut manifest_files) in heads {
        manifest_files.retain(|manifest| readable.contains(&manifest.path));
        let entries = manifests::read_live_entries(table, manifest_files, MetricsProjection::none()).await?;
        check_duplicates(entries.iter().map(|entry| &entry.file), snapshot_id, report);
    }
    Ok(())
}

/// Adds a problem to `report` and returns `None` if `file` is missing or corrupt. Other storage errors are
/// returned.
fn report_if_corrupt<T>(
    result: Result<T>,
    file: &str,
    snapshot_id: i64,
    report: &mut CheckReport,
) -> Result<Option<T>> {
    let problem = match result {
        Ok(contents) => return Ok(Some(contents)),
        Err(error) if error.is_not_found() => Problem::in_file(
            "missing-file",
            file,
            format!("snapshot {snapshot_id} needs it, and it does not exist"),
        ),
        Err(error) if error.is_corruption() => Problem::in_file("unreadable-file", file, error.to_string()),
        Err(error) => return Err(error),
    };
    report.problems.push(problem);
    Ok(None)
}

async fn check_existence(
    table: &StoredTable,
    files: HashMap<String, FileReference>,
    report: &mut CheckReport,
) -> Result<()> {
    let read_size = |(path, reference): (String, FileReference)| async move {
        (table.storage.size(&path).await, path, reference)
    };
    let mut sizes = stream::iter(files).map(read_size).buffer_unordered(CONCURRENT_REQUESTS).boxed();
    let mut wrong_size_paths = Vec::new();
    while let Some((size, path, reference)) = sizes.next().await {
        let size = report_if_corrupt(size.map_err(Error::from), &path, reference.snapshot_id, report)?;
        let Some((size, recorded)) =
            size.map(u64::cast_signed).zip(reference.size).filter(|(actual, recorded)| actual != recorded)
        else {
            continue;
        };
        if has_footer_magic(table, &path).await? {
            wrong_size_paths.push(path);
        } else {
            let message = format!("it has {size} bytes instead of {recorded}, and no footer");
            report.problems.push(Problem::in_file("truncated-file", &path, message));
        }
    }
    report.warnings.extend(wrong_size_paths.iter().min().map(|first| {
        Warning::new(
            WarningKind::Metadata,
            format!(
                "the recorded size is wrong for {} of the files, such as {first}; some engines fail on that",
                wrong_size_paths.len()
            ),
        )
    }));
    Ok(())
}

/// Whether a Parquet or Puffin file ends with its magic number. Avro and ORC files are assumed to be complete.
async fn has_footer_magic(table: &StoredTable, path: &str) -> Result<bool> {
    let (tail, _) = table.storage.read_tail(path, None, 4).await?;
    Ok(path.ends_with(".avro")
        || path.ends_with(".orc")
        || [&b"PAR1"[..], b"PARE", b"PFA1"].contains(&&tail[..]))
}

fn check_duplicates<'a>(
    files: impl Iterator<Item = &'a DataFile>,
    snapshot_id: i64,
    report: &mut CheckReport,
) {
    let mut data_paths = HashSet::default();
    let mut paths_with_vector = HashSet::default();
    for file in files {
        let target = file.referenced_data_file.as_ref().filter(|_| file.is_deletion_vector());
        if file.content == DataContentType::Data && !data_paths.insert(&file.path) {
            let message = format!("snapshot {snapshot_id} lists it more than once, which repeats its rows");
            report.problems.push(Problem::in_file("repeated-file", &file.path, message));
        } else if let Some(target) = target.filter(|target| !paths_with_vector.insert(*target)) {
            let message = format!("snapshot {snapshot_id} has more than one deletion vector for it");
            report.problems.push(Problem::in_file("repeated-deletion-vector", target, message));
        }
    }
}
