//! The catalog, storage and runtime that a test runs on.

use firn_catalog::{Catalog, CatalogConfig, Table, TableName};
use firn_spec::Uuid;
use tempfile::TempDir;

use crate::workload::Operation;

/// A catalog and its storage. The last three need the loopback servers that `interop/servers.py run` starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// A directory on the local disk
    Local,
    /// A SQL catalog in SQLite
    Sqlite,
    /// A directory in a bucket
    S3,
    /// A SQL catalog in PostgreSQL
    Postgres,
    /// Iceberg's Java REST catalog, over a bucket
    Rest,
}

impl Backend {
    pub(crate) fn is_available(self) -> bool {
        matches!(self, Self::Local | Self::Sqlite) || std::env::var_os("FIRN_TEST_S3_ENDPOINT").is_some()
    }
}

/// A catalog and a unique table name in it.
pub(crate) struct TestEnvironment {
    pub(crate) config: CatalogConfig,
    pub(crate) name: TableName,
    /// Deleted on drop. `None` in a worker process, whose parent owns the directory.
    directory: Option<TempDir>,
}

impl TestEnvironment {
    pub(crate) fn new(backend: Backend) -> Self {
        Self::in_directory(backend, TempDir::new().unwrap())
    }

    pub(crate) fn in_directory(backend: Backend, directory: TempDir) -> Self {
        let read_variable = |name: &str| {
            std::env::var(format!("FIRN_TEST_{name}"))
                .expect("needs servers: run this under interop/servers.py run")
        };
        let with_s3 = |config: CatalogConfig| {
            let config =
                config.with("s3.endpoint", &read_variable("S3_ENDPOINT")).with("s3.region", "us-east-1");
            config
                .with("s3.access-key-id", &read_variable("S3_KEY"))
                .with("s3.secret-access-key", &read_variable("S3_SECRET"))
        };
        let path = directory.path().to_str().unwrap();
        let config = match backend {
            Backend::Local => CatalogConfig::default().with("warehouse", path),
            Backend::Sqlite => {
                CatalogConfig::new(&format!("sqlite:///{path}/catalog.db")).with("warehouse", path)
            }
            Backend::S3 => with_s3(CatalogConfig::default().with("warehouse", "s3://lake/soak")),
            Backend::Postgres => CatalogConfig::new(&read_variable("POSTGRES")).with("warehouse", path),
            Backend::Rest => with_s3(CatalogConfig::new(&read_variable("REST"))),
        };
        Self {
            config,
            name: TableName::new(["default"], format!("t{}", Uuid::new_v4().simple())),
            directory: Some(directory),
        }
    }

    /// Serializes the environment for a worker process: the table name, then each catalog property as `key=value`.
    pub(crate) fn to_arguments(&self) -> impl Iterator<Item = String> {
        let properties = self.config.properties.iter().map(|(key, value)| format!("{key}={value}"));
        [self.name.name.clone()].into_iter().chain(properties)
    }

    pub(crate) fn from_arguments(arguments: &[String]) -> Self {
        let properties = arguments[1..].iter().filter_map(|property| property.split_once('='));
        let config =
            properties.fold(CatalogConfig::default(), |config, (key, value)| config.with(key, value));
        Self { config, name: TableName::new(["default"], &arguments[0]), directory: None }
    }

    pub(crate) fn path(&self) -> &std::path::Path {
        self.directory.as_ref().unwrap().path()
    }

    pub(crate) async fn connect(&self) -> Catalog {
        Catalog::connect(&self.config).await.unwrap()
    }

    pub(crate) async fn create_table(&self, properties: &str) {
        Operation::Create(properties.into(), None)
            .run(&self.connect().await, &self.name, || ())
            .await
            .unwrap();
    }

    pub(crate) async fn load_table(&self) -> Table {
        self.connect().await.load_table(&self.name).await.unwrap()
    }
}

/// Runs `future` on a single-threaded runtime, which keeps the request order mostly reproducible and lets many
/// processes share few cores.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(Box::pin(future))
}
