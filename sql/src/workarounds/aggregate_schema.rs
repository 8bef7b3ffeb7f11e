//! DataFusion derives the field metadata and nullability of an expression twice, for its logical and its physical plan.
//! Where the two differ, it reports an internal error for any aggregate, `DISTINCT` or `UNION` above the expression.

use datafusion::config::ConfigOptions;

/// Turns that comparison off. An aggregate runs with its physical input's schema, which describes its batches.
pub(crate) fn skip_schema_check(options: &mut ConfigOptions) {
    options.execution.skip_physical_aggregate_schema_check = true;
}
