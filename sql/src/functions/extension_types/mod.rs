//! Preserves Arrow extension types (UUID, geometry, geography and variant) where DataFusion drops field metadata.

pub(super) mod nested;
pub(super) mod propagate;
pub(super) mod restore;
