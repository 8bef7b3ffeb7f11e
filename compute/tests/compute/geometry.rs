use arrow::array::{AsArray, BinaryArray, StringArray};
use firn_compute::geo::{self, Bounds, Matcher};
use firn_spec::sql::parse_filter;
use firn_spec::{Field, Filter, Names, Schema, Shape, SpatialRelation, SpatialTest, Type};

use super::{geography_type, geometry_type, parse_geometries};

/// Returns the coordinates of the lower bound, followed by those of the upper bound.
pub(super) fn compute_bounds(texts: &[&str], ty: &Type) -> Option<Vec<f64>> {
    let mut bounds = Bounds::new(ty);
    parse_geometries(texts, ty).as_binary_view().iter().flatten().for_each(|bytes| bounds.add_wkb(bytes));
    let (lower, upper) = bounds.to_manifest()?;
    Some([lower, upper].concat().as_chunks().0.iter().copied().map(f64::from_le_bytes).collect())
}

#[test]
fn wkt_dialects_are_parsed_and_written_as_iso() {
    for (text, expected) in [
        ("point(1 2)", "POINT (1 2)"),
        ("POINT (1 2 3)", "POINT Z (1 2 3)"),
        ("POINTM(1 2 3)", "POINT M (1 2 3)"),
        ("SRID=4326;MULTIPOINT (1 2, EMPTY, (3 4))", "MULTIPOINT ((1 2), EMPTY, (3 4))"),
        (
            "GEOMETRYCOLLECTION (POINT EMPTY, POINT Z (0.1 1e-9 -3))",
            "GEOMETRYCOLLECTION Z (POINT Z EMPTY, POINT Z (0.1 1e-9 -3))",
        ),
    ] {
        assert_eq!(geo::to_wkt(&parse_geometries(&[text], &geometry_type())).unwrap().value(0), expected);
    }
}

#[test]
fn invalid_wkt_is_rejected_with_its_row() {
    let deep = "GEOMETRYCOLLECTION (".repeat(100_000);
    for text in [
        "",
        "POINT (1)",
        "POINT (1 2) x",
        "POINT (1 2, 3 4)",
        "POINT Z (1 2)",
        "POINT (1e999 0)",
        "LINESTRING (1 2)",
        "LINESTRING (1 2, 3 4 5)",
        "POLYGON ((0 0, 1 0, 1 1, 0 1))",
        "CIRCLE (1 2)",
        "é",
        &deep,
    ] {
        let error =
            geo::from_wkt(&StringArray::from(vec!["POINT (0 0)", text]), &geometry_type()).unwrap_err();
        assert_eq!(error.row(), Some(1), "{error}");
    }
}

#[test]
fn extended_and_big_endian_wkb_becomes_iso() {
    let point = |srid: u32| {
        [[0, 0xa0, 0, 0, 1].as_slice(), &srid.to_be_bytes(), &[1f64, 2.0, 3.0].map(f64::to_be_bytes).concat()]
            .concat()
    };
    let read = |srid| geo::from_wkb(&BinaryArray::from_vec(vec![&point(srid)]), &geometry_type());
    assert_eq!(&read(4326).unwrap(), &parse_geometries(&["POINT Z (1 2 3)"], &geometry_type()));
    assert!(read(3857).unwrap_err().to_string().contains("SRID 3857"));
}

#[test]
fn corrupt_wkb_is_an_error_and_never_a_panic() {
    let text = "GEOMETRYCOLLECTION (MULTIPOINT (1 2), MULTIPOLYGON (((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 2 1, 2 2, 1 1))), LINESTRING (5 5, 6 6))";
    let valid = parse_geometries(&[text], &geometry_type());
    let mut rng = fastrand::Rng::with_seed(2);
    let mut rejected_count = 0;
    let window = Shape::Wkt("POLYGON ((-9 -9, 9 -9, 9 9, -9 9, -9 -9))".into());
    let relations = [SpatialRelation::Within, SpatialRelation::Contains, SpatialRelation::DWithin(1.0)];
    let matchers = [geometry_type(), geography_type()].map(|ty| {
        relations.map(|relation| Matcher::new(&SpatialTest::new(relation, window.clone()), &ty).unwrap())
    });
    for _ in 0..1500 {
        let mut bytes = valid.as_binary_view().value(0).to_vec();
        let index = rng.usize(..bytes.len());
        bytes[index] = rng.u8(..);
        let corrupted = BinaryArray::from_vec(vec![&bytes]);
        let is_wkb = geo::to_wkt(&corrupted).is_ok();
        assert!(matchers.iter().flatten().all(|matcher| matcher.evaluate(&corrupted).is_err() || is_wkb));
        rejected_count += usize::from(!is_wkb);
    }
    assert!(rejected_count > 100, "{rejected_count}");
}

#[test]
fn bounds_are_raw_doubles_that_skip_nan_and_empty_geometries() {
    let format_bounds = |texts| format!("{:?}", compute_bounds(texts, &geometry_type()));
    assert_eq!(
        format_bounds(&["POINT (170 1)", "POINT (-170 NaN)", "POLYGON EMPTY"]),
        "Some([-170.0, 1.0, 170.0, 1.0])"
    );
    assert_eq!(format_bounds(&["POINT M (1 2 3)"]), "Some([1.0, 2.0, NaN, 3.0, 1.0, 2.0, NaN, 3.0])");
    assert_eq!(format_bounds(&["POINT Z (1 2 3)", "POINT (0 0)"]), "Some([0.0, 0.0, 3.0, 1.0, 2.0, 3.0])");
    assert_eq!(format_bounds(&["POINT (1 NaN)"]), "None");
}

#[test]
fn spatial_filter_accepts_its_literal_on_either_side_and_checks_its_type() {
    let within = SpatialTest::new(SpatialRelation::Within, Shape::Wkt("POINT (1.0 -2.5)".into()));
    assert_eq!(
        parse_filter("st_contains(ST_Point(1, -2.5), g)").unwrap(),
        Filter::Spatial("g".into(), within)
    );
    let schema = Schema::new(vec![Field::optional(1, "g", geography_type())]);
    let binds = |literal| {
        parse_filter(&format!("ST_DWithin(g, {literal}, 5)")).unwrap().bind(&Names::new(&schema)).is_ok()
    };
    assert!(binds("'POINT (1 2)'") && binds("ST_GeogFromText('POINT (1 2)', 4326)"));
    assert!(!binds("ST_Point(1, 2, 4326)") && !binds("ST_GeogFromText('POINT (1 2)', 'EPSG:4269')"));
}

#[test]
fn a_ring_that_ends_at_negative_zero_is_closed() {
    let ring = parse_geometries(&["POLYGON ((0 0, 9 0, 9 9, 0 9, -0.0 0))"], &geometry_type());
    let window = Shape::Wkt("POLYGON ((-1 -1, 20 -1, 20 20, -1 20, -1 -1))".into());
    let within = Matcher::new(&SpatialTest::new(SpatialRelation::Within, window), &geometry_type()).unwrap();
    assert_eq!(within.evaluate(&ring).unwrap(), vec![true].into());
}
