use super::select_ids;
use crate::support::Warehouse;

#[tokio::test]
async fn nanoseconds_go_through_every_transform() {
    for transform in ["c", "years(c)", "months(c)", "days(c)", "hours(c)", "bucket(16, c)"] {
        let warehouse = Warehouse::from_script(&format!(
            "create table t (id int, c timestamp(9)) partitioned by ({transform});
            insert into t values (1, '1969-12-31 23:59:59.999999999'), (2, '1970-01-01 00:00:00'), (3, '1970-01-01 00:00:00.0000001')"
        ))
        .await;
        assert_eq!(select_ids(&warehouse, "c = '1969-12-31 23:59:59.999999999'").await, "1", "{transform}");
        assert_eq!(select_ids(&warehouse, "c < '1970-01-01'").await, "1", "{transform}");
        assert_eq!(select_ids(&warehouse, "c >= '1970-01-01 00:00:00.000000100'").await, "3", "{transform}");
    }
}

#[tokio::test]
async fn nanoseconds_are_neither_truncated_nor_wrapped() {
    let warehouse = Warehouse::from_script("create table t (id int, c timestamp_ns, micros timestamp); insert into t values (1, '2024-01-01 00:00:00.000000001', null)").await;
    warehouse.assert_fails("insert into t (c) values ('2262-04-12')", "out of range").await;
    warehouse
        .assert_fails("insert into t (c) values (timestamp '1677-09-20 00:00:00')", "out of range")
        .await;
    warehouse.assert_fails("update t set micros = c", "micros").await;
    assert_eq!(select_ids(&warehouse, "c < timestamp '9999-01-01 00:00:00'").await, "1");
}

#[tokio::test]
async fn defaults_keep_their_nanoseconds_at_any_depth() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, s struct<a: int>) tblproperties ('format-version' = '3');
        insert into t values (1, named_struct('a', 1)), (2, null);
        alter table t add column s.at timestamp_ns default '1969-12-31 23:59:59.000000001';
        alter table t alter column s.at set default '2024-01-01 00:00:00.000000002';
        insert into t values (3, named_struct('a', 3))",
    )
    .await;
    assert_eq!(
        warehouse.query_text("select s.at from t order by id").await,
        "1969-12-31T23:59:59.000000001; NULL; 2024-01-01T00:00:00.000000002"
    );
    assert_eq!(select_ids(&warehouse, "s.at = '1969-12-31 23:59:59.000000001'").await, "1");
}

#[tokio::test]
async fn unknown_is_null_at_any_depth_until_it_is_given_a_type() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, u unknown, s struct<a: int, u: unknown>, xs array<struct<a: int, u: unknown>>);
        insert into t values (1, null, named_struct('a', 1), [named_struct('a', 1)])",
    )
    .await;
    assert_eq!(
        warehouse.query_text("select * from t where u is null").await,
        "1|NULL|{a: 1, u: NULL}|[{a: 1, u: NULL}]"
    );
    warehouse.assert_fails("insert into t (u) values (1)", "unknown").await;
    warehouse
        .run_script("alter table t alter column u type variant; insert into t (id, u) values (2, '[2]')")
        .await;
    assert_eq!(warehouse.query_text("select u:[0]::int from t order by id").await, "NULL; 2");
}

#[tokio::test]
async fn a_version_2_table_takes_the_new_types_only_once_upgraded() {
    let warehouse = Warehouse::from_script("create table t (id int); insert into t values (1), (2)").await;
    for ty in ["variant", "geometry", "array<geography>", "timestamp_ns", "timestamptz_ns", "unknown"] {
        warehouse.assert_fails(&format!("alter table t add column c {ty}"), "'format-version'='3'").await;
    }
    warehouse
        .run_script(
            "alter table t set tblproperties ('format-version' = '3'); alter table t add column c variant",
        )
        .await;
    warehouse.run_script("insert into t values (3, '3')").await;
    assert_eq!(warehouse.query_text("select count(distinct _row_id) from t").await, "3");
}

#[tokio::test]
async fn a_row_keeps_its_id_through_an_update() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, v variant); insert into t values (1, '1'), (2, '2'); insert into t values (3, '3');
        update t set v = parse_json('20') where id = 2",
    )
    .await;
    let lineage = "select _row_id, _last_updated_sequence_number, v::int from t order by id";
    assert_eq!(warehouse.query_text(lineage).await, "0|1|1; 1|3|20; 2|2|3");
    assert_eq!(select_ids(&warehouse, "_row_id = 1").await, "2");
}
