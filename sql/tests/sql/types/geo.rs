use super::{assert_values, select_ids};
use crate::support::Warehouse;

#[tokio::test]
async fn geometries_are_made_printed_and_measured() {
    let cases = [
        ("ST_AsText(ST_Point(1.5, -2))", "POINT (1.5 -2)"),
        (
            "ST_AsText(ST_GeomFromWKB(ST_AsBinary(ST_GeomFromText('point zm(1 2 3 4)'))))",
            "POINT ZM (1 2 3 4)",
        ),
        ("ST_AsBinary(ST_Point(1, 2))", "0101000000000000000000f03f0000000000000040"),
        (
            "ST_AsGeoJSON('LINESTRING Z (1 2 3, 4 5 6)')",
            r#"{"type":"LineString","coordinates":[[1,2,3],[4,5,6]]}"#,
        ),
        ("ST_X(ST_Point(1, 2)) + ST_Y(ST_Point(1, 2))", "3.0"),
        ("ST_X('POINT EMPTY')", "NULL"),
        ("ST_Area(ST_MakeEnvelope(0, 0, 2, 3))", "6.0"),
        ("ST_Distance(ST_Point(0, 0), 'LINESTRING (3 4, 3 9)')", "5.0"),
        ("ST_Distance(ST_Point(0, 0), 'POLYGON EMPTY')", "NULL"),
        ("ST_Contains(ST_MakeEnvelope(0, 0, 2, 2), ST_Point(2, 1))", "false"),
        ("ST_Intersects(ST_MakeEnvelope(0, 0, 2, 2), ST_Point(2, 1))", "true"),
        ("ST_Intersects(null, ST_Point(2, 1))", "NULL"),
        ("'POINT (1 2)'::geography::string", "POINT (1 2)"),
        ("try_cast('POINT (1)' as geometry) is null", "true"),
        ("typeof(ST_GeomFromText('POINT (1 2)', 3857))", "GEOMETRY('EPSG:3857')"),
    ];
    assert_values(&Warehouse::from_script("").await, "", &cases).await;
}

#[tokio::test]
async fn geography_measures_are_geodesic() {
    let warehouse = Warehouse::from_script(
        "create table t (round geography, oblate geography('OGC:CRS84', 'karney')); insert into t values ('POINT (0 0)', 'POINT (0 0)')",
    )
    .await;
    // A quarter of a meridian on the mean sphere and on WGS 84, and an eighth of that sphere.
    let cases = [
        ("round(ST_Distance(round, ST_Point(0, 90)))", "10007557.0"),
        ("round(ST_Distance(oblate, ST_GeogFromText('POINT (0 90)')))", "10001966.0"),
        ("round(ST_Area(ST_GeogFromText('POLYGON ((0 0, 0 90, 90 0, 0 0))')) / 1e9)", "63758.0"),
        ("ST_Within(round, ST_MakeEnvelope(-1, -1, 1, 1, 4326))", "true"),
        ("ST_Within(round, ST_MakeEnvelope(1, -1, -1, 1))", "false"),
    ];
    assert_values(&warehouse, "from t", &cases).await;
    warehouse
        .assert_fails("select ST_Distance(oblate, 'LINESTRING (1 1, 2 2)') from t", "compares only points")
        .await;
    warehouse
        .assert_fails("select ST_Distance(round, ST_MakeEnvelope(1, 1, 2, 2)) from t", "give a POLYGON")
        .await;
    warehouse.assert_fails("insert into t (round) values ('POINT (48 200)')", "longitude").await;
}

#[tokio::test]
async fn a_geography_is_never_treated_as_a_geometry() {
    let warehouse = Warehouse::from_script("create table t (id int, g geography, gs array<geography>); insert into t values (1, 'POINT (0 0)', ['POINT (0 0)'])").await;
    for geometry in [
        "coalesce(g, g)",
        "case when id = 1 then g end",
        "gs[1]",
        "first_value(g) over ()",
        "(select g from t)",
        "coalesce(ST_Point(0, 0), g)",
        "case when id = 2 then ST_Point(5, 5) else g end",
    ] {
        match warehouse
            .try_query_rows(&format!("select round(ST_Distance({geometry}, ST_Point(1, 0))) from t"))
            .await
        {
            Ok(rows) => assert_eq!(rows, ["111195.0"], "{geometry}"),
            Err(error) => assert!(error.to_string().contains("cast "), "{geometry}: {error}"),
        }
    }
}

