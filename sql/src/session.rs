//! The state that statements share: the catalog, the current namespace and the DataFusion context.

use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use datafusion::prelude::SessionContext;
use firn_catalog::{Catalog, DEFAULT_NAMESPACE, TableName};

/// Runs SQL on the tables of one catalog. Clones share the current namespace, which `USE` sets.
///
/// Each statement reads the latest version of its tables, and commits separately.
#[derive(Clone)]
pub struct Session(Arc<SessionInner>);

struct SessionInner {
    catalog: Catalog,
    namespace: Mutex<Vec<String>>,
    /// Created on first use, since DDL does not need it.
    context: OnceLock<SessionContext>,
}

impl Session {
    /// A session in the namespace `default`.
    pub fn new(catalog: Catalog) -> Self {
        let namespace = Mutex::new(vec![DEFAULT_NAMESPACE.into()]);
        Self(Arc::new(SessionInner { catalog, namespace, context: OnceLock::new() }))
    }

    /// The catalog that its tables are in.
    pub fn catalog(&self) -> &Catalog {
        &self.0.catalog
    }

    /// The namespace of unqualified table names.
    pub fn namespace(&self) -> Vec<String> {
        self.0.namespace.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Qualifies `parts` with the current namespace, unless they include one.
    pub fn table_name(&self, parts: &[String]) -> TableName {
        match parts.split_last() {
            Some((name, namespace)) if !namespace.is_empty() => TableName::new(namespace.to_vec(), name),
            _ => TableName::new(self.namespace(), parts.concat()),
        }
    }

    pub(crate) fn context_cell(&self) -> &OnceLock<SessionContext> {
        &self.0.context
    }

    pub(crate) fn set_namespace(&self, namespace: Vec<String>) {
        *self.0.namespace.lock().unwrap_or_else(PoisonError::into_inner) = namespace;
    }
}

impl Debug for Session {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("namespace", &self.namespace()).finish_non_exhaustive()
    }
}
