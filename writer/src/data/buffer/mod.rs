//! Buffers rows until they are encoded: packed in memory, or spilled to a temporary file.

mod memory;
mod merge;
mod pack;
mod partition_buffer;
mod rows;
mod spill;
mod unpack;

pub(super) use self::memory::{EncodePermit, MemoryBudget};
pub(super) use self::pack::Packer;
pub(super) use self::partition_buffer::{GroupReader, PartitionBuffer};
pub(super) use self::rows::{BufferedRows, GroupLimits, PackedBatch};
pub(super) use self::spill::{SpillBlock, SpillFile};
