//! Argument parsing, hints for usage errors, and `firn completions`.

use std::error::Error;
use std::ffi::OsString;
use std::num::ParseIntError;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::error::CliError;
use crate::escape::escape_line;
use crate::output::print_text;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  source <(firn completions bash)
  firn completions zsh > ~/.zfunc/_firn
  firn completions fish > ~/.config/fish/completions/firn.fish")]
pub(crate) struct CompletionArgs {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl CompletionArgs {
    pub(crate) fn run(self, mut command: clap::Command) -> Result<ExitCode, CliError> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "firn", &mut script);
        print_text(String::from_utf8_lossy(&script).trim_end()).map(|()| ExitCode::SUCCESS)
    }
}

/// Command names of other tools, and the equivalent `firn` command.
const COMMAND_SUGGESTIONS: [(&str, &str); 8] = [
    ("ls list tables show", "firn sql \"SHOW TABLES\""),
    ("query shell repl run select alter create insert update delete drop", "firn sql \"STATEMENTS\""),
    ("cat head read", "firn scan TABLE --limit 10"),
    ("export dump copy", "firn scan TABLE -o FILE"),
    ("import ingest load write init", "firn append TABLE FILE --create"),
    ("describe desc info inspect", "firn schema TABLE"),
    ("history snapshots", "firn log TABLE"),
    ("optimize vacuum", "firn compact TABLE, and then firn expire TABLE"),
];

/// Parses the process's arguments. Exits after printing help or a usage error.
pub(crate) fn parse_args<T: clap::Parser>() -> T {
    // clap would parse SQL that starts with a `--` comment as an option. A leading space prevents that.
    let is_sql_with_comment = |text: &str| {
        text.starts_with("--")
            && text.split('=').next().is_some_and(|name| name.contains([' ', '\n']))
            && text.contains('\n')
    };
    let arguments = std::env::args_os().map(|argument| match argument.to_str() {
        Some(text) if is_sql_with_comment(text) => format!(" {text}").into(),
        _ => argument,
    });
    let arguments: Vec<OsString> = arguments.collect();
    T::try_parse_from(&arguments).unwrap_or_else(|error| {
        // The error quotes an argument, which may contain control characters, so parse the escaped arguments.
        let escaped = arguments.iter().map(|argument| escape_line(&argument.to_string_lossy()).into_owned());
        add_usage_hint(T::try_parse_from(escaped).err().unwrap_or(error)).exit()
    })
}

/// Adds a hint for the mistakes that clap cannot recognize.
fn add_usage_hint(mut error: clap::Error) -> clap::Error {
    let get_context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let hint = match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let subcommand = get_context(ContextKind::InvalidSubcommand).to_lowercase();
            let first_word = subcommand.split_whitespace().next();
            let suggestion = COMMAND_SUGGESTIONS
                .iter()
                .find(|(words, _)| words.split(' ').any(|word| Some(word) == first_word));
            suggestion.map(|(_, command)| format!("run {command}"))
        }
        ErrorKind::UnknownArgument if !get_context(ContextKind::InvalidArg).starts_with('-') => {
            Some("put SQL, or any value with spaces, in quotes: \"id > 7\"".into())
        }
        ErrorKind::ValueValidation if error.source().is_some_and(|cause| cause.is::<ParseIntError>()) => {
            Some("give an integer, such as 10".into())
        }
        _ => None,
    };
    if let Some(hint) = hint {
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![hint.into()]));
    }
    error
}
