//! A table's current schema as the target of `firn-formats`.

use std::sync::Arc;

use firn_formats::internal::TargetSchema;
use firn_spec::{Names, Schema, TableMetadata};

use crate::conform::Conformer;

/// The current schema with the table's aliases, former column names and CRS definitions.
pub(super) struct TableSchema(Arc<TableMetadata>);

impl TableSchema {
    pub(super) fn new_shared(metadata: &Arc<TableMetadata>) -> Arc<dyn TargetSchema> {
        Arc::new(Self(metadata.clone()))
    }
}

impl TargetSchema for TableSchema {
    fn schema(&self) -> &Schema {
        self.0.current_schema()
    }

    fn build_name_resolver(&self) -> Names<'_> {
        Names::for_table(&self.0, self.schema())
    }

    fn build_conformer(&self) -> Conformer {
        Conformer::new(&self.0, self.schema())
    }

    fn find_crs_definition(&self, key: &str) -> Option<&str> {
        self.0.properties().get(key).map(String::as_str)
    }
}
