//! Behaviour of `firn-compute`, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod corpus;
mod geography;
mod geometry;
mod variant;
mod variant_bounds;

use arrow::array::{Array, ArrayRef, StringArray};
use firn_spec::{Crs, EdgeAlgorithm, Type, VariantAccess};

fn parse_variants(texts: &[&str]) -> ArrayRef {
    firn_compute::variant::from_json(&StringArray::from(texts.to_vec())).unwrap()
}

fn to_json_strings(variants: &dyn Array) -> Vec<Option<String>> {
    firn_compute::variant::to_json(variants).unwrap().iter().map(|text| text.map(String::from)).collect()
}

fn create_access(path: &str, ty: &str) -> VariantAccess {
    VariantAccess { path: path.parse().unwrap(), ty: ty.parse().unwrap(), lenient: false }
}

fn geometry_type() -> Type {
    Type::Geometry(Crs::default())
}

fn geography_type() -> Type {
    Type::Geography(Crs::default(), EdgeAlgorithm::Spherical)
}

fn parse_geometries(texts: &[&str], ty: &Type) -> ArrayRef {
    firn_compute::geo::from_wkt(&StringArray::from(texts.to_vec()), ty).unwrap()
}
