//! Quoting of SQL identifiers and string literals. The output round-trips through the parser and is safe to print.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashSet;

/// Keywords that are ambiguous in the position of a column name.
const RESERVED_WORDS: &str = "\
    all analyze and any array as between by case cast check cluster column columns constraint create cross \
    current_date current_time current_timestamp current_user default distinct distribute else end except \
    exclude exists explain false fetch field first for foreign from full group having if in inner \
    intersect interval into is join lateral left like limit localtime localtimestamp minus not null offset \
    on or order partition primary returning right select session_user set some sort struct table then to \
    top trim true union unique user using values view when where with";

/// Formats `name` as an SQL identifier, in double quotes if necessary. Control characters are escaped as in
/// `U&"a\000Ab"`.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    let is_bare_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !is_reserved(name);
    if is_bare_identifier { name.into() } else { quote_with(name, '"', is_control).into() }
}

/// Formats `text` as an SQL string literal. Control characters except line feeds and tabs are escaped as in
/// `U&'a\001Bb'`.
pub fn quote_string(text: &str) -> String {
    quote_with(text, '\'', |c| is_control(c) && !matches!(c, '\n' | '\t'))
}

fn is_reserved(name: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| RESERVED_WORDS.split(' ').collect());
    WORDS.contains(name.to_ascii_lowercase().as_str())
}

/// Whether `c` is a control character, a Unicode line separator or a bidirectional control.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn quote_with(text: &str, quote: char, is_escaped: fn(char) -> bool) -> String {
    let has_escapes = text.contains(is_escaped);
    let mut sql = String::from(if has_escapes { "U&" } else { "" });
    sql.push(quote);
    for c in text.chars() {
        match c {
            _ if is_escaped(c) => sql += &format!("\\{:04X}", u32::from(c)),
            _ if c == quote || (c == '\\' && has_escapes) => sql.extend([c, c]),
            _ => sql.push(c),
        }
    }
    sql.push(quote);
    sql
}
