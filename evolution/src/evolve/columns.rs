//! Adding, dropping, renaming and moving columns, and setting their nullability, comments and defaults.

use firn_spec::{
    ColumnPath, Field, Literal, MAX_NESTING, Type, Value, Warning, WarningKind, assign_fresh_ids, fold_name,
};
use foldhash::HashSet;

use super::PendingUpdate;
use super::field_tree::NodeId;
use crate::{AliasPolicy, Error, Position, Result};

impl PendingUpdate<'_> {
    pub(super) fn add_column(
        &mut self,
        parent: &ColumnPath,
        field: &Field,
        position: &Position,
        if_not_exists: bool,
    ) -> Result<()> {
        let parent = self.resolve_struct(parent)?;
        if if_not_exists && self.tree.find_child(parent, &field.name)?.is_some() {
            return Ok(());
        }
        self.add_child(parent, field, position).map(drop)
    }

    pub(super) fn add_child(&mut self, parent: NodeId, field: &Field, position: &Position) -> Result<NodeId> {
        if let Some(conflict) = self.tree.find_child(parent, &field.name)? {
            return Err(Error::NameTaken { column: self.tree.path(conflict) });
        }
        let column = self.tree.path(parent).child(&field.name);
        if field.required && field.initial_default.is_none() && field.ty != Type::Unknown {
            return Err(Error::RequiredWithoutDefault { column });
        }
        let previous = self.find_previous_sibling(parent, position, &column)?;
        let mut field = field.clone();
        // The spec requires both defaults for a new required field.
        if field.required && field.write_default.is_none() {
            field.write_default.clone_from(&field.initial_default);
        }
        check_new_field(&field, &column, &mut self.warnings)?;
        assign_fresh_ids(std::slice::from_mut(&mut field), &mut self.last_field_id);
        let node = self.tree.insert(parent, previous, field);
        self.remove_shadowed_alias(node);
        Ok(node)
    }

    pub(super) fn drop_column(&mut self, column: &ColumnPath) -> Result<()> {
        let node = self.resolve_struct_field(column, "drop")?;
        self.tree.remove(node);
        Ok(())
    }

    pub(super) fn rename_column(
        &mut self,
        column: &ColumnPath,
        new_name: &str,
        old_name: AliasPolicy,
    ) -> Result<()> {
        let node = self.resolve_struct_field(column, "rename")?;
        let existing = self.tree.find_child(self.tree.parent(node), new_name)?;
        if let Some(conflict) = existing.filter(|conflict| *conflict != node) {
            return Err(Error::NameTaken { column: self.tree.path(conflict) });
        }
        let former_name = self.tree.rename(node, new_name);
        self.remove_shadowed_alias(node);
        self.add_alias(node, former_name, old_name);
        Ok(())
    }

    pub(super) fn move_column(&mut self, column: &ColumnPath, position: &Position) -> Result<()> {
        let node = self.resolve_struct_field(column, "move")?;
        let column = self.tree.path(node);
        let previous = self.find_previous_sibling(self.tree.parent(node), position, &column)?;
        match position {
            Position::Before(_) if previous == self.tree.previous(node) => {
                Err(Error::MoveToItself { column })
            }
            Position::After(_) if previous == Some(node) => Err(Error::MoveToItself { column }),
            _ => {
                self.tree.move_after(node, previous);
                Ok(())
            }
        }
    }

    /// Returns the child of `parent` that precedes `position`, or `None` for the first position.
    fn find_previous_sibling(
        &self,
        parent: NodeId,
        position: &Position,
        column: &ColumnPath,
    ) -> Result<Option<NodeId>> {
        let other = match position {
            Position::First => return Ok(None),
            Position::Last => return Ok(self.tree.last_child(parent)),
            Position::Before(other) | Position::After(other) => other,
        };
        let node = match other.parts() {
            [name] => match self.resolve_node(&self.tree.path(parent).child(name)) {
                Ok(sibling) => sibling,
                Err(lookup_error) => self.resolve_node(other).map_err(|_| lookup_error)?,
            },
            _ => self.resolve_node(other)?,
        };
        if self.tree.parent(node) != parent {
            return Err(Error::MoveBetweenStructs { column: column.clone(), other: self.tree.path(node) });
        }
        Ok(if matches!(position, Position::Before(_)) { self.tree.previous(node) } else { Some(node) })
    }

    pub(super) fn set_required(&mut self, column: &ColumnPath, required: bool) -> Result<()> {
        self.set_node_required(self.resolve_node(column)?, required)
    }

    pub(super) fn set_node_required(&mut self, node: NodeId, required: bool) -> Result<()> {
        if self.tree.field(node).required == required {
            return Ok(());
        }
        self.reject_map_key(node)?;
        let field = self.tree.field_mut(node);
        field.required = required;
        self.newly_required_ids.insert(field.id);
        Ok(())
    }

    pub(super) fn set_comment(&mut self, column: &ColumnPath, comment: Option<String>) -> Result<()> {
        let node = self.resolve_struct_field(column, "comment on")?;
        self.tree.field_mut(node).doc = comment;
        Ok(())
    }

    pub(super) fn set_default(&mut self, column: &ColumnPath, default: &Literal) -> Result<()> {
        let node = self.resolve_struct_field(column, "set a default for")?;
        let default = default.to_default(&self.tree.build_field(node).ty)?;
        check_default(default.as_ref(), &self.tree.path(node), &mut self.warnings)?;
        self.tree.field_mut(node).write_default = default;
        Ok(())
    }
}

/// Checks what schema validation allows but Firn does not create: sibling names that differ only in case, and struct
/// defaults with members.
pub(super) fn check_new_field(field: &Field, column: &ColumnPath, warnings: &mut Vec<Warning>) -> Result<()> {
    // Check the depth for each change: a list of changes could otherwise nest deeply enough to overflow the stack.
    if column.parts().len() > MAX_NESTING {
        let message = format!("column {column} is nested more than {MAX_NESTING} levels deep");
        return Err(firn_spec::Error::Invalid(message).into());
    }
    check_default(field.initial_default.as_ref(), column, warnings)?;
    check_default(field.write_default.as_ref(), column, warnings)?;
    let mut names = HashSet::default();
    for child in field.ty.children() {
        let column = column.child(&child.name);
        if !names.insert(fold_name(&child.name)) {
            return Err(Error::NameTaken { column });
        }
        check_new_field(child, &column, warnings)?;
    }
    Ok(())
}

fn check_default(default: Option<&Value>, column: &ColumnPath, warnings: &mut Vec<Warning>) -> Result<()> {
    match default {
        Some(Value::Struct(members)) if !members.is_empty() => {
            return Err(Error::StructDefault { column: column.clone() });
        }
        Some(Value::Struct(_) | Value::List(_) | Value::Map(_)) => {
            let warning = Warning::new(
                WarningKind::EngineCompatibility,
                format!(
                    "the spec allows the default of {column}, but Java engines such as Spark and Trino cannot open a \
                 table with a default on a struct, list or map"
                ),
            );
            if warnings.last() != Some(&warning) {
                warnings.push(warning);
            }
        }
        _ => {}
    }
    Ok(())
}
