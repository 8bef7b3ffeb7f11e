//! `ALTER TABLE` in the Spark, Trino and Hive dialects.

use firn_evolution::sql::{parse_changes, parse_comment_on};
use firn_spec::sql::Parser;

use crate::support::{parse_clauses, to_strings};

#[test]
fn spark_trino_and_hive_syntax_parse_to_the_same_changes() {
    let cases = [
        (
            "add columns (a int comment 'c' first, `b c` string)",
            "ADD COLUMN a INT COMMENT 'c' FIRST; ADD COLUMN \"b c\" STRING",
        ),
        ("ADD COLUMNS a INT, b INT, DROP COLUMN c", "ADD COLUMN a INT; ADD COLUMN b INT; DROP COLUMN c"),
        (
            "ADD COLUMN IF NOT EXISTS s.a ROW(x VARCHAR) AFTER b",
            "ADD COLUMN IF NOT EXISTS s.a STRUCT<x: STRING> AFTER b",
        ),
        ("ADD a INT COMMENT \"it's\"", "ADD COLUMN a INT COMMENT 'it''s'"),
        ("ADD colum INT", "ADD COLUMN colum INT"),
        ("DROP COLUMNS IF EXISTS (a, s.b)", "DROP COLUMN IF EXISTS a; DROP COLUMN IF EXISTS s.b"),
        ("DROP alias", "DROP COLUMN alias"),
        ("DROP ALIAS IF EXISTS s.a", "DROP ALIAS IF EXISTS s.a"),
        ("RENAME COLUMN s.a TO s.b KEEP ALIAS FOR 48 hours", "RENAME COLUMN s.a TO b KEEP ALIAS FOR 2 DAYS"),
        ("ALTER COLUMN a SET DATA TYPE decimal(12,2)", "ALTER COLUMN a TYPE DECIMAL(12, 2)"),
        (
            "ALTER COLUMN a COMMENT 'x', b DROP NOT NULL",
            "ALTER COLUMN a COMMENT 'x'; ALTER COLUMN b DROP NOT NULL",
        ),
        (
            "CHANGE COLUMN a b bigint AFTER c",
            "RENAME COLUMN a TO b; ALTER COLUMN b TYPE BIGINT; ALTER COLUMN b AFTER c",
        ),
        ("CHANGE a day date", "RENAME COLUMN a TO day; ALTER COLUMN day TYPE DATE"),
        ("CHANGE a date date", "RENAME COLUMN a TO date; ALTER COLUMN date TYPE DATE"),
        ("MODIFY COLUMN a bigint", "ALTER COLUMN a TYPE BIGINT"),
        ("ADD PARTITION FIELD bucket(id, 16) AS shard", "ADD PARTITION FIELD bucket(16, id) AS shard"),
        ("REPLACE PARTITION FIELD ts_day WITH date_hour(ts)", "REPLACE PARTITION FIELD ts_day WITH hour(ts)"),
        (
            "SET TBLPROPERTIES (a.b-c = 1, \"d\"=\"e\", 'f' true)",
            "SET TBLPROPERTIES ('a.b-c' = '1', 'd' = 'e', 'f' = 'true')",
        ),
        ("UNSET TBLPROPERTIES IF EXISTS ('a', 'b')", "UNSET TBLPROPERTIES ('a', 'b')"),
        (
            "SET PROPERTIES format_version = 2, max_commit_retry = DEFAULT, sorted_by = ARRAY['a DESC']",
            "SET TBLPROPERTIES ('format-version' = '2'); UNSET TBLPROPERTIES ('commit.retry.num-retries'); \
             WRITE LOCALLY ORDERED BY a DESC NULLS LAST",
        ),
    ];
    for (input, expected) in cases {
        let parsed = parse_clauses(input);
        assert_eq!(to_strings(&parsed).join("; "), expected);
        assert_eq!(
            to_strings(parse_clauses(&to_strings(&parsed).join(", "))),
            to_strings(&parsed),
            "{expected} does not round-trip"
        );
    }
}

#[test]
fn typo_error_has_a_position_and_a_suggestion() {
    let cases = [
        ("add colums (a INT)", "unexpected `colums` (did you mean COLUMNS?) at line 1, column 5"),
        ("add colum a INT", "unexpected `colum` (did you mean COLUMN?) at line 1, column 5"),
        ("drop colunm a", "unexpected `colunm` (did you mean COLUMN?) at line 1, column 6"),
        ("add partiton field a", "unexpected `partiton` (did you mean PARTITION?) at line 1, column 5"),
        ("renme column a to b", "unexpected `renme` (did you mean RENAME?) at line 1, column 1"),
        ("alter column a\n tpye bigint", "unexpected `tpye` (did you mean TYPE?) at line 2, column 2"),
        ("add column a strng", "unknown type STRNG (did you mean STRING?) at line 1, column 14"),
        ("add partition field dyas(ts)", "unexpected `dyas` (did you mean DAYS?) at line 1, column 21"),
        (
            "set properties partitoning = ARRAY[]",
            "unknown property partitoning (did you mean partitioning?) at line 1, column 16",
        ),
    ];
    for (input, message) in cases {
        assert_eq!(Parser::parse_all(input, parse_changes).unwrap_err().to_string(), message);
    }
}

#[test]
fn no_clause_is_ignored() {
    let cases = [
        "ADD COLUMN a INT UNIQUE",
        "ADD COLUMN a INT RENAMED FROM b",
        "DROP COLUMN a CASCADE",
        "ALTER COLUMN a TYPE BIGINT USING a + 1",
        "ALTER COLUMN a",
        "ALTER COLUMN a b BIGINT",
        "RENAME COLUMN s.a TO t.a",
        "SET LOCATION '/elsewhere'",
        "SET PROPERTIES location = '/elsewhere'",
        "SET TBLPROPERTIES ('a'='1', 'a'='2')",
        "ADD PARTITION FIELD bucket(0, a)",
        "REPLACE COLUMNS (a INT)",
    ];
    for input in cases {
        assert!(
            matches!(Parser::parse_all(input, parse_changes), Err(firn_spec::Error::Syntax { .. })),
            "{input}"
        );
    }
}

#[test]
fn comment_on_names_the_table_and_the_column() {
    let parse = |sql| {
        Parser::parse_all(sql, parse_comment_on).map(|(name, change)| format!("{} {change}", name.join(".")))
    };
    assert_eq!(parse("COMMENT ON COLUMN ns.t.c IS NULL").unwrap(), "ns.t ALTER COLUMN c DROP COMMENT");
    assert_eq!(parse("COMMENT ON TABLE t IS 'x'").unwrap(), "t SET TBLPROPERTIES ('comment' = 'x')");
}
