//! Escapes control characters. Data may contain terminal escape sequences, so text is escaped before it is
//! displayed.

use std::borrow::Cow;

/// Escapes all control characters, including line breaks.
pub(crate) fn escape_line(text: &str) -> Cow<'_, str> {
    escape_matching(text, is_control)
}

/// Escapes control characters except line feeds and tabs.
pub(crate) fn escape_multiline(text: &str) -> Cow<'_, str> {
    escape_matching(text, |c| is_control(c) && c != '\n' && c != '\t')
}

/// Whether `c` is a control character, a Unicode line separator or a bidirectional control.
pub(crate) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape_matching(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if needs_escape(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}
