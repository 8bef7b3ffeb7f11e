//! Matching of declared fields to a table's existing fields, by name and by `RENAMED FROM` hint.

use std::collections::BTreeMap;

use firn_spec::{ColumnPath, Field, FieldId, TableMetadata, Type, fold_name};
use foldhash::{HashMap, HashSet};

use crate::{Error, Result, is_same_name};

/// Assigns each declared field the ID of its matching table field, or a fresh ID. Returns the mapping from
/// parser-assigned IDs to the assigned IDs.
pub(super) fn match_fields(
    declared: &mut [Field],
    former_names: &[(FieldId, String)],
    table: &TableMetadata,
) -> Result<HashMap<FieldId, FieldId>> {
    let hints = former_names.iter().map(|(id, name)| (*id, name.as_str())).collect();
    let mut matcher =
        FieldMatcher { table, hints, last_id: table.highest_field_id(), ids: HashMap::default() };
    matcher.match_siblings(declared, ParentScope { parent: None, is_new: false })?;
    Ok(matcher.ids)
}

/// The struct in which declared fields are looked up; `parent` is `None` at the top level.
#[derive(Clone, Copy)]
struct ParentScope {
    parent: Option<FieldId>,
    /// Whether the table has no such struct yet.
    is_new: bool,
}

struct FieldMatcher<'a> {
    table: &'a TableMetadata,
    hints: HashMap<FieldId, &'a str>,
    last_id: FieldId,
    /// From the parser's IDs to the table's.
    ids: HashMap<FieldId, FieldId>,
}

impl<'a> FieldMatcher<'a> {
    fn match_siblings(&mut self, declared: &mut [Field], scope: ParentScope) -> Result<()> {
        let renames = self.find_pending_renames(declared, scope)?;
        let mut matched_ids: HashSet<_> = renames.values().map(|old| old.id).collect();
        let declared_names: HashSet<_> = declared.iter().map(|field| field.name.clone()).collect();
        for (index, field) in declared.iter_mut().enumerate() {
            let mut old = renames.get(&index).copied();
            if old.is_none() {
                let is_unclaimed =
                    |old: &&Field| old.name == field.name || !declared_names.contains(&old.name);
                old = self
                    .find_existing(scope, &field.name)?
                    .filter(is_unclaimed)
                    .filter(|old| matched_ids.insert(old.id));
                // A case-insensitive match keeps the existing name. Only a hint changes the case.
                if let Some(old) = old {
                    field.name.clone_from(&old.name);
                }
            }
            self.match_field(field, old)?;
        }
        Ok(())
    }

