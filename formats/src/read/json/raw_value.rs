//! Operations on the raw text of one JSON value, through `serde_json`.

use std::borrow::Cow;
use std::fmt::{self, Formatter};

use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Error};

use super::non_finite::mask_non_finite;

/// Returns the unescaped content of a string, and any other value unchanged.
#[inline]
pub(in crate::read) fn unquote(value: &str) -> Result<Cow<'_, str>, String> {
    match value.as_bytes() {
        // Unlike `contains`, the fold has no early exit and is inlined, which suits short strings.
        [b'"', content @ .., b'"'] if !content.iter().fold(false, |found, byte| found | (*byte == b'\\')) => {
            Ok(value[1..value.len() - 1].into())
        }
        [b'"', ..] => serde_json::from_str(value).map(Cow::Owned).map_err(|error| describe_error(&error)),
        _ => Ok(value.into()),
    }
}

/// Validates the value at the start of `text`, at any depth, and returns its length. Non-finite numbers are allowed.
pub(super) fn validate_value(text: &str) -> Result<usize, Error> {
    validate_standard_value(text).or_else(|error| match mask_non_finite(text) {
        Some(masked) => validate_standard_value(&masked),
        None => Err(error),
    })
}

fn validate_standard_value(text: &str) -> Result<usize, Error> {
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next().transpose()?;
    Ok(values.byte_offset())
}

/// Calls `consume_entry` with the raw key and the raw value of each entry of the object `text`, in order.
pub(in crate::read) fn for_each_entry<'a>(
    text: &'a str,
    mut consume_entry: impl FnMut(&'a str, &'a str),
) -> Result<(), String> {
    let may_have_non_finite = text.contains("NaN") || text.contains("Infinity");
    let masked = if may_have_non_finite { mask_non_finite(text) } else { None };
    let Some(mut masked) = masked else { return visit_entries(text, consume_entry) };
    masked.push_str(&text[masked.len()..]);
    let find_original = |part: &str| &text[part.as_ptr().addr() - masked.as_ptr().addr()..][..part.len()];
    visit_entries(&masked, |key, value| consume_entry(find_original(key), find_original(value)))
}

fn visit_entries<'a>(text: &'a str, consume_entry: impl FnMut(&'a str, &'a str)) -> Result<(), String> {
    let mut deserializer = Deserializer::from_str(text);
    let visited = deserializer.deserialize_map(EntryVisitor(consume_entry));
    visited.and_then(|()| deserializer.end()).map_err(|error| describe_error(&error))
}

struct EntryVisitor<F>(F);

impl<'a, F: FnMut(&'a str, &'a str)> Visitor<'a> for EntryVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<(), A::Error> {
        while let Some((key, value)) = object.next_entry::<&RawValue, &RawValue>()? {
            self.0(key.get(), value.get());
        }
        Ok(())
    }
}

/// Returns the message of `error` without its position, which is relative to the value and not to the input.
pub(super) fn describe_error(error: &Error) -> String {
    if error.is_eof() {
        return "the value is incomplete; close its quotes and brackets".into();
    }
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(reason, _)| reason).into()
}

/// Converts the line and column of `error`, which count from 1, to a byte offset in `text`.
pub(super) fn find_error_offset(error: &Error, text: &[u8]) -> usize {
    let line_feed = error.line().checked_sub(2).and_then(|index| memchr::memchr_iter(b'\n', text).nth(index));
    let line_start = line_feed.map_or(0, |offset| offset + 1);
    (line_start + error.column()).saturating_sub(1)
}
