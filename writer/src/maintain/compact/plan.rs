//! The planning phase of a compaction.

use std::sync::Arc;

use firn_catalog::Table;
use firn_io::StoredTable;
use firn_reader::{Scan, ScanPlan, ScanRecipe, ScanTask};
use firn_spec::{
    DataFile, FieldId, MAIN_BRANCH, ManifestContent, ManifestEntry, ManifestFile, Operation, Predicate,
    Schema, TableProperties, Uuid,
};
use serde::{Deserialize, Serialize};

use super::CompactOptions;
use super::file_groups::select_file_groups;
use crate::dropped_columns::list_dropped_fields;
use crate::manifests::{self, MetricsProjection};
use crate::row_delta::RewriteSchema;
use crate::snapshot::get_manifest_target_size;
use crate::{Result, Transaction};

/// The tasks of a compaction, and the table version that its commit is validated against.
///
/// It cannot be cloned or serialized, so that it is committed at most once: a second commit of the same results
/// would fail validation and delete files that the table references.
#[derive(Debug)]
pub struct CompactionPlan {
    pub(super) id: Uuid,
    pub(super) table: Table,
    pub(super) options: CompactOptions,
    pub(super) tasks: Vec<CompactionTask>,
    /// `None` if the branch has no snapshot.
    pub(super) snapshot: Option<PlannedSnapshot>,
}

/// What the commit needs to know about the snapshot that was planned.
#[derive(Debug)]
pub(super) struct PlannedSnapshot {
    pub(super) sequence_number: i64,
    /// All live data files, including those that the filter excludes, with the deletes that apply to each.
    pub(super) scan: ScanPlan,
    pub(super) delete_entries: Vec<ManifestEntry>,
    /// The files to rewrite. Task `n` rewrites group `n`.
    pub(super) file_groups: Vec<Arc<[ScanTask]>>,
    pub(super) purged_field_ids: Vec<FieldId>,
    pub(super) has_many_small_manifests: bool,
}

/// A group of data files that are rewritten together, normally those of one partition.
///
/// The serialized form contains no credentials, and is valid only between processes with the same Firn version.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct CompactionTask {
    pub(super) plan_id: Uuid,
    pub(super) index: usize,
    pub(super) rewrite: Arc<RewriteSettings>,
    pub(super) files: Arc<[ScanTask]>,
}

/// How the tasks of one plan read and write their rows.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct RewriteSettings {
    pub(super) table_uuid: Option<Uuid>,
    pub(super) recipe: ScanRecipe,
    /// The schema of the new files, with row lineage columns and preserved dropped columns.
    pub(super) schema: Arc<Schema>,
    pub(super) spec_id: i32,
    pub(super) target_file_size: u64,
}

impl CompactionPlan {
    /// The tasks to pass to [`execute_compaction`](super::execute_compaction). They are independent of each other.
    /// A dry run has none.
    pub fn tasks(&self) -> &[CompactionTask] {
        &self.tasks
    }
}

impl CompactionTask {
    /// The index of this task in [`CompactionPlan::tasks`].
    pub fn index(&self) -> usize {
        self.index
    }

    /// The data files that this task reads and replaces.
    pub fn input_files(&self) -> impl Iterator<Item = &DataFile> {
        self.files.iter().map(|task| &task.file)
    }
}

/// Selects the files that [`compact`](super::compact) would rewrite, and groups them into tasks. Writes nothing.
///
/// # Errors
/// If the table is read-only, the branch does not exist, or a manifest or a footer cannot be read.
#[tracing::instrument(level = "debug", skip_all)]
pub async fn plan_compaction(table: &Table, options: &CompactOptions) -> Result<CompactionPlan> {
    // Fails before any work is done if the branch cannot be written to.
    let at = start_transaction(table, options).new_snapshot(Operation::Replace)?.at;
    let stored = table.stored();
    let metadata = &stored.metadata;
    let mut plan = CompactionPlan {
        id: Uuid::new_v4(),
        table: table.clone(),
        options: options.clone(),
        tasks: Vec::new(),
        snapshot: None,
    };
    let Some(head) = metadata.version_at(&at)?.snapshot else { return Ok(plan) };
    let target_file_size = match options.target_file_size {
        Some(size) => size,
        None => metadata.property_or_default(TableProperties::WRITE_TARGET_FILE_SIZE_BYTES)?,
    };

    // The scan ignores the filter, because the commit must know which deletes still apply to the other files.
    let dropped_field_ids = list_dropped_fields(metadata);
    let mut schema = RewriteSchema::without_dropped_fields(metadata);
    let mut scan = Scan::new(stored).at(at.clone()).project(schema.schema().clone());
    if !dropped_field_ids.is_empty() || options.filter != Predicate::Always {
        scan = scan.with_all_metrics();
    }
    let scan = scan.plan().await?;
    let purged_field_ids = if options.purge_dropped { dropped_field_ids } else { Vec::new() };
    let file_groups =
        select_file_groups(stored, &scan, &options.filter, target_file_size, &purged_field_ids).await?;
    let file_groups: Vec<Arc<[ScanTask]>> = file_groups.into_iter().map(Arc::from).collect();

    if !options.dry_run {
        if !options.purge_dropped {
            let files: Vec<_> =
                file_groups.iter().flat_map(|group| group.iter()).map(|task| &task.file).collect();
            schema = RewriteSchema::for_files(stored, files.into_iter()).await?;
        }
        let recipe = if schema.has_dropped_fields() {
            Scan::new(stored).at(at).project(schema.schema().clone()).plan().await?.recipe().clone()
        } else {
            scan.recipe().clone()
        };
        let rewrite = Arc::new(RewriteSettings {
            table_uuid: metadata.uuid(),
            recipe,
            schema: Arc::new(schema.schema().clone()),
            spec_id: metadata.default_spec().spec_id,
            target_file_size,
        });
        for (index, files) in file_groups.iter().enumerate() {
            plan.tasks.push(CompactionTask {
                plan_id: plan.id,
                index,
                rewrite: rewrite.clone(),
                files: files.clone(),
            });
        }
    }

    let mut manifest_files = stored.manifests(&head).await?;
    let has_many_small_manifests = has_many_small_manifests(stored, &manifest_files)?;
    manifest_files.retain(|manifest| manifest.content == ManifestContent::Deletes);
    let delete_entries =
        manifests::read_live_entries(stored, manifest_files, MetricsProjection::none()).await?;
    plan.snapshot = Some(PlannedSnapshot {
        sequence_number: head.sequence_number,
        scan,
        delete_entries,
        file_groups,
        purged_field_ids,
        has_many_small_manifests,
    });
    Ok(plan)
}

pub(super) fn start_transaction(table: &Table, options: &CompactOptions) -> Transaction {
    Transaction::new(table).on_branch(options.branch.as_deref().unwrap_or(MAIN_BRANCH))
}

/// Whether merging manifests justifies a commit even if no data file is rewritten.
fn has_many_small_manifests(table: &StoredTable, manifests: &[ManifestFile]) -> Result<bool> {
    const MIN_MANIFEST_COUNT: usize = 10;
    let spec_id = table.metadata.default_spec().spec_id;
    let max_length = (get_manifest_target_size(&table.metadata)? / 8) as i64;
    let is_small = |manifest: &&ManifestFile| manifest.spec_id == spec_id && manifest.length < max_length;
    Ok(manifests.iter().filter(is_small).count() >= MIN_MANIFEST_COUNT)
}
