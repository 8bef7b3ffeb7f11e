//! The error type of all commands, and the exit codes.

use std::error::Error;
use std::fmt::{self, Display, Formatter};
use std::io;
use std::process::ExitCode;

use crate::hints::find_error_hint;

/// The exit code of `plan` and `check` when they complete and find a problem.
pub(crate) const EXIT_PROBLEM_FOUND: u8 = 3;

/// An error that is ready to print. `?` converts any library error to it, and adds the error's hint.
#[derive(Debug)]
pub(crate) struct CliError {
    kind: CliErrorKind,
    pub(crate) message: String,
    /// The line of the script that caused the error, with a caret under the position.
    pub(crate) snippet: Option<String>,
}

#[derive(Debug, PartialEq)]
enum CliErrorKind {
    Failed,
    Usage,
    /// The reader of standard output closed it, as `head` does. This is not reported, and the exit code is 0.
    BrokenPipe,
}

impl CliError {
    /// The command failed.
    pub(crate) fn new(message: impl Display) -> Self {
        Self { kind: CliErrorKind::Failed, message: message.to_string(), snippet: None }
    }

    /// The arguments are invalid.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { kind: CliErrorKind::Usage, ..Self::new(message) }
    }

    /// Writing to standard output failed.
    pub(crate) fn from_stdout_error(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::BrokenPipe => CliErrorKind::BrokenPipe,
            _ => CliErrorKind::Failed,
        };
        Self { kind, ..Self::from(error).with_context("cannot write to standard output") }
    }

    /// Prefixes the message with the operation that failed.
    pub(crate) fn with_context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Appends a suggested fix to the message.
    pub(crate) fn with_hint(self, hint: impl Display) -> Self {
        Self { message: format!("{}; {hint}", self.message), ..self }
    }

    /// Treats a closed standard output as success.
    pub(crate) fn ignore_broken_pipe(self) -> Result<(), Self> {
        if self.is_broken_pipe() { Ok(()) } else { Err(self) }
    }

    pub(crate) fn is_broken_pipe(&self) -> bool {
        self.kind == CliErrorKind::BrokenPipe
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self.kind {
            CliErrorKind::BrokenPipe => 0,
            CliErrorKind::Failed => 1,
            CliErrorKind::Usage => 2,
        })
    }
}

impl<E: Error + 'static> From<E> for CliError {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        let converted = Self::new(strip_os_error_code(&message).unwrap_or(message));
        match find_error_hint(&error) {
            Some(hint) => converted.with_hint(hint),
            None => converted,
        }
    }
}

/// Returns `message` without ` (os error N)`, which only repeats the description, or `None` if it has no such part.
fn strip_os_error_code(message: &str) -> Option<String> {
    let (before, rest) = message.split_once(" (os error ")?;
    let (code, after) = rest.split_once(')')?;
    code.parse::<i32>().is_ok().then(|| format!("{before}{after}"))
}

impl Display for CliError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.snippet {
            Some(snippet) => write!(f, "{}\n{snippet}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
