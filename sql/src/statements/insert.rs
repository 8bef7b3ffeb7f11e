//! `INSERT INTO` and `INSERT OVERWRITE`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take};
use arrow::datatypes::{Field as ArrowField, Schema as ArrowSchema};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use firn_spec::sql::{Parser, Token, TokenWithSpan};
use firn_spec::{Field, Names};
use firn_writer::conform::Conformer;
use futures::StreamExt;
use sqlparser::ast::{Expr, Ident, Query, SelectItem, SetExpr, Spanned};

use super::assign::WriteTarget;
use super::insert_clauses::{PartitionClause, parse_column_list, parse_partition_clause};
use super::{LogicalStatement, format_row_count, values};
use crate::planner::name_by_position;
use crate::provider::unpack_schema;
use crate::statement_context::StatementContext;
use crate::table_reference::{ResolvedTable, parse_table_name, peek_location};
use crate::write::{InsertMode, write_rows};
use crate::{Error, Output, Result, Rows, Statement};

struct InsertPlan {
    table: ResolvedTable,
    mode: InsertMode,
    /// The target field of each value.
    fields: Vec<Field>,
    /// The columns that `PARTITION (...)` assigns, each with its value as a single-row array.
    static_values: Vec<(Field, ArrayRef)>,
    source: InsertSource,
}

enum InsertSource {
    Values(RecordBatch),
    Query(LogicalPlan),
}

impl StatementContext {
    pub(super) fn execute_insert(&self, parser: &mut Parser, more_rows: &[Statement]) -> Result<Output> {
        let InsertPlan { table, mode, fields, static_values, source } =
            self.plan_insert(parser, more_rows)?;
        let mut transaction = self.begin_transaction(&table)?;
        let source = match source {
            InsertSource::Values(batch) => Rows::from_batch(batch),
            InsertSource::Query(plan) => self.execute_plan(plan)?,
        };
        let batches = source.map(move |batch| rename_to_targets(&batch?, &fields, &static_values));
        let counts = self.wait_for(write_rows(&mut transaction, &mode, batches))??;
        let replaced = if let InsertMode::Append = mode {
            String::new()
        } else {
            format!(", replacing {}", counts.deleted)
        };
        self.commit(
            transaction,
            format!("Inserted {} into {}{replaced}", format_row_count(counts.added), table.display_name()),
        )
    }

