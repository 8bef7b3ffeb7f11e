//! Computes the column metrics of a manifest entry from the statistics of the file's column chunks.

use std::cmp::Ordering;

use firn_spec::{
    ColumnMetrics, Field, FieldId, Schema, TableMetadata, TableProperties, Type, Value, decimal_from_bytes,
    truncate_lower_bound, truncate_upper_bound,
};
use foldhash::HashMap;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::writer_properties::get_property_column_name;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum MetricsMode {
    None,
    Counts,
    Truncate(usize),
    Full,
}

/// The metrics mode of each leaf field.
pub(super) struct MetricsConfig(HashMap<FieldId, MetricsMode>);

impl MetricsConfig {
    pub(super) fn full(schema: &Schema) -> Self {
        Self(schema.walk().map(|field| (field.id, MetricsMode::Full)).collect())
    }

    /// Reads `write.metadata.metrics.*`. Sort columns get bounds unless they have an explicit mode, since a sort
    /// order cannot prune without them.
    pub(super) fn from_table(metadata: &TableMetadata, schema: &Schema) -> Result<Self> {
        const DEFAULT_MODE: MetricsMode = MetricsMode::Truncate(16);
        let default = parse_mode_property(metadata, TableProperties::DEFAULT_METRICS_MODE.into())?;
        let max_inferred =
            metadata.property_or_default(TableProperties::METRICS_MAX_INFERRED_COLUMN_DEFAULTS)?;
        let mut leaves: Vec<_> = schema.walk().filter(|field| !field.ty.is_nested()).collect();
        let is_dropped =
            |id| metadata.current_schema().field(id).is_none() && metadata.latest_field(id).is_some();
        // Top-level columns come first, so that one wide struct does not exhaust `max_inferred`.
        leaves.sort_by_cached_key(|leaf| (is_dropped(leaf.id), schema.ancestors(leaf.id).count()));
        let resolve_mode = |(index, leaf): (usize, &Field)| {
            // Dropping a column removes its mode, which may have been set to keep its values out of manifests.
            if is_dropped(leaf.id) {
                return Ok((leaf.id, MetricsMode::Counts));
            }
            let key = format!(
                "{}{}",
                TableProperties::METRICS_MODE_COLUMN_PREFIX,
                get_property_column_name(schema, leaf)
            );
            let column_mode = parse_mode_property(metadata, key)?;
            let inherited =
                default.unwrap_or(if index < max_inferred { DEFAULT_MODE } else { MetricsMode::None });
            let is_sort_key = metadata.default_sort_order().fields.iter().any(|key| key.source_id == leaf.id);
            let is_promoted = is_sort_key && matches!(inherited, MetricsMode::None | MetricsMode::Counts);
            Ok((leaf.id, column_mode.unwrap_or(if is_promoted { DEFAULT_MODE } else { inherited })))
        };
        leaves.into_iter().enumerate().map(resolve_mode).collect::<Result<_>>().map(Self)
    }

    /// The truncation length of Parquet statistics that is sufficient to derive the manifest bounds. `None` means
    /// no truncation.
    pub(super) fn max_bound_bytes(&self) -> Option<usize> {
        self.0.values().try_fold(128, |max_length: usize, mode| match mode {
            MetricsMode::Full => None,
            MetricsMode::Truncate(characters) => {
                Some(max_length.max(characters.checked_add(2)?.checked_mul(4)?))
            }
            MetricsMode::None | MetricsMode::Counts => Some(max_length),
        })
    }
}

fn parse_mode_property(metadata: &TableMetadata, key: String) -> Result<Option<MetricsMode>> {
    let Some(text) = metadata.properties().get(&key) else { return Ok(None) };
    let mode = match text.trim().to_ascii_lowercase().as_str() {
        "none" => Some(MetricsMode::None),
        "counts" => Some(MetricsMode::Counts),
        "full" => Some(MetricsMode::Full),
        other => {
            let width =
                other.strip_prefix("truncate(").and_then(|rest| rest.strip_suffix(')')?.trim().parse().ok());
            width.filter(|width| *width > 0).map(MetricsMode::Truncate)
        }
    };
    mode.map(Some).ok_or_else(|| Error::invalid_property(key, text, "none, counts, truncate(N) or full"))
}

/// The totals of the column chunks written so far, by field ID.
#[derive(Default)]
pub(super) struct FileMetrics(HashMap<FieldId, ColumnTotals>);

struct ColumnTotals {
    size: i64,
    value_count: i64,
    null_count: Option<i64>,
    nan_count: Option<i64>,
    bounds: Bounds,
}

enum Bounds {
    NoValue,
    Between(Value, Value),
    /// A chunk has values but no bounds, so the file has no bounds.
    Unknown,
}

