//! Collects the files of one snapshot before it is staged.

use arrow::array::RecordBatch;
use firn_io::StoredTable;
use firn_spec::{At, DataFile, Warning};
use futures::Stream;

use crate::Result;
use crate::data::{WriteOptions, write_data_files};
use crate::snapshot::FileChange;
use crate::uncommitted_files::UncommittedFiles;

/// The file changes of a snapshot that is not staged yet. Dropping it deletes the files that it wrote.
pub(crate) struct SnapshotProducer {
    pub(crate) table: StoredTable,
    /// The head of the target branch.
    pub(crate) at: At,
    pub(crate) change: FileChange,
    pub(crate) files: UncommittedFiles,
    pub(crate) warnings: Vec<Warning>,
}

impl SnapshotProducer {
    /// Writes `rows` to new data files of the snapshot, and returns the row count.
    pub(crate) async fn write_rows(
        &mut self,
        rows: impl Stream<Item = Result<RecordBatch>> + Send,
        options: &WriteOptions,
    ) -> Result<u64> {
        let files = write_data_files(&self.table.storage, &self.table.metadata, rows, options).await?;
        Ok(self.add(files, options))
    }

    /// Adds and takes ownership of `files`, which were written with `options`. Returns their row count.
    pub(crate) fn add(&mut self, files: Vec<DataFile>, options: &WriteOptions) -> u64 {
        self.files.track_files(&files);
        self.warnings.extend(options.warnings.take());
        let row_count = files.iter().map(|file| file.record_count.unsigned_abs()).sum();
        self.change.added.extend(files);
        row_count
    }
}
