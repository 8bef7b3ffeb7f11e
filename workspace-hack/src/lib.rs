//! Makes `cargo run` and `cargo test --workspace` share one build of the dependencies.
//!
//! Cargo unifies features over the packages that a command selects. The tests enable features of Firn's own crates
//! and use apache-avro, which enables features of crates below Arrow and DataFusion, so most of the build would be
//! done once for each command. As a default member of the workspace, this package enables the same features for
//! `cargo run`. No other package depends on it. `.ci/layers` checks that both commands resolve the same features.

use apache_avro as _;
use firn_catalog as _;
use firn_reader as _;
