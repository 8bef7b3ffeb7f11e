//! Type promotion, including of the fields in a nested type.

use firn_spec::{Field, Type, Value, assign_fresh_ids};
use foldhash::HashSet;

use super::PendingUpdate;
use super::columns::check_new_field;
use super::field_tree::NodeId;
use crate::{Error, Position, Result};

impl PendingUpdate<'_> {
    pub(super) fn set_type(&mut self, node: NodeId, ty: &Type) -> Result<()> {
        self.promote_type(node, ty)?;
        // The default of an enclosing list or map contains values of the promoted type.
        for node in self.tree.ancestry(node).collect::<Vec<_>>() {
            let field = self.tree.field(node);
            if field.initial_default.is_some() || field.write_default.is_some() {
                let ty = self.tree.build_field(node).ty;
                let field = self.tree.field_mut(node);
                for default in [&mut field.initial_default, &mut field.write_default] {
                    *default = widen_nullable(default.take(), &ty)?;
                }
            }
        }
        Ok(())
    }

    fn promote_type(&mut self, node: NodeId, ty: &Type) -> Result<()> {
        let from = &self.tree.field(node).ty;
        match ty {
            Type::Struct(fields) if from.is_same_kind(ty) => return self.match_struct(node, fields),
            _ if from.is_same_kind(ty) => {
                let members: Vec<_> = self.tree.children(node).zip(ty.children()).collect();
                return members.into_iter().try_for_each(|(member, target)| self.match_field(member, target));
            }
            _ => self.reject_map_key(node)?,
        }
        let column = self.tree.path(node);
        if from.promotion_version(ty).is_none() {
            let from = Box::new(self.tree.build_field(node).ty);
            let to = Box::new(ty.clone());
            return Err(Error::IllegalPromotion { column, from, to });
        }
        // Only `unknown` can become a nested type, whose fields are then all new.
        let mut promoted = Field::optional(0, "", ty.clone());
        check_new_field(&promoted, &column, &mut self.warnings)?;
        assign_fresh_ids(promoted.ty.children_mut(), &mut self.last_field_id);
        self.tree.set_type(node, promoted.ty);
        Ok(())
    }

    fn match_struct(&mut self, node: NodeId, target: &[Field]) -> Result<()> {
        let mut matched = HashSet::default();
        let mut previous = None;
        for field in target {
            let found = match self.tree.find_child(node, &field.name)? {
                Some(found) if matched.contains(&found) => {
                    return Err(Error::NameTaken { column: self.tree.path(found) });
                }
                Some(found) => {
                    self.match_field(found, field)?;
                    found
                }
                None => {
                    self.reject_map_key(node)?;
                    self.add_child(node, field, &Position::Last)?
                }
            };
            if self.tree.previous(found) != previous {
                self.reject_map_key(node)?;
                self.tree.move_after(found, previous);
            }
            matched.insert(found);
            previous = Some(found);
        }
        match self.tree.next(node, previous) {
            Some(omitted) => Err(Error::ImplicitDrop { column: self.tree.path(omitted) }),
            None => Ok(()),
        }
    }

    /// Applies the type of `target`, and its `NOT NULL`, comment and default if it specifies them.
    fn match_field(&mut self, node: NodeId, target: &Field) -> Result<()> {
        self.set_type(node, &target.ty)?;
        if target.required {
            self.set_node_required(node, true)?;
        }
        let column = self.tree.path(node);
        if target.doc.is_some() {
            self.set_comment(&column, target.doc.clone())?;
        }
        match &target.write_default {
            Some(default) => self.set_default(&column, &crate::to_default_literal(Some(default), &target.ty)),
            None => Ok(()),
        }
    }
}

/// Widens a default value to the field's promoted type.
pub(crate) fn widen_nullable(value: Option<Value>, ty: &Type) -> Result<Option<Value>> {
    value.map(|value| widen(value, ty)).transpose()
}

fn widen(value: Value, ty: &Type) -> Result<Value> {
    Ok(match (value, ty) {
        (Value::List(items), Type::List(element)) => Value::List(
            items.into_iter().map(|item| widen_nullable(item, &element.ty)).collect::<Result<_>>()?,
        ),
        (Value::Map(entries), Type::Map(pair)) => {
            let entry = |(key, value)| Ok((key, widen_nullable(value, &pair[1].ty)?));
            Value::Map(entries.into_iter().map(entry).collect::<Result<_>>()?)
        }
        (Value::Struct(members), Type::Struct(fields)) => Value::Struct(
            members
                .into_iter()
                .filter_map(|(id, member)| Some((fields.iter().find(|field| field.id == id)?, member)))
                .map(|(field, member)| Ok((field.id, widen_nullable(member, &field.ty)?)))
                .collect::<Result<_>>()?,
        ),
        (value, _) => value.widen(ty)?,
    })
}
