//! Groups the rows of one batch with few distinct keys, and computes per-group sums.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

const MAX_GROUPS: usize = 128;
/// Consecutive rows add to different accumulators of their group, which breaks the dependency chain between
/// additions.
const LANES: usize = 4;

/// Keys are compared by their bits, so one key may have several groups: a long string at two buffer offsets, or `0.0`
/// and `-0.0`. That is correct for a partial aggregate, whose output the final aggregate merges.
pub(super) struct BatchGroups {
    pub(super) group_ids: Vec<u8>,
    pub(super) first_rows: Vec<u64>,
}

impl BatchGroups {
    /// Returns `None` if there are more than [`MAX_GROUPS`] groups, or if a key has no fixed width.
    pub(super) fn from_keys(keys: &[ArrayRef], rows: usize) -> Option<Self> {
        let mut groups = Self { group_ids: vec![0; rows], first_rows: vec![0] };
        let bytes = |bits: &BooleanBuffer| bits.iter().map(u8::from).collect::<Vec<_>>();
        for key in keys {
            if let Some(nulls) = key.nulls().filter(|nulls| nulls.null_count() > 0) {
                groups.split_by_key(&bytes(nulls.inner()))?;
            }
            match (key.data_type(), key.data_type().primitive_width()) {
                (DataType::Boolean, _) => groups.split_by_key(&bytes(key.as_boolean().values())),
                (DataType::Utf8View | DataType::BinaryView | DataType::Decimal128(..), _) => {
                    groups.split_by_key::<u128>(key.to_data().buffer(0))
                }
                (DataType::Interval(_), _) => None,
                (_, Some(4)) => groups.split_by_key::<u32>(key.to_data().buffer(0)),
                (_, Some(8)) => groups.split_by_key::<u64>(key.to_data().buffer(0)),
                _ => None,
            }?;
        }
        Some(groups)
    }

    /// Splits each group by one more key.
    fn split_by_key<T: Copy + Default + Eq + Into<u128>>(&mut self, keys: &[T]) -> Option<()> {
        const SLOT_BITS: u32 = 9;
        const EMPTY_SLOT: u8 = u8::MAX;
        const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        // An open-addressing hash table. Each slot holds a key, the row's previous group, and its new group.
        let mut slots = [(T::default(), EMPTY_SLOT, 0u8); 1 << SLOT_BITS];
        self.first_rows.clear();
        for (row, (group, key)) in self.group_ids.iter_mut().zip(keys).enumerate() {
            let bits: u128 = (*key).into();
            let folded = bits as u64 ^ ((bits >> 64) as u64).rotate_left(21) ^ (u64::from(*group) << 20);
            let mut slot_index = (folded.wrapping_mul(HASH_MULTIPLIER) >> (u64::BITS - SLOT_BITS)) as usize;
            *group = loop {
                let slot = &mut slots[slot_index % (1 << SLOT_BITS)];
                if slot.0 == *key && slot.1 == *group {
                    break slot.2;
                } else if slot.1 != EMPTY_SLOT {
                    slot_index += 1;
                } else if self.first_rows.len() < MAX_GROUPS {
                    *slot = (*key, *group, self.first_rows.len() as u8);
                    self.first_rows.push(row as u64);
                } else {
                    return None;
                }
            };
        }
        Some(())
    }

    pub(super) fn count_rows(&self) -> Vec<i64> {
        self.fold(&self.group_ids, |size: i64, _| size + 1).map(|lanes| lanes.iter().sum()).collect()
    }

    /// Sums the non-null `values` of each group, as doubles or as 128-bit integers. Returns `None` on overflow.
    pub(super) fn totals(&self, values: &ArrayRef) -> Option<ArrayRef> {
        if let Some(doubles) = values.as_primitive_opt::<Float64Type>() {
            let totals = self.fold(doubles.values(), |total: f64, value| total + value);
            return Some(Arc::new(Float64Array::from_iter_values(totals.map(|lanes| lanes.iter().sum()))));
        }
        let mut has_wrapped = false;
        let lanes: Vec<_> = match values.as_primitive_opt::<Int64Type>() {
            Some(longs) => {
                self.fold(longs.values(), |total: i128, value| total + i128::from(value)).collect()
            }
            None => {
                let add = |total: i128, value| {
                    let (total, wrapped) = total.overflowing_add(value);
                    has_wrapped |= wrapped;
                    total
                };
                self.fold(values.as_primitive_opt::<Decimal128Type>()?.values(), add).collect()
            }
        };
        let totals = lanes.into_iter().map(|lanes| lanes.into_iter().try_fold(0, i128::checked_add));
        let totals = totals.collect::<Option<Vec<_>>>().filter(|_| !has_wrapped)?;
        Some(Arc::new(Decimal128Array::from(totals)))
    }

    fn fold<V: Copy, S: Copy + Default>(
        &self,
        values: &[V],
        mut add: impl FnMut(S, V) -> S,
    ) -> impl Iterator<Item = [S; LANES]> {
        // With one entry per `u8` value, indexing needs no bounds check.
        let mut totals = [[S::default(); LANES]; 256];
        let (groups, last_groups) = self.group_ids.as_chunks::<LANES>();
        let (values, last_values) = values.as_chunks::<LANES>();
        let mut add_each = |groups: &[u8], values: &[V]| {
            for (lane, (group, value)) in groups.iter().zip(values).enumerate() {
                let total = &mut totals[usize::from(*group)][lane % LANES];
                *total = add(*total, *value);
            }
        };
        groups.iter().zip(values).for_each(|(groups, values)| add_each(groups, values));
        add_each(last_groups, last_values);
        Vec::from(&totals[..self.first_rows.len()]).into_iter()
    }
}
