//! `UPDATE`, `DELETE` and `TRUNCATE`. A query selects the affected rows, so any condition is supported.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Schema as ArrowSchema;
use datafusion::logical_expr::LogicalPlan;
use firn_spec::sql::Parser;
use firn_spec::{Field, MetadataColumn, Predicate, Schema, TableMetadata, Type};
use firn_writer::conform::convert;
use firn_writer::{RowCounts, Transaction};
use futures::StreamExt;
use sqlparser::ast::{AssignmentTarget, CastKind, Expr, Ident, SelectItem, Spanned};
use sqlparser::keywords::Keyword;

use super::assign::{WriteTarget, replace_field};
use super::insert::repeat_value;
use super::{LogicalStatement, format_row_count, values};
use crate::planner::name_by_position;
use crate::provider::{compute_read_predicate, find_exact_predicate, metadata_column_name};
use crate::statement_context::StatementContext;
use crate::syntax::nodes;
use crate::table_reference::{ResolvedTable, parse_table_name, peek_location};
use crate::write::to_writer_stream;
use crate::{Error, Output, Result, Rows};

/// The metadata columns that identify a row. `DELETE` needs only the first two.
const ROW_IDENTITY_COLUMNS: [MetadataColumn; 3] =
    [MetadataColumn::File, MetadataColumn::Pos, MetadataColumn::RowId];

struct UpdatePlan {
    table: ResolvedTable,
    /// Each assigned field with its literal value, or `None` if the value is the next computed column of `plan`.
    assignments: Vec<(Field, Option<ArrayRef>)>,
    /// Returns [`ROW_IDENTITY_COLUMNS`], the old value of each column, and the computed values.
    plan: LogicalPlan,
}

impl StatementContext {
    pub(super) fn execute_truncate(&self, parser: &mut Parser) -> Result<Output> {
        parser.expect_keywords("TRUNCATE")?;
        parser.consume_keywords("TABLE");
        let name = parse_table_name(parser)?;
        parser.expect_end()?;
        self.delete_where(&self.resolve_table(&name)?, &Predicate::Always)
    }

    pub(super) fn execute_delete(&self, parser: &mut Parser) -> Result<Output> {
        let (table, plan) = self.plan_delete(parser)?;
        let plan = self.optimize(plan)?;
        if let Some(predicate) = find_exact_predicate(&plan) {
            return self.delete_where(&table, &predicate);
        }
        let (transaction, counts) = self.change_rows(&table, &plan, Ok)?;
        self.commit(
            transaction,
            format!("Deleted {} from {}", format_row_count(counts.deleted), table.display_name()),
        )
    }

    fn delete_where(&self, table: &ResolvedTable, predicate: &Predicate) -> Result<Output> {
        let mut transaction = self.begin_transaction(table)?;
        let counts = self.wait_for(transaction.delete_where(predicate))??;
        self.commit(
            transaction,
            format!("Deleted {} from {}", format_row_count(counts.deleted), table.display_name()),
        )
    }

    pub(super) fn plan_delete(&self, parser: &mut Parser) -> Result<(ResolvedTable, LogicalPlan)> {
        parser.expect_keywords("DELETE FROM")?;
        let (table, alias) = self.parse_target_table(parser, &["WHERE", "USING"])?;
        if parser.is_keyword(0, "USING") {
            return Err(Error::unsupported(
                peek_location(parser),
                "DELETE ... USING is not supported; write WHERE EXISTS (SELECT ...)",
            ));
        }
        let filter = if parser.consume_keywords("WHERE") {
            Some(self.parse(parser.take_rest(), |p| p.parse_expr())?)
        } else {
            None
        };
        parser.expect_end()?;
        let columns = select_identity_columns(&table.stored.metadata, &ROW_IDENTITY_COLUMNS[..2]);
        let plan = self.plan_query(self.build_select(&table, alias, columns, filter)?)?;
        Ok((table, plan))
    }

