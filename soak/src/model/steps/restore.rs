//! Steps that restore a dropped field or revert to an earlier schema.

use super::ModelStep;
use crate::model::generator::Generator;
use crate::model::schema::{FieldPath, ModelField, is_same_name, quote_identifier};
use crate::model::table::Model;

pub(super) fn restore_column(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let before = model.clone();
    let is_live = |field: &ModelField| before.schema.find(field.id).is_some();
    let last_paths = before.field_ids.keys().filter_map(|id| before.find_last_schema_with(*id)?.path_to(*id));
    let old = generator
        .choose_from(last_paths.filter(|path| !is_live(path.field()) && path.parent().is_none_or(is_live)))?;
    let mut field = old.field().clone();
    let parent_id = old.parent().map_or(before.schema.id, |parent| parent.id);
    let parent = before.schema.path_to(parent_id).unwrap_or_default();
    let mut sql = format!("RESTORE COLUMN {}", parent.child_sql(&field.name));

    let mut past_siblings =
        before.schemas.values().filter_map(|past| past.find(parent_id)).flat_map(|parent| &parent.children);
    if past_siblings
        .any(|other| other.id != field.id && !is_live(other) && is_same_name(&other.name, &field.name))
    {
        sql += &format!(" FIELD ID {}", before.field_ids[&field.id]);
    }
    let siblings = &mut model.schema.descendant_mut(&parent.ids()).children;
    let is_name_in_use = |name: &str| siblings.iter().any(|other| is_same_name(&other.name, name));
    if is_name_in_use(&field.name) {
        field.name = generator.generate_name().into();
        sql += &format!(" AS {}", quote_identifier(&field.name));
    }
    let step = ModelStep::alter("restore", &sql)
        .expect_error_if(is_name_in_use(&field.name), "the name is already in use");

    let old_siblings = &before.find_last_schema_with(field.id)?.find(parent_id)?.children;
    let preceding = old_siblings.iter().take_while(|other| other.id != field.id);
    let predecessor_index =
        preceding.filter_map(|other| siblings.iter().position(|live| live.id == other.id)).last();
    siblings.insert(predecessor_index.map_or(0, |index| index + 1), field);
    make_restored_fields_optional(model, &before.schema);
    Some(step)
}

pub(super) fn revert_schema(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let before = model.clone();
    let (id, target_schema) = generator
        .choose_from(before.schemas.iter().rev().take(5).filter(|(_, past)| **past != before.schema))?;
    let narrows_a_type = target_schema.paths().iter().map(FieldPath::field).any(|field| {
        before
            .find_last_schema_with(field.id)
            .and_then(|last| last.find(field.id))
            .is_some_and(|field_now| field_now.field_type != field.field_type)
    });
    let step = ModelStep::alter("revert", &format!("REVERT SCHEMA TO {id}"));
    model.schema = target_schema.clone();
    make_restored_fields_optional(model, &before.schema);
    Some(step.expect_error_if(narrows_a_type, "it would narrow a type"))
}

fn make_restored_fields_optional(model: &mut Model, before: &ModelField) {
    for path in model.schema.clone().paths() {
        if path.field().required && before.find(path.field().id).is_none() && !path.is_map_key() {
            model.schema.descendant_mut(&path.ids()).required = false;
            model.previously_required.insert(path.field().id);
        }
    }
}
