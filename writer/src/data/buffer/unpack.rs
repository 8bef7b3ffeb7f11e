//! Unpacks buffered rows into one array for each column.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Int32Array, Int64Array, LargeBinaryArray, MutableArrayData,
    NullBufferBuilder, UInt8Array, make_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type};

use super::pack::{Packer, Packing, compact_views, narrow_integers};
use super::rows::BufferedRows;
use crate::Result;

impl Packer {
    /// Unpacks one column of `rows`. Integers have their Parquet physical type, and strings and binary values are a
    /// dictionary or `LargeBinary`.
    pub(crate) fn unpack_column(&self, rows: &BufferedRows, column: usize) -> Result<ArrayRef> {
        let sources = ColumnSources::new(rows, column);
        Ok(match &self.0[column] {
            Packing::Int32 => Arc::new(Int32Array::new(
                sources.gather_integers(|value| value as i32).into(),
                sources.gather_nulls(),
            )),
            Packing::Int64 => Arc::new(Int64Array::new(
                sources.gather_integers(|value| value).into(),
                sources.gather_nulls(),
            )),
            Packing::Bytes(codes) => match sources.gather_codes() {
                Some(keys) => Arc::new(DictionaryArray::try_new(keys, Arc::new(codes.values()))?),
                None => sources.gather_bytes(&codes.values()),
            },
            Packing::Other => sources.gather_generic()?,
        })
    }

    /// Copies `rows`, with any sort keys, to packed columns that share no buffer with other rows.
    pub(crate) fn repack(&self, rows: &BufferedRows) -> Result<Vec<ArrayRef>> {
        let repack = |column: usize| match self.0.get(column) {
            Some(Packing::Int32 | Packing::Int64) => {
                Ok(narrow_integers(&self.unpack_column(rows, column)?, None))
            }
            Some(Packing::Bytes(codes)) => {
                let sources = ColumnSources::new(rows, column);
                Ok(match sources.gather_codes() {
                    Some(keys) => Arc::new(keys) as ArrayRef,
                    None => sources.gather_bytes(&codes.values()),
                })
            }
            Some(Packing::Other) | None => compact_views(&ColumnSources::new(rows, column).gather_generic()?),
        };
        (0..rows.batches.first().map_or(0, |batch| batch.columns.len())).map(repack).collect()
    }
}

impl BufferedRows {
    /// The non-null values and the validity of a string or binary column, without copying the bytes. Returns `None`
    /// if the column has another type, or a batch is dictionary-encoded.
    pub(crate) fn borrow_strings(&self, column: usize) -> Option<(Vec<&[u8]>, Option<NullBuffer>)> {
        let sources = ColumnSources::new(self, column);
        let arrays = sources.arrays.iter().map(|array| array.as_binary_opt::<i64>());
        let arrays = arrays.collect::<Option<Vec<_>>>()?;
        let mut strings = Vec::with_capacity(self.len());
        for run in &self.runs {
            let array = arrays[run.batch as usize];
            strings.extend(run.range().filter(|row| array.is_valid(*row)).map(|row| array.value(row)));
        }
        Some((strings, sources.gather_nulls()))
    }
}

/// The arrays of one column in each batch that `rows` refers to.
struct ColumnSources<'a> {
    rows: &'a BufferedRows,
    arrays: Vec<&'a dyn Array>,
}

impl<'a> ColumnSources<'a> {
    fn new(rows: &'a BufferedRows, column: usize) -> Self {
        Self { rows, arrays: rows.batches.iter().map(|batch| batch.columns[column].as_ref()).collect() }
    }

    fn gather_nulls(&self) -> Option<NullBuffer> {
        let nulls: Vec<_> = self.arrays.iter().map(|array| array.nulls()).collect();
        if nulls.iter().all(Option::is_none) {
            return None;
        }
        let mut output = NullBufferBuilder::new(self.rows.len());
        for run in &self.rows.runs {
            match nulls[run.batch as usize] {
                Some(nulls) if run.len < 32 => run.range().for_each(|row| output.append(nulls.is_valid(row))),
                Some(nulls) => output.append_buffer(&nulls.slice(run.start as usize, run.len as usize)),
                None => output.append_n_non_nulls(run.len as usize),
            }
        }
        output.finish()
    }

