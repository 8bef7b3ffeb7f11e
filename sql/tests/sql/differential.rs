//! Differential test: a random filter selects the same rows when pushed down, evaluated by DataFusion, or parsed by
//! the reader.

use fastrand::Rng;
use firn_reader::Scan;
use firn_spec::sql::parse_filter;
use futures::TryStreamExt;

use crate::support::{Warehouse, format_rows};

/// Each column's name, its stored values, and literals that are between or outside the values of its type.
const COLUMNS: [(&str, &[&str], &[&str]); 10] = [
    (
        "i",
        &["0", "-1", "7", "2147483647", "-2147483648"],
        &["0.5", "-0.5", "3000000000", "1e30", "7.0", "'7'"],
    ),
    (
        "b",
        &["0", "9007199254740993", "-9223372036854775808"],
        &["9007199254740992", "9223372036854775808", "-1e19"],
    ),
    ("f", &["0.0", "-0.0", "0.1", "'NaN'", "'-Infinity'", "16777216"], &["16777217", "1e39", "1e-50"]),
    (
        "d",
        &["0.0", "-0.0", "0.1", "'NaN'", "'-NaN'", "'Infinity'", "1e-300"],
        &["0.10000000000000001", "1", "-1e308"],
    ),
    ("m", &["0", "1.25", "-99.99"], &["1.251", "100", "1.25e0", "-99.991"]),
    ("s", &["''", "'a'", "'ab'", "'a_c'", "'é'"], &["'b'", "'A'"]),
    ("day", &["'1969-12-31'", "date '2024-02-29'"], &["timestamp '2024-02-29 00:00:01'", "'0001-01-01'"]),
    (
        "ts",
        &["'1969-12-31 23:59:59.999999'", "timestamp '9999-01-01 00:00:00'"],
        &["'1969-12-31 23:59:59.9999991'", "date '1970-01-01'", "timestamp '1969-12-31 23:59:59.999998999'"],
    ),
    ("flag", &["true", "false"], &["'true'"]),
    ("r.x", &["0.0", "-0.0", "'NaN'", "2.5"], &["1"]),
];

fn choose<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn filter(random: &mut Rng, depth: u32) -> String {
    let (column, stored, others) = COLUMNS[random.usize(..COLUMNS.len())];
    let constants = [stored, others, &["null"]].concat();
    let one = choose(random, &constants);
    let other = choose(random, &constants);
    let not = choose(random, &["", "not"]);
    let op = choose(random, &["=", "<>", "<", "<=", ">", ">="]);
    match random.u32(..if depth == 0 { 9 } else { 15 }) {
        0..=2 => format!("{column} {op} {one}"),
        3 => format!("{one} {op} {column}"),
        4 => format!("{column} is {not} null"),
        5 => {
            let list: Vec<_> = (0..random.usize(1..7)).map(|_| choose(random, &constants)).collect();
            format!("{column} {not} in ({})", list.join(", "))
        }
        6 => format!("{column} {not} between {one} and {other}"),
        7 => format!("{column} is {not} distinct from {one}"),
        8 => choose(
            random,
            &[
                "s like 'a%'",
                "s not like 'ab%'",
                "starts_with(s, 'a_')",
                "isnan(f)",
                "isnan(r.x)",
                "flag",
                "flag is not true",
            ],
        )
        .into(),
        9 | 10 => format!("not ({})", filter(random, depth - 1)),
        _ => format!(
            "({}) {} ({})",
            filter(random, depth - 1),
            choose(random, &["and", "or"]),
            filter(random, depth - 1)
        ),
    }
}

/// Creates a table of small files, so that their bounds decide many filters. The first files predate a type promotion.
async fn create_table(random: &mut Rng) -> Warehouse {
    let warehouse = Warehouse::from_script(
        "create table t (id int, i int, b bigint, f float, d double, m decimal(4, 2), s string, day date, ts timestamp,
                         flag boolean, r struct<x: float>) partitioned by (flag)",
    )
    .await;
    for file in 0..6 {
        if file == 3 {
            warehouse.run_script("alter table t alter column r.x type double").await;
        }
        let mut row = |id| {
            let value =
                |(name, stored, _): (&str, &[&str], _)| match choose(random, &[stored, &["null"]].concat()) {
                    value if name == "r.x" && value != "null" => format!("row({value})"),
                    value => value.to_string(),
                };
            format!("({id}, {})", COLUMNS.map(value).join(", "))
        };
        let rows: Vec<_> = (0..5).map(|index| row(file * 5 + index)).collect();
        warehouse.run_script(&format!("insert into t values {}", rows.join(", "))).await;
    }
    warehouse
}

#[tokio::test]
async fn pushed_down_or_not_a_filter_keeps_the_rows_that_a_scan_keeps() {
    let mut random = Rng::with_seed(56);
    let warehouse = create_table(&mut random).await;
    let table = warehouse.load_table("t").await;
    let mut selective = 0;
    for _ in 0..200 {
        let filter = filter(&mut random, 3);
        let scan = Scan::new(table.stored()).select(vec!["id".into()]).filter(parse_filter(&filter).unwrap());
        let mut expected =
            format_rows(&scan.plan().await.unwrap().stream().try_collect::<Vec<_>>().await.unwrap());
        expected.sort();
        selective += usize::from((1..30).contains(&expected.len()));
        // No filter is pushed below a limit.
        for from in ["t", "(select * from t limit 1000)"] {
            let mut kept = warehouse.query_rows(&format!("select id from {from} where {filter}")).await;
            kept.sort();
            assert_eq!(kept, expected, "from {from} where {filter}");
        }
    }
    assert!(selective > 100, "only {selective} filters kept some rows but not all");
}
