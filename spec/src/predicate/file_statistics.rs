//! Column statistics from the metrics of a data file.

use crate::{ColumnStatistics, DataFile, GeoBox, Operand, Statistics, Type, Value};

impl Statistics for DataFile {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        let ty = &operand.ty;
        let Some(metrics) = self.metrics_of(operand.field_id).filter(|_| !ty.is_nested()) else {
            return ColumnStatistics::default();
        };
        let mut column =
            ColumnStatistics::from_counts(metrics.value_count, metrics.null_count, metrics.nan_count);
        if operand.variant.is_some() {
            // Without decoding the variant bounds, a path's values are known only if the column is entirely null.
            return if column.may_have_value {
                ColumnStatistics::default()
            } else {
                ColumnStatistics::constant(None)
            };
        }
        // Java does not count, for these types, the nulls that come from a null parent.
        column.may_have_null |=
            operand.under_optional && (ty.is_floating() || ty.is_geo() || *ty == Type::Variant);
        let lower = metrics.lower_bound.as_deref();
        let upper = metrics.upper_bound.as_deref();
        if ty.is_geo() {
            column.extent = lower.zip(upper).and_then(|(lower, upper)| GeoBox::from_bounds(lower, upper, ty));
        } else if *ty != Type::Uuid && *ty != Type::Variant {
            // Ignore UUID bounds: Java merges row group bounds in signed order, so they may be invalid in any order.
            column.lower = lower.and_then(|bound| Value::from_bytes(bound, ty).ok());
            column.upper = upper.and_then(|bound| Value::from_bytes(bound, ty).ok());
        }
        column
    }
}
