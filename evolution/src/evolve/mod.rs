//! Application of a list of changes to table metadata.

mod aliases;
mod build_commit;
mod column_properties;
mod columns;
mod field_tree;
pub(crate) mod name_mapping;
pub(crate) mod partitioning;
pub(crate) mod properties;
mod restore;
pub(crate) mod types;

use std::collections::BTreeSet;

use firn_spec::{
    ColumnPath, FieldId, FormatVersion, Properties, Schema, SortField, TableMetadata, Type, Warning,
};

use self::aliases::AliasIndex;
use self::column_properties::ColumnProperty;
use self::field_tree::{FieldTree, NodeId};
use self::partitioning::PartitionSpecUpdate;
use crate::metadata_util::{bind_sort_keys, new_ddl_resolver};
use crate::{Change, Error, Evolution, Result};

/// Applies `changes` to `table` in order and atomically. Constraints between the schema, the partition spec and the
/// sort order are checked only on the result, so one list may drop a column and its partition field in either order.
///
/// # Errors
/// The error of the first invalid change, or of an invalid result.
pub fn evolve(table: &TableMetadata, changes: &[Change]) -> Result<Evolution> {
    let mut update = PendingUpdate::new(table);
    for change in changes {
        update.apply(change)?;
    }
    update.build_commit()
}

/// The mutable state of a table while a list of changes is applied.
struct PendingUpdate<'a> {
    base: &'a TableMetadata,
    tree: FieldTree,
    last_field_id: FieldId,
    identifiers: Vec<FieldId>,
    spec: PartitionSpecUpdate<'a>,
    sort_fields: Vec<SortField>,
    properties: Properties,
    aliases: AliasIndex,
    /// The bound per-column properties, from the first drop or rename until `update_column_properties`.
    column_properties: Option<Vec<ColumnProperty>>,
    format_version: FormatVersion,
    /// The fields made required, whose data must be checked for nulls.
    newly_required_ids: BTreeSet<FieldId>,
    restored_ids: BTreeSet<FieldId>,
    /// Whether a decision depends on the branch heads, which the commit must then require to be unchanged.
    depends_on_branch_heads: bool,
    warnings: Vec<Warning>,
}

impl<'a> PendingUpdate<'a> {
    fn new(base: &'a TableMetadata) -> Self {
        Self {
            base,
            tree: FieldTree::new(base.current_schema().columns().cloned().collect()),
            last_field_id: base.highest_field_id(),
            identifiers: base.current_schema().identifier_field_ids().to_vec(),
            spec: PartitionSpecUpdate::new(base),
            sort_fields: base.default_sort_order().fields.clone(),
            properties: base.properties().clone(),
            aliases: aliases::build_alias_index(base.properties()),
            column_properties: None,
            format_version: base.format_version(),
            newly_required_ids: BTreeSet::new(),
            restored_ids: BTreeSet::new(),
            depends_on_branch_heads: false,
            warnings: Vec::new(),
        }
    }

    fn apply(&mut self, change: &Change) -> Result<()> {
        match change {
            Change::DropColumn { .. } | Change::RenameColumn { .. } | Change::RevertSchema { .. } => {
                self.bind_column_properties();
            }
            Change::SetProperties(_) | Change::UnsetProperties(_) => self.update_column_properties(),
            _ => {}
        }
        match change {
            Change::AddColumn { parent, field, position, if_not_exists } => {
                self.add_column(parent, field, position, *if_not_exists)
            }
            Change::DropColumn { column, if_exists: true }
            | Change::RenameColumn { column, if_exists: true, .. }
                if matches!(self.tree.resolve_node(column), Ok(None)) =>
            {
                Ok(())
            }
            Change::DropColumn { column, .. } => self.drop_column(column),
            Change::RenameColumn { column, new_name, old_name, .. } => {
                self.rename_column(column, new_name, *old_name)
            }
            Change::MoveColumn { column, position } => self.move_column(column, position),
            Change::SetType { column, ty } => self.set_type(self.resolve_mutable_node(column)?, ty),
            Change::SetRequired { column, required } => self.set_required(column, *required),
            Change::SetComment { column, comment } => self.set_comment(column, comment.clone()),
            Change::SetDefault { column, default } => self.set_default(column, default),
            Change::RestoreColumn { column, field_id, new_name } => {
                self.restore_column(column, *field_id, new_name.as_deref())
            }
            Change::RevertSchema { schema_id } => self.revert_schema(*schema_id),
            Change::DropAlias { alias, if_exists } => self.drop_alias(alias, *if_exists),
            Change::SetIdentifierFields(columns) => self.set_identifiers(columns),
            Change::DropIdentifierFields(columns) => self.drop_identifiers(columns),
            Change::AddPartitionField(term) => self.spec.add(term, &self.schema()),
            Change::DropPartitionField(term) => self.spec.drop(term, &self.schema()),
            Change::ReplacePartitionField { old, new } => {
                let schema = self.schema();
                self.spec.drop(old, &schema)?;
                self.spec.add(new, &schema)
            }
            Change::SetPartitioning(terms) => self.spec.set(terms, &self.schema()),
            Change::SetSortOrder(keys) => {
                self.sort_fields = bind_sort_keys(keys, &new_ddl_resolver(self.base, &self.schema()))?;
                Ok(())
            }
            Change::SetProperties(updates) => self.set_properties(updates),
            Change::UnsetProperties(keys) => self.unset_properties(keys),
            Change::UpgradeFormatVersion(version) => {
                self.format_version = *version;
                Ok(())
            }
        }
    }

