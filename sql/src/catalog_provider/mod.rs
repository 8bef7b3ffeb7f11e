//! An Iceberg catalog as a DataFusion [`CatalogProvider`], for a caller's own `SessionContext`.

mod insert;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::prelude::SessionContext;
use firn_catalog::{Catalog, TableName};
use firn_spec::quote_name;

use self::insert::{LosslessInsertCasts, WritableTable};
use crate::Result;
use crate::error::external;

/// Exposes each namespace of a [`Catalog`] as a DataFusion schema. A nested namespace is named with dots, as in
/// `sales.eu`.
///
/// Names are listed once, by [`IcebergCatalog::list`]. Each query reads the latest version of its tables. Columns
/// carry no field IDs; for those, use an [`IcebergTable`](crate::IcebergTable).
///
/// To write with `INSERT`, add the catalog to a context with [`IcebergCatalog::register`].
#[derive(Debug)]
pub struct IcebergCatalog(BTreeMap<String, Arc<NamespaceProvider>>);

#[derive(Debug)]
struct NamespaceProvider {
    catalog: Catalog,
    parts: Vec<String>,
    tables: Vec<String>,
}

impl IcebergCatalog {
    /// Lists the catalog's namespaces and tables.
    ///
    /// # Errors
    /// If the catalog cannot be read.
    pub async fn list(catalog: &Catalog) -> Result<Self> {
        let mut namespaces = BTreeMap::new();
        let mut pending = catalog.list_namespaces(&[]).await?;
        while let Some(parts) = pending.pop() {
            pending.extend(catalog.list_namespaces(&parts).await?);
            let tables = catalog.list_tables(&parts).await?.into_iter().map(|table| table.name).collect();
            namespaces.insert(
                format_schema_name(&parts),
                Arc::new(NamespaceProvider { catalog: catalog.clone(), parts, tables }),
            );
        }
        Ok(Self(namespaces))
    }

    /// Registers this catalog in `context` under `name`, for queries, `INSERT INTO` and `INSERT OVERWRITE`.
    ///
    /// DataFusion casts inserted values to the column types before a table sees them, and its casts round and
    /// truncate. This also adds the analyzer rule that makes those casts lossless, without which an `INSERT` is rejected.
    pub fn register(self, context: &SessionContext, name: &str) {
        context.register_catalog(name, Arc::new(self));
        if !LosslessInsertCasts::is_registered(&context.state()) {
            context.add_analyzer_rule(Arc::new(LosslessInsertCasts));
            context.add_optimizer_rule(Arc::new(LosslessInsertCasts));
        }
    }
}

/// Joins `parts` with dots. A part that contains a dot is quoted, so that names are unique.
fn format_schema_name(parts: &[String]) -> String {
    let quote_if_needed =
        |part: &String| if part.contains(['.', '"']) { quote_name(part).into() } else { part.clone() };
    parts.iter().map(quote_if_needed).collect::<Vec<_>>().join(".")
}

impl CatalogProvider for IcebergCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(self.0.get(name)?.clone())
    }
}

#[async_trait]
impl SchemaProvider for NamespaceProvider {
    fn table_names(&self) -> Vec<String> {
        self.tables.clone()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.tables.iter().any(|table| table == name)
    }

    async fn table(&self, name: &str) -> datafusion::error::Result<Option<Arc<dyn TableProvider>>> {
        let table = match self.catalog.load_table(&TableName::new(&self.parts, name)).await {
            Err(firn_catalog::Error::NoSuchTable { .. }) => return Ok(None),
            loaded => loaded.map_err(external)?,
        };
        Ok(Some(Arc::new(WritableTable::new(table).map_err(external)?)))
    }
}
