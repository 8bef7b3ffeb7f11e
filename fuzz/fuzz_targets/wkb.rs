//! WKB: an accepted geometry or geography has bounds and measures, and survives a round trip through WKT.
#![no_main]

use firn_compute::arrow::array::{AsArray, BinaryArray, StringArray};
use firn_compute::geo;
use firn_fuzz::{accepted, write_seed_corpus};
use firn_spec::Type;

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(build_seeds()), |bytes: &[u8]| {
    for ty in [Type::Geometry(Default::default()), Type::Geography(Default::default(), Default::default())] {
        let mut bounds = geo::Bounds::new(&ty);
        bounds.add_wkb(bytes);
        bounds.to_manifest();

        let Some(geometries) = accepted(geo::from_wkb(&BinaryArray::from_vec(vec![bytes]), &ty)) else { continue };
        accepted(geo::area(&geometries, &ty));
        accepted(geo::to_geojson(&geometries));
        let text = geo::to_wkt(&geometries).expect("an accepted geometry prints");
        // The WKT parser rejects coordinates that are not finite, and a collection of mixed dimensions.
        let Some(reparsed) = accepted(geo::from_wkt(&text, &ty)) else { continue };
        // Parsing gives the parts of a collection one dimension, so only the second round trip is exact.
        let text = geo::to_wkt(&reparsed).unwrap();
        let reparsed = geo::from_wkt(&text, &ty).expect("the WKT of a parsed geometry parses");
        assert_eq!(geo::to_wkt(&reparsed).unwrap(), text);
    }
});

fn build_seeds() -> Vec<Vec<u8>> {
    let texts = vec![
        "POINT ZM (1 2 3 4)",
        "POINT EMPTY",
        "LINESTRING (179 0, -179 1)",
        "POLYGON ((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1))",
        "GEOMETRYCOLLECTION (MULTIPOINT ((1 2)), MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0))), MULTILINESTRING EMPTY)",
    ];
    let geometries = geo::from_wkt(&StringArray::from(texts), &Type::Geometry(Default::default())).unwrap();
    geometries.as_binary_view().iter().flatten().map(<[u8]>::to_vec).collect()
}
