//! A table in a temporary directory, with rows and changes written as text.
//!
//! Rows are separated by spaces and values by commas, as in `1,a,10 2,b,null`. A `~` stands for a space.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_catalog::{Catalog, Table, TableName};
use firn_evolution::Change;
use firn_evolution::sql::{parse_changes, parse_create_table};
use firn_io::StoredTable;
use firn_reader::Scan;
use firn_spec::sql::{Parser, parse_filter, parse_terms};
use firn_spec::{
    At, DataContentType, ManifestEntry, ManifestFile, MetadataColumn, Names, Predicate, RefKind, Schema,
    Snapshot, TableDefinition,
};
use firn_writer::maintain::{self, CompactOptions, CompactResult, ExpireOptions, ExpireResult};
use firn_writer::{CommitResult, RefDefinition, Result, RowCounts, Transaction};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;

pub(crate) const COLUMNS: &str = "(id BIGINT NOT NULL, part STRING, v INT)";

/// Each format version with each row-level delete mode that it supports.
pub(crate) const MODES: [(u8, &str); 5] = [
    (1, "copy-on-write"),
    (2, "copy-on-write"),
    (2, "merge-on-read"),
    (3, "copy-on-write"),
    (3, "merge-on-read"),
];

pub(crate) struct Fixture {
    pub(crate) catalog: Catalog,
    pub(crate) table: Table,
    pub(crate) warehouse: TempDir,
}

pub(crate) fn definition(text: &str) -> TableDefinition {
    Parser::parse_all(&format!("CREATE TABLE t {text}"), parse_create_table)
        .unwrap()
        .definition(None)
        .unwrap()
}

pub(crate) fn changes(text: &str) -> Vec<Change> {
    Parser::parse_all(text, parse_changes).unwrap()
}

pub(crate) fn name() -> TableName {
    TableName::new(["default"], "t")
}

/// Rows for as many of the transaction's first columns as they have values.
pub(crate) fn rows(transaction: &Transaction, text: &str) -> BoxStream<'static, Result<RecordBatch>> {
    let cells: Vec<Vec<_>> = text.split_whitespace().map(|row| row.split(',').collect()).collect();
    let Some(width) = cells.first().map(Vec::len) else { return stream::empty().boxed() };
    let column = |n: usize| -> ArrayRef {
        Arc::new(
            cells
                .iter()
                .map(|row| (row[n] != "null").then(|| row[n].replace('~', " ")))
                .collect::<StringArray>(),
        )
    };
    let fields = transaction.metadata().current_schema().fields()[..width].iter().enumerate();
    let batch = RecordBatch::try_from_iter(fields.map(|(n, field)| (&field.name, column(n)))).unwrap();
    stream::iter([Ok(batch)]).boxed()
}

pub(crate) fn predicate(transaction: &Transaction, filter: &str) -> Predicate {
    parse_filter(filter).unwrap().bind(&Names::new(transaction.metadata().current_schema())).unwrap()
}

pub(crate) async fn append(transaction: &mut Transaction, text: &str) {
    transaction.append(rows(transaction, text)).await.unwrap();
}

pub(crate) async fn delete(transaction: &mut Transaction, filter: &str) -> RowCounts {
    transaction.delete_where(&predicate(transaction, filter)).await.unwrap()
}

/// The batches for `UPDATE SET column = value WHERE filter`.
pub(crate) async fn updates(
    transaction: &Transaction,
    column: &str,
    value: &str,
    filter: &str,
) -> Vec<RecordBatch> {
    let leading =
        [MetadataColumn::File, MetadataColumn::Pos, MetadataColumn::RowId].map(MetadataColumn::field);
    let fields =
        leading.into_iter().chain(transaction.metadata().current_schema().fields()).cloned().collect();
    let scan = Scan::new(transaction.stored()).at(transaction.at()).project(Schema::new(fields));
    let found = scan.predicate(predicate(transaction, filter)).plan().await.unwrap().stream();
    let set = |batch: RecordBatch| {
        let constant: ArrayRef =
            Arc::new(StringArray::from(vec![Some(value).filter(|v| *v != "null"); batch.num_rows()]));
        let old = batch.schema_ref().fields().iter().zip(batch.columns());
        let new = old
            .map(|(field, old)| (field.name(), if field.name() == column { &constant } else { old }.clone()));
        RecordBatch::try_from_iter(new).unwrap()
    };
    found.map_ok(set).try_collect().await.unwrap()
}

pub(crate) async fn update(
    transaction: &mut Transaction,
    column: &str,
    value: &str,
    filter: &str,
) -> RowCounts {
    let batches = updates(transaction, column, value, filter).await;
    transaction.change_rows(&predicate(transaction, filter), stream::iter(batches).map(Ok)).await.unwrap()
}