    pub(super) fn execute_update(&self, parser: &mut Parser) -> Result<Output> {
        let UpdatePlan { table, assignments, plan } = self.plan_update(parser)?;
        let schema = table.stored.metadata.current_schema().clone();
        let assign = move |batch| apply_assignments(&batch, &schema, &assignments);
        let (transaction, counts) = self.change_rows(&table, &self.optimize(plan)?, assign)?;
        self.commit(
            transaction,
            format!("Updated {} in {}", format_row_count(counts.updated), table.display_name()),
        )
    }

    pub(super) fn plan_logical_update(&self, parser: &mut Parser) -> Result<LogicalStatement> {
        let UpdatePlan { table, assignments, plan } = self.plan_update(parser)?;
        Ok((plan, Some((table, assignments.iter().map(|(field, _)| field.id).collect()))))
    }

    fn plan_update(&self, parser: &mut Parser) -> Result<UpdatePlan> {
        parser.expect_keywords("UPDATE")?;
        let (table, alias) = self.parse_target_table(parser, &["SET"])?;
        parser.expect_keywords("SET")?;
        let UpdateClauses { settings, filter } = self.parse(parser.take_rest(), UpdateClauses::parse)?;
        let target = WriteTarget::new(self, &table);
        let mut columns = select_identity_columns(&table.stored.metadata, &ROW_IDENTITY_COLUMNS);
        columns.push(SelectItem::Wildcard(Default::default()));
        let mut assigned_fields = Vec::new();
        let mut literals = Vec::new();
        for (path, mut value) in
            settings.into_iter().map(flatten_assignment).collect::<Result<Vec<_>>>()?.concat()
        {
            let qualifier = alias.as_ref().map(|alias| alias.value.clone()).or(table.qualifier().pop());
            let is_qualified = path.len() > 1
                && qualifier.is_some_and(|name| name.eq_ignore_ascii_case(&path[0].value))
                && target.schema().resolve(&path[0].value.as_str().into()).is_err();
            let path = &path[usize::from(is_qualified)..];
            let mut field = target.resolve_field(None, &path[0])?;
            for name in &path[1..] {
                field = target.resolve_field(Some(field), name)?;
            }
            target.mark_assigned(field, &path[0])?;
            assigned_fields.push(field.clone());
            literals.push(if values::is_literal_tree(&value) {
                let row = std::iter::once(std::slice::from_ref(&value));
                Some(values::build_batch(self, &target, std::slice::from_ref(field), row)?.column(0).clone())
            } else {
                values::make_struct_positional(&mut value);
                columns.push(SelectItem::ExprWithAlias {
                    expr: value,
                    alias: nodes::quoted(format!("new {}", field.id)),
                });
                None
            });
        }
        let plan = self.plan_query(self.build_select(&table, alias, columns, filter)?)?;
        let assignments: Vec<_> = assigned_fields.into_iter().zip(literals).collect();
        // Detects a type mismatch even if no row matches.
        apply_assignments(
            &RecordBatch::new_empty(self.compute_output_schema(&plan)?),
            target.schema(),
            &assignments,
        )?;
        Ok(UpdatePlan { table, assignments, plan })
    }

    /// Parses the table name and alias, which precede one of the keywords in `next`.
    fn parse_target_table(
        &self,
        parser: &mut Parser,
        next: &[&str],
    ) -> Result<(ResolvedTable, Option<Ident>)> {
        let table = self.resolve_table(&parse_table_name(parser)?)?;
        table.branch()?;
        // A trailing word is more likely a typo for WHERE than an alias, and as an alias it would select every row.
        let is_bare_alias = next.iter().any(|word| parser.is_keyword(1, word) && !parser.is_keyword(0, word));
        let alias = if parser.consume_keywords("AS") || is_bare_alias {
            Some(nodes::quoted(parser.name()?))
        } else {
            None
        };
        Ok((table, alias))
    }

    fn change_rows(
        &self,
        table: &ResolvedTable,
        optimized: &LogicalPlan,
        change: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + 'static,
    ) -> Result<(Transaction, RowCounts)> {
        let mut transaction = self.begin_transaction(table)?;
        let plan = self.create_physical_plan(optimized)?;
        let read = compute_read_predicate(optimized, &table.stored);
        let batches = Rows::execute(plan, self.state().task_ctx())?.map(move |batch| change(batch?));
        let counts = self.wait_for(transaction.change_rows(&read, to_writer_stream(batches)))??;
        Ok((transaction, counts))
    }
}

