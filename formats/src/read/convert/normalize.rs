//! Normalizes numbers, dates and booleans from an input's locale formats to the canonical format.

use std::borrow::Cow;

use arrow::array::{StringViewArray, StringViewBuilder};
use firn_compute::internal::parse_value;
use firn_spec::{Type, Value};

use crate::OptionHint;
use crate::read::locale_format::{self, LocaleStatistics, ParseCandidates};
use crate::read::options::{DateOrder, DecimalMark, ReadOptions};
use crate::read::value_summary::InferenceOptions;

/// The kind of text that a value comes from, which determines how leniently it is parsed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextOrigin {
    CsvField,
    /// The content of a string in a format that also has numbers and nulls.
    StringValue,
    /// The raw text of a JSON value.
    RawJson,
}

/// Whether `text` means null in a column that is not a string.
pub(super) fn is_null_text(text: &str, origin: TextOrigin) -> bool {
    if origin == TextOrigin::CsvField {
        locale_format::is_null_marker(text.trim())
    } else {
        text.trim().is_empty()
    }
}

pub(super) enum ParseError {
    /// The value has two interpretations, or implies that earlier values were parsed in the wrong format.
    Ambiguous { reason: String, hint: OptionHint },
    /// The value is invalid for its type, or contradicts the format that an option specifies.
    Invalid(String),
}

pub(in crate::read) struct Normalizer {
    numbers: FormatResolver,
    dates: FormatResolver,
    /// The delimiter, if the input is a CSV file with several columns.
    delimiter: Option<u8>,
}

/// Selects one of two locale formats, which are indexed as in [`ParseCandidates::by_format`].
struct FormatResolver {
    /// The index of the format that an option specifies.
    explicit_format: Option<usize>,
    /// Whether a previous pass found a value that is valid only in each format. `None` during that pass.
    evidence: Option<[bool; 2]>,
    /// Whether this pass found a value that is valid only in each format.
    observed: [bool; 2],
    /// For messages: the property of a value that is valid only in each format.
    descriptions: [&'static str; 2],
    hint: OptionHint,
}

impl Normalizer {
    /// Without `evidence`, it only collects evidence: it never fails, and parses every value as null.
    pub(in crate::read) fn new(
        options: &ReadOptions,
        evidence: Option<LocaleStatistics>,
        delimiter: Option<u8>,
    ) -> Self {
        let numbers = FormatResolver {
            explicit_format: options.decimal_mark.map(|mark| usize::from(mark == DecimalMark::Comma)),
            evidence: evidence.map(|evidence| evidence.numbers),
            observed: [false; 2],
            descriptions: ["it has a decimal point", "it has a decimal comma"],
            hint: OptionHint::DecimalMark,
        };
        let dates = FormatResolver {
            explicit_format: options.date_order.map(|order| usize::from(order == DateOrder::MonthFirst)),
            evidence: evidence.map(|evidence| evidence.dates),
            observed: [false; 2],
            descriptions: ["its day comes first", "its month comes first"],
            hint: OptionHint::DateOrder,
        };
        Self { numbers, dates, delimiter }
    }

    /// Returns the decimal mark that the fast path may assume for CSV, or `None` if each fraction must be examined.
    pub(super) fn find_fast_path_decimal_mark(
        &self,
        inference_options: Option<InferenceOptions>,
    ) -> Option<u8> {
        match (self.numbers.explicit_format, self.numbers.evidence) {
            (None, Some([false, false])) if self.delimiter == Some(b';') => None,
            (Some(0), _) | (None, Some([_, false])) => Some(b'.'),
            (Some(_), _) | (None, Some([false, true])) => {
                inference_options.is_none_or(|options| options.allows_decimal_comma).then_some(b',')
            }
            _ => None,
        }
    }

    pub(in crate::read) fn observed_evidence(&self) -> LocaleStatistics {
        LocaleStatistics { numbers: self.numbers.observed, dates: self.dates.observed }
    }

    /// Parses `text` as a number, date, time or boolean of type `ty`. `None` is null.
    pub(super) fn parse_text(
        &mut self,
        text: &str,
        ty: &Type,
        origin: TextOrigin,
    ) -> Result<Option<Value>, ParseError> {
        if is_null_text(text, origin) {
            return Ok(None);
        }
        let canonical = self.normalize_text(text, ty, origin)?;
        let is_collecting_evidence = self.numbers.evidence.is_none();
        if is_collecting_evidence {
            return Ok(None);
        }
        parse_value(&canonical, ty).map(Some).map_err(ParseError::Invalid)
    }

