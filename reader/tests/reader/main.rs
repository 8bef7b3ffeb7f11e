//! Behaviour of `firn-reader`, through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod corruption;
mod deletes;
mod encodings;
mod filters;
mod fixture;
mod imported;
mod lineage;
mod other_engines;
mod projection;
mod promotion;
mod pruning;
#[path = "../../examples/scan_to_arrow.rs"]
#[expect(dead_code, reason = "its main function")]
mod scan_to_arrow;
mod spans;
mod streams;
