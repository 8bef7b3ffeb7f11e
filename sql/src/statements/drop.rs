//! `DROP TABLE` and `DROP NAMESPACE`.

use firn_spec::sql::Parser;

use super::parse_namespace_keyword;
use crate::statement_context::StatementContext;
use crate::table_reference::{is_not_found_error, parse_table_name, peek_location};
use crate::{Error, Output, Result};

impl StatementContext {
    pub(super) fn execute_drop(&self, parser: &mut Parser) -> Result<Output> {
        parser.expect_keywords("DROP")?;
        let is_namespace = parse_namespace_keyword(parser);
        if !is_namespace {
            parser.expect_keywords("TABLE")?;
        }
        let if_exists = parser.consume_keywords("IF EXISTS");
        let (subject, dropped) = if is_namespace {
            let name = parser.path()?;
            if parser.is_keyword(0, "CASCADE") {
                return Err(Error::unsupported(
                    peek_location(parser),
                    "CASCADE is not supported; drop each table first",
                ));
            }
            parser.consume_keywords("RESTRICT");
            parser.expect_end()?;
            (
                format!("namespace {name}"),
                self.run_to_completion(self.catalog().drop_namespace(name.parts()))?,
            )
        } else {
            let name = self.qualify_table_name(&parse_table_name(parser)?)?;
            let purge = parser.consume_keywords("PURGE");
            parser.expect_end()?;
            (format!("table {}", name), self.run_to_completion(self.catalog().drop_table(&name, purge))?)
        };
        Ok(Output::Status(match dropped.map_err(Error::from) {
            Err(error) if if_exists && is_not_found_error(&error) => format!("No {subject} to drop"),
            dropped => dropped.map(|()| format!("Dropped {subject}"))?,
        }))
    }
}