    /// Whether `1.000` is one, for a column of type `ty`, if no other value determines the decimal mark. Spreadsheets
    /// write semicolons in locales with a decimal comma, and an integer is rarely written with a fraction.
    fn defaults_to_decimal_point(&self, ty: &Type) -> bool {
        match self.delimiter {
            Some(b',') => true,
            Some(b';') => false,
            _ => !matches!(ty, Type::Int | Type::Long | Type::Decimal { scale: 0, .. }),
        }
    }

    /// Returns `text` in the canonical format for `ty`, or unchanged if it is in no known locale format.
    fn normalize_text<'a>(
        &mut self,
        text: &'a str,
        ty: &Type,
        origin: TextOrigin,
    ) -> Result<Cow<'a, str>, ParseError> {
        let trimmed = text.trim();
        let allows_separators = origin == TextOrigin::CsvField
            || (origin == TextOrigin::StringValue && self.numbers.explicit_format.is_some());
        let is_iso_8601 = trimmed.as_bytes().get(4) == Some(&b'-') && !trimmed.ends_with(['M', 'm']);
        let canonical = match ty {
            Type::Boolean => locale_format::normalize_boolean(trimmed).map(String::from),
            _ if is_numeric(ty)
                && allows_separators
                && !trimmed.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                let mut candidates = locale_format::normalize_number(trimmed);
                candidates.defaults_to_first &= self.defaults_to_decimal_point(ty);
                self.numbers.select_candidate(candidates)?
            }
            Type::Time => locale_format::normalize_time(trimmed),
            _ if has_date(ty) && !is_iso_8601 => {
                self.dates.select_candidate(locale_format::normalize_date(trimmed))?
            }
            _ => None,
        };
        Ok(canonical.map_or(text.into(), Cow::Owned))
    }
}

/// Normalizes the strings of a Parquet or Arrow input for a column of type `ty`, if an option specifies the format
/// for that type. Fails with a row index and a reason.
pub(in crate::read) fn normalize_string_array(
    options: &ReadOptions,
    texts: &StringViewArray,
    ty: &Type,
) -> Result<StringViewArray, (usize, String)> {
    let has_explicit_format =
        (is_numeric(ty) && options.decimal_mark.is_some()) || (has_date(ty) && options.date_order.is_some());
    if !has_explicit_format {
        return Ok(texts.clone());
    }
    let mut normalizer = Normalizer::new(options, Some(LocaleStatistics::default()), None);
    let mut builder = StringViewBuilder::new();
    for (row, text) in texts.iter().enumerate() {
        match text.map(|text| normalizer.normalize_text(text, ty, TextOrigin::StringValue)).transpose() {
            Ok(text) => builder.append_option(text),
            Err(ParseError::Invalid(reason) | ParseError::Ambiguous { reason, .. }) => {
                return Err((row, reason));
            }
        }
    }
    Ok(builder.finish())
}

fn is_numeric(ty: &Type) -> bool {
    matches!(ty, Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. })
}

fn has_date(ty: &Type) -> bool {
    *ty == Type::Date || ty.ticks_per_second().is_some()
}

impl FormatResolver {
    /// Returns the candidate for the input's format, or `None` if there is no candidate.
    fn select_candidate(&mut self, candidates: ParseCandidates) -> Result<Option<String>, ParseError> {
        let build_error = |reason| ParseError::Ambiguous { reason, hint: self.hint };
        let (format, only_candidate) = match candidates.by_format {
            [first, second] if first == second => return Ok(first),
            [Some(first), Some(second)] => {
                return match (self.explicit_format, self.evidence) {
                    (Some(0), _) | (None, None | Some([true, false])) => Ok(Some(first)),
                    (Some(_), _) | (None, Some([false, true])) => Ok(Some(second)),
                    (None, Some([false, false])) if candidates.defaults_to_first => Ok(Some(first)),
                    _ => Err(build_error(format!("could be {first} or {second}"))),
                };
            }
            [None, second] => (1, second),
            [first, None] => (0, first),
        };
        self.observed[format] = true;
        match (self.explicit_format, self.evidence) {
            (_, None) => Ok(only_candidate),
            (Some(explicit_format), _) if explicit_format != format => {
                Err(ParseError::Invalid(self.descriptions[format].into()))
            }
            // Earlier values may have been parsed in the other format: format 0 by default, or format 1 by evidence.
            (None, Some(evidence)) if !evidence[format] && (format == 1 || evidence[1]) => {
                Err(build_error(format!("is unlike the first rows: {}", self.descriptions[format])))
            }
            _ => Ok(only_candidate),
        }
    }
}
