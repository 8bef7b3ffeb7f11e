//! The commands and SQL in the README and in docs/ run, and print what those pages show.
//!
//! docs/architecture.md says how to mark a block. `FIRN_PAGE=sql.md` runs one page.

mod compare;
mod page;

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use self::page::{Page, ShellStep};
use crate::support::Sandbox;

fn repository_root() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).parent().unwrap().into()
}

/// Returns the repository path and the text of each page.
fn read_pages() -> Vec<(String, String)> {
    let docs = repository_root().join("docs").read_dir().unwrap();
    let mut names: Vec<_> =
        docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display())).collect();
    names.sort();
    names.insert(0, "README.md".into());
    let suffix = std::env::var("FIRN_PAGE").unwrap_or(".md".into());
    names.retain(|name| name.ends_with(&suffix));
    assert!(!names.is_empty(), "no page's name ends with {suffix}");
    names
        .into_iter()
        .map(|name| (name.clone(), std::fs::read_to_string(repository_root().join(name)).unwrap()))
        .collect()
}

/// Runs a page in one shell in an empty directory, and returns its errors.
fn run_page(page: &Page) -> Vec<String> {
    let home = Sandbox::new();
    let outputs = Sandbox::new();
    let mut script = String::from("set -e\ncp -R \"$EXAMPLES\" examples\n");
    for (index, ShellStep { commands, expected_status, .. }) in page.steps.iter().enumerate() {
        let run = format!("{{\n{commands}\n}} > \"$OUTPUTS/{index}\" 2>&1");
        match expected_status {
            0 => writeln!(script, "{run}\n[ $? = 0 ]"),
            _ => writeln!(script, "status=0\n{run} || status=$?\n[ $status = {expected_status} ]"),
        }
        .unwrap();
        writeln!(script, ": > \"$OUTPUTS/{index}.passed\"").unwrap();
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_firn")).parent().unwrap();
    let working_directory = home.path().canonicalize().unwrap();
    let shell = Command::new("/bin/sh")
        .arg(outputs.write_file("page.sh", script))
        .current_dir(&working_directory)
        .env_clear()
        .envs([
            ("HOME", &*working_directory),
            ("OUTPUTS", outputs.path()),
            ("EXAMPLES", &repository_root().join("examples")),
        ])
        .env("PATH", format!("{}:/usr/bin:/bin", binaries.display()))
        .stdin(Stdio::null())
        .output()
        .unwrap();

    let mut errors = page.errors.clone();
    for (index, step) in page.steps.iter().enumerate() {
        let actual_output =
            std::fs::read(outputs.path().join(index.to_string())).unwrap_or(shell.stderr.clone());
        let actual_output =
            String::from_utf8_lossy(&actual_output).replace(working_directory.to_str().unwrap(), "/home/me");
        let ShellStep { line, commands, expected_status, expected_output } = step;
        if !outputs.path().join(format!("{index}.passed")).exists() {
            errors.push(format!(
                "{line}: this did not exit {expected_status}:\n{commands}\n--- it printed\n{actual_output}"
            ));
            break;
        }
        if let Some(expected_output) = expected_output
            .as_ref()
            .filter(|expected_output| !compare::matches_output(expected_output, &actual_output))
        {
            errors.push(format!(
                "{line}: {commands}\n--- the page shows\n{expected_output}--- but it printed\n{actual_output}"
            ));
        }
    }
    errors
}

#[test]
fn every_page_runs_and_prints_what_it_shows() {
    let mut errors = Vec::new();
    let mut steps = 0;
    for (name, text) in read_pages() {
        let page = Page::parse(&text);
        for skipped in &page.skipped {
            // Not `eprintln!`, which the harness would hide.
            writeln!(std::io::stderr(), "skipped {name}:{skipped}").unwrap();
        }
        steps += page.steps.len();
        errors.extend(run_page(&page).into_iter().map(|error| format!("{name}:{error}")));
    }
    assert!(errors.is_empty(), "\n{}", errors.join("\n"));
    assert!(steps > 0 || std::env::var_os("FIRN_PAGE").is_some());
}

#[test]
fn outdated_page_is_detected() {
    let count_errors = |text: &str| run_page(&Page::parse(text)).len();
    let query = "```console\n$ firn sql --format csv 'SELECT 6 * 7 AS n'\nn\n";
    assert_eq!(count_errors(&format!("{query}42\n```")), 0);
    for outdated in [
        &format!("{query}41\n```"),
        &format!("{query}```"),
        "```sh\nfirn scan missing\ntrue\n```",
        "```sh\nfirn scan missing && true\n```",
        "```sql\nSELEC 1;\n```",
        "```sql\nSELECT 1;\n```\n```text output\n2 rows\n```",
        "```console\n$ true # exits 1\n```",
        "```sh\necho scheme://unmarked\n```",
    ] {
        assert_eq!(count_errors(outdated), 1, "{outdated}");
    }
}

#[test]
fn every_link_and_source_path_exists() {
    let link = regex::Regex::new(r"\]\(([^):#]+)[)#]").unwrap();
    let crates = "spec|evolution|io|catalog|compute|formats|reader|writer|sql|cli|soak";
    let source =
        format!(r"`((?:(?:{crates})/(?:src|tests|examples)|benches|interop|examples|\.ci)/[\w./-]*)`");
    let source = regex::Regex::new(&source).unwrap();
    let mut missing = Vec::new();
    for (name, text) in read_pages() {
        let links = link
            .captures_iter(&text)
            .map(|captures| repository_root().join(&name).with_file_name(&captures[1]));
        let paths =
            links.chain(source.captures_iter(&text).map(|captures| repository_root().join(&captures[1])));
        missing.extend(paths.filter(|path| !path.exists()).map(|path| format!("{name}: {}", path.display())));
    }
    assert!(missing.is_empty(), "{missing:#?}");
}
