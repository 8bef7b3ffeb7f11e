//! Spatial predicates and bounding boxes. `firn-compute` evaluates them on geometries.

use serde::{Deserialize, Serialize};

use crate::{ColumnPath, Crs, Error, Result, Type};

/// A bounding box in X and Y. For geography, `xmin > xmax` means that it crosses the antimeridian.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct GeoBox {
    /// The western edge.
    pub xmin: f64,
    /// The southern edge.
    pub ymin: f64,
    /// The eastern edge.
    pub xmax: f64,
    /// The northern edge.
    pub ymax: f64,
}

impl GeoBox {
    /// Decodes the bounds of a column of type `ty`. Returns `None` if they are not a valid box.
    pub fn from_bounds(lower: &[u8], upper: &[u8], ty: &Type) -> Option<Self> {
        let point = |bytes: &[u8]| match bytes.as_chunks::<8>() {
            ([x, y, rest @ ..], []) if rest.len() <= 2 => {
                Some((f64::from_le_bytes(*x), f64::from_le_bytes(*y)))
            }
            _ => None,
        };
        let ((xmin, ymin), (xmax, ymax)) = (point(lower)?, point(upper)?);
        let wraps = xmin > xmax && matches!(ty, Type::Geography(..));
        (ymin <= ymax && (xmin <= xmax || wraps)).then_some(Self { xmin, ymin, xmax, ymax })
    }

    /// Whether the two boxes share a point.
    pub fn intersects(&self, other: &Self) -> bool {
        let starts_before_end = self.xmin <= other.xmax;
        let ends_after_start = other.xmin <= self.xmax;
        let overlaps_in_x = match (self.xmin > self.xmax, other.xmin > other.xmax) {
            (false, false) => starts_before_end && ends_after_start,
            (true, true) => true,
            _ => starts_before_end || ends_after_start,
        };
        overlaps_in_x && self.ymin <= other.ymax && other.ymin <= self.ymax
    }
}

/// A geometry or geography literal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[doc(alias = "GeoLiteral")]
pub enum Shape {
    /// Well-known text.
    Wkt(String),
    /// Well-known binary.
    Wkb(Vec<u8>),
    /// A box whose sides follow the axes: on a geography, meridians and parallels.
    Envelope(GeoBox),
}

/// A spatial relation between a column value and a literal.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SpatialRelation {
    /// The value and the literal share a point.
    Intersects,
    /// The value contains the literal.
    Contains,
    /// The value is within the literal.
    Within,
    /// Their distance is at most this: in metres for a geography, else in the units of the CRS.
    DWithin(f64),
}

impl SpatialRelation {
    /// The equivalent relation for swapped operands.
    #[must_use]
    pub fn swap(self) -> Self {
        match self {
            Self::Contains => Self::Within,
            Self::Within => Self::Contains,
            symmetric => symmetric,
        }
    }
}

/// A spatial relation to a literal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[doc(alias = "SpatialPredicate")]
pub struct SpatialTest {
    /// The relation.
    pub relation: SpatialRelation,
    /// The literal.
    pub shape: Shape,
    /// The literal's CRS; `None` uses the column's.
    pub crs: Option<String>,
    /// Whether the literal is a geography or a geometry; `None` uses the column's type.
    pub is_geography: Option<bool>,
    /// A box that every matching value intersects. The reader computes it; without it, nothing is pruned.
    pub search_box: Option<GeoBox>,
}

impl SpatialTest {
    /// Creates a predicate whose literal has the column's type and CRS.
    pub fn new(relation: SpatialRelation, literal: Shape) -> Self {
        Self { relation, shape: literal, crs: None, is_geography: None, search_box: None }
    }

    pub(super) fn check_column(&self, column: &ColumnPath, ty: &Type) -> Result<()> {
        let (Type::Geometry(crs) | Type::Geography(crs, _)) = ty else {
            return Err(Error::Invalid(format!("{column} is of type {ty}, not a geometry or a geography")));
        };
        let literal_type = match (self.is_geography, &self.crs, ty) {
            (Some(true), _, Type::Geometry(_)) => "a geography".into(),
            (Some(false), _, Type::Geography(..)) => "a geometry".into(),
            (_, Some(literal_crs), _) if !crs.is_same_as(&Crs::new(literal_crs)) => {
                format!("in {literal_crs}")
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "cannot mix {column}, a {ty}, and a literal that is {literal_type}: Firn does not convert between \
             CRSs or kinds of edge, so give both the same type"
        )))
    }

    pub(super) fn is_disjoint_from(&self, extent: &GeoBox) -> bool {
        self.search_box.is_some_and(|search_box| !search_box.intersects(extent))
    }
}
