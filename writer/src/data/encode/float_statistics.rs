//! Writes float statistics that older Parquet readers understand.
//!
//! The parquet crate declares the IEEE 754 total order for floats. Readers that predate it reject the file or
//! ignore the statistics, so Firn declares the type-defined order and follows its rules.

use parquet::basic::Type;
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::AsBytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::page_index::column_index::{ColumnIndexMetaData, PrimitiveColumnIndex};
use parquet::file::statistics::{Statistics, ValueStatistics};

/// Writes a zero minimum as -0.0 and a zero maximum as +0.0. Removes the bounds of a chunk that has a NaN: an
/// engine that orders NaN above every number and ignores the NaN count would skip its row.
pub(super) fn apply_type_defined_order(chunk: &mut ColumnCloseResult) -> Result<()> {
    let statistics = match chunk.metadata.statistics() {
        Some(Statistics::Float(statistics)) => Statistics::Float(adjust_statistics(statistics, -0.0, 0.0)),
        Some(Statistics::Double(statistics)) => Statistics::Double(adjust_statistics(statistics, -0.0, 0.0)),
        _ => return Ok(()),
    };
    chunk.column_index = match &chunk.column_index {
        _ if statistics.nan_count_opt() != Some(0) => None,
        Some(column_index @ ColumnIndexMetaData::FLOAT(index)) => {
            Some(adjust_column_index(column_index, index, Type::FLOAT, -0.0, 0.0)?)
        }
        Some(column_index @ ColumnIndexMetaData::DOUBLE(index)) => {
            Some(adjust_column_index(column_index, index, Type::DOUBLE, -0.0, 0.0)?)
        }
        _ => None,
    };
    chunk.metadata = chunk.metadata.clone().into_builder().set_statistics(statistics).build()?;
    Ok(())
}

/// Replaces -0.0 or +0.0, which compare equal, with `zero`.
fn normalize_zero<T: Copy + PartialEq>(bound: &T, zero: T) -> T {
    if *bound == zero { zero } else { *bound }
}

fn adjust_statistics<T: Copy + PartialEq>(
    statistics: &ValueStatistics<T>,
    min_zero: T,
    max_zero: T,
) -> ValueStatistics<T> {
    let nan_count = statistics.nan_count_opt().unwrap_or(0);
    let min = statistics.min_opt().filter(|_| nan_count == 0).map(|min| normalize_zero(min, min_zero));
    let max = statistics.max_opt().filter(|_| nan_count == 0).map(|max| normalize_zero(max, max_zero));
    ValueStatistics::new(min, max, None, statistics.null_count_opt(), false)
        .with_nan_count(Some(nan_count))
        .with_backwards_compatible_min_max(true)
}

fn adjust_column_index<T: Copy + PartialEq + AsBytes>(
    column_index: &ColumnIndexMetaData,
    index: &PrimitiveColumnIndex<T>,
    ty: Type,
    min_zero: T,
    max_zero: T,
) -> Result<ColumnIndexMetaData> {
    let mut adjusted = ColumnIndexBuilder::new(ty);
    let bytes = |bound: Option<&T>, zero| {
        bound.map_or_else(Vec::new, |bound| normalize_zero(bound, zero).as_bytes().into())
    };
    for page in 0..column_index.num_pages() as usize {
        let min = bytes(index.min_value(page), min_zero);
        let max = bytes(index.max_value(page), max_zero);
        adjusted.append(
            column_index.is_null_page(page),
            min,
            max,
            column_index.null_count(page).unwrap_or(0),
            Some(0),
        );
    }
    column_index.get_boundary_order().into_iter().for_each(|order| adjusted.set_boundary_order(order));
    adjusted.build()
}

/// Rewrites the column orders at the end of a file. They are the footer's last field, of three bytes each in
/// Thrift's compact form, and the parquet crate has no setting for them.
pub(super) fn declare_type_defined_order(file_end: &mut [u8], column_count: usize) -> Result<()> {
    const TYPE_ORDER: [u8; 3] = [0x1C, 0, 0];
    const TOTAL_ORDER: [u8; 3] = [0x2C, 0, 0];
    /// The footer's stop byte, its length and the magic number.
    const TRAILER_BYTES: usize = 1 + 4 + 4;
    let unexpected = || ParquetError::General("the footer does not end with the column orders".into());
    let start = file_end.len().checked_sub(3 * column_count + TRAILER_BYTES).ok_or_else(unexpected)?;
    for order in file_end[start..start + 3 * column_count].as_chunks_mut::<3>().0 {
        match *order {
            TYPE_ORDER | TOTAL_ORDER => *order = TYPE_ORDER,
            _ => return Err(unexpected()),
        }
    }
    Ok(())
}
