//! Kernels on arrays of WKB geometries and geographies.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewBuilder, BooleanArray, Float64Array, StringViewArray,
    StringViewBuilder,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use firn_spec::{GeoBox, SpatialRelation, Type};

use super::geometry::{Geometry, GeometryKind, check_srid};
use super::prepared::{CoordinateSpace, PreparedGeometry};
use super::{Error, Result, geojson, planar, wkb, wkt};
use crate::scalar::cast_to_binary_view;

/// Parses WKT strings as values of type `ty`.
///
/// # Errors
/// If a string is not valid WKT, has an SRID other than that of `ty`, or is a geography with out-of-range coordinates.
pub fn from_wkt(texts: &dyn Array, ty: &Type) -> Result<ArrayRef> {
    let texts = cast(texts, &DataType::Utf8View)?;
    build_wkb_array(
        texts.as_string_view().iter().map(|text| text.map(|text| validate_geometry(wkt::read(text)?, ty))),
    )
}

/// Validates ISO or extended WKB as values of type `ty`, and returns ISO WKB.
///
/// # Errors
/// As [`from_wkt`].
pub fn from_wkb(geometries: &dyn Array, ty: &Type) -> Result<ArrayRef> {
    let geometries = cast_to_binary_view(geometries)?;
    let is_valid_iso_point = |bytes| {
        wkb::read_point(bytes)
            .is_some_and(|[x, y]| matches!(ty, Type::Geometry(_)) || (x.abs() <= 180.0 && y.abs() <= 90.0))
    };
    if geometries.iter().flatten().all(is_valid_iso_point) {
        return Ok(Arc::new(geometries));
    }
    build_wkb_array(
        geometries.iter().map(|bytes| bytes.map(|bytes| validate_geometry(wkb::read_with_srid(bytes)?, ty))),
    )
}

fn validate_geometry((geometry, srid): (Geometry, Option<u32>), ty: &Type) -> Result<Geometry> {
    check_srid(srid, ty)?;
    geometry.check(ty)?;
    Ok(geometry)
}

/// Builds a point from each pair of `x` and `y`.
///
/// # Errors
/// If the result is too large for Arrow.
pub fn points(x: &Float64Array, y: &Float64Array) -> Result<ArrayRef> {
    build_wkb_array(
        x.iter().zip(y).map(|(x, y)| Some(Ok(Geometry::from_xy(GeometryKind::Point, vec![x?, y?])))),
    )
}

/// Builds a rectangular polygon from each `xmin`, `ymin`, `xmax` and `ymax`.
///
/// # Errors
/// If the result is too large for Arrow.
pub fn envelopes([xmin, ymin, xmax, ymax]: [&Float64Array; 4]) -> Result<ArrayRef> {
    let corners = xmin.iter().zip(ymin).zip(xmax.iter().zip(ymax));
    build_wkb_array(corners.map(|((xmin, ymin), (xmax, ymax))| {
        Some(Ok(Geometry::envelope(GeoBox { xmin: xmin?, ymin: ymin?, xmax: xmax?, ymax: ymax? })))
    }))
}

fn build_wkb_array(geometries: impl Iterator<Item = Option<Result<Geometry>>>) -> Result<ArrayRef> {
    let mut builder = BinaryViewBuilder::with_capacity(geometries.size_hint().0);
    let mut bytes = Vec::new();
    for (row, geometry) in geometries.enumerate() {
        let Some(geometry) = geometry else {
            builder.append_null();
            continue;
        };
        bytes.clear();
        wkb::write(&geometry.map_err(|error| error.at_row(row))?, &mut bytes);
        builder.try_append_value(&bytes)?;
    }
    Ok(Arc::new(builder.finish()))
}

/// Formats each value as WKT.
///
/// # Errors
/// If a value is not WKB.
pub fn to_wkt(geometries: &dyn Array) -> Result<StringViewArray> {
    to_text(geometries, wkt::write)
}

/// Formats each value as a GeoJSON geometry, which omits M coordinates.
///
/// # Errors
/// If a value is not WKB.
pub fn to_geojson(geometries: &dyn Array) -> Result<StringViewArray> {
    to_text(geometries, geojson::write)
}

fn to_text(geometries: &dyn Array, write: fn(&Geometry, &mut String)) -> Result<StringViewArray> {
    let mut builder = StringViewBuilder::with_capacity(geometries.len());
    let mut text = String::new();
    for (row, bytes) in cast_to_binary_view(geometries)?.iter().enumerate() {
        let Some(bytes) = bytes else {
            builder.append_null();
            continue;
        };
        text.clear();
        write(&wkb::read(bytes).map_err(|error| error.at_row(row))?, &mut text);
        builder.try_append_value(&text)?;
    }
    Ok(builder.finish())
}

