use super::select_ids;
use crate::support::Warehouse;

/// Four runs of 1,000 rows with ascending `id`: a file each, or a row group each in one file.
async fn create_table(ty: &str, value: &str, as_files: bool) -> Warehouse {
    let create =
        format!("create table t (id int, c {ty}) tblproperties ('write.parquet.row-group-limit' = '1000')");
    let warehouse = Warehouse::from_script(&create).await;
    for (start, end) in
        if as_files { vec![(0, 1000), (1000, 2000), (2000, 3000), (3000, 4000)] } else { vec![(0, 4000)] }
    {
        warehouse.run_script(&format!("insert into t select id, {value} from (select value as id from range({start}, {end})) order by id")).await;
    }
    warehouse
}

/// Asserts that each condition finds these rows, in one file of four and in one row group of four.
async fn assert_prunes(ty: &str, value: &str, cases: &[(&str, &str)]) {
    for as_files in [true, false] {
        let warehouse = create_table(ty, value, as_files).await;
        for (condition, expected) in cases {
            assert_eq!(select_ids(&warehouse, condition).await, *expected, "{condition}");
            let totals = warehouse.query_metrics(&format!("select id from t where {condition}")).await;
            let found = if as_files {
                (totals.files_read, totals.files_skipped)
            } else {
                (totals.row_groups_read, totals.row_groups_skipped)
            };
            assert_eq!(found, (1, 3), "{condition}: {totals:?}");
        }
    }
}

const EVENT: &str = r#"'{"n": ' || case when id % 10 = 0 then 'null' else id::string end || ', "price": ' || id || '.25, "o": {"name": "k' || (1000 + id) || '"}}'"#;

#[tokio::test]
async fn a_variant_path_prunes_files_and_row_groups() {
    let cases = [
        ("c:n::bigint = 1501", "1501"),
        ("c:n::int in (1, 2)", "1 2"),
        ("c:price::double > 3998.5", "3999"),
        ("try_variant_get(c, '$.price', 'decimal(9,3)') = 2000.25", "2000"),
        // These casts round, so a match lies outside the stored bounds of its file.
        ("c:price::int = 1000", "1000"),
        ("c:price::bigint > 3998", "3999"),
        ("c:price::decimal(9,0) = 2000", "2000"),
        ("c:price::decimal(9,1) = 999.3", "999"),
        ("c:o.name::string = 'k3500'", "2500"),
    ];
    assert_prunes("variant", EVENT, &cases).await;
}

#[tokio::test]
async fn selecting_a_path_reads_only_its_leaves() {
    let warehouse = create_table("variant", EVENT, false).await;
    let bytes =
        async |column| warehouse.query_metrics(&format!("select {column} from t")).await.bytes_skipped;
    let whole = bytes("c").await;
    let one = bytes("c:n::int").await;
    let two = bytes("c:n::int, c:o.name::string").await;
    assert!(whole < two && two < one, "{whole} {two} {one}");
}

#[tokio::test]
async fn a_mixed_type_path_is_not_pruned_by_its_shredded_type() {
    let value = r#"case when id = 7 then '{"n": "9000"}' when id = 1007 then '{"n": 9e3}' else '{"n": ' || id || '}' end"#;
    for as_files in [true, false] {
        let warehouse = create_table("variant", value, as_files).await;
        assert_eq!(select_ids(&warehouse, "c:n::int = 9000").await, "7 1007");
        assert_eq!(
            warehouse.query_metrics("select id from t where c:n::int = 9000").await.row_groups_read,
            2
        );
    }
}

#[tokio::test]
async fn each_spatial_predicate_prunes_geometries() {
    let cases = [
        ("ST_Intersects(c, ST_MakeEnvelope(1500.2, 0, 1501.2, 1))", "1500 1501"),
        ("ST_Contains(c, ST_Point(2000.25, 0.5))", "2000"),
        ("ST_Within(c, ST_GeomFromText('POLYGON ((9 -1, 11.9 -1, 11.9 2, 9 2, 9 -1))'))", "9 10 11"),
        ("ST_Contains(ST_MakeEnvelope(3500, -1, 3501, 2), c)", "3500"),
        ("ST_DWithin(c, ST_Point(-3, 5), 5)", "0"),
    ];
    assert_prunes("geometry", "ST_MakeEnvelope(id, 0, id + 0.5, 1)", &cases).await;
}

#[tokio::test]
async fn geographies_are_pruned_across_the_antimeridian() {
    // A hundredth of a degree a row, eastwards from 165: the second run crosses at row 1500.
    let longitude = "case when id <= 1500 then 165 + id * 0.01 else id * 0.01 - 195 end";
    let cases = [
        ("ST_Intersects(c, ST_MakeEnvelope(179.99, -1, -179.99, 1))", "1499 1500 1501"),
        ("ST_DWithin(c, ST_GeogFromText('POINT (-180 0)'), 1200)", "1499 1500 1501"),
        ("ST_Within(c, 'POLYGON ((169.995 -1, 170.005 -1, 170.005 1, 169.995 1, 169.995 -1))')", "500"),
        ("ST_Intersects(c, ST_Point(-160, 0))", "3500"),
    ];
    assert_prunes("geography", &format!("ST_Point({longitude}, 0)"), &cases).await;
}

#[tokio::test]
async fn one_nanosecond_prunes_before_1970_too() {
    let value = "'1969-12-31 23:59:59.99999' || (1000 + id)";
    let cases = [
        ("c = '1969-12-31 23:59:59.999992000'", "1000"),
        ("c > timestamp '1969-12-31 23:59:59.999994998'", "3999"),
    ];
    assert_prunes("timestamp_ns", value, &cases).await;
    assert_prunes("timestamptz_ns", value, &cases).await;
}
