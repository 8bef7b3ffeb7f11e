//! Workarounds for defects of DataFusion: each rewrites the plan or rejects the statement.
//!
//! Each file has one defect, and a test in `tests/sql/upstream` that asserts the defect on a bare DataFusion session.
//! When an upgrade makes that test fail, delete the test and the workaround.

pub(crate) mod aggregate_schema;
pub(crate) mod built_in_functions;
mod date_trunc_range;
pub(crate) mod eager_conditions;
pub(crate) mod expression_names;
pub(crate) mod filtered_aggregate_statistics;
pub(crate) mod function_wrappers;
pub(crate) mod functional_dependencies;
pub(crate) mod global_aggregate_filter;
pub(crate) mod list_arithmetic;
pub(crate) mod map_entries;
pub(crate) mod nested_extremes;
pub(crate) mod null_safe_join_keys;
pub(crate) mod range_frame_overflow;
pub(crate) mod recursive_metadata;
mod scalar_rounding;
pub(crate) mod signed_zeros;
pub(crate) mod sliding_aggregates;
pub(crate) mod struct_extremes;
pub(crate) mod struct_fields;
pub(crate) mod subqueries;
pub(crate) mod top_k_aggregate;
pub(crate) mod unbounded_lengths;
pub(crate) mod window_monotonicity;
pub(crate) mod zero_product;

type OptimizerRuleRef = std::sync::Arc<dyn datafusion::optimizer::OptimizerRule + Send + Sync>;
