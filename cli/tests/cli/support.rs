//! Runs the `firn` binary in a temporary directory.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A temporary working directory, which contains the default warehouse.
pub(crate) struct Sandbox(TempDir);

/// The exit status and the output of one `firn` process.
#[derive(Debug)]
pub(crate) struct RunOutput {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, creating its parent directories, and returns its absolute path.
    pub(crate) fn write_file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().into()
    }

    /// Builds a command that is isolated from the user's environment and configuration.
    pub(crate) fn build_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_firn"));
        command.args(args).current_dir(self.path()).env_clear().env("HOME", self.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run_firn(&self, args: &[&str]) -> RunOutput {
        self.run_with_stdin(args, b"")
    }

    /// Runs `firn` with `input`, which must fit in the pipe's buffer, on standard input.
    pub(crate) fn run_with_stdin(&self, args: &[&str], input: &[u8]) -> RunOutput {
        let mut child = self.build_command(args).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let decode = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        RunOutput {
            status: output.status.code().unwrap(),
            stdout: decode(&output.stdout),
            stderr: decode(&output.stderr),
        }
    }

    /// Runs `firn`, asserts that it succeeds, and returns its standard output.
    #[track_caller]
    pub(crate) fn run_ok(&self, args: &[&str]) -> String {
        let run = self.run_firn(args);
        assert_eq!(run.status, 0, "firn {args:?}: {}", run.stderr);
        run.stdout
    }

    /// Runs `statements`, asserts that they succeed, and returns their rows as JSON Lines.
    #[track_caller]
    pub(crate) fn run_sql(&self, statements: &str) -> String {
        self.run_ok(&["sql", "--format", "jsonl", statements])
    }
}
