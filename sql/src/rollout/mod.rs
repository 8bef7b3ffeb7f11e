//! Safe changes to shared tables: checking a change against the queries that use the table, declarative table
//! definitions, and schema history.
//!
//! ```
//! use firn_sql::rollout::{Proposal, Verdict};
//! use firn_sql::{Catalog, Session};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let warehouse = tempfile::tempdir()?;
//! let session = Session::new(Catalog::directory(warehouse.path()));
//! session.execute("CREATE TABLE events (id INT, kind STRING)").await?;
//!
//! let proposal = Proposal::new(&session, "ALTER TABLE events RENAME COLUMN kind TO action").await?;
//! assert!(proposal.is_breaking());
//! let checks = proposal.check(["SELECT kind FROM events"]).await?.concat();
//! assert_eq!(checks[0].verdict, Verdict::Fails);
//! assert_eq!(checks[0].corrected.as_deref(), Some("SELECT action AS kind FROM events"));
//! # Ok(())
//! # }
//! ```

mod check;
mod declare;
mod history;
mod lineage;
mod nulls;
mod proposal;
mod rewrite_query;
mod semantic_diff;
mod table_change;
mod type_sensitivity;

use firn_spec::sql::{Parser, Token};

pub use self::check::{QueryCheck, Verdict};
pub use self::declare::{Declarations, Step};
pub use self::history::history;
pub use self::proposal::Proposal;
pub use self::table_change::TableChange;

use crate::statement_context::StatementContext;
use crate::{Result, Session};

/// Returns a new session in the same namespace, so that a script's `USE` does not affect `session`.
fn fork_session(session: &Session) -> Session {
    let fork = Session::new(session.catalog().clone());
    fork.set_namespace(session.namespace());
    fork
}

const NAMESPACE_WORDS: [&str; 3] = ["NAMESPACE", "SCHEMA", "DATABASE"];

fn enter_namespace(context: &StatementContext, namespace: Vec<String>) {
    if namespace != context.session.namespace() {
        context.session.set_namespace(namespace);
        // The table cache is keyed by unqualified names.
        context.loaded.take();
    }
}

/// Applies a `USE` statement, and returns whether the parser was at one. The namespace need not exist yet.
fn apply_use_statement(context: &StatementContext, parser: &mut Parser) -> Result<bool> {
    if !parser.consume_keywords("USE") {
        return Ok(false);
    }
    if matches!(parser.peek(1), Token::Word(_)) {
        parser.consume_one_of(&NAMESPACE_WORDS.map(|word| (word, ())));
    }
    enter_namespace(context, parser.path()?.parts().to_vec());
    parser.expect_end()?;
    Ok(true)
}

/// Parses a `CREATE NAMESPACE` statement up to its name, if the parser is at one.
fn parse_create_namespace(parser: &mut Parser) -> Result<Option<Vec<String>>> {
    if !(NAMESPACE_WORDS.iter().any(|word| parser.is_keyword(1, word)) && parser.consume_keywords("CREATE")) {
        return Ok(None);
    }
    parser.advance();
    parser.consume_keywords("IF NOT EXISTS");
    Ok(Some(parser.path()?.parts().to_vec()))
}
