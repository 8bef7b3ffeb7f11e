//! The schema that inputs are read into.

use firn_compute::conform::Conformer;
use firn_spec::{Names, Schema};

/// A schema with its rules for name resolution. An implementation for a table adds aliases, former names and CRS
/// definitions.
pub trait TargetSchema: Send + Sync {
    /// The schema.
    fn schema(&self) -> &Schema;

    /// Builds the resolver from the inputs' column names to the schema's fields.
    fn build_name_resolver(&self) -> Names<'_>;

    /// Builds the converter to the schema. It must resolve names as [`Self::build_name_resolver`] does.
    fn build_conformer(&self) -> Conformer;

    /// Returns the PROJJSON that defines the CRS `projjson:{key}`.
    fn find_crs_definition(&self, key: &str) -> Option<&str>;
}

impl TargetSchema for Schema {
    fn schema(&self) -> &Schema {
        self
    }

    fn build_name_resolver(&self) -> Names<'_> {
        Names::new(self)
    }

    fn build_conformer(&self) -> Conformer {
        Conformer::of_schema(self)
    }

    fn find_crs_definition(&self, _key: &str) -> Option<&str> {
        None
    }
}
