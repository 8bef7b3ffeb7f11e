//! A scanner for the outer levels of a JSON document, which lets callers skip text that they have already parsed.
//!
//! Values are parsed by `serde_json`. Each method returns `None` for unexpected input. The caller then parses the
//! entire file with `serde_json`, which accepts it or reports the error.

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The remaining input, without leading whitespace.
#[derive(Clone, Copy)]
pub(super) struct JsonScanner<'a>(&'a str);

impl<'a> JsonScanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self(text).advance(0)
    }

    pub(super) fn is_at_end(self) -> bool {
        self.0.is_empty()
    }

    /// Consumes `text`, which is punctuation or an entire object, if the input starts with it.
    pub(super) fn skip(&mut self, text: &str) -> bool {
        let is_next = self.0.starts_with(text);
        if is_next {
            *self = self.advance(text.len());
        }
        is_next
    }

    /// Consumes a value and returns it with its JSON text.
    pub(super) fn read_value<T: Deserialize<'a>>(&mut self) -> Option<(T, &'a str)> {
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let value = values.next()?.ok()?;
        let text = self.0.get(..values.byte_offset())?;
        *self = self.advance(text.len());
        Some((value, text))
    }

    /// Consumes an array, calling `read_item` to consume each item.
    pub(super) fn read_array(&mut self, read_item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.read_items("[", "]", read_item)
    }

    /// Consumes an object and returns it with its JSON text. `intercept` is called before each member's value and
    /// returns whether it consumed that value. An intercepted value must be an array, and is empty in the result.
    pub(super) fn read_object<T: DeserializeOwned>(
        &mut self,
        mut intercept: impl FnMut(&str, &mut Self) -> Option<bool>,
    ) -> Option<(T, &'a str)> {
        let start = self.0;
        let mut remainder = String::from("{");
        self.read_items("{", "}", |scanner| {
            let (key, quoted_key) = scanner.read_value::<&str>()?;
            if !scanner.skip(":") {
                return None;
            }
            let value = if intercept(key, scanner)? {
                "[]"
            } else {
                scanner.read_value::<serde::de::IgnoredAny>()?.1
            };
            remainder.extend([if remainder.len() > 1 { "," } else { "" }, quoted_key, ":", value]);
            Some(())
        })?;
        remainder.push('}');
        Some((serde_json::from_str(&remainder).ok()?, start[..start.len() - self.0.len()].trim_end()))
    }

    fn read_items(
        &mut self,
        open: &str,
        close: &str,
        mut read_item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        if !self.skip(open) {
            return None;
        }
        if self.skip(close) {
            return Some(());
        }
        loop {
            read_item(self)?;
            if !self.skip(",") {
                return if self.skip(close) { Some(()) } else { None };
            }
        }
    }

    /// Skips `length` bytes and the whitespace after them.
    fn advance(self, length: usize) -> Self {
        let is_space = |byte: &&u8| matches!(byte, b' ' | b'\n' | b'\r' | b'\t');
        Self(&self.0[length + self.0.as_bytes()[length..].iter().take_while(is_space).count()..])
    }
}
