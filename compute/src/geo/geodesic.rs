//! Predicates and measures on geographies. A polygon is the smaller side of its ring, regardless of orientation.

use firn_spec::{Crs, EdgeAlgorithm};
use geo::{Coord, MapCoords};
use geographiclib_rs::{Geodesic, InverseGeodesic, PolygonArea, Winding};

use super::geometry::{Geometry, GeometryKind};
use super::planar::{PlanarGeometry, to_coord, to_geo};
use super::sphere::{Arc, TOUCH_TOLERANCE, Vector, encloses};

use super::{Error, Result};

/// The Earth's mean radius, in metres.
const EARTH_RADIUS: f64 = 6_371_008.8;

/// The sphere or ellipsoid of a geography type, and its edge interpolation algorithm.
#[derive(Debug, Clone)]
pub(super) struct EarthModel {
    pub(super) edges: EdgeAlgorithm,
    /// The ellipsoid, or the error to report if the CRS is unknown.
    ellipsoid: Result<Box<Geodesic>>,
}

/// A geography, converted to arcs on the unit sphere.
#[derive(Debug)]
pub(super) struct GeodesicGeometry {
    pub(super) geometry: Geometry,
    pub(super) parts: Vec<SphericalPart>,
}

/// A point or line string as one chain of arcs, or a polygon as one chain per ring.
#[derive(Debug)]
pub(super) struct SphericalPart {
    pub(super) kind: GeometryKind,
    pub(super) chains: Vec<Vec<Arc>>,
}

impl SphericalPart {
    pub(super) fn new(primitive: &Geometry) -> Result<Self> {
        let chain = |line: &Geometry| {
            let points: Vec<_> =
                line.vertices().map(|vertex| Vector::from_lon_lat([vertex[0], vertex[1]])).collect();
            match *points {
                [point] => Some(vec![Arc::point(point)]),
                _ => points.windows(2).map(|endpoints| Arc::new(endpoints[0], endpoints[1])).collect(),
            }
        };
        let lines = if primitive.kind == GeometryKind::Polygon {
            &primitive.parts
        } else {
            std::slice::from_ref(primitive)
        };
        let chains = lines.iter().map(chain).collect::<Option<_>>().ok_or_else(|| {
            Error::invalid_geometry(
                "an edge joins antipodal points, so its path is undefined; add a vertex between them",
            )
        })?;
        Ok(Self { kind: primitive.kind, chains })
    }

    pub(super) fn arcs(&self) -> impl Iterator<Item = &Arc> {
        self.chains.iter().flatten()
    }

    /// Whether this is a polygon with `point` in its interior. The result on the boundary is unspecified.
    pub(super) fn encloses(&self, point: Vector) -> bool {
        self.kind == GeometryKind::Polygon
            && self.chains.iter().enumerate().all(|(index, ring)| encloses(ring, point) == (index == 0))
    }

    fn angle_to(&self, other: &Self) -> f64 {
        let encloses_first_vertex =
            |outer: &Self, inner: &Self| inner.arcs().next().is_some_and(|arc| outer.encloses(arc.from));
        if encloses_first_vertex(self, other) || encloses_first_vertex(other, self) {
            return 0.0;
        }
        self.arcs().flat_map(|a| other.arcs().map(|b| a.distance_to_arc(b))).fold(f64::INFINITY, f64::min)
    }
}

impl GeodesicGeometry {
    pub(super) fn new(geometry: Geometry) -> Result<Self> {
        Ok(Self {
            parts: geometry.primitive_parts().into_iter().map(SphericalPart::new).collect::<Result<_>>()?,
            geometry,
        })
    }

    fn has_only(&self, kind: GeometryKind) -> bool {
        self.parts.iter().all(|part| part.kind == kind)
    }

    fn vertices(&self) -> impl Iterator<Item = Vector> {
        self.parts.iter().flat_map(SphericalPart::arcs).flat_map(|arc| [arc.from, arc.to])
    }

    /// The minimum angular distance to `other`; infinite if either is empty.
    fn angle_to(&self, other: &Self) -> f64 {
        self.parts
            .iter()
            .flat_map(|a| other.parts.iter().map(|b| a.angle_to(b)))
            .fold(f64::INFINITY, f64::min)
    }
}

impl EarthModel {
    pub(super) fn new(crs: &Crs, edges: EdgeAlgorithm) -> Self {
        // NAD83 and ETRS89 are on GRS 80, which is within a tenth of a millimetre of WGS 84.
        let is_known = [4326, 4269, 4258].into_iter().any(|srid| crs.is_same_as(&Crs::from_srid(srid)));
        let ellipsoid = match edges {
            _ if !is_known => Err(Error::Type(format!(
                "cannot measure a geography in {}, whose ellipsoid Firn does not know; use OGC:CRS84",
                crs.as_str()
            ))),
            EdgeAlgorithm::Spherical => Ok(Box::new(Geodesic::new(EARTH_RADIUS, 0.0))),
            _ => Ok(Box::new(Geodesic::wgs84())),
        };
        Self { edges, ellipsoid }
    }

    pub(super) fn ellipsoid(&self) -> Result<&Geodesic> {
        self.ellipsoid.as_deref().map_err(Clone::clone)
    }

