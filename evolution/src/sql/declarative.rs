//! Declarative schema management: a `CREATE TABLE` statement as the desired state of a table.

use std::collections::hash_map::Entry;

use firn_spec::{FieldId, FormatVersion, PartitionField, Schema, TableDefinition, TableMetadata, Transform};
use foldhash::HashMap;

use super::CreateTable;
use super::create::without_initial_defaults;
use super::match_fields::match_fields;
use crate::metadata_util::{to_partition_term, to_sort_key};
use crate::{Change, Error, Result, changes_between};

impl CreateTable {
    /// Returns the definition to create if the table does not exist. `RENAMED FROM` hints are ignored.
    ///
    /// # Errors
    /// As for [`CreateTable::definition`], and if the hints form a cycle, which the next run would apply as a pending
    /// swap.
    pub fn declared(&self) -> Result<TableDefinition> {
        let definition = self.build_definition(None)?;
        let hints: HashMap<_, _> = self.former_names.iter().cloned().collect();
        let source = |id: &FieldId| {
            let named = definition.schema.find_child(definition.schema.parent(*id), hints.get(id)?);
            named.ok()?.map(|field| field.id).filter(|other| other != id)
        };
        // Cycle detection: each visited field, with the hint whose chain first reached it.
        let mut visited = HashMap::default();
        for (start, _) in &self.former_names {
            let mut chain = std::iter::successors(Some(*start), source);
            let revisited_from = chain.find_map(|id| match visited.entry(id) {
                Entry::Occupied(first) => Some(*first.get()),
                Entry::Vacant(first) => {
                    first.insert(*start);
                    None
                }
            });
            if revisited_from == Some(*start) {
                let message =
                    "a new table has no names to swap; remove the RENAMED FROM hints that name each other";
                return Err(Error::Definition(message.into()));
            }
        }
        Ok(without_initial_defaults(definition))
    }

    /// The changes that make `table` match this statement; none if it does.
    ///
    /// Columns are matched by name, or by a `RENAMED FROM` hint that has not been applied yet. The columns,
    /// identifier fields, partition spec and sort order become exactly those declared. Undeclared properties are
    /// retained, because engines store their settings there.
    ///
    /// # Errors
    /// If the statement is invalid, has another location, or omits a column without `allow_drop`.
    pub fn changes_for(&self, table: &TableMetadata, allow_drop: bool) -> Result<Vec<Change>> {
        let declared = self.build_definition(None)?;
        if let Some(location) =
            declared.location.as_ref().filter(|new| new.trim_end_matches('/') != table.location())
        {
            let old = table.location();
            return Err(Error::Definition(format!(
                "the table is at {old}, and cannot be moved to {location}"
            )));
        }
        let mut fields = declared.schema.fields().to_vec();
        let ids = match_fields(&mut fields, &self.former_names, table)?;
        let map_id = |id: FieldId| ids.get(&id).copied().unwrap_or(id);
        let identifiers = declared.schema.identifier_field_ids().iter().copied().map(map_id).collect();
        let target = Schema::new(fields).with_identifier_fields(identifiers);

        let mut changes = changes_between(table, table.current_schema(), &target);
        let dropped = |change: &Change| {
            if let Change::DropColumn { column, .. } = change { Some(column.clone()) } else { None }
        };
        let columns: Vec<_> = changes.iter().filter_map(dropped).collect();
        if !columns.is_empty() && !allow_drop {
            return Err(Error::DropNotAllowed { columns });
        }
        changes.extend(diff_spec_and_sort_order(table, &declared, map_id));
        let mut properties = declared.properties;
        if let Some(text) = properties.remove(FormatVersion::PROPERTY) {
            let version: FormatVersion = text.parse()?;
            if version != table.format_version() {
                changes.push(Change::UpgradeFormatVersion(version));
            }
        }
        // A rename also renames per-column properties, so all declared properties are set again after one.
        let is_renaming = changes.iter().any(|change| matches!(change, Change::RenameColumn { .. }));
        properties.retain(|key, value| is_renaming || table.properties().get(key) != Some(value));
        if !properties.is_empty() {
            changes.push(Change::SetProperties(properties));
        }
        Ok(changes)
    }
}

fn diff_spec_and_sort_order(
    table: &TableMetadata,
    declared: &TableDefinition,
    map_id: impl Fn(FieldId) -> FieldId,
) -> Vec<Change> {
    let column = |id| declared.schema.path_of(id).unwrap_or_default();
    let is_live = |field: &&PartitionField| field.transform != Transform::Void;
    let declared_fields: Vec<_> = declared.spec.fields.iter().filter(is_live).collect();
    let terms: Vec<_> =
        declared_fields.iter().map(|field| to_partition_term(field, column(field.source_id))).collect();
    let current_fields: Vec<_> = table.default_spec().fields.iter().filter(is_live).collect();
    // The order of partition fields is insignificant, and a v1 table cannot change it.
    let is_spec_unchanged = declared_fields.len() == current_fields.len()
        && declared_fields.iter().zip(&terms).all(|(declared_field, term)| {
            current_fields.iter().any(|field| {
                (field.source_id, &field.transform)
                    == (map_id(declared_field.source_id), &declared_field.transform)
                    && term.name.as_ref().is_none_or(|name| *name == field.name)
            })
        });
    let keys: Vec<_> =
        declared.sort_order.fields.iter().map(|field| to_sort_key(field, column(field.source_id))).collect();
    let mut sort_fields = declared.sort_order.fields.clone();
    sort_fields.iter_mut().for_each(|field| field.source_id = map_id(field.source_id));
    let is_sort_order_unchanged = sort_fields == table.default_sort_order().fields;
    let mut changes = Vec::new();
    if !is_spec_unchanged {
        changes.push(Change::SetPartitioning(terms));
    }
    if !is_sort_order_unchanged {
        changes.push(Change::SetSortOrder(keys));
    }
    changes
}
