//! Comparing two schemas by field ID.

use std::sync::Arc;

use firn_spec::{ColumnPath, Field, FieldId, Schema, TableMetadata, quote_name};
use foldhash::HashMap;

use super::schema_change::join_non_empty;
use crate::type_name;
use crate::{Difference, DifferenceKind};

/// Returns the differences between two schemas of `table`. Fields are matched by ID, which distinguishes a rename
/// from a drop and an add. The descendants of an added or dropped field are not listed, and the number of moves is
/// minimal.
pub fn diff(table: &TableMetadata, from: &Schema, to: &Schema) -> Vec<Difference> {
    let last_field_id = schemas_until(table, from).iter().map(|schema| schema.highest_field_id()).max();
    diff_schemas(from, to, last_field_id.unwrap_or_default())
}

/// The table's schemas up to and including `last`, in insertion order.
pub(super) fn schemas_until<'a>(table: &'a TableMetadata, last: &Schema) -> &'a [Arc<Schema>] {
    let all = table.schemas();
    &all[..all.iter().position(|schema| schema.id() == last.id()).map_or(all.len(), |index| index + 1)]
}

/// Like [`diff`]. A field that is only in `to` is restored if its ID is at most `last_field_id`, and added otherwise.
pub(super) fn diff_schemas(from: &Schema, to: &Schema, last_field_id: FieldId) -> Vec<Difference> {
    let mut comparison = SchemaComparison { last_field_id, differences: Vec::new() };
    let root = ColumnPath::default();
    let [old, new] = trim_shared_columns(from, to);
    comparison.compare_siblings((&old, &root), (&new, &root));
    if !has_same_identifiers(from, to) {
        let names = |schema: &Schema| {
            join_non_empty(schema.identifier_field_ids().iter().filter_map(|id| schema.path_of(*id)))
        };
        comparison.differences.push(Difference::for_table(
            DifferenceKind::IdentifierFields,
            names(from),
            names(to),
        ));
    }
    comparison.differences
}

/// Returns the columns of both schemas without their common prefix and suffix. The last column of the prefix is kept,
/// because a move may refer to it.
fn trim_shared_columns<'a>(from: &'a Schema, to: &'a Schema) -> [Vec<&'a Field>; 2] {
    let is_shared = |(old, new): &(&Field, &Field)| std::ptr::eq(*old, *new);
    let before = from.columns().zip(to.columns()).take_while(is_shared).count().saturating_sub(1);
    let after = from.columns().rev().zip(to.columns().rev()).take_while(is_shared).count();
    [from, to].map(|schema| schema.columns().take(schema.columns().len() - after).skip(before).collect())
}

pub(super) fn to_refs(fields: &[Field]) -> Vec<&Field> {
    fields.iter().collect()
}

pub(super) fn has_same_identifiers(a: &Schema, b: &Schema) -> bool {
    let a = a.identifier_field_ids();
    let b = b.identifier_field_ids();
    a.iter().all(|id| b.contains(id)) && b.iter().all(|id| a.contains(id))
}

/// The correspondence by field ID between two versions of a struct.
pub(super) struct FieldAlignment<'a> {
    /// The old fields that the new version lacks.
    pub(super) dropped: Vec<&'a Field>,
    /// For each new field, the old field with the same ID.
    pub(super) earlier: Vec<Option<&'a Field>>,
    /// For each new field, whether it moved.
    pub(super) moved: Vec<bool>,
}

