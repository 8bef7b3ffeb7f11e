//! Has no items. The profiling executables are in `src/bin`.
