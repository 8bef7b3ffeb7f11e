//! Groups the rows of a batch by partition.

use std::hash::Hash;
use std::ops::Range;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int32Type;
use arrow::row::{RowConverter, SortField};
use firn_compute::ColumnTransform;
use firn_spec::{Partition, PartitionSpec, Schema, Transform};
use foldhash::HashMap;

use super::DataError;
use crate::Result;

pub(crate) enum Partitioner {
    /// All rows belong to this partition.
    Fixed(Partition),
    /// The transform of each partition field; `None` for a field that is always null.
    Computed(Vec<Option<ColumnTransform>>),
}

pub(crate) struct PartitionedRows {
    /// The row indices, grouped by partition; `None` if the batch is already grouped.
    pub(crate) order: Option<Vec<u32>>,
    /// Each partition with its range in `order`.
    pub(crate) ranges: Vec<(Partition, Range<usize>)>,
}

impl Partitioner {
    pub(crate) fn new(spec: &PartitionSpec, schema: &Schema) -> Result<Self> {
        if let Some(field) = spec.fields.iter().find(|field| matches!(field.transform, Transform::Unknown(_)))
        {
            return Err(DataError::UnknownTransform(field.transform.clone()).into());
        }
        spec.validate(schema)?;
        let fields: Vec<_> = spec
            .fields
            .iter()
            .map(|field| ColumnTransform::new(&field.transform, field.source_id, schema))
            .collect();
        Ok(if fields.iter().any(Option::is_some) {
            Self::Computed(fields)
        } else {
            Self::Fixed(vec![None; fields.len()])
        })
    }

    pub(crate) fn partition_batch(&self, batch: &RecordBatch) -> Result<PartitionedRows> {
        let fields = match self {
            Self::Computed(fields) => fields,
            Self::Fixed(partition) => {
                return Ok(PartitionedRows {
                    order: None,
                    ranges: vec![(partition.clone(), 0..batch.num_rows())],
                });
            }
        };
        let keys = fields
            .iter()
            .flatten()
            .map(|field| field.keys(batch))
            .collect::<firn_compute::Result<Vec<_>>>()?;
        let (group_ids, sizes) = match keys[0].as_primitive_opt::<Int32Type>().filter(|_| keys.len() == 1) {
            Some(ints) if ints.null_count() == 0 => assign_group_ids(ints.values().iter().copied()),
            _ => {
                let converter = RowConverter::new(
                    keys.iter().map(|key| SortField::new(key.data_type().clone())).collect(),
                )?;
                assign_group_ids(converter.convert_columns(&keys)?.iter())
            }
        };

        let mut ends: Vec<usize> =
            sizes.iter().scan(0, |start, size| Some(std::mem::replace(start, *start + size))).collect();
        let mut order = vec![0; group_ids.len()];
        for (row, group) in (0u32..).zip(&group_ids) {
            let end = &mut ends[*group as usize];
            order[*end] = row;
            *end += 1;
        }
        let build_range = |(end, size): (usize, usize)| {
            let value =
                |field: &Option<ColumnTransform>| field.as_ref()?.value(batch, order[end - size] as usize);
            (fields.iter().map(value).collect(), end - size..end)
        };
        let ranges = ends.into_iter().zip(sizes).map(build_range).collect();
        Ok(PartitionedRows { order: (!group_ids.is_sorted()).then_some(order), ranges })
    }
}

/// Assigns consecutive IDs to distinct keys. Returns the ID of each key and the size of each group.
fn assign_group_ids<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> (Vec<u32>, Vec<usize>) {
    let mut group_ids = HashMap::default();
    let mut sizes = Vec::new();
    let assign_id = |key| {
        let group_id = *group_ids.entry(key).or_insert_with(|| {
            sizes.push(0);
            sizes.len() as u32 - 1
        });
        sizes[group_id as usize] += 1;
        group_id
    };
    (keys.map(assign_id).collect(), sizes)
}
