//! Runs a query or an `INSERT` in your own DataFusion session: `own_session WAREHOUSE "SELECT * FROM firn.default.t"`.

use firn_sql::datafusion::prelude::SessionContext;
use firn_sql::{Catalog, IcebergCatalog};

pub(crate) async fn create_context(catalog: &Catalog) -> firn_sql::Result<SessionContext> {
    let context = SessionContext::new();
    IcebergCatalog::list(catalog).await?.register(&context, "firn");
    Ok(context)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, warehouse, query] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: own_session WAREHOUSE_DIRECTORY STATEMENT".into());
    };
    Ok(create_context(&Catalog::directory(warehouse)).await?.sql(query).await?.show().await?)
}
