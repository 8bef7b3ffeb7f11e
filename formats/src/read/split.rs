//! Divides an input into splits that can be decoded independently.

use std::io::BufReader;
use std::sync::Arc;

use arrow::array::{RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::{FileReader, StreamReader};
use firn_spec::Field;

use super::chunks::{Chunk, ChunkReader};
use super::options::{Format, ReadOptions};
use super::pandas_index::RangeIndex;
use super::parquet::ParquetFooter;
use super::source::{ByteCounter, Source};
use super::text_file::TextFile;
use crate::error::{Problem, SplitError};

pub(super) enum Split {
    /// The first split of a Parquet or Arrow input.
    Schema(SchemaRef),
    /// A row group of a Parquet file, by index.
    RowGroup(ParquetFooter, usize),
    /// All batches of an Arrow input.
    Batches(BatchReader),
    /// A chunk of a CSV or JSON input.
    Text(Arc<TextFile>, Chunk),
}

type SplitIterator = Box<dyn Iterator<Item = Result<Split, SplitError>> + Send>;
type BatchReader = Box<dyn RecordBatchReader + Send>;

/// Opens `source`. `declared_fields` are the top-level fields of the declared schema, if there is one.
pub(super) fn open_splits(
    source: &Source,
    declared_fields: &[Field],
    options: &ReadOptions,
    evolve: bool,
    byte_counter: &ByteCounter,
) -> Result<SplitIterator, SplitError> {
    match source.format {
        Format::Parquet => {
            let footer = ParquetFooter::read(source.open_file()?)?;
            let schema = Split::Schema(footer.schema());
            let row_groups =
                (0..footer.row_group_count()).map(move |index| Split::RowGroup(footer.clone(), index));
            Ok(Box::new(std::iter::once(schema).chain(row_groups).map(Ok)))
        }
        Format::Arrow => {
            let batches = add_range_index(open_arrow(source, byte_counter)?, source)?;
            Ok(Box::new([Split::Schema(batches.schema()), Split::Batches(batches)].into_iter().map(Ok)))
        }
        Format::Csv | Format::Json => {
            let mut chunks = ChunkReader::new(source.open_reader(byte_counter)?, options.encoding);
            let file = Arc::new(TextFile::open(&mut chunks, source, declared_fields, options, evolve)?);
            let first_split = Split::Text(file.clone(), file.first_chunk.clone());
            let other_splits = std::iter::from_fn(move || {
                if chunks.is_finished() {
                    return None;
                }
                let chunk = chunks.read_chunk(|text| file.syntax.find_record_boundary(text));
                Some(chunk.map(|chunk| Split::Text(file.clone(), chunk)))
            });
            Ok(Box::new(std::iter::once(Ok(first_split)).chain(other_splits)))
        }
    }
}

fn open_arrow(source: &Source, byte_counter: &ByteCounter) -> Result<BatchReader, Problem> {
    if source.has_footer {
        return Ok(Box::new(FileReader::try_new_buffered(
            byte_counter.wrap_reader(source.open_file()?),
            None,
        )?));
    }
    Ok(Box::new(StreamReader::try_new(BufReader::new(source.open_reader(byte_counter)?), None)?))
}

/// Adds a pandas index that is stored in the metadata. Arrow IPC records no row count, so that takes an extra pass.
fn add_range_index(batches: BatchReader, source: &Source) -> Result<BatchReader, Problem> {
    let Some(index) = RangeIndex::parse(&batches.schema()) else { return Ok(batches) };
    if source.path().is_none() {
        let reason =
            "the pandas index is stored as metadata, which takes two passes; save the stream to a file";
        return Err(Problem::Unsupported(reason.into()));
    }
    let mut row_count = 0;
    for batch in open_arrow(source, &ByteCounter::default())? {
        row_count += batch?.num_rows() as u64;
    }
    if !index.matches_row_count(row_count) {
        return Ok(batches);
    }
    let schema = index.schema.clone();
    let mut first_row = 0;
    let indexed = batches.map(move |batch| {
        let batch = index.add_to_batch(&batch?, first_row)?;
        first_row += batch.num_rows() as u64;
        Ok(batch)
    });
    Ok(Box::new(RecordBatchIterator::new(indexed, schema)))
}
