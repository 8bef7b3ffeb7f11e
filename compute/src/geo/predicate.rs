//! Evaluates a spatial predicate against a literal, and computes its search box for pruning.

use arrow::array::{Array, BooleanArray};
use firn_spec::{Condition, GeoBox, LeafPredicate, Predicate, Shape, SpatialRelation, SpatialTest, Type};

use super::geodesic::{EarthModel, GeodesicGeometry};
use super::geometry::{Geometry, check_lon_lat, check_srid};
use super::kernels::map_geometries;
use super::planar::{PlanarGeometry, to_coord};
use super::prepared::{CoordinateSpace, PreparedGeometry};
use super::{Bounds, Error, Result, lon_lat_box, wkb, wkt};

/// Returns `predicate` with a search box in each spatial leaf. No value outside the box can match, so bounding box
/// statistics can prune by it.
///
/// # Errors
/// As [`Matcher::new`].
#[doc(hidden)]
pub fn add_search_boxes(predicate: &Predicate) -> Result<Predicate> {
    predicate.try_map_leaves(&mut |leaf| {
        let mut leaf: LeafPredicate = leaf.clone();
        if let Condition::Spatial(spatial) | Condition::NotSpatial(spatial) = &mut leaf.condition {
            spatial.search_box = Matcher::new(spatial, &leaf.operand.ty)?.search_box;
        }
        Ok(leaf.into())
    })
}

/// A spatial predicate whose literal is parsed and validated for evaluation on arrays.
#[derive(Debug)]
#[doc(alias = "SpatialPredicateEvaluator")]
pub struct Matcher {
    ty: Type,
    space: CoordinateSpace,
    relation: SpatialRelation,
    literal: PreparedLiteral,
    /// The literal's coordinates, if it is a single point.
    point: Option<[f64; 2]>,
    search_box: Option<GeoBox>,
}

#[derive(Debug)]
enum PreparedLiteral {
    Geometry(PreparedGeometry),
    LonLatBox(GeoBox),
}

impl Matcher {
    /// Prepares `predicate` for a column of type `ty`.
    ///
    /// # Errors
    /// If the literal is not valid for `ty`, or `ty` does not support the relation.
    pub fn new(predicate: &SpatialTest, ty: &Type) -> Result<Self> {
        let space = CoordinateSpace::of(ty);
        let relation = predicate.relation;
        let max_distance =
            if let SpatialRelation::DWithin(max_distance) = relation { max_distance } else { 0.0 };
        if max_distance.is_nan() || max_distance < 0.0 {
            return Err(Error::invalid_geometry(format!(
                "invalid distance {max_distance}, expected 0 or more"
            )));
        }
        let (geometry, srid) = match (&predicate.shape, &space) {
            (Shape::Wkt(text), _) => wkt::read(text)?,
            (Shape::Wkb(bytes), _) => wkb::read_with_srid(bytes)?,
            (Shape::Envelope(bbox), CoordinateSpace::Planar) => {
                (Geometry::envelope(check_envelope(*bbox, false)?), None)
            }
            (Shape::Envelope(bbox), CoordinateSpace::Geodesic(_)) => {
                return Self::from_lon_lat_box(*bbox, relation, ty);
            }
        };
        check_srid(srid, ty)?;
        let mut bounds = Bounds::in_space(space.clone());
        bounds.add(&geometry);
        let search_box = bounds.bounding_box().map(|bbox| match space {
            CoordinateSpace::Planar => expand(&bbox, max_distance),
            CoordinateSpace::Geodesic(_) => lon_lat_box::expand(&bbox, max_distance),
        });
        let point = <[f64; 2]>::try_from(geometry.coordinates.as_slice()).ok();
        let prepared = PreparedGeometry::new(geometry, ty)?.ok_or_else(|| {
            Error::invalid_geometry("the geometry literal has a coordinate that is not finite")
        })?;
        if let (CoordinateSpace::Geodesic(earth), PreparedGeometry::Geodesic(geometry)) = (&space, &prepared)
        {
            earth.check_comparable(geometry)?;
            if matches!(relation, SpatialRelation::DWithin(_)) {
                earth.ellipsoid()?;
            }
        }
        Ok(Self {
            ty: ty.clone(),
            space,
            relation,
            literal: PreparedLiteral::Geometry(prepared),
            point,
            search_box,
        })
    }

    fn from_lon_lat_box(bbox: GeoBox, relation: SpatialRelation, ty: &Type) -> Result<Self> {
        check_envelope(bbox, true)?;
        check_lon_lat(bbox.xmin, bbox.ymin)?;
        check_lon_lat(bbox.xmax, bbox.ymax)?;
        if !matches!(relation, SpatialRelation::Intersects | SpatialRelation::Within) {
            return Err(Error::Type("a geography supports only ST_Intersects and ST_Within with a longitude/latitude box; use a POLYGON".into()));
        }
        let literal = PreparedLiteral::LonLatBox(bbox);
        let search_box = Some(lon_lat_box::expand(&bbox, 0.0));
        Ok(Self {
            ty: ty.clone(),
            space: CoordinateSpace::of(ty),
            relation,
            literal,
            point: None,
            search_box,
        })
    }

