//! DataFusion's aggregate for `DISTINCT ... ORDER BY ... LIMIT` can lose an infinity among its keys.

use datafusion::config::ConfigOptions;

/// Has the ordinary aggregate run in its place.
pub(crate) fn disable(options: &mut ConfigOptions) {
    options.optimizer.enable_topk_aggregation = false;
}
