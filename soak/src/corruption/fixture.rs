//! Small tables that together contain every kind of file.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use firn_catalog::{Catalog, Table, TableName};
use firn_io::Storage;
use firn_reader::Scan;
use firn_spec::sql::parse_filter;
use firn_spec::{DataContentType, ManifestContent};
use firn_sql::{Session, split_statements};
use firn_writer::data::{WriteOptions, write_data_files};
use futures::TryStreamExt;
use object_store::memory::InMemory;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::{WriterProperties, WriterVersion};

use super::scan::block_on;
use super::target_file::{FileKind, TargetFile};

/// No single bit flip turns this URL into that of a real store.
const MEMORY_WAREHOUSE: &str = "memory://lake";

const BASIC_COLUMNS: [(&str, &str); 7] = [
    ("id BIGINT NOT NULL", "n"),
    ("name STRING", "CASE WHEN n % 5 > 0 THEN 'a name that is long ' || (n % 7) END"),
    ("note STRING", "'é' || n"),
    ("price DECIMAL(9, 2)", "n"),
    ("flag BOOLEAN", "CASE WHEN n % 7 > 0 THEN n % 2 = 0 END"),
    (
        "place STRUCT<x: DOUBLE, y: INT>",
        "CASE WHEN n % 4 > 0 THEN named_struct('x', n / 8.0, 'y', n % 3) END",
    ),
    ("tags ARRAY<INT>", "CASE WHEN n % 6 > 0 THEN make_array(n, NULL) END"),
];

const V3_COLUMNS: [(&str, &str); 4] = [
    ("id BIGINT NOT NULL", "n"),
    (
        "v VARIANT",
        r#"parse_json(CASE WHEN n % 9 = 0 THEN '[1]' ELSE '{"a": ' || n || ', "k' || n || '": {}}' END)"#,
    ),
    ("g GEOMETRY", "ST_GeomFromText('LINESTRING (0 ' || n || ', 1 1)')"),
    ("place GEOGRAPHY", "ST_GeogFromText('POINT (' || n || ' 5)')"),
];

pub(super) struct Fixture {
    pub(super) location: String,
    /// A select list and a filter that skips some pages, run in addition to the full scan.
    pub(super) query: (&'static str, &'static str),
    pub(super) targets: Vec<TargetFile>,
    store: Arc<InMemory>,
}

impl Fixture {
    pub(super) fn create_all(directory: &Path) -> Vec<Self> {
        let local_warehouse = directory.to_str().unwrap();
        let basic_query = ("name, place.y, tags", "id > 45 AND name IS NOT NULL");
        let v3_query = ("id, v:a::int", "v:a::int > 30 AND ST_Intersects(g, ST_MakeEnvelope(0, 41, 2, 60))");
        block_on(async {
            let mut fixtures = Vec::new();
            for (warehouse, name, columns, query) in [
                (local_warehouse, "plain", &BASIC_COLUMNS[..], basic_query),
                (local_warehouse, "shapes", &V3_COLUMNS, v3_query),
                (MEMORY_WAREHOUSE, "remote", &BASIC_COLUMNS[..2], ("name", "id > 45")),
            ] {
                let (mut fixture, table) = Self::create(warehouse, name, columns, query).await;
                let table = commit_equality_delete(&table).await;
                fixture.targets = TargetFile::list_all(table.stored()).await;
                fixtures.push(fixture);
            }
            for (name, version) in [("old", WriterVersion::PARQUET_1_0), ("new", WriterVersion::PARQUET_2_0)]
            {
                let (mut fixture, table) =
                    Self::create(local_warehouse, name, &BASIC_COLUMNS, basic_query).await;
                for original in TargetFile::list_all(table.stored()).await {
                    let unprotected = match original.kind {
                        FileKind::Data => TargetFile::new(
                            FileKind::DataWithoutChecksum,
                            original.location,
                            rewrite_without_checksums(original.bytes, version),
                        ),
                        FileKind::ManifestList | FileKind::Manifest
                            if version == WriterVersion::PARQUET_1_0 =>
                        {
                            TargetFile::new(
                                FileKind::AvroWithoutChecksum,
                                original.location,
                                replace_sync_marker(&original.bytes),
                            )
                        }
                        _ => continue,
                    };
                    fixture.overwrite_file(&unprotected, &unprotected.bytes).await;
                    fixture.targets.push(unprotected);
                }
                fixtures.push(fixture);
            }
            fixtures
        })
    }

