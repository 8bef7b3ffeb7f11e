//! Computes the bounding box of a geometry or geography column, for Parquet statistics and manifest bounds.

use std::collections::BTreeSet;

use firn_spec::{EdgeAlgorithm, GeoBox, Type};
use geographiclib_rs::{Geodesic, InverseGeodesic};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::geospatial::bounding_box::BoundingBox;
use parquet::geospatial::statistics::GeospatialStatistics;

use super::geodesic::{EarthModel, SphericalPart};
use super::geometry::{Geometry, GeometryKind};
use super::prepared::CoordinateSpace;
use super::sphere::{Vector, is_clockwise};
use super::wkb;

/// Returns the bounding box in the statistics of `chunk`, if it has one that is valid for `ty`.
#[doc(hidden)]
pub fn read_bounding_box(chunk: &ColumnChunkMetaData, ty: &Type) -> Option<GeoBox> {
    let bounding_box = chunk.geo_statistics()?.bounding_box()?;
    let bbox = GeoBox {
        xmin: bounding_box.get_xmin(),
        ymin: bounding_box.get_ymin(),
        xmax: bounding_box.get_xmax(),
        ymax: bounding_box.get_ymax(),
    };
    let wraps = bbox.xmin > bbox.xmax && matches!(ty, Type::Geography(..));
    (bbox.ymin <= bbox.ymax && (bbox.xmin <= bbox.xmax || wraps)).then_some(bbox)
}

/// The minimum and maximum of the non-NaN values added.
#[derive(Debug, Clone, Copy, Default)]
struct MinMax(Option<(f64, f64)>);

impl MinMax {
    fn add(&mut self, number: f64) {
        if !number.is_nan() {
            self.0 = Some(self.0.map_or((number, number), |(low, high)| (low.min(number), high.max(number))));
        }
    }
}

/// Accumulates the bounds of a geometry or geography column. A geography's bounding box may cross the antimeridian, and
/// covers enclosed poles and the latitude extremes of edges.
#[derive(Debug, Clone)]
pub struct Bounds {
    space: CoordinateSpace,
    /// The ranges of negative and of non-negative X. A geography's box omits the larger of the two gaps between them.
    x_halves: [MinMax; 2],
    y: MinMax,
    z: MinMax,
    m: MinMax,
    type_codes: BTreeSet<u32>,
    /// False once a value could not be bounded. No bounds are then produced.
    is_valid: bool,
}

impl Bounds {
    /// Empty bounds for a column of type `ty`.
    pub fn new(ty: &Type) -> Self {
        Self::in_space(CoordinateSpace::of(ty))
    }

    pub(super) fn in_space(space: CoordinateSpace) -> Self {
        Self {
            space,
            x_halves: [MinMax::default(); 2],
            y: MinMax::default(),
            z: MinMax::default(),
            m: MinMax::default(),
            type_codes: BTreeSet::new(),
            is_valid: true,
        }
    }

    /// Adds a WKB value. A value that cannot be bounded makes the bounds unknown. So does a clockwise geography
    /// polygon, which some engines interpret as the area outside the ring.
    pub fn add_wkb(&mut self, bytes: &[u8]) {
        if let Some([x, y]) = wkb::read_point(bytes) {
            self.type_codes.insert(GeometryKind::Point as u32);
            self.add_position(x, y);
        } else if let Ok(geometry) = wkb::read(bytes) {
            self.add(&geometry);
            let is_ambiguous = |primitive: &&Geometry| {
                primitive.kind == GeometryKind::Polygon
                    && SphericalPart::new(primitive).is_ok_and(|part| is_clockwise(&part.chains[0]))
            };
            self.is_valid &= matches!(self.space, CoordinateSpace::Planar)
                || !geometry.primitive_parts().iter().any(is_ambiguous);
        } else {
            self.is_valid = false;
        }
    }

    /// Adds the statistics of a column chunk that Firn wrote.
    pub fn add_chunk(&mut self, chunk: &ColumnChunkMetaData) {
        let nulls = chunk.statistics().and_then(|statistics| statistics.null_count_opt());
        let Some(statistics) = chunk.geo_statistics() else {
            self.is_valid &= nulls == Some(chunk.num_values().cast_unsigned());
            return;
        };
        let Some(bounding_box) = statistics.bounding_box() else { return };
        self.add_x_range(bounding_box.get_xmin(), bounding_box.get_xmax());
        [bounding_box.get_ymin(), bounding_box.get_ymax()].into_iter().for_each(|y| self.y.add(y));
        bounding_box.get_zmin().into_iter().chain(bounding_box.get_zmax()).for_each(|z| self.z.add(z));
        bounding_box.get_mmin().into_iter().chain(bounding_box.get_mmax()).for_each(|m| self.m.add(m));
    }

    /// Returns the bounds as column chunk statistics, or `None` if they are unknown, and resets them.
    pub fn take_statistics(&mut self) -> Option<GeospatialStatistics> {
        let bounds = std::mem::replace(self, Self::in_space(self.space.clone()));
        let bounding_box = bounds.bounding_box().map(|bbox| {
            let mut bounding_box = BoundingBox::new(bbox.xmin, bbox.xmax, bbox.ymin, bbox.ymax);
            if let Some((min, max)) = bounds.z.0 {
                bounding_box = bounding_box.with_zrange(min, max);
            }
            if let Some((min, max)) = bounds.m.0 {
                bounding_box = bounding_box.with_mrange(min, max);
            }
            bounding_box
        });
        let type_codes = (!bounds.type_codes.is_empty())
            .then(|| bounds.type_codes.iter().map(|code| code.cast_signed()).collect());
        bounds.is_valid.then(|| GeospatialStatistics::new(bounding_box, type_codes))
    }

