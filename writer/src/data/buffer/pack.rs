//! Packs buffered rows, often to a third of their size in the table's Arrow layout.
//!
//! | Column | Packed as |
//! |---|---|
//! | stored as an integer | the narrowest of `Int8` to `Int64` that fits the batch's values |
//! | string or binary | `UInt8` dictionary codes for the first 256 distinct values, else `LargeBinary` |
//! | any other | the same layout, with buffers reduced to the bytes that its rows use |

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryViewArray, LargeBinaryArray, MutableArrayData, PrimitiveArray,
    UInt8Array, UInt32Array, make_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Int8Type, Int16Type, Int32Type, Int64Type};
use firn_spec::{Schema, Type};
use foldhash::HashMap;

use crate::Result;

pub(crate) struct Packer(pub(super) Vec<Packing>);

pub(super) enum Packing {
    Int32,
    Int64,
    Bytes(SharedDictionary),
    Other,
}

impl Packer {
    pub(crate) fn new(schema: &Schema) -> Self {
        let packing = |ty: &Type| match ty {
            Type::Int | Type::Date | Type::Decimal { precision: ..=9, .. } => Packing::Int32,
            Type::Long | Type::Time | Type::Decimal { precision: ..=18, .. } => Packing::Int64,
            Type::String | Type::Binary => Packing::Bytes(SharedDictionary::default()),
            _ if ty.ticks_per_second().is_some() => Packing::Int64,
            _ => Packing::Other,
        };
        Self(schema.fields().iter().map(|field| packing(&field.ty)).collect())
    }

    /// Packs conformed columns, taking their rows in `order` if there is one.
    pub(crate) fn pack(&self, columns: &[ArrayRef], order: Option<&[u32]>) -> Result<Vec<ArrayRef>> {
        let pack = |(packing, array): (&Packing, &ArrayRef)| match packing {
            Packing::Int32 | Packing::Int64 => Ok(narrow_integers(array, order)),
            Packing::Bytes(codes) => {
                let views = array.as_string_view_opt().map(|text| text.clone().to_binary_view());
                let views = views.unwrap_or_else(|| array.as_binary_view().clone());
                Ok(match codes.encode(&views) {
                    Some(codes) => Arc::new(UInt8Array::new(
                        take_values(&codes, order, |code| code).into(),
                        take_nulls(array, order),
                    )),
                    None => copy_bytes(&views, order),
                })
            }
            Packing::Other => compact_views(&match order {
                Some(order) => take(array, &UInt32Array::from(order.to_vec()), None)?,
                None => copy_array(array)?,
            }),
        };
        self.0.iter().zip(columns).map(pack).collect()
    }
}

/// Copies the rows of `array`, since a slice would keep the entire buffers alive.
fn copy_array(array: &ArrayRef) -> Result<ArrayRef> {
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.try_extend(0, 0, data.len())?;
    Ok(make_array(copy.freeze()))
}

fn take_values<T: Copy, U>(values: &[T], order: Option<&[u32]>, convert: impl Fn(T) -> U) -> Vec<U> {
    match order {
        Some(order) => order.iter().map(|row| convert(values[*row as usize])).collect(),
        None => values.iter().map(|value| convert(*value)).collect(),
    }
}

fn take_nulls(array: &dyn Array, order: Option<&[u32]>) -> Option<NullBuffer> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0)?;
    Some(match order {
        Some(order) => {
            BooleanBuffer::collect_bool(order.len(), |row| nulls.is_valid(order[row] as usize)).into()
        }
        None => BooleanBuffer::from_bits(nulls.validity(), nulls.offset(), nulls.len()).into(),
    })
}

