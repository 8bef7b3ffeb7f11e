//! The changes that turn one schema into another.

use std::sync::Arc;

use firn_spec::{ColumnPath, Field, FieldId, Schema, TableMetadata, Type, fold_name};
use foldhash::{HashMap, HashSet};

use super::diff::{FieldAlignment, has_same_default, has_same_identifiers, schemas_until, to_refs};
use crate::{Change, Position, to_default_literal};

/// Returns the list of changes that evolves `table` from the schema `from` to the schema `to`.
///
/// A previously dropped field is restored, and any other new field is added with a fresh ID. An invalid change, such
/// as narrowing a type, is included, and [`crate::evolve()`] rejects it.
pub fn changes_between(table: &TableMetadata, from: &Schema, to: &Schema) -> Vec<Change> {
    let is_current = from.id() == table.current_schema().id();
    let old_schemas = if is_current { table.schemas() } else { schemas_until(table, from) };
    let last_field_id = old_schemas.iter().map(|schema| schema.highest_field_id()).max().unwrap_or_default();
    let mut migration = Migration { old_schemas, last_field_id, changes: Vec::new() };
    migration.migrate_siblings(from.fields(), to.fields(), &ColumnPath::default());
    if !has_same_identifiers(from, to) {
        let columns = to.identifier_field_ids().iter().filter_map(|id| to.path_of(*id));
        migration.changes.push(Change::SetIdentifierFields(columns.collect()));
    }
    migration.changes
}

struct Migration<'a> {
    old_schemas: &'a [Arc<Schema>],
    last_field_id: FieldId,
    changes: Vec<Change>,
}

