//! Parallel passes over a set of inputs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::{Stream, TryStreamExt};

use super::options::{Format, Header, Progress, ReadOptions};
use super::pipeline::{Emit, run_ordered};
use super::source::{ByteCounter, Input, Source, TempFiles};
use super::split::{Split, open_splits};
use super::target_schema::TargetSchema;
use crate::error::SplitError;
use crate::{Error, OptionName, Problem, Result};

/// A sample has the first chunk of every text input, and `SAMPLE_BYTES` more of the first `SAMPLED_INPUT_COUNT`.
const SAMPLE_BYTES: usize = 2 << 20;
const SAMPLED_INPUT_COUNT: usize = 4;

/// How much of each input a pass reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ScanScope {
    /// The first rows of text inputs, and the schema of the others.
    Sample,
    /// All rows of text inputs, and the schema of the others.
    AllText,
    /// All rows of all inputs.
    AllRows,
}

/// A result of a pass, with the index of the input that it comes from.
pub(super) type ScanItem<T> = (usize, Result<T, SplitError>);

/// Opened inputs, and the settings that all passes over them share. It is cheap to clone.
#[derive(Clone)]
pub struct InputScanner {
    pub(super) sources: Arc<[Source]>,
    pub(super) options: Arc<ReadOptions>,
    /// The schema that exists independently of the inputs. Inference extends it, and header detection uses it.
    pub(super) declared_schema: Option<Arc<dyn TargetSchema>>,
    /// Whether the schema evolves with the inputs. A new column is then omitted until a value implies its type.
    pub(super) evolve: bool,
}

impl InputScanner {
    /// Opens `inputs`. If `needs_multiple_passes`, or there are several inputs, streams are copied to `temp_files`.
    ///
    /// # Errors
    /// If an input cannot be read or has an unsupported format.
    #[tracing::instrument(level = "debug", skip_all, fields(input_count = inputs.len()))]
    pub async fn open(
        inputs: Vec<Input>,
        options: ReadOptions,
        needs_multiple_passes: bool,
        temp_files: &Arc<TempFiles>,
    ) -> Result<Self> {
        // A value in one input can determine the locale format of another, which must then be read again.
        let must_reopen = needs_multiple_passes || inputs.len() > 1;
        let temp_files = Arc::downgrade(temp_files);
        let open_all = move || {
            let mut sources = Vec::new();
            for input in inputs {
                let name = input.name.clone();
                let source = Source::new(input, &options, must_reopen, &temp_files);
                sources.push(source.map_err(|problem| Error::new(name, problem))?);
            }
            Ok(Self {
                sources: sources.into(),
                options: Arc::new(options),
                declared_schema: None,
                evolve: false,
            })
        };
        tokio::task::spawn_blocking(open_all).await.map_err(Error::from_join_error)?
    }

    /// Sets the schema that exists independently of the inputs.
    #[must_use]
    pub fn with_declared_schema(self, declared_schema: Option<Arc<dyn TargetSchema>>) -> Self {
        Self { declared_schema, ..self }
    }

    /// Sets whether the schema evolves with the inputs.
    #[must_use]
    pub fn with_evolve(self, evolve: bool) -> Self {
        Self { evolve, ..self }
    }

    /// The name of the first input, for an error that concerns all of them.
    pub fn first_input_name(&self) -> Option<&str> {
        self.sources.first().map(|source| source.name.as_str())
    }

    /// Whether all inputs can be read more than once.
    pub fn is_rereadable(&self) -> bool {
        self.sources.iter().all(|source| source.path().is_some())
    }

