//! Plans and runs scans of Iceberg tables, into Arrow.
//!
//! | To | Use |
//! |---|---|
//! | read rows | [`Scan`], then [`ScanPlan::stream`] |
//! | feed a parallel engine | [`ScanPlan::partitions`] |
//! | read in other processes | [`ScanPlan::tasks`] and [`ScanPlan::recipe`], then [`ScanPlan::from_parts`] |
//! | count without reading | [`ScanPlan::row_count`] |
//! | see what was pruned | [`ScanPlan::metrics`] |
//! | filter a record batch in memory | [`evaluate`], [`filter_batch`] |
//! | process variant, geometry and geography arrays | [`variant`], [`geo`] |
//!
//! ```
//! use firn_reader::{At, Filter, Op, Scan, StoredTable};
//! use futures::TryStreamExt;
//!
//! async fn count_purchases(table: &StoredTable) -> firn_reader::Result<usize> {
//!     let plan = Scan::new(table)
//!         .at(At::Current)
//!         .select(vec!["user_id".into()])
//!         .filter(Filter::compare("amount", Op::Gt, 100i64))
//!         .plan()
//!         .await?;
//!     plan.stream().try_fold(0, async |row_count, batch| Ok(row_count + batch.num_rows())).await
//! }
//! # use std::sync::Arc;
//! # use firn_reader::spec::{Field, Schema, TableDefinition, TableMetadata, Type};
//! # let schema = Schema::new(vec![Field::required(1, "user_id", Type::Long), Field::optional(2, "amount", Type::Long)]);
//! # let metadata = Arc::new(TableMetadata::create("/warehouse/events", &TableDefinition::new(schema))?);
//! # let new_table = StoredTable { metadata, metadata_location: String::new(), storage: Default::default() };
//! # let runtime = tokio::runtime::Runtime::new()?;
//! assert_eq!(runtime.block_on(count_purchases(&new_table))?, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This is the only Firn dependency that reading needs: [`spec`], [`io`] and [`compute`] re-export the crates below it.
//!
//! # Threads and limits
//!
//! A scan runs as tasks on the caller's Tokio runtime, and starts no thread. Its parallelism is that runtime's worker
//! count. Dropping a stream cancels its tasks.
//!
//! | To limit | Set |
//! |---|---|
//! | parallelism, for planning and decoding | the runtime's `worker_threads` |
//! | the number of concurrent decoders | the `count` of [`ScanPlan::partitions`] |
//! | rows returned, and so files opened | [`Scan::limit`] |
//! | batches buffered to preserve order | [`Scan::unordered`] |
//! | files read | [`ScanPlan::with_tasks`] |
//!
//! Prefetching has fixed limits: 640 files being opened, and 192 MiB fetched ahead of the decoders.
//!
//! # Features
//!
//! | Feature | Enables |
//! |---|---|
//! | `s3`, `gcs`, `azure` | that object store |
//! | `sql` | `spec::sql::parse_filter` and `parse_terms`, which parse filters and column lists from SQL text |

mod bloom_filter;
mod delete_filter;
mod delete_loader;
mod error;
mod exec;
mod filter;
mod metrics;
mod parquet_file;
mod plan;
mod projection;
mod read_options;
mod scan;
mod spawned_task;
mod task;

pub use firn_compute::{constant_array, geo, value_at, variant};
pub use firn_io::{Storage, StoredTable};
pub use firn_spec::{At, ErrorKind, Filter, Op, Term};
pub use {arrow, firn_compute as compute, firn_io as io, firn_spec as spec, parquet};

#[doc(hidden)]
pub use self::delete_loader::read_deleted_positions;
pub use self::error::{Error, Result};
pub use self::exec::BatchStream;
pub use self::filter::{evaluate, filter_batch};
pub use self::metrics::ScanMetrics;
#[doc(hidden)]
pub use self::parquet_file::{read_file_field_ids, read_file_fields};
pub use self::plan::ScanPlan;
pub use self::read_options::ScanRecipe;
pub use self::scan::Scan;
pub use self::task::ScanTask;
