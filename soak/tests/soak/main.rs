//! Short runs of each randomized test suite, with fixed seeds.

mod corruption;
mod faults;
mod model;
mod regressions;
mod releases;
mod support;
