//! Commits files as another engine would, bypassing the validation in Firn's writer.

use std::error::Error;

use firn_catalog::Table;
use firn_spec::{
    Commit, DataFile, MAIN_BRANCH, ManifestContent, ManifestEntry, ManifestWriter, RefKind, Snapshot,
    SnapshotRef, Update, write_manifest_list,
};

/// Adds a snapshot to `main` with one manifest per group of files. The files of a group must share a partition spec.
pub(crate) async fn add_snapshot(
    table: &Table,
    added: impl IntoIterator<Item = (ManifestContent, Vec<DataFile>)>,
) -> Result<(), Box<dyn Error>> {
    let metadata = table.metadata();
    let storage = table.storage();
    let snapshot_id = fastrand::i64(1..);
    let parent = metadata.current_snapshot().ok_or("the table has no snapshot")?;
    let location = |name: &str| format!("{}/metadata/{name}-{snapshot_id}.avro", metadata.location());
    let mut manifests = table.stored().manifests(parent).await?;
    for (content, files) in added.into_iter().filter(|(_, files)| !files.is_empty()) {
        let mut writer = ManifestWriter::new(metadata, files[0].spec_id, content, snapshot_id)?;
        files.into_iter().try_for_each(|file| writer.push(&ManifestEntry::added(snapshot_id, file)))?;
        let (bytes, manifest) = writer.finish(location(&format!("{content:?}")))?;
        storage.put(&manifest.path, bytes.into()).await?;
        manifests.push(manifest);
    }
    let mut snapshot = Snapshot {
        snapshot_id,
        parent_snapshot_id: Some(parent.snapshot_id),
        sequence_number: metadata.next_sequence_number(),
        timestamp_ms: firn_spec::now_ms().max(metadata.last_updated_ms()),
        manifest_list: Some(location("snap")),
        summary: [("operation".into(), "overwrite".into())].into(),
        schema_id: Some(metadata.current_schema().id()),
        first_row_id: metadata.next_row_id(),
        ..Snapshot::default()
    };
    let list = write_manifest_list(metadata.format_version(), &mut snapshot, &manifests)?;
    storage.put(&location("snap"), list.into()).await?;
    let reference = SnapshotRef::new(RefKind::Branch, snapshot_id);
    let updates = vec![
        Update::AddSnapshot { snapshot },
        Update::SetSnapshotRef { ref_name: MAIN_BRANCH.into(), reference },
    ];
    table.commit(&Commit::new(metadata, updates)).await?;
    Ok(())
}