    fn schema(&self) -> Schema {
        let schema = self.base.current_schema().with_fields(self.tree.build_children(NodeId::ROOT));
        schema.with_identifier_fields(self.identifiers.clone())
    }

    fn resolve_node(&self, column: &ColumnPath) -> Result<NodeId> {
        if let Some(node) = self.tree.resolve_node(column)? {
            return Ok(node);
        }
        // `Names` produces the error, with a hint from the schema history.
        let lookup_error = new_ddl_resolver(self.base, &self.schema()).resolve(column).err();
        Err(lookup_error.unwrap_or_else(|| firn_spec::Error::Invalid(format!("no column {column}"))).into())
    }

    fn resolve_mutable_node(&self, column: &ColumnPath) -> Result<NodeId> {
        let node = self.resolve_node(column)?;
        self.reject_map_key(node)?;
        Ok(node)
    }

    /// Resolves `column`, which must be a struct field and not a list element or a map key or value.
    fn resolve_struct_field(&self, column: &ColumnPath, action: &'static str) -> Result<NodeId> {
        let node = self.resolve_mutable_node(column)?;
        match self.tree.field(self.tree.parent(node)).ty {
            Type::Struct(_) => Ok(node),
            _ => Err(Error::NotAStructField { action, column: self.tree.path(node) }),
        }
    }

    /// Resolves `parent` to a struct, descending through list elements and map values.
    fn resolve_struct(&self, parent: &ColumnPath) -> Result<NodeId> {
        let named = if parent.parts().is_empty() { NodeId::ROOT } else { self.resolve_mutable_node(parent)? };
        let innermost = std::iter::successors(Some(named), |node| self.tree.element_or_value(*node)).last();
        innermost.filter(|node| matches!(self.tree.field(*node).ty, Type::Struct(_))).ok_or_else(|| {
            Error::NotAStruct { parent: self.tree.path(named), ty: Box::new(self.tree.build_field(named).ty) }
        })
    }

    fn reject_map_key(&self, node: NodeId) -> Result<()> {
        if self.tree.is_in_map_key(node) {
            Err(Error::MapKey { column: self.tree.path(node) })
        } else {
            Ok(())
        }
    }

    fn set_identifiers(&mut self, columns: &[ColumnPath]) -> Result<()> {
        self.identifiers.clear();
        for column in columns {
            let id = self.tree.field(self.resolve_node(column)?).id;
            if !self.identifiers.contains(&id) {
                self.identifiers.push(id);
            }
        }
        Ok(())
    }

    fn drop_identifiers(&mut self, columns: &[ColumnPath]) -> Result<()> {
        for column in columns {
            // An earlier change in the list may have dropped the column.
            let id = match self.resolve_node(column) {
                Ok(node) => self.tree.field(node).id,
                Err(lookup_error) => self.base.current_schema().resolve(column).map_err(|_| lookup_error)?.id,
            };
            if !self.identifiers.contains(&id) {
                return Err(Error::NotAnIdentifier { column: column.clone() });
            }
            self.identifiers.retain(|other| *other != id);
        }
        Ok(())
    }
}
