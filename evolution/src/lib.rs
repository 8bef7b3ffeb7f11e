//! Iceberg schema evolution as pure functions from table metadata. Nothing here does I/O.
//!
//! | To | Use |
//! |---|---|
//! | alter a table | [`Change`] and [`evolve()`], then [`Evolution::discharge`] for the commit |
//! | evolve it for incoming data, or replace it | [`union_by_name`], [`replace_table`] |
//! | compare two schemas | [`diff`], and [`changes_between`] to get from one to the other |
//! | inspect or validate its history | [`history`], [`blame`], [`faults()`] |
//! | check a change's compatibility | [`impact`] |
//!
//! ```
//! use firn_evolution::spec::{Field, Schema, TableDefinition, TableMetadata, Type};
//! use firn_evolution::{Change, evolve};
//!
//! let schema = Schema::new(vec![Field::optional(1, "user_id", Type::Int)]);
//! let table = TableMetadata::create("s3://lake/events", &TableDefinition::new(schema))?;
//!
//! let changes = [Change::set_type("user_id", Type::Long), Change::rename_column("user_id", "account_id")];
//! let evolution = evolve(&table, &changes)?;
//! assert_eq!(evolution.metadata().current_schema().fields(), [Field::optional(1, "account_id", Type::Long)]);
//!
//! // Neither change depends on the data, so the commit needs no findings.
//! assert!(evolution.obligations().is_empty());
//! let (commit, _warnings) = evolution.discharge(&[])?;
//! assert_eq!(commit.updates.len(), 2);
//! # Ok::<(), firn_evolution::Error>(())
//! ```
//!
//! # Features
//!
//! - `sql`: the module `sql`, which parses and formats DDL.

mod change;
mod data_validation;
mod error;
mod evolve;
mod metadata_util;
mod replace;
#[cfg(feature = "sql")]
pub mod sql;
mod union;
mod updates;
mod validate_metadata;
mod versions;

pub use firn_spec as spec;

pub use self::change::{AliasPolicy, Change, PartitionTerm, Position, SortKey};
pub use self::data_validation::{Evolution, Finding, Obligation, ObligationKind};
pub use self::error::{Error, Result};
pub use self::evolve::evolve;
use self::metadata_util::{branch_heads, get_latest_path, is_same_name, to_default_literal};
pub use self::metadata_util::{partition_terms, sort_keys, type_name};
pub use self::replace::replace_table;
pub use self::union::union_by_name;
pub use self::validate_metadata::{Violation, faults};
pub use self::versions::blame::{Event, FieldHistory, blame};
pub use self::versions::dependents::Dependent;
pub use self::versions::diff::diff;
pub use self::versions::history::{TimeRange, Version, history, log_entries_to_read};
pub use self::versions::impact::{ChangeImpact, Impact, impact};
pub use self::versions::migration::changes_between;
pub use self::versions::schema_change::{Difference, DifferenceKind};
