//! Shreds JSON values into one column for each path, in a single pass. The values stay raw text until their types
//! are known.

use firn_compute::variant::json_tokenizer::{
    scan_literal, scan_non_finite, scan_number, scan_string, skip_whitespace,
};
use foldhash::HashMap;
use serde_json::Error;

use super::raw_value::{describe_error, unquote, validate_value};
use crate::read::value_summary::CachedSummary;

/// The number of nesting levels that one pass shreds, which also limits the depth of inferred structs and lists.
const MAX_DEPTH: usize = 17;

/// The index and the raw JSON text of each row that has a value, in row order.
pub(in crate::read) type SparseValues<'a> = Vec<(usize, &'a str)>;

/// All values at one path, with a child column for each object key and for array elements.
#[derive(Default)]
pub(in crate::read) struct JsonColumn<'a> {
    pub(in crate::read) values: SparseValues<'a>,
    pub(in crate::read) summary: CachedSummary,
    /// The members of the values that are objects, in order of first appearance.
    members: Vec<(RawKey<'a>, JsonColumn<'a>)>,
    /// The index in `members` of each raw key.
    member_indices: HashMap<&'a str, usize>,
    /// The elements of the values that are arrays. Their row indices are consecutive across all arrays.
    pub(in crate::read) elements: Option<Box<JsonColumn<'a>>>,
    /// For each array, its end offset in `elements`.
    pub(in crate::read) element_ends: Vec<usize>,
    /// The number of levels that are shredded below this column. At 0, objects and arrays are only validated.
    remaining_depth: usize,
    /// The sorted keys whose values are not shredded.
    raw_keys: &'a [String],
}

/// An object key as it is written, including its quotes and escapes.
struct RawKey<'a> {
    text: &'a str,
    /// The first bytes of `text`, for comparison as one integer.
    prefix: u128,
    /// The bits of `prefix` that `text` fills.
    prefix_mask: u128,
}

impl<'a> RawKey<'a> {
    const PREFIX_BYTES: usize = size_of::<u128>();

    fn new(text: &'a str) -> Self {
        let length = text.len().min(Self::PREFIX_BYTES);
        let mut prefix = [0; Self::PREFIX_BYTES];
        prefix[..length].copy_from_slice(&text.as_bytes()[..length]);
        let prefix_mask = u128::MAX >> (8 * (Self::PREFIX_BYTES - length));
        Self { text, prefix: u128::from_le_bytes(prefix), prefix_mask }
    }

    /// May return a false negative if `text` is shorter than [`Self::PREFIX_BYTES`].
    #[inline(always)]
    fn is_prefix_of(&self, text: &[u8]) -> bool {
        text.first_chunk()
            .is_some_and(|prefix| u128::from_le_bytes(*prefix) & self.prefix_mask == self.prefix)
            && (self.text.len() <= Self::PREFIX_BYTES || text.starts_with(self.text.as_bytes()))
    }
}

impl<'a> JsonColumn<'a> {
    /// An empty column for records. The values of `raw_keys`, which is sorted, are not shredded.
    pub(super) fn new_root(raw_keys: &'a [String]) -> Self {
        Self { remaining_depth: MAX_DEPTH, raw_keys, ..Self::default() }
    }

