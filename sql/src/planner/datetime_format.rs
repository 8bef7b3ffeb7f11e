//! Translates date and time patterns from other engines' formats to chrono's, which DataFusion uses.

/// The dialect of a pattern that contains `%`. A pattern without `%` uses Java's letters, as in Spark.
#[derive(Clone, Copy)]
pub(super) enum PatternDialect {
    /// Trino's `date_format` and `date_parse`.
    MySql,
    /// DuckDB's `strftime`, and DataFusion's own functions.
    C,
}

const JAVA: [(&str, &str); 28] = [
    ("yyyy", "%Y"),
    ("uuuu", "%Y"),
    ("y", "%Y"),
    ("yy", "%y"),
    ("M", "%-m"),
    ("MM", "%m"),
    ("MMM", "%b"),
    ("MMMM", "%B"),
    ("d", "%-d"),
    ("dd", "%d"),
    ("DDD", "%j"),
    ("E", "%a"),
    ("EEE", "%a"),
    ("EEEE", "%A"),
    ("H", "%-H"),
    ("HH", "%H"),
    ("h", "%-I"),
    ("hh", "%I"),
    ("m", "%-M"),
    ("mm", "%M"),
    ("s", "%-S"),
    ("ss", "%S"),
    ("SSS", "%3f"),
    ("SSSSSS", "%6f"),
    ("SSSSSSSSS", "%9f"),
    ("a", "%p"),
    ("Z", "%z"),
    ("xxx", "%:z"),
];

/// The MySQL specifiers that differ from C's.
const MYSQL: [(char, &str); 13] = [
    ('c', "%-m"),
    ('e', "%-d"),
    ('f', "%6f"),
    ('h', "%I"),
    ('i', "%M"),
    ('k', "%-H"),
    ('l', "%-I"),
    ('M', "%B"),
    ('r', "%I:%M:%S %p"),
    ('s', "%S"),
    ('v', "%V"),
    ('W', "%A"),
    ('x', "%G"),
];
const SAME_IN_MYSQL: &str = "abdHIjmpSTYy%";

/// Translates `pattern` to chrono's format. The error is the reason why it has no equivalent.
pub(super) fn translate_pattern(pattern: &str, percent: PatternDialect) -> Result<String, String> {
    if !pattern.contains('%') {
        return translate_java_pattern(pattern);
    }
    let mut translated = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        if character != '%' {
            translated.push(character);
            continue;
        }
        let letter = characters.next().unwrap_or(' ');
        match (percent, MYSQL.iter().find(|(known, _)| *known == letter)) {
            (PatternDialect::C, _) if letter == 'f' => translated += "%6f",
            (PatternDialect::C, _) if letter == 'i' => {
                return Err("minutes are %M here; %i is for date_format".into());
            }
            (PatternDialect::MySql, Some((_, specifier))) => translated += specifier,
            (PatternDialect::MySql, None) if !SAME_IN_MYSQL.contains(letter) => {
                return Err(format!("%{letter} is not supported"));
            }
            _ => translated.extend(['%', letter]),
        }
    }
    Ok(translated)
}

fn translate_java_pattern(pattern: &str) -> Result<String, String> {
    let mut translated = String::new();
    let mut is_quoted = false;
    let characters: Vec<_> = pattern.chars().collect();
    for run in characters.chunk_by(|a, b| a == b) {
        let text: String = run.iter().collect();
        if run[0] == '\'' {
            translated += &text[..run.len() / 2];
            is_quoted ^= run.len() % 2 == 1;
        } else if is_quoted || !(run[0].is_ascii_alphabetic() || "[]{}#".contains(run[0])) {
            translated += &text;
        } else {
            let specifier = JAVA.iter().find(|(letters, _)| *letters == text);
            translated += specifier
                .ok_or_else(|| format!("{text} is not supported; write it like 'yyyy-MM-dd HH:mm:ss.SSS'"))?
                .1;
        }
    }
    let contains_any = |letters: [&str; 2]| letters.iter().any(|letter| translated.contains(letter));
    if contains_any(["%Y", "%y"])
        && contains_any(["%M", "%-M"])
        && !contains_any(["%H", "%-H"])
        && !contains_any(["%I", "%-I"])
    {
        return Err("mm is the minute; write MM for the month".into());
    }
    Ok(translated)
}
