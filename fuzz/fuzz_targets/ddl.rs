//! DDL: a parsed statement prints as an equivalent statement, and an accepted statement produces a valid table.
//!
//! An input is a semicolon-separated list of `CREATE TABLE`, `COMMENT ON` or `ALTER TABLE` clauses.
#![no_main]

use std::collections::HashMap;
use std::sync::LazyLock;

use firn_evolution::sql::{parse_changes, parse_comment_on, parse_create_table, show_create_table};
use firn_evolution::{Change, blame, faults, history, impact, replace_table};
use firn_fuzz::{accepted, alter, assert_json_round_trips, table, write_seed_corpus};
use firn_spec::TableMetadata;
use firn_spec::sql::Parser;

static TABLE: LazyLock<TableMetadata> = LazyLock::new(|| table(3));

const SEEDS: [&str; 14] = [
    "CREATE TABLE a.t (k INT, d DATE DEFAULT '2024-01-01', PRIMARY KEY (k) NOT ENFORCED) USING iceberg \
     PARTITIONED BY (days(d), bucket(4, k)) COMMENT 'c' TBLPROPERTIES ('a' = 'b'); ALTER COLUMN k TYPE BIGINT",
    "CREATE OR REPLACE TABLE t (a ROW(b REAL), s VARCHAR) WITH (partitioning = ARRAY['truncate(s, 2)'], \
     sorted_by = ARRAY['s DESC NULLS FIRST'], format_version = 1); SET TBLPROPERTIES ('format-version' = '3')",
    "CREATE TABLE IF NOT EXISTS t (key BIGINT NOT NULL RENAMED FROM id, st STRUCT<a: BIGINT>) PARTITIONED BY (p INT)",
    "ADD COLUMNS (st.z.k MAP<INT, ARRAY<DATE>> COMMENT 'c' FIRST, w INT NOT NULL DEFAULT 1 AFTER i)",
    "ADD COLUMN IF NOT EXISTS xs.element.y DECIMAL(4, 1), DROP COLUMN IF EXISTS xs.element.e",
    "DROP COLUMN kv; ADD COLUMN kv INT; RESTORE COLUMN kv FIELD ID 17 AS old; REVERT SCHEMA TO 0",
    "RENAME COLUMN st.a TO \"a b\" KEEP ALIAS FOR 30 DAYS; DROP ALIAS st.a",
    "ALTER COLUMN since SET DATA TYPE TIMESTAMP, ALTER COLUMN m TYPE DECIMAL(20, 2), ALTER nothing TYPE STRING",
    "ALTER COLUMN st TYPE STRUCT<z: STRUCT<c: STRING>, a: BIGINT, n: INT>; CHANGE COLUMN i j BIGINT FIRST",
    "ALTER COLUMN s SET NOT NULL; SET IDENTIFIER FIELDS id, s; DROP IDENTIFIER FIELDS s; ALTER s DROP NOT NULL",
    "ALTER COLUMN n SET DEFAULT -1, ALTER COLUMN xs SET DEFAULT '[]', ALTER COLUMN since DROP DEFAULT",
    "ADD PARTITION FIELD day(ns) AS p; REPLACE PARTITION FIELD p WITH bucket(2, ns); DROP PARTITION FIELD b",
    "WRITE ORDERED BY s DESC NULLS LAST, truncate(3, i); WRITE UNORDERED; UNSET TBLPROPERTIES ('a')",
    "COMMENT ON COLUMN t.i IS NULL; SET PROPERTIES partitioning = ARRAY['i']; SET COMMENT 'c'",
];

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(SEEDS), |bytes: &[u8]| {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let mut changed = None;
    for statement in text.split(';').take(6) {
        let before = changed.as_ref().unwrap_or(&*TABLE);
        if let Some(after) = apply_create(before, statement).or_else(|| apply_alter(before, statement)) {
            accepted(serde_json::to_string(&impact(before, &after, &[]).changes));
            changed = Some(after);
        }
    }
    if let Some(table) = changed {
        assert_table_is_valid(&table);
    }
});

fn apply_create(before: &TableMetadata, statement: &str) -> Option<TableMetadata> {
    let statement = accepted(Parser::parse_all(statement, parse_create_table))?;
    if let Some(changes) = accepted(statement.changes_for(before, true)) {
        alter(before, &changes);
    }
    let definition = accepted(statement.definition(None))?;
    if let Some(updates) = accepted(replace_table(before, &definition)) {
        accepted(before.apply(&updates));
    }
    accepted(TableMetadata::create("/t", &definition))
}

fn apply_alter(before: &TableMetadata, statement: &str) -> Option<TableMetadata> {
    let comment = || accepted(Parser::parse_all(statement, parse_comment_on)).map(|(_, change)| vec![change]);
    let changes = accepted(Parser::parse_all(statement, parse_changes)).or_else(comment)?;
    let after = alter(before, &changes)?;
    let printed = changes.iter().map(Change::to_string).collect::<Vec<_>>().join(", ");
    if !changes.is_empty() {
        let reparsed = Parser::parse_all(&printed, parse_changes).expect(&printed);
        let reapplied = alter(before, &reparsed).expect(&printed);
        assert_eq!(reapplied.current_schema(), after.current_schema(), "{printed}");
        assert_eq!(reapplied.default_spec(), after.default_spec(), "{printed}");
        assert_eq!(reapplied.default_sort_order(), after.default_sort_order(), "{printed}");
    }
    Some(after)
}

fn assert_table_is_valid(table: &TableMetadata) {
    assert_eq!(faults(table), []);
    assert_json_round_trips(table);
    assert!(!blame(&history(table, &HashMap::new())).is_empty());
    let ddl = show_create_table("t", table);
    let declared = Parser::parse_all(&ddl, parse_create_table).expect(&ddl);
    let copy = TableMetadata::create("/t", &declared.definition(None).expect(&ddl)).expect(&ddl);
    assert_eq!(show_create_table("t", &copy), ddl);
}
