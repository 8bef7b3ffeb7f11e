//! Lossless casts between numeric types, and between temporal types.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit,
};
use firn_spec::arrow::type_to_arrow;
use firn_spec::{Type, Value};

use super::Result;
use super::leaf::LeafConverter;

const OUT_OF_RANGE: &str = "it is out of range";
const TOO_PRECISE: &str = "it has more digits than the type keeps";
const NANOS_PER_SECOND: i128 = 1_000_000_000;
const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// Whether `zone` is a name of UTC.
pub fn is_utc(zone: &str) -> bool {
    ["UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00", "+00", "+0000"].contains(&zone)
}

/// The unit of a type that is stored as an integer.
#[derive(Clone, Copy, PartialEq)]
enum IntegerUnit {
    /// An integer or a decimal with this scale.
    Scale(i32),
    /// A date or timestamp, in units of this many nanoseconds since the epoch.
    Instant(i128),
    /// A time, in units of this many nanoseconds since midnight.
    TimeOfDay(i128),
}

impl IntegerUnit {
    fn from_type(data_type: &DataType) -> Option<Self> {
        use DataType as D;
        let nanos_per_unit = |unit: &TimeUnit| match unit {
            TimeUnit::Second => NANOS_PER_SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        };
        Some(match data_type {
            D::Decimal32(_, scale) | D::Decimal64(_, scale) | D::Decimal128(_, scale) => {
                Self::Scale((*scale).into())
            }
            D::Date32 => Self::Instant(NANOS_PER_DAY),
            D::Date64 => Self::Instant(1_000_000),
            D::Timestamp(unit, _) => Self::Instant(nanos_per_unit(unit)),
            D::Time32(unit) | D::Time64(unit) => Self::TimeOfDay(nanos_per_unit(unit)),
            _ => return data_type.is_integer().then_some(Self::Scale(0)),
        })
    }

    /// Returns the multiplier and the divisor that convert this unit to `to`, or `None` if they are incompatible.
    fn ratio(self, to: Self) -> Option<(i128, i128)> {
        let power_of_ten = |exponent: i32| 10i128.saturating_pow(exponent.max(0).unsigned_abs());
        match (self, to) {
            (Self::Scale(from), Self::Scale(to)) => Some((power_of_ten(to - from), power_of_ten(from - to))),
            (Self::Instant(from), Self::Instant(to)) | (Self::TimeOfDay(from), Self::TimeOfDay(to)) => {
                Some(((from / to).max(1), (to / from).max(1)))
            }
            _ => None,
        }
    }
}

