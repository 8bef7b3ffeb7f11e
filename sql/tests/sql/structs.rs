//! Struct fields are matched by name, and none is dropped.

use crate::support::Warehouse;

const RENAMED: &str = "
    create table t (id int, s struct<x: int, y: int>, l array<struct<x: int, y: int>>);
    insert into t values (1, row(1, 2), [row(3, 4)]);
    alter table t create tag old;
    alter table t rename column s.x to z;
    alter table t rename column l.element.x to z";

#[tokio::test]
async fn a_field_that_the_other_struct_lacks_is_an_error() {
    let warehouse = Warehouse::from_script(RENAMED).await;
    for statement in [
        "select s from t union all select s from t version as of 'old'",
        "select l from t union all select l from t version as of 'old'",
        "select {'in': s} from t union select {'in': s} from t version as of 'old'",
        "select s from t except select s from t version as of 'old'",
        "select a.id from t a join t.tag_old b on a.s = b.s",
        "select id from t where s = {'x': 1, 'y': 2}",
        "select id from t where s in (select s from t version as of 'old')",
        "select lag(s, 1, {'x': 1, 'y': 2}) over (order by id) from t",
        "select case when id = 1 then map {'k': s} else map {'k': {'x': 1, 'y': 2}} end from t",
        "update t set s = case when id = 1 then {'x': 9, 'y': 5} else s end",
        "insert into t select * from t union all select * from t version as of 'old'",
        "create table u as select s from t union all select s from t version as of 'old'",
    ] {
        let error = warehouse.expect_error(statement).await;
        let names_column =
            ["x", "z"].iter().any(|name| error.contains(&format!("field {name} would be lost")));
        assert!(names_column && error.contains("the same names"), "{statement}: {error}");
    }
    warehouse.assert_fails("select id from t where s = row(1, 2)", "matched by name").await;
    warehouse.assert_fails("select cast(s as row(a int, y int)) from t", "the new type has no field z").await;
    assert_eq!(warehouse.query_text("select s from t").await, "{z: 1, y: 2}");
}

#[tokio::test]
async fn struct_fields_match_by_name_in_any_order() {
    let warehouse = Warehouse::from_script(RENAMED).await;
    let both = "select s from t union all select {'y': s.y, 'z': s.x} from t version as of 'old'";
    assert_eq!(warehouse.query_text(&format!("select s.z, s.y from ({both})")).await, "1|2; 1|2");
    warehouse.run_script("update t set s = case when id = 1 then {'y': 5, 'z': 9} else s end").await;
    assert_eq!(warehouse.query_text("select s from t").await, "{z: 9, y: 5}");
}
