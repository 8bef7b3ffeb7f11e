//! NaN canonicalization. DataFusion orders floats by their bits, and the NaN that x86 computes has its sign bit set.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};

/// Returns `array` with every NaN replaced by the canonical, positive NaN.
pub(crate) fn canonicalize_nan(array: &ArrayRef) -> ArrayRef {
    fn replace<T: ArrowPrimitiveType>(array: &ArrayRef, nan: T::Native) -> ArrayRef {
        let floats: &PrimitiveArray<T> = array.as_primitive();
        let is_nan = |value: T::Native| value.partial_cmp(&value).is_none();
        // `any` short-circuits, which prevents vectorization.
        if !floats.values().iter().fold(false, |found, value| found | is_nan(*value)) {
            return array.clone();
        }
        Arc::new(floats.unary::<_, T>(|value| if is_nan(value) { nan } else { value }))
    }
    match array.data_type() {
        DataType::Float32 => replace::<Float32Type>(array, f32::NAN),
        DataType::Float64 => replace::<Float64Type>(array, f64::NAN),
        _ => array.clone(),
    }
}
