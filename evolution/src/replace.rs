//! Replacement of a table's definition, for `CREATE OR REPLACE TABLE`.

use firn_spec::{
    Alias, Field, FieldId, FormatVersion, MAIN_BRANCH, PartitionField, Schema, TableDefinition,
    TableMetadata, Type, Update, fold_name,
};
use foldhash::{HashMap, HashSet};

use crate::evolve::partitioning::PartitionSpecUpdate;
use crate::evolve::{name_mapping, properties};
use crate::metadata_util::to_partition_term;
use crate::updates::build_updates;
use crate::{Error, Result, branch_heads};

/// Returns the updates that empty `main` and apply `definition`. Snapshots, tags and other properties are retained.
///
/// A column keeps its field ID if it keeps its name and its type, or widens it. Any other gets a fresh ID, so
/// that no field ever has two unrelated types.
///
/// # Errors
/// If the definition is invalid, requires a format version that it does not specify, or has another location. If the
/// table has another branch, also if a column would lose its field ID, or is required and has no values on that
/// branch.
pub fn replace_table(table: &TableMetadata, definition: &TableDefinition) -> Result<Vec<Update>> {
    if let Some(location) =
        definition.location.as_ref().filter(|new| new.trim_end_matches('/') != table.location())
    {
        let old = table.location();
        return Err(Error::Definition(format!(
            "the table is at {old}, and replacing it cannot move it to {location}"
        )));
    }
    properties::validate_properties(&definition.properties)?;
    let fresh = definition.with_fresh_ids(table.highest_field_id())?;
    let mut fields = fresh.schema.fields().to_vec();
    let mut id_mapping = HashMap::default();
    reuse_field_ids(&mut fields, table.current_schema().fields(), &mut id_mapping);
    let map_id = |id: FieldId| id_mapping.get(&id).copied().unwrap_or(id);
    let identifiers = fresh.schema.identifier_field_ids().iter().copied().map(map_id).collect();
    let schema = Schema::new(fields).with_identifier_fields(identifiers);
    check_other_branches(table, &schema)?;

    let term = |field: &PartitionField| {
        to_partition_term(field, fresh.schema.path_of(field.source_id).unwrap_or_default())
    };
    let mut spec = PartitionSpecUpdate::new(table);
    spec.set(&fresh.spec.fields.iter().map(term).collect::<Vec<_>>(), &schema)?;
    let mut sort_fields = fresh.sort_order.fields;
    sort_fields.iter_mut().for_each(|field| field.source_id = map_id(field.source_id));

    let mut properties = table.properties().clone();
    Alias::all(table.properties()).for_each(|alias| drop(properties.remove(&alias.to_property().0)));
    properties.extend(fresh.properties);
    let requested_version =
        properties.remove(FormatVersion::PROPERTY).map(|version| version.parse()).transpose()?;
    name_mapping::update_name_mapping(&mut properties, table, &schema)?;

    let version = requested_version.unwrap_or(table.format_version());
    let mut updates = build_updates(table, version, schema, spec.fields, sort_fields, &properties);
    if table.refs().contains_key(MAIN_BRANCH) {
        updates.push(Update::RemoveSnapshotRef { ref_name: MAIN_BRANCH.into() });
    }
    table.apply(&updates)?;
    Ok(updates)
}

fn reuse_field_ids(fields: &mut [Field], old_fields: &[Field], id_mapping: &mut HashMap<FieldId, FieldId>) {
    let by_name: HashMap<_, _> = old_fields.iter().map(|old| (&old.name, old)).collect();
    for field in fields {
        let Some(old) = by_name.get(&field.name).filter(|old| can_reuse_id(old, field)) else { continue };
        id_mapping.insert(field.id, old.id);
        field.id = old.id;
        reuse_field_ids(field.ty.children_mut(), old.ty.children(), id_mapping);
    }
}

/// Whether `old` can evolve to `new` without validating data.
fn can_reuse_id(old: &Field, new: &Field) -> bool {
    let is_type_compatible = match (&old.ty, &new.ty) {
        (Type::List(old), Type::List(new)) => can_reuse_id(old, new),
        (Type::Map(old), Type::Map(new)) => {
            old[0].ty.to_string() == new[0].ty.to_string() && can_reuse_id(&old[1], &new[1])
        }
        (old, new) => old.is_same_kind(new) || old.promotion_version(new) == Some(FormatVersion::V1),
    };
    is_type_compatible && old.initial_default == new.initial_default && (old.required || !new.required)
}

/// Other branches keep their rows, and are read with the new schema.
fn check_other_branches(table: &TableMetadata, schema: &Schema) -> Result<()> {
    let Some((branch, _)) = branch_heads(table).find(|(name, _)| *name != MAIN_BRANCH) else {
        return Ok(());
    };
    let old_columns = table.current_schema().fields();
    if let Some(field) = find_reassigned_field(schema.fields(), old_columns) {
        let column = schema.path_of(field.id).unwrap_or_default();
        return Err(Error::Definition(format!(
            "the new definition of column {column} is incompatible with its values on branch {branch}, which would \
             read as null; keep the column's name, type, nullability and default, give the new column another \
             name, or first DROP BRANCH {branch}"
        )));
    }
    let is_old = |id| table.current_schema().field(id).is_some();
    let lacks_values = |field: &&Field| {
        field.required
            && field.initial_default.is_none()
            && !is_old(field.id)
            && schema.parent(field.id).is_none_or(|parent| is_old(parent.id))
    };
    match schema.walk().find(lacks_values).and_then(|field| schema.path_of(field.id)) {
        Some(column) => Err(Error::HasNulls { column, branch: branch.into() }),
        None => Ok(()),
    }
}

/// The first field, at any depth, that has the name of an old sibling in any letter case but another ID.
fn find_reassigned_field<'a>(fields: &'a [Field], old_fields: &[Field]) -> Option<&'a Field> {
    let old_by_id: HashMap<_, _> = old_fields.iter().map(|old| (old.id, old)).collect();
    let old_names: HashSet<_> = old_fields.iter().map(|old| fold_name(&old.name)).collect();
    fields.iter().find_map(|field| match old_by_id.get(&field.id) {
        Some(old) => find_reassigned_field(field.ty.children(), old.ty.children()),
        None => Some(field).filter(|field| old_names.contains(&fold_name(&field.name))),
    })
}
