//! Reads the table properties that configure a Parquet file.

use std::str::FromStr;
use std::sync::Arc;

use firn_spec::{
    DataContentType, Field, Schema, TableMetadata, TableProperties, TableProperty, Type, Warning, WarningKind,
};
use parquet::basic::{BrotliLevel, Compression, GzipLevel, ZstdLevel};
use parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterPropertiesPtr, WriterVersion,
};
use parquet::schema::types::ColumnPath;

use super::WriteOptions;
use super::buffer::GroupLimits;
use crate::{Error, Result};

pub(super) fn default_parquet_properties() -> WriterPropertiesBuilder {
    WriterProperties::builder().set_created_by(concat!("firn version ", env!("CARGO_PKG_VERSION")).into())
}

pub(super) struct WriteSettings {
    pub(super) target_file_size: u64,
    pub(super) row_group: GroupLimits,
    pub(super) parquet: WriterPropertiesPtr,
    pub(super) warning: Option<Warning>,
}

impl WriteSettings {
    pub(super) fn new(
        table: &TableMetadata,
        content: DataContentType,
        schema: &Schema,
        max_bound_bytes: Option<usize>,
        options: &WriteOptions,
    ) -> Result<Self> {
        let properties = PropertyReader { table, content };
        let target_file_size = match options.target_file_size {
            Some(size) => size,
            None => properties.parse_positive(TableProperties::WRITE_TARGET_FILE_SIZE_BYTES)?,
        };
        // A buffered variant includes all of its keys, and is several times smaller once it is shredded.
        let has_variant = schema.walk().any(|field| field.ty == Type::Variant);
        let row_group = GroupLimits {
            rows: properties
                .parse_positive(TableProperties::PARQUET_ROW_GROUP_ROW_LIMIT)?
                .min(i32::MAX as usize),
            bytes: properties
                .parse_positive(TableProperties::PARQUET_ROW_GROUP_SIZE_BYTES)?
                .min(target_file_size.try_into().unwrap_or(usize::MAX))
                .min(options.memory_budget / if has_variant { 3 } else { 8 })
                .min(1 << 30),
        };
        let version = match properties.get_or_default(TableProperties::PARQUET_PAGE_VERSION) {
            (_, value) if value.eq_ignore_ascii_case("v1") => WriterVersion::PARQUET_1_0,
            (_, value) if value.eq_ignore_ascii_case("v2") => WriterVersion::PARQUET_2_0,
            (key, value) => return Err(Error::invalid_property(key, value, "v1 or v2")),
        };
        let mut parquet = default_parquet_properties()
            .set_writer_version(version)
            .set_compression(properties.parse_compression()?)
            .set_data_page_size_limit(properties.parse_positive(TableProperties::PARQUET_PAGE_SIZE_BYTES)?)
            .set_data_page_row_count_limit(
                properties.parse_positive(TableProperties::PARQUET_PAGE_ROW_LIMIT)?,
            )
            .set_dictionary_page_size_limit(
                properties.parse_positive(TableProperties::PARQUET_DICT_SIZE_BYTES)?,
            )
            .set_statistics_truncate_length(max_bound_bytes);
        if content == DataContentType::Data {
            for leaf in schema.walk().filter(|field| field.ty.is_primitive()) {
                parquet = properties.configure_column(parquet, schema, leaf, row_group.rows)?;
            }
        }
        Ok(Self {
            target_file_size,
            row_group,
            parquet: Arc::new(parquet.build()),
            warning: properties.get_format_warning(),
        })
    }
}

/// The warning for a table whose `write.format.default` is not Parquet.
pub(crate) fn get_format_warning(table: &TableMetadata) -> Option<Warning> {
    PropertyReader { table, content: DataContentType::Data }.get_format_warning()
}

/// The name of a field in the key of a per-column table property.
pub(super) fn get_property_column_name(schema: &Schema, field: &Field) -> String {
    schema.path_of(field.id).unwrap_or_default().parts().join(".")
}

/// Reads `write.*` properties. For a delete file, `write.delete.*` takes precedence.
struct PropertyReader<'a> {
    table: &'a TableMetadata,
    content: DataContentType,
}

