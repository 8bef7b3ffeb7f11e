//! Computes the manifest metrics of a variant or geospatial column from the Parquet footer.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::{Arc, Once};

use firn_compute::geo::Bounds;
use firn_compute::variant::{VariantColumn, encode_bounds};
use firn_spec::{
    ColumnMetrics, ColumnStatistics, Crs, EdgeAlgorithm, Field, Type, Value, VariantAccess,
    decimal_from_bytes, truncate_lower_bound, truncate_upper_bound,
};
use parquet::basic::{EdgeInterpolationAlgorithm, LogicalType, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::geospatial::accumulator::{
    GeoStatsAccumulator, GeoStatsAccumulatorFactory, init_geo_stats_accumulator_factory,
};
use parquet::geospatial::statistics::GeospatialStatistics;
use parquet::schema::types::{ColumnDescPtr, Type as ParquetType};

/// The size, counts and bounds of a variant or geospatial field that is not in a list or map. String and binary
/// bounds of a variant are truncated to `width`.
pub(crate) fn compute_footer_metrics(
    field: &Field,
    footer: &ParquetMetaData,
    width: Option<usize>,
) -> ColumnMetrics {
    let root = footer.file_metadata().schema_descr().root_schema();
    let Some((node, first_leaf)) = find_node(root, field, &mut 0) else {
        return ColumnMetrics::new(field.id);
    };
    let chunks = |leaf: usize| footer.row_groups().iter().map(move |group| group.column(leaf));
    let (leaves, counted_leaf, bounds): (Range<usize>, _, _) = match VariantColumn::new(node, first_leaf) {
        Ok(variant) => {
            (variant.leaf_range(), variant.metadata_leaf(), variant_bounds(&variant, footer, width))
        }
        Err(_) => {
            let mut bounds = Bounds::new(&field.ty);
            chunks(first_leaf).for_each(|chunk| bounds.add_chunk(chunk));
            (first_leaf..first_leaf + 1, first_leaf, bounds.to_manifest())
        }
    };
    let (lower_bound, upper_bound) = bounds.unzip();
    ColumnMetrics {
        size: Some(leaves.flat_map(chunks).map(ColumnChunkMetaData::compressed_size).sum()),
        value_count: Some(chunks(counted_leaf).map(ColumnChunkMetaData::num_values).sum()),
        null_count: chunks(counted_leaf).map(null_count).sum(),
        lower_bound,
        upper_bound,
        ..ColumnMetrics::new(field.id)
    }
}

/// The field's node in a Parquet schema, and the index of its first leaf.
fn find_node<'a>(
    node: &'a ParquetType,
    field: &Field,
    next_leaf: &mut usize,
) -> Option<(&'a ParquetType, usize)> {
    let info = node.get_basic_info();
    if info.has_id() && info.id() == field.id {
        return Some((node, *next_leaf));
    }
    if node.is_primitive() {
        *next_leaf += 1;
        return None;
    }
    node.get_fields().iter().find_map(|child| find_node(child, field, next_leaf))
}

fn null_count(chunk: &ColumnChunkMetaData) -> Option<i64> {
    chunk.statistics()?.null_count_opt().map(u64::cast_signed)
}

/// The bounds of each shredded path whose values, other than JSON nulls, all have one type.
fn variant_bounds(
    variant: &VariantColumn,
    footer: &ParquetMetaData,
    width: Option<usize>,
) -> Option<(Vec<u8>, Vec<u8>)> {
    let compute_path_bounds = |path: VariantAccess| {
        let groups = footer.row_groups().iter().map(|group| {
            variant.statistics(&path, &|leaf, ty| read_chunk_statistics(group.column(leaf), ty))
        });
        let ranges = groups
            .filter(|statistics| statistics.may_have_value)
            .map(|statistics| statistics.lower.zip(statistics.upper));
        let (lowers, uppers): (Vec<_>, Vec<_>) = ranges.collect::<Option<_>>()?;
        let order = |left: &Value, right: &Value| left.bound_cmp(right).unwrap_or(Ordering::Equal);
        let lower = lowers.into_iter().min_by(order)?;
        let upper = uppers.into_iter().max_by(order)?;
        match width.filter(|_| matches!(path.ty, Type::String | Type::Binary)) {
            Some(width) => {
                Some((path, truncate_lower_bound(&lower, width), truncate_upper_bound(&upper, width)?))
            }
            None => Some((path, lower, upper)),
        }
    };
    let bounds: Vec<_> = variant.typed_paths().into_iter().filter_map(compute_path_bounds).collect();
    encode_bounds(bounds.iter().map(|(path, lower, _)| (path, lower)))
        .zip(encode_bounds(bounds.iter().map(|(path, _, upper)| (path, upper))))
}

fn read_chunk_statistics(chunk: &ColumnChunkMetaData, ty: &Type) -> ColumnStatistics {
    let value = |bytes: &[u8]| match (ty, chunk.column_type()) {
        (Type::Decimal { .. }, Physical::INT32 | Physical::INT64) => {
            Value::from_bytes(bytes, &Type::Long).ok()?.as_integer().map(Value::Decimal)
        }
        (Type::Decimal { .. }, _) => decimal_from_bytes(bytes).map(Value::Decimal),
        _ => Value::from_bytes(bytes, ty).ok().filter(|value| !value.is_nan()),
    };
    ColumnStatistics {
        lower: chunk.statistics().and_then(|statistics| value(statistics.min_bytes_opt()?)),
        upper: chunk.statistics().and_then(|statistics| value(statistics.max_bytes_opt()?)),
        ..ColumnStatistics::from_counts(Some(chunk.num_values()), null_count(chunk), None)
    }
}

/// Makes the parquet crate compute geospatial statistics with [`Bounds`]. It computes none for geography by itself.
pub(super) fn install_geo_statistics() {
    static INSTALLED: Once = Once::new();
    // The factory is process-wide. If the application has installed one, that one remains.
    INSTALLED.call_once(|| drop(init_geo_stats_accumulator_factory(Arc::new(GeoAccumulatorFactory))));
}

struct GeoAccumulatorFactory;

impl GeoStatsAccumulatorFactory for GeoAccumulatorFactory {
    fn new_accumulator(&self, column: &ColumnDescPtr) -> Box<dyn GeoStatsAccumulator> {
        let ty = match column.logical_type_ref() {
            Some(LogicalType::Geography(geography)) => {
                let is_spherical =
                    matches!(geography.algorithm(), None | Some(EdgeInterpolationAlgorithm::SPHERICAL));
                let edges = if is_spherical { EdgeAlgorithm::Spherical } else { EdgeAlgorithm::Karney };
                Type::Geography(geography.crs.as_deref().map(Crs::new).unwrap_or_default(), edges)
            }
            _ => Type::Geometry(Crs::default()),
        };
        Box::new(GeoAccumulator(Bounds::new(&ty)))
    }
}

struct GeoAccumulator(Bounds);

impl GeoStatsAccumulator for GeoAccumulator {
    fn is_valid(&self) -> bool {
        true
    }

    fn update_wkb(&mut self, wkb: &[u8]) {
        self.0.add_wkb(wkb);
    }

    fn finish(&mut self) -> Option<Box<GeospatialStatistics>> {
        self.0.take_statistics().map(Box::new)
    }
}
