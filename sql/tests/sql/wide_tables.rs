//! Wide tables, whose columns are packed into structs for planning.

use crate::support::Warehouse;

const WIDTH: usize = 400;

fn joined(part: impl Fn(usize) -> String, between: &str) -> String {
    (0..WIDTH).map(part).collect::<Vec<_>>().join(between)
}

/// Row `n` has `n * 1000 + i` in column `ci`.
fn row(n: usize) -> String {
    joined(|column| (n * 1000 + column).to_string(), "|")
}

async fn create_wide_table() -> Warehouse {
    let columns = joined(|column| format!("c{column} int not null"), ", ");
    let rows = [1, 3, 2].map(|n| format!("({})", row(n).replace('|', ", "))).join(", ");
    Warehouse::from_script(&format!("create table w ({columns}); insert into w values {rows}")).await
}

#[tokio::test]
async fn every_column_is_returned_at_its_position() {
    let warehouse = create_wide_table().await;
    assert!(warehouse.query_text("explain select * from w").await.len() < 200);
    assert_eq!(
        warehouse.query_column_names("select * from w").await.join(" "),
        joined(|n| format!("c{n}"), " ")
    );
    let nulls = joined(|_| "NULL".into(), "|");
    for (query, expected) in [
        ("select * from w where c3 + 1 > 2000 order by c200 desc", vec![row(3), row(2)]),
        ("select *, -c5 as x from w order by 401 limit 1", vec![row(3) + "|-3005"]),
        ("select * from w order by c7 % 3000 limit 1", vec![row(3)]),
        ("select * from w qualify row_number() over (order by c1) = 2", vec![row(2)]),
        ("select * from w a join w b on a.c0 = b.c0 + 2000", vec![row(3) + "|" + &row(1)]),
        ("select w.* from range(2) left join w on c0 = value * 1000 order by value", vec![nulls, row(1)]),
        ("select distinct * from w order by all limit 1", vec![row(1)]),
    ] {
        assert_eq!(warehouse.query_rows(query).await, expected, "{query}");
    }
    warehouse.assert_fails("select * from w order by 401", "401").await;
}

#[tokio::test]
async fn wide_tables_can_be_copied_and_updated() {
    let warehouse = create_wide_table().await;
    let backwards = joined(|column| format!("c{}", WIDTH - 1 - column), ", ");
    warehouse
        .run_script(&format!(
            "create table v as select * from w where c0 = 1000;
             insert into v select * from w where c0 = 2000;
             insert into v by name select {backwards} from w where c0 = 3000;
             update v set c399 = c399 + c0 where c0 % 2000 = 0"
        ))
        .await;
    assert_eq!(
        warehouse.query_rows("select * from v order by 1").await,
        [row(1), row(2).replace("2399", "4399"), row(3)]
    );
    assert_eq!(warehouse.query_rows("describe select * from v").await.len(), WIDTH);
}
