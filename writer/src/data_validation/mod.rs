//! Validates existing data against a schema change, such as `SET NOT NULL`.

mod dates;
mod nulls;

use std::collections::BTreeSet;
use std::sync::Arc;

use firn_evolution::{Evolution, Finding, Obligation, ObligationKind};
use firn_io::StoredTable;
use firn_spec::{DataContentType, FieldId, ManifestContent, RefKind, Snapshot};
use foldhash::HashSet;

use self::dates::has_out_of_range_date;
pub(crate) use self::nulls::{extract_field_values, find_column_with_nulls, find_newly_required_fields};
use crate::dropped_columns::{StorageCriterion, collect_subtree_ids, find_stored_fields};
use crate::manifests::{self, MetricsProjection};
use crate::snapshot::has_stale_bounds;
use crate::{Error, Result};

/// Checks the data of `table` against each obligation of `evolution`, and returns one finding for each. Writes
/// nothing, and reads nothing if there is no obligation.
///
/// # Errors
/// If the table's files cannot be read.
pub async fn validate_data(table: &StoredTable, evolution: &Evolution) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for obligation in evolution.obligations() {
        let evolved = StoredTable { metadata: Arc::new(evolution.metadata().clone()), ..table.clone() };
        findings.push(validate_obligation(table, &evolved, obligation).await?);
    }
    Ok(findings)
}

/// `before` has the metadata before the change, and `table` the metadata after it.
async fn validate_obligation(
    before: &StoredTable,
    table: &StoredTable,
    obligation: &Obligation,
) -> Result<Finding> {
    let ids = &obligation.field_ids[..];
    if obligation.kind == ObligationKind::CountFilesWithout {
        let (with_field, total) = count_files_with(table, &ids[..ids.len().min(1)]).await?;
        return Ok(Finding::FilesWithout { missing: total - with_field, total });
    }
    let mut validated_snapshot_ids = HashSet::default();
    for (branch, head) in table.metadata.refs() {
        if head.kind != RefKind::Branch || !validated_snapshot_ids.insert(head.snapshot_id) {
            continue;
        }
        let Some(head) = table.metadata.snapshot(head.snapshot_id) else { continue };
        let is_violated = match obligation.kind {
            ObligationKind::NoNulls => find_column_with_nulls(table, branch, ids, None).await?.is_some(),
            ObligationKind::NoEqualityDeletes => {
                list_equality_field_ids(table, head).await?.iter().any(|key| ids.contains(key))
            }
            ObligationKind::WidenDateBounds => match has_stale_bounds(table, head, ids).await {
                Err(Error::DateOutOfRange { .. }) => true,
                Err(error) => return Err(error),
                Ok(_) => has_out_of_range_date(before, table.metadata.current_schema(), branch, ids).await?,
            },
            ObligationKind::CountFilesWithout => false,
        };
        if is_violated {
            return Ok(Finding::Broken { branch: branch.clone() });
        }
    }
    Ok(Finding::Met)
}

/// The union of the equality field IDs of a snapshot's live equality delete files.
pub(crate) async fn list_equality_field_ids(
    table: &StoredTable,
    snapshot: &Snapshot,
) -> Result<BTreeSet<FieldId>> {
    let mut manifest_files = table.manifests(snapshot).await?;
    manifest_files.retain(|manifest| manifest.content == ManifestContent::Deletes);
    let mut entries = manifests::read_live_entries(table, manifest_files, MetricsProjection::none()).await?;
    entries.retain(|entry| entry.file.content == DataContentType::EqualityDeletes);
    Ok(entries.into_iter().flat_map(|entry| entry.file.equality_ids).collect())
}

/// The number of live data files of `main` that have a column for one of `ids`, and the total number.
async fn count_files_with(table: &StoredTable, ids: &[FieldId]) -> Result<(u64, u64)> {
    let Some(head) = table.metadata.current_snapshot() else { return Ok((0, 0)) };
    let mut manifest_files = table.manifests(head).await?;
    manifest_files.retain(|manifest| manifest.content == ManifestContent::Data);
    let metric_field_ids = ids.iter().flat_map(|id| collect_subtree_ids(&table.metadata, *id)).collect();
    let entries =
        manifests::read_live_entries(table, manifest_files, MetricsProjection::Of(metric_field_ids)).await?;
    let ids_by_file = find_stored_fields(
        table,
        entries.into_iter().map(|entry| entry.file).collect(),
        ids,
        StorageCriterion::Column,
    )
    .await?;
    Ok((ids_by_file.iter().filter(|ids| !ids.is_empty()).count() as u64, ids_by_file.len() as u64))
}
