//! Parsing of Spark and Trino DDL into changes and table definitions, and formatting as DDL.
//!
//! ```
//! use firn_evolution::spec::{Type, sql::Parser};
//! use firn_evolution::{Change, sql::parse_changes};
//!
//! let changes = Parser::parse_all("ALTER COLUMN user.id SET DATA TYPE BIGINT", parse_changes)?;
//! assert_eq!(changes, [Change::set_type(["user", "id"], Type::Long)]);
//! assert_eq!(changes[0].to_string(), "ALTER COLUMN \"user\".id TYPE BIGINT");
//! # Ok::<(), firn_spec::Error>(())
//! ```

mod alter;
mod columns;
mod create;
mod declarative;
mod list;
mod match_fields;
mod partition_and_sort;
mod print;
mod properties;

pub use self::alter::{parse_changes, parse_comment_on};
pub use self::create::{CreateTable, parse_create_table};
pub use self::print::show_create_table;
