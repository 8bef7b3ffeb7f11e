//! `RESTORE COLUMN` and `REVERT SCHEMA`.

use firn_spec::{ColumnPath, Field, FieldId, Schema, Warning, WarningKind, quote_name};
use foldhash::HashSet;

use super::PendingUpdate;
use super::field_tree::{FieldTree, NodeId};
use crate::{Error, Result, branch_heads};

impl PendingUpdate<'_> {
    pub(super) fn restore_column(
        &mut self,
        column: &ColumnPath,
        field_id: Option<FieldId>,
        new_name: Option<&str>,
    ) -> Result<()> {
        let parent = self.resolve_struct(&column.parent().unwrap_or_default())?;
        let base = self.base;
        let parent_id = (parent != NodeId::ROOT).then(|| self.tree.field(parent).id);
        let is_dropped = |field: &&Field| self.tree.find_child_by_id(parent, field.id).is_none();
        // Each schema that contains the parent struct, with the struct's definition in that schema.
        let historical_parents = base.schemas_newest_first().filter_map(|schema| match parent_id {
            Some(id) => Some((&**schema, Some(schema.field(id)?))),
            None => Some((&**schema, None)),
        });
        let found = historical_parents.clone().find_map(|(schema, ancestor)| {
            let dropped_field = schema.find_child(ancestor, column.name()).ok()?.filter(is_dropped)?;
            field_id
                .is_none_or(|id| id == dropped_field.id)
                .then(|| (dropped_field, schema, get_children(schema, ancestor)))
        });
        let Some((dropped_field, schema, siblings)) = found else {
            let mut seen = HashSet::default();
            let dropped = historical_parents
                .flat_map(|(schema, ancestor)| get_children(schema, ancestor))
                .filter(is_dropped);
            let dropped = dropped.filter(|field| seen.insert(field.id));
            let dropped = dropped.map(|field| format!("{} (field ID {})", quote_name(&field.name), field.id));
            return Err(Error::NothingToRestore {
                column: column.clone(),
                dropped: dropped.take(12).collect(),
            });
        };
        let mut field = base.latest_field(dropped_field.id).unwrap_or(dropped_field).clone();
        field.name = new_name.unwrap_or(&dropped_field.name).into();
        if let Some(conflict) = self.tree.find_child(parent, &field.name)? {
            return Err(Error::RestoredNameTaken { column: self.tree.path(conflict) });
        }
        self.prepare_restored_field(&mut field, &self.tree.path(parent));

        // Insert the field after its nearest former predecessor that still exists.
        let preceding = siblings.iter().take(schema.position(dropped_field.id).unwrap_or_default());
        let previous = preceding.rev().find_map(|sibling| self.tree.find_child_by_id(parent, sibling.id));
        let node = self.tree.insert(parent, previous, field);
        self.remove_shadowed_alias(node);
        Ok(())
    }

    pub(super) fn revert_schema(&mut self, schema_id: i32) -> Result<()> {
        let target = self.base.schema(schema_id).ok_or(Error::UnknownSchema { schema_id })?;
        let current_schema = self.schema();
        for field in target.walk() {
            let Some(latest) = current_schema.field(field.id).or_else(|| self.base.latest_field(field.id))
            else {
                continue;
            };
            if !latest.ty.is_same_kind(&field.ty) && latest.ty.promotion_version(&field.ty).is_none() {
                let column =
                    current_schema.path_of(field.id).or_else(|| target.path_of(field.id)).unwrap_or_default();
                let from = Box::new(latest.ty.clone());
                let to = Box::new(field.ty.clone());
                return Err(Error::RevertNarrows { schema_id, column, from, to });
            }
        }
        let mut fields = target.fields().to_vec();
        self.revert_fields(&mut fields, &ColumnPath::default(), &current_schema);
        self.tree = FieldTree::new(fields);
        self.identifiers = target.identifier_field_ids().to_vec();

        let reverted = self.schema();
        let is_required = |id: &FieldId| {
            reverted.field(*id).into_iter().chain(reverted.ancestors(*id)).all(|field| field.required)
        };
        if !self.identifiers.iter().all(is_required) {
            self.identifiers.clear();
            self.warnings.push(Warning::new(
                WarningKind::Constraint,
                "the table is left without identifier fields, since one may now be null",
            ));
        }
        Ok(())
    }

    fn revert_fields(&mut self, fields: &mut [Field], parent: &ColumnPath, current_schema: &Schema) {
        for field in fields {
            match current_schema.field(field.id) {
                None => self.prepare_restored_field(field, parent),
                Some(current) => {
                    if field.required && !current.required {
                        self.newly_required_ids.insert(field.id);
                    }
                    let column = parent.child(&field.name);
                    self.revert_fields(field.ty.children_mut(), &column, current_schema);
                }
            }
        }
    }

    /// Prepares a dropped field for restoring. It stays required only if no row can have been written without it.
    fn prepare_restored_field(&mut self, field: &mut Field, parent: &ColumnPath) {
        let column = parent.child(&field.name);
        if self.base.current_schema().field(field.id).is_none() {
            self.restored_ids.insert(field.id);
        }
        if field.required && !self.is_required_on_every_branch(field.id) {
            field.required = false;
            self.warnings.push(Warning::new(WarningKind::DroppedColumn, format!(
                "{column} was NOT NULL and comes back nullable, since rows may have been written without it; fill \
                 them, then SET NOT NULL"
            )));
        }
        self.depends_on_branch_heads |= field.walk().any(|field| field.required);
        self.relax_children(field, &column);
    }

    /// Makes a required descendant optional if rows may have been written while it was dropped or optional. Schema
    /// IDs are reused, so the last listed schema need not be the last current one, and all schemas are checked.
    fn relax_children(&mut self, field: &mut Field, column: &ColumnPath) {
        let base = self.base;
        let id = field.id;
        for child in field.ty.children_mut() {
            let column = column.child(&child.name);
            let is_non_null_in = |schema: &Schema| match (schema.field(id), schema.field(child.id)) {
                (None, _) => true,
                (Some(parent), None) => child.initial_default.is_some() || !parent.ty.is_nested(),
                (_, Some(old_child)) => old_child.required,
            };
            if child.required
                && !base.schemas().iter().all(|schema| is_non_null_in(schema))
                && !self.is_required_on_every_branch(child.id)
            {
                child.required = false;
                self.warnings.push(Warning::new(
                    WarningKind::DroppedColumn,
                    format!("{column} was NOT NULL and comes back nullable"),
                ));
            }
            self.relax_children(child, &column);
        }
    }

    fn is_required_on_every_branch(&self, id: FieldId) -> bool {
        let is_required = |schema: &Schema| schema.field(id).is_some_and(|field| field.required);
        is_required(self.base.current_schema())
            || branch_heads(self.base).all(|(_, head)| {
                head.schema_id.and_then(|id| self.base.schema(id)).is_some_and(|schema| is_required(schema))
            })
    }
}

/// The children of `parent`, or the top-level columns if it is `None`.
fn get_children<'a>(schema: &'a Schema, parent: Option<&'a Field>) -> &'a [Field] {
    parent.map_or_else(|| schema.fields(), |parent| parent.ty.children())
}