/// The rows as text, sorted with shorter first values first.
pub(crate) async fn read(table: &StoredTable, at: At, columns: Option<&str>) -> String {
    let mut scan = Scan::new(table).at(at);
    if let Some(columns) = columns {
        scan = scan.select(parse_terms(columns).unwrap());
    }
    let batches: Vec<_> = scan.plan().await.unwrap().stream().try_collect().await.unwrap();
    let options = FormatOptions::new().with_null("null");
    let mut lines = Vec::new();
    for batch in &batches {
        let columns: Vec<_> =
            batch.columns().iter().map(|c| ArrayFormatter::try_new(c, &options).unwrap()).collect();
        let cells = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>();
        lines.extend((0..batch.num_rows()).map(cells));
    }
    lines.sort_by_key(|cells| (cells[0].len(), cells.clone()));
    lines.iter().map(|cells| cells.join(",")).collect::<Vec<_>>().join(" ")
}

/// Every file below a directory.
pub(crate) fn files_in(directory: &Path) -> BTreeSet<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { [path].into() }).collect()
}

impl Fixture {
    /// `definition` is what follows `CREATE TABLE t`.
    pub(crate) async fn new(text: &str) -> Self {
        let warehouse = TempDir::new().unwrap();
        Self::in_catalog(Catalog::directory(&warehouse), warehouse, text).await
    }

    pub(crate) async fn in_catalog(catalog: Catalog, warehouse: TempDir, text: &str) -> Self {
        let table = catalog.create_table(&name(), &definition(text)).await.unwrap();
        Self { catalog, table, warehouse }
    }

    /// A table of [`COLUMNS`].
    pub(crate) async fn with_mode(version: u8, mode: &str, partitioning: &str) -> Self {
        let properties = format!(
            "'format-version'='{version}', 'write.delete.mode'='{mode}', 'write.update.mode'='{mode}'"
        );
        Self::new(&format!("{COLUMNS} {partitioning} TBLPROPERTIES ({properties})")).await
    }

    pub(crate) fn begin(&self) -> Transaction {
        Transaction::new(&self.table)
    }

    pub(crate) async fn commit(&mut self, transaction: Transaction) -> CommitResult {
        let committed = transaction.commit().await.unwrap();
        self.table = committed.table.clone();
        committed
    }

    pub(crate) async fn reload(&mut self) {
        self.table = self.table.reload().await.unwrap();
    }

    pub(crate) async fn append(&mut self, text: &str) -> i64 {
        self.append_to("main", text).await
    }

    pub(crate) async fn append_to(&mut self, branch: &str, text: &str) -> i64 {
        let mut transaction = self.begin().on_branch(branch);
        append(&mut transaction, text).await;
        self.commit(transaction).await.snapshot_id.unwrap()
    }

    pub(crate) async fn delete(&mut self, filter: &str) -> u64 {
        let mut transaction = self.begin();
        let deleted = delete(&mut transaction, filter).await.deleted;
        self.commit(transaction).await;
        deleted
    }

    pub(crate) async fn update(&mut self, column: &str, value: &str, filter: &str) -> CommitResult {
        let mut transaction = self.begin();
        update(&mut transaction, column, value, filter).await;
        self.commit(transaction).await
    }

    pub(crate) async fn try_alter(&mut self, text: &str) -> Result<CommitResult> {
        let mut transaction = self.begin();
        transaction.alter(&changes(text)).await?;
        Ok(self.commit(transaction).await)
    }

    pub(crate) async fn alter(&mut self, text: &str) -> CommitResult {
        self.try_alter(text).await.unwrap()
    }

    pub(crate) async fn set_ref(&mut self, definition: RefDefinition) {
        let mut transaction = self.begin();
        transaction.set_ref(&definition).await.unwrap();
        self.commit(transaction).await;
    }

    pub(crate) async fn create_ref(&mut self, kind: RefKind, name: &str) {
        self.set_ref(RefDefinition::new(kind, name)).await;
    }

    pub(crate) async fn compact(&mut self, options: CompactOptions) -> CompactResult {
        let report = maintain::compact(&self.table, &options).await.unwrap();
        self.reload().await;
        report
    }

    /// Expires every snapshot that no reference retains.
    pub(crate) async fn expire_all(&mut self) -> ExpireResult {
        let options = ExpireOptions { older_than_ms: Some(i64::MAX), ..ExpireOptions::default() };
        let report = maintain::expire(&self.table, &options).await.unwrap();
        self.reload().await;
        report
    }

    pub(crate) async fn rows(&self) -> String {
        self.rows_at(At::Current).await
    }