    /// Checks that each option that is set applies to some input. `has_declared_types` is whether the strings of
    /// JSON, Parquet and Arrow inputs may be read into columns of numbers or dates.
    ///
    /// # Errors
    /// [`Problem::InapplicableOption`].
    pub fn check_options(&self, has_declared_types: bool) -> Result<()> {
        let Some(input_name) = self.first_input_name() else { return Ok(()) };
        let has_csv = self.sources.iter().any(|source| source.format == Format::Csv);
        let has_text = self.sources.iter().any(|source| source.format.is_text());
        let parses_strings = has_csv || has_declared_types;
        let options = &self.options;
        for (name, is_set, is_applicable) in [
            (OptionName::Encoding, options.encoding.is_some(), has_text),
            (OptionName::DateOrder, options.date_order.is_some(), parses_strings),
            (OptionName::DecimalMark, options.decimal_mark.is_some(), parses_strings),
            (OptionName::Delimiter, options.delimiter.is_some(), has_csv),
            (OptionName::HeaderLine, matches!(options.header, Header::Line(_)), has_csv),
            (OptionName::NoHeader, options.header == Header::Absent, has_csv),
            (OptionName::Nulls, !options.nulls.is_empty(), has_csv),
            (OptionName::KeepEmptyRows, options.keep_empty_rows, has_csv),
            (OptionName::TotalRow, options.total_row.is_some(), has_csv),
        ] {
            if is_set && !is_applicable {
                return Err(Error::new(input_name, Problem::InapplicableOption(name)));
            }
        }
        Ok(())
    }

    /// Calls `process_split` in parallel with the input index and each split within `scope`, and yields what it
    /// emits in input order.
    pub(super) fn scan_splits<T, F>(
        &self,
        scope: ScanScope,
        byte_counter: &ByteCounter,
        process_split: F,
    ) -> impl Stream<Item = Result<ScanItem<T>>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: Fn(usize, Split, Emit<T>) -> Result<(), SplitError> + Send + Sync + 'static,
    {
        let scanner = self.clone();
        let byte_counter = byte_counter.clone();
        let process_split = Arc::new(process_split);
        let splits = (0..self.sources.len()).flat_map(move |input_index| {
            let format = scanner.sources[input_index].format;
            scanner
                .list_splits(input_index, scope, &byte_counter)
                .map(move |split| (input_index, format, split))
        });
        let jobs = splits.map(move |(input_index, format, split)| {
            let process_split = process_split.clone();
            move |emit: Emit<_>| {
                let process = || process_split(input_index, split?, &|item| emit((input_index, Ok(item))));
                if let Err(error) = catch_decoder_panic(format, process) {
                    emit((input_index, Err(error)));
                }
            }
        });
        run_ordered(jobs).map_err(Error::from_join_error)
    }

    /// Opens an input, and returns its splits within `scope`. The first split is always included.
    fn list_splits(
        &self,
        input_index: usize,
        scope: ScanScope,
        byte_counter: &ByteCounter,
    ) -> impl Iterator<Item = Result<Split, SplitError>> + Send + use<> {
        let source = &self.sources[input_index];
        let mut remaining_bytes = match scope {
            ScanScope::AllRows => usize::MAX,
            ScanScope::AllText if source.format.is_text() => usize::MAX,
            ScanScope::Sample if source.format.is_text() && input_index < SAMPLED_INPUT_COUNT => SAMPLE_BYTES,
            _ => 0,
        };
        let fields = self.declared_schema.as_ref().map_or(&[][..], |declared| declared.schema().fields());
        let open = || open_splits(source, fields, &self.options, self.evolve, byte_counter);
        let mut splits = catch_decoder_panic(source.format, open)
            .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        let first_split = splits.next();
        first_split.into_iter().chain(std::iter::from_fn(move || {
            if remaining_bytes == 0 {
                return None;
            }
            let split = splits.next()?;
            if let Ok(Split::Text(_, chunk)) = &split {
                remaining_bytes = remaining_bytes.saturating_sub(chunk.size());
            }
            Some(split)
        }))
    }

    pub(super) fn report_progress(&self, byte_counter: &ByteCounter, rows: u64, is_survey: bool) {
        if let Some(observer) = &self.options.observer {
            let bytes_total = self.sources.iter().map(|source| source.size).sum();
            observer.0(Progress { is_survey, bytes_done: byte_counter.total(), bytes_total, rows });
        }
    }
}

/// Converts a panic to an error. The Parquet and Arrow decoders panic on some corrupt files.
fn catch_decoder_panic<T>(
    format: Format,
    decode: impl FnOnce() -> Result<T, SplitError>,
) -> Result<T, SplitError> {
    if format.is_text() {
        return decode();
    }
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| {
        Err(Problem::Malformed("the file is corrupt, and cannot be decoded".into()).into())
    })
}
