//! Checks whether a file still stores a field in the type that it had before an invalid promotion.
//!
//! Spark's `CREATE OR REPLACE TABLE` keeps a column's field ID regardless of its new type. The invalid change
//! remains in the schema list, but has no effect once the earlier files have expired.

use arrow::datatypes::{DataType, Field as ArrowField};
use firn_evolution::Violation;
use firn_io::StoredTable;
use firn_reader::read_file_fields;
use firn_spec::arrow::{type_from_arrow, type_to_arrow};
use firn_spec::{DataContentType, DataFile, FieldId, FormatVersion, Type};
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, TryStreamExt, stream};

use crate::manifests::{self, MetricsProjection};
use crate::{CONCURRENT_REQUESTS, Result};

/// Removes from `violations` the invalid promotions of fields that no retained file stores in an incompatible type.
pub(super) async fn retain_effective_violations(
    table: &StoredTable,
    violations: &mut Vec<Violation>,
) -> Result<()> {
    let metadata = &table.metadata;
    let mut unaffected_ids: HashSet<FieldId> =
        violations.iter().filter_map(|violation| violation.retyped_field_id).collect();
    if unaffected_ids.is_empty() {
        return Ok(());
    }
    let read_footer = |file: DataFile| async move { read_file_fields(table, &file).await };
    let files = stream::iter(list_retained_files(table).await?);
    let mut footers = files.map(read_footer).buffer_unordered(CONCURRENT_REQUESTS).boxed();
    while !unaffected_ids.is_empty()
        && let Some(footer) = footers.next().await
    {
        // A file whose footer cannot be read, such as an ORC file, may have any type.
        let Ok(columns) = footer else { return Ok(()) };
        for (id, stored) in columns {
            if unaffected_ids.contains(&id)
                && let Some(field) = metadata.latest_field(id)
                && !is_compatible(&stored, &field.ty, metadata.format_version())
            {
                unaffected_ids.remove(&id);
            }
        }
    }
    violations.retain(|violation| !violation.retyped_field_id.is_some_and(|id| unaffected_ids.contains(&id)));
    Ok(())
}

/// The data and equality delete files of all snapshots, each once.
async fn list_retained_files(table: &StoredTable) -> Result<Vec<DataFile>> {
    let mut distinct_manifests = HashMap::default();
    let mut manifest_lists = manifests::read_manifest_lists(table, table.metadata.snapshots().to_vec());
    while let Some((_, manifest_files)) = manifest_lists.next().await {
        distinct_manifests
            .extend(manifest_files?.into_iter().map(|manifest| (manifest.path.clone(), manifest)));
    }
    let mut files = HashMap::default();
    let mut manifest_entries =
        manifests::read_entries(table, distinct_manifests.into_values().collect(), MetricsProjection::none());
    while let Some((_, entries)) = manifest_entries.try_next().await? {
        for entry in entries {
            if entry.is_live() && entry.file.content != DataContentType::PositionDeletes {
                files.insert(entry.file.path.clone(), entry.file);
            }
        }
    }
    Ok(files.into_values().collect())
}

/// Whether the Arrow type `stored` is `ty`, or can be promoted to `ty` in format version `version`.
fn is_compatible(stored: &DataType, ty: &Type, version: FormatVersion) -> bool {
    if *stored == type_to_arrow(ty) {
        return true;
    }
    if *ty == Type::Variant {
        return matches!(stored, DataType::Struct(fields) if fields.find("metadata").is_some());
    }
    let Ok(stored_type) = type_from_arrow(&ArrowField::new("", stored.clone(), true)) else { return false };
    stored_type.is_same_kind(ty) || stored_type.promotion_version(ty).is_some_and(|needed| needed <= version)
}
