//! Spark's `CALL system.name(...)` and Trino's `ALTER TABLE ... EXECUTE name(...)`.

use std::collections::HashMap;

use firn_catalog::Table;
use firn_spec::sql::{Parser, Token, parse_filter, tokenize};
use firn_spec::{At, Literal, Names, Type, Value, Warning, closest_name};
use firn_writer::Transaction;
use firn_writer::maintain::{CompactOptions, ExpireOptions, OrphanOptions, compact, expire, remove_orphans};
use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Ident, Spanned};
use sqlparser::tokenizer::Location;

use crate::statement_context::StatementContext;
use crate::syntax::nodes;
use crate::table_reference::{format_table_name, parse_table_name, peek_location};
use crate::{Error, Output, Result};

type Procedure = fn(&ProcedureCall<'_>) -> Result<Output>;

/// Each procedure with its parameters in Spark's order. `None` is a parameter that Firn does not support.
const PROCEDURES: [(&str, &[Option<&str>], Procedure); 9] = [
    ("rollback_to_snapshot", &[Some("table"), Some("snapshot_id")], rollback),
    ("rollback_to_timestamp", &[Some("table"), Some("timestamp")], rollback),
    ("set_current_snapshot", &[Some("table"), Some("snapshot_id"), Some("ref")], set_current_snapshot),
    ("fast_forward", &[Some("table"), Some("branch"), Some("to")], fast_forward),
    ("register_table", &[Some("table"), Some("metadata_file")], register_table),
    (
        "rewrite_data_files",
        &[Some("table"), None, None, None, Some("where"), Some("branch")],
        rewrite_data_files,
    ),
    ("optimize", &[Some("table")], rewrite_data_files),
    (
        "expire_snapshots",
        &[Some("table"), Some("older_than"), Some("retain_last"), None, None, Some("snapshot_ids")],
        expire_snapshots,
    ),
    ("remove_orphan_files", &[Some("table"), Some("older_than"), None, Some("dry_run")], remove_orphan_files),
];

impl StatementContext {
    pub(super) fn execute_call(&self, parser: &mut Parser) -> Result<Output> {
        parser.expect_keywords("CALL")?;
        // A script from Spark has a catalog name before `system`.
        let qualifiers =
            [0, 2].into_iter().find(|ahead| parser.is_keyword(*ahead, "SYSTEM")).map_or(0, |ahead| ahead + 2);
        for _ in 0..qualifiers {
            parser.advance();
        }
        self.execute_procedure(parser, None)
    }

    pub(super) fn execute_procedure(&self, parser: &mut Parser, table: Option<Table>) -> Result<Output> {
        let start = peek_location(parser);
        let name = parser.name()?.to_ascii_lowercase();
        let Some((_, parameters, procedure)) = PROCEDURES.iter().find(|(candidate, ..)| *candidate == name)
        else {
            let names = PROCEDURES.map(|(name, ..)| name);
            let hint = closest_name(&name, names).map_or_else(
                || format!("choose from {}", names.join(", ")),
                |suggestion| format!("did you mean {suggestion}?"),
            );
            return Err(Error::at(start, format!("no procedure {name}; {hint}")));
        };
        let parsed_arguments = match parser.peek(0) {
            Token::EOF => Vec::new(),
            _ => self.parse(parser.take_rest(), |parser| {
                parser.expect_token(&Token::LParen)?;
                parser.parse_optional_args()
            })?,
        };
        let parameters = &parameters[usize::from(table.is_some())..];
        let mut arguments = HashMap::new();
        for (index, argument) in parsed_arguments.into_iter().enumerate() {
            let at = argument.span().start;
            let (parameter, value) = match argument {
                FunctionArg::Unnamed(value) => (parameters.get(index).copied().flatten(), value),
                FunctionArg::Named { name, arg, .. }
                | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg, .. } => (
                    parameters
                        .iter()
                        .flatten()
                        .copied()
                        .find(|candidate| candidate.eq_ignore_ascii_case(&name.value)),
                    arg,
                ),
                FunctionArg::ExprNamed { arg, .. } => (None, arg),
            };
            let (Some(parameter), FunctionArgExpr::Expr(value)) = (parameter, value) else {
                let candidate: Vec<_> = parameters.iter().flatten().copied().collect();
                return Err(Error::at(
                    at,
                    format!("{name} takes only these arguments: {}", candidate.join(", ")),
                ));
            };
            if arguments.insert(parameter, value).is_some() {
                return Err(Error::at(at, format!("{parameter} is given twice")));
            }
        }
        procedure(&ProcedureCall { context: self, table, arguments, start })
    }
}