    pub(super) fn plan_logical_insert(&self, parser: &mut Parser) -> Result<LogicalStatement> {
        let InsertPlan { table, fields, source, .. } = self.plan_insert(parser, &[])?;
        let plan = match source {
            InsertSource::Query(plan) => plan,
            InsertSource::Values(batch) => {
                let rows = Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?);
                LogicalPlanBuilder::scan("values", provider_as_source(rows), None)?.build()?
            }
        };
        Ok((plan, Some((table, fields.iter().map(|field| field.id).collect()))))
    }

    /// `more_rows` are further rows of the `VALUES` list at the end of `parser`.
    fn plan_insert(&self, parser: &mut Parser, more_rows: &[Statement]) -> Result<InsertPlan> {
        parser.expect_keywords("INSERT")?;
        let overwrite = parser
            .consume_one_of(&[("INTO", false), ("OVERWRITE", true)])
            .ok_or_else(|| parser.unexpected())?;
        parser.consume_keywords("TABLE");
        let table = self.resolve_table(&parse_table_name(parser)?)?;
        table.branch()?;
        let target = WriteTarget::new(self, &table);
        let PartitionClause { static_values, filter, is_dynamic } =
            parse_partition_clause(parser, &table, &target)?;
        let listed = parse_column_list(parser)?;
        let start = peek_location(parser);
        let by_name = parser.consume_keywords("BY NAME");
        if !by_name {
            parser.consume_keywords("BY POSITION");
        }
        let is_default = parser.consume_keywords("DEFAULT VALUES");
        let query = (!is_default).then(|| self.parse_query(parser.take_rest())).transpose()?;
        parser.expect_end()?;

        let literal_rows = query.as_ref().map_or(Some(Vec::new()), get_values_rows);
        if by_name && (listed.is_some() || literal_rows.is_some()) {
            return Err(Error::at(start, "BY NAME takes a SELECT, and no list of columns"));
        }
        let plan = query.as_ref().filter(|_| literal_rows.is_none()).map(|query| {
            let mut query = query.clone();
            if !by_name {
                make_structs_positional(&mut query.body);
            }
            self.plan_query(query)
        });
        let plan = plan.transpose()?;
        let outputs = plan
            .as_ref()
            .map(|plan| unpack_schema(plan.schema().inner()).fields().clone())
            .unwrap_or_default();
        let names = by_name.then(|| outputs.iter().map(|output| Ident::new(output.name())).collect());
        let mut fields = Vec::new();
        for name in listed.as_ref().or(names.as_ref()).into_iter().flatten() {
            let field = target.resolve_field(None, name)?;
            target.mark_assigned(field, name)?;
            fields.push(field.clone());
        }
        if fields.is_empty() {
            let is_unassigned =
                |field: &&Field| static_values.iter().all(|(static_values, _)| static_values.id != field.id);
            fields = target.schema().fields().iter().filter(is_unassigned).cloned().collect();
        }

        let source = match (plan, literal_rows) {
            (Some(_), _) if !more_rows.is_empty() => return Err(Error::at(start, "expected rows of values")),
            (Some(plan), _) => {
                check_value_count(outputs.len(), &fields, || start)?;
                InsertSource::Query(plan)
            }
            (None, rows) => {
                let defaults =
                    vec![Expr::Identifier(Ident::with_span(self.end_span(), "DEFAULT")); fields.len()];
                let batch = |rows: Vec<&[Expr]>| {
                    for row in &rows {
                        check_value_count(row.len(), &fields, || {
                            row.first().map_or(start, |first| first.span().start)
                        })?;
                    }
                    values::build_batch(self, &target, &fields, rows.into_iter())
                };
                let mut batches =
                    vec![batch(rows.filter(|rows| !rows.is_empty()).unwrap_or_else(|| vec![&defaults]))?];
                for part in more_rows {
                    let mut tokens = self.tokenize_statement(part)?;
                    tokens.insert(0, TokenWithSpan::wrap(Token::make_keyword("VALUES")));
                    let query = self.parse_query(tokens)?;
                    batches.push(batch(
                        get_values_rows(&query).ok_or_else(|| Error::at(start, "expected rows of values"))?,
                    )?);
                }
                InsertSource::Values(concat_batches(batches[0].schema_ref(), &batches)?)
            }
        };
        self.check_columns(&table, &source, &fields, &static_values)?;
        let mode = match (overwrite, is_dynamic) {
            (false, _) => InsertMode::Append,
            (true, true) => InsertMode::OverwritePartitions,
            (true, false) => InsertMode::Overwrite(filter.bind(&Names::new(target.schema()))?),
        };
        Ok(InsertPlan { table, mode, fields, static_values, source })
    }

    /// Detects a type mismatch or an omitted required column, even if the source has no rows.
    fn check_columns(
        &self,
        table: &ResolvedTable,
        source: &InsertSource,
        fields: &[Field],
        static_values: &[(Field, ArrayRef)],
    ) -> Result<()> {
        let schema = match source {
            InsertSource::Values(batch) => batch.schema(),
            InsertSource::Query(plan) => self.compute_output_schema(plan)?,
        };
        let metadata = &table.stored.metadata;
        let conformer = Conformer::new(metadata, metadata.current_schema());
        conformer.conform(&rename_to_targets(&RecordBatch::new_empty(schema), fields, static_values)?)?;
        conformer.take_warnings().into_iter().for_each(|warning| self.warn(warning));
        let assigned_ids: HashSet<_> =
            fields.iter().chain(static_values.iter().map(|(field, _)| field)).map(|field| field.id).collect();
        let columns = metadata.current_schema().fields();
        match columns.iter().find(|column| {
            column.required && column.write_default.is_none() && !assigned_ids.contains(&column.id)
        }) {
            Some(column) => {
                Err(Error::at(table.start, format!("{} is NOT NULL, so it needs a value", column.name)))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn repeat_value(value: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    Ok(take(value, &UInt32Array::from_value(0, rows), None)?)
}

/// Renames each column of `batch` to its target in `fields`, and appends the static partition values. The writer
/// converts the types.
pub(super) fn rename_to_targets(
    batch: &RecordBatch,
    fields: &[Field],
    static_values: &[(Field, ArrayRef)],
) -> Result<RecordBatch> {
    let mut columns: Vec<(ArrayRef, ArrowField)> = Vec::new();
    for ((array, from), to) in batch.columns().iter().zip(batch.schema_ref().fields()).zip(fields) {
        let (array, from) = name_by_position(array, from, &to.ty)?;
        columns.push((array, from.with_name(&to.name)));
    }
    for (field, value) in static_values {
        columns.push((
            repeat_value(value, batch.num_rows())?,
            firn_spec::arrow::value_field(&field.name, &field.ty),
        ));
    }
    let (arrays, fields): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    Ok(RecordBatch::try_new(Arc::new(ArrowSchema::new(fields)), arrays)?)
}

fn check_value_count(
    value_count: usize,
    fields: &[Field],
    at: impl FnOnce() -> sqlparser::tokenizer::Location,
) -> Result<()> {
    if value_count == fields.len() {
        return Ok(());
    }
    let mut names: Vec<_> = fields.iter().take(12).map(|field| firn_spec::quote_name(&field.name)).collect();
    names.extend((fields.len() > names.len()).then(|| "...".into()));
    let hint = if value_count < fields.len() {
        "; to leave some out, list the rest after the table's name"
    } else {
        ""
    };
    Err(Error::at(
        at(),
        format!("expected {} values ({}), found {value_count}{hint}", fields.len(), names.join(", ")),
    ))
}

fn make_structs_positional(body: &mut SetExpr) {
    match body {
        SetExpr::Select(select) => {
            for item in &mut select.projection {
                if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item {
                    values::make_struct_positional(expr);
                }
            }
        }
        SetExpr::SetOperation { left, right, .. } => {
            [left, right].into_iter().for_each(|side| make_structs_positional(side))
        }
        SetExpr::Query(query) => make_structs_positional(&mut query.body),
        _ => {}
    }
}

/// Returns the rows of a query that is only a `VALUES` list.
fn get_values_rows(query: &Query) -> Option<Vec<&[Expr]>> {
    let Query {
        with: None,
        order_by: None,
        limit_clause: None,
        fetch: None,
        for_clause: None,
        body,
        locks,
        ..
    } = query
    else {
        return None;
    };
    match &**body {
        SetExpr::Values(values) if locks.is_empty() => {
            Some(values.rows.iter().map(|row| &row.content[..]).collect())
        }
        SetExpr::Query(inner) if locks.is_empty() => get_values_rows(inner),
        _ => None,
    }
}
