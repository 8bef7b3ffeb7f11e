//! The geometry model of WKB and WKT. It has Z, M and empty parts, which the geo crate's types cannot represent.

use firn_spec::{Crs, GeoBox, Type};

use super::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum GeometryKind {
    Point = 1,
    LineString,
    Polygon,
    MultiPoint,
    MultiLineString,
    MultiPolygon,
    GeometryCollection,
}

impl GeometryKind {
    pub(super) const ALL: [Self; 7] = [
        Self::Point,
        Self::LineString,
        Self::Polygon,
        Self::MultiPoint,
        Self::MultiLineString,
        Self::MultiPolygon,
        Self::GeometryCollection,
    ];

    pub(super) fn name(self) -> &'static str {
        [
            "Point",
            "LineString",
            "Polygon",
            "MultiPoint",
            "MultiLineString",
            "MultiPolygon",
            "GeometryCollection",
        ][self as usize - 1]
    }

    /// The kind that every part must have, if this kind constrains its parts.
    pub(super) fn part_kind(self) -> Option<Self> {
        match self {
            Self::MultiPoint => Some(Self::Point),
            Self::Polygon | Self::MultiLineString => Some(Self::LineString),
            Self::MultiPolygon => Some(Self::Polygon),
            Self::Point | Self::LineString | Self::GeometryCollection => None,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Dimensions {
    pub(super) z: bool,
    pub(super) m: bool,
}

impl Dimensions {
    pub(super) fn count(self) -> usize {
        2 + usize::from(self.z) + usize::from(self.m)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Geometry {
    pub(super) kind: GeometryKind,
    pub(super) dimensions: Dimensions,
    /// The coordinates of a point or line string, interleaved by vertex.
    pub(super) coordinates: Vec<f64>,
    /// The rings of a polygon, or the members of a collection.
    pub(super) parts: Vec<Geometry>,
}

impl Geometry {
    pub(super) fn empty(kind: GeometryKind, dimensions: Dimensions) -> Self {
        Self { kind, dimensions, coordinates: Vec::new(), parts: Vec::new() }
    }

    pub(super) fn from_xy(kind: GeometryKind, coordinates: Vec<f64>) -> Self {
        Self { coordinates, ..Self::empty(kind, Dimensions::default()) }
    }

    pub(super) fn envelope(GeoBox { xmin, ymin, xmax, ymax }: GeoBox) -> Self {
        let ring = Self::from_xy(
            GeometryKind::LineString,
            vec![xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax, xmin, ymin],
        );
        Self { parts: vec![ring], ..Self::empty(GeometryKind::Polygon, Dimensions::default()) }
    }

    /// The ISO WKB type code for its kind and dimensions.
    pub(super) fn type_code(&self) -> u32 {
        self.kind as u32 + 1000 * u32::from(self.dimensions.z) + 2000 * u32::from(self.dimensions.m)
    }

    /// The vertices of a point or line string. Those of `parts` are not included.
    pub(super) fn vertices(&self) -> std::slice::ChunksExact<'_, f64> {
        self.coordinates.chunks_exact(self.dimensions.count())
    }

    pub(super) fn all_vertices(&self, predicate: &mut impl FnMut(&[f64]) -> bool) -> bool {
        self.vertices().all(&mut *predicate) && self.parts.iter().all(|part| part.all_vertices(predicate))
    }

    /// The non-empty points, line strings and polygons, with collections flattened.
    pub(super) fn primitive_parts(&self) -> Vec<&Self> {
        match self.kind {
            _ if self.coordinates.is_empty() && self.parts.is_empty() => Vec::new(),
            GeometryKind::Point | GeometryKind::LineString | GeometryKind::Polygon => vec![self],
            _ => self.parts.iter().flat_map(Self::primitive_parts).collect(),
        }
    }

    /// Checks the constraints that the encodings do not enforce: point counts, closed rings and coordinate ranges.
    pub(super) fn check(&self, ty: &Type) -> Result<()> {
        let is_closed_ring = |ring: &Self| {
            let xy = |vertex: Option<&[f64]>| {
                vertex.map(|vertex| [vertex[0], vertex[1]].map(|value| (value + 0.0).to_bits()))
            };
            ring.vertices().len() >= 4 && xy(ring.vertices().next()) == xy(ring.vertices().next_back())
        };
        match self.kind {
            GeometryKind::LineString if self.vertices().len() == 1 => {
                return Err(Error::invalid_geometry("a line string has 1 point, expected at least 2"));
            }
            GeometryKind::Polygon if !self.parts.iter().all(is_closed_ring) => {
                return Err(Error::invalid_geometry(
                    "a polygon's ring needs at least four points, and must end where it starts",
                ));
            }
            _ => {}
        }
        if matches!(ty, Type::Geography(..)) {
            self.vertices().try_for_each(|vertex| check_lon_lat(vertex[0], vertex[1]))?;
        }
        self.parts.iter().try_for_each(|part| part.check(ty))
    }
}

pub(super) fn check_lon_lat(longitude: f64, latitude: f64) -> Result<()> {
    if longitude.abs() <= 180.0 && latitude.abs() <= 90.0 {
        return Ok(());
    }
    Err(Error::invalid_geometry(format!(
        "({longitude} {latitude}) is out of range for a geography: expected longitude (-180 to 180), then latitude (-90 to 90)"
    )))
}

/// Checks that the SRID of extended WKB or WKT matches the CRS of `ty`, because the SRID is not stored.
pub(super) fn check_srid(srid: Option<u32>, ty: &Type) -> Result<()> {
    match (srid, ty) {
        (Some(srid @ 1..), Type::Geometry(crs) | Type::Geography(crs, _))
            if !crs.is_same_as(&Crs::from_srid(srid)) =>
        {
            Err(Error::invalid_geometry(format!(
                "the value has SRID {srid}, expected the CRS of {ty}; Firn does not transform coordinates"
            )))
        }
        _ => Ok(()),
    }
}
