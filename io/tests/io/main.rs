//! Behaviour of `firn-io`, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(any(feature = "s3", feature = "gcs", feature = "azure"))]
mod cloud;
mod conformance;
mod faults;
mod locations;
mod support;
mod tables;