fn select_identity_columns(metadata: &TableMetadata, columns: &[MetadataColumn]) -> Vec<SelectItem> {
    let select = |column: &MetadataColumn| {
        let name = nodes::quoted(metadata_column_name(metadata.current_schema(), *column));
        if column.check_version(metadata.format_version()).is_err() {
            let expr = nodes::cast(nodes::null(), &Type::Long, CastKind::Cast);
            return SelectItem::ExprWithAlias { expr, alias: name };
        }
        SelectItem::UnnamedExpr(Expr::Identifier(name))
    };
    columns.iter().map(select).collect()
}

/// Converts a batch of [`UpdatePlan::plan`] to the identity columns and new values of each row.
fn apply_assignments(
    batch: &RecordBatch,
    schema: &Schema,
    assignments: &[(Field, Option<ArrayRef>)],
) -> Result<RecordBatch> {
    let width = ROW_IDENTITY_COLUMNS.len() + schema.fields().len();
    let mut columns = batch.columns()[..width].to_vec();
    let mut computed = batch.columns().iter().zip(batch.schema_ref().fields()).skip(width);
    for (field, literal) in assignments {
        let new = match literal {
            Some(value) => repeat_value(value, batch.num_rows())?,
            None => {
                let (array, from) = computed.next().ok_or_else(|| {
                    Error::Internal("the plan has fewer computed values than expected".into())
                })?;
                let (array, from) = name_by_position(array, from, &field.ty)?;
                convert(&array, &from, field).map_err(|error| {
                    let path = schema.path_of(field.id).unwrap_or_default();
                    Error::new(format!("cannot write {path}: {}", Error::from_conform_error(&error)))
                })?
            }
        };
        for (values, column) in columns[ROW_IDENTITY_COLUMNS.len()..].iter_mut().zip(schema.fields()) {
            *values = replace_field(values, column, field.id, &new)?;
        }
    }
    let field = |(from, values): (&arrow::datatypes::FieldRef, &ArrayRef)| {
        from.as_ref().clone().with_data_type(values.data_type().clone()).with_nullable(true)
    };
    let fields: Vec<_> = batch.schema_ref().fields().iter().zip(&columns).map(field).collect();
    Ok(RecordBatch::try_new(Arc::new(ArrowSchema::new(fields)), columns)?)
}

/// The clauses after `SET`.
struct UpdateClauses {
    settings: Vec<sqlparser::ast::Assignment>,
    filter: Option<Expr>,
}

impl UpdateClauses {
    fn parse(parser: &mut sqlparser::parser::Parser) -> Result<Self, sqlparser::parser::ParserError> {
        let settings = parser.parse_comma_separated(sqlparser::parser::Parser::parse_assignment)?;
        if parser.peek_keyword(Keyword::FROM) {
            return parser.expected("WHERE (to use another table, write a subquery)", parser.peek_token());
        }
        let filter = parser.parse_keyword(Keyword::WHERE).then(|| parser.parse_expr()).transpose()?;
        Ok(Self { settings, filter })
    }
}

impl sqlparser::ast::Visit for UpdateClauses {
    fn visit<V: sqlparser::ast::Visitor>(&self, visitor: &mut V) -> std::ops::ControlFlow<V::Break> {
        self.settings.visit(visitor)?;
        self.filter.visit(visitor)
    }
}

/// `a = 1`, or `(a, b) = (1, 2)`.
fn flatten_assignment(setting: sqlparser::ast::Assignment) -> Result<Vec<(Vec<Ident>, Expr)>> {
    let start = setting.span().start;
    match (setting.target, setting.value) {
        (AssignmentTarget::ColumnName(name), value) => Ok(vec![(nodes::to_idents(&name), value)]),
        (AssignmentTarget::Tuple(names), Expr::Tuple(values)) if names.len() == values.len() => {
            Ok(names.iter().map(nodes::to_idents).zip(values).collect())
        }
        _ => Err(Error::at(start, "give as many values, in parentheses, as there are columns")),
    }
}
