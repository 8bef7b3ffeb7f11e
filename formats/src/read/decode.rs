//! The pass that decodes the inputs to batches in the target schema.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use firn_compute::conform::Conformer;
use firn_spec::{Names, Type};
use foldhash::HashSet;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};

use super::chunks::Chunk;
use super::convert::{BatchConverter, normalize_string_array};
use super::crs::check_crs;
use super::infer::Inference;
use super::inferred_type::InferredColumns;
use super::locale_format::LocaleStatistics;
use super::pipeline::Emit;
use super::scanner::{InputScanner, ScanItem, ScanScope};
use super::source::{ByteCounter, TempFiles};
use super::split::Split;
use super::target_schema::TargetSchema;
use super::text_batch::TextBatch;
use super::text_file::TextFile;
use super::warnings::{ColumnWarnings, InputWarning, MAX_ROW_WARNINGS, explain_string_columns};
use crate::error::SplitError;
use crate::{Error, OptionHint, Problem, Result};

/// Larger batches of an Arrow input are sliced.
const MAX_ARROW_BATCH_ROWS: usize = 64 << 10;

/// What a decoding job sends to the [`BatchStream`].
enum DecodeEvent {
    /// The inferred columns of the next batch. They precede the batch, and any error from converting it.
    Columns(InferredColumns),
    Batch(RecordBatch),
    SkippedEmptyRows(u64),
    RowWarning(InputWarning),
    ColumnWarnings(ColumnWarnings),
}

/// The state that all decoding jobs share.
struct Decoder {
    scanner: InputScanner,
    target: Arc<dyn TargetSchema>,
    /// The locale formats of all inputs. Unless a previous pass collected it from all rows, it comes from the first
    /// chunk of one input, and a row that contradicts it is [`Problem::Ambiguous`].
    evidence: OnceLock<LocaleStatistics>,
    /// Whether `target` was inferred from a sample, so that each batch must be checked against it.
    verifies_inference: bool,
    /// The names of the top-level columns that were inferred as strings.
    inferred_string_columns: HashSet<String>,
    /// For Parquet and Arrow inputs.
    typed_conformer: Conformer,
    /// For CSV and JSON inputs.
    text_conformer: Conformer,
    byte_counter: ByteCounter,
}

/// What has been consumed from one input.
#[derive(Clone, Default)]
struct InputStats {
    row_count: u64,
    empty_row_count: u64,
    row_warnings: Vec<InputWarning>,
    column_warnings: ColumnWarnings,
}

/// The rows of an [`InputSet`](crate::InputSet) as a stream of batches. It ends after the first error, and dropping
/// it stops the decoding.
pub struct BatchStream {
    events: BoxStream<'static, Result<ScanItem<DecodeEvent>>>,
    decoder: Arc<Decoder>,
    sampled_inference: Option<Inference>,
    input_stats: Vec<InputStats>,
    row_count: u64,
    warnings: Vec<InputWarning>,
    /// Keeps the copies of streams from being deleted.
    temp_files: Option<Arc<TempFiles>>,
}

impl InputScanner {
    /// Starts to decode all rows to `target`.
    ///
    /// If `target` was inferred from a sample, pass that as `sampled_inference`: the stream then fails with
    /// [`Problem::Changed`] at the first batch that would have changed it. Without `evidence`, the locale formats are
    /// those of a first chunk, and the stream fails with [`Problem::Ambiguous`] if they are insufficient.
    ///
    /// # Errors
    /// If a partition key in an input's path is the former name of a column.
    pub fn decode_batches(
        &self,
        target: Arc<dyn TargetSchema>,
        sampled_inference: Option<Inference>,
        evidence: Option<LocaleStatistics>,
    ) -> Result<BatchStream> {
        let warnings = self.check_partition_keys(&target.build_name_resolver())?;
        let mut inferred_string_columns = HashSet::default();
        for field in target.schema().fields() {
            let declared_field =
                self.declared_schema.as_ref().and_then(|declared| declared.schema().field(field.id));
            if field.ty == Type::String && declared_field.is_none() {
                inferred_string_columns.insert(field.name.clone());
            }
        }
        let options = self.options.clone();
        let decoder = Arc::new(Decoder {
            scanner: self.clone(),
            evidence: evidence.map_or_else(OnceLock::new, OnceLock::from),
            verifies_inference: sampled_inference.is_some(),
            inferred_string_columns,
            typed_conformer: target
                .build_conformer()
                .with_text_normalizer(Box::new(move |texts, ty| normalize_string_array(&options, texts, ty))),
            text_conformer: target.build_conformer().with_hexadecimal_bytes().with_non_finite_json(),
            byte_counter: ByteCounter::default(),
            target,
        });
        let job_decoder = decoder.clone();
        let span = tracing::debug_span!("decode_batches", input_count = self.sources.len());
        let events =
            self.scan_splits(ScanScope::AllRows, &decoder.byte_counter, move |input_index, split, emit| {
                span.in_scope(|| job_decoder.decode_split(input_index, split, emit))
            });
        Ok(BatchStream {
            events: events.boxed(),
            decoder,
            sampled_inference,
            input_stats: vec![InputStats::default(); self.sources.len()],
            row_count: 0,
            warnings,
            temp_files: None,
        })
    }

