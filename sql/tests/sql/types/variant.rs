use super::{assert_values, select_ids};
use crate::support::Warehouse;

const EVENTS: &str = r#"create table t (id int, v variant);
    insert into t values (1, '{"a": 1, "s": "x", "o": {"xs": [10, 20]}}'), (2, '{"a": null, "s": "y"}'),
        (3, '{"s": "x"}'), (4, 'null'), (5, null)"#;

#[tokio::test]
async fn sql_null_json_null_and_a_missing_key_stay_distinct() {
    let cases = [
        ("to_json(v:a)", "1; null; NULL; NULL; NULL"),
        ("v:a::int", "1; NULL; NULL; NULL; NULL"),
        ("v is null", "false; false; false; false; true"),
        ("is_variant_null(v)", "false; false; false; true; false"),
        ("variant_typeof(v:a)", "long; null; NULL; NULL; NULL"),
    ];
    let warehouse = Warehouse::from_script(EVENTS).await;
    assert_values(&warehouse, "from t order by id", &cases).await;
    assert_eq!(select_ids(&warehouse, "v:a is null").await, "3 4 5");
    assert_eq!(select_ids(&warehouse, "v:a::int is null").await, "2 3 4 5");
    assert_eq!(select_ids(&warehouse, "v is not null").await, "1 2 3 4");
}

