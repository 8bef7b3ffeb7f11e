//! Planning a change against its consumers, and declaring tables.

mod declare;
mod proposals;
mod queries;
mod values;