impl<'a> FieldAlignment<'a> {
    pub(super) fn new(from: &[&'a Field], to: &[&Field]) -> Self {
        let mut unmatched: HashMap<_, _> =
            from.iter().enumerate().map(|(index, field)| (field.id, index)).collect();
        let old_indices: Vec<_> = to.iter().map(|field| unmatched.remove(&field.id)).collect();
        let mut moved: Vec<_> = old_indices.iter().map(Option::is_some).collect();
        for index in find_longest_increasing_subsequence(&old_indices) {
            moved[index] = false;
        }
        Self {
            dropped: from.iter().copied().filter(|field| unmatched.contains_key(&field.id)).collect(),
            earlier: old_indices.iter().map(|old_index| old_index.map(|index| from[index])).collect(),
            moved,
        }
    }
}

/// Returns the indices of a longest increasing subsequence. If two adjacent fields swap, the one that is now first
/// counts as moved.
fn find_longest_increasing_subsequence(values: &[Option<usize>]) -> Vec<usize> {
    let mut ends = Vec::<usize>::new();
    let mut previous = vec![None; values.len()];
    for (index, value) in values.iter().enumerate().filter(|(_, value)| value.is_some()) {
        let length = ends.partition_point(|end| values[*end] < *value);
        previous[index] = length.checked_sub(1).map(|shorter| ends[shorter]);
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    std::iter::successors(ends.last().copied(), |index| previous[*index]).collect()
}

struct SchemaComparison {
    last_field_id: FieldId,
    differences: Vec<Difference>,
}

impl SchemaComparison {
    fn compare_siblings(
        &mut self,
        (from, from_parent): (&[&Field], &ColumnPath),
        (to, parent): (&[&Field], &ColumnPath),
    ) {
        let alignment = FieldAlignment::new(from, to);
        for old in alignment.dropped {
            self.record(DifferenceKind::Drop, old, from_parent, Some(format_definition(old)), None);
        }
        for (index, &new) in to.iter().enumerate() {
            match alignment.earlier[index] {
                Some(old) if old == new => {}
                Some(old) => self.compare_field((old, from_parent), (new, parent)),
                None => {
                    let kind = if new.id <= self.last_field_id {
                        DifferenceKind::Restore
                    } else {
                        DifferenceKind::Add
                    };
                    self.record(kind, new, parent, None, Some(format_definition(new)));
                }
            }
            if alignment.moved[index] {
                let after = index.checked_sub(1).map(|before| quote_name(&to[before].name).into());
                self.record(DifferenceKind::Move, new, parent, None, after);
            }
        }
    }

    fn compare_field(
        &mut self,
        (old, old_parent): (&Field, &ColumnPath),
        (new, parent): (&Field, &ColumnPath),
    ) {
        let old_path = old_parent.child(&old.name);
        let path = parent.child(&new.name);
        if old.name != new.name {
            self.record(
                DifferenceKind::Rename,
                new,
                parent,
                Some(old_path.to_string()),
                Some(path.to_string()),
            );
        }
        if !old.ty.is_same_kind(&new.ty) {
            self.record(
                DifferenceKind::Type,
                new,
                parent,
                Some(type_name(&old.ty)),
                Some(new.ty.to_string()),
            );
        }
        if old.required != new.required {
            self.record(
                if new.required { DifferenceKind::SetNotNull } else { DifferenceKind::DropNotNull },
                new,
                parent,
                None,
                None,
            );
        }
        if old.doc != new.doc {
            self.record(DifferenceKind::Comment, new, parent, old.doc.clone(), new.doc.clone());
        }
        if !has_same_default(old, new) {
            self.record(DifferenceKind::Default, new, parent, format_default(old), format_default(new));
        }
        if old.ty.is_same_kind(&new.ty) {
            self.compare_siblings(
                (&to_refs(old.ty.children()), &old_path),
                (&to_refs(new.ty.children()), &path),
            );
        }
    }

    fn record(
        &mut self,
        kind: DifferenceKind,
        field: &Field,
        parent: &ColumnPath,
        from: Option<String>,
        to: Option<String>,
    ) {
        let name = Some(parent.child(&field.name).to_string());
        self.differences.push(Difference { kind, field_id: Some(field.id), name, from, to });
    }
}

/// Whether the write default is the same once it has been widened along with the type.
pub(super) fn has_same_default(old: &Field, new: &Field) -> bool {
    crate::evolve::types::widen_nullable(old.write_default.clone(), &new.ty)
        .is_ok_and(|old| old == new.write_default)
}

fn format_default(field: &Field) -> Option<String> {
    field.write_default.as_ref().map(|value| value.to_sql(&field.ty))
}

/// A field's type, nullability and default.
pub(super) fn format_definition(field: &Field) -> String {
    let default = format_default(field).map(|text| format!(" default {text}")).unwrap_or_default();
    format!("{}{}{default}", field.ty, if field.required { " not null" } else { "" })
}