impl FileMetrics {
    pub(super) fn add(&mut self, schema: &Schema, chunk: &ColumnChunkMetaData) {
        let leaf = chunk.column_descr().self_type().get_basic_info();
        let Some(field) = leaf.has_id().then(|| schema.field(leaf.id())).flatten() else { return };
        let empty = ColumnTotals {
            size: 0,
            value_count: 0,
            null_count: Some(0),
            nan_count: Some(0),
            bounds: Bounds::NoValue,
        };
        let column = self.0.entry(field.id).or_insert(empty);

        let statistics = chunk.statistics();
        let null_count = statistics.and_then(|statistics| statistics.null_count_opt()).map(u64::cast_signed);
        let has_no_nan = !field.ty.is_floating() || null_count == Some(chunk.num_values());
        let nan_count = if has_no_nan {
            Some(0)
        } else {
            statistics.and_then(|statistics| statistics.nan_count_opt()).map(u64::cast_signed)
        };
        let add = |left: Option<i64>, right: Option<i64>| Some(left? + right?);
        column.size += chunk.compressed_size();
        column.value_count += chunk.num_values();
        column.null_count = add(column.null_count, null_count);
        column.nan_count = add(column.nan_count, nan_count);
        if add(null_count, nan_count) == Some(chunk.num_values()) {
            return;
        }
        let select_bound = |old: Value, new: Value, direction| {
            if new.bound_cmp(&old) == Some(direction) { new } else { old }
        };
        column.bounds = match (
            std::mem::replace(&mut column.bounds, Bounds::Unknown),
            read_chunk_bounds(chunk, &field.ty),
        ) {
            (Bounds::NoValue, Some((chunk_lower, chunk_upper))) => Bounds::Between(chunk_lower, chunk_upper),
            (Bounds::Between(lower, upper), Some((chunk_lower, chunk_upper))) => Bounds::Between(
                select_bound(lower, chunk_lower, Ordering::Less),
                select_bound(upper, chunk_upper, Ordering::Greater),
            ),
            _ => Bounds::Unknown,
        };
    }

    pub(super) fn finish(
        mut self,
        schema: &Schema,
        metrics_config: &MetricsConfig,
        footer: &ParquetMetaData,
    ) -> Vec<ColumnMetrics> {
        let build_metrics = |field: &Field| {
            let mode = *metrics_config.0.get(&field.id).filter(|mode| **mode != MetricsMode::None)?;
            let width = if let MetricsMode::Truncate(width) = mode { Some(width) } else { None };
            let column = self.0.remove(&field.id);
            if schema.is_repeated(field.id) {
                // Parquet counts an empty or null list as a null element, so only the size is accurate.
                return Some(ColumnMetrics {
                    size: column.map(|column| column.size),
                    ..ColumnMetrics::new(field.id)
                });
            }
            let metrics = match field.ty.is_ordered() {
                true => column?.into_metrics(field, width),
                false => crate::shred::compute_footer_metrics(field, footer, width),
            };
            Some(if mode == MetricsMode::Counts {
                ColumnMetrics { lower_bound: None, upper_bound: None, ..metrics }
            } else {
                metrics
            })
        };
        let mut metrics: Vec<_> = schema.walk().filter_map(build_metrics).collect();
        metrics.sort_by_key(|metrics| metrics.field_id);
        metrics
    }
}

impl ColumnTotals {
    fn into_metrics(self, field: &Field, width: Option<usize>) -> ColumnMetrics {
        let (lower, upper) =
            match (self.bounds, width.filter(|_| matches!(field.ty, Type::String | Type::Binary))) {
                (Bounds::Between(lower, upper), Some(width)) => {
                    (Some(truncate_lower_bound(&lower, width)), truncate_upper_bound(&upper, width))
                }
                (Bounds::Between(lower, upper), None) => (Some(lower), Some(upper)),
                _ => (None, None),
            };
        ColumnMetrics {
            field_id: field.id,
            size: Some(self.size),
            value_count: Some(self.value_count),
            null_count: self.null_count,
            nan_count: self.nan_count.filter(|_| field.ty.is_floating()),
            lower_bound: lower.as_ref().map(Value::to_bytes),
            upper_bound: upper.as_ref().map(Value::to_bytes),
        }
    }
}

fn read_chunk_bounds(chunk: &ColumnChunkMetaData, ty: &Type) -> Option<(Value, Value)> {
    // Parquet's plain encoding equals the spec's single-value serialization, except for decimals.
    let value = |bytes: &[u8]| match ty {
        Type::Decimal { precision: ..=18, .. } => {
            Value::from_bytes(bytes, &Type::Long).ok()?.as_integer().map(Value::Decimal)
        }
        Type::Decimal { .. } => decimal_from_bytes(bytes).map(Value::Decimal),
        Type::Fixed(length) if bytes.len() != *length as usize => None,
        _ => Value::from_bytes(bytes, ty).ok().filter(|value| !value.is_nan()),
    };
    let statistics = chunk.statistics()?;
    value(statistics.min_bytes_opt()?).zip(value(statistics.max_bytes_opt()?))
}