impl LeafConverter<'_> {
    /// Converts a numeric or temporal array. It fails at the first value that would change.
    pub(super) fn convert_number(self, array: &ArrayRef) -> Result<ArrayRef> {
        let from = array.data_type();
        let to = type_to_arrow(self.ty);
        if let DataType::Timestamp(_, Some(zone)) = from
            && !matches!(to, DataType::Timestamp(_, Some(_)))
            && !is_utc(zone)
        {
            // Dropping the zone would change either the instant or the local time.
            return Err(self.type_error(array));
        }
        if *from == to && !matches!(self.ty, Type::Decimal { .. } | Type::Time) {
            return Ok(array.clone());
        }
        match IntegerUnit::from_type(from)
            .zip(IntegerUnit::from_type(&to))
            .and_then(|(from, to)| from.ratio(to))
        {
            Some(ratio) => self.rescale(array, ratio),
            None if !from.is_numeric() || !to.is_numeric() => Err(self.type_error(array)),
            None if from.is_floating() => self.convert_from_float(array),
            None if self.ty.is_floating() && !matches!(from, DataType::Decimal256(..)) => {
                self.convert_to_float(array)
            }
            None => self.convert_via_text(array),
        }
    }

    /// The range of stored integers that is valid for the column's type.
    fn valid_range(self) -> RangeInclusive<i128> {
        match self.ty {
            Type::Int | Type::Date => i32::MIN.into()..=i32::MAX.into(),
            Type::Time => 0..=NANOS_PER_DAY / 1_000 - 1,
            Type::Decimal { precision, .. } => {
                let max_unscaled = 10i128.pow((*precision).into()) - 1;
                -max_unscaled..=max_unscaled
            }
            _ => i64::MIN.into()..=i64::MAX.into(),
        }
    }

    /// Builds the column from the stored integer that `get_value` returns for each non-null row of `input`.
    fn build_from_integers(
        self,
        input: &dyn Array,
        get_value: impl Fn(usize) -> Result<i128>,
    ) -> Result<ArrayRef> {
        let range = self.valid_range();
        let get_checked_value = |row| match get_value(row)? {
            value if range.contains(&value) => Ok(value),
            _ => Err(self.value_error(input, row, OUT_OF_RANGE)),
        };
        let stored = match self.ty {
            Type::Int | Type::Date => {
                build_array::<Int32Type>(input, |row| Ok(get_checked_value(row)? as i32))
            }
            Type::Decimal { .. } => build_array::<Decimal128Type>(input, get_checked_value),
            _ => build_array::<Int64Type>(input, |row| Ok(get_checked_value(row)? as i64)),
        };
        reinterpret(&stored?, type_to_arrow(self.ty))
    }

    fn rescale(self, array: &ArrayRef, (multiplier, divisor): (i128, i128)) -> Result<ArrayRef> {
        let integers = StoredIntegers::from_array(array)?;
        let to = type_to_arrow(self.ty);
        let has_same_storage = array.data_type().primitive_width() == to.primitive_width()
            && !array.data_type().is_unsigned_integer();
        if has_same_storage && (multiplier, divisor) == (1, 1) && integers.are_all_within(&self.valid_range())
        {
            return reinterpret(array, to);
        }
        self.build_from_integers(array, |row| match integers.get(row) {
            integer if divisor == 1 => Ok(integer.saturating_mul(multiplier)),
            integer if integer % divisor == 0 => Ok(integer / divisor),
            _ => Err(self.value_error(array, row, TOO_PRECISE)),
        })
    }

    /// Converts from a floating-point type. A value is identified with its shortest decimal representation, so the
    /// double 0.1 converts to the float 0.1 and the decimal 0.10.
    fn convert_from_float(self, array: &ArrayRef) -> Result<ArrayRef> {
        let doubles = cast(array, &DataType::Float64)?;
        let values = doubles.as_primitive::<Float64Type>().values();
        match self.ty {
            Type::Double => Ok(doubles.clone()),
            Type::Float => build_array::<Float32Type>(array, |row| {
                let double = values[row];
                let float = values[row] as f32;
                if f64::from(float) == double || double.is_nan() || float.to_string().parse() == Ok(double) {
                    return Ok(float);
                }
                Err(self.value_error(
                    array,
                    row,
                    if float.is_infinite() { OUT_OF_RANGE } else { TOO_PRECISE },
                ))
            }),
            Type::Decimal { .. } => self.convert_via_text(array),
            _ => self.build_from_integers(array, |row| match values[row] {
                value if value.fract() == 0.0 || value.is_infinite() => Ok(value as i128),
                value if value.is_nan() => Err(self.value_error(array, row, "it is not a number")),
                _ => Err(self.value_error(array, row, TOO_PRECISE)),
            }),
        }
    }

    /// Converts integers or decimals to a floating-point type. The result, or its shortest decimal representation,
    /// must equal the input.
    fn convert_to_float(self, array: &ArrayRef) -> Result<ArrayRef> {
        let integers = StoredIntegers::from_array(array)?;
        let Some(IntegerUnit::Scale(scale)) = IntegerUnit::from_type(array.data_type()) else {
            return Err(self.type_error(array));
        };
        let is_float = *self.ty == Type::Float;
        // Within these limits every value round-trips through the type, and one division is correctly rounded.
        let (exact_limit, max_exact_scale) =
            if is_float { (1_000_000, 10) } else { (1_000_000_000_000_000, 22) };
        let divisor = 10f64.powi(scale);
        let convert_row = |row: usize| {
            let integer = integers.get(row);
            if integer.unsigned_abs() < exact_limit && (0..=max_exact_scale).contains(&scale) {
                let integer = integer as i64;
                return Ok(if is_float {
                    f64::from(integer as f32 / divisor as f32)
                } else {
                    integer as f64 / divisor
                });
            }
            let nearest = Value::parse(&format!("{integer}e{}", -scale), self.ty);
            let nearest = nearest.map_err(|_| self.value_error(array, row, OUT_OF_RANGE))?;
            let number = nearest.as_f64().unwrap_or_default();
            let parse_as_decimal = || {
                let ty = Type::Decimal { precision: 38, scale: u8::try_from(scale).ok()? };
                Value::parse(&nearest.to_text(self.ty), &ty).ok()?.as_integer()
            };
            let round_tripped = if scale == 0 { Some(number as i128) } else { parse_as_decimal() };
            if round_tripped == Some(integer) {
                Ok(number)
            } else {
                Err(self.value_error(array, row, TOO_PRECISE))
            }
        };
        if is_float {
            build_array::<Float32Type>(array, |row| Ok(convert_row(row)? as f32))
        } else {
            build_array::<Float64Type>(array, convert_row)
        }
    }

    fn convert_via_text(self, array: &ArrayRef) -> Result<ArrayRef> {
        let text = cast(array, &DataType::Utf8View)?;
        let converted = if self.ty.is_floating() {
            // Parsing a float rounds silently, so parse a decimal and convert that without loss.
            let scale = match array.data_type() {
                DataType::Decimal256(_, scale) => (*scale).clamp(0, 38).unsigned_abs(),
                _ => 0,
            };
            let decimals = LeafConverter { ty: &Type::Decimal { precision: 38, scale }, ..self }
                .parse_strings(text.as_string_view());
            decimals.and_then(|decimals| self.convert_to_float(&decimals))
        } else {
            self.parse_strings(text.as_string_view())
        };
        converted.map_err(|error| match error {
            super::ConformError::Value { row, reason, .. } => self.value_error(array, row as usize, reason),
            other => other,
        })
    }
}

