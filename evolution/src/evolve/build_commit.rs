//! Validation of the pending update, and construction of its commit and obligations.

use firn_spec::{
    Commit, Field, FieldId, FormatVersion, MAIN_BRANCH, PartitionField, Properties, Requirement, Schema,
    TableMetadata, Transform, Type, Warning, WarningKind, quote_name,
};

use super::partitioning::find_conflicting_column;
use super::{PendingUpdate, name_mapping};
use crate::change::format_term;
use crate::updates::build_updates;
use crate::{Error, Evolution, Obligation, ObligationKind, Result, branch_heads, get_latest_path};

impl PendingUpdate<'_> {
    pub(super) fn build_commit(mut self) -> Result<Evolution> {
        self.update_column_properties();
        let base = self.base;
        let schema = self.schema();
        let highest_field_id = self.base.highest_field_id();
        schema.validate_new_fields(|field| field.id > highest_field_id)?;
        self.check_sources(&schema)?;
        self.check_partition_names(&schema)?;
        let mut obligations = self.check_promotions(&schema, highest_field_id)?;
        if !schema.has_same_columns(base.current_schema()) {
            check_no_empty_struct(&schema, base)?;
            self.remove_stale_aliases(&schema);
            name_mapping::update_name_mapping(&mut self.properties, base, &schema)?;
        }
        obligations.extend(self.collect_null_obligations(&schema));
        obligations.extend(self.collect_drop_obligations(&schema));
        self.depends_on_branch_heads |= !obligations.is_empty();
        let restored_ids = self.restored_ids.iter().filter(|id| schema.field(**id).is_some());
        obligations
            .extend(restored_ids.map(|id| new_obligation(ObligationKind::CountFilesWithout, *id, &schema)));
        if branch_heads(base).next().is_none() {
            obligations.clear();
        }

        let updates = build_updates(
            base,
            self.format_version,
            schema,
            self.spec.fields,
            self.sort_fields,
            &self.properties,
        );
        let metadata = base.apply(&updates)?;
        let mut commit = Commit::new(base, updates);
        if self.depends_on_branch_heads {
            let branches = branch_heads(base).map(|(name, _)| name).chain([MAIN_BRANCH]);
            commit.require(branches.map(|name| Requirement::ref_unchanged(base, name)));
        }
        Ok(Evolution { metadata, commit, obligations, warnings: self.warnings })
    }

    /// Rejects dropping an identifier field, a partition source or a sort source, and making an identifier field
    /// optional.
    fn check_sources(&self, schema: &Schema) -> Result<()> {
        let base_schema = self.base.current_schema();
        let is_dropped = |id: FieldId| schema.field(id).is_none() && base_schema.field(id).is_some();
        for id in self.identifiers.iter().filter(|id| base_schema.identifier_field_ids().contains(id)) {
            let is_nullable =
                schema.field(*id).into_iter().chain(schema.ancestors(*id)).any(|field| !field.required);
            let action = if is_dropped(*id) { "drop" } else { "allow nulls in" };
            if is_dropped(*id) || is_nullable {
                let column = schema.path_of(*id).unwrap_or_else(|| get_latest_path(self.base, *id));
                return Err(Error::IdentifierField { action, column });
            }
        }
        for field in self.spec.fields.iter().filter(|field| field.transform != Transform::Void) {
            if let Some(id) = field.source_ids().into_iter().find(|id| is_dropped(*id)) {
                let column = get_latest_path(self.base, id);
                let term = match field.transform {
                    Transform::Unknown(_) => quote_name(&field.name).into(),
                    _ => format_term(&field.transform, &column),
                };
                return Err(Error::PartitionSource { column, term });
            }
        }
        match self.sort_fields.iter().flat_map(|field| field.source_ids()).find(|id| is_dropped(*id)) {
            Some(id) => Err(Error::SortSource { column: get_latest_path(self.base, id) }),
            None => Ok(()),
        }
    }

    /// Rejects a new name conflict between a column and a partition field. An existing conflict is tolerated.
    fn check_partition_names(&self, schema: &Schema) -> Result<()> {
        let is_old =
            |field: &PartitionField| self.base.specs().iter().any(|spec| spec.fields.contains(field));
        for field in self.all_partition_fields() {
            let (Some(origin), Some(conflict)) =
                (schema.path_of(field.source_id), find_conflicting_column(field, schema))
            else {
                continue;
            };
            if !is_old(field) || find_conflicting_column(field, self.base.current_schema()) != Some(conflict)
            {
                return Err(Error::PartitionNameConflict { name: field.name.clone(), origin });
            }
        }
        Ok(())
    }

    fn all_partition_fields(&self) -> impl Iterator<Item = &PartitionField> {
        self.base.specs().iter().flat_map(|spec| &spec.fields).chain(&self.spec.fields)
    }

    fn check_promotions(&mut self, schema: &Schema, highest_field_id: FieldId) -> Result<Vec<Obligation>> {
        let mut obligations = Vec::new();
        for field in schema
            .walk()
            .filter(|field| field.id <= highest_field_id && field.ty.ticks_per_second().is_some())
        {
            if self.base.latest_field(field.id).is_none_or(|last| last.ty != Type::Date) {
                continue;
            }
            let column = schema.path_of(field.id).unwrap_or_default();
            if self.format_version < FormatVersion::V3 {
                return Err(firn_spec::Error::NeedsFormatVersion {
                    what: format!("promoting {column} from date to {}", field.ty),
                    needed: FormatVersion::V3,
                    current: self.format_version,
                }
                .into());
            }
            // Files of any earlier spec may still be live.
            let historical_fields = self.base.specs().iter().flat_map(|spec| &spec.fields);
            let preserves_values = |transform: &Transform| {
                matches!(transform, Transform::Year | Transform::Month | Transform::Day | Transform::Void)
            };
            if let Some(changed) = historical_fields
                .filter(|partition_field| partition_field.source_ids().contains(&field.id))
                .find(|partition_field| !preserves_values(&partition_field.transform))
            {
                return Err(Error::PromotionChangesPartition {
                    column,
                    to: Box::new(field.ty.clone()),
                    partition_field: changed.name.clone(),
                });
            }
            if branch_heads(self.base).next().is_some() {
                self.warnings.push(Warning::new(WarningKind::NeedsCompaction, format!(
                    "Spark cannot read {column} from the existing data files until compaction rewrites them"
                )));
            }
            obligations.push(new_obligation(ObligationKind::WidenDateBounds, field.id, schema));
        }
        Ok(obligations)
    }

    fn collect_null_obligations(&self, schema: &Schema) -> Vec<Obligation> {
        let base_schema = self.base.current_schema();
        let may_have_nulls = |field: &&Field| {
            let is_new = |field: &Field| {
                base_schema.field(field.id).is_none() && !self.restored_ids.contains(&field.id)
            };
            let is_known_non_null = match base_schema.field(field.id) {
                Some(old) => old.required,
                // Existing rows lack a new field: they read its initial default, or have a null ancestor.
                None => {
                    (is_new(field) && field.initial_default.is_some())
                        || schema
                            .ancestors(field.id)
                            .any(|ancestor| is_new(ancestor) && ancestor.initial_default.is_none())
                }
            };
            !is_known_non_null
        };
        let newly_required =
            schema.walk().filter(|field| field.required && self.newly_required_ids.contains(&field.id));
        newly_required
            .filter(may_have_nulls)
            .map(|field| new_obligation(ObligationKind::NoNulls, field.id, schema))
            .collect()
    }

    fn collect_drop_obligations(&mut self, schema: &Schema) -> Vec<Obligation> {
        let base_schema = self.base.current_schema();
        let is_dropped = |id| schema.field(id).is_none();
        let is_outermost =
            |field: &&Field| base_schema.parent(field.id).is_none_or(|parent| !is_dropped(parent.id));
        let dropped: Vec<_> =
            base_schema.walk().filter(|field| is_dropped(field.id)).filter(is_outermost).collect();
        if dropped.is_empty() || self.base.format_version() == FormatVersion::V1 {
            return Vec::new();
        }
        self.depends_on_branch_heads = true;
        let has_no_deletes =
            |summary: &Properties| summary.get("total-delete-files").is_some_and(|count| count == "0");
        if branch_heads(self.base).all(|(_, head)| has_no_deletes(&head.summary)) {
            return Vec::new();
        }
        let to_obligation = |field: &Field| Obligation {
            field_ids: field.walk().map(|field| field.id).collect(),
            ..new_obligation(ObligationKind::NoEqualityDeletes, field.id, base_schema)
        };
        dropped.into_iter().map(to_obligation).collect()
    }
}

fn new_obligation(kind: ObligationKind, id: FieldId, schema: &Schema) -> Obligation {
    Obligation { kind, field_ids: vec![id], column: schema.path_of(id).unwrap_or_default() }
}

/// Rejects a change that leaves a struct empty. A struct that is already empty in `base` is tolerated.
fn check_no_empty_struct(schema: &Schema, base: &TableMetadata) -> Result<()> {
    let is_empty = |field: &Field| matches!(&field.ty, Type::Struct(fields) if fields.is_empty());
    match schema.walk().find(|field| is_empty(field) && !base.latest_field(field.id).is_some_and(is_empty)) {
        Some(empty) => Err(Error::NoFieldsLeft { parent: schema.path_of(empty.id) }),
        None if schema.fields().is_empty() => Err(Error::NoFieldsLeft { parent: None }),
        None => Ok(()),
    }
}