    pub(crate) async fn rows_at(&self, at: At) -> String {
        read(self.table.reload().await.unwrap().stored(), at, None).await
    }

    pub(crate) async fn select(&self, columns: &str) -> String {
        read(self.table.stored(), At::Current, Some(columns)).await
    }

    pub(crate) fn head(&self) -> &Snapshot {
        self.table.metadata().current_snapshot().unwrap()
    }

    pub(crate) async fn manifests(&self) -> Vec<ManifestFile> {
        self.table.stored().manifests(self.head()).await.unwrap()
    }

    /// The head's live files of one kind.
    pub(crate) async fn live(&self, content: DataContentType) -> Vec<ManifestEntry> {
        let mut entries = Vec::new();
        for manifest in self.manifests().await {
            entries.extend(self.table.stored().entries(&manifest).await.unwrap());
        }
        entries.retain(|entry| entry.is_live() && entry.file.content == content);
        entries
    }

    pub(crate) fn directory(&self) -> PathBuf {
        self.path_of(self.table.metadata().location())
    }

    pub(crate) fn path_of(&self, location: &str) -> PathBuf {
        self.table.storage().local_path(location).unwrap()
    }

    pub(crate) fn files(&self) -> BTreeSet<PathBuf> {
        files_in(self.warehouse.path())
    }

    /// The orphan files, excluding old metadata files.
    pub(crate) async fn orphans(&self) -> Vec<String> {
        let options = maintain::OrphanOptions { older_than_ms: Some(i64::MAX), force: true, dry_run: true };
        let mut files = maintain::remove_orphans(&self.table, &options).await.unwrap().files;
        files.retain(|file| !file.ends_with(".metadata.json"));
        files
    }

    /// Commits a snapshot with one more manifest, as another engine would write it.
    pub(crate) async fn add_foreign_file(&mut self, file: firn_spec::DataFile) {
        use firn_spec::{Commit, ManifestGroup, ManifestWriter, SnapshotRef, Update, write_manifest_list};
        let (metadata, storage) = (self.table.metadata(), self.table.storage());
        let snapshot_id = fastrand::i64(1..);
        let is_data = file.content == DataContentType::Data;
        let types = metadata.partition_types(metadata.spec(file.spec_id).unwrap(), metadata.current_schema());
        let group = ManifestGroup::from_file(&file, &types);
        let mut writer = ManifestWriter::for_group(metadata, &group, snapshot_id).unwrap();
        writer.push(&ManifestEntry::added(snapshot_id, file)).unwrap();
        let (bytes, manifest) =
            writer.finish(format!("{}/metadata/{snapshot_id}.avro", metadata.location())).unwrap();
        storage.put(&manifest.path, bytes.into()).await.unwrap();
        let list = format!("{}/metadata/snap-{snapshot_id}.avro", metadata.location());
        let mut snapshot = Snapshot {
            snapshot_id,
            parent_snapshot_id: Some(self.head().snapshot_id),
            sequence_number: metadata.next_sequence_number(),
            timestamp_ms: firn_spec::now_ms(),
            manifest_list: Some(list.clone()),
            summary: [("operation".into(), if is_data { "append" } else { "delete" }.into())].into(),
            schema_id: Some(metadata.current_schema().id()),
            first_row_id: metadata.next_row_id(),
            ..Snapshot::default()
        };
        let manifests = [self.manifests().await, vec![manifest]].concat();
        let bytes = write_manifest_list(metadata.format_version(), &mut snapshot, &manifests).unwrap();
        storage.put(&list, bytes.into()).await.unwrap();
        let reference = SnapshotRef::new(RefKind::Branch, snapshot_id);
        let updates = vec![
            Update::AddSnapshot { snapshot },
            Update::SetSnapshotRef { ref_name: "main".into(), reference },
        ];
        self.table = self.table.commit(&Commit::new(metadata, updates)).await.unwrap();
    }

    /// Writes one file for these rows, and commits nothing.
    pub(crate) async fn write_uncommitted_file(&self, text: &str) -> firn_spec::DataFile {
        let (options, rows) = (Default::default(), rows(&self.begin(), text));
        let written =
            firn_writer::data::write_data_files(self.table.storage(), self.table.metadata(), rows, &options);
        written.await.unwrap().remove(0)
    }

    /// Deletes the rows whose `column` equals that of one of these, as Flink would.
    pub(crate) async fn delete_by_equality(&mut self, column: &str, text: &str) {
        let key = self.table.metadata().current_schema().resolve(&column.into()).unwrap().id;
        let file = self.write_uncommitted_file(text).await;
        self.add_foreign_file(firn_spec::DataFile {
            content: DataContentType::EqualityDeletes,
            equality_ids: vec![key],
            ..file
        })
        .await;
    }
}
