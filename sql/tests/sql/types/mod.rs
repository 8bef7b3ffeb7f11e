//! The types of format version 3, end to end.

mod extension_types;
mod geo;
mod matrix;
mod nested;
mod panics;
mod pruning;
mod scalars;
mod shredding;
mod variant;

use crate::support::Warehouse;

/// Asserts the value of each expression, as text.
async fn assert_values(warehouse: &Warehouse, from: &str, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (expression, expected) in cases {
        let found = warehouse.try_query_rows(&format!("select {expression} {from}")).await;
        let found = found.map_or_else(|error| error.to_string(), |rows| rows.join("; "));
        wrong.extend((found != *expected).then(|| format!("{expression}: {found}, not {expected}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The IDs of the rows of `t` that meet the condition.
async fn select_ids(warehouse: &Warehouse, condition: &str) -> String {
    warehouse.query_rows(&format!("select id from t where {condition} order by id")).await.join(" ")
}
