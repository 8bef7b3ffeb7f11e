//! Sort orders.

use serde::{Deserialize, Serialize};

use crate::partition::{absent_id, check_source, is_absent, resolve_source_ids};
use crate::{ExtraFields, FieldId, Result, Schema, Transform};

/// One version of a table's sort order. The default has no fields and ID 0, and means unsorted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SortOrder {
    /// The order's ID, unique within the table.
    pub order_id: i32,
    /// The keys, most significant first.
    pub fields: Vec<SortField>,
    /// Unrecognized JSON fields.
    #[serde(flatten)]
    pub extra_fields: ExtraFields,
}

/// One key of a sort order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SortField {
    /// The transform that produces the sort key.
    pub transform: Transform,
    /// The source column's ID; -1 for a multi-argument transform, whose `source-ids` remain in `extra_fields`.
    #[serde(default = "absent_id", skip_serializing_if = "is_absent")]
    pub source_id: FieldId,
    /// The sort direction.
    pub direction: SortDirection,
    /// The position of nulls.
    pub null_order: NullOrder,
    /// Unrecognized JSON fields.
    #[serde(flatten)]
    pub extra_fields: ExtraFields,
}

/// The direction of a sort key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SortDirection {
    /// Ascending.
    Asc,
    /// Descending.
    Desc,
}

/// The position of nulls in a sort.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NullOrder {
    /// Before all values.
    NullsFirst,
    /// After all values.
    NullsLast,
}

impl SortField {
    /// The IDs of the source columns. Only an unknown transform can have more than one.
    pub fn source_ids(&self) -> Vec<FieldId> {
        resolve_source_ids(self.source_id, &self.extra_fields)
    }

    /// A sort key.
    pub fn new(
        source_id: FieldId,
        transform: Transform,
        direction: SortDirection,
        null_order: NullOrder,
    ) -> Self {
        Self { transform, source_id, direction, null_order, extra_fields: ExtraFields::new() }
    }
}

impl SortOrder {
    /// An order with ID 1, or 0 if it has no fields.
    pub fn new(fields: Vec<SortField>) -> Self {
        Self { order_id: (!fields.is_empty()).into(), fields, extra_fields: ExtraFields::new() }
    }

    /// Checks that rows of `schema` can be sorted by this order.
    ///
    /// # Errors
    /// If a source is missing, repeated or of the wrong type.
    pub fn validate(&self, schema: &Schema) -> Result<()> {
        for field in &self.fields {
            for source_id in field.source_ids() {
                check_source("sort", &field.transform, source_id, schema)?;
            }
        }
        Ok(())
    }
}