impl Migration<'_> {
    fn migrate_siblings(&mut self, from: &[Field], to: &[Field], parent: &ColumnPath) {
        let alignment = FieldAlignment::new(&to_refs(from), &to_refs(to));
        self.changes.extend(alignment.dropped.iter().map(|old| Change::drop_column(parent.child(&old.name))));
        let pairs = alignment.earlier.iter().zip(to).filter_map(|(old, new)| Some(((*old)?, new)));
        self.rename_fields(
            &pairs.map(|(old, new)| (old.name.as_str(), new.name.as_str())).collect::<Vec<_>>(),
            parent,
        );

        let last_kept = alignment.earlier.iter().rposition(Option::is_some);
        for (index, new) in to.iter().enumerate() {
            let column = parent.child(&new.name);
            let previous = index.checked_sub(1).map(|before| &to[before]);
            let position =
                previous.map_or(Position::First, |field| Position::After(field.name.as_str().into()));
            let old_field = alignment.earlier[index];
            let must_move =
                match (old_field, old_field.map_or_else(|| self.find_last_definition(new.id), |_| None)) {
                    (Some(old), _) => {
                        self.migrate_field(old, new, &column);
                        alignment.moved[index]
                    }
                    (None, Some((old, predecessor_id))) => {
                        self.changes.push(Change::RestoreColumn {
                            column: parent.child(&old.name),
                            field_id: Some(old.id),
                            new_name: (old.name != new.name).then(|| new.name.clone()),
                        });
                        // The field may be restored as optional, so set its nullability explicitly.
                        self.migrate_field(
                            &Field { required: old.required && !new.required, ..old },
                            new,
                            &column,
                        );
                        predecessor_id != previous.map(|field| field.id)
                    }
                    (None, None) => {
                        let mut field = to_added_field(new);
                        field.required &= field.initial_default.is_some();
                        let position = if Some(index) > last_kept { Position::Last } else { position };
                        let parent = parent.clone();
                        let added = field.clone();
                        self.changes.push(Change::AddColumn {
                            parent,
                            field,
                            position,
                            if_not_exists: false,
                        });
                        self.migrate_field(&added, new, &column);
                        continue;
                    }
                };
            if must_move {
                self.changes.push(Change::MoveColumn { column, position });
            }
        }
    }

    /// Orders the renames so that each target name is unused. A cycle, such as a swap, uses a temporary name.
    fn rename_fields(&mut self, names: &[(&str, &str)], parent: &ColumnPath) {
        let mut used_names: HashSet<_> =
            names.iter().flat_map(|(old, new)| [fold_name(old), fold_name(new)]).collect();
        // The current name of each field that is not yet renamed, and the owners of each name that will be released.
        let mut pending: Vec<_> =
            names.iter().map(|(old, new)| (old != new).then(|| old.to_string())).collect();
        let mut name_owners = HashMap::<_, Vec<_>>::default();
        for (index, (old, _)) in names.iter().enumerate().filter(|(index, _)| pending[*index].is_some()) {
            name_owners.entry(fold_name(old)).or_default().push(index);
        }
        let mut is_waiting = vec![false; names.len()];
        for first in 0..names.len() {
            // A dependency chain: each field's target name is the current name of the next field.
            let mut chain = vec![first];
            while let Some(&index) = chain.last() {
                is_waiting[index] = true;
                let blockers =
                    name_owners.get_mut(&fold_name(names[index].1)).filter(|_| pending[index].is_some());
                match blockers.and_then(Vec::pop).filter(|owner| *owner != index) {
                    Some(owner) if !is_waiting[owner] => chain.push(owner),
                    Some(owner) => {
                        if let Some(name) = &mut pending[owner] {
                            let mut temporary_name = format!("{name}_old");
                            while !used_names.insert(fold_name(&temporary_name).into_owned().into()) {
                                temporary_name.push('_');
                            }
                            self.changes.push(Change::rename_column(parent.child(&*name), &temporary_name));
                            *name = temporary_name;
                        }
                    }
                    None => {
                        let change = |name| Change::rename_column(parent.child(name), names[index].1);
                        self.changes.extend(pending[index].take().map(change));
                        chain.pop();
                    }
                }
            }
        }
    }

    fn migrate_field(&mut self, old: &Field, new: &Field, column: &ColumnPath) {
        if old == new {
            return;
        }
        let mut old_ty = old.ty.clone();
        if !old.ty.is_same_kind(&new.ty) {
            old_ty = to_added_field(new).ty;
            self.changes.push(Change::set_type(column.clone(), old_ty.clone()));
        }
        if old.required != new.required {
            self.changes.push(Change::SetRequired { column: column.clone(), required: new.required });
        }
        if old.doc != new.doc {
            self.changes.push(Change::SetComment { column: column.clone(), comment: new.doc.clone() });
        }
        match (&old_ty, &new.ty) {
            (Type::Struct(from), Type::Struct(to)) => self.migrate_siblings(from, to, column),
            _ => {
                for (old, new) in old_ty.children().iter().zip(new.ty.children()) {
                    self.migrate_field(old, new, &column.child(&new.name));
                }
            }
        }
        if !has_same_default(old, new) {
            let default = to_default_literal(new.write_default.as_ref(), &new.ty);
            self.changes.push(Change::SetDefault { column: column.clone(), default });
        }
    }

    /// Returns the last definition of a dropped field, and the ID of its previous sibling in that schema.
    fn find_last_definition(&self, id: FieldId) -> Option<(Field, Option<FieldId>)> {
        let schema = self
            .old_schemas
            .iter()
            .rev()
            .take_while(|_| id <= self.last_field_id)
            .find(|schema| schema.field(id).is_some())?;
        let siblings = schema.parent(id).map_or_else(|| schema.fields(), |parent| parent.ty.children());
        let predecessor_id = schema.position(id)?.checked_sub(1).and_then(|before| siblings.get(before));
        Some((schema.field(id)?.clone(), predecessor_id.map(|sibling| sibling.id)))
    }
}

/// Returns `field` as `ADD COLUMN` can express it: with a write default equal to its initial default.
fn to_added_field(field: &Field) -> Field {
    fn unify_defaults(field: &mut Field) {
        field.write_default = field.initial_default.clone();
        field.ty.children_mut().iter_mut().for_each(unify_defaults);
    }
    let mut added = field.clone();
    unify_defaults(&mut added);
    added
}