/// Packs an array of 32-bit or 64-bit integers, or of decimals that fit in those.
pub(super) fn narrow_integers(array: &ArrayRef, order: Option<&[u32]>) -> ArrayRef {
    fn narrow_values<T: Copy>(
        values: &[T],
        as_long: impl Fn(T) -> i64,
        order: Option<&[u32]>,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        fn build_array<P: ArrowPrimitiveType>(values: Vec<P::Native>, nulls: Option<NullBuffer>) -> ArrayRef {
            Arc::new(PrimitiveArray::<P>::new(values.into(), nulls))
        }
        let magnitudes =
            values.iter().map(|value| as_long(*value)).fold(0, |bits, long| bits | (long ^ (long >> 63)));
        match magnitudes.leading_zeros() {
            57.. => build_array::<Int8Type>(take_values(values, order, |value| as_long(value) as i8), nulls),
            49.. => {
                build_array::<Int16Type>(take_values(values, order, |value| as_long(value) as i16), nulls)
            }
            33.. => {
                build_array::<Int32Type>(take_values(values, order, |value| as_long(value) as i32), nulls)
            }
            _ => build_array::<Int64Type>(take_values(values, order, as_long), nulls),
        }
    }
    let data = array.to_data();
    let nulls = take_nulls(array, order);
    match array.data_type().primitive_width() {
        Some(4) => narrow_values(&data.buffer::<i32>(0)[..data.len()], i64::from, order, nulls),
        Some(8) => narrow_values(&data.buffer::<i64>(0)[..data.len()], |long| long, order, nulls),
        _ => narrow_values(&data.buffer::<i128>(0)[..data.len()], |decimal| decimal as i64, order, nulls),
    }
}

fn copy_bytes(views: &BinaryViewArray, order: Option<&[u32]>) -> ArrayRef {
    let nulls = take_nulls(views, order);
    let mut bytes = Vec::with_capacity(views.lengths().map(|length| length as usize).sum());
    let mut offsets = Vec::with_capacity(views.len() + 1);
    offsets.push(0);
    for row in 0..views.len() {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            bytes.extend_from_slice(views.value(order.map_or(row, |order| order[row] as usize)));
        }
        offsets.push(bytes.len() as i64);
    }
    Arc::new(LargeBinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls))
}

/// Copies the bytes that view arrays refer to, at any depth, so that they keep no other bytes alive.
pub(super) fn compact_views(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::Struct(_) | DataType::List(_) | DataType::Map(..) => {
            let data = array.to_data();
            let child = |child: &ArrayData| Ok(compact_views(&make_array(child.clone()))?.to_data());
            let children = data.child_data().iter().map(child).collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}

/// A dictionary of the first 256 short values of a column, shared by all batches of a write.
#[derive(Default)]
pub(super) struct SharedDictionary(Mutex<DictionaryEntries>);

#[derive(Default)]
struct DictionaryEntries {
    codes: HashMap<Vec<u8>, u8>,
    values: Vec<Vec<u8>>,
    array: Option<LargeBinaryArray>,
}

impl SharedDictionary {
    /// The dictionary values, indexed by code.
    pub(super) fn values(&self) -> LargeBinaryArray {
        let entries = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.array.get_or_insert_with(|| LargeBinaryArray::from_iter_values(&entries.values)).clone()
    }

    /// Returns the code of each row, or `None` if a value is too long or the dictionary is full.
    fn encode(&self, array: &BinaryViewArray) -> Option<Vec<u8>> {
        // A direct-mapped cache by view. Equal views have equal values, so a hit does not read the value's bytes.
        let mut cache = [(u128::MAX, 0); 256];
        let mut batch_codes = HashMap::default();
        let mut codes = vec![0; array.len()];
        for (row, (view, code)) in array.views().iter().zip(&mut codes).enumerate() {
            let hash =
                (*view as u64 ^ ((*view >> 64) as u64).rotate_left(8)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let slot = &mut cache[(hash >> 56) as usize];
            if slot.0 != *view && array.is_valid(row) {
                let value = array.value(row);
                let value_code = match batch_codes.get(value) {
                    Some(value_code) => *value_code,
                    None => *batch_codes.entry(value).or_insert(self.get_or_insert_code(value)?),
                };
                *slot = (*view, value_code);
            }
            *code = slot.1;
        }
        Some(codes)
    }

    fn get_or_insert_code(&self, value: &[u8]) -> Option<u8> {
        const MAX_VALUE_BYTES: usize = 512;
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(code) = entries.codes.get(value) {
            return Some(*code);
        }
        let code = u8::try_from(entries.values.len()).ok().filter(|_| value.len() <= MAX_VALUE_BYTES)?;
        entries.codes.insert(value.into(), code);
        entries.values.push(value.into());
        entries.array = None;
        Some(code)
    }
}
