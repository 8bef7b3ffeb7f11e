//! Dispatches predicates and distances to the planar or the geodesic implementation.

use firn_spec::{SpatialRelation, Type};

use super::geodesic::{EarthModel, GeodesicGeometry};
use super::geometry::Geometry;
use super::planar::{PlanarGeometry, to_geo};
use super::{Error, Result};

/// The space in which the values of a type lie.
#[derive(Debug, Clone)]
pub(super) enum CoordinateSpace {
    Planar,
    Geodesic(EarthModel),
}

/// A validated geometry, converted for predicate and distance evaluation.
#[derive(Debug)]
pub(super) enum PreparedGeometry {
    Planar(PlanarGeometry),
    Geodesic(GeodesicGeometry),
}

impl PreparedGeometry {
    /// Returns `None` if an X or Y coordinate is not finite, in which case every predicate is null.
    pub(super) fn new(geometry: Geometry, ty: &Type) -> Result<Option<Self>> {
        if !geometry.all_vertices(&mut |vertex| vertex[0].is_finite() && vertex[1].is_finite()) {
            return Ok(None);
        }
        geometry.check(ty)?;
        Ok(Some(match ty {
            Type::Geography(..) => Self::Geodesic(GeodesicGeometry::new(geometry)?),
            _ => Self::Planar(PlanarGeometry::new(to_geo(&geometry))),
        }))
    }
}

impl CoordinateSpace {
    pub(super) fn of(ty: &Type) -> Self {
        match ty {
            Type::Geography(crs, edges) => Self::Geodesic(EarthModel::new(crs, *edges)),
            _ => Self::Planar,
        }
    }

    /// The minimum distance between `a` and `b`; infinite if either is empty.
    pub(super) fn distance(&self, a: &PreparedGeometry, b: &PreparedGeometry) -> Result<f64> {
        use PreparedGeometry::{Geodesic, Planar};
        match (self, a, b) {
            (_, Planar(a), Planar(b)) => Ok(a.distance(b)),
            (Self::Geodesic(earth), Geodesic(a), Geodesic(b)) => earth.distance(a, b),
            _ => Err(mixed_types_error()),
        }
    }

    pub(super) fn point_distance(&self, a: [f64; 2], b: [f64; 2]) -> Result<f64> {
        match self {
            Self::Planar => Ok((a[0] - b[0]).hypot(a[1] - b[1])),
            Self::Geodesic(earth) => earth.point_distance(a, b),
        }
    }

    /// Evaluates `a <relation> b`. Every relation is false for an empty geometry.
    pub(super) fn relates(
        &self,
        a: &PreparedGeometry,
        relation: SpatialRelation,
        b: &PreparedGeometry,
    ) -> Result<bool> {
        use PreparedGeometry::{Geodesic, Planar};
        match (relation, self, a, b) {
            (SpatialRelation::Within, ..) => self.relates(b, SpatialRelation::Contains, a),
            (SpatialRelation::DWithin(max_distance), ..) => {
                self.distance(a, b).map(|distance| distance.is_finite() && distance <= max_distance)
            }
            (SpatialRelation::Intersects, _, Planar(a), Planar(b)) => Ok(a.intersects(b)),
            (SpatialRelation::Contains, _, Planar(a), Planar(b)) => a.contains(b),
            (SpatialRelation::Intersects, Self::Geodesic(earth), Geodesic(a), Geodesic(b)) => {
                earth.intersects(a, b)
            }
            (SpatialRelation::Contains, Self::Geodesic(earth), Geodesic(a), Geodesic(b)) => {
                earth.contains(a, b)
            }
            _ => Err(mixed_types_error()),
        }
    }
}

fn mixed_types_error() -> Error {
    Error::Type("cannot mix a geometry and a geography".into())
}
