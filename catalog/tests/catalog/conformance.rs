//! The conformance suite, run on each catalog. `interop/servers.py run` starts the servers.

use firn_catalog::{Catalog, CatalogConfig, conformance_tests};

use crate::support::create_temp_directory;

#[expect(dead_code, reason = "the example's main function is not called")]
#[path = "../../examples/custom_catalog.rs"]
mod custom_catalog;

/// Connects with the configuration that `build_config` returns for a new temporary directory.
async fn connect_catalog(build_config: impl Fn(&str) -> CatalogConfig) -> (tempfile::TempDir, Catalog) {
    let (directory, path) = create_temp_directory();
    (directory, Catalog::connect(&build_config(&path)).await.unwrap())
}

fn build_warehouse_config(warehouse: &str) -> CatalogConfig {
    CatalogConfig::default().with("warehouse", warehouse)
}

#[cfg(any(feature = "rest", feature = "sql"))]
fn get_env_var(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

#[cfg(feature = "rest")]
fn add_s3_properties(config: CatalogConfig, secret: &str) -> CatalogConfig {
    let config = config.with("s3.endpoint", &get_env_var("FIRN_TEST_S3_ENDPOINT"));
    config.with("s3.access-key-id", &get_env_var("FIRN_TEST_S3_KEY")).with("s3.secret-access-key", secret)
}

conformance_tests!(
    local_directory,
    connect_catalog(build_warehouse_config).await,
    rejects_namespace_properties
);

conformance_tests!(
    custom_catalog_example,
    {
        let (directory, path) = create_temp_directory();
        (directory, custom_catalog::create_memory_catalog(&path))
    },
    rejects_namespace_properties
);

#[cfg(feature = "rest")]
conformance_tests!(
    #[ignore = "needs servers: see interop/servers.py"]
    s3_server_directory,
    connect_catalog(|_| add_s3_properties(
        build_warehouse_config("s3://lake/directory"),
        &get_env_var("FIRN_TEST_S3_SECRET")
    ))
    .await,
    rejects_namespace_properties
);

#[cfg(feature = "sql")]
conformance_tests!(
    sqlite,
    connect_catalog(|path| build_warehouse_config(path).with("uri", &format!("sqlite:///{path}/catalog.db")))
        .await,
    renames_and_registers_tables,
    stores_namespace_properties
);

#[cfg(feature = "sql")]
conformance_tests!(
    #[ignore = "needs servers: see interop/servers.py"]
    postgres_server,
    connect_catalog(|path| build_warehouse_config(path).with("uri", &get_env_var("FIRN_TEST_POSTGRES")))
        .await,
    renames_and_registers_tables,
    stores_namespace_properties
);

// The client's secret key is wrong, so files are accessible only with the credentials that the catalog vends.
#[cfg(feature = "rest")]
conformance_tests!(
    #[ignore = "needs servers: see interop/servers.py"]
    rest_server,
    connect_catalog(|_| {
        let config = CatalogConfig::new(&get_env_var("FIRN_TEST_REST"));
        add_s3_properties(config.with("credential", "id:secret").with("rest-page-size", "1"), "wrong")
    })
    .await,
    renames_and_registers_tables,
    stores_namespace_properties
);
