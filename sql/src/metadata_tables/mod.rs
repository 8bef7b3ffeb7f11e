//! Metadata tables such as `t.snapshots`, with the same columns as in Spark.

mod files;
mod history;
mod record_table;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use firn_io::StoredTable;
use firn_spec::{DataContentType, TableVersion};
use futures::{StreamExt, TryStreamExt};

use crate::Result;

const CONCURRENT_MANIFESTS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum MetadataTableType {
    Snapshots,
    History,
    Refs,
    MetadataLog,
    Properties,
    Manifests,
    Files,
    DataFiles,
    DeleteFiles,
    Partitions,
}

const NAMES: [(MetadataTableType, &str); 10] = [
    (MetadataTableType::Snapshots, "snapshots"),
    (MetadataTableType::History, "history"),
    (MetadataTableType::Refs, "refs"),
    (MetadataTableType::MetadataLog, "metadata_log_entries"),
    (MetadataTableType::Properties, "properties"),
    (MetadataTableType::Manifests, "manifests"),
    (MetadataTableType::Files, "files"),
    (MetadataTableType::DataFiles, "data_files"),
    (MetadataTableType::DeleteFiles, "delete_files"),
    (MetadataTableType::Partitions, "partitions"),
];

impl MetadataTableType {
    pub(crate) fn from_name(text: &str) -> Option<Self> {
        NAMES.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text)).map(|(kind, _)| kind)
    }

    pub(crate) fn names() -> [&'static str; NAMES.len()] {
        NAMES.map(|(_, name)| name)
    }

    pub(crate) fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// Whether the table describes one snapshot, and so supports time travel.
    pub(crate) fn supports_time_travel(self) -> bool {
        self as usize >= Self::Manifests as usize
    }
}

pub(crate) async fn load_metadata_table(
    kind: MetadataTableType,
    table: &StoredTable,
    version: &TableVersion,
) -> Result<Arc<dyn TableProvider>> {
    let metadata = &table.metadata;
    let manifests = match &version.snapshot {
        Some(snapshot) if kind.supports_time_travel() => table.manifests(snapshot).await?,
        _ => Vec::new(),
    };
    Ok(match kind {
        MetadataTableType::Snapshots => history::build_snapshots(metadata),
        MetadataTableType::History => history::build_history(metadata),
        MetadataTableType::Refs => history::build_refs(metadata),
        MetadataTableType::MetadataLog => history::build_metadata_log(table),
        MetadataTableType::Properties => history::build_properties(metadata),
        MetadataTableType::Manifests => files::build_manifests(manifests),
        MetadataTableType::Files
        | MetadataTableType::DataFiles
        | MetadataTableType::DeleteFiles
        | MetadataTableType::Partitions => {
            let reads = futures::stream::iter(&manifests).map(|manifest| table.entries(manifest));
            let mut entries: Vec<_> = reads.buffered(CONCURRENT_MANIFESTS).try_concat().await?;
            let excluding_kind = |content| {
                if content == DataContentType::Data {
                    MetadataTableType::DeleteFiles
                } else {
                    MetadataTableType::DataFiles
                }
            };
            entries.retain(|entry| entry.is_live() && kind != excluding_kind(entry.file.content));
            match kind {
                MetadataTableType::Partitions => files::build_partitions(metadata, &version.schema, &entries),
                _ => files::build_files(metadata, &version.schema, entries),
            }
        }
    })
}
