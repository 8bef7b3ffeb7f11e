//! `schema`, `log`, `diff`, `blame`, `plan` and `apply`.

mod history;
mod rollout;

use serde_json::Value;

use crate::support::Sandbox;

/// Runs a report with `--format jsonl`, asserts that it succeeds, and returns its records.
#[track_caller]
fn run_report(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    parse_jsonl(&sandbox.run_ok(&[args, &["--format", "jsonl"]].concat()))
}

fn parse_jsonl(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Returns the value of `key` in each record, as a JSON array.
fn collect_key(records: &[Value], key: &str) -> Value {
    records.iter().map(|record| record[key].clone()).collect()
}
