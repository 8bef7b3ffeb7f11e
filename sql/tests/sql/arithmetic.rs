//! Dates, decimals, integers and casts. Expected values are from arithmetic, and agree with DuckDB.

use crate::support::Warehouse;

async fn assert_values(cases: &[(&str, &str)]) {
    let warehouse = Warehouse::from_script(
        "create table t (d date, ts timestamp, k int, m decimal(9, 2));
         insert into t values ('2024-03-01', '2024-03-01 09:00:00', 3, 2.00)",
    )
    .await;
    for (expressions, expected) in cases {
        assert_eq!(
            warehouse.query_text(&format!("select {expressions} from t")).await,
            *expected,
            "{expressions}"
        );
    }
}

#[tokio::test]
async fn a_date_plus_a_part_of_a_day_is_a_timestamp() {
    assert_values(&[
        ("d + interval '12' hour, interval '90' minute + d", "2024-03-01T12:00:00|2024-03-01T01:30:00"),
        ("d - interval '1' second, d + time '10:00:00'", "2024-02-29T23:59:59|2024-03-01T10:00:00"),
        ("d + interval '1' hour * k, d + (ts - d)", "2024-03-01T03:00:00|2024-03-01T09:00:00"),
        (
            "d + interval '24' hour, d - interval '1' month, d + k * interval '1' day",
            "2024-03-02|2024-02-01|2024-03-04",
        ),
        ("(select x from (values (date '2024-03-01' + interval '12' hour)) v(x))", "2024-03-01T12:00:00"),
    ])
    .await;
}

#[tokio::test]
async fn a_delete_by_a_date_plus_hours_keeps_the_later_rows() {
    let warehouse = Warehouse::from_script(
        "create table t (ts timestamp); insert into t values ('2024-03-01 09:00:00'), ('2024-03-01 13:00:00');
         delete from t where ts > date '2024-03-01' + interval '12' hour",
    )
    .await;
    assert_eq!(warehouse.query_text("select ts from t").await, "2024-03-01T09:00:00");
}

#[tokio::test]
async fn a_date_coerced_to_a_timestamp_keeps_its_range() {
    assert_values(&[
        (
            "coalesce(ts, date '9999-12-31'), greatest(ts, '9999-12-31')",
            "2024-03-01T09:00:00|9999-12-31T00:00:00",
        ),
        ("(select typeof(max(x)) from (select d x from t union all select ts from t))", "TIMESTAMP"),
        ("typeof(case when k > 0 then d else ts end), ts < d + 900000", "TIMESTAMP|true"),
        (
            "(select max(x) from (select ts x from t union all select date '9999-12-31'))",
            "9999-12-31T00:00:00",
        ),
        (
            "date_trunc('week', date '0001-01-10'), ts in (select date '9999-12-31')",
            "0001-01-08T00:00:00|false",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_decimal_quotient_rounds_half_up() {
    assert_values(&[
        ("round(1 / 7.0 * 100, 2), round(1 / 30000.0 * 1000000, 2)", "14.29|33.33"),
        ("m / k, -m / k, k / m", "0.666666666667|-0.666666666667|1.500000000000"),
        ("cast(2 as decimal(38, 0)) / 3", "0.666667"),
        (
            "cast('2000000000000000000' as decimal(38, 18)) / cast(3 as decimal(38, 18))",
            "666666666666666666.666666666666666667",
        ),
        ("round((m / k) * (m / k) * (m / k) * (m / k) * 81, 6)", "16.000000"),
        ("(select avg(x) from (values (0.0), (1.0), (1.0)) v(x))", "0.666666666667"),
        ("(select median(x) from (values (1.01), (1.02)) v(x))", "1.015"),
        ("avg(m) over (), sum(distinct k) over () / 2", "2.000000000000|1"),
        ("sum(distinct k) / 2", "1"),
    ])
    .await;
    let warehouse = Warehouse::from_script("").await;
    warehouse.assert_fails("select 1.5 / 0", "division by zero").await;
    warehouse.assert_fails(&format!("select {} / 0.1", "9".repeat(38)), "decimal overflow").await;
}

#[tokio::test]
async fn a_quotient_or_a_narrow_cast_does_not_fail_on_a_row_that_a_condition_excludes() {
    let warehouse = Warehouse::from_script(
        "create table t (b boolean, m decimal(9, 2)); insert into t values (true, 2), (null, 0)",
    )
    .await;
    for condition in ["b and 3 / m > 1", "b and cast(200 - 50 * m as tinyint) > 1"] {
        let query =
            format!("select count(*) from t group by rollup (case when {condition} then 1 end) order by 1");
        assert_eq!(warehouse.query_text(&query).await, "1; 1; 2", "{condition}");
    }
}

#[tokio::test]
async fn an_integer_stays_exact() {
    let large = "9007199254740993";
    let calls =
        format!("floor({large}), ceil({large}), round({large}), trunc({large}, 0), trunc({large}, -1)");
    assert_values(&[
        (&calls, &format!("{large}|{large}|{large}|{large}|9007199254740990")),
        ("1 << 62, -1 << 63, -8 >> 1", "4611686018427387904|-9223372036854775808|-4"),
    ])
    .await;
    let warehouse = Warehouse::from_script("").await;
    warehouse.assert_fails("select 1 << 63", "overflows 64 bits").await;
    for shift in ["1 << 64", "1 >> 64", "1 << -1"] {
        warehouse.assert_fails(&format!("select {shift}"), "from 0 to 63").await;
    }
}

#[tokio::test]
async fn a_cast_to_a_narrow_type_applies_its_range_or_precision() {
    assert_values(&[
        (
            "cast(127 as tinyint), try_cast(k * 43 as tinyint), try_cast('-32769' as smallint)",
            "127|NULL|NULL",
        ),
        ("cast(ts + interval '0.6' second as timestamp(0))", "2024-03-01T09:00:01"),
        (
            "cast('1969-12-31 23:59:59.1234' as timestamp(3)), '10:00:00.25'::time(1)",
            "1969-12-31T23:59:59.123|10:00:00.300",
        ),
    ])
    .await;
    let warehouse = Warehouse::from_script("create table t (k int)").await;
    warehouse.assert_fails("select cast(300 as tinyint)", "300 is out of range for TINYINT").await;
    warehouse
        .assert_fails("insert into t values (40000::smallint)", "40000 is out of range for SMALLINT")
        .await;
}

#[tokio::test]
async fn a_timestamp_as_a_string_has_the_sql_format() {
    assert_values(&[
        ("cast(ts as string), 'at ' || ts", "2024-03-01 09:00:00|at 2024-03-01 09:00:00"),
        ("(ts + interval '0.25' second)::timestamptz::string", "2024-03-01 09:00:00.25+00"),
        ("ts::timestamptz::string::timestamptz = ts, cast(time '10:00:00.5' as string)", "true|10:00:00.5"),
    ])
    .await;
}

#[tokio::test]
async fn the_result_of_lag_and_lead_has_room_for_the_default() {
    assert_values(&[
        ("lag(0.75, 1, 2.25) over ()", "2.25"),
        ("lag(d - interval '24' hour, 1, timestamp '2400-01-31 06:00:00') over ()", "2400-01-31T06:00:00"),
        ("lead(d + interval '1' day, 0, timestamp '2400-01-31 06:00:00') over ()", "2024-03-02T00:00:00"),
    ])
    .await;
}
