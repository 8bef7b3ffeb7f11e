use super::{assert_values, select_ids};
use crate::support::Warehouse;

/// A type, a value, and the function that shows it as the same text.
const TYPES: [(&str, &str, &str); 5] = [
    ("variant", r#"{"a":[1,null]}"#, "to_json"),
    ("geometry", "POINT Z (1 2 3)", "ST_AsText"),
    ("geography", "LINESTRING (170 1, -170 2)", "ST_AsText"),
    ("timestamp_ns", "1969-12-31T23:59:59.999999999", ""),
    ("timestamptz_ns", "2024-01-01T00:00:00.000000001Z", ""),
];

#[tokio::test]
async fn each_type_is_added_written_and_read_at_any_depth() {
    for (ty, text, show) in TYPES {
        let warehouse = Warehouse::from_script(&format!(
            "create table t (id int) tblproperties ('format-version' = '3'); insert into t values (1);
            alter table t add columns (c {ty}, s struct<x: {ty}>, xs array<{ty}>, m map<string, {ty}>, deep array<struct<x: {ty}>>);
            insert into t values (2, '{text}', named_struct('x', '{text}'), ['{text}', null], map {{'k': '{text}'}}, [named_struct('x', '{text}')]);
            insert into t values (3, null, named_struct('x', null), [], null, [null]);
            create table copy as select * from t"
        ))
        .await;
        let columns = ["c", "s.x", "xs[1]", "m['k']", "deep[1].x"].map(|column| format!("{show}({column})"));
        let expected = format!("NULL; {text}; NULL");
        for from in ["from t order by id", "from copy order by id"] {
            assert_values(
                &warehouse,
                from,
                &columns.each_ref().map(|column| (column.as_str(), expected.as_str())),
            )
            .await;
        }
        assert_eq!(select_ids(&warehouse, "s.x is null").await, "1 3", "{ty}");
        assert_eq!(select_ids(&warehouse, "s is not null and xs[2] is null").await, "2 3", "{ty}");
    }
}

#[tokio::test]
async fn a_variant_or_a_geometry_in_a_struct_prunes_files() {
    let warehouse = Warehouse::from_script(
        r#"create table t (id int, s struct<v: variant, g: geography>);
        insert into t values (1, named_struct('v', '{"a": 1}', 'g', 'POINT (1 1)')), (2, null);
        insert into t values (3, named_struct('v', parse_json('{"a": 3}'), 'g', ST_Point(3, 3)))"#,
    )
    .await;
    for condition in ["s.v:a::int = 3", "ST_DWithin(s.g, ST_Point(3, 3), 10)"] {
        assert_eq!(select_ids(&warehouse, condition).await, "3");
        assert_eq!(
            warehouse.query_metrics(&format!("select id from t where {condition}")).await.files_skipped,
            1
        );
    }
}

#[tokio::test]
async fn a_geometry_from_a_list_or_a_map_keeps_its_type() {
    let warehouse = Warehouse::from_script(
        "create table t (xs array<geography>, m map<string, geography>);
        insert into t values ([ST_Point(0, 0)], map {'k': ST_GeogFromText('POINT (0 0)')})",
    )
    .await;
    let cases = [
        ("typeof(xs[1])", "GEOGRAPHY"),
        ("typeof(m['k'])", "GEOGRAPHY"),
        ("round(ST_Distance(xs[1], ST_Point(1, 0)))", "111195.0"),
    ];
    assert_values(&warehouse, "from t", &cases).await;
}

#[tokio::test]
async fn functions_on_lists_and_maps_take_columns_with_field_ids() {
    let warehouse = Warehouse::from_script(
        "create table t (m map<string, int>, v map<string, variant>, xs array<double not null>, n bigint);
         insert into t values (map('a', 1), map('b', '[2]'), [3, 4], 9223372036854775807)",
    )
    .await;
    let cases = [
        ("map_entries(m)", "[{key: a, value: 1}]"),
        ("to_json(map_entries(v))", r#"[{"key":"b","value":[2]}]"#),
        ("array_add(xs, xs)", "[6.0, 8.0]"),
        ("array_normalize(xs)", "[0.6, 0.8]"),
        ("lpad('7', 3, '0')", "007"),
        ("lpad('7', -n)", ""),
    ];
    super::assert_values(&warehouse, "from t", &cases).await;
    warehouse.assert_fails("select array_avg([xs]) from t", "lists of numbers").await;
    warehouse.assert_fails("select max(m) from t", "cannot compare values of type MAP<STRING, INT>").await;
    warehouse.assert_fails("select lpad('a', n) from t", "exceeds the limit").await;
}