    fn gather_integers<T>(&self, convert: impl Fn(i64) -> T) -> Vec<T> {
        enum IntegerSlice<'s> {
            Int8(&'s [i8]),
            Int16(&'s [i16]),
            Int32(&'s [i32]),
            Int64(&'s [i64]),
        }
        let slice = |array: &&'a dyn Array| match array.data_type() {
            DataType::Int8 => IntegerSlice::Int8(array.as_primitive::<Int8Type>().values()),
            DataType::Int16 => IntegerSlice::Int16(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => IntegerSlice::Int32(array.as_primitive::<Int32Type>().values()),
            _ => IntegerSlice::Int64(array.as_primitive::<Int64Type>().values()),
        };
        let slices: Vec<_> = self.arrays.iter().map(slice).collect();
        let mut output = Vec::with_capacity(self.rows.len());
        for run in &self.rows.runs {
            match slices[run.batch as usize] {
                IntegerSlice::Int8(values) => {
                    output.extend(values[run.range()].iter().map(|value| convert((*value).into())))
                }
                IntegerSlice::Int16(values) => {
                    output.extend(values[run.range()].iter().map(|value| convert((*value).into())))
                }
                IntegerSlice::Int32(values) => {
                    output.extend(values[run.range()].iter().map(|value| convert((*value).into())))
                }
                IntegerSlice::Int64(values) => {
                    output.extend(values[run.range()].iter().map(|value| convert(*value)))
                }
            }
        }
        output
    }

    /// Returns `None` unless every batch is dictionary-encoded.
    fn gather_codes(&self) -> Option<UInt8Array> {
        let codes =
            self.arrays.iter().map(|array| Some(&array.as_primitive_opt::<UInt8Type>()?.values()[..]));
        let codes = codes.collect::<Option<Vec<_>>>()?;
        let mut output = Vec::with_capacity(self.rows.len());
        for run in &self.rows.runs {
            output.extend_from_slice(&codes[run.batch as usize][run.range()]);
        }
        Some(UInt8Array::new(output.into(), self.gather_nulls()))
    }

    fn gather_bytes(&self, dictionary: &LargeBinaryArray) -> ArrayRef {
        let plain_arrays: Vec<_> = self.arrays.iter().map(|array| array.as_binary_opt::<i64>()).collect();
        let average_length = |array: &LargeBinaryArray| array.value_data().len() / array.len() + 1;
        let average_lengths: Vec<_> =
            plain_arrays.iter().map(|array| array.map_or(0, average_length)).collect();
        let estimated_bytes =
            self.rows.runs.iter().map(|run| average_lengths[run.batch as usize] * run.len as usize).sum();

        let mut bytes = Vec::with_capacity(estimated_bytes);
        let mut offsets = Vec::with_capacity(self.rows.len() + 1);
        offsets.push(0);
        for run in &self.rows.runs {
            if let Some(array) = plain_arrays[run.batch as usize] {
                let ends = &array.value_offsets()[run.start as usize..=run.range().end];
                let shift = bytes.len() as i64 - ends[0];
                bytes.extend_from_slice(&array.value_data()[ends[0] as usize..ends[ends.len() - 1] as usize]);
                offsets.extend(ends[1..].iter().map(|end| end + shift));
                continue;
            }
            let codes = self.arrays[run.batch as usize].as_primitive::<UInt8Type>();
            for row in run.range() {
                if codes.is_valid(row) {
                    bytes.extend_from_slice(dictionary.value(codes.value(row).into()));
                }
                offsets.push(bytes.len() as i64);
            }
        }
        Arc::new(LargeBinaryArray::new(OffsetBuffer::new(offsets.into()), bytes.into(), self.gather_nulls()))
    }

    fn gather_generic(&self) -> Result<ArrayRef> {
        let data: Vec<_> = self.arrays.iter().map(|array| array.to_data()).collect();
        let mut output = MutableArrayData::new(data.iter().collect(), false, self.rows.len());
        for run in &self.rows.runs {
            output.try_extend(run.batch as usize, run.range().start, run.range().end)?;
        }
        Ok(make_array(output.freeze()))
    }
}
