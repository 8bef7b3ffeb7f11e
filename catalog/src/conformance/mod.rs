//! A test suite for any [`CatalogBackend`](crate::CatalogBackend). It needs the feature `conformance`.
//!
//! Each check takes a catalog and an empty namespace, and panics if the catalog fails it.
//! [`conformance_tests!`](crate::conformance_tests) defines a test for each required check, and for those of the
//! optional checks that are listed after the setup expression:
//!
//! | Optional check | For a catalog that |
//! |---|---|
//! | [`renames_and_registers_tables`] | implements `rename_table` and `register_table` |
//! | [`stores_namespace_properties`] | stores namespace properties |
//! | [`rejects_namespace_properties`] | does not |
//!
//! The suite injects no faults, so it does not test when a catalog returns `CommitStateUnknown`.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a failed check panics, as a test does")]

mod checks;
#[doc(hidden)]
pub mod fixtures;

pub use self::checks::{
    applies_each_concurrent_commit_once, creates_staged_table_on_commit,
    loads_created_table_with_its_definition, nests_namespaces_and_drops_only_empty_ones, purges_table_files,
    rejects_append_under_stale_schema, rejects_commit_on_stale_base, rejects_commit_to_recreated_table,
    rejects_duplicate_names, rejects_namespace_properties, renames_and_registers_tables,
    reports_whether_tables_and_namespaces_exist, resolves_names_case_insensitively,
    retains_last_column_id_after_drop, stores_namespace_properties, stores_special_characters_in_names,
};

/// Defines a module with a `#[tokio::test]` for each [conformance](crate::conformance) check.
///
/// The arguments are the module's name, a setup expression, and any optional checks. Attributes before the name apply
/// to each test. The setup expression is evaluated in each test and may use `.await`. Its value is `(guard, catalog)`,
/// where `guard` is dropped when the test ends.
///
/// ```
/// firn_catalog::conformance_tests!(
///     directory,
///     {
///         let warehouse = tempfile::tempdir().unwrap();
///         let catalog = firn_catalog::Catalog::directory(&warehouse);
///         (warehouse, catalog)
///     },
///     rejects_namespace_properties
/// );
/// ```
#[macro_export]
macro_rules! conformance_tests {
    ($(#[$attribute:meta])* $module:ident, $setup:expr $(, $optional_check:ident)* $(,)?) => {
        $crate::conformance_tests!(@module [$(#[$attribute])*] $module, $setup,
            loads_created_table_with_its_definition
            rejects_duplicate_names
            nests_namespaces_and_drops_only_empty_ones
            resolves_names_case_insensitively
            stores_special_characters_in_names
            rejects_commit_on_stale_base
            rejects_append_under_stale_schema
            applies_each_concurrent_commit_once
            retains_last_column_id_after_drop
            creates_staged_table_on_commit
            rejects_commit_to_recreated_table
            purges_table_files
            reports_whether_tables_and_namespaces_exist
            $($optional_check)*
        );
    };
    (@module $attributes:tt $module:ident, $setup:expr, $($check:ident)*) => {
        mod $module {
            #[allow(unused_imports)]
            use super::*;
            $($crate::conformance_tests!(@test $attributes $check, $setup);)*
        }
    };
    (@test [$($attribute:tt)*] $check:ident, $setup:expr) => {
        #[::tokio::test]
        $($attribute)*
        async fn $check() {
            let (_guard, catalog) = $setup;
            let namespace = $crate::conformance::fixtures::create_unique_namespace(&catalog).await;
            $crate::conformance::$check(&catalog, &namespace).await;
        }
    };
}
