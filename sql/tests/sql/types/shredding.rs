use super::select_ids;
use crate::support::Warehouse;

fn random_json(random: &mut fastrand::Rng, depth: usize) -> String {
    match random.usize(..if depth > 2 { 7 } else { 11 }) {
        0 => "null".into(),
        1 => random.bool().to_string(),
        2 | 3 => random.i32(-5..5).to_string(),
        4 => format!("{}.{}", random.i32(-5..5), random.u32(1..10)),
        5 => format!(
            "\"{}\"",
            ["", "3", "x", "NaN", "a text of more than sixteen characters"][random.usize(..5)]
        ),
        6 => ["1e300", "12345678901234567890123"][random.usize(..2)].into(),
        7 => format!(
            "[{}]",
            (0..random.usize(..3)).map(|_| random_json(random, depth + 1)).collect::<Vec<_>>().join(",")
        ),
        _ => random_object(random, depth),
    }
}

/// In the form that `to_json` writes.
fn random_object(random: &mut fastrand::Rng, depth: usize) -> String {
    let mut member = |key| random.bool().then(|| format!("\"{key}\":{}", random_json(random, depth + 1)));
    format!("{{{}}}", ["A", "a", "b", "c"].into_iter().filter_map(&mut member).collect::<Vec<_>>().join(","))
}

#[tokio::test]
async fn files_shredded_differently_give_the_answers_of_the_text() {
    let warehouse = Warehouse::from_script("create table t (id int, v variant, json string)").await;
    let mut random = fastrand::Rng::with_seed(3);
    for file in 0..24 {
        let mut row = |row| {
            let json =
                if file % 6 == 0 { random_json(&mut random, 0) } else { random_object(&mut random, 0) };
            format!("({}, '{json}', '{json}')", file * 100 + row)
        };
        let rows: Vec<_> = (0..[1, 2, 30][file % 3]).map(&mut row).collect();
        warehouse.run_script(&format!("insert into t values {}", rows.join(", "))).await;
    }
    assert_eq!(select_ids(&warehouse, "to_json(v) <> json").await, "");
    let tests = [
        ("int", "> 1"),
        ("double", "> 0.5"),
        ("decimal(9,1)", "<= -1"),
        ("string", "< 'a'"),
        ("boolean", "is null"),
        ("variant", "is null"),
    ];
    for path in ["$", "$.a", "$.b.a", "$.c[0]"] {
        for (ty, test) in tests {
            let condition = |source| format!("try_variant_get({source}, '{path}', '{ty}') {test}");
            assert_eq!(
                select_ids(&warehouse, &condition("v")).await,
                select_ids(&warehouse, &condition("parse_json(json)")).await,
                "{}",
                condition("v")
            );
        }
        let differs = format!(
            "to_json(variant_get(v, '{path}')) is distinct from to_json(variant_get(parse_json(json), '{path}'))"
        );
        assert_eq!(select_ids(&warehouse, &differs).await, "", "{path}");
    }
}

#[tokio::test]
async fn large_integers_and_decimals_survive_shredding() {
    let numbers = [
        "9007199254740993",
        "-9223372036854775808",
        "99999999999999999999999999999999999999",
        "0.1",
        "1234567890123456789.0123456789012345678",
    ];
    let warehouse = Warehouse::from_script("create table t (id int, v variant)").await;
    let rows: Vec<_> =
        numbers.iter().enumerate().map(|(id, number)| format!("({id}, '{{\"n\": {number}}}')")).collect();
    warehouse.run_script(&format!("insert into t values {}", rows.join(", "))).await;
    for row in &rows {
        warehouse.run_script(&format!("insert into t values {row}")).await;
    }
    let expected: Vec<_> = numbers.into_iter().flat_map(|number| [number; 2]).collect();
    assert_eq!(warehouse.query_rows("select to_json(v:n) from t order by id").await, expected);
}

/// How many files of one row each are read to find `a` or `b` equal to 1.
async fn count_files_read(properties: &str) -> [u64; 2] {
    let warehouse = Warehouse::from_script(&format!(
        r#"create table t (v variant) tblproperties ({properties});
        insert into t values ('{{"a": 1, "b": 1}}'); insert into t values ('{{"a": 2, "b": 2}}')"#
    ))
    .await;
    let read = async |key| {
        warehouse.query_metrics(&format!("select v from t where v:{key}::int = 1")).await.files_read
    };
    [read("a").await, read("b").await]
}

#[tokio::test]
async fn properties_name_the_shredded_paths_or_turn_shredding_off() {
    assert_eq!(count_files_read("'comment' = ''").await, [1, 1]);
    assert_eq!(count_files_read("'write.parquet.shred-variants' = 'false'").await, [2, 2]);
    assert_eq!(count_files_read("'write.parquet.shred-variants.column.v' = 'none'").await, [2, 2]);
    assert_eq!(
        count_files_read("'write.parquet.shred-variants.column.v' = '$.c[0] uuid, $.b decimal(9, 2)'").await,
        [2, 1]
    );
}

#[tokio::test]
async fn a_malformed_shredding_property_is_rejected() {
    for paths in
        ["a long", "$.a", "$.a lng, $.b long", "$.a[0] lng, $.b long", "$.a long, $.a.b long", "$.a geometry"]
    {
        let create = format!(
            "create table t (v variant) tblproperties ('write.parquet.shred-variants.column.v' = '{paths}')"
        );
        Warehouse::from_script(&create)
            .await
            .assert_fails("insert into t values ('1')", "paths with their types")
            .await;
    }
}