    /// Returns a warning for each partition key in the inputs' paths that is not a column.
    fn check_partition_keys(&self, names: &Names) -> Result<Vec<InputWarning>> {
        let mut unmatched_keys = BTreeSet::new();
        for source in self.sources.iter() {
            let keys = source.partition_values.list_unmatched_keys(names);
            unmatched_keys.extend(keys.map_err(|problem| Error::new(&source.name, problem))?);
        }
        let build_warning = |key| {
            let message =
                format!("the schema has no column {key:?}, so that key of the input's path is ignored");
            InputWarning::new(message, Some(OptionHint::AddColumn))
        };
        Ok(unmatched_keys.into_iter().map(build_warning).collect())
    }
}

impl BatchStream {
    /// The schema of the batches.
    pub fn schema(&self) -> SchemaRef {
        self.decoder.typed_conformer.schema()
    }

    /// The number of rows yielded so far.
    pub fn row_count(&self) -> u64 {
        self.row_count
    }

    /// Returns the warnings, such as that a title or an empty row was skipped. Call it after the stream has ended:
    /// the warnings about each input are added then.
    pub fn take_warnings(&mut self) -> Vec<InputWarning> {
        std::mem::take(&mut self.warnings)
    }

    pub(super) fn with_temp_files(mut self, temp_files: Arc<TempFiles>) -> Self {
        self.temp_files = Some(temp_files);
        self
    }

    /// Records `event`, and returns its batch if it has one.
    fn handle_event(&mut self, (input_index, event): ScanItem<DecodeEvent>) -> Result<Option<RecordBatch>> {
        let scanner = &self.decoder.scanner;
        let input_name = &scanner.sources[input_index].name;
        let stats = &mut self.input_stats[input_index];
        match event.map_err(|error| error.into_error(input_name, stats.row_count))? {
            DecodeEvent::Columns(columns) => {
                if let Some(inference) = &mut self.sampled_inference {
                    let has_changed = inference.merge_columns(columns, scanner);
                    if has_changed.map_err(|problem| Error::new(input_name, problem))? {
                        return Err(Error::new(input_name, Problem::Changed));
                    }
                }
            }
            DecodeEvent::SkippedEmptyRows(count) => stats.empty_row_count += count,
            DecodeEvent::RowWarning(warning) => {
                if stats.row_warnings.len() < MAX_ROW_WARNINGS {
                    stats.row_warnings.push(warning);
                }
            }
            DecodeEvent::ColumnWarnings(warnings) => stats.column_warnings.merge(warnings),
            DecodeEvent::Batch(batch) => {
                stats.row_count += batch.num_rows() as u64;
                self.row_count += batch.num_rows() as u64;
                scanner.report_progress(&self.decoder.byte_counter, self.row_count, false);
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// Moves the warnings of the conformers and of `input_stats` to `warnings`.
    fn collect_warnings(&mut self) {
        let Decoder { scanner, typed_conformer, text_conformer, .. } = &*self.decoder;
        for warning in [typed_conformer.take_warnings(), text_conformer.take_warnings()].concat() {
            self.warnings.push(InputWarning { warning, hint: None });
        }
        let declared_schema = scanner.declared_schema.as_ref().map(|declared| declared.schema());
        for (source, stats) in scanner.sources.iter().zip(self.input_stats.drain(..)) {
            let mut warnings = stats.row_warnings;
            warnings.extend(stats.column_warnings.into_warnings(declared_schema));
            if stats.empty_row_count > 0 {
                let message = format!("skipped empty rows ({})", stats.empty_row_count);
                warnings.push(InputWarning::new(message, Some(OptionHint::KeepEmptyRows)));
            }
            if stats.row_count == 0 {
                warnings.push(InputWarning::new("the input has no rows", None));
            }
            self.warnings.extend(warnings.into_iter().map(|warning| warning.with_input_name(&source.name)));
        }
    }
}

impl Stream for BatchStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        while let Some(event) = ready!(self.events.poll_next_unpin(context)) {
            match event.and_then(|event| self.handle_event(event)) {
                Ok(None) => {}
                Ok(Some(batch)) => return Poll::Ready(Some(Ok(batch))),
                Err(error) => {
                    // The remaining batches would have a gap before them, and the statistics are incomplete.
                    self.events = futures::stream::empty().boxed();
                    self.input_stats.clear();
                    return Poll::Ready(Some(Err(error)));
                }
            }
        }
        self.collect_warnings();
        Poll::Ready(None)
    }
}

impl Decoder {
    fn decode_split(
        &self,
        input_index: usize,
        split: Split,
        emit: Emit<DecodeEvent>,
    ) -> Result<(), SplitError> {
        let source = &self.scanner.sources[input_index];
        let names = self.target.build_name_resolver();
        let emit_batch = |batch: RecordBatch| -> Result<bool, Problem> {
            let batch = source.partition_values.add_to_batch(batch, &names)?;
            Ok(emit(DecodeEvent::Batch(self.typed_conformer.conform(&batch)?)))
        };
        match split {
            Split::Schema(schema) => {
                self.typed_conformer.check(&schema)?;
                check_crs(&schema, &*self.target)?;
            }
            Split::RowGroup(footer, row_group) => {
                for batch in footer.read_row_group(source.open_file()?, row_group)? {
                    let (batch, compressed_size) = batch?;
                    self.byte_counter.add(compressed_size);
                    if !emit_batch(batch)? {
                        break;
                    }
                }
            }
            Split::Batches(batches) => {
                for batch in batches {
                    let batch = batch?;
                    for start in (0..batch.num_rows()).step_by(MAX_ARROW_BATCH_ROWS) {
                        let length = MAX_ARROW_BATCH_ROWS.min(batch.num_rows() - start);
                        if !emit_batch(batch.slice(start, length))? {
                            return Ok(());
                        }
                    }
                }
            }
            Split::Text(file, chunk) => self.decode_chunk(&names, &file, &chunk, emit)?,
        }
        Ok(())
    }