#[tokio::test]
async fn mixed_crs_is_rejected_and_literals_take_the_column_crs() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, web geometry('EPSG:3857'), plain geometry, earth geography);
        insert into t values (1, ST_Point(1, 2), ST_GeomFromText('POINT (1 2)', 4326), ST_Point(1, 2))",
    )
    .await;
    assert_eq!(
        select_ids(
            &warehouse,
            "ST_Intersects(web, ST_Point(1, 2)) and ST_Intersects(earth, plain::geography)"
        )
        .await,
        "1"
    );
    for query in [
        "select ST_Distance(web, plain) from t",
        "select id from t where ST_Intersects(web, ST_GeomFromText('POINT (1 2)', 4326))",
        "select id from t where ST_Intersects(web, ST_GeogFromText('POINT (1 2)'))",
        "select coalesce(web, plain) from t",
        "select case when id = 1 then web else plain end from t",
        "select [web, plain] from t",
        "select web::geometry from t",
        "insert into t (plain) select web from t",
        "insert into t (plain) values (ST_Point(1, 2, 3857))",
        "insert into t (plain) values ('SRID=3857;POINT (1 2)')",
        "insert into t (plain) select web from t union all select plain from t",
        "insert into t (plain) select plain from t union all select web from t",
        "update t set plain = web",
    ] {
        warehouse.assert_fails(query, "3857").await;
    }
    warehouse.assert_fails("select id from t where ST_Intersects(plain, earth)", "cannot mix").await;
}

#[tokio::test]
async fn bounds_cover_geodesic_arcs_and_the_poles() {
    let warehouse = Warehouse::from_script(
        "create table t (id int, g geography);
        insert into t values (1, 'LINESTRING (-60 50, 60 50)');
        insert into t values (2, 'POLYGON ((0 -80, -120 -80, 120 -80, 0 -80))');
        insert into t values (3, 'POINT EMPTY'), (4, null)",
    )
    .await;
    // The arc reaches atan(tan 50° / cos 60°), which is 67.24°.
    assert_eq!(select_ids(&warehouse, "ST_Intersects(g, ST_MakeEnvelope(-1, 67.2, 1, 70))").await, "1");
    assert_eq!(select_ids(&warehouse, "ST_Intersects(g, ST_MakeEnvelope(-1, 67.3, 1, 70))").await, "");
    assert_eq!(select_ids(&warehouse, "ST_Intersects(g, ST_MakeEnvelope(-1, 49, 1, 51))").await, "");
    assert_eq!(select_ids(&warehouse, "ST_Contains(g, ST_Point(33, -89.9))").await, "2");
    assert_eq!(select_ids(&warehouse, "not ST_Intersects(g, ST_Point(0, -90))").await, "1 3");
}

#[tokio::test]
async fn two_tables_join_on_a_spatial_predicate() {
    let warehouse = Warehouse::from_script(
        "create table zones (name string, g geography); create table t (id int, g geography);
        insert into zones values ('fiji', 'POLYGON ((175 -20, -175 -20, -175 -15, 175 -15, 175 -20))');
        insert into t values (1, 'POINT (-179 -17)'), (2, 'POINT (0 -17)'), (3, 'LINESTRING (178 -17, -178 -17)')",
    )
    .await;
    assert_eq!(
        warehouse.query_text("select id from t join zones on ST_Contains(zones.g, t.g) order by id").await,
        "1; 3"
    );
}

#[tokio::test]
async fn a_geometry_keeps_its_type_in_a_constructed_list_or_struct() {
    let warehouse = Warehouse::from_script(
        "create table k (a geometry('EPSG:3857'), c geography); insert into k values ('POINT (5 4)', 'POINT (179 0)');
        create table built as select [a] as l, named_struct('x', c) as s, {'y': a} as d from k;
        create table plain (l array<geometry>, v variant)",
    )
    .await;
    assert_eq!(warehouse.query_text("select typeof(l) from built").await, "ARRAY<GEOMETRY('EPSG:3857')>");
    assert_eq!(warehouse.query_text("select typeof(s) from built").await, "STRUCT<x: GEOGRAPHY>");
    assert_eq!(warehouse.query_text("select ST_X(l[1]) + ST_X(s.x) + ST_Y(d.y) from built").await, "188.0");
    warehouse.assert_fails("insert into plain (l) select [a] from k", "EPSG:3857").await;
    warehouse.assert_fails("insert into plain (v) select named_struct('g', a) from k", "variant").await;
}
