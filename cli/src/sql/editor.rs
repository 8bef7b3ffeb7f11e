//! The shell's line editor: history, multi-line statements and tab completion.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use firn_sql::Session;
use rustyline::completion::{Completer, FilenameCompleter};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::{FileHistory, SearchDirection};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context};

use super::complete::find_completions;
use crate::error::CliError;
use crate::escape::is_control;
use crate::output::print_warning;

const MAX_HISTORY_ENTRIES: usize = 2000;
/// Completion offers no candidates if the catalog takes longer than this.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(3);
const DOT_COMMANDS: [&str; 8] =
    [".format", ".help", ".max-rows", ".output", ".quit", ".read", ".schema", ".tables"];

/// Parses a dot command, such as `.format csv`, into its name and argument. Returns `None` for SQL.
pub(super) fn parse_dot_command(input: &str) -> Option<(&str, &str)> {
    let input = input.trim().trim_end_matches(';');
    let is_bare = ["help", "quit", "exit"].contains(&input);
    let command = input.strip_prefix(['.', '\\']).or(is_bare.then_some(input))?;
    Some(command.split_once(' ').map_or((command, ""), |(name, argument)| (name, argument.trim())))
}

pub(super) struct Editor {
    editor: rustyline::Editor<EditorHelper, FileHistory>,
    history: Option<PathBuf>,
}

impl Editor {
    pub(super) fn new(session: Session) -> Result<Self, CliError> {
        let config = Config::builder()
            .max_history_size(MAX_HISTORY_ENTRIES)?
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .behavior(Behavior::PreferTerm);
        let mut editor = rustyline::Editor::with_config(config.build())?;
        editor.set_helper(Some(EditorHelper(session)));
        let history = get_history_path();
        if let Some(path) = &history {
            // The file does not exist before the first session.
            let _ = editor.load_history(path);
        }
        Ok(Self { editor, history })
    }

    /// Reads complete statements, or one dot command. Returns `None` at the end of input.
    pub(super) fn read_input(&mut self, prompt: &str) -> Result<Option<String>, CliError> {
        let input = loop {
            match tokio::task::block_in_place(|| self.editor.readline(prompt)) {
                Ok(input) if !input.trim().is_empty() => break input,
                Ok(_) | Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(None),
                Err(other) => return Err(other.into()),
            }
        };
        self.editor.add_history_entry(input.trim_end())?;
        if let Some(Err(error)) = self.history.as_ref().map(|path| self.editor.append_history(path)) {
            print_warning(
                CliError::from(error)
                    .with_context("the history cannot be saved")
                    .with_hint("set FIRN_HISTORY to another file"),
            );
            self.history = None;
        }
        Ok(Some(input))
    }
}

/// Returns the path of the history file. `FIRN_HISTORY` overrides it, and disables the history if it is empty.
fn get_history_path() -> Option<PathBuf> {
    match std::env::var_os("FIRN_HISTORY") {
        Some(path) => (!path.is_empty()).then(|| path.into()),
        None => Some(std::env::home_dir()?.join(".firn_history")),
    }
}

struct EditorHelper(Session);

impl rustyline::Helper for EditorHelper {}

impl Validator for EditorHelper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let input = context.input();
        let is_complete =
            input.trim().is_empty() || parse_dot_command(input).is_some() || firn_sql::is_complete(input);
        Ok(if is_complete { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for EditorHelper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        context: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let prefix = &line[..cursor];
        if prefix.starts_with('.') && !prefix.contains(' ') {
            return Ok((
                0,
                DOT_COMMANDS.into_iter().filter(|name| name.starts_with(prefix)).map(String::from).collect(),
            ));
        }
        if let Some(("read" | "output", _)) = parse_dot_command(line) {
            let (start, files) = FilenameCompleter::new().complete_path(line, cursor)?;
            let names =
                files.into_iter().map(|file| file.replacement).filter(|name| !name.contains(is_control));
            return Ok((start, names.collect()));
        }
        let history = context.history();
        let entries =
            (0..history.len()).rev().filter_map(|entry| history.get(entry, SearchDirection::Reverse).ok()?);
        let names = find_completions(&self.0, line, cursor, entries.map(|result| result.entry));
        let names =
            tokio::runtime::Handle::current().block_on(tokio::time::timeout(COMPLETION_TIMEOUT, names));
        Ok(names.unwrap_or_default())
    }
}

/// The hint that is shown on a continuation line, when the statement is incomplete.
struct ContinuationHint;

impl Hint for ContinuationHint {
    fn display(&self) -> &str {
        "  continue, or end the statement with ;"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for EditorHelper {
    type Hint = ContinuationHint;

    fn hint(&self, line: &str, cursor: usize, _: &Context<'_>) -> Option<ContinuationHint> {
        (cursor == line.len() && line.ends_with('\n') && !firn_sql::is_complete(line))
            .then_some(ContinuationHint)
    }
}

impl Highlighter for EditorHelper {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        console::style(hint).dim().to_string().into()
    }
}
