//! Updating of per-column table properties when their column is renamed or dropped.

use firn_spec::{Field, FieldId, Schema, Type};
use foldhash::HashMap;

use super::PendingUpdate;

/// The separator between the prefix and the column name in a key such as `write.metadata.metrics.column.a.b`.
const COLUMN_INFIX: &str = ".column.";

/// A per-column property, bound to a field ID.
pub(super) struct ColumnProperty {
    key: String,
    field_id: FieldId,
    /// The field's dotted name at the time of binding.
    name: Option<String>,
}

impl PendingUpdate<'_> {
    /// Binds each per-column property to its field ID. Call it before a rename or a drop.
    pub(super) fn bind_column_properties(&mut self) {
        if self.column_properties.is_some() {
            return;
        }
        let mut column_keys =
            self.properties.keys().filter_map(|key| Some((key, split_column_key(key)?.1))).peekable();
        let mut bindings = Vec::new();
        let mut ids = HashMap::default();
        if column_keys.peek().is_some() {
            let schema = self.schema();
            index_dotted_names(schema.fields(), "", &mut ids);
            for (key, field_id) in column_keys.filter_map(|(key, name)| Some((key.clone(), *ids.get(name)?)))
            {
                bindings.push(ColumnProperty { key, field_id, name: dotted_name(&schema, field_id) });
            }
        }
        self.column_properties = Some(bindings);
    }

    /// Renames the bound properties of renamed fields, and removes those of dropped fields.
    pub(super) fn update_column_properties(&mut self) {
        let Some(bindings) = self.column_properties.take().filter(|bindings| !bindings.is_empty()) else {
            return;
        };
        let schema = self.schema();
        let mut renamed = Vec::new();
        for ColumnProperty { key, field_id, name } in bindings {
            let new_name = dotted_name(&schema, field_id);
            if new_name != name
                && let Some(value) = self.properties.remove(&key)
                && let Some(((prefix, _), new_name)) = split_column_key(&key).zip(new_name)
            {
                renamed.push((format!("{prefix}{COLUMN_INFIX}{new_name}"), value));
            }
        }
        self.properties.extend(renamed);
    }
}

fn dotted_name(schema: &Schema, id: FieldId) -> Option<String> {
    schema.path_of(id).map(|path| path.parts().join("."))
}

fn split_column_key(key: &str) -> Option<(&str, &str)> {
    key.split_once(COLUMN_INFIX).filter(|_| key.starts_with("write.") || key.starts_with("firn."))
}

/// Indexes each field by its full dotted name and by Java's short name, which omits the `element` or `value` above a
/// struct.
fn index_dotted_names(fields: &[Field], prefix: &str, ids: &mut HashMap<String, FieldId>) {
    for field in fields {
        let name = format!("{prefix}{}", field.name);
        let child_prefix = format!("{name}.");
        if let (Type::List(_) | Type::Map(_), Some(Field { ty: Type::Struct(inner), .. })) =
            (&field.ty, field.ty.children().last())
        {
            index_dotted_names(inner, &child_prefix, ids);
        }
        index_dotted_names(field.ty.children(), &child_prefix, ids);
        ids.insert(name, field.id);
    }
}
