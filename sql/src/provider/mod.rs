//! Iceberg tables as DataFusion table providers.

mod dynamic_filter;
mod exec;
mod filters;
mod nested_projection;
mod packed_columns;
mod table;

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::DefaultTableSource;
use datafusion::logical_expr::{LogicalPlan, TableScan, TableSource};
use datafusion::physical_plan::ExecutionPlan;
use firn_reader::ScanPlan;
use firn_spec::Predicate;

use self::exec::IcebergScan;
pub(crate) use self::nested_projection::NestedProjection;
pub(crate) use self::packed_columns::{unpack_batch, unpack_schema};
pub use self::table::IcebergTable;
pub(crate) use self::table::metadata_column_name;

pub(crate) fn get_scanned_table(scan: &TableScan) -> Option<&IcebergTable> {
    as_iceberg_table(&scan.source)
}

pub(crate) fn as_iceberg_table(source: &Arc<dyn TableSource>) -> Option<&IcebergTable> {
    source.downcast_ref::<DefaultTableSource>()?.table_provider.downcast_ref()
}

/// Every scan of an Iceberg table in a plan.
pub(crate) fn collect_scan_plans(plan: &Arc<dyn ExecutionPlan>) -> Vec<ScanPlan> {
    let mut scans = Vec::new();
    let walk = plan.apply(|node| {
        scans.extend(node.downcast_ref::<IcebergScan>().map(|scan| scan.plan()));
        Ok(TreeNodeRecursion::Continue)
    });
    walk.map_or_else(|_| Vec::new(), |_| scans)
}

/// Returns the predicate of a plan that is a single scan, with no node above it that drops rows.
pub(crate) fn find_exact_predicate(plan: &LogicalPlan) -> Option<Predicate> {
    match plan {
        LogicalPlan::Projection(projection) => find_exact_predicate(&projection.input),
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() => {
            get_scanned_table(scan)?.predicate(&scan.filters).ok()
        }
        _ => None,
    }
}

/// Returns a predicate that matches every row of `table` that `plan` reads, for conflict detection.
pub(crate) fn compute_read_predicate(plan: &LogicalPlan, table: &firn_io::StoredTable) -> Predicate {
    let mut predicates = Vec::new();
    let walk = plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Some(scanned) = get_scanned_table(scan).filter(|scanned| scanned.is_same_table(table))
        {
            predicates.push(scanned.predicate(&scan.filters)?);
        }
        Ok(TreeNodeRecursion::Continue)
    });
    // Another version's predicate may name fields that the table no longer has.
    let schema = table.metadata.current_schema();
    let read = walk.map_or(Predicate::Always, |_| Predicate::or(predicates));
    if read.field_ids().iter().all(|id| schema.field(*id).is_some()) { read } else { Predicate::Always }
}
