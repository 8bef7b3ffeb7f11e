//! Schema history: diffs, migrations, per-field history and compatibility.

pub(crate) mod blame;
pub(crate) mod dependents;
pub(crate) mod diff;
pub(crate) mod history;
pub(crate) mod impact;
pub(crate) mod migration;
pub(crate) mod schema_change;
