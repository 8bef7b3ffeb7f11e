//! Converts a spatial function with a literal argument to a predicate that a scan can evaluate.

use arrow::datatypes::Field;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use firn_compute::geo::{GeoType, read_envelope};
use firn_spec::{Shape, SpatialRelation, SpatialTest};

use super::spatial::{SpatialFunction, get_geo_type};
use super::udf::as_call;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum RelationKind {
    Intersects,
    Contains,
    Within,
    DWithin,
}

impl RelationKind {
    /// Returns `None` if the relation needs a distance and `distance` is `None`.
    pub(super) fn with_distance(self, distance: Option<f64>) -> Option<SpatialRelation> {
        Some(match self {
            Self::Intersects => SpatialRelation::Intersects,
            Self::Contains => SpatialRelation::Contains,
            Self::Within => SpatialRelation::Within,
            Self::DWithin => SpatialRelation::DWithin(distance?),
        })
    }
}

/// Returns the non-literal argument and the predicate on it, if `expr` is a spatial predicate with one literal side.
pub(crate) fn as_spatial_predicate(expr: &Expr) -> Option<(&Expr, SpatialTest)> {
    let (SpatialFunction::Relates(relation), [a, b, rest @ ..]) = as_call(expr)? else { return None };
    let (operand, Expr::Literal(geometry, metadata)) =
        (if a.as_literal().is_some() { (b, a) } else { (a, b) })
    else {
        return None;
    };
    let field = Field::new("", geometry.data_type(), true);
    let field = metadata.iter().fold(field, |field, metadata| metadata.add_to_field(field));
    let distance = rest.first().and_then(Expr::as_literal);
    Some((
        operand,
        create_literal_predicate(
            relation,
            distance,
            geometry,
            &get_geo_type(&field)?,
            a.as_literal().is_some(),
        )?,
    ))
}

/// The predicate is untyped: planning has already checked the literal's type against the other argument.
pub(super) fn create_literal_predicate(
    relation: RelationKind,
    distance: Option<&ScalarValue>,
    geometry: &ScalarValue,
    literal_type: &GeoType,
    is_literal_first: bool,
) -> Option<SpatialTest> {
    let relation = relation.with_distance(distance.and_then(to_nearest_double))?;
    let geometry = match (geometry, literal_type) {
        (ScalarValue::BinaryView(Some(bytes)), GeoType::Envelope(_)) => {
            Shape::Envelope(read_envelope(bytes)?)
        }
        (ScalarValue::BinaryView(Some(bytes)), _) => Shape::Wkb(bytes.clone()),
        _ => Shape::Wkt(geometry.try_as_str()??.into()),
    };
    Some(SpatialTest::new(if is_literal_first { relation.swap() } else { relation }, geometry))
}

/// Returns the double nearest to a numeric literal.
pub(super) fn to_nearest_double(scalar: &ScalarValue) -> Option<f64> {
    let text = scalar.cast_to(&arrow::datatypes::DataType::Utf8).ok()?;
    text.try_as_str()??.parse().ok()
}
