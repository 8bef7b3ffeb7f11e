//! Source snippets: the line of a script that caused an error, with a caret under the position.

use unicode_width::UnicodeWidthStr;

use crate::error::CliError;
use crate::escape::escape_line;
use crate::script::Script;

/// The number of characters of a long line that are shown on each side of the caret.
const CONTEXT_CHARS: usize = 60;

impl CliError {
    /// If the message contains "at line L, column C", replaces that with a snippet of `script`.
    pub(crate) fn with_snippet(mut self, script: &Script) -> Self {
        if self.snippet.is_none()
            && let Some((line, column, rest)) = extract_position(&self.message)
            && let Some(snippet) = render_snippet(script, line, column)
        {
            self.message = rest;
            self.snippet = Some(snippet);
        }
        self
    }

    /// Adds a snippet of `script` at the 1-based `line` and `column`, unless the error has one.
    pub(crate) fn with_snippet_at(mut self, script: &Script, line: u64, column: u64) -> Self {
        self.snippet = self.snippet.or_else(|| render_snippet(script, line as usize, column as usize));
        self
    }
}

/// Returns the line and the column that `message` names, and the message without them.
fn extract_position(message: &str) -> Option<(usize, usize, String)> {
    let (before, position) = message.rsplit_once(" at line ")?;
    let (line, rest) = position.split_once(", column ")?;
    let (column, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    Some((line.parse().ok()?, column.parse().ok()?, [before, after].concat()))
}

fn render_snippet(script: &Script, line: usize, column: usize) -> Option<String> {
    let text = script.text.lines().nth(line.checked_sub(1)?)?;
    let skipped = column.saturating_sub(1 + CONTEXT_CHARS);
    let mut characters = text.chars().skip(skipped).map(|c| if c == '\t' { ' ' } else { c });
    let before: String = characters.by_ref().take(column.saturating_sub(1 + skipped)).collect();
    let after: String = characters.by_ref().take(CONTEXT_CHARS).collect();
    let ellipsis = |is_truncated| if is_truncated { "..." } else { "" };
    let before = format!("{}{}", ellipsis(skipped > 0), escape_line(&before));
    let after = format!("{}{}", escape_line(&after), ellipsis(characters.next().is_some()));
    let margin = " ".repeat(line.to_string().len());
    let indent = " ".repeat(before.width());
    Some(format!(
        "{margin}--> {}:{line}:{column}\n{line} | {before}{after}\n{margin} | {indent}^",
        script.name
    ))
}
