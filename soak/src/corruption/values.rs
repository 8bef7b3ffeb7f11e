//! Mutation fuzzing of variant, JSON, WKB and WKT values. Each input must either be rejected, or be accepted by every
//! function and survive a round trip.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, StringArray, StructArray};
use fastrand::Rng;
use firn_reader::{geo, variant};
use firn_spec::sql::parse_type;
use firn_spec::{EdgeAlgorithm, GeoBox, Shape, SpatialRelation, SpatialTest, Type, VariantAccess};

const JSON: [&str; 3] = [
    r#"{"a": [1, -2.50, {"b": "té\u00e9\n", "c": [null, 1e9, true]}], "d": 99999999999999999999, "": {}}"#,
    r#"[{"b": 300, "a": 70000}, [], 5000000000.5, "2024-01-31T00:00:00", 0.1234567890123456789012]"#,
    r#"{"a": {"a": {"a": "a string that is longer than the sixty-three bytes of a short one"}}}"#,
];

const WKT: [&str; 6] = [
    "SRID=4326;POINT ZM (1 2 3 4)",
    "LINESTRING (170 10, -170 80.5, 0 -1e1)",
    "POLYGON ((0 0, 9 0, 9 9, 0 9, 0 0), (1 1, 1 2, 2 2, 1 1))",
    "MULTIPOINT Z (1 2 3, (4 5 6), EMPTY)",
    "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0)), EMPTY, ((5 5, 6 5, 6 6, 5 5)))",
    "GEOMETRYCOLLECTION (POINT EMPTY, MULTILINESTRING ((0 0, 1 1), (2 2, 3 1)), GEOMETRYCOLLECTION (POINT (2 3)))",
];

pub(super) fn check_mutated_values(count: usize, rng: &mut Rng, failures: &mut Vec<String>) -> String {
    let text = |text: &&str| text.as_bytes().to_vec();
    let encoded = variant::from_json(&StringArray::from(JSON.to_vec())).unwrap();
    let part = |column: usize, row| encoded.as_struct().column(column).as_binary_view().value(row);
    let variants =
        (0..JSON.len()).map(|row| [&[part(0, row).len() as u8], part(0, row), part(1, row)].concat());
    let geometries = geo::from_wkt(&StringArray::from(WKT.to_vec()), &geo_types()[0]).unwrap();
    type Parser = (&'static str, Vec<Vec<u8>>, fn(&[u8]) -> Option<()>);
    let parsers: [Parser; 4] = [
        ("variants", variants.collect(), check_variant),
        ("JSON", JSON.iter().map(text).collect(), check_json),
        ("WKB", geometries.as_binary_view().iter().flatten().map(Vec::from).collect(), check_wkb),
        ("WKT", WKT.iter().map(text).collect(), check_wkt),
    ];
    let accepted = parsers.map(|(name, mut corpus, parse)| {
        let seed_count = corpus.len();
        let mut accepted = 0;
        for _ in 0..count {
            let input = mutate_input(&corpus, rng);
            let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input)));
            if outcome.is_err() {
                failures.push(format!("{name} input caused a panic: {}", input.escape_ascii()));
            }
            if outcome.is_ok_and(|read| read.is_some()) {
                // Accepted inputs join the corpus and are mutated further.
                corpus.push(input);
                accepted += 1;
                if corpus.len() > 3 * seed_count {
                    corpus.swap_remove(rng.usize(seed_count..corpus.len()));
                }
            }
        }
        assert!(count / 100 < accepted && accepted < count, "{accepted} of {count} {name} are accepted");
        format!("{accepted} {name}")
    });
    format!(
        "of {count} mutated values for each parser, these were accepted and passed the round trip: {}",
        accepted.join(", ")
    )
}

fn mutate_input(corpus: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = corpus[rng.usize(..corpus.len())].clone();
    let other = &corpus[rng.usize(..corpus.len())];
    let index = rng.usize(..bytes.len());
    let source_index = rng.usize(..other.len());
    let fragment = &other[source_index..other.len().min(source_index + rng.usize(1..12))];
    let special_float =
        [f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, 5e-324, 1e200, 180.0, -180.0, 90.0, -90.0, -0.0];
    let special_float = rng.choice(special_float).unwrap();
    match rng.u8(..8) {
        0 => bytes.truncate(index),
        1 => bytes[index] = rng.u8(..),
        2 => drop(bytes.splice(index..index, fragment.iter().copied())),
        3 => drop(bytes.drain(index..bytes.len().min(index + fragment.len()))),
        4 => bytes[index..].iter_mut().zip(fragment).for_each(|(byte, new)| *byte = *new),
        5 if bytes.is_ascii() => drop(bytes.splice(index..=index, format!("{special_float:?}").bytes())),
        5 => bytes[index..].iter_mut().zip(special_float.to_le_bytes()).for_each(|(byte, new)| *byte = new),
        _ => bytes[index] ^= 1 << rng.u8(..8),
    }
    bytes
}

fn to_binary_array(bytes: &[u8]) -> ArrayRef {
    Arc::new(BinaryViewArray::from(vec![bytes]))
}