/// The integers that an array stores, regardless of their unit.
enum StoredIntegers {
    Long(PrimitiveArray<Int64Type>),
    Int128(PrimitiveArray<Decimal128Type>),
}

impl StoredIntegers {
    fn from_array(array: &ArrayRef) -> Result<Self> {
        let longs = match array.data_type() {
            DataType::Decimal128(..) => return Ok(Self::Int128(array.as_primitive().clone())),
            DataType::UInt64 => return Self::from_array(&cast(array, &DataType::Decimal128(20, 0))?),
            other if other.is_integer() => cast(array, &DataType::Int64)?,
            other if other.primitive_width() == Some(4) => {
                cast(&reinterpret(array, DataType::Int32)?, &DataType::Int64)?
            }
            _ => reinterpret(array, DataType::Int64)?,
        };
        Ok(Self::Long(longs.as_primitive().clone()))
    }

    fn get(&self, row: usize) -> i128 {
        match self {
            Self::Long(values) => values.value(row).into(),
            Self::Int128(values) => values.value(row),
        }
    }

    /// Includes null slots, which is faster. A false negative only costs the caller a copy.
    fn are_all_within(&self, range: &RangeInclusive<i128>) -> bool {
        let start = *range.start();
        let span = range.end().abs_diff(*range.start());
        let is_within = |value: i128| value.wrapping_sub(start).cast_unsigned() <= span;
        match self {
            Self::Long(values) => {
                values.values().iter().fold(true, |all, value| all & is_within((*value).into()))
            }
            Self::Int128(values) => values.values().iter().fold(true, |all, value| all & is_within(*value)),
        }
    }
}

/// Builds an array with the nulls of `input`, and the result of `get_value` in every other row.
fn build_array<T: ArrowPrimitiveType>(
    input: &dyn Array,
    get_value: impl Fn(usize) -> Result<T::Native>,
) -> Result<ArrayRef> {
    let mut values = vec![T::Native::default(); input.len()];
    let nulls = input.nulls();
    for (row, value) in values.iter_mut().enumerate() {
        if nulls.is_none_or(|nulls| nulls.is_valid(row)) {
            *value = get_value(row)?;
        }
    }
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.cloned())))
}

/// Changes the data type of `array` without changing its buffers.
fn reinterpret(array: &ArrayRef, to: DataType) -> Result<ArrayRef> {
    if *array.data_type() == to {
        return Ok(array.clone());
    }
    Ok(make_array(array.to_data().into_builder().data_type(to).build()?))
}
