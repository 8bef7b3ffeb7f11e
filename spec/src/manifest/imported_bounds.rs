//! Timestamp bounds that Java recorded in the wrong unit.
//!
//! Spark's `add_files`, `snapshot` and `migrate` copy a Parquet file's minimum and maximum into the manifest without
//! converting them, so a file in milliseconds or nanoseconds gets bounds that are off by a factor of 1000. The entry
//! does not record the file's unit. Such bounds are recognized by their magnitude, and discarded.

use std::ops::Range;

use crate::{DataFile, FieldId, NameMapping, TableMetadata};

/// The plausible distance of a bound from the epoch, in seconds: 1978 to 2200. Any time up to the year 9999 is below
/// this range when divided by 1000, and any time after March 1970 is above it when multiplied by 1000.
const PLAUSIBLE_SECONDS: Range<u64> = 254_000_000..7_258_000_000;

/// The timestamp fields of a table that may have imported files, each with its ticks per second.
pub(super) struct ImportedBounds(Vec<(FieldId, u64)>);

impl ImportedBounds {
    pub(super) fn new(table: &TableMetadata) -> Self {
        let mut fields = Vec::new();
        // Every import sets a name mapping.
        if table.properties().contains_key(NameMapping::PROPERTY) {
            for field in table.field_definitions() {
                fields.extend(field.ty.ticks_per_second().map(|ticks| (field.id, ticks.unsigned_abs())));
            }
        }
        fields.sort_unstable();
        fields.dedup();
        Self(fields)
    }

    /// Removes the timestamp bounds of `file` that may be in another unit than their column's.
    pub(super) fn discard_invalid_bounds(&self, file: &mut DataFile) {
        // Writers record split offsets, and an import does not.
        if self.0.is_empty() || !file.split_offsets.is_empty() {
            return;
        }
        for column in &mut file.metrics {
            let Ok(index) = self.0.binary_search_by_key(&column.field_id, |(id, _)| *id) else { continue };
            let bounds = column.lower_bound.iter().chain(&column.upper_bound);
            let Some(magnitude) = bounds.filter_map(|bound| decode_magnitude(bound)).max() else { continue };
            if !PLAUSIBLE_SECONDS.contains(&(magnitude / self.0[index].1)) {
                column.lower_bound = None;
                column.upper_bound = None;
            }
        }
    }
}

/// Returns the absolute value of an eight-byte bound, or `None` for the four-byte bound of a promoted date.
fn decode_magnitude(bound: &[u8]) -> Option<u64> {
    Some(i64::from_le_bytes(bound.try_into().ok()?).unsigned_abs())
}
