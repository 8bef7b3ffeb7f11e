//! Behaviour of `firn-catalog`, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "config")]
mod config;
mod conformance;
mod directory;
mod directory_faults;
#[cfg(feature = "rest")]
mod mock;
#[cfg(feature = "sql")]
mod postgres;
#[cfg(feature = "rest")]
mod rest;
#[cfg(feature = "rest")]
mod rest_auth;
#[cfg(feature = "rest")]
mod rest_commit_status;
#[cfg(feature = "sql")]
mod sql;

#[cfg(feature = "rest")]
mod rest_namespaces;
mod support;
