//! The behaviour of `firn-sql`, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod aggregates;
mod arithmetic;
mod cancellation;
mod ddl;
mod differential;
mod errors;
mod function_compat;
mod history;
mod insert;
mod literals;
mod names;
mod own_session;
mod pushdown;
mod rollout;
mod scripts;
mod structs;
mod subqueries;
mod support;
mod threading;
mod types;
mod update_delete;
mod upstream;
mod wide_tables;
