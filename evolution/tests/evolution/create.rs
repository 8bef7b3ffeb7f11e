//! `CREATE TABLE` and `SHOW CREATE TABLE`.

use firn_evolution::sql::{parse_create_table, show_create_table};
use firn_spec::FormatVersion;
use firn_spec::sql::Parser;

use crate::support::{Table, parse_statement};

const SHOWN: &str = "CREATE TABLE t (
  id BIGINT NOT NULL COMMENT 'it''s the key',
  ts TIMESTAMPTZ,
  tags MAP<STRING, ARRAY<INT>>
)
PARTITIONED BY (day(ts), bucket(16, id))
SORTED BY (id DESC NULLS LAST)
COMMENT 'events'
TBLPROPERTIES (
  'format-version' = '2',
  'write.format.default' = 'parquet'
)";

#[test]
fn spark_and_trino_ddl_create_the_same_table() {
    let spark = "(`id` BIGINT NOT NULL COMMENT 'it''s the key', ts TIMESTAMP_LTZ, tags MAP<STRING, ARRAY<INT>>) USING iceberg \
        PARTITIONED BY (days(ts), bucket(16, id)) COMMENT 'events' TBLPROPERTIES ('current-snapshot-id' = 'none', \
        'format' = 'iceberg/parquet', 'format-version' = '2', 'sort-order' = 'id DESC NULLS LAST', 'write.format.default' = 'parquet')";
    let trino = "(id bigint NOT NULL COMMENT 'it''s the key', ts timestamp(6) with time zone, tags map(varchar, array(integer))) \
        COMMENT 'events' WITH (format = 'PARQUET', format_version = 2, partitioning = ARRAY['day(ts)','bucket(id, 16)'], \
        sorted_by = ARRAY['id DESC'])";
    for definition in [spark, trino, &SHOWN["CREATE TABLE t".len()..]] {
        assert_eq!(show_create_table("t", &Table::new(definition).metadata), SHOWN);
    }
}

#[test]
fn hive_partition_columns_and_buckets_and_a_primary_key_are_understood() {
    let table = Table::new(
        "(id INT, PRIMARY KEY (id) NOT ENFORCED) PARTITIONED BY (dt STRING) CLUSTERED BY (id) INTO 4 BUCKETS",
    );
    assert_eq!(table.columns(), "id INT NOT NULL, dt STRING");
    let names: Vec<_> = table.metadata.default_spec().fields.iter().map(|field| &field.name).collect();
    assert_eq!((names[0].as_str(), names[1].as_str()), ("dt", "id_bucket"));
    assert_eq!(table.metadata.current_schema().identifier_field_ids(), [1]);
}

#[test]
fn a_new_table_is_version_3_only_if_it_needs_to_be_and_has_no_initial_defaults() {
    assert_eq!(Table::new("(a INT)").metadata.format_version(), FormatVersion::V2);
    let table = Table::new("(a INT DEFAULT 1)");
    assert_eq!(
        (table.metadata.format_version(), &table.field("a").initial_default),
        (FormatVersion::V3, &None)
    );
}

#[test]
fn a_query_gives_the_columns_and_may_have_them_renamed() {
    let query = Table::new("(x INT, y DATE)").metadata.current_schema().as_ref().clone();
    let definition =
        parse_statement("CREATE TABLE t (a, b) PARTITIONED BY (months(b))").definition(Some(query)).unwrap();
    assert_eq!(definition.spec.fields[0].name, "b_month");
}

#[test]
fn invalid_definition_is_rejected() {
    let cases = [
        ("(a INT) USING parquet", "USING iceberg"),
        ("(a INT) PARTITIONED BY (b)", "no column b"),
        ("(a INT) PARTITIONED BY (a, a)", "already partitioned"),
        ("(a DATE, a_day INT) PARTITIONED BY (days(a))", "both a column and a partition field"),
        ("(a INT, a INT)", "same full name"),
        ("(a INT, A INT)", "column A differs from a sibling only in letter case"),
        ("(s ARRAY<STRUCT<é: INT, É: INT>>)", "only in letter case"),
        ("(a FIXED(2000000000))", "1 to 16384 bytes"),
        ("(a STRUCT<b: BINARY(16385)>)", "1 to 16384 bytes"),
        ("(a, b INT)", "needs a type"),
        ("(a INT RENAMED FROM b)", "declarative table definition"),
        ("(a VARIANT) WITH (format_version = 2)", "format version 3"),
        ("(a INT) PARTIONED BY (a)", "did you mean PARTITIONED"),
        ("", "needs columns"),
    ];
    for (definition, expected_message) in cases {
        let parsed = Parser::parse_all(&format!("CREATE TABLE t {definition}"), parse_create_table);
        let error = parsed.map_err(Into::into).and_then(|table| table.definition(None)).unwrap_err();
        assert!(error.to_string().contains(expected_message), "{definition}: {error}");
    }
}
