//! Test fixtures, in addition to those of the conformance suite.

pub(crate) use firn_catalog::assert_fails;
pub(crate) use firn_catalog::conformance::fixtures::*;
use firn_catalog::{Catalog, Table, TableName};

pub(crate) fn build_events_name() -> TableName {
    TableName::new(["default"], "events")
}

/// Returns the guard of a new temporary directory, and its canonical path.
pub(crate) fn create_temp_directory() -> (tempfile::TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().canonicalize().unwrap().to_str().unwrap().into();
    (directory, path)
}

pub(crate) async fn create_events(catalog: &Catalog, properties: &[(&str, &str)]) -> Table {
    catalog.create_table(&build_events_name(), &build_definition(properties)).await.unwrap()
}
