//! Runs `firn` with limits on address space and CPU time.

use std::path::Path;

use super::fixture::Fixture;
use super::scan::READ_TIMEOUT;
use super::test_case::ReadFailure;

/// Limit on address space, which includes reserved memory. It is half of what a 32-bit length can request.
pub(super) const MEMORY_LIMIT_GIB: u64 = 2;

pub(super) struct LimitedCommand<'a> {
    pub(super) firn: &'a Path,
    pub(super) warehouse: &'a Path,
}

impl LimitedCommand<'_> {
    /// Runs `firn` and returns its standard output if the exit status is 0.
    pub(super) fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, ReadFailure> {
        let script = format!(
            r#"ulimit -v {} && ulimit -t {} && exec "$@""#,
            MEMORY_LIMIT_GIB << 20,
            READ_TIMEOUT.as_secs()
        );
        let output = std::process::Command::new("sh")
            .args(["-c", &script, "sh"])
            .arg(self.firn)
            .args(arguments)
            .env_clear()
            .env("FIRN_WAREHOUSE", self.warehouse)
            // Each thread reserves address space, so the thread count must not depend on the machine.
            .env("TOKIO_WORKER_THREADS", "2")
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        match output.status.code() {
            _ if message.contains("panicked") => Err(ReadFailure::Crash(message)),
            Some(0) => Ok(output.stdout),
            Some(1) => Err(ReadFailure::Error(message)),
            _ => Err(ReadFailure::Crash(format!("{}: {message}", output.status))),
        }
    }

    pub(super) fn read(&self, fixture: &Fixture) -> Vec<Result<Vec<u8>, ReadFailure>> {
        let location = &fixture.location;
        let (columns, filter) = fixture.query;
        let query = format!("SELECT {columns} FROM '{location}' WHERE {filter} ORDER BY id");
        vec![
            self.run(&["scan", location, "--format", "jsonl"]),
            self.run(&["sql", &query, "--format", "csv"]),
        ]
    }
}
