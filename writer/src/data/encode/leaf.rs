//! Encodes one leaf column as version 1 data pages, in the plain or the dictionary encoding.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Decimal128Type, UInt8Type};
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::EncodedChunk;
use super::levels::{Levels, remove_nulls};
use super::pages::{ChunkBuilder, Codec};
use super::plain::Number;
use super::rle;
use super::values::{DictionaryValues, Values};
use crate::Result;

pub(super) struct LeafEncoder<'a> {
    column: &'a ColumnDescPtr,
    properties: &'a WriterProperties,
    codec: Codec,
}

impl<'a> LeafEncoder<'a> {
    /// Returns `None` for a type or a setting that only the fallback encoder supports.
    pub(super) fn new(column: &'a ColumnDescPtr, properties: &'a WriterProperties) -> Option<Self> {
        let path = column.path();
        let is_supported = column.physical_type() != PhysicalType::FIXED_LEN_BYTE_ARRAY
            && properties.writer_version() == WriterVersion::PARQUET_1_0
            && properties.statistics_enabled(path) == EnabledStatistics::Page
            && properties.bloom_filter_properties(path).is_none();
        if !is_supported {
            return None;
        }
        let codec = Codec::from_compression(properties.compression(path))?;
        Some(Self { column, properties, codec })
    }

    /// Encodes the non-null values of `array`, which has the table's Arrow layout or that of an unpacked column.
    pub(super) fn encode(&self, levels: &Levels, array: &ArrayRef) -> Result<EncodedChunk> {
        let strings: Vec<&[u8]> = match array.data_type() {
            DataType::Utf8View => array.as_string_view().iter().flatten().map(str::as_bytes).collect(),
            DataType::BinaryView => array.as_binary_view().iter().flatten().collect(),
            DataType::LargeBinary => array.as_binary::<i64>().iter().flatten().collect(),
            _ => return self.encode_fixed(levels, &remove_nulls(array)?),
        };
        self.encode_values(levels, &strings)
    }

    fn encode_fixed(&self, levels: &Levels, array: &ArrayRef) -> Result<EncodedChunk> {
        match self.column.physical_type() {
            PhysicalType::BOOLEAN => self.encode_values(levels, array.as_boolean().values()),
            PhysicalType::INT32 => self.encode_numbers::<i32>(levels, array),
            PhysicalType::INT64 => self.encode_numbers::<i64>(levels, array),
            PhysicalType::FLOAT => self.encode_numbers::<f32>(levels, array),
            PhysicalType::DOUBLE => self.encode_numbers::<f64>(levels, array),
            _ => {
                let coded = array.as_dictionary::<UInt8Type>();
                let codes = coded.keys().values();
                let entries = coded.values().as_binary();
                self.encode_values(levels, &DictionaryValues { codes, entries })
            }
        }
    }

    fn encode_numbers<T: Number>(&self, levels: &Levels, array: &ArrayRef) -> Result<EncodedChunk> {
        match array.as_primitive_opt::<Decimal128Type>() {
            Some(decimals) => {
                let narrowed: Vec<_> =
                    decimals.values().iter().map(|wide| T::from_key(*wide as i64)).collect();
                self.encode_values(levels, &&narrowed[..])
            }
            None => self.encode_values(levels, &&array.to_data().buffer::<T>(0)[..array.len()]),
        }
    }

    pub(super) fn encode_values(&self, levels: &Levels, values: &dyn Values) -> Result<EncodedChunk> {
        let column = self.column;
        let properties = self.properties;
        let rows = levels.rows();
        let may_have_dictionary = values.len() > 0 && properties.dictionary_enabled(column.path());
        let dictionary = may_have_dictionary
            .then(|| values.build_dictionary(properties.dictionary_page_size_limit()))
            .flatten();

        let mut pages = ChunkBuilder::new(column, properties, self.codec);
        let (encoding, size) = match &dictionary {
            Some(dictionary) => {
                pages.add_dictionary(&dictionary.page, dictionary.entry_count)?;
                (Encoding::RLE_DICTIONARY, values.len() * (dictionary.entry_count.ilog2() as usize / 8 + 1))
            }
            None => (Encoding::PLAIN, values.plain_size()),
        };
        let rows_per_size_limit = properties.data_page_size_limit() / size.div_ceil(rows).max(1);
        let page_rows = rows_per_size_limit.clamp(1, properties.data_page_row_count_limit());

        let mut page = Vec::new();
        let mut slot = 0;
        let mut value_range = 0..0;
        for start in (0..rows).step_by(page_rows) {
            page.clear();
            let counts = levels.write(slot, page_rows.min(rows - start), &mut page);
            slot += counts.slots;
            value_range = value_range.end..value_range.end + counts.values;
            match &dictionary {
                Some(dictionary) => rle::write_indices(
                    &dictionary.indices[value_range.clone()],
                    dictionary.entry_count,
                    &mut page,
                ),
                None => values.write_plain(value_range.clone(), &mut page),
            }
            pages.add_data(&page, encoding, counts, values.compute_statistics(value_range.clone()))?;
        }
        pages.finish()
    }
}
