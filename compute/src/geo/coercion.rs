//! Type coercion for geospatial expressions. A literal without a CRS takes the type of the other operand.

use arrow::datatypes::Field;
use firn_spec::arrow::{WKB_EXTENSION, type_from_arrow, value_field};
use firn_spec::{Crs, EdgeAlgorithm, Type};
use serde_json::{Value as Json, json};

use super::{Error, Result};

/// The geospatial type of an Arrow field. As in GeoArrow, the CRS may be unspecified.
#[derive(Debug, Clone, PartialEq)]
pub enum GeoType {
    /// A geometry or geography with a CRS, such as a table column.
    Known(Type),
    /// A geography with unspecified CRS and edge algorithm.
    AnyGeography,
    /// A geometry or geography with unspecified CRS.
    Any,
    /// A box from [`envelopes`](super::envelopes). On a geography its sides are meridians and parallels.
    Envelope(Option<Crs>),
}

impl GeoType {
    /// The type of a GeoArrow WKB field; `None` for any other field.
    pub fn of(field: &Field) -> Option<Self> {
        if field.extension_type_name() != Some(WKB_EXTENSION) {
            return None;
        }
        let metadata: Json =
            field.extension_type_metadata().and_then(|text| text.parse().ok()).unwrap_or_default();
        Some(match type_from_arrow(field).ok()? {
            Type::Geometry(crs) if metadata["envelope"] == true => {
                Self::Envelope((!metadata["crs"].is_null()).then_some(crs))
            }
            ty if !metadata["crs"].is_null() => Self::Known(ty),
            Type::Geography(_, EdgeAlgorithm::Spherical) => Self::AnyGeography,
            ty @ Type::Geography(..) => Self::Known(ty),
            _ => Self::Any,
        })
    }

    /// A nullable field of this type.
    pub fn field(&self, name: &str) -> Field {
        let field = value_field(name, &self.or_default());
        let extension_metadata = match self {
            Self::Known(_) => return field,
            Self::AnyGeography => json!({"edges": "spherical"}),
            Self::Any => json!({}),
            Self::Envelope(crs) => json!({"envelope": true, "crs": crs.as_ref().map(Crs::as_str)}),
        };
        let mut metadata = field.metadata().clone();
        metadata.insert("ARROW:extension:metadata".to_string(), extension_metadata.to_string());
        field.with_metadata(metadata)
    }

    /// The Iceberg type, with defaults for whatever is unspecified.
    pub fn or_default(&self) -> Type {
        match self {
            Self::Known(ty) => ty.clone(),
            Self::AnyGeography => Type::Geography(Crs::default(), EdgeAlgorithm::default()),
            Self::Any => Type::Geometry(Crs::default()),
            Self::Envelope(crs) => Type::Geometry(crs.clone().unwrap_or_default()),
        }
    }

    /// Returns the type to which both operands are coerced.
    ///
    /// # Errors
    /// If they differ in CRS or edge algorithm, or one is a geometry and the other a geography.
    pub fn common(&self, other: &Self) -> Result<Type> {
        let a = self.or_default();
        let b = other.or_default();
        match (self, other, &a, &b) {
            (_, Self::Any | Self::Envelope(None), ..) | (_, Self::AnyGeography, Type::Geography(..), _) => {
                Ok(a)
            }
            (Self::Any | Self::Envelope(None), ..) | (Self::AnyGeography, _, _, Type::Geography(..)) => Ok(b),
            (_, Self::Envelope(Some(crs_a)), Type::Geography(crs_b, _), _) if crs_a.is_same_as(crs_b) => {
                Ok(a)
            }
            (Self::Envelope(Some(crs_a)), _, _, Type::Geography(crs_b, _)) if crs_a.is_same_as(crs_b) => {
                Ok(b)
            }
            (.., Type::Geometry(crs_a), Type::Geometry(crs_b)) if crs_a.is_same_as(crs_b) => Ok(a),
            (.., Type::Geography(crs_a, edges_a), Type::Geography(crs_b, edges_b))
                if crs_a.is_same_as(crs_b) && edges_a == edges_b =>
            {
                Ok(a)
            }
            _ => Err(Error::Type(format!(
                "cannot mix a {a} and a {b}: Firn does not convert between CRSs or edge algorithms, so cast both to the same type"
            ))),
        }
    }

    /// Checks an explicit cast to `ty`, which may change the edge algorithm but not the CRS.
    ///
    /// # Errors
    /// As [`GeoType::check_assignable`].
    pub fn check_castable(&self, ty: &Type) -> Result<()> {
        match (self, ty) {
            (
                Self::Known(Type::Geometry(from) | Type::Geography(from, _)),
                Type::Geometry(to) | Type::Geography(to, _),
            ) if from.is_same_as(to) => Ok(()),
            (Self::AnyGeography, _) => Ok(()),
            _ => self.check_assignable(ty),
        }
    }

    /// Checks that values of this type can be assigned to a column of type `ty` without a change of meaning.
    ///
    /// # Errors
    /// As [`GeoType::common`], and for an envelope assigned to a geography, whose edges cannot follow a parallel.
    pub fn check_assignable(&self, ty: &Type) -> Result<()> {
        if matches!((self, ty), (Self::Envelope(_), Type::Geography(..))) {
            return Err(Error::Type(
                "a longitude/latitude box can filter a geography, but cannot be converted to one; use a POLYGON"
                    .into(),
            ));
        }
        Self::Known(ty.clone()).common(self).map(drop)
    }
}