#[tokio::test]
async fn a_path_binds_tighter_than_arithmetic() {
    let cases = [
        ("v:a::int + v:o.xs[1]::int * 2", "41"),
        ("-v:a::int", "-1"),
        ("cast(v:o.xs[0] as bigint)", "10"),
        ("try_cast(v:s as int)", "NULL"),
        ("v:o::string", r#"{"xs":[10,20]}"#),
        ("variant_get(v, '$.o.xs', 'array<int>')", "[10, 20]"),
        ("variant_get(v, '$', 'struct<a: int, s: string>')", "{a: 1, s: x}"),
        ("to_json(coalesce(v:nothing, v:s))", r#""x""#),
        ("(case when id = 1 then v end):a::int", "1"),
    ];
    assert_values(&Warehouse::from_script(EVENTS).await, "from t where id = 1", &cases).await;
}

#[tokio::test]
async fn values_of_other_types_become_variants() {
    let cases = [
        ("to_json(1.5::variant)", "1.5"),
        ("to_json('{}'::variant)", r#""{}""#),
        ("to_json(date '2024-01-31'::variant)", r#""2024-01-31""#),
        (
            "to_json(named_struct('b', [1, null], 'a', parse_json('{\"c\": true}')))",
            r#"{"a":{"c":true},"b":[1,null]}"#,
        ),
        ("try_parse_json('{') is null", "true"),
        ("parse_json(null) is null", "true"),
    ];
    assert_values(&Warehouse::from_script("").await, "", &cases).await;
}

#[tokio::test]
async fn a_cast_that_fails_names_the_value_and_the_fix() {
    let warehouse = Warehouse::from_script(EVENTS).await;
    warehouse.assert_fails("select v:s::int from t", r#"$.s holds "x""#).await;
    warehouse.assert_fails("select parse_json('5000000000')::int", "try_variant_get").await;
    warehouse.assert_fails("select variant_get('{}', '$.a')", "parse_json").await;
    warehouse.assert_fails("select variant_get(v, 'a') from t", "not a variant path").await;
    warehouse.assert_fails("insert into t values (6, '{\"a\": }')", "expected a value").await;
}

#[tokio::test]
async fn variants_are_never_compared_by_their_bytes() {
    let warehouse = Warehouse::from_script(EVENTS).await;
    for query in [
        "select id from t where v:a = 1",
        "select id from t where v:s = parse_json('\"x\"')",
        "select id from t where v:s in (parse_json('1'), parse_json('2'))",
        "select v:s, count(*) from t group by 1",
        "select distinct v:s from t",
        "select count(distinct v:s) from t",
        "select id from t order by v:a",
        "select a.id from t a join t b using (v)",
        "select v from t union select v from t",
    ] {
        warehouse.assert_fails(query, "cast it first").await;
    }
    assert_eq!(
        warehouse.query_text("select v:s::string, count(*) from t group by 1 order by 1").await,
        "x|2; y|1; NULL|2"
    );
}

#[tokio::test]
async fn rows_are_changed_by_path_and_keep_their_variants() {
    let warehouse = Warehouse::from_script(EVENTS).await;
    warehouse
        .run_script("delete from t where v:s::string = 'y'; update t set v = v:o where v:a::int = 1")
        .await;
    assert_eq!(
        warehouse.query_text("select to_json(v) from t order by id").await,
        r#"{"xs":[10,20]}; {"s":"x"}; null; NULL"#
    );
}

const DOCUMENTS: &str = r#"create table t (id int, kind string, v variant);
    insert into t values (1, 'number', '{"value": 5, "a": 7, "xs": [1, 2, 3]}'),
        (2, 'text', '{"a": "seven", "xs": []}'), (3, 'number', '{"a": 1, "xs": null}'), (4, null, '{"a": [1]}')"#;

#[tokio::test]
async fn a_subscript_and_explode_reach_the_value_of_a_variant() {
    let warehouse = Warehouse::from_script(DOCUMENTS).await;
    let cases = [
        ("to_json(v['value'])", "5"),
        ("v['value']::int", "5"),
        ("to_json(element_at(v, 'value'))", "5"),
        ("to_json(coalesce(v, v).value)", "5"),
        ("v['metadata'] is null", "true"),
        ("explode(v:xs)::int", "1; 2; 3"),
        ("typeof([v])", "ARRAY<VARIANT>"),
        ("typeof({'a': v})", "STRUCT<a: VARIANT>"),
    ];
    assert_values(&warehouse, "from t where id = 1", &cases).await;
    let cases = [("count(*)", "3"), ("sum(x::int)", "6")];
    assert_values(&warehouse, "from t lateral view explode(v:xs) u as x", &cases).await;
    assert_values(&warehouse, "from t cross join unnest(v:xs) u (x)", &cases).await;
    assert_values(&warehouse, "from t lateral view outer explode(v:xs) u as x", &[("count(*)", "6")]).await;
    warehouse.assert_fails("select explode(v:a) from t", "is not a valid list").await;
    warehouse.assert_fails("select v['xs'][1] from t", "write a path").await;
    warehouse.assert_fails("select get_field(v, 'value') from t", "write a path").await;
}

#[tokio::test]
async fn a_stored_result_keeps_its_nested_variants() {
    let warehouse = Warehouse::from_script(DOCUMENTS).await;
    warehouse
        .run_script(
            "create table u as select array_agg(v:a order by id) as xs, {'b': any_value(v)} as s from t",
        )
        .await;
    assert_eq!(warehouse.query_text("describe u").await, "xs|ARRAY<VARIANT>||; s|STRUCT<b: VARIANT>||");
    assert_eq!(warehouse.query_text("select to_json(xs) from u").await, r#"[7,"seven",1,[1]]"#);
}

#[tokio::test]
async fn functions_that_would_compare_or_print_the_encoding_reject_variants() {
    let warehouse = Warehouse::from_script(DOCUMENTS).await;
    for expression in [
        "array_contains([v], v)",
        "array_distinct([v])",
        "nullif(v, v)",
        "greatest(v, v)",
        "v is distinct from v",
        "case v when v then 1 end",
        "max(v) over ()",
        "array_agg(id order by v)",
        "cast([v] as string)",
        "map([v], [1])",
    ] {
        warehouse.assert_fails(&format!("select {expression} from t"), "cast it first").await;
    }
    warehouse.assert_fails("select upper(v) from t", "VARIANT").await;
}

#[tokio::test]
async fn a_cast_of_a_variant_equals_the_cast_of_its_value() {
    let values = [
        "59.97000000000001",
        "-1.5",
        "2.5e0",
        "0",
        "9007199254740993",
        "true",
        "'12'",
        "'1.555'",
        "'yes'",
        "'2027-01-02T10:00:00Z'",
        "'2027-01-02 10:00:00.123456789'",
        "timestamp '1969-12-31 10:00:00'",
    ];
    let types = ["boolean", "int", "bigint", "float", "double", "decimal(9,2)", "date"];
    let warehouse = Warehouse::from_script("").await;
    for value in values {
        let is_time = value.starts_with("timestamp");
        let is_text = value.starts_with('\'');
        // A number has no unit to make a date of, and Arrow has no cast between booleans and decimals.
        let types = types.into_iter().filter(|ty| match *ty {
            "date" => is_time || is_text,
            "boolean" => !is_time && (is_text || !value.contains('.')),
            "decimal(9,2)" => !is_time && value != "true",
            _ => !is_time,
        });
        let select = |operand: &str| {
            let casts: Vec<_> = types.clone().map(|ty| format!("try_cast({operand} as {ty})")).collect();
            format!("select {} from (select {value} as x)", casts.join(", "))
        };
        assert_eq!(
            warehouse.query_text(&select("x::variant")).await,
            warehouse.query_text(&select("x")).await,
            "{value}"
        );
    }
}

#[tokio::test]
async fn a_cast_does_not_fail_on_rows_that_an_earlier_condition_decides() {
    let warehouse = Warehouse::from_script(DOCUMENTS).await;
    for (condition, expected) in [
        ("variant_typeof(v:a) = 'long' and v:a::int > 5", "1"),
        ("variant_typeof(v:a) = 'long' and v:a::int between 5 and 9", "1"),
        ("variant_typeof(v:a) <> 'long' or v:a::int > 5", "1 2 4"),
        ("not (variant_typeof(v:a) = 'long' and v:a::int > 5)", "2 3 4"),
        ("kind = 'number' and v:a::int > 5", "1"),
        ("kind = 'number' and v:a::int + 1 > 5", "1"),
        ("upper(kind) = 'NUMBER' and v:a::int > 5", "1"),
        ("id in (2, 4) or v:a::int > 5", "1 2 4"),
        ("id = 2 or (kind = 'number' and v:a::int > 5)", "1 2"),
        ("case when upper(kind) = 'NUMBER' and v:a::int > 5 then true end", "1"),
    ] {
        assert_eq!(select_ids(&warehouse, condition).await, expected, "{condition}");
    }
    let subquery =
        "select id from (select id, v:a::int as a from t where variant_typeof(v:a) = 'long') where a > 5";
    assert_eq!(warehouse.query_text(subquery).await, "1");
    let cases = [("variant_typeof(v:a) = 'long' and v:a::int > 5", "true; false; false; false")];
    assert_values(&warehouse, "from t order by id", &cases).await;
    warehouse.assert_fails("select id from t where kind = 'text' and v:a::int > 5", "seven").await;
    warehouse.assert_fails("select id from t where upper(kind) = 'TEXT' and v:a::int > 5", "seven").await;

    warehouse.run_script("update t set id = 30 where variant_typeof(v:a) = 'long' and v:a::int < 5").await;
    warehouse.run_script("delete from t where kind = 'number' and v:a::int > 5").await;
    assert_eq!(select_ids(&warehouse, "true").await, "2 4 30");
}
