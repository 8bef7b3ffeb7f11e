//! Tab completion for SQL: tables, columns, functions and keywords.

use std::borrow::Cow;

use firn_catalog::Table;
use firn_spec::sql::{Token, tokenize};
use firn_spec::{Field, Type, quote_name};
use firn_sql::Session;
use futures::future::join_all;

use crate::escape::is_control;

const KEYWORDS: &str = "ADD AFTER ALIAS ALL ALTER ANALYZE AND ARRAY AS ASC BETWEEN BIGINT BINARY BOOLEAN BRANCH BY CALL \
    CASE CAST COLUMN COLUMNS COMMENT CREATE CROSS DATE DECIMAL DEFAULT DELETE DESC DESCRIBE DISTINCT DOUBLE DROP ELSE \
    END EXCEPT EXCLUDE EXISTS EXPLAIN FALSE FIELD FIRST FLOAT FROM FULL FUNCTIONS GEOGRAPHY GEOMETRY GROUP HAVING IF IN \
    INNER INSERT INT INTERSECT INTERVAL INTO IS JOIN KEEP LEFT LIKE LIMIT MAP NAMESPACE NAMESPACES NOT NULL OF OFFSET \
    ON OR ORDER OVER OVERWRITE PARTITION PARTITIONED PARTITIONS PURGE RENAME REPLACE RESTORE RIGHT SELECT SET SHOW \
    STRING STRUCT TABLE TABLES TAG TBLPROPERTIES THEN TIME TIMESTAMP TIMESTAMPTZ TO TRUE TRUNCATE TYPE UNION UNNEST \
    UPDATE USE USING UUID VALUES VARIANT VERSION WHEN WHERE WITH";
const KEYWORDS_BEFORE_TABLE: &str =
    "FROM JOIN INTO UPDATE TABLE DESCRIBE OVERWRITE TRUNCATE EXISTS PARTITIONS";
const KEYWORDS_BEFORE_NAMESPACE: &str = "USE NAMESPACE";
/// The number of history entries to search for a table, if the statement names none.
const MAX_HISTORY_LOOKBACK: usize = 20;
/// The number of the namespace's tables whose columns are offered, if the history names none either.
const MAX_FALLBACK_TABLES: usize = 5;

/// Returns the start offset of the word at `cursor`, and its completions. `history` is ordered newest first.
pub(super) async fn find_completions(
    session: &Session,
    line: &str,
    cursor: usize,
    history: impl Iterator<Item = Cow<'_, str>>,
) -> (usize, Vec<String>) {
    let start = find_word_start(&line[..cursor]);
    let prefix = line[start..cursor].trim_start_matches('"');
    // Tokenizing fails inside a string literal, which has no completions.
    let Some(mut preceding) = tokenize_names(&line[..start]) else { return (start, Vec::new()) };
    let qualifier =
        if line[..start].ends_with('.') { preceding.pop().unwrap_or_default() } else { Vec::new() };
    let follows = |keywords| preceding.last().is_some_and(|name| is_keyword_in(name, keywords));

    let mut words = Vec::new();
    let names = if follows(KEYWORDS_BEFORE_NAMESPACE) {
        list_namespaces(session, &qualifier).await
    } else if follows(KEYWORDS_BEFORE_TABLE) || line.starts_with(['.', '\\']) {
        [list_tables(session, &qualifier).await, list_namespaces(session, &qualifier).await].concat()
    } else {
        let statement = [&line[..start], "x", &line[cursor..]].concat();
        if qualifier.is_empty() && !prefix.is_empty() && !line[start..].starts_with('"') {
            let is_lowercase = prefix.contains(char::is_lowercase);
            words.extend(
                KEYWORDS.split(' ').map(|word| if is_lowercase { word.to_lowercase() } else { word.into() }),
            );
            if !preceding.is_empty() {
                words.extend(list_functions(session));
            }
        }
        if preceding.is_empty() {
            Vec::new()
        } else {
            list_columns(&load_source_tables(session, &statement, history).await, &qualifier)
        }
    };
    let prefix = prefix.to_lowercase();
    let is_match = |word: &String| word.to_lowercase().starts_with(&prefix) && !word.contains(is_control);
    let mut candidates: Vec<_> =
        names.into_iter().filter(is_match).map(|name| quote_name(&name).into_owned()).collect();
    // A prefix of one or two letters matches dozens of keywords and functions, which would hide the names.
    if candidates.is_empty() || prefix.len() > 2 {
        candidates.extend(words.into_iter().filter(is_match));
    }
    candidates.sort_unstable();
    candidates.dedup();
    (start, candidates)
}

