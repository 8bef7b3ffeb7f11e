//! Predicates and measures on planar geometries, implemented with the geo crate.

use std::sync::OnceLock;

use geo::{
    BoundingRect, Contains, Coord, Distance, Euclidean, GeometryCollection, Intersects, LineString,
    MultiLineString, MultiPoint, MultiPolygon, Point, Polygon, Rect, Validation,
};

use super::geometry::{Geometry, GeometryKind};
use super::{Error, Result};

/// A geometry with finite coordinates, converted to the geo crate's types.
#[derive(Debug)]
pub(super) struct PlanarGeometry {
    pub(super) geometry: geo::Geometry,
    /// `None` if the geometry is empty.
    pub(super) bounding_box: Option<Rect>,
    validity: OnceLock<Result<()>>,
}

impl PlanarGeometry {
    pub(super) fn new(geometry: geo::Geometry) -> Self {
        Self { bounding_box: geometry.bounding_rect(), geometry, validity: OnceLock::new() }
    }

    pub(super) fn intersects(&self, other: &Self) -> bool {
        self.bounding_box.zip(other.bounding_box).is_some_and(|(a, b)| a.intersects(&b))
            && self.geometry.intersects(&other.geometry)
    }

    pub(super) fn contains(&self, other: &Self) -> Result<bool> {
        let covers =
            |(outer, inner): (Rect, Rect)| outer.intersects(&inner.min()) && outer.intersects(&inner.max());
        if !self.bounding_box.zip(other.bounding_box).is_some_and(covers) {
            return Ok(false);
        }
        if let geo::Geometry::Point(point) = &other.geometry {
            return Ok(self.geometry.contains(point));
        }
        // `Relate` assumes valid geometries, and may panic on invalid ones.
        self.check_valid()?;
        other.check_valid()?;
        Ok(geo::Relate::relate(&self.geometry, &other.geometry).is_contains())
    }

    /// The minimum distance; infinite if either is empty.
    pub(super) fn distance(&self, other: &Self) -> f64 {
        self.bounding_box
            .and(other.bounding_box)
            .map_or(f64::INFINITY, |_| Euclidean.distance(&self.geometry, &other.geometry))
    }

    fn check_valid(&self) -> Result<()> {
        let check = || {
            // The polygons of a collection must not overlap either.
            let polygons = match &self.geometry {
                geo::Geometry::GeometryCollection(parts) => {
                    parts.iter().filter_map(|part| part.clone().try_into().ok()).collect()
                }
                _ => Vec::<Polygon>::new(),
            };
            let violation = self.geometry.check_validation().err().map(|violation| violation.to_string());
            let violation = violation.or_else(|| {
                MultiPolygon(polygons).check_validation().err().map(|violation| violation.to_string())
            });
            violation.map_or(Ok(()), |violation| {
                Err(Error::invalid_geometry(format!(
                    "cannot test containment with an invalid geometry ({violation}); repair it, or use ST_Intersects"
                )))
            })
        };
        self.validity.get_or_init(check).clone()
    }
}

/// Normalizes -0.0 to 0.0, because the geo crate treats them as distinct when it joins edges.
pub(super) fn to_coord(x: f64, y: f64) -> Coord {
    Coord { x: x + 0.0, y: y + 0.0 }
}

/// Converts the non-empty parts of `geometry`, dropping Z and M.
pub(super) fn to_geo(geometry: &Geometry) -> geo::Geometry {
    let line =
        |line: &Geometry| LineString(line.vertices().map(|vertex| to_coord(vertex[0], vertex[1])).collect());
    let point = |point: &Geometry| Point(to_coord(point.coordinates[0], point.coordinates[1]));
    let polygon = |polygon: &Geometry| {
        Polygon::new(line(&polygon.parts[0]), polygon.parts[1..].iter().map(line).collect())
    };
    let parts = geometry.primitive_parts().into_iter();
    match geometry.kind {
        GeometryKind::Point if parts.len() > 0 => point(geometry).into(),
        GeometryKind::LineString if parts.len() > 0 => line(geometry).into(),
        GeometryKind::Polygon if parts.len() > 0 => polygon(geometry).into(),
        GeometryKind::MultiPoint => MultiPoint(parts.map(point).collect()).into(),
        GeometryKind::MultiLineString => MultiLineString(parts.map(line).collect()).into(),
        GeometryKind::MultiPolygon => MultiPolygon(parts.map(polygon).collect()).into(),
        _ => geo::Geometry::GeometryCollection(GeometryCollection(parts.map(to_geo).collect())),
    }
}
