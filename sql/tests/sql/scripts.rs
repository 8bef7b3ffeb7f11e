//! Script splitting, and the `user_events` example.

use firn_sql::{is_complete, split_statements};

use crate::support::Warehouse;

const EXAMPLE_SCRIPT: &str = include_str!("../../../examples/user_events.sql");

#[tokio::test]
async fn the_example_runs_twice_and_reads_old_and_new_rows_with_one_schema() {
    let warehouse = Warehouse::from_script(EXAMPLE_SCRIPT).await;
    warehouse.run_script(EXAMPLE_SCRIPT).await;
    assert_eq!(
        warehouse.query_column_names("select * from user_events").await,
        ["event_id", "action_category", "user_id", "device_type", "user_preferences"]
    );
    assert_eq!(
        warehouse.query_rows("select * from user_events where event_id in (1, 5, 6) order by 1").await,
        [
            "1|login|101|NULL|NULL",
            "5|signup|5000000000|tablet|NULL",
            "6|settings|104|desktop|{email_notifications: true, color_theme: dark, mobile_notifications: NULL, \
             language_preference: NULL}",
        ]
    );
    let dropped = "select browser_version from user_events version as of 'before_cleanup' where event_id = 3";
    assert_eq!(warehouse.query_text(dropped).await, "Safari 17");
    warehouse.assert_fails("select event_type from user_events", "renamed to action_category").await;
}

#[test]
fn a_semicolon_in_quotes_or_a_comment_ends_no_statement() {
    let script = "-- één; twee\nselect ';', \"a;b\" /* ; */ from t; -- after\n\n ; select 'é';  select 2";
    let statements = split_statements(script).unwrap();
    let texts: Vec<_> = statements.iter().map(|statement| statement.text.as_str()).collect();
    assert_eq!(texts, ["select ';', \"a;b\" /* ; */ from t", "select 'é'", "select 2"]);
    assert_eq!((statements[2].line, statements[2].column), (4, 17));
    assert_eq!(&script[statements[2].offset..], "select 2");
    assert_eq!(statements[0].comments, ["-- één; twee"]);
}

#[test]
fn text_is_complete_only_after_a_semicolon_outside_quotes() {
    assert!(is_complete("select 1; -- done\n"));
    assert!(!is_complete("select ';"));
    assert!(!is_complete("select 1 -- ;"));
}

#[tokio::test]
async fn an_error_reports_its_position_in_the_script() {
    let warehouse = Warehouse::from_script("create table t (a int)").await;
    let script =
        "select 1;\nselect 2; select b from t;\nalter table t\n  add colums (c int);\nselect a fromm t";
    let mut errors = Vec::new();
    for statement in &split_statements(script).unwrap()[2..] {
        errors.push(warehouse.session.run(statement).await.unwrap_err());
    }
    let positions: Vec<_> = errors.iter().map(firn_sql::Error::position).collect();
    assert_eq!(positions, [Some((2, 18)), Some((4, 7)), Some((5, 10))]);
    assert!(errors[1].to_string().contains("did you mean COLUMNS"), "{}", errors[1]);
    assert!(errors[2].to_string().contains("did you mean FROM"), "{}", errors[2]);
}

#[test]
fn a_long_script_is_split_like_a_short_one() {
    let one = "-- a, b; c\nselect 'é, ;', /* , ; */ \"x;,\"\n  from t; ";
    let statements = split_statements(&one.repeat(3000)).unwrap();
    assert_eq!(statements.len(), 3000);
    for (index, statement) in statements.iter().enumerate() {
        assert_eq!(statement.text, "select 'é, ;', /* , ; */ \"x;,\"\n  from t");
        assert_eq!(
            (statement.line, statement.column, statement.offset),
            (2 * index as u64 + 2, 1, index * one.len() + 11)
        );
    }
    let unclosed = split_statements(&(one.repeat(3000) + "select 'a, b")).unwrap_err();
    assert_eq!(unclosed.position(), Some((6001, 18)));
}

#[tokio::test]
async fn nothing_in_a_comment_is_run() {
    let warehouse = Warehouse::from_script("create table t (a int)").await;
    assert_eq!(warehouse.query_text("select 1 /*! + 1 */ /* /* nested */ + 1 */ /*+ + 1 */").await, "1");
}