    /// Returns the serialized lower and upper bound for a manifest, or `None` if they are unknown or empty.
    pub fn to_manifest(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let bbox = self.bounding_box()?;
        let z = self.z.0.or(self.m.0.map(|_| (f64::NAN, f64::NAN)));
        let axes = [(bbox.xmin, bbox.xmax), (bbox.ymin, bbox.ymax)].into_iter().chain(z).chain(self.m.0);
        Some(axes.flat_map(|(low, high)| low.to_le_bytes().into_iter().zip(high.to_le_bytes())).unzip())
    }

    pub(super) fn bounding_box(&self) -> Option<GeoBox> {
        let (ymin, ymax) = self.y.0.filter(|_| self.is_valid)?;
        let is_geography = matches!(self.space, CoordinateSpace::Geodesic(_));
        let (xmin, xmax) = match self.x_halves.map(|half| half.0) {
            [Some(west), Some(east)] if is_geography && east.0 - west.1 > 360.0 - (east.1 - west.0) => {
                (east.0, west.1)
            }
            [Some(west), Some(east)] => (west.0, east.1),
            [west, east] => west.or(east)?,
        };
        Some(GeoBox { xmin, ymin, xmax, ymax })
    }

    pub(super) fn add(&mut self, geometry: &Geometry) {
        self.type_codes.insert(geometry.type_code());
        self.add_vertices(geometry);
        if let CoordinateSpace::Geodesic(earth) = self.space.clone() {
            for part in geometry.primitive_parts().into_iter().filter(|part| part.kind != GeometryKind::Point)
            {
                self.is_valid &= self.add_edges(part, &earth).is_some();
            }
        }
    }

    fn add_vertices(&mut self, geometry: &Geometry) {
        for vertex in geometry.vertices() {
            self.add_position(vertex[0], vertex[1]);
            self.z.add(if geometry.dimensions.z { vertex[2] } else { f64::NAN });
            self.m.add(if geometry.dimensions.m { vertex[vertex.len() - 1] } else { f64::NAN });
        }
        geometry.parts.iter().for_each(|part| self.add_vertices(part));
    }

    fn add_position(&mut self, x: f64, y: f64) {
        self.is_valid &=
            matches!(self.space, CoordinateSpace::Planar) || (x.abs() <= 180.0 && y.abs() <= 90.0);
        self.x_halves[usize::from(x >= 0.0)].add(x);
        self.y.add(y);
    }

    /// Adds the X range from `west` eastwards to `east`, which crosses the antimeridian if `west > east`.
    fn add_x_range(&mut self, west: f64, east: f64) {
        if west > east {
            self.is_valid &= matches!(self.space, CoordinateSpace::Geodesic(_));
            self.add_x_range(west.min(180.0), 180.0);
            return self.add_x_range(-180.0, east.max(-180.0));
        }
        [west, east].into_iter().for_each(|x| self.x_halves[usize::from(x >= 0.0)].add(x));
        if west < 0.0 && east >= 0.0 {
            self.x_halves.iter_mut().for_each(|half| half.add(0.0));
        }
    }

    /// Adds the extent of the edges of a line or polygon. Returns `None` if the path of an edge is undefined.
    fn add_edges(&mut self, primitive: &Geometry, earth: &EarthModel) -> Option<()> {
        let part = SphericalPart::new(primitive).ok()?;
        let lines = if primitive.kind == GeometryKind::Polygon {
            &primitive.parts
        } else {
            std::slice::from_ref(primitive)
        };
        let edges = lines.iter().flat_map(|line| line.vertices().zip(line.vertices().skip(1)));
        for ((from, to), arc) in edges.zip(part.arcs()) {
            let low = from[0].min(to[0]);
            let high = from[0].max(to[0]);
            if high - low > 180.0 {
                self.add_x_range(high, low)
            } else {
                self.add_x_range(low, high)
            }
            let extreme_latitude = match earth.edges {
                EdgeAlgorithm::Spherical => {
                    arc.extreme_latitude().map(|latitude| latitude + 1e-11f64.copysign(latitude))
                }
                _ if high - low > 170.0 && high - low < 190.0 => return None,
                _ => find_extreme_latitude(earth.ellipsoid().ok()?, from, to),
            };
            self.y.add(extreme_latitude.map_or(f64::NAN, |latitude| latitude.clamp(-90.0, 90.0)));
        }
        for pole in [-90.0, 90.0] {
            if part.encloses(Vector::from_lon_lat([0.0, pole])) {
                self.y.add(pole);
                self.add_x_range(-180.0, 180.0);
            }
        }
        Some(())
    }
}

/// Returns the latitude at which a geodesic turns back towards the equator, if that is between its endpoints.
fn find_extreme_latitude(ellipsoid: &Geodesic, from: &[f64], to: &[f64]) -> Option<f64> {
    /// Covers the error of Thomas's and Andoyer's formulae, which only approximate the geodesic.
    const MARGIN: f64 = 0.01;
    let (start_azimuth, end_azimuth, _): (f64, f64, f64) = ellipsoid.inverse(from[1], from[0], to[1], to[0]);
    let starts_north = start_azimuth.abs() < 90.0;
    let ends_north = end_azimuth.abs() < 90.0;
    // Clairaut's relation, on reduced latitudes.
    let axis_ratio = 1.0 - ellipsoid.flattening();
    let reduced_latitude = (axis_ratio * from[1].to_radians().tan()).atan();
    let extreme_reduced_latitude = (start_azimuth.to_radians().sin() * reduced_latitude.cos()).abs().acos();
    let latitude = (extreme_reduced_latitude.tan() / axis_ratio).atan().abs().to_degrees() + MARGIN;
    (starts_north != ends_north).then_some(if starts_north { latitude } else { -latitude })
}
