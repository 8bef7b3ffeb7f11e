//! Behaviour of `firn-writer`, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod alter;
mod append_files;
mod check;
mod commits;
mod compaction;
mod compaction_tasks;
mod conflicts;
mod data;
mod data_validation;
mod deletes;
mod expiry;
mod fixture;
#[cfg(feature = "ingest")]
mod ingest;
mod lineage;
mod model;
mod orphans;
mod other_engines;
mod purge;
mod refs;
mod snapshot_properties;
