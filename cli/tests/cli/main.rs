//! End-to-end tests of the `firn` binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod append;
mod formats;
mod hints;
mod maintain;
#[cfg(unix)]
mod manual;
mod output_files;
mod safety;
mod scan;
#[cfg(unix)]
mod signals;
mod sql;
mod support;
mod threads;
mod usage;
mod versioning;