    fn match_field(&mut self, field: &mut Field, old: Option<&Field>) -> Result<()> {
        self.last_id = self.last_id.saturating_add(1);
        let id = old.map_or(self.last_id, |old| old.id);
        self.ids.insert(std::mem::replace(&mut field.id, id), id);
        let old_children =
            old.filter(|old| old.ty.is_same_kind(&field.ty)).map_or(&[][..], |old| old.ty.children());
        match &mut field.ty {
            Type::Struct(fields) => {
                self.match_siblings(fields, ParentScope { parent: Some(id), is_new: old_children.is_empty() })
            }
            ty => ty
                .children_mut()
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, member)| self.match_field(member, old_children.get(index))),
        }
    }

    /// Returns the existing field that each unapplied hint renames, by the index of its declared field.
    fn find_pending_renames(
        &self,
        declared: &[Field],
        scope: ParentScope,
    ) -> Result<BTreeMap<usize, &'a Field>> {
        let mut pending = BTreeMap::new();
        let mut blocked_renames = Vec::new();
        let parent = scope.parent;
        let hinted = |field: &Field| {
            Some((fold_name(self.hints.get(&field.id)?), fold_name(&field.name).into_owned()))
        };
        let hinted: HashSet<_> = declared.iter().filter_map(hinted).collect();
        let is_hinted =
            |from: &Field, to: &Field| hinted.contains(&(fold_name(&from.name), fold_name(&to.name).into()));
        for (index, field) in declared.iter().enumerate() {
            let Some(former) = self.hints.get(&field.id) else { continue };
            let name_owner = self.find_existing(scope, &field.name)?;
            match (self.find_existing(scope, former)?, name_owner) {
                (Some(old), Some(name_owner)) if old.id == name_owner.id => drop(pending.insert(index, old)),
                (Some(old), Some(name_owner))
                    if is_hinted(old, name_owner)
                        && is_hinted(name_owner, old)
                        && self.is_swap_reverted(old, name_owner) =>
                {
                    pending.insert(index, old);
                }
                (_, Some(name_owner)) if self.had_name(name_owner.id, former) => {}
                (Some(old), _) => {
                    pending.insert(index, old);
                    blocked_renames.extend(name_owner.map(|name_owner| (index, name_owner, old)));
                }
                (None, Some(_)) => {}
                // Without this error, a typo in the hint would add an empty column instead of renaming one.
                (None, None) => {
                    let new = self.build_path(parent, &field.name);
                    let old = self.build_path(parent, former);
                    return Err(Error::Definition(format!(
                        "{new} is RENAMED FROM {old}, but the table has neither"
                    )));
                }
            }
        }
        // If the target name belongs to a field that is not itself renamed, the table was created from a statement
        // that already had the hint, so the hint is not pending.
        let mut rename_counts = HashMap::<_, usize>::default();
        pending.values().for_each(|old| *rename_counts.entry(old.id).or_default() += 1);
        let mut blocked_by = HashMap::<_, Vec<_>>::default();
        blocked_renames.iter().for_each(|entry| blocked_by.entry(entry.1.id).or_default().push(*entry));
        let declared_names: HashSet<_> = declared.iter().map(|field| fold_name(&field.name)).collect();
        blocked_renames.retain(|(_, name_owner, _)| !rename_counts.contains_key(&name_owner.id));
        while let Some((index, name_owner, old)) = blocked_renames.pop() {
            if !declared_names.contains(&fold_name(&old.name)) {
                return Err(Error::NameTaken { column: self.build_path(parent, &name_owner.name) });
            }
            pending.remove(&index);
            // `old` keeps its name, which may block another hint.
            if *rename_counts.entry(old.id).and_modify(|count| *count -= 1).or_default() == 0 {
                blocked_renames.extend(blocked_by.remove(&old.id).unwrap_or_default());
            }
        }
        match pending.values().find(|old| rename_counts.get(&old.id) > Some(&1)) {
            Some(old) => Err(Error::Definition(format!(
                "two columns are RENAMED FROM {}",
                self.build_path(parent, &old.name)
            ))),
            None => Ok(pending),
        }
    }

    fn find_existing(&self, scope: ParentScope, name: &str) -> Result<Option<&'a Field>> {
        if scope.is_new {
            return Ok(None);
        }
        let schema = self.table.current_schema();
        schema.find_child(scope.parent.and_then(|id| schema.field(id)), name).map_err(|candidates| {
            firn_spec::Error::AmbiguousColumn { path: self.build_path(scope.parent, name), candidates }.into()
        })
    }

    /// For two fields whose hints swap their names, whether each has its original name. An earlier schema with the
    /// other name then indicates a reverted swap, not an applied one.
    fn is_swap_reverted(&self, one: &Field, other: &Field) -> bool {
        [(one, other), (other, one)].into_iter().all(|(field, partner)| {
            let first =
                (self.table.schemas().iter()).filter_map(|schema| schema.field(field.id)).find(|old_field| {
                    is_same_name(&old_field.name, &field.name) || is_same_name(&old_field.name, &partner.name)
                });
            first.is_some_and(|old_field| is_same_name(&old_field.name, &field.name))
        })
    }

    fn had_name(&self, id: FieldId, name: &str) -> bool {
        self.table
            .schemas()
            .iter()
            .filter_map(|schema| schema.field(id))
            .any(|field| is_same_name(&field.name, name))
    }

    fn build_path(&self, parent: Option<FieldId>, name: &str) -> ColumnPath {
        parent.and_then(|id| self.table.current_schema().path_of(id)).unwrap_or_default().child(name)
    }
}