    /// Shreds `values`. Fails with the row index and the text of the first that is not JSON, and the reason.
    pub(in crate::read) fn shred_values(
        values: &[(usize, &'a str)],
    ) -> Result<Self, (usize, &'a str, String)> {
        let mut column = Self::new_root(&[]);
        for &(row, text) in values {
            match column.push_value(row, text) {
                Ok(length) if length == text.len() => {}
                Ok(_) => return Err((row, text, "text follows the JSON value".into())),
                Err(error) => return Err((row, text, describe_error(&error))),
            }
        }
        Ok(column)
    }

    /// A column of values that are neither shredded nor validated.
    pub(in crate::read) fn from_raw_values(values: SparseValues<'a>) -> Self {
        Self { values, ..Self::default() }
    }

    pub(in crate::read) fn is_shredded(&self) -> bool {
        self.remaining_depth > 0
    }

    /// Adds the value at the start of `text`, and returns its length. A malformed value is parsed again by
    /// `serde_json`, for its error message.
    pub(super) fn push_value(&mut self, row: usize, text: &'a str) -> Result<usize, Error> {
        match self.parse_value(text, 0, row) {
            Some(length) => Ok(length),
            None => {
                validate_value(text)?;
                Err(serde::de::Error::custom("the value is malformed"))
            }
        }
    }

    /// Returns the unescaped key and the column of each member.
    pub(in crate::read) fn list_members(&self) -> Result<Vec<(String, &Self)>, String> {
        self.members.iter().map(|(key, column)| Ok((unquote(key.text)?.into_owned(), column))).collect()
    }

    /// The raw text in each of `row_count` rows. `None` is a missing value or `null`.
    #[inline]
    pub(in crate::read) fn cells(&self, row_count: usize) -> impl ExactSizeIterator<Item = Option<&'a str>> {
        let mut remaining = &self.values[..];
        (0..row_count).map(move |row| {
            let (&(_, text), rest) =
                remaining.split_first().filter(|((value_row, _), _)| *value_row == row)?;
            remaining = rest;
            (!text.starts_with('n')).then_some(text)
        })
    }

    /// Adds the value at `start`. Like the other `parse_` methods, returns its end offset, or `None` if it is
    /// malformed.
    #[inline(always)]
    fn parse_value(&mut self, text: &'a str, start: usize, row: usize) -> Option<usize> {
        let bytes = text.as_bytes();
        let end = match *bytes.get(start)? {
            b'"' => scan_string(bytes, start).ok()?.end,
            ..=b'9' => match scan_number(bytes, start) {
                Ok(number) => number.end,
                Err(_) => scan_non_finite(bytes, start)?.1,
            },
            b'{' if self.is_shredded() => self.parse_object(text, start, row)?,
            b'[' if self.is_shredded() => self.parse_array(text, start)?,
            b'{' | b'[' => start + validate_value(&text[start..]).ok()?,
            _ => match scan_literal(bytes, start) {
                Some(end) => end,
                None => scan_non_finite(bytes, start)?.1,
            },
        };
        self.values.push((row, &text[start..end]));
        Some(end)
    }

    fn parse_object(&mut self, text: &'a str, start: usize, row: usize) -> Option<usize> {
        let bytes = text.as_bytes();
        let mut offset = skip_whitespace(bytes, start + 1);
        if bytes.get(offset) == Some(&b'}') {
            return Some(offset + 1);
        }
        let mut member_index = 0;
        loop {
            // Objects usually have the same keys in the same order, so the next member is tried before the hash map.
            if !self.members.get(member_index).is_some_and(|(key, _)| key.is_prefix_of(&bytes[offset..])) {
                member_index = self.find_or_insert_member(text, offset)?;
            }
            let (key, member) = &mut self.members[member_index];
            offset = skip_whitespace(bytes, offset + key.text.len());
            if bytes.get(offset) != Some(&b':') {
                return None;
            }
            let value_end = member.parse_value(text, skip_whitespace(bytes, offset + 1), row)?;
            offset = skip_whitespace(bytes, value_end);
            match bytes.get(offset)? {
                b',' => offset = skip_whitespace(bytes, offset + 1),
                b'}' => return Some(offset + 1),
                _ => return None,
            }
            member_index += 1;
        }
    }

    /// Returns the index in `members` of the key at `start`, or `None` if no valid string is there.
    #[inline(never)]
    fn find_or_insert_member(&mut self, text: &'a str, start: usize) -> Option<usize> {
        if text.as_bytes().get(start) != Some(&b'"') {
            return None;
        }
        let key = &text[start..scan_string(text.as_bytes(), start).ok()?.end];
        Some(*self.member_indices.entry(key).or_insert_with(|| {
            let is_raw =
                self.raw_keys.binary_search_by(|name| name.as_str().cmp(&key[1..key.len() - 1])).is_ok();
            let remaining_depth = if is_raw { 0 } else { self.remaining_depth - 1 };
            self.members.push((RawKey::new(key), Self { remaining_depth, ..Self::default() }));
            self.members.len() - 1
        }))
    }

    fn parse_array(&mut self, text: &'a str, start: usize) -> Option<usize> {
        let bytes = text.as_bytes();
        let remaining_depth = self.remaining_depth - 1;
        let elements =
            self.elements.get_or_insert_with(|| Box::new(Self { remaining_depth, ..Self::default() }));
        let mut offset = skip_whitespace(bytes, start + 1);
        if bytes.get(offset) != Some(&b']') {
            loop {
                let element_end = elements.parse_value(text, offset, elements.values.len())?;
                offset = skip_whitespace(bytes, element_end);
                match bytes.get(offset)? {
                    b',' => offset = skip_whitespace(bytes, offset + 1),
                    b']' => break,
                    _ => return None,
                }
            }
        }
        self.element_ends.push(elements.values.len());
        Some(offset + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_are_matched_by_key_in_any_order() {
        let records = [(0, r#"{"a": 1, "b": [true, null]}"#), (1, "{}"), (2, r#"{ "b" : [ ] , "a" : "x" }"#)];
        let column = JsonColumn::shred_values(&records).unwrap();
        let members = column.list_members().unwrap();
        let [(a_key, a), (b_key, b)] = &members[..] else { panic!("expected two members") };
        assert_eq!([a_key, b_key], ["a", "b"]);
        assert_eq!(a.cells(3).collect::<Vec<_>>(), [Some("1"), None, Some("\"x\"")]);
        assert_eq!(b.element_ends, [2, 2]);
        assert_eq!(b.elements.as_ref().unwrap().values, [(0, "true"), (1, "null")]);
    }

    #[test]
    fn structures_that_rfc_8259_forbids_are_rejected() {
        for text in [
            "[1,]",
            "[,1]",
            "[1 2]",
            "[1}",
            "[01]",
            "[tru]",
            "{a:1}",
            "{'a':1}",
            r#"{"a"}"#,
            r#"{"a":}"#,
            r#"{"a":1,}"#,
            r#"{"a":1]"#,
            r#"{"a":1 "b":2}"#,
            "[] []",
        ] {
            assert!(JsonColumn::shred_values(&[(0, text)]).is_err(), "{text}");
        }
    }

    #[test]
    fn every_truncation_of_a_record_is_rejected() {
        let text = r#"{"a long key of over 16 bytes": [-1.5e+3, "x\u00e9\n", {"b": null}], "c": false}"#;
        assert!(JsonColumn::shred_values(&[(0, text)]).is_ok());
        for length in 1..text.len() {
            // The complete record comes first, so that the truncated one also meets the fast path for known keys.
            assert!(JsonColumn::shred_values(&[(0, text), (1, &text[..length])]).is_err(), "length {length}");
        }
    }
}
