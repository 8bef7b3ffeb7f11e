//! Literals, casts and arithmetic are lossless.

use crate::support::Warehouse;

/// Returns the rows that match `condition`, after asserting that the scan and DataFusion agree on them.
async fn select_matching(warehouse: &Warehouse, condition: &str) -> String {
    let pushed = warehouse.query_text(&format!("select id from t where {condition} order by id")).await;
    let computed = format!("select id from t where case when id > 0 then {condition} end order by id");
    assert_eq!(warehouse.query_text(&computed).await, pushed, "{condition}");
    pushed
}

#[tokio::test]
async fn a_literal_is_coerced_to_the_type_of_its_column() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, wide decimal(38, 10), d double, f float, ns timestamp(9), u uuid, big bigint);
         insert into t values
           (1, 1234567890123456789012345678.0123456789, 0.1, 0.1, '1969-12-31 23:59:59.999999999',
            '80000000-0000-0000-0000-000000000000', 9007199254740993),
           (2, 1234567890123456789012345678.0123456788, 1e-300, 16777216, '1969-12-31 23:59:59.999999998',
            '7fffffff-0000-0000-0000-000000000000', 9007199254740992)",
    )
    .await;
    for (condition, expected) in [
        ("wide = 1234567890123456789012345678.0123456789", "1"),
        ("wide > 1234567890123456789012345678.01234567885", "1"),
        ("d = 0.1", "1"),
        ("d > 0.0 and d < 1e-299", "2"),
        ("f in (0.1, 7)", "1"),
        ("ns = timestamp '1969-12-31 23:59:59.999999999'", "1"),
        ("ns < '1969-12-31 23:59:59.999999999'", "2"),
        ("ns < date '9999-12-31'", "1; 2"),
        ("u > '7fffffff-ffff-0000-0000-000000000000'", "1"),
        ("u = uuid '7fffffff-0000-0000-0000-000000000000'", "2"),
        ("big = 9007199254740993.0", "1"),
        ("id < 3000000000 and id <> 1.5 and id < 1e30", "1; 2"),
        ("not (id = 1.5) and id between 1.5 and '2'", "2"),
        ("id not in (1, null)", ""),
    ] {
        assert_eq!(select_matching(&warehouse, condition).await, expected, "{condition}");
    }
    warehouse.assert_fails("select * from t where id = 'x'", "cannot compare id").await;
}

#[tokio::test]
async fn nan_equals_itself_and_exceeds_all_and_zeros_are_equal() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, d double);
         insert into t values (1, 'NaN'), (2, -0.0), (3, 0.0), (4, 'Infinity'), (5, null);
         insert into t values (6, '-NaN')",
    )
    .await;
    for (condition, expected) in [
        ("d = 'NaN'", "1; 6"),
        ("d > 1e308", "1; 4; 6"),
        ("not (d < 1)", "1; 4; 6"),
        ("d = 0", "2; 3"),
        ("d < 0", ""),
        ("d in (-0.0, 5, 6, 7, 8)", "2; 3"),
        ("d - d > 1", "1; 4; 6"),
        ("isnan(d)", "1; 6"),
    ] {
        assert_eq!(select_matching(&warehouse, condition).await, expected, "{condition}");
    }
    assert_eq!(warehouse.query_text("select d from t where id = 2").await, "-0.0");
}

#[tokio::test]
async fn a_double_is_not_rounded_when_combined_with_a_decimal() {
    let warehouse =
        Warehouse::from_script("create table t (d double); insert into t values (1e-20), (1e300)").await;
    for value in [
        "coalesce(d, 0.5)",
        "case when d > 0 then d else 0.5 end",
        "greatest(d, 0.0)",
        "[d, 0.5][1]",
        "d * 1.0",
    ] {
        assert_eq!(warehouse.query_text(&format!("select {value} from t")).await, "1e-20; 1e300", "{value}");
    }
    assert_eq!(
        warehouse.query_text("select 0.5 as x union all select d from t order by x").await,
        "1e-20; 0.5; 1e300"
    );
    assert_eq!(warehouse.query_text("values (0.5), (1e-20)").await, "0.5; 1e-20");
    assert_eq!(warehouse.query_text("select count(*) from t where d in (select 0.0)").await, "0");
}

#[tokio::test]
async fn integer_overflow_is_an_error() {
    let warehouse = Warehouse::from_script(
        "create table t (i int, b bigint, m decimal(38));
         insert into t values (2147483647, 9223372036854775807, 99999999999999999999999999999999999999),
                              (-2147483648, 1, 99999999999999999999999999999999999999)",
    )
    .await;
    for value in [
        "i + i",
        "i * i",
        "-i",
        "b + 1",
        "-2 - b",
        "sum(b)",
        "sum(b) over ()",
        "sum(m)",
        "m + 1",
        "9223372036854775807 * 2",
    ] {
        warehouse.assert_fails(&format!("select {value} from t"), "overflow").await;
    }
    warehouse.assert_fails("update t set b = b + 1", "overflow").await;
    warehouse.assert_fails("select sum(b) from t group by m", "overflow").await;
    warehouse.assert_fails("select sum(distinct b) from t", "out of range").await;
    assert_eq!(
        warehouse.query_text("select sum(distinct b::decimal(19)), count(distinct i) from t").await,
        "9223372036854775808|2"
    );
    assert_eq!(
        warehouse.query_text("select sum(b - 1), typeof(sum(b - 1)), sum(i) from t").await,
        "9223372036854775806|BIGINT|-1"
    );
}

#[tokio::test]
async fn casts_take_the_type_names_of_spark_and_trino() {
    let warehouse = Warehouse::from_script("").await;
    for (cast, ty) in [
        ("cast(1 as long)", "BIGINT"),
        ("1::real", "FLOAT"),
        ("cast('1' as double precision)", "DOUBLE"),
        ("cast(1 as varchar)", "STRING"),
        ("cast('2024-01-31' as timestamp)", "TIMESTAMP"),
        ("'2024-01-31'::timestamp(9) with time zone", "TIMESTAMPTZ_NS"),
        ("cast('2024-01-31' as timestamp_ltz)", "TIMESTAMPTZ"),
        ("now()", "TIMESTAMPTZ"),
        ("cast(row(1, 'a') as row(n integer, s varchar))", "STRUCT<n: INT, s: STRING>"),
        ("cast(null as map<string, array<int>>)", "MAP<STRING, ARRAY<INT>>"),
        ("[1]::int[]", "ARRAY<INT>"),
        ("cast(uuid() as uuid)", "UUID"),
    ] {
        assert_eq!(warehouse.query_text(&format!("select typeof({cast})")).await, ty, "{cast}");
    }
    let uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    assert_eq!(
        warehouse.query_text(&format!("select cast(uuid '{uuid}' as string), try_cast('x' as uuid)")).await,
        format!("{uuid}|NULL")
    );
    warehouse.assert_fails("select cast(1 as bigit)", "did you mean BIGINT").await;
    warehouse.assert_fails("select cast(3000000000 as int)", "3000000000").await;
}

#[tokio::test]
async fn a_variant_chosen_by_case_is_still_a_variant() {
    let warehouse = Warehouse::from_script(
        "create table t (n int, v variant); insert into t values (1, '[1]'), (2, '[2]');
         create table u as select n, case when n = 2 then v end as v from t",
    )
    .await;
    assert_eq!(
        warehouse.query_text("select typeof(v), to_json(v) from u order by n").await,
        "VARIANT|NULL; VARIANT|[2]"
    );
}