struct ProcedureCall<'a> {
    context: &'a StatementContext,
    table: Option<Table>,
    arguments: HashMap<&'static str, Expr>,
    start: Location,
}

impl ProcedureCall<'_> {
    fn read<T>(&self, name: &str, read: impl Fn(Literal) -> firn_spec::Result<T>) -> Result<Option<T>> {
        self.arguments.get(name).map(|expr| self.read_expr(name, expr, &read)).transpose()
    }

    fn read_expr<T>(
        &self,
        name: &str,
        expr: &Expr,
        read: impl Fn(Literal) -> firn_spec::Result<T>,
    ) -> Result<T> {
        read(self.context.evaluate_literal(expr.clone())?)
            .map_err(|error| Error::locate_with_prefix(expr.span().start, format!("{name}: "), error))
    }

    fn require<T>(&self, name: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| Error::at(self.start, format!("the argument {name} is missing")))
    }

    fn read_required_string(&self, name: &str) -> Result<String> {
        self.require(name, self.read(name, to_string_value)?)
    }

    fn table_name(&self) -> Result<Vec<Ident>> {
        let text = self.read_required_string("table")?;
        let parse = || {
            let mut parser = Parser::new(tokenize(&text).ok()?);
            parse_table_name(&mut parser).ok().filter(|_| parser.expect_end().is_ok())
        };
        Ok(parse().unwrap_or_else(|| vec![Ident::new(&text)]))
    }

    fn load_writable_table(&self) -> Result<Table> {
        let table = self.table.clone().map_or_else(|| self.context.load_table(&self.table_name()?), Ok)?;
        table.check_writable()?;
        Ok(table)
    }

    fn read_version(&self) -> Result<At> {
        let id = self.read("snapshot_id", to_long)?.map(At::Snapshot);
        let time = self.read("timestamp", to_epoch_ms)?.map(At::Time);
        let reference = self.read("ref", to_string_value)?.map(At::Ref);
        let versions: Vec<_> = [id, time, reference].into_iter().flatten().collect();
        match versions.as_slice() {
            [only] => Ok(only.clone()),
            _ => Err(Error::at(self.start, "give the table and one snapshot, reference or time")),
        }
    }

    fn commit_branch_move(&self, table: &Table, branch: &str, transaction: Transaction) -> Result<Output> {
        let head =
            transaction.metadata().snapshot_of_ref(branch).map(|head| head.snapshot_id).unwrap_or_default();
        self.context.commit(
            transaction,
            format!("Branch {branch} of {} is at snapshot {head}", format_table_name(table)),
        )
    }

    fn report(&self, report: &impl ToString, warnings: &[Warning]) -> Output {
        warnings.iter().cloned().for_each(|warning| self.context.warn(warning));
        Output::Status(report.to_string())
    }
}

fn to_non_null_value(literal: &Literal, ty: &Type) -> firn_spec::Result<Value> {
    literal.to_value(ty)?.ok_or_else(|| firn_spec::Error::Invalid("it cannot be null".into()))
}

fn to_string_value(literal: Literal) -> firn_spec::Result<String> {
    Ok(to_non_null_value(&literal, &Type::String)?.to_text(&Type::String))
}

