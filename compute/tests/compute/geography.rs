use firn_compute::geo::{self, Matcher};
use firn_spec::{Crs, EdgeAlgorithm, Shape, SpatialRelation, SpatialTest, Type};
use geographiclib_rs::{DirectGeodesic, Geodesic, InverseGeodesic};

use super::geometry::compute_bounds;
use super::{geography_type, parse_geometries};

fn evaluate_relation(wkt: &str, relation: SpatialRelation, literal: &str) -> bool {
    let matcher =
        Matcher::new(&SpatialTest::new(relation, Shape::Wkt(literal.into())), &geography_type()).unwrap();
    matcher.evaluate(&parse_geometries(&[wkt], &geography_type())).unwrap().value(0)
}

/// Returns a random edge of at most a third of the circumference as WKT, and 65 points along its geodesic.
fn generate_edge(ellipsoid: &Geodesic, rng: &mut fastrand::Rng) -> (String, Vec<[f64; 2]>) {
    let x = rng.f64() * 360.0 - 180.0;
    let y = rng.f64() * 178.0 - 89.0;
    let azimuth = rng.f64() * 360.0;
    let length = 13e6 * rng.f64().powi(4);
    let interpolate = |step| {
        let (latitude, longitude): (f64, f64) =
            ellipsoid.direct(y, x, azimuth, length * f64::from(step) / 64.0);
        [longitude, latitude]
    };
    let points: Vec<_> = (0..=64).map(interpolate).collect();
    (format!("LINESTRING ({} {}, {} {})", points[0][0], points[0][1], points[64][0], points[64][1]), points)
}

#[test]
fn bounds_cover_every_point_of_an_edge() {
    let mut rng = fastrand::Rng::with_seed(4);
    for (edges, ellipsoid) in [
        (EdgeAlgorithm::Spherical, Geodesic::new(6_371_008.8, 0.0)),
        (EdgeAlgorithm::Karney, Geodesic::wgs84()),
    ] {
        let mut bounded_count = 0;
        for _ in 0..300 {
            let (line, points) = generate_edge(&ellipsoid, &mut rng);
            let Some(&[west, south, east, north]) =
                compute_bounds(&[&line], &Type::Geography(Crs::default(), edges)).as_deref()
            else {
                continue;
            };
            let has_longitude =
                |x| if west <= east { west <= x && x <= east } else { west <= x || x <= east };
            assert!(points.iter().all(|&[x, y]| has_longitude(x) && south <= y && y <= north), "{line}");
            bounded_count += 1;
        }
        assert!(bounded_count > 290, "{bounded_count}");
    }
}

#[test]
fn distance_to_an_edge_is_the_distance_to_its_nearest_point() {
    let sphere = Geodesic::new(6_371_008.8, 0.0);
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let (line, points) = generate_edge(&sphere, &mut rng);
        let x = rng.f64() * 360.0 - 180.0;
        let y = rng.f64() * 180.0 - 90.0;
        let distance_between = |a: [f64; 2], b: [f64; 2]| -> f64 { sphere.inverse(a[1], a[0], b[1], b[0]) };
        let nearest =
            points.iter().map(|point| distance_between(*point, [x, y])).fold(f64::INFINITY, f64::min);
        let point_wkt = format!("POINT ({x} {y})");
        let actual = geo::distance(
            &parse_geometries(&[&line], &geography_type()),
            &parse_geometries(&[&point_wkt], &geography_type()),
            &geography_type(),
        )
        .unwrap()
        .value(0);
        assert!(
            actual <= nearest + 1e-3 && actual >= nearest - distance_between(points[0], points[1]),
            "{line} {point_wkt}"
        );
        assert!(
            evaluate_relation(&point_wkt, SpatialRelation::DWithin(nearest + 0.01), &line),
            "{line} {point_wkt}"
        );
    }
}

#[test]
fn bounds_use_the_shorter_longitude_range_and_are_omitted_when_ambiguous() {
    assert_eq!(
        compute_bounds(&["POINT (170 1)", "POINT (-170 2)"], &geography_type()).unwrap(),
        [170.0, 1.0, -170.0, 2.0]
    );
    assert_eq!(
        compute_bounds(&["POINT (170 0)", "LINESTRING (-170 0, 0 0, 160 0)"], &geography_type()).unwrap(),
        [-170.0, 0.0, 170.0, 0.0]
    );
    assert_eq!(
        compute_bounds(&["POLYGON ((0 80, 120 80, -120 80, 0 80))"], &geography_type()).unwrap(),
        [-180.0, 80.0, 180.0, 90.0]
    );
    assert_eq!(compute_bounds(&["POLYGON ((0 0, 0 1, 1 0, 0 0))"], &geography_type()), None);
    assert_eq!(compute_bounds(&["POINT (1 1)", "LINESTRING (0 0, 180 0)"], &geography_type()), None);
}

#[test]
fn polygon_is_the_smaller_side_of_its_ring_minus_its_holes() {
    for outer in
        ["170 -10, -170 -10, -170 10, 170 10, 170 -10", "170 -10, 170 10, -170 10, -170 -10, 170 -10"]
    {
        let polygon = format!("POLYGON (({outer}), (179 -1, -179 -1, -179 1, 179 1, 179 -1))");
        let contains = |wkt| evaluate_relation(&polygon, SpatialRelation::Contains, wkt);
        assert!(
            contains("POINT (175 0)")
                && contains("POINT (180 10.1)")
                && contains("LINESTRING (175 5, -175 5)")
        );
        assert!(
            !contains("POINT (180 0)")
                && !contains("POINT (-5 0)")
                && !contains("LINESTRING (175 0, -175 0)")
        );
        assert!(
            !contains("POINT (170 0)")
                && evaluate_relation(&polygon, SpatialRelation::Intersects, "POINT (170 0)")
        );
    }
    let small_polygon = "POLYGON ((10 50, 10.00001 50, 10.00001 50.00001, 10 50.00001, 10 50))";
    assert!(evaluate_relation("POINT (10.000005 50.000005)", SpatialRelation::Within, small_polygon));
    assert!(!evaluate_relation("POINT (10.000011 50.000005)", SpatialRelation::Intersects, small_polygon));
}

#[test]
fn equivalent_coordinates_at_the_antimeridian_and_poles_intersect() {
    assert!(evaluate_relation("POINT (180 5)", SpatialRelation::Intersects, "POINT (-180 5)"));
    assert!(evaluate_relation("POINT (10 90)", SpatialRelation::Intersects, "POINT (-100 90)"));
    assert!(evaluate_relation(
        "LINESTRING (179 -1, -179 1)",
        SpatialRelation::Intersects,
        "LINESTRING (179 1, -179 -1)"
    ));
    assert!(!evaluate_relation(
        "LINESTRING (179 -1, -179 1)",
        SpatialRelation::Intersects,
        "LINESTRING (-1 1, 1 -1)"
    ));
}
