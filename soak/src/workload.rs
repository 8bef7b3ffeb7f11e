//! The write operations under test, on a table whose rows show whether each operation was atomic.
//!
//! Rows are written in numbered batches of four, two in each of two partitions. An append adds batches `n` and `n +
//! 1`.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use firn_catalog::{Catalog, Error as CatalogError, Table, TableName};
use firn_evolution::sql::{parse_changes, parse_create_table};
use firn_reader::Scan;
use firn_spec::sql::{Parser, parse_filter, parse_terms};
use firn_spec::{At, MetadataColumn, Names, Predicate, RefKind, Schema, TableDefinition};
use firn_writer::maintain::{self, CompactOptions, ExpireOptions, OrphanOptions};
use firn_writer::{CheckLevel, Error, RefDefinition, Result, Transaction};
use futures::{StreamExt, TryStreamExt, stream};

pub(crate) const ROWS_PER_BATCH: usize = 4;
pub(crate) const ALL_ORPHANS: OrphanOptions =
    OrphanOptions { older_than_ms: Some(i64::MAX), force: true, dry_run: false };

/// Table properties for each way to delete rows: copy-on-write, position deletes and deletion vectors.
pub(crate) const DELETE_MODES: [&str; 3] = [
    "'format-version'='2', 'write.delete.mode'='copy-on-write', 'write.update.mode'='copy-on-write'",
    "'format-version'='2', 'write.delete.mode'='merge-on-read', 'write.update.mode'='merge-on-read'",
    "'format-version'='3', 'write.delete.mode'='merge-on-read', 'write.update.mode'='merge-on-read'",
];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Operation {
    /// Creates the table with these properties, and optionally appends in the same commit.
    Create(String, Option<i64>),
    Append(i64),
    /// An append that is large enough for a multipart upload.
    AppendLarge(i64),
    Alter(String),
    Delete(i64),
    /// Changes the number of a batch from the first value to the second.
    Update(i64, i64),
    Compact,
    /// Expires snapshots of any age, and retains this many.
    Expire(usize),
    Gc,
    SetRef(RefKind, &'static str),
    DropTag(&'static str),
    RollBackTo(&'static str),
    Drop,
}

impl Operation {
    /// Loads the table and runs the operation. Returns the updated table for a create or a transaction.
    pub(crate) async fn run(
        &self,
        catalog: &Catalog,
        name: &TableName,
        before_commit: impl Fn(),
    ) -> Result<Option<Table>> {
        let table = match self {
            Self::Drop => return Ok(catalog.drop_table(name, true).await.map(|()| None)?),
            Self::Create(properties, None) => {
                return Ok(Some(catalog.create_table(name, &build_definition(properties)).await?));
            }
            Self::Create(properties, _) => catalog.stage_table(name, &build_definition(properties)).await?,
            _ => catalog.load_table(name).await?,
        };
        let mut transaction = Transaction::new(&table);
        match self {
            Self::Append(first_batch) | Self::Create(_, Some(first_batch)) => {
                transaction.append(generate_rows(*first_batch, 0)).await.map(drop)?
            }
            Self::AppendLarge(first_batch) => {
                transaction.append(generate_rows(*first_batch, 9 << 20)).await.map(drop)?
            }
            Self::Alter(text) => transaction.alter(&Parser::parse_all(text, parse_changes)?).await?,
            Self::Delete(batch) => {
                transaction.delete_where(&bind_batch_filter(&table, *batch)).await.map(drop)?
            }
            Self::Update(old_batch, new_batch) => {
                update_batch_number(&mut transaction, &bind_batch_filter(&table, *old_batch), *new_batch)
                    .await?
            }
            Self::SetRef(kind, name) => transaction.set_ref(&RefDefinition::new(*kind, *name)).await?,
            Self::DropTag(name) => transaction.drop_ref(RefKind::Tag, name, false).await?,
            Self::RollBackTo(name) => transaction.set_current_snapshot(&At::Ref((*name).into())).await?,
            Self::Compact => {
                return maintain::compact(&table, &CompactOptions::default()).await.map(|_| None);
            }
            Self::Gc => return maintain::remove_orphans(&table, &ALL_ORPHANS).await.map(|_| None),
            Self::Expire(retain_last) => {
                let options = ExpireOptions {
                    older_than_ms: Some(i64::MAX),
                    retain_last: Some(*retain_last),
                    ..Default::default()
                };
                return maintain::expire(&table, &options).await.map(|_| None);
            }
            Self::Create(..) | Self::Drop => unreachable!(),
        }
        before_commit();
        Ok(Some(transaction.commit().await?.table))
    }
}

/// The commit status that an operation's result reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Succeeded,
    Failed,
    Unknown,
}

impl Outcome {
    pub(crate) fn from_result<T>(result: &Result<T>) -> Self {
        match result {
            Ok(_)
            | Err(
                Error::ExpiredWithoutCleaning(_) | Error::Catalog(CatalogError::DroppedWithFilesLeft { .. }),
            ) => Self::Succeeded,
            Err(Error::Catalog(CatalogError::CommitStateUnknown(_))) => Self::Unknown,
            Err(_) => Self::Failed,
        }
    }
}

/// Whether `error` is one that a concurrent writer may cause in any operation except an append: a conflict, or a
/// missing file of a snapshot that was expired during the read.
pub(crate) fn is_concurrency_error(error: &str) -> bool {
    error.contains("the table changed meanwhile")
        || (error.contains("does not exist") && !error.contains("were expired"))
}

fn build_definition(properties: &str) -> TableDefinition {
    let text = format!(
        "CREATE TABLE t (batch BIGINT NOT NULL, half INT, note STRING) PARTITIONED BY (half) \
         TBLPROPERTIES ('write.parquet.compression-codec'='uncompressed', {properties})"
    );
    Parser::parse_all(&text, parse_create_table).unwrap().definition(None).unwrap()
}

fn generate_rows(first_batch: i64, note_length: usize) -> stream::BoxStream<'static, Result<RecordBatch>> {
    let row_indices = 0..2 * ROWS_PER_BATCH;
    let columns: [(_, ArrayRef); 3] = [
        (
            "batch",
            Arc::new(
                row_indices
                    .clone()
                    .map(|row| first_batch + (row / ROWS_PER_BATCH) as i64)
                    .collect::<Int64Array>(),
            ),
        ),
        ("half", Arc::new(row_indices.clone().map(|row| row as i32 % 2).collect::<Int32Array>())),
        (
            "note",
            Arc::new(
                row_indices.map(|row| (row == 0).then(|| "n".repeat(note_length))).collect::<StringArray>(),
            ),
        ),
    ];
    // Omit `note` unless it is needed, so that the rows also fit a table from which it was dropped.
    let columns = columns.into_iter().take(if note_length == 0 { 2 } else { 3 });
    stream::iter([Ok(RecordBatch::try_from_iter(columns).unwrap())]).boxed()
}

fn bind_batch_filter(table: &Table, batch: i64) -> Predicate {
    parse_filter(&format!("batch = {batch}"))
        .unwrap()
        .bind(&Names::new(table.metadata().current_schema()))
        .unwrap()
}

async fn update_batch_number(
    transaction: &mut Transaction,
    predicate: &Predicate,
    new_batch: i64,
) -> Result<()> {
    let metadata_columns =
        [MetadataColumn::File, MetadataColumn::Pos, MetadataColumn::RowId].map(MetadataColumn::field);
    let fields = metadata_columns
        .into_iter()
        .chain(transaction.metadata().current_schema().fields())
        .cloned()
        .collect();
    let plan = Scan::new(transaction.stored())
        .project(Schema::new(fields))
        .predicate(predicate.clone())
        .plan()
        .await?;
    let set_batch_number = move |batch: RecordBatch| {
        let mut columns = batch.columns().to_vec();
        columns[metadata_columns.len()] = Arc::new(Int64Array::from_value(new_batch, batch.num_rows()));
        RecordBatch::try_new(batch.schema(), columns).unwrap()
    };
    transaction.change_rows(predicate, plan.stream().map_ok(set_batch_number).err_into()).await.map(drop)
}

/// Reads all values of a `long` column.
pub(crate) async fn read_long_column(table: &Table, at: At, column: &str) -> Result<Vec<i64>> {
    let plan = Scan::new(table.stored()).at(at).select(parse_terms(column)?).plan().await?;
    let values = |rows: RecordBatch| rows.column(0).as_primitive::<Int64Type>().values().to_vec();
    Ok(plan.stream().map_ok(values).try_concat().await?)
}

/// Returns the sorted batch numbers at `at`, and asserts that each batch has exactly `ROWS_PER_BATCH` rows.
pub(crate) async fn read_batch_numbers(table: &Table, at: At) -> Result<Vec<i64>> {
    let mut counts = BTreeMap::<i64, usize>::new();
    for batch in read_long_column(table, at, "batch").await? {
        *counts.entry(batch).or_default() += 1;
    }
    for (batch, count) in &counts {
        assert_eq!(*count, ROWS_PER_BATCH, "row count of batch {batch}");
    }
    Ok(counts.into_keys().collect())
}

/// Asserts that every file of every snapshot exists.
pub(crate) async fn assert_table_is_valid(table: &Table) {
    assert_eq!(firn_writer::check(table.stored(), CheckLevel::Metadata).await.unwrap().problems, []);
}

/// Validates the table and describes its state, for example `3 columns, 2 snapshots, main [2, 3]`.
pub(crate) async fn describe_table(catalog: &Catalog, name: &TableName) -> String {
    let table = match catalog.load_table(name).await {
        Err(CatalogError::NoSuchTable { .. }) => return "no table".into(),
        table => table.unwrap(),
    };
    let latest = table.reload().await.unwrap();
    assert_eq!(
        table.stored().metadata_location,
        latest.stored().metadata_location,
        "loading through the version hint returned stale metadata"
    );
    assert_table_is_valid(&table).await;
    let metadata = table.metadata();
    let mut text = format!(
        "{} columns, {} snapshots",
        metadata.current_schema().fields().len(),
        metadata.snapshots().len()
    );
    for name in metadata.refs().keys() {
        text += &format!(", {name} {:?}", read_batch_numbers(&table, At::Ref(name.clone())).await.unwrap());
    }
    text
}
