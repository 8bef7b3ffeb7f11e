//! Compares actual output with the output that a page shows, ignoring the parts that differ between runs.

use std::sync::LazyLock;

use chrono::{NaiveDateTime, Utc};
use regex::{Captures, Regex};

/// Patterns of nondeterministic output, and the placeholder that replaces their matches on both sides.
static PLACEHOLDERS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let patterns = [
        (r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}", "UUID"),
        (r"[0-9]{13,19}(?-u:\b)", "ID"),
        (r"[0-9]+\.[0-9]+ s(?-u:\b)", "DURATION"),
        (r"[0-9.]+ (B|[KMG]iB)(?-u:\b)", "SIZE"),
        (r"---+", "--"),
        (r"(?m) +$", ""),
        (r"  +", " "),
    ];
    patterns.map(|(pattern, placeholder)| (Regex::new(pattern).unwrap(), placeholder)).into()
});

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([0-9]{2}:[0-9]{2}:[0-9]{2})(\.[0-9]+)?").unwrap()
});

pub(super) fn matches_output(expected: &str, actual: &str) -> bool {
    let actual = TIME.replace_all(actual, |captures: &Captures<'_>| {
        let time = NaiveDateTime::parse_from_str(&format!("{} {}", &captures[1], &captures[2]), "%F %T");
        // The comparison is modulo one day, to match a deadline that is a number of days from now.
        let is_now =
            time.is_ok_and(|time| (Utc::now().naive_utc() - time).num_seconds().rem_euclid(86_400) < 600);
        format!("{}{}", &captures[0], if is_now { "<now>" } else { "" })
    });
    let mut pattern = String::from("^");
    for line in normalize_output(expected).lines() {
        let pieces: Vec<_> = line.split("...").map(build_pattern).collect();
        pattern += &if line.trim() == "..." { "(?:.*\n)*".into() } else { pieces.join(".*") + "\n" };
    }
    Regex::new(&(pattern + "$")).unwrap().is_match(&normalize_output(&actual))
}

fn normalize_output(text: &str) -> String {
    let text = PLACEHOLDERS.iter().fold(text.into(), |text: String, (pattern, placeholder)| {
        pattern.replace_all(&text, *placeholder).into()
    });
    text.trim_end().lines().map(|line| format!("{line}\n")).collect()
}

/// Escapes `text` as a regular expression in which each timestamp matches itself or the current time.
fn build_pattern(text: &str) -> String {
    let times =
        TIME.find_iter(text).map(|time| format!("(?:{}|[-0-9T :.]+<now>)", regex::escape(time.as_str())));
    TIME.split(text)
        .map(regex::escape)
        .zip(times.chain([String::new()]))
        .map(|(text, time)| text + &time)
        .collect()
}
