//! Detects how the semantics of a statement differ before and after a change, when it can be planned in both.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use firn_catalog::TableName;
use firn_spec::arrow::{field_id, type_from_arrow};
use firn_spec::sql::Parser;
use firn_spec::{Field, FieldId, Schema, TableMetadata, Transform, quote_name};

use super::lineage::Lineage;
use super::nulls::find_nested_null_violations;
use super::table_change::{TableChange, find_schema_pairs, may_refer_to};
use super::type_sensitivity::{Usage, describe_type_effect};
use crate::statement_context::StatementContext;
use crate::table_reference::parse_table_name;
use crate::{Planned, PlannedKind, Result, Statement};

/// A statement as planned against one version of its tables.
pub(super) struct Analysis {
    pub(super) planned: Planned,
    /// The columns of the result, with their final types.
    result: SchemaRef,
    lineage: Lineage,
    /// The schema of the table that it writes to.
    target_schema: Option<Arc<Schema>>,
    /// Whether it constructs structs by field name.
    names_struct_fields: bool,
    /// Whether it is a dynamic partition overwrite.
    overwrites_partitions: bool,
}

impl Analysis {
    pub(super) fn new(
        context: &mut StatementContext,
        statement: &Statement,
        changes: &[TableChange],
    ) -> Result<Self> {
        context.substitutes = changes.iter().map(TableChange::substitute).collect();
        // Each column is compared separately, so the plan must not pack them.
        context.is_inspected = true;
        // Discard the state that a failed statement left.
        drop((context.take_references(), context.take_warnings()));
        let planned = context.plan_statement(statement)?;
        let result = context.optimize(planned.plan.clone())?.schema().inner().clone();
        let is_naming = |token: &str| token == "{" || token.eq_ignore_ascii_case("named_struct");
        let names_struct_fields = statement.tokens()?.iter().any(|token| is_naming(&token.token.to_string()));
        let overwrites_partitions = overwrites_partitions(&mut Parser::new(statement.tokens()?))?;
        let lineage = Lineage::from_plan(&planned.plan, context.state());
        let target_schema = planned.target.as_ref().and_then(|(table, _)| find_schema(context, table));
        Ok(Self { planned, result, lineage, target_schema, names_struct_fields, overwrites_partitions })
    }

    /// Returns the plan column of each value that the statement returns or writes. The plan of an `UPDATE` also has
    /// the old row, and has no column for a literal.
    fn value_columns(&self) -> Vec<Option<usize>> {
        match (self.planned.kind, &self.planned.target) {
            (PlannedKind::Query | PlannedKind::Insert, _) => {
                (0..self.result.fields().len()).map(Some).collect()
            }
            (_, target) => {
                let ids = target.iter().flat_map(|(_, ids)| ids);
                ids.map(|id| self.result.index_of(&format!("new {id}")).ok()).collect()
            }
        }
    }

    /// For each value that it writes, the field of the table and the column that computes it.
    fn written_values(&self) -> Vec<Option<(&Field, &ArrowField)>> {
        let ids = self.planned.target.iter().flat_map(|(_, ids)| ids);
        let pair = |(id, column): (&FieldId, Option<usize>)| {
            Some((self.target_schema.as_ref()?.field(*id)?, &**self.result.fields().get(column?)?))
        };
        ids.zip(self.value_columns()).map(pair).collect()
    }

    fn value_sources(&self) -> impl Iterator<Item = Option<&u64>> {
        self.value_columns().into_iter().map(|column| self.lineage.columns.get(column?))
    }
}

/// The schema that the statement was planned against, for a table that it has loaded.
fn find_schema(context: &StatementContext, table: &TableName) -> Option<Arc<Schema>> {
    if let Some((_, metadata)) = context.substitutes.iter().find(|(name, _)| name == table) {
        return Some(metadata.current_schema().clone());
    }
    let loaded = context.loaded.borrow();
    let (_, found) = loaded.iter().find(|(_, loaded)| loaded.name() == Some(table))?;
    Some(found.metadata().current_schema().clone())
}

/// Returns the target field, the old value and the new value of each value written both before and after the change.
fn pair_written_values<'a>(
    before: &'a Analysis,
    after: &'a Analysis,
) -> impl Iterator<Item = (&'a Field, &'a ArrowField, &'a ArrowField)> {
    before.written_values().into_iter().zip(after.written_values()).filter_map(|(old, new)| {
        let (target, new_value) = new?;
        Some((target, old?.1, new_value))
    })
}

/// Whether this is an `INSERT OVERWRITE` whose `PARTITION (...)` names a column with no value.
fn overwrites_partitions(parser: &mut Parser) -> Result<bool> {
    if !parser.consume_keywords("INSERT OVERWRITE") {
        return Ok(false);
    }
    parser.consume_keywords("TABLE");
    parse_table_name(parser)?;
    let mut has_more = parser.consume_keywords("PARTITION") && parser.consume_symbol("(");
    while has_more {
        parse_table_name(parser)?;
        if !parser.consume_symbol("=") {
            return Ok(true);
        }
        parser.literal()?;
        has_more = parser.consume_symbol(",");
    }
    Ok(false)
}

