//! Construction of the updates that change a table to a new definition.

use firn_spec::{
    FormatVersion, LAST_ADDED, PartitionField, PartitionSpec, Properties, Schema, SortField, SortOrder,
    TableMetadata, Update,
};

/// Returns the updates that give `base` this definition, omitting the parts that are unchanged.
pub(crate) fn build_updates(
    base: &TableMetadata,
    format_version: FormatVersion,
    schema: Schema,
    partition_fields: Vec<PartitionField>,
    sort_fields: Vec<SortField>,
    properties: &Properties,
) -> Vec<Update> {
    let mut updates = Vec::new();
    if format_version != base.format_version() {
        updates.push(Update::UpgradeFormatVersion { format_version });
    }
    // Reuse an identical earlier version by its ID. Some catalogs resolve `LAST_ADDED` incorrectly after adding a
    // duplicate.
    if !schema.has_same_columns(base.current_schema()) {
        let existing = base
            .schemas()
            .iter()
            .find(|existing| existing.has_same_columns(&schema))
            .map(|existing| existing.id());
        let next_id = base.schemas().iter().map(|existing| existing.id().saturating_add(1)).fold(0, i32::max);
        if existing.is_none() {
            updates.push(Update::AddSchema { schema: schema.with_id(next_id) });
        }
        updates.push(Update::SetCurrentSchema { schema_id: existing.unwrap_or(LAST_ADDED) });
    }
    if !base.default_spec().is_equivalent(&partition_fields) {
        let existing = base
            .specs()
            .iter()
            .find(|existing| existing.is_equivalent(&partition_fields))
            .map(|existing| existing.spec_id);
        let spec_id =
            base.specs().iter().map(|existing| existing.spec_id.saturating_add(1)).fold(0, i32::max);
        let spec = PartitionSpec { spec_id, ..PartitionSpec::new(partition_fields) };
        if existing.is_none() {
            updates.push(Update::AddSpec { spec });
        }
        updates.push(Update::SetDefaultSpec { spec_id: existing.unwrap_or(LAST_ADDED) });
    }
    if sort_fields != base.default_sort_order().fields {
        let orders = base.sort_orders();
        let existing =
            orders.iter().find(|existing| existing.fields == sort_fields).map(|existing| existing.order_id);
        let mut sort_order = SortOrder::new(sort_fields);
        if !sort_order.fields.is_empty() {
            sort_order.order_id =
                orders.iter().map(|existing| existing.order_id.saturating_add(1)).fold(1, i32::max);
        }
        if existing.is_none() {
            updates.push(Update::AddSortOrder { sort_order });
        }
        updates.push(Update::SetDefaultSortOrder { sort_order_id: existing.unwrap_or(LAST_ADDED) });
    }
    let removals: Vec<_> =
        base.properties().keys().filter(|key| !properties.contains_key(*key)).cloned().collect();
    if !removals.is_empty() {
        updates.push(Update::RemoveProperties { removals });
    }
    let mut changed = properties.clone();
    changed.retain(|key, value| base.properties().get(key) != Some(value));
    if !changed.is_empty() {
        updates.push(Update::SetProperties { updates: changed });
    }
    updates
}