fn check_json(bytes: &[u8]) -> Option<()> {
    let text = str::from_utf8(bytes).ok()?;
    let parsed = variant::from_json(&StringArray::from(vec![text])).ok()?;
    let json = |text| serde_json::from_str::<serde_json::Value>(text).expect("serde_json accepts it too");
    let written = variant::to_json(&parsed).unwrap();

    assert!(is_json_equal(&json(text), &json(written.value(0))));
    assert_valid_variant(&parsed);
    Some(())
}

/// Compares numbers by value, because 1.0 is written as 1.
fn is_json_equal(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (a, b) {
        (Array(a), Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_json_equal(a, b)),
        (Object(a), Object(b)) => a.len() == b.len() && a.iter().all(|(key, a)| is_json_equal(a, &b[key])),
        (Number(a), Number(b)) => a.as_f64() == b.as_f64(),
        _ => a == b,
    }
}

/// `bytes` is the metadata length (one byte), the metadata and the value. Returns `None` if Firn rejects the variant.
fn check_variant(bytes: &[u8]) -> Option<()> {
    let (length, rest) = bytes.split_first()?;
    let (metadata, value) = rest.split_at_checked((*length).into())?;
    let raw = StructArray::try_from(vec![
        ("metadata", to_binary_array(metadata)),
        ("value", to_binary_array(value)),
    ])
    .unwrap();
    let casts = ["STRING", "DOUBLE", "DECIMAL(9, 2)", "TIMESTAMP_NS", "ARRAY<INT>", "MAP<STRING, VARIANT>"];
    let mut all_reads_succeeded = variant::get_type_names(&raw).is_ok();
    for (path, ty) in ["$", "$.a[1]", "$.d", "$[3]", "$.a", "$[0]"].into_iter().zip(casts) {
        let access =
            VariantAccess { path: path.parse().unwrap(), ty: parse_type(ty).unwrap(), lenient: true };
        all_reads_succeeded &= variant::get(&raw, &access).is_ok();
    }
    let written = variant::to_json(&raw);
    let normalized = variant::normalize(&raw).ok()?;
    assert!(all_reads_succeeded);
    let json = |text| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(json(written.unwrap().value(0)), json(variant::to_json(&normalized).unwrap().value(0)));
    assert_valid_variant(&normalized);
    Some(())
}

/// Asserts that the parquet-variant crate accepts a variant that Firn would write, except for dates outside the range
/// of that crate.
fn assert_valid_variant(normalized: &ArrayRef) {
    let [metadata, value] =
        [0, 1].map(|column| normalized.as_struct().column(column).as_binary_view().value(0));
    if let Err(error) = parquet_variant::Variant::try_new(metadata, value) {
        assert!(error.to_string().contains("Cast error"), "{error}");
    }
}

fn geo_types() -> [Type; 3] {
    let geography = |edges| Type::Geography(Default::default(), edges);
    [
        Type::Geometry(Default::default()),
        geography(EdgeAlgorithm::Spherical),
        geography(EdgeAlgorithm::Karney),
    ]
}

fn check_wkt(bytes: &[u8]) -> Option<()> {
    let read = |text| geo::from_wkt(&StringArray::from(vec![text]), &geo_types()[0]);
    let geometry = read(str::from_utf8(bytes).ok()?).ok()?;
    let written = geo::to_wkt(&geometry).unwrap();
    assert_eq!(geo::to_wkt(&read(written.value(0)).unwrap()).unwrap(), written);
    check_wkb(geometry.as_binary_view().value(0)).expect("parsed WKT is valid WKB");
    Some(())
}

fn check_wkb(bytes: &[u8]) -> Option<()> {
    // A scan passes file contents to these functions without validation.
    let geometry = to_binary_array(bytes);
    let square = Shape::Wkt("POLYGON ((-1 -1, 20 -1, 20 20, -1 20, -1 -1))".into());
    let area = Shape::Envelope(GeoBox { xmin: 0.0, ymin: 0.0, xmax: 5.0, ymax: 5.0 });
    for ty in geo_types() {
        let mut bounds = geo::Bounds::new(&ty);
        bounds.add_wkb(bytes);
        let extent = bounds.to_manifest().and_then(|(lower, upper)| GeoBox::from_bounds(&lower, &upper, &ty));
        use SpatialRelation::*;
        for (relation, literal) in
            [(Intersects, &area), (Within, &square), (Contains, &square), (DWithin(3.0), &square)]
        {
            let Ok(matcher) = geo::Matcher::new(&SpatialTest::new(relation, literal.clone()), &ty) else {
                continue;
            };
            let matches = matcher.evaluate(&geometry).is_ok_and(|mask| mask.true_count() == 1);
            if let (true, Shape::Envelope(area), Some(extent), Type::Geometry(_)) =
                (matches, literal, extent, &ty)
            {
                assert!(extent.intersects(area), "the bounds would prune a matching geometry");
            }
        }
        let _ = (geo::area(&geometry, &ty), geo::distance(&geometry, &geometry, &ty));
    }
    if let Ok(json) = geo::to_geojson(&geometry) {
        serde_json::from_str::<serde_json::Value>(json.value(0)).unwrap();
    }
    let normalized = geo::from_wkb(&geometry, &geo_types()[0]).ok()?;
    assert_eq!(geo::to_wkt(&normalized).unwrap(), geo::to_wkt(&geometry).unwrap());
    Some(())
}
