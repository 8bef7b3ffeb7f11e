//! Applies position and equality deletes to the rows of one data file.

mod equality_set;
mod integer_keys;

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use firn_spec::RoaringTreemap;

pub(crate) use self::equality_set::EqualityDeleteSet;
use crate::Result;

/// The deletes that apply to one data file.
#[derive(Default)]
pub(crate) struct DeleteFilter {
    pub(crate) positions: Vec<Arc<RoaringTreemap>>,
    pub(crate) equality_sets: Vec<Arc<EqualityDeleteSet>>,
}

impl DeleteFilter {
    /// Returns a mask of the `row_count` rows from `first_row` that no position delete removes, or `None` if the file
    /// has no position deletes.
    pub(crate) fn apply_position_deletes(&self, first_row: u64, row_count: usize) -> Option<BooleanBuffer> {
        if self.positions.is_empty() || row_count == 0 {
            return None;
        }
        let mut live = vec![u8::MAX; row_count.div_ceil(8)];
        let last_row = first_row.saturating_add(row_count as u64 - 1);
        // Each bitmap holds the low 32 bits of the positions that share `high_bits`.
        for (high_bits, bitmap) in self.positions.iter().flat_map(|positions| positions.bitmaps()) {
            let base = u64::from(high_bits) << 32;
            let Ok(start) = u32::try_from(first_row.saturating_sub(base)) else { continue };
            let Some(end) = last_row.checked_sub(base) else { continue };
            let mut deleted = bitmap.range(start..=end.try_into().unwrap_or(u32::MAX));
            let mut buffer = [0; 256];
            while let block @ [_, ..] = deleted.next_many(&mut buffer) {
                for row in block.iter().map(|low_bits| (base + u64::from(*low_bits) - first_row) as usize) {
                    live[row / 8] &= !(1 << (row % 8));
                }
            }
        }
        Some(BooleanBuffer::new(live.into(), 0, row_count))
    }

    /// The indices of the equality columns in `ScanRecipe::columns`.
    pub(crate) fn key_columns(&self) -> impl Iterator<Item = usize> {
        self.equality_sets.iter().flat_map(|keys| keys.columns.iter().copied())
    }

    /// Clears the rows of the mask `live` whose keys were deleted after `sequence_number`. `None` means all rows.
    pub(crate) fn apply_equality_deletes(
        &self,
        mut live: Option<BooleanBuffer>,
        sequence_number: i64,
        read_column: &dyn Fn(usize) -> Result<ArrayRef>,
    ) -> Result<Option<BooleanBuffer>> {
        for keys in &self.equality_sets {
            let columns =
                keys.columns.iter().map(|column| read_column(*column)).collect::<Result<Vec<_>>>()?;
            let not_deleted = keys.find_live_rows(&columns, sequence_number)?;
            live = Some(live.map_or_else(|| not_deleted.clone(), |live| &live & &not_deleted));
        }
        Ok(live)
    }
}