/// Describes the names that resolve to a different field after the change. Both analyses are of the same text.
pub(super) fn find_rebound_names(
    before: &Analysis,
    after: &Analysis,
    changes: &[TableChange],
) -> Vec<String> {
    let mut problems = Vec::new();
    let mut reported = HashSet::new();
    let new_references: HashSet<_> =
        after.planned.references.iter().map(|new| (new.span, &new.table, new.field_id)).collect();
    for old in &before.planned.references {
        if new_references.contains(&(old.span, &old.table, old.field_id)) {
            continue;
        }
        let detail = find_schema_pairs(changes, old.table.as_ref()).find_map(|(before, after)| {
            let name = &before.field(old.field_id)?.name;
            match after.field(old.field_id) {
                None => Some("; the one that it meant is dropped".into()),
                Some(field) if field.name != *name => {
                    Some(format!("; the one that it meant is now {}", quote_name(&field.name)))
                }
                Some(_) => None,
            }
        });
        let problem =
            format!("{} now means another column{}", quote_name(&old.written), detail.unwrap_or_default());
        if reported.insert(problem.clone()) {
            problems.push(problem);
        }
    }
    problems
}

/// Describes the differences in the rows that the statement returns or writes. `is_explained` means that a name is
/// already reported as rebound, so differences in lineage are not reported again.
pub(super) fn diff_results(
    before: &Analysis,
    after: &Analysis,
    changes: &[TableChange],
    is_explained: bool,
) -> Vec<String> {
    let mut problems = match before.planned.kind {
        PlannedKind::Query => diff_columns(&before.result, &after.result),
        _ => diff_targets(before, after, changes, is_explained),
    };
    let target = before.planned.target.as_ref().map(|(table, _)| table);
    let is_repartitioned = |change: &TableChange| {
        may_refer_to(change, target)
            && list_partition_fields(change.table.metadata()) != list_partition_fields(&change.after)
    };
    if before.overwrites_partitions && changes.iter().any(is_repartitioned) {
        problems.push(
            "it replaces whole partitions, and the partitioning changes, so it replaces other rows".into(),
        );
    }
    if is_explained || !problems.is_empty() {
        return problems;
    }
    let columns = before.value_sources().zip(after.value_sources()).enumerate();
    for (index, _) in columns.filter(|(_, (old, new))| old != new) {
        problems.push(match before.planned.kind {
            PlannedKind::Query => {
                format!(
                    "its column {} now comes from another field",
                    quote_field_name(before.result.field(index))
                )
            }
            _ => format!("value {} now comes from another column", index + 1),
        });
    }
    if before.lineage.rows != after.lineage.rows {
        problems.push("it now joins, filters, groups or sorts by other columns".into());
    }
    for (target, old, new) in pair_written_values(before, after) {
        let accepts_new_type = format_type(new) == target.ty.to_string()
            || target.ty.is_floating()
            || target.ty.ticks_per_second().is_some();
        if !accepts_new_type
            && let Some(effect) = describe_type_effect(old.data_type(), new.data_type(), Usage::Printed)
        {
            problems.push(format!("the value for {} {effect}", quote_name(&target.name)));
        }
    }
    problems.extend(before.lineage.operands.diff(&after.lineage.operands));
    problems
}

/// Returns the source field and transform of each active partition field.
fn list_partition_fields(table: &TableMetadata) -> HashSet<(FieldId, &Transform)> {
    let live = table.default_spec().fields.iter().filter(|field| field.transform != Transform::Void);
    live.map(|field| (field.source_id, &field.transform)).collect()
}

fn diff_columns(before: &SchemaRef, after: &SchemaRef) -> Vec<String> {
    fn by_name(schema: &SchemaRef) -> HashMap<&String, &ArrowField> {
        schema.fields().iter().rev().map(|field| (field.name(), &**field)).collect()
    }
    let old_columns = by_name(before);
    let new_columns = by_name(after);
    let format_missing = |schema: &SchemaRef, others: &HashMap<&String, _>| {
        let missing = schema.fields().iter().filter(|field| !others.contains_key(field.name()));
        missing.map(|field| quote_field_name(field)).collect::<Vec<_>>().join(", ")
    };
    let lost = format_missing(before, &new_columns);
    let added_columns = format_missing(after, &old_columns);
    let is_reordered = before.fields().iter().zip(after.fields()).any(|(old, new)| old.name() != new.name());
    let mut problems = Vec::from_iter(match (lost.is_empty(), added_columns.is_empty()) {
        (false, false) => Some(format!("its result loses {lost} and gains {added_columns}")),
        (false, true) => Some(format!("its result loses {lost}")),
        (true, false) => Some(format!("its result gains {added_columns}")),
        (true, true) => is_reordered.then(|| "its columns come in another order".into()),
    });
    for old in before.fields() {
        let Some(new) = new_columns.get(old.name()) else { continue };
        let from = format_type(old);
        let to = format_type(new);
        if from != to {
            problems.push(format!("its column {} changes from {from} to {to}", quote_field_name(old)));
        } else if list_nested_ids(old.data_type()) != list_nested_ids(new.data_type()) {
            problems
                .push(format!("a name inside its column {} now means another field", quote_field_name(old)));
        }
    }
    problems
}