fn find_word_start(prefix: &str) -> usize {
    match prefix.rfind('"') {
        Some(quote) if prefix.matches('"').count() % 2 == 1 => quote,
        _ => prefix.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len(),
    }
}

/// Tokenizes `text`. Returns the parts of each dotted name, and an empty vector for every other token.
fn tokenize_names(text: &str) -> Option<Vec<Vec<String>>> {
    let mut names = Vec::<Vec<String>>::new();
    let mut is_after_dot = false;
    for token in tokenize(text).ok()? {
        let is_dot = token.token == Token::Period;
        match (token.token, names.last_mut()) {
            (Token::Word(word), Some(name)) if is_after_dot => name.push(word.value),
            (Token::Word(word), _) => names.push(vec![word.value]),
            (Token::Whitespace(_) | Token::Period, _) => {}
            _ => names.push(Vec::new()),
        }
        is_after_dot = is_dot;
    }
    Some(names)
}

fn is_keyword_in(name: &[String], keywords: &str) -> bool {
    matches!(name, [word] if keywords.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word)))
}

fn find_table_names(text: &str) -> Vec<Vec<String>> {
    let names = tokenize_names(text).unwrap_or_default();
    let tables =
        names.windows(2).filter(|pair| is_keyword_in(&pair[0], KEYWORDS_BEFORE_TABLE) && !pair[1].is_empty());
    tables.map(|pair| pair[1].clone()).collect()
}

async fn list_namespaces(session: &Session, parent: &[String]) -> Vec<String> {
    let namespaces = session.catalog().list_namespaces(parent).await.unwrap_or_default();
    namespaces.into_iter().filter_map(|mut namespace| namespace.pop()).collect()
}

async fn list_tables(session: &Session, namespace: &[String]) -> Vec<String> {
    let namespace = if namespace.is_empty() { session.namespace() } else { namespace.to_vec() };
    let tables = session.catalog().list_tables(&namespace).await.unwrap_or_default();
    tables.into_iter().map(|table| table.name).collect()
}

/// Loads the tables that `statement` names, else the most recent ones in `history`, else the first few of the
/// current namespace.
async fn load_source_tables(
    session: &Session,
    statement: &str,
    history: impl Iterator<Item = Cow<'_, str>>,
) -> Vec<Table> {
    let load = async |names: Vec<Vec<String>>| -> Vec<Table> {
        let names: Vec<_> = names.iter().map(|name| session.table_name(name)).collect();
        join_all(names.iter().map(|name| session.catalog().load_table(name)))
            .await
            .into_iter()
            .flatten()
            .collect()
    };
    let table_names = find_table_names(statement);
    if !table_names.is_empty() {
        return load(table_names).await;
    }
    for text in history.take(MAX_HISTORY_LOOKBACK) {
        let tables = load(find_table_names(&text)).await;
        if !tables.is_empty() {
            return tables;
        }
    }
    load(
        list_tables(session, &[])
            .await
            .into_iter()
            .take(MAX_FALLBACK_TABLES)
            .map(|name| vec![name])
            .collect(),
    )
    .await
}

/// Returns the column names of `tables`, or the field names of the struct that `qualifier` names.
fn list_columns(tables: &[Table], qualifier: &[String]) -> Vec<String> {
    let fields = tables.iter().filter_map(|table| {
        let columns = table.metadata().current_schema().fields();
        // The first part may be the table's name, or any alias of it.
        find_nested_fields(columns, qualifier).or_else(|| find_nested_fields(columns, qualifier.get(1..)?))
    });
    fields.flatten().map(|field| field.name.clone()).collect()
}

fn find_nested_fields<'a>(fields: &'a [Field], path: &[String]) -> Option<&'a [Field]> {
    path.iter().try_fold(fields, |fields, part| {
        let ty = &fields.iter().find(|field| field.name.eq_ignore_ascii_case(part))?.ty;
        Some(match ty {
            Type::List(element) => element.ty.children(),
            _ => ty.children(),
        })
    })
}

fn list_functions(session: &Session) -> Vec<String> {
    let state = session.context().state();
    let names = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
    names.chain(state.window_functions().keys()).cloned().collect()
}
