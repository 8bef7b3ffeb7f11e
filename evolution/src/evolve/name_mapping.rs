//! Updating of the default name mapping after a schema change.

use firn_spec::{Field, FieldId, MappedField, NameMapping, Properties, Schema, TableMetadata};
use foldhash::{HashMap, HashSet};

use crate::Result;
use crate::metadata_util::walk_with_parents;

/// Adds the names in `schema` to the mapping in `properties`, if there is one.
///
/// Unlike in Java, a name is never reassigned to another field: imported files still use it for the first field,
/// whose values would appear in the second.
pub(crate) fn update_name_mapping(
    properties: &mut Properties,
    table: &TableMetadata,
    schema: &Schema,
) -> Result<()> {
    let Some(before) = NameMapping::from_properties(properties)? else {
        return Ok(());
    };
    let mut first_owners = HashMap::default();
    for old_schema in table.schemas() {
        for (parent, field) in walk_with_parents(old_schema) {
            first_owners.entry((parent, field.name.as_str())).or_insert(field.id);
        }
    }
    let mut mapping = before.clone();
    extend_mapping(&mut mapping, None, schema.fields(), &first_owners);
    if mapping != before {
        properties.insert(NameMapping::PROPERTY.into(), mapping.to_property());
    }
    Ok(())
}

type FirstOwners<'a> = HashMap<(Option<FieldId>, &'a str), FieldId>;

fn extend_mapping(
    mapping: &mut NameMapping,
    parent: Option<FieldId>,
    fields: &[Field],
    first_owners: &FirstOwners,
) {
    let mapped_names: HashSet<_> = mapping.0.iter().flat_map(|entry| entry.names.clone()).collect();
    let entries: HashMap<_, _> =
        mapping.0.iter().enumerate().map(|(index, entry)| (entry.field_id, index)).collect();
    for field in fields {
        let is_unassigned = !mapped_names.contains(&field.name)
            && first_owners.get(&(parent, field.name.as_str())).is_none_or(|owner| *owner == field.id);
        let index = match entries.get(&Some(field.id)) {
            Some(index) => *index,
            None if is_unassigned => {
                let fields = NameMapping::default();
                mapping.0.push(MappedField { field_id: Some(field.id), names: Vec::new(), fields });
                mapping.0.len() - 1
            }
            None => continue,
        };
        let entry = &mut mapping.0[index];
        if is_unassigned {
            entry.names.push(field.name.clone());
        }
        extend_mapping(&mut entry.fields, Some(field.id), field.ty.children(), first_owners);
    }
}
