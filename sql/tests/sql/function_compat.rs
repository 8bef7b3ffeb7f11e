//! A function has the same semantics as in Spark or Trino, or is rejected.

use crate::support::Warehouse;

const TIME: &str = "timestamp '2024-03-05 14:07:09.123456'";

#[tokio::test]
async fn date_patterns_follow_the_dialect_of_the_function() {
    let warehouse = Warehouse::from_script("").await;
    for (call, expected) in [
        (format!("date_format({TIME}, 'yyyy-MM-dd''T''HH:mm:ss.SSS')"), "2024-03-05T14:07:09.123"),
        (format!("date_format({TIME}, 'EEE, d MMM yy h:mm a')"), "Tue, 5 Mar 24 2:07 PM"),
        (format!("date_format({TIME}, '%M %e %Y %H:%i:%s.%f')"), "March 5 2024 14:07:09.123456"),
        (format!("strftime({TIME}, '%H:%M')"), "14:07"),
        ("to_date('05/03/2024', 'dd/MM/yyyy')".into(), "2024-03-05"),
        ("date_parse('5 March 2024 14:07', '%e %M %Y %H:%i')".into(), "2024-03-05T14:07:00"),
        ("to_timestamp('2024.03.05 14-07', 'yyyy.MM.dd HH-mm')".into(), "2024-03-05T14:07:00"),
    ] {
        assert_eq!(warehouse.query_text(&format!("select {call}")).await, expected, "{call}");
    }
    warehouse.assert_fails(&format!("select to_char({TIME}, 'yyyy-mm-dd')"), "MM for the month").await;
    warehouse.assert_fails(&format!("select to_char({TIME}, 'YYYY')"), "YYYY is not supported").await;
}

#[tokio::test]
async fn where_spark_and_trino_agree_firn_does_too() {
    let warehouse = Warehouse::from_script("").await;
    for (calls, expected) in [
        ("concat('a', null), concat('a', 1, 'b')", "NULL|a1b"),
        ("regexp_replace('a-b-c', '(\\w)-', '$1+')", "a+b+c"),
        (
            "substr('abcd', -2), substring('abcd', -3, 2), substr('abcd', 2), position('c', 'abcd')",
            "cd|bc|bcd|3",
        ),
        ("array_position([5], 6), array_position([5], 5), array_position([5], null)", "0|1|NULL"),
        (
            "array_remove([1, 2, 1], 1), array_sort([2, null, 1]), cardinality([[1, 2], [3]])",
            "[2]|[1, 2, NULL]|2",
        ),
        ("element_at([7, 8], -1), element_at(map('k', 1), 'k'), contains([1], 1)", "8|1|true"),
        (
            "dayofweek(date '2027-01-03'), day_of_week(date '2027-01-03'), datediff('2024-03-01', '2024-02-28')",
            "1|7|2",
        ),
        (
            "typeof(date_trunc('month', date '2024-02-02')), typeof(to_timestamp('2024-02-02'))",
            "TIMESTAMP|TIMESTAMP",
        ),
        ("value, count(*) over (order by value) from range(3) qualify value > 1", "2|3"),
    ] {
        assert_eq!(warehouse.query_text(&format!("select {calls}")).await, expected, "{calls}");
    }
    warehouse.assert_fails("select log(100)", "ln(x) or log10(x)").await;
    warehouse.assert_fails("select extract(dow from now())", "day_of_week").await;
}

#[tokio::test]
async fn a_search_is_unknown_where_a_null_element_might_have_matched() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, xs array<int>);
         insert into t values (1, [1, null]), (2, [2, null]), (3, [2]), (4, []), (5, null)",
    )
    .await;
    for (test, expected) in [
        ("array_contains(xs, 1)", "true NULL false false NULL"),
        ("contains(xs, 1)", "true NULL false false NULL"),
        ("1 = any(xs)", "true NULL false false NULL"),
        ("2 > any(xs)", "true NULL false false NULL"),
        ("arrays_overlap(xs, [1])", "true NULL false false NULL"),
        ("arrays_overlap(xs, [2, null])", "NULL true true false NULL"),
        ("array_contains([1, null], id)", "true NULL NULL NULL NULL"),
        ("array_contains([1, 3], id)", "true false true false false"),
    ] {
        let found = warehouse.query_rows(&format!("select {test} from t order by id")).await;
        assert_eq!(found.join(" "), expected, "{test}");
    }
}
