//! Collects the positions of the rows to delete.

use std::ops::Range;

use arrow::array::{Array, AsArray, RecordBatch, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use firn_reader::{ScanPlan, ScanTask};
use firn_spec::{Field, MetadataColumn, Predicate, RoaringTreemap};
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;

use crate::{Error, Result};

/// The rows to delete, by the path of their data file.
#[derive(Default)]
pub(super) struct DeletePositions {
    /// The files whose rows are all deleted.
    pub(super) deleted_files: HashSet<String>,
    pub(super) positions: HashMap<String, RoaringTreemap>,
}

/// The metadata columns `_file` and `_pos`.
pub(super) fn position_fields() -> Vec<Field> {
    [MetadataColumn::File, MetadataColumn::Pos].map(|column| column.field().clone()).into()
}

/// The path and the row range of each run of consecutive rows from one file.
pub(super) fn iter_file_runs(files: &StringViewArray) -> impl Iterator<Item = (&str, Range<usize>)> {
    let mut start = 0;
    files.views().chunk_by(|a, b| a == b).map(move |run| {
        start += run.len();
        (files.value(start - run.len()), start - run.len()..start)
    })
}

impl DeletePositions {
    pub(super) fn contains_file(&self, path: &str) -> bool {
        self.deleted_files.contains(path) || self.positions.contains_key(path)
    }

    /// Adds the rows that the first two columns of `batch` identify. Returns the number that were not yet present.
    pub(super) fn add_batch(&mut self, batch: &RecordBatch) -> Result<u64> {
        let invalid = || Error::InvalidRowChange("each row must start with its _file and its _pos".into());
        let [files, positions, ..] = batch.columns() else { return Err(invalid()) };
        let files = cast(files, &DataType::Utf8View)?;
        let positions = positions.as_primitive_opt::<Int64Type>().ok_or_else(invalid)?;
        if files.null_count() + positions.null_count() > 0
            || positions.values().iter().any(|position| *position < 0)
        {
            return Err(invalid());
        }
        let mut new_count = 0;
        for (file, rows) in iter_file_runs(files.as_string_view()) {
            if !self.positions.contains_key(file) {
                self.positions.insert(file.into(), RoaringTreemap::new());
            }
            let Some(file_positions) = self.positions.get_mut(file) else { continue };
            for run in positions.values()[rows].chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
                let first = run[0].cast_unsigned();
                new_count += match run.len() {
                    1 => u64::from(file_positions.insert(first)),
                    length => file_positions.insert_range(first..first + length as u64),
                };
            }
        }
        Ok(new_count)
    }

    /// Adds the rows of `plan`, which projects [`position_fields`], and returns their count.
    pub(super) async fn add_scan(&mut self, plan: &ScanPlan) -> Result<u64> {
        let (fully_matched, partially_matched) =
            plan.tasks().iter().cloned().partition(|task| task.residual == Predicate::Always);
        let mut row_count = self.add_files(plan, fully_matched).await?;
        let mut batches = plan.with_tasks(partially_matched).stream();
        while let Some(batch) = batches.try_next().await? {
            row_count += self.add_batch(&batch)?;
        }
        Ok(row_count)
    }

    /// Adds all rows of the files of `tasks`, and returns their count. Only files that have deletes are read.
    pub(super) async fn add_files(&mut self, plan: &ScanPlan, tasks: Vec<ScanTask>) -> Result<u64> {
        self.deleted_files.extend(tasks.iter().map(|task| task.file.path.clone()));
        let (counted, uncounted): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|task| task.deletes.is_empty() && task.file.record_count > 0);
        let recorded_count = counted.iter().map(|task| task.file.record_count.cast_unsigned()).sum();
        let batches = plan.with_tasks(uncounted).stream();
        Ok(batches
            .try_fold(recorded_count, |row_count, batch| {
                std::future::ready(Ok(row_count + batch.num_rows() as u64))
            })
            .await?)
    }
}
