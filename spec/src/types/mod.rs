//! Iceberg's types and fields, and the rules of promotion.

mod geo;
mod json;
mod type_string;

pub use self::geo::{Crs, EdgeAlgorithm};
use crate::{Error, ExtraFields, FormatVersion, Result, Value};

/// The ID of a field, which is stable across renames.
pub type FieldId = i32;

/// The type of a field. Its `Display` and `FromStr` use the spec's names, such as `decimal(9, 2)`.
#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    /// Always null, and never stored (v3).
    Unknown,
    /// True or false.
    Boolean,
    /// A 32-bit signed integer.
    Int,
    /// A 64-bit signed integer.
    Long,
    /// A 32-bit IEEE 754 number.
    Float,
    /// A 64-bit IEEE 754 number.
    Double,
    /// A fixed-point number.
    Decimal {
        /// The total number of digits, 1 to 38.
        precision: u8,
        /// Digits after the point.
        scale: u8,
    },
    /// Days from 1970-01-01.
    Date,
    /// Microseconds from midnight.
    Time,
    /// Microseconds, with no zone.
    Timestamp,
    /// Microseconds, in UTC.
    Timestamptz,
    /// Nanoseconds, with no zone (v3).
    TimestampNs,
    /// Nanoseconds, in UTC (v3).
    TimestamptzNs,
    /// UTF-8 text.
    String,
    /// Sixteen big-endian bytes.
    Uuid,
    /// Exactly this many bytes.
    Fixed(u32),
    /// Any number of bytes.
    Binary,
    /// Semi-structured data (v3).
    Variant,
    /// Geometries with linear edges on a plane (v3).
    Geometry(Crs),
    /// Geographies with geodesic edges on the Earth (v3).
    Geography(Crs, EdgeAlgorithm),
    /// Named fields.
    Struct(Vec<Field>),
    /// A sequence of its field, which is named `element`.
    List(Box<Field>),
    /// Pairs of its two fields, which are named `key` and `value`.
    Map(Box<[Field; 2]>),
}

/// A column, a struct's child, a list's element, or a map's key or value.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    /// The field ID, by which data files refer to the field.
    pub id: FieldId,
    /// The name.
    pub name: String,
    /// The type.
    pub ty: Type,
    /// Whether null is forbidden wherever the parent is not null.
    pub required: bool,
    /// A comment.
    pub doc: Option<String>,
    /// The value in rows written before the field was added.
    pub initial_default: Option<Value>,
    /// The value in new rows that omit the field.
    pub write_default: Option<Value>,
    /// Unrecognized JSON fields.
    pub extra_fields: ExtraFields,
}

impl Field {
    /// A field that may be null.
    pub fn optional(id: FieldId, name: impl Into<String>, ty: Type) -> Self {
        Self {
            id,
            name: name.into(),
            ty,
            required: false,
            doc: None,
            initial_default: None,
            write_default: None,
            extra_fields: ExtraFields::new(),
        }
    }

    /// A field that may not be null.
    pub fn required(id: FieldId, name: impl Into<String>, ty: Type) -> Self {
        Self { required: true, ..Self::optional(id, name, ty) }
    }

    /// This field and its descendants, in pre-order.
    pub fn walk(&self) -> impl Iterator<Item = &Field> {
        walk(std::iter::once(self))
    }
}

pub(crate) fn walk<'a>(mut fields: impl Iterator<Item = &'a Field>) -> impl Iterator<Item = &'a Field> {
    let mut stack: Vec<std::slice::Iter<'a, Field>> = Vec::new();
    std::iter::from_fn(move || {
        let field = loop {
            match stack.last_mut().map(Iterator::next) {
                None => break fields.next()?,
                Some(Some(child)) => break child,
                Some(None) => drop(stack.pop()),
            }
        };
        if field.ty.is_nested() {
            stack.push(field.ty.children().iter());
        }
        Some(field)
    })
}

/// Assigns IDs from `last_id + 1` to `fields` and their descendants, and updates `last_id`.
///
/// Siblings are numbered before their children, as Java does, so that a REST catalog that renumbers a new
/// table arrives at the same IDs.
pub fn assign_fresh_ids(fields: &mut [Field], last_id: &mut FieldId) {
    for field in fields.iter_mut() {
        *last_id = last_id.saturating_add(1);
        field.id = *last_id;
    }
    for field in fields {
        assign_fresh_ids(field.ty.children_mut(), last_id);
    }
}

impl Type {
    /// The longest `fixed` type that Firn creates. Arrow allocates that many bytes for each row, even for a null.
    pub const MAX_FIXED_LENGTH: u32 = 16_384;