    /// Checks that `geometry` is supported: line strings and polygons need spherical edges.
    pub(super) fn check_comparable(&self, geometry: &GeodesicGeometry) -> Result<()> {
        if self.edges == EdgeAlgorithm::Spherical || geometry.has_only(GeometryKind::Point) {
            return Ok(());
        }
        Err(Error::Type(format!(
            "on a geography with {} edges Firn compares only points; use spherical edges for lines and polygons",
            self.edges
        )))
    }

    pub(super) fn point_distance(&self, a: [f64; 2], b: [f64; 2]) -> Result<f64> {
        let ellipsoid = self.ellipsoid()?;
        Ok(match self.edges {
            EdgeAlgorithm::Spherical => {
                Vector::from_lon_lat(a).angle_to(Vector::from_lon_lat(b)) * EARTH_RADIUS
            }
            _ => ellipsoid.inverse(a[1], a[0], b[1], b[0]),
        })
    }

    /// The minimum distance in metres; infinite if either is empty.
    pub(super) fn distance(&self, a: &GeodesicGeometry, b: &GeodesicGeometry) -> Result<f64> {
        self.check_comparable(a)?;
        self.check_comparable(b)?;
        self.ellipsoid()?;
        if self.edges == EdgeAlgorithm::Spherical {
            return Ok(a.angle_to(b) * EARTH_RADIUS);
        }
        let a = a.geometry.primitive_parts();
        let b = b.geometry.primitive_parts();
        let position = |point: &Geometry| [point.coordinates[0], point.coordinates[1]];
        let mut pairs = a.iter().flat_map(|a| b.iter().map(|b| (position(a), position(b))));
        pairs.try_fold(f64::INFINITY, |min_distance, (a, b)| Ok(min_distance.min(self.point_distance(a, b)?)))
    }

    pub(super) fn intersects(&self, a: &GeodesicGeometry, b: &GeodesicGeometry) -> Result<bool> {
        self.check_comparable(a)?;
        self.check_comparable(b)?;
        Ok(a.angle_to(b) <= TOUCH_TOLERANCE)
    }

    pub(super) fn contains(&self, outer: &GeodesicGeometry, inner: &GeodesicGeometry) -> Result<bool> {
        if !self.intersects(outer, inner)? {
            return Ok(false);
        }
        if inner.has_only(GeometryKind::Point) {
            return Ok(contains_points(outer, inner));
        }
        // The gnomonic projection maps great-circle arcs to straight lines, so planar containment gives the same
        // result.
        let vertices = || outer.vertices().chain(inner.vertices());
        let centre = vertices().fold(Vector::default(), |sum, vertex| sum + vertex).unit();
        let centre = centre.filter(|centre| vertices().all(|vertex| vertex.dot(*centre) > 0.01)).ok_or_else(|| {
            Error::invalid_geometry("cannot tell whether one geography contains another when together they span a hemisphere; use ST_Intersects")
        })?;
        let east = Vector([0.0, 0.0, 1.0]).cross(centre).unit().unwrap_or(Vector([1.0, 0.0, 0.0]));
        let project = |Coord { x, y }| {
            let point = Vector::from_lon_lat([x, y]);
            to_coord(point.dot(east), point.dot(centre.cross(east))) / point.dot(centre)
        };
        let [outer, inner] = [outer, inner]
            .map(|geometry| PlanarGeometry::new(to_geo(&geometry.geometry).map_coords(project)));
        outer.contains(&inner)
    }

    /// The area in square metres.
    pub(super) fn area(&self, geometry: &Geometry) -> Result<f64> {
        let ellipsoid = self.ellipsoid()?;
        let ring_area = |(index, ring): (usize, &Geometry)| {
            let mut area = PolygonArea::new(ellipsoid, Winding::CounterClockwise);
            ring.vertices().for_each(|vertex| area.add_point(vertex[1], vertex[0]));
            area.compute(true).1.abs() * if index == 0 { 1.0 } else { -1.0 }
        };
        let rings = geometry.primitive_parts().into_iter().flat_map(|part| part.parts.iter().enumerate());
        Ok(rings.map(ring_area).fold(0.0, |sum, area| sum + area))
    }
}

/// Whether no point is outside `geometry`, and at least one is in its interior.
fn contains_points(geometry: &GeodesicGeometry, points: &GeodesicGeometry) -> bool {
    let is_on =
        |part: &SphericalPart, point| part.arcs().any(|arc| arc.distance_to(point) <= TOUCH_TOLERANCE);
    let is_inside =
        |part: &SphericalPart, point: Vector| match (part.kind, part.arcs().next().zip(part.arcs().last())) {
            (GeometryKind::LineString, Some((first, last))) if first.from != last.to => {
                is_on(part, point)
                    && point.angle_to(first.from).min(point.angle_to(last.to)) > TOUCH_TOLERANCE
            }
            (GeometryKind::Polygon, _) => part.encloses(point) && !is_on(part, point),
            _ => is_on(part, point),
        };
    points
        .vertices()
        .all(|point| geometry.parts.iter().any(|part| part.encloses(point) || is_on(part, point)))
        && points.vertices().any(|point| geometry.parts.iter().any(|part| is_inside(part, point)))
}
