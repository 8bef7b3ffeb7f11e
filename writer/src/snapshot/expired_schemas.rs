//! Recovers the types of partition source columns that no schema of the table has.
//!
//! Spark's `expire_snapshots(clean_expired_metadata => true)` removes old schemas, and keeps the partition specs that
//! files still have. A new manifest for such files must type their values as the old ones do, since Java compares a
//! delete file's partition with its data file's. The old manifests' headers have the schemas.

use std::collections::BTreeMap;
use std::sync::Arc;

use firn_io::StoredTable;
use firn_spec::{ManifestFile, TableMetadata, Transform, read_manifest_schema};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{CONCURRENT_REQUESTS, Error, Result};

/// The IDs of the specs that have a source column which no schema has.
pub(super) fn find_specs_without_source(table: &TableMetadata) -> Vec<i32> {
    let mut spec_ids = Vec::new();
    for spec in table.specs() {
        let mut fields = spec.fields.iter().filter(|field| field.transform != Transform::Void);
        if fields.any(|field| table.latest_field(field.source_id).is_none()) {
            spec_ids.push(spec.spec_id);
        }
    }
    spec_ids
}

/// The table's metadata with the schemas that `manifests` were written with.
pub(super) async fn recover_schemas(
    table: &StoredTable,
    manifests: Vec<ManifestFile>,
) -> Result<Arc<TableMetadata>> {
    let read_schema = |manifest: ManifestFile| async move {
        Ok::<_, Error>(read_manifest_schema(&table.storage.read_immutable(&manifest.path).await?)?)
    };
    let mut reads = stream::iter(manifests).map(read_schema).buffered(CONCURRENT_REQUESTS).boxed();
    // In the order of their IDs, so that a promoted column has its widest type.
    let mut schemas = BTreeMap::new();
    while let Some(schema) = reads.try_next().await? {
        schemas.extend(schema.map(|schema| (schema.id(), schema)));
    }
    Ok(Arc::new(table.metadata.with_expired_schemas(schemas.into_values().collect())))
}