fn to_long(literal: Literal) -> firn_spec::Result<i64> {
    Ok(if let Value::Long(number) = to_non_null_value(&literal, &Type::Long)? { number } else { 0 })
}

fn to_epoch_ms(literal: Literal) -> firn_spec::Result<i64> {
    Ok(if let At::Time(ms) = At::time(&literal)? { ms } else { 0 })
}

fn rollback(call: &ProcedureCall<'_>) -> Result<Output> {
    let table = call.load_writable_table()?;
    let mut transaction = Transaction::new(&table);
    call.context.wait_for(transaction.rollback_to(&call.read_version()?))??;
    call.commit_branch_move(&table, firn_spec::MAIN_BRANCH, transaction)
}

fn set_current_snapshot(call: &ProcedureCall<'_>) -> Result<Output> {
    let table = call.load_writable_table()?;
    let mut transaction = Transaction::new(&table);
    call.context.wait_for(transaction.set_current_snapshot(&call.read_version()?))??;
    call.commit_branch_move(&table, firn_spec::MAIN_BRANCH, transaction)
}

fn fast_forward(call: &ProcedureCall<'_>) -> Result<Output> {
    let table = call.load_writable_table()?;
    let branch = call.read_required_string("branch")?;
    let mut transaction = Transaction::new(&table);
    call.context.wait_for(transaction.fast_forward(&branch, &call.read_required_string("to")?))??;
    call.commit_branch_move(&table, &branch, transaction)
}

fn register_table(call: &ProcedureCall<'_>) -> Result<Output> {
    let name = call.context.qualify_table_name(&call.table_name()?)?;
    call.context.run_to_completion(
        call.context.catalog().register_table(&name, &call.read_required_string("metadata_file")?),
    )??;
    Ok(Output::Status(format!("Registered table {}", name)))
}

fn rewrite_data_files(call: &ProcedureCall<'_>) -> Result<Output> {
    let table = call.load_writable_table()?;
    let names = Names::for_table(table.metadata(), table.metadata().current_schema());
    let filter = call
        .read("where", |condition| parse_filter(&to_string_value(condition)?)?.bind(&names))?
        .unwrap_or_default();
    let options =
        CompactOptions { filter, branch: call.read("branch", to_string_value)?, ..Default::default() };
    let report = call.context.run_to_completion(compact(&table, &options))??;
    Ok(call.report(&report, &report.warnings))
}

fn expire_snapshots(call: &ProcedureCall<'_>) -> Result<Output> {
    let count = |count| {
        to_long(count)?.try_into().map_err(|_| firn_spec::Error::Invalid("it is out of range".into()))
    };
    let ids = call
        .arguments
        .get("snapshot_ids")
        .map(|ids| nodes::as_list_elements(ids).unwrap_or(vec![ids]))
        .unwrap_or_default();
    let options = ExpireOptions {
        older_than_ms: call.read("older_than", to_epoch_ms)?,
        retain_last: call.read("retain_last", count)?,
        snapshot_ids: ids
            .into_iter()
            .map(|id| call.read_expr("snapshot_ids", id, to_long))
            .collect::<Result<_>>()?,
        ..Default::default()
    };
    let report = call.context.run_to_completion(expire(&call.load_writable_table()?, &options))??;
    Ok(call.report(&report, &report.warnings))
}

fn remove_orphan_files(call: &ProcedureCall<'_>) -> Result<Output> {
    let options = OrphanOptions {
        older_than_ms: call.read("older_than", to_epoch_ms)?,
        dry_run: call.read("dry_run", |flag| to_non_null_value(&flag, &Type::Boolean))?
            == Some(Value::Boolean(true)),
        ..Default::default()
    };
    let report = call.context.run_to_completion(remove_orphans(&call.load_writable_table()?, &options))??;
    Ok(call.report(&report, &report.warnings))
}