    /// The type of byte strings of exactly `length` bytes.
    ///
    /// # Errors
    /// If `length` is 0 or above [`Type::MAX_FIXED_LENGTH`].
    pub fn fixed(length: u32) -> Result<Self> {
        if (1..=Self::MAX_FIXED_LENGTH).contains(&length) {
            return Ok(Self::Fixed(length));
        }
        let limit = Self::MAX_FIXED_LENGTH;
        Err(Error::Invalid(format!(
            "fixed length {length} is outside the limits of 1 to {limit} bytes; use binary"
        )))
    }

    /// A decimal type.
    ///
    /// # Errors
    /// If the precision is not 1 to 38, or the scale exceeds it.
    pub fn decimal(precision: u64, scale: u64) -> Result<Self> {
        match (u8::try_from(precision), u8::try_from(scale)) {
            (Ok(precision @ 1..=38), Ok(scale)) if scale <= precision => {
                Ok(Self::Decimal { precision, scale })
            }
            _ => Err(Error::Invalid(format!(
                "decimal({precision}, {scale}) is not a type: precision is 1 to 38, and scale 0 to the precision"
            ))),
        }
    }

    /// A list whose elements may be null.
    pub fn list(element_id: FieldId, element: Type) -> Self {
        Self::List(Box::new(Field::optional(element_id, "element", element)))
    }

    /// A map whose values may be null.
    pub fn map(key_id: FieldId, key: Type, value_id: FieldId, value: Type) -> Self {
        Self::Map(Box::new([Field::required(key_id, "key", key), Field::optional(value_id, "value", value)]))
    }

    /// A struct's fields, a list's element, or a map's key and value; empty for other types.
    pub fn children(&self) -> &[Field] {
        match self {
            Self::Struct(fields) => fields,
            Self::List(element) => std::slice::from_ref(element),
            Self::Map(pair) => pair.as_slice(),
            _ => &[],
        }
    }

    /// Mutable access to [`Type::children`].
    pub fn children_mut(&mut self) -> &mut [Field] {
        match self {
            Self::Struct(fields) => fields,
            Self::List(element) => std::slice::from_mut(element),
            Self::Map(pair) => pair.as_mut_slice(),
            _ => &mut [],
        }
    }

    /// Whether this is a struct, list or map.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Struct(_) | Self::List(_) | Self::Map(_))
    }

    /// Whether this is neither nested nor a variant.
    pub fn is_primitive(&self) -> bool {
        !self.is_nested() && !matches!(self, Self::Variant)
    }

    /// Whether this is a geometry or a geography.
    pub fn is_geo(&self) -> bool {
        matches!(self, Self::Geometry(_) | Self::Geography(..))
    }

    /// Whether this is a float or a double.
    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// Whether values of this type can be compared and sorted.
    pub fn is_ordered(&self) -> bool {
        self.is_primitive() && !self.is_geo()
    }

    /// For the four timestamp types, how many of their units make a second.
    pub fn ticks_per_second(&self) -> Option<i64> {
        match self {
            Self::Timestamp | Self::Timestamptz => Some(1_000_000),
            Self::TimestampNs | Self::TimestamptzNs => Some(1_000_000_000),
            _ => None,
        }
    }

    /// The minimum format version of this type, ignoring its children.
    pub fn min_format_version(&self) -> FormatVersion {
        match self {
            Self::Unknown
            | Self::TimestampNs
            | Self::TimestamptzNs
            | Self::Variant
            | Self::Geometry(_)
            | Self::Geography(..) => FormatVersion::V3,
            _ => FormatVersion::V1,
        }
    }

    /// The minimum format version in which this type can be promoted to `wider`, or `None` if the spec does not allow
    /// it or the types are equal.
    pub fn promotion_version(&self, wider: &Type) -> Option<FormatVersion> {
        match (self, wider) {
            (Self::Int, Self::Long) | (Self::Float, Self::Double) => Some(FormatVersion::V1),
            (Self::Decimal { precision, scale }, Self::Decimal { precision: p, scale: s }) => {
                (p > precision && s == scale).then_some(FormatVersion::V1)
            }
            (Self::Unknown, Self::Unknown) => None,
            (Self::Date, Self::Timestamp | Self::TimestampNs) | (Self::Unknown, _) => Some(FormatVersion::V3),
            _ => None,
        }
    }

    /// Whether both are the same kind of container, or else the same type. Children are not compared.
    pub fn is_same_kind(&self, other: &Type) -> bool {
        if self.is_nested() {
            std::mem::discriminant(self) == std::mem::discriminant(other)
        } else {
            self == other
        }
    }
}

/// The minimum number of bytes for a decimal of this precision in two's complement.
pub fn decimal_byte_width(precision: u8) -> usize {
    let largest = 10u128.pow(u32::from(precision.min(38))) - 1;
    (u128::BITS - largest.leading_zeros()) as usize / 8 + 1
}