impl PropertyReader<'_> {
    /// The key that is in effect for `key`, and its value.
    fn get(&self, key: &str) -> Option<(String, &str)> {
        let is_delete_file = self.content != DataContentType::Data;
        let delete_key = is_delete_file.then(|| key.replacen("write.", "write.delete.", 1));
        delete_key.into_iter().chain([key.to_owned()]).find_map(|key| {
            let value = self.table.properties().get(&key)?;
            Some((key, value.trim()))
        })
    }

    fn get_or_default(&self, property: TableProperty<&'static str>) -> (String, &str) {
        self.get(property.key).unwrap_or_else(|| (property.key.into(), property.default))
    }

    fn get_format_warning(&self) -> Option<Warning> {
        let (key, format) = self.get_or_default(TableProperties::DEFAULT_FILE_FORMAT);
        if format.eq_ignore_ascii_case("parquet") {
            return None;
        }
        let message = format!("{key} is {format:?}, but Firn wrote Parquet, its only format");
        Some(Warning::new(WarningKind::IgnoredSetting, message))
    }

    fn parse<T: FromStr>(
        &self,
        key: &str,
        expected: &'static str,
        is_valid: fn(&T) -> bool,
    ) -> Result<Option<T>> {
        let Some((key, value)) = self.get(key) else { return Ok(None) };
        match value.to_ascii_lowercase().parse() {
            Ok(parsed) if is_valid(&parsed) => Ok(Some(parsed)),
            _ => Err(Error::invalid_property(key, value, expected)),
        }
    }

    fn parse_positive<T: FromStr + Default + PartialOrd>(&self, property: TableProperty<T>) -> Result<T> {
        Ok(self.parse_optional_positive(property.key)?.unwrap_or(property.default))
    }

    fn parse_optional_positive<T: FromStr + Default + PartialOrd>(&self, key: &str) -> Result<Option<T>> {
        self.parse(key, "a positive integer", |number: &T| *number > T::default())
    }

    fn parse_boolean(&self, key: &str) -> Result<Option<bool>> {
        self.parse(key, "true or false", |_| true)
    }

    fn parse_compression(&self) -> Result<Compression> {
        const LEVEL: &str = TableProperties::PARQUET_COMPRESSION_LEVEL;
        let (key, codec) = self.get_or_default(TableProperties::PARQUET_COMPRESSION);
        Ok(match codec.to_ascii_lowercase().as_str() {
            "zstd" => {
                let level =
                    self.parse(LEVEL, "at most 22 for zstd", |level| ZstdLevel::try_new(*level).is_ok())?;
                Compression::ZSTD(ZstdLevel::try_new(level.unwrap_or(3))?)
            }
            "gzip" => {
                let level = self.parse(LEVEL, "0 to 9 for gzip", |level| *level <= 9)?;
                Compression::GZIP(GzipLevel::try_new(level.unwrap_or(6))?)
            }
            "brotli" => {
                let level = self.parse(LEVEL, "0 to 11 for brotli", |level| *level <= 11)?;
                Compression::BROTLI(BrotliLevel::try_new(level.unwrap_or(1))?)
            }
            "snappy" => Compression::SNAPPY,
            // Readers disagree on the framing of Parquet's older LZ4 codec.
            "lz4" | "lz4_raw" => Compression::LZ4_RAW,
            "uncompressed" | "none" => Compression::UNCOMPRESSED,
            _ => {
                return Err(Error::invalid_property(
                    key,
                    codec,
                    "zstd, snappy, gzip, lz4, brotli or uncompressed",
                ));
            }
        })
    }

    fn configure_column(
        &self,
        mut parquet: WriterPropertiesBuilder,
        schema: &Schema,
        leaf: &Field,
        group_rows: usize,
    ) -> Result<WriterPropertiesBuilder> {
        let name = get_property_column_name(schema, leaf);
        let key = |prefix: &str| format!("{prefix}{name}");
        let path = || build_parquet_path(schema, leaf);
        if self.parse_boolean(&key(TableProperties::PARQUET_STATS_ENABLED_COLUMN_PREFIX))? == Some(false) {
            parquet = parquet.set_column_statistics_enabled(path(), EnabledStatistics::None);
        }
        if self.parse_boolean(&key(TableProperties::PARQUET_DICT_ENABLED_COLUMN_PREFIX))? == Some(false) {
            parquet = parquet.set_column_dictionary_enabled(path(), false);
        }
        if self.parse_boolean(&key(TableProperties::PARQUET_BLOOM_FILTER_ENABLED_COLUMN_PREFIX))?
            == Some(true)
        {
            let is_probability = |fpp: &f64| 0.0 < *fpp && *fpp < 1.0;
            let fpp_key = key(TableProperties::PARQUET_BLOOM_FILTER_FPP_COLUMN_PREFIX);
            let fpp = self.parse(&fpp_key, "between 0 and 1", is_probability)?.unwrap_or(0.01);
            // The size of a split block Bloom filter is a power of two, and each value sets eight bits.
            let bytes = 1u64 << self.parse_positive(TableProperties::PARQUET_BLOOM_FILTER_MAX_BYTES)?.ilog2();
            let max_ndv = (bytes as f64 * -(1.0 - fpp.powf(0.125)).ln()) as u64;
            let ndv_key = key(TableProperties::PARQUET_BLOOM_FILTER_NDV_COLUMN_PREFIX);
            let ndv = self.parse_optional_positive(&ndv_key)?.unwrap_or(group_rows as u64);
            parquet = parquet
                .set_column_bloom_filter_fpp(path(), fpp)
                .set_column_bloom_filter_max_ndv(path(), ndv.min(max_ndv).max(1));
        }
        Ok(parquet)
    }
}

fn build_parquet_path(schema: &Schema, leaf: &Field) -> ColumnPath {
    let mut parts = vec![leaf.name.clone()];
    for ancestor in schema.ancestors(leaf.id) {
        match ancestor.ty {
            Type::List(_) => parts.push("list".into()),
            Type::Map(_) => parts.push("key_value".into()),
            _ => {}
        }
        parts.push(ancestor.name.clone());
    }
    parts.reverse();
    ColumnPath::new(parts)
}
