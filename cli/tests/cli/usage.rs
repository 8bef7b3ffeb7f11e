//! Help, completion scripts, and hints for usage errors.

use crate::support::Sandbox;

fn list_commands(sandbox: &Sandbox) -> Vec<String> {
    let help = sandbox.run_ok(&["--help"]);
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let names: Vec<_> = names.map(String::from).collect();
    assert!(names.len() > 10, "{help}");
    names
}

#[test]
fn every_command_has_an_example_and_every_option_is_documented() {
    let sandbox = Sandbox::new();
    let manual = include_str!("../../../docs/cli.md");
    let mut missing = Vec::new();
    for command in list_commands(&sandbox) {
        let help = sandbox.run_ok(&[&command, "-h"]);
        if !help
            .split_once("Examples:")
            .is_some_and(|(_, examples)| examples.contains(&format!("firn {command}")))
        {
            missing.push(format!("an example in `firn {command} --help`"));
        }
        let options = help.lines().filter(|line| line.trim_start().starts_with('-'));
        let options = options.filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--")));
        let undocumented = options.filter(|option| !manual.contains(option));
        missing.extend(undocumented.map(|option| format!("`firn {command} {option}` in docs/cli.md")));
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn completion_scripts_contain_commands_and_options() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.run_ok(&["completions", shell]);
        assert!(["blame", "purge-dropped", "jsonl"].iter().all(|word| script.contains(word)), "{shell}");
    }
}

#[test]
fn usage_errors_have_hints() {
    let sandbox = Sandbox::new();
    sandbox.write_file("rows.csv", "n\n1\n");
    for (args, expected_hint) in [
        (&["tables"][..], "firn sql \"SHOW TABLES\""),
        (&["SELECT 1"], "firn sql \"STATEMENTS\""),
        (&["sql", "SELECT", "1"], "in quotes"),
        (&["scan", "t", "--where", "n", "=", "1"], "in quotes"),
        (&["sql", "report.sql"], "-f report.sql"),
        (&["scan", "rows.csv"], "firn append TABLE rows.csv --create"),
        (&["append", "rows.csv", "--create"], "firn append TABLE rows.csv --create"),
        (&["append", "rows.csv", "t"], "firn append TABLE rows.csv --create"),
    ] {
        let run = sandbox.run_firn(args);
        assert!(run.status == 2 && run.stderr.contains(expected_hint), "{args:?}: {run:?}");
    }
}

#[test]
fn control_characters_in_names_and_values_are_escaped() {
    let sandbox = Sandbox::new();
    let name = "\"a\u{1b}[2J\u{9b}\u{202e}\rb\"";
    sandbox.run_sql(&format!("CREATE TABLE t (n INT, {name} STRING DEFAULT '\u{1b}c' COMMENT '\u{7}')"));
    sandbox.run_sql("INSERT INTO t (n) VALUES (1)");
    for args in [
        &["scan", "t"][..],
        &["schema", "t"],
        &["log", "t"],
        &["blame", "t"],
        &["plan", &format!("ALTER TABLE t DROP COLUMN {name}")],
        &["sql", "SHOW CREATE TABLE t; DESCRIBE t; EXPLAIN SELECT * FROM t"],
        &["sql", &format!("SELECT {name} + 1 FROM t")],
        &["scan", "t\u{1b}c"],
        &["scan", "t", "--format", "\u{1b}c\u{9b}"],
    ] {
        let run = sandbox.run_firn(args);
        let printed = run.stdout + &run.stderr;
        assert!(!printed.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r', '\u{7}']), "{args:?}: {printed:?}");
    }
}