    /// Evaluates the predicate on each value. The result is null for a null, and for a value with a NaN in X or Y.
    ///
    /// # Errors
    /// If a value is not valid WKB, or does not support the relation.
    pub fn evaluate(&self, geometries: &dyn Array) -> Result<BooleanArray> {
        map_geometries(geometries, |bytes| self.matches(bytes))
    }

    fn matches(&self, bytes: &[u8]) -> Result<Option<bool>> {
        if let Some(result) = wkb::read_point(bytes).and_then(|point| self.matches_point(point)) {
            return result.map(Some);
        }
        let Some(prepared) = PreparedGeometry::new(wkb::read(bytes)?, &self.ty)? else { return Ok(None) };
        match (&self.literal, &self.space, &prepared) {
            (PreparedLiteral::Geometry(literal), ..) => {
                self.space.relates(&prepared, self.relation, literal).map(Some)
            }
            (
                PreparedLiteral::LonLatBox(bbox),
                CoordinateSpace::Geodesic(earth),
                PreparedGeometry::Geodesic(geometry),
            ) => self.matches_box(geometry, bbox, earth).map(Some),
            (PreparedLiteral::LonLatBox(_), ..) => Ok(None),
        }
    }

    /// The fast path for a point. Returns `None` if the general path is needed.
    #[inline]
    fn matches_point(&self, point @ [x, y]: [f64; 2]) -> Option<Result<bool>> {
        if !self.search_box?.intersects(&GeoBox { xmin: x, ymin: y, xmax: x, ymax: y }) {
            return Some(Ok(false));
        }
        match (&self.literal, self.relation) {
            (PreparedLiteral::LonLatBox(bbox), SpatialRelation::Within) => {
                Some(Ok(lon_lat_box::contains_in_interior(bbox, point)))
            }
            (PreparedLiteral::LonLatBox(bbox), _) => Some(Ok(lon_lat_box::covers(bbox, point))),
            (_, SpatialRelation::DWithin(max_distance)) => {
                Some(self.space.point_distance(point, self.point?).map(|distance| distance <= max_distance))
            }
            (PreparedLiteral::Geometry(literal @ PreparedGeometry::Planar(_)), relation) => {
                let prepared =
                    PreparedGeometry::Planar(PlanarGeometry::new(geo::Point(to_coord(x, y)).into()));
                Some(self.space.relates(&prepared, relation, literal))
            }
            _ => None,
        }
    }

    fn matches_box(&self, geometry: &GeodesicGeometry, bbox: &GeoBox, earth: &EarthModel) -> Result<bool> {
        earth.check_comparable(geometry)?;
        if self.relation == SpatialRelation::Intersects {
            return Ok(lon_lat_box::intersects(bbox, geometry));
        }
        let is_covered = |part: &&Geometry| {
            let mut bounds = Bounds::in_space(self.space.clone());
            bounds.add(part);
            bounds.bounding_box().is_some_and(|extent| lon_lat_box::covers_box(bbox, &extent))
        };
        let is_inside = |position| lon_lat_box::contains_in_interior(bbox, position);
        let intersects_interior =
            !geometry.geometry.all_vertices(&mut |vertex| !is_inside([vertex[0], vertex[1]]))
                || geometry
                    .parts
                    .iter()
                    .flat_map(|part| part.arcs())
                    .any(|arc| arc.from != arc.to && is_inside((arc.from + arc.to).position()));
        Ok(intersects_interior && geometry.geometry.primitive_parts().iter().all(is_covered))
    }
}

fn check_envelope(bbox: GeoBox, may_wrap: bool) -> Result<GeoBox> {
    if bbox.ymin <= bbox.ymax && (may_wrap || bbox.xmin <= bbox.xmax) {
        return Ok(bbox);
    }
    Err(Error::invalid_geometry(
        "an envelope is xmin, ymin, xmax, ymax, and only on a geography may xmin exceed xmax, to cross the antimeridian",
    ))
}

fn expand(bbox: &GeoBox, max_distance: f64) -> GeoBox {
    // The relative margin covers the rounding error of the distance computed for a row.
    let margin =
        |edge: f64| if max_distance > 0.0 { max_distance + (max_distance + edge.abs()) * 1e-12 } else { 0.0 };
    GeoBox {
        xmin: bbox.xmin - margin(bbox.xmin),
        ymin: bbox.ymin - margin(bbox.ymin),
        xmax: bbox.xmax + margin(bbox.xmax),
        ymax: bbox.ymax + margin(bbox.ymax),
    }
}