fn diff_targets(
    before: &Analysis,
    after: &Analysis,
    changes: &[TableChange],
    is_explained: bool,
) -> Vec<String> {
    let (Some((table, old_ids)), Some((_, new_ids))) = (&before.planned.target, &after.planned.target) else {
        return Vec::new();
    };
    let mut problems = Vec::new();
    for (old_schema, new_schema) in find_schema_pairs(changes, Some(table)) {
        for (index, (old, new)) in old_ids.iter().zip(new_ids).enumerate() {
            let Some((old, new)) = old_schema.field(*old).zip(new_schema.field(*new)) else { continue };
            let old_side = quote_name(&old.name);
            let new_side = quote_name(&new.name);
            if old.id != new.id && !is_explained {
                problems.push(format!(
                    "value {} now goes to {new_side} (field {}), not to {old_side} (field {})",
                    index + 1,
                    new.id,
                    old.id
                ));
            } else if old.id == new.id && is_rearranged(old, new, before.names_struct_fields) {
                problems.push(format!(
                    "the fields inside {new_side} were reordered or renamed, so values may go to the wrong ones"
                ));
            }
        }
    }
    problems
}

/// Whether a value for a struct nested in the field would be assigned to different fields than before.
fn is_rearranged(old: &Field, new: &Field, by_name: bool) -> bool {
    let before = old.ty.children();
    let after = new.ty.children();
    before.iter().enumerate().any(|(index, old)| {
        let named = after.iter().find(|new| new.name == old.name);
        let by_position = after.get(index).filter(|_| !by_name);
        named.into_iter().chain(by_position).any(|new| new.id != old.id || is_rearranged(old, new, by_name))
    })
}

/// Describes the fields that become required and for which a query may produce null. Planning has checked the
/// literals.
pub(super) fn find_null_violations(after: &Analysis, changes: &[TableChange]) -> Vec<String> {
    let is_computed = !matches!(after.planned.plan, LogicalPlan::TableScan(_));
    let Some((table, ids)) = after.planned.target.as_ref().filter(|_| is_computed) else { return Vec::new() };
    let mut problems = Vec::new();
    for (old, new) in find_schema_pairs(changes, Some(table)) {
        for (id, value) in ids.iter().zip(after.value_columns()) {
            let (Some(old_side), Some(new_side), Some(index)) = (old.field(*id), new.field(*id), value)
            else {
                continue;
            };
            let may_be_null =
                new_side.required && !old_side.required && after.result.field(index).is_nullable();
            let inside = find_nested_null_violations(&after.planned.plan, index, old_side, new_side);
            for field_id_at_risk in may_be_null.then_some(*id).into_iter().chain(inside) {
                let column = new.path_of(field_id_at_risk).unwrap_or_default();
                problems.push(format!(
                    "it may write a null to {column}, which becomes NOT NULL; guard the value with COALESCE"
                ));
            }
        }
    }
    problems
}

/// Describes the required fields whose value was non-nullable before the change, and is nullable after it.
pub(super) fn find_new_nulls(before: &Analysis, after: &Analysis) -> Vec<String> {
    pair_written_values(before, after)
        .filter(|(target, old, new)| target.required && !old.is_nullable() && new.is_nullable())
        .map(|(target, ..)| {
            let name = quote_name(&target.name);
            format!("it may now write a null to {name}, which is NOT NULL; guard the value with COALESCE")
        })
        .collect()
}

fn quote_field_name(field: &ArrowField) -> String {
    quote_name(field.name()).into()
}

fn format_type(field: &ArrowField) -> String {
    type_from_arrow(field).map_or_else(|_| field.data_type().to_string(), |ty| ty.to_string())
}

fn list_nested_ids(data_type: &DataType) -> Vec<Option<FieldId>> {
    let children = match data_type {
        DataType::Struct(fields) => fields,
        DataType::List(inner) | DataType::LargeList(inner) | DataType::Map(inner, _) => {
            std::slice::from_ref(inner)
        }
        _ => &[],
    };
    children
        .iter()
        .flat_map(|child| std::iter::once(field_id(child)).chain(list_nested_ids(child.data_type())))
        .collect()
}