/// A coordinate axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Axis {
    /// On a geography, longitude.
    X,
    /// On a geography, latitude.
    Y,
}

/// Returns the `axis` coordinate of each point, or null for an empty point.
///
/// # Errors
/// If a value is not a point.
pub fn coordinate(geometries: &dyn Array, axis: Axis) -> Result<Float64Array> {
    map_geometries(geometries, |bytes| {
        if let Some(point) = wkb::read_point(bytes) {
            return Ok(Some(point[axis as usize]));
        }
        match wkb::read(bytes)? {
            Geometry { kind: GeometryKind::Point, coordinates, .. } => {
                Ok(coordinates.get(axis as usize).copied())
            }
            other => Err(Error::invalid_geometry(format!(
                "cannot get the {axis:?} coordinate of a {}, expected a Point",
                other.kind.name()
            ))),
        }
    })
}

/// Computes the area of each value, in square metres for a geography.
///
/// # Errors
/// If a value is not valid for `ty`, or the ellipsoid of the CRS is unknown.
pub fn area(geometries: &dyn Array, ty: &Type) -> Result<Float64Array> {
    let space = CoordinateSpace::of(ty);
    map_geometries(geometries, |bytes| {
        let geometry = validate_geometry((wkb::read(bytes)?, None), ty)?;
        match &space {
            CoordinateSpace::Planar => Ok(Some(geo::Area::unsigned_area(&planar::to_geo(&geometry)) + 0.0)),
            CoordinateSpace::Geodesic(earth) => earth.area(&geometry).map(Some),
        }
    })
}

/// Computes the minimum distance between `a` and `b` in each row, in metres for geographies. The result is null if
/// either is empty.
///
/// # Errors
/// If a value is not valid for `ty`, or `ty` does not support distances between such values.
pub fn distance(a: &dyn Array, b: &dyn Array, ty: &Type) -> Result<Float64Array> {
    let space = CoordinateSpace::of(ty);
    map_pairs(a, b, ty, |_, a, b| Ok(Some(space.distance(a, b)?).filter(|distance| distance.is_finite())))
}

/// Evaluates `a <relation> b` in each row. `relation` returns the relation for a row index, or `None` for null.
///
/// # Errors
/// If a value is not valid for `ty`, or `ty` does not support the relation.
pub fn relate(
    a: &dyn Array,
    relation: &dyn Fn(usize) -> Option<SpatialRelation>,
    b: &dyn Array,
    ty: &Type,
) -> Result<BooleanArray> {
    let space = CoordinateSpace::of(ty);
    map_pairs(a, b, ty, |row, a, b| relation(row).map(|relation| space.relates(a, relation, b)).transpose())
}

pub(super) fn map_geometries<T, A: FromIterator<Option<T>>>(
    geometries: &dyn Array,
    map: impl Fn(&[u8]) -> Result<Option<T>>,
) -> Result<A> {
    let map_row = |(row, bytes): (usize, Option<&[u8]>)| {
        bytes.map_or(Ok(None), &map).map_err(|error| error.at_row(row))
    };
    cast_to_binary_view(geometries)?.iter().enumerate().map(map_row).collect()
}

fn map_pairs<T, A: FromIterator<Option<T>>>(
    a: &dyn Array,
    b: &dyn Array,
    ty: &Type,
    map: impl Fn(usize, &PreparedGeometry, &PreparedGeometry) -> Result<Option<T>>,
) -> Result<A> {
    let a = cast_to_binary_view(a)?;
    let b = cast_to_binary_view(b)?;
    // Cache the previous value of each side: a literal, or the outer side of a join, repeats in consecutive rows.
    let mut cache: [(Option<&[u8]>, Option<PreparedGeometry>); 2] = Default::default();
    let mut map_row = |row, pair: [_; 2]| {
        for (bytes, (cached_bytes, prepared)) in pair.into_iter().zip(&mut cache) {
            if bytes != *cached_bytes {
                *prepared = match bytes {
                    Some(bytes) => PreparedGeometry::new(wkb::read(bytes)?, ty)?,
                    None => None,
                };
                *cached_bytes = bytes;
            }
        }
        if let [(_, Some(a)), (_, Some(b))] = &cache { map(row, a, b) } else { Ok(None) }
    };
    a.iter()
        .zip(&b)
        .enumerate()
        .map(|(row, (a, b))| map_row(row, [a, b]).map_err(|error| error.at_row(row)))
        .collect()
}
