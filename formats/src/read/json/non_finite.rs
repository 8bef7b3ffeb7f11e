//! Lets `serde_json` parse text with unquoted `NaN` and infinities. JSON forbids them, but Python writes them.

use firn_compute::variant::json_tokenizer::{scan_non_finite, scan_string};

/// Copies the first value of `text` with each such literal replaced by an empty array of the same length, so that
/// `serde_json` accepts it and reports the same offsets. Returns `None` if the value has no such literal.
pub(super) fn mask_non_finite(text: &str) -> Option<String> {
    let bytes = text.as_bytes();
    let mut masked = String::new();
    let mut depth = 0usize;
    let mut offset = 0;
    while let Some(byte) = bytes.get(offset) {
        let mut end = offset + 1;
        match byte {
            b'"' => end = scan_string(bytes, offset).map_or(bytes.len(), |string| string.end),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'N' | b'I' | b'-' if let Some((_, literal_end)) = scan_non_finite(bytes, offset) => {
                end = literal_end;
                masked.push_str(&text[masked.len()..offset]);
                masked.push_str(&format!("[{}]", " ".repeat(end - offset - 2)));
            }
            _ => {}
        }
        offset = end;
        if depth == 0 {
            break;
        }
    }
    if masked.is_empty() {
        return None;
    }
    masked.push_str(&text[masked.len()..offset]);
    Some(masked)
}