    fn decode_chunk(
        &self,
        names: &Names,
        file: &TextFile,
        chunk: &Chunk,
        emit: Emit<DecodeEvent>,
    ) -> Result<(), SplitError> {
        let options = &*self.scanner.options;
        let evolve = self.scanner.evolve;
        let collect_evidence =
            || file.collect_locale_evidence(&file.first_chunk, &*self.target, options, evolve);
        let evidence = *self.evidence.get_or_init(collect_evidence);
        if chunk.is_first
            && let Some(line) = file.header_line_after_title()
        {
            let message = format!("took line {line} for the header, and ignored the lines above it");
            emit(DecodeEvent::RowWarning(InputWarning::new(message, Some(OptionHint::HeaderLine))));
        }
        let inference_options = self.verifies_inference.then(|| file.inference_options(options));
        file.for_each_batch(chunk, names.schema().walk().count(), options, |text_batch| {
            let mut column_warnings = ColumnWarnings::default();
            let mut converter = BatchConverter {
                names,
                partition_values: &file.partition_values,
                normalizer: &mut file.build_normalizer(options, Some(evidence)),
                inference_options,
                omits_null_columns: evolve,
                warnings: &mut column_warnings,
            };
            let converted = converter.convert_batch(&text_batch);
            let conformed = converted.and_then(|batch| Ok(self.text_conformer.conform(&batch)?));
            // This comes after the conversion, which caches the column summaries, and before its error, which a
            // changed schema may resolve.
            if let Some(inference_options) = inference_options {
                emit(DecodeEvent::Columns(InferredColumns::from_batch(&text_batch, inference_options)?));
            }
            let batch = conformed.map_err(|problem| {
                match problem.row().and_then(|row| text_batch.row_offsets().get(row as usize)) {
                    Some(offset) => chunk.locate_problem(*offset, problem),
                    None => problem.into(),
                }
            })?;
            if let TextBatch::Csv(csv) = &text_batch {
                for warning in explain_string_columns(csv, chunk, &self.inferred_string_columns) {
                    emit(DecodeEvent::RowWarning(warning));
                }
                if csv.empty_row_count > 0 {
                    emit(DecodeEvent::SkippedEmptyRows(csv.empty_row_count));
                }
            }
            emit(DecodeEvent::ColumnWarnings(column_warnings));
            emit(DecodeEvent::Batch(batch));
            Ok(())
        })
    }
}
