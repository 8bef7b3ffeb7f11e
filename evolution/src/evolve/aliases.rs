//! Creation and removal of column aliases.

use firn_spec::{Alias, ColumnPath, Properties, Schema, Warning, WarningKind, fold_name, now_ms, quote_name};
use foldhash::HashMap;

use super::PendingUpdate;
use super::field_tree::NodeId;
use crate::{AliasPolicy, Error, Result, is_same_name};

/// The aliases in the pending properties, by case-folded name.
pub(super) type AliasIndex = HashMap<String, Vec<Alias>>;

pub(super) fn build_alias_index(properties: &Properties) -> AliasIndex {
    let mut index = AliasIndex::default();
    Alias::all(properties).for_each(|alias| insert(&mut index, alias));
    index
}

fn insert(index: &mut AliasIndex, alias: Alias) {
    index.entry(fold_name(&alias.name).into()).or_default().push(alias);
}

impl PendingUpdate<'_> {
    pub(super) fn add_alias(&mut self, node: NodeId, name: String, old_name: AliasPolicy) {
        let expires_ms = match old_name {
            AliasPolicy::Ends => return,
            AliasPolicy::Alias => None,
            AliasPolicy::AliasFor(duration) => {
                Some(now_ms().saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
            }
        };
        let field = self.tree.field(node);
        // A name that differs only in case resolves without an alias.
        if !is_same_name(&field.name, &name) {
            self.warnings.push(Warning::new(
                WarningKind::Alias,
                format!(
                    "only Firn accepts the alias {}; every other engine needs the name {} from now on",
                    quote_name(&name),
                    self.tree.path(node)
                ),
            ));
            let alias = Alias { field_id: field.id, name, expires_ms };
            self.properties.extend([alias.to_property()]);
            insert(&mut self.aliases, alias);
        }
    }

    pub(super) fn drop_alias(&mut self, alias: &ColumnPath, if_exists: bool) -> Result<()> {
        let parent = self.resolve_struct(&alias.parent().unwrap_or_default())?;
        if self.remove_aliases(parent, alias.name()).is_empty() && !if_exists {
            return Err(Error::UnknownAlias { alias: alias.clone() });
        }
        Ok(())
    }

    /// Removes any alias that has this field's name, so that it cannot resolve again after the field is dropped.
    pub(super) fn remove_shadowed_alias(&mut self, node: NodeId) {
        let id = self.tree.field(node).id;
        let column = self.tree.path(node);
        let removed = self.remove_aliases(self.tree.parent(node), column.name());
        if removed.iter().any(|alias| alias.field_id != id && alias.is_live(now_ms())) {
            self.warnings.push(Warning::new(
                WarningKind::Alias,
                format!("{column} was an alias of another column, and now means this one"),
            ));
        }
    }

    /// Removes the aliases of dropped fields, and the aliases that a column name shadows.
    pub(super) fn remove_stale_aliases(&mut self, schema: &Schema) {
        let is_stale = |alias: &Alias| {
            schema.field(alias.field_id).is_none()
                || schema.find_child(schema.parent(alias.field_id), &alias.name) != Ok(None)
        };
        for alias in Alias::all(&self.properties).filter(is_stale).collect::<Vec<_>>() {
            self.properties.remove(&alias.to_property().0);
        }
    }

    fn remove_aliases(&mut self, parent: NodeId, name: &str) -> Vec<Alias> {
        let Some(candidates) = self.aliases.get_mut(&*fold_name(name)) else { return Vec::new() };
        let is_child_of_parent =
            |alias: &mut Alias| self.tree.find_child_by_id(parent, alias.field_id).is_some();
        let removed: Vec<_> = candidates.extract_if(.., is_child_of_parent).collect();
        for alias in &removed {
            self.properties.remove(&alias.to_property().0);
        }
        removed
    }
}
