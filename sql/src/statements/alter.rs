//! `ALTER TABLE` and `COMMENT ON`. `firn_evolution` parses and validates the changes to a table's definition.

use firn_catalog::{Table, TableName};
use firn_evolution::Change;
use firn_evolution::sql::{parse_changes, parse_comment_on};
use firn_spec::sql::Parser;
use firn_writer::Transaction;
use sqlparser::ast::Ident;

use super::refs::RefChange;
use crate::statement_context::StatementContext;
use crate::table_reference::{format_table_name, is_not_found_error, parse_table_name, to_name_parts};
use crate::{Output, Result};

impl StatementContext {
    pub(super) fn execute_alter(&self, parser: &mut Parser) -> Result<Output> {
        parser.expect_keywords("ALTER TABLE")?;
        let if_exists = parser.consume_keywords("IF EXISTS");
        let name = parse_table_name(parser)?;
        let table = match self.load_table(&name) {
            Err(error) if if_exists && is_not_found_error(&error) => {
                return Ok(Output::Status(format!("No table {} to alter", self.qualify_table_name(&name)?)));
            }
            loaded => loaded?,
        };
        if parser.consume_keywords("RENAME TO") {
            return self.execute_rename(&name, parser);
        }
        if parser.consume_keywords("EXECUTE") {
            return self.execute_procedure(parser, Some(table));
        }
        if let Some(change) = RefChange::parse(parser)? {
            return self.change_ref(&table, change);
        }
        let changes = parse_changes(parser)?;
        parser.expect_end()?;
        self.commit_changes(&table, &changes)
    }

    pub(super) fn execute_comment(&self, parser: &mut Parser) -> Result<Output> {
        let (name, change) = parse_comment_on(parser)?;
        parser.expect_end()?;
        self.commit_changes(&self.load_table(&name.iter().map(Ident::new).collect::<Vec<_>>())?, &[change])
    }

    fn commit_changes(&self, table: &Table, changes: &[Change]) -> Result<Output> {
        table.check_writable()?;
        let mut transaction = Transaction::new(table);
        self.wait_for(transaction.alter(changes))??;
        self.commit(transaction, format!("Altered table {}", format_table_name(table)))
    }

    /// Renames a table. An unqualified new name stays in the table's namespace.
    fn execute_rename(&self, from: &[Ident], parser: &mut Parser) -> Result<Output> {
        let parts = parse_table_name(parser)?;
        parser.expect_end()?;
        let from = self.qualify_table_name(from)?;
        let mut to = self.qualify_table_name(&parts)?;
        if let [name] = to_name_parts(&parts).as_slice() {
            to = TableName::new(&from.namespace, name);
        }
        self.run_to_completion(self.catalog().rename_table(&from, &to))??;
        Ok(Output::Status(format!("Renamed table {} to {}", from, to)))
    }
}
