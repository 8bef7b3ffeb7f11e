//! SQL scripts from an argument, a file or standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::CliError;

/// SQL text with a name for error messages.
#[derive(Debug, Clone)]
pub(crate) struct Script {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Script {
    pub(crate) fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte-order mark. `-` is standard input.
    pub(crate) fn read(path: &Path) -> Result<Self, CliError> {
        let (name, text) = if path == Path::new("-") {
            ("standard input".into(), decode_text(io::stdin().lock()))
        } else {
            (path.display().to_string(), File::open(path).and_then(decode_text))
        };
        match text {
            // Without this, a line comment would extend to the end of a script whose lines end in CR.
            Ok(text) if !text.contains('\n') => Ok(Self { name, text: text.replace('\r', "\n") }),
            Ok(text) => Ok(Self { name, text }),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(CliError::new(format_args!("{name} is not UTF-8 text; save it as UTF-8")))
            }
            Err(error) => Err(CliError::from(error).with_context(format_args!("cannot read {name}"))),
        }
    }
}

fn decode_text(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// `[STATEMENTS | -f FILE]`.
#[derive(Debug, clap::Args)]
pub(crate) struct ScriptArgs {
    /// SQL statements, separated by semicolons
    #[arg(conflicts_with = "file")]
    pub(crate) statements: Option<String>,
    /// Read the statements from this file; - is standard input
    #[arg(short, long)]
    pub(crate) file: Option<PathBuf>,
}

impl ScriptArgs {
    /// Whether no script was specified and standard input is a terminal.
    pub(crate) fn is_interactive(&self) -> bool {
        self.statements.is_none() && self.file.is_none() && io::stdin().is_terminal()
    }

    /// Reads the script from the argument, the file or, if there is neither, standard input.
    pub(crate) fn read(&self) -> Result<Script, CliError> {
        match &self.statements {
            Some(text) if text.ends_with(".sql") && !text.contains(char::is_whitespace) => Err(
                CliError::usage(format_args!("{text} looks like a file, not like SQL; write `-f {text}`")),
            ),
            Some(text) => Ok(Script::new("statements", text)),
            None if self.is_interactive() => {
                Err(CliError::usage("give the statements in quotes, or a file with -f"))
            }
            None => Script::read(self.file.as_deref().unwrap_or(Path::new("-"))),
        }
    }
}
