//! Standard output and standard error.

use std::fmt::Display;
use std::io::{self, Write};

use firn_spec::Warning;

use super::progress;
use super::style::TextStyle;
use crate::error::CliError;
use crate::escape::escape_multiline;
use crate::hints::find_warning_hint;

pub(super) fn print_bytes(bytes: &[u8]) -> io::Result<()> {
    progress::stop_unless_stdout_is_file();
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush())
}

/// Prints lines of text to standard output.
pub(crate) fn print_text(text: impl Display) -> Result<(), CliError> {
    print_bytes(escape_multiline(&format!("{text}\n")).as_bytes()).map_err(CliError::from_stdout_error)
}

/// Prints a status message to standard error.
pub(crate) fn print_status(message: impl Display) {
    print_to_stderr(TextStyle::Normal, "", message);
}

/// Prints a hint to standard error.
pub(super) fn print_hint(message: &str) {
    print_to_stderr(TextStyle::Dim, message, "");
}

pub(crate) fn print_warning(message: impl Display) {
    print_to_stderr(TextStyle::Warning, "warning: ", message);
}

/// Prints a warning from a library, with its hint.
pub(crate) fn print_library_warning(warning: &Warning) {
    match find_warning_hint(warning) {
        Some(hint) => print_warning(format_args!("{warning}; {hint}")),
        None => print_warning(warning),
    }
}

pub(crate) fn print_error(error: &CliError) {
    if !error.is_broken_pipe() {
        print_to_stderr(TextStyle::Error, "error: ", error);
    }
}

fn print_to_stderr(style: TextStyle, label: &str, message: impl Display) {
    let label = style.to_console_style().for_stderr().apply_to(label);
    let line = format!("{label}{}\n", escape_multiline(&message.to_string()));
    // A failure to write to standard error cannot be reported.
    progress::suspend(|| drop(io::stderr().write_all(line.as_bytes())));
}

/// Formats a count with its noun: "1 file", "3 files".
pub(crate) fn format_count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Formats a size: "1.20 MiB".
pub(crate) fn format_size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
