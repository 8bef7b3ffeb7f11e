//! The fast path for parsing columns of numbers, dates, times and booleans.
//!
//! It accepts only canonical text, returns the same value as [`Value::parse`], and passes other text to a fallback.
//! Text is canonical only if type inference would choose the same type for it, so `007` and
//! `0.30000000000000001234` are not.

mod number;

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType, TimestampNanosecondType,
};
use firn_spec::arrow::type_to_arrow;
use firn_spec::{Type, Value};

use self::number::{parse_decimal, parse_double, parse_integer};

/// Parses columns of text. The fields define which text is canonical.
#[derive(Clone, Copy)]
pub struct FastParser {
    /// The decimal separator. If it is `None`, only integers are canonical.
    pub decimal_mark: Option<u8>,
    /// Whether dates and times may be enclosed in double quotes, as in JSON.
    pub allows_quoted_times: bool,
    /// Whether a timestamp must have an offset if, and only if, its type has a time zone.
    pub requires_matching_zone: bool,
}

/// Parses the non-canonical text of a row. `None` is null.
pub(crate) type Fallback<'o, 't, E> = &'o mut dyn FnMut(usize, &'t str) -> Result<Option<Value>, E>;

impl FastParser {
    /// The default options.
    pub const DEFAULT: Self =
        Self { decimal_mark: Some(b'.'), allows_quoted_times: false, requires_matching_zone: false };

    /// Whether `ty` has a fast path.
    pub fn supports_type(ty: &Type) -> bool {
        use Type::{Boolean, Date, Decimal, Double, Float, Int, Long, Time};
        matches!(ty, Boolean | Int | Long | Float | Double | Decimal { .. } | Date | Time)
            || ty.ticks_per_second().is_some()
    }

    /// Parses `cells` as a column of `ty`, which must have a fast path.
    pub fn read<'t, E>(
        self,
        ty: &Type,
        cells: impl ExactSizeIterator<Item = Option<&'t str>>,
        fallback: Fallback<'_, 't, E>,
    ) -> Result<ArrayRef, E> {
        let column = ColumnParser { ty, cells, fallback };
        let mark = self.decimal_mark;
        let to_i128 = |value: &Value| value.as_integer().unwrap_or_default();
        let to_i32 = |value: &Value| to_i128(value) as i32;
        let to_i64 = |value: &Value| to_i128(value) as i64;
        let to_f64 = |value: &Value| value.as_f64().unwrap_or_default();
        let unquote = |text: &'t str| match text.as_bytes() {
            [b'"', inner @ .., b'"'] if self.allows_quoted_times => inner,
            other => other,
        };
        let has_zone = matches!(ty, Type::Timestamptz | Type::TimestamptzNs);
        let allows_no_offset = !(has_zone && self.requires_matching_zone);
        let allows_utc = has_zone || !self.requires_matching_zone;
        let is_offset_allowed = move |offset| match offset {
            None => allows_no_offset,
            Some(0) => allows_utc,
            Some(_) => has_zone,
        };
        match *ty {
            Type::Boolean => {
                let (values, nulls) =
                    column.parse_values(parse_boolean, |value| *value == Value::Boolean(true))?;
                let values = BooleanBuffer::collect_bool(values.len(), |row| values[row]);
                Ok(Arc::new(BooleanArray::new(values, nulls)))
            }
            Type::Int => column.parse_array::<Int32Type>(|text| parse_integer(text)?.try_into().ok(), to_i32),
            Type::Long => column.parse_array::<Int64Type>(parse_integer, to_i64),
            Type::Float => {
                // A larger magnitude may be an overflow, or an integer that was rounded.
                let is_exact = |number: &f32| number.abs() < (1 << f32::MANTISSA_DIGITS) as f32;
                column.parse_array::<Float32Type>(
                    |text| text.parse().ok().filter(is_exact),
                    |value| to_f64(value) as f32,
                )
            }
            Type::Double => column.parse_array::<Float64Type>(|text| parse_double(text, mark), to_f64),
            Type::Decimal { precision, scale } => {
                let limit = 10u128.pow(precision.into());
                let fits = |unscaled: &i128| unscaled.unsigned_abs() < limit;
                column.parse_array::<Decimal128Type>(
                    |text| parse_decimal(text, mark, scale).filter(fits),
                    to_i128,
                )
            }
            Type::Date => {
                column.parse_array::<Date32Type>(|text| Value::parse_fixed_width_date(unquote(text)), to_i32)
            }
            Type::Time => column.parse_array::<Time64MicrosecondType>(
                |text| Value::parse_fixed_width_time::<6>(unquote(text)),
                to_i64,
            ),
            Type::TimestampNs | Type::TimestamptzNs => column.parse_array::<TimestampNanosecondType>(
                |text| Value::parse_fixed_width_timestamp::<9>(unquote(text), is_offset_allowed),
                to_i64,
            ),
            _ => column.parse_array::<TimestampMicrosecondType>(
                |text| Value::parse_fixed_width_timestamp::<6>(unquote(text), is_offset_allowed),
                to_i64,
            ),
        }
    }
}

struct ColumnParser<'o, 't, C, E> {
    ty: &'o Type,
    cells: C,
    fallback: Fallback<'o, 't, E>,
}

impl<'t, C: ExactSizeIterator<Item = Option<&'t str>>, E> ColumnParser<'_, 't, C, E> {
    fn parse_array<T: ArrowPrimitiveType>(
        self,
        parse_canonical: impl Fn(&'t str) -> Option<T::Native>,
        to_native: impl Fn(&Value) -> T::Native,
    ) -> Result<ArrayRef, E> {
        let data_type = type_to_arrow(self.ty);
        let (values, nulls) = self.parse_values(parse_canonical, to_native)?;
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type)))
    }

    #[inline(never)]
    fn parse_values<T: Copy + Default>(
        mut self,
        parse_canonical: impl Fn(&'t str) -> Option<T>,
        to_native: impl Fn(&Value) -> T,
    ) -> Result<(Vec<T>, Option<NullBuffer>), E> {
        let row_count = self.cells.len();
        let (mut values, mut validity) =
            (vec![T::default(); row_count], vec![u8::MAX; row_count.div_ceil(8)]);
        for row in 0..row_count {
            let cell = self.cells.next().flatten();
            let value = match cell.map(|text| (text, parse_canonical(text))) {
                Some((_, Some(value))) => Some(value),
                Some((text, None)) => (self.fallback)(row, text)?.as_ref().map(&to_native),
                None => None,
            };
            match value {
                Some(value) => values[row] = value,
                None => validity[row / 8] &= !(1 << (row % 8)),
            }
        }
        let nulls = NullBuffer::new(BooleanBuffer::new(validity.into(), 0, row_count));
        Ok((values, (nulls.null_count() > 0).then_some(nulls)))
    }
}

/// Parses `true` or `false` in any letter case. It does not branch on the value, which is unpredictable.
#[inline(always)]
fn parse_boolean(text: &str) -> Option<bool> {
    let text = text.as_bytes();
    let [first, last] =
        [text.first_chunk()?, text.last_chunk()?].map(|chunk| u32::from_le_bytes(*chunk) | 0x2020_2020);
    let is_true = (text.len() == 4) & (first == u32::from_le_bytes(*b"true"));
    let is_false =
        (text.len() == 5) & (first == u32::from_le_bytes(*b"fals")) & (last >> 24 == u32::from(b'e'));
    (u8::from(is_true) + u8::from(is_false) > 0).then_some(is_true)
}
