//! Randomized tests that Firn returns no incorrect row and loses no commit.

pub mod contention;
#[doc(alias = "damage")]
pub mod corruption;
pub mod crashes;
mod environment;
mod external_writer;
pub mod faults;
pub mod model;
mod workload;