    async fn create(
        warehouse: &str,
        name: &str,
        columns: &[(&str, &str)],
        query: (&'static str, &'static str),
    ) -> (Self, Table) {
        let location = format!("{warehouse}/default/{name}");
        let fixture = Self { location, query, targets: Vec::new(), store: Arc::default() };
        let session = Session::new(Catalog::directory_in(fixture.storage(), warehouse));
        let (definitions, values): (Vec<_>, Vec<_>) = columns.iter().copied().unzip();
        let values: Vec<_> =
            values.iter().enumerate().map(|(index, value)| format!("{value} AS c{index}")).collect();
        let numbers: Vec<_> = (1..=60).map(|n| format!("({n})")).collect();
        let script = format!(
            "CREATE TABLE {name} ({}) TBLPROPERTIES ('write.delete.mode' = 'merge-on-read', \
                 'write.parquet.page-row-limit' = '20', 'write.parquet.row-group-limit' = '40');
             INSERT INTO {name} SELECT {} FROM (VALUES {}) numbers (n);
             DELETE FROM {name} WHERE id IN (2, 3, 50);
             ALTER TABLE {name} ADD COLUMN later INT",
            definitions.join(", "),
            values.join(", "),
            numbers.join(", "),
        );
        for statement in split_statements(&script).unwrap() {
            session.run(&statement).await.unwrap_or_else(|error| panic!("{}: {error}", statement.text));
        }
        (fixture, session.catalog().load_table(&TableName::new(["default"], name)).await.unwrap())
    }

    pub(super) fn is_local(&self) -> bool {
        !self.location.starts_with(MEMORY_WAREHOUSE)
    }

    /// Returns a new `Storage`, so that no cache hides the corruption.
    pub(super) fn storage(&self) -> Storage {
        Storage::default().with_object_store(MEMORY_WAREHOUSE, self.store.clone())
    }

    pub(super) async fn overwrite_file(&self, target: &TargetFile, bytes: &[u8]) {
        match self.storage().local_path(&target.location) {
            // Bypass `Storage::put` to avoid its fsync.
            Some(path) => std::fs::write(path, bytes).unwrap(),
            None => self.storage().put(&target.location, Bytes::copy_from_slice(bytes)).await.unwrap(),
        }
    }
}

async fn commit_equality_delete(table: &Table) -> Table {
    let metadata = table.metadata();
    let key = table.metadata().current_schema().select(&[1]);
    let keys = Scan::new(table.stored()).project(key.clone()).filter(parse_filter("id IN (7, 55)").unwrap());
    let keys = keys.plan().await.unwrap().stream().map_err(Into::into);
    let options = WriteOptions { schema: Some(key.into()), ..WriteOptions::default() };
    let mut files = write_data_files(table.storage(), metadata, keys, &options).await.unwrap();
    files[0].content = DataContentType::EqualityDeletes;
    files[0].equality_ids = vec![1];
    crate::external_writer::add_snapshot(table, [(ManifestContent::Deletes, files)]).await.unwrap();
    table.reload().await.unwrap()
}

/// Rewrites a Parquet file without compression or checksums, so that every bit flip reaches a decoder.
fn rewrite_without_checksums(file: Bytes, version: WriterVersion) -> Bytes {
    let rows = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    let properties = WriterProperties::builder()
        .set_writer_version(version)
        .set_write_batch_size(20)
        .set_data_page_row_count_limit(20)
        .set_dictionary_page_size_limit(200);
    let options = parquet::arrow::arrow_writer::ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), rows.schema().clone(), options).unwrap();
    for batch in rows.build().unwrap() {
        writer.write(&batch.unwrap()).unwrap();
    }
    writer.into_inner().unwrap().into()
}

/// Changes the sync marker of an Avro file, which removes the checksum that Firn stores in it.
fn replace_sync_marker(file: &[u8]) -> Bytes {
    let mut unprotected = file.to_vec();
    let marker = &file[file.len() - 16..];
    for start in 0..file.len() {
        if file[start..].starts_with(marker) {
            unprotected[start] = b'x';
        }
    }
    unprotected.into()
}
