//! Parquet's plain encoding, and order-preserving integer keys for numbers.

use arrow::datatypes::{ArrowNativeType, ToByteSlice};
use firn_spec::Value;

/// A numeric Parquet physical type.
pub(super) trait Number: ArrowNativeType {
    /// An integer that is unique for each bit pattern, and ordered as bounds are.
    fn key(self) -> i64;
    fn from_key(key: i64) -> Self;
    fn to_value(self) -> Value;
    fn is_nan(self) -> bool {
        false
    }
}

macro_rules! integer {
    ($native:ty, $variant:ident) => {
        impl Number for $native {
            fn key(self) -> i64 {
                self.into()
            }
            fn from_key(key: i64) -> Self {
                key as Self
            }
            fn to_value(self) -> Value {
                Value::$variant(self)
            }
        }
    };
}

macro_rules! float {
    ($native:ty, $bits:ty, $variant:ident) => {
        impl Number for $native {
            fn key(self) -> i64 {
                let bits = self.to_bits().cast_signed();
                (if bits < 0 { bits ^ <$bits>::MAX } else { bits }).into()
            }
            fn from_key(key: i64) -> Self {
                let bits = key as $bits;
                Self::from_bits((if bits < 0 { bits ^ <$bits>::MAX } else { bits }).cast_unsigned())
            }
            fn to_value(self) -> Value {
                Value::$variant(self)
            }
            fn is_nan(self) -> bool {
                self.is_nan()
            }
        }
    };
}

integer!(i32, Int);
integer!(i64, Long);
float!(f32, i32, Float);
float!(f64, i64, Double);

/// The minimum and maximum key of the values that are not NaN, and the NaN count.
pub(super) fn compute_key_range<T: Number>(values: &[T]) -> (i64, i64, usize) {
    // Four independent accumulators allow instruction-level parallelism.
    let mut minimums = [i64::MAX; 4];
    let mut maximums = [i64::MIN; 4];
    let mut nan_count = 0;
    let mut update_lane = |lane: usize, value: T| {
        if value.is_nan() {
            nan_count += 1;
        } else {
            minimums[lane] = minimums[lane].min(value.key());
            maximums[lane] = maximums[lane].max(value.key());
        }
    };
    let (groups, remainder) = values.as_chunks::<4>();
    for group in groups {
        (0..4).for_each(|lane| update_lane(lane, group[lane]));
    }
    remainder.iter().for_each(|value| update_lane(0, *value));
    (minimums.into_iter().fold(i64::MAX, i64::min), maximums.into_iter().fold(i64::MIN, i64::max), nan_count)
}

pub(super) fn write_numbers<T: Number>(values: &[T], out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(values.to_byte_slice());
    if cfg!(target_endian = "big") {
        out[start..].chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
}

pub(super) fn write_bytes(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}
