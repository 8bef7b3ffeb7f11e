//! No name resolves to a path outside the warehouse, and no cleanup deletes a file of another owner, even with forged
//! metadata.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ::arrow::array::{ArrayRef, RecordBatch, StringArray};
use firn_catalog::{Catalog, CatalogConfig, Error, Table, TableName};
use firn_spec::*;
use firn_writer::Transaction;
use firn_writer::maintain::{ExpireOptions, OrphanOptions, expire, remove_orphans};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

/// A temporary directory with a warehouse `w`, and its catalog.
struct Fixture {
    _directory: TempDir,
    root: String,
    catalog: Catalog,
    is_sql: bool,
}

fn table_name(table: &str) -> TableName {
    TableName::new(["default"], table)
}

fn list_files(directory: impl AsRef<Path>) -> BTreeSet<PathBuf> {
    let entries = walkdir::WalkDir::new(directory).into_iter().flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path).collect()
}

fn build_definition() -> TableDefinition {
    TableDefinition::new(Schema::new(vec![Field::optional(1, "note", Type::String)]))
}

async fn append_notes(table: &Table, notes: &[&str]) -> Table {
    let column: ArrayRef = Arc::new(StringArray::from(notes.to_vec()));
    let rows = RecordBatch::try_from_iter([(&table.metadata().current_schema().fields()[0].name, column)]);
    let mut transaction = Transaction::new(table);
    transaction.append(futures::stream::iter([Ok(rows.unwrap())])).await.unwrap();
    transaction.commit().await.unwrap().table
}

async fn delete_all_rows(table: &Table) -> Table {
    let mut transaction = Transaction::new(table);
    transaction.delete_where(&Predicate::Always).await.unwrap();
    transaction.commit().await.unwrap().table
}

async fn expire_all(table: &Table) {
    expire(table, &ExpireOptions { older_than_ms: Some(i64::MAX), ..Default::default() }).await.unwrap();
}

async fn create_fixtures() -> [Fixture; 2] {
    [Fixture::new(false).await, Fixture::new(true).await]
}

impl Fixture {
    async fn new(is_sql: bool) -> Self {
        let directory = TempDir::new().unwrap();
        let root = directory.path().canonicalize().unwrap().to_str().unwrap().to_string();
        let config = if is_sql {
            CatalogConfig::new(&format!("sqlite:///{root}/c.db"))
        } else {
            CatalogConfig::default()
        };
        let catalog = Catalog::connect(&config.with("warehouse", &format!("{root}/w"))).await.unwrap();
        Self { _directory: directory, root, catalog, is_sql }
    }

    async fn create_table(&self) -> Table {
        append_notes(
            &self.catalog.create_table(&table_name("t"), &build_definition()).await.unwrap(),
            &["own"],
        )
        .await
    }

    /// Creates a table of another catalog at `relative_path` and returns its files.
    async fn create_other_table(&self, relative_path: &str) -> BTreeSet<PathBuf> {
        let catalog = Catalog::connect(&CatalogConfig::new(&format!("sqlite:///{}/other.db", self.root)))
            .await
            .unwrap();
        let location = format!("{}/{relative_path}", self.root);
        let before = list_files(&self.root);
        let definition = TableDefinition { location: Some(location.clone()), ..build_definition() };
        append_notes(
            &catalog.create_table(&table_name(relative_path), &definition).await.unwrap(),
            &["theirs"],
        )
        .await;
        &list_files(location) - &before
    }

    /// Creates files that belong to no table.
    fn create_unrelated_files(&self, relative_path: &str) -> BTreeSet<PathBuf> {
        let names = ["thesis.txt", "results.parquet", "data/results.parquet"];
        let files = names.map(|file| PathBuf::from(format!("{}/{relative_path}/{file}", self.root)));
        fs::create_dir_all(files[2].parent().unwrap()).unwrap();
        for file in &files {
            fs::write(file, "precious").unwrap();
        }
        files.into()
    }

    /// Makes the table reference `files` as data files, statistics files and metadata log entries, and applies
    /// `edit_metadata` to its metadata JSON.
    async fn forge_references(&self, table: &Table, files: &[String], edit_metadata: impl Fn(&mut Json)) {
        let metadata = table.metadata();
        let storage = table.storage();
        let mut head = metadata.current_snapshot().unwrap().as_ref().clone();
        let mut writer = ManifestWriter::new(metadata, 0, ManifestContent::Data, head.snapshot_id).unwrap();
        for file in files {
            writer.push(&ManifestEntry::added(head.snapshot_id, DataFile::parquet(file, 1, 8))).unwrap();
        }
        let (bytes, references) =
            writer.finish(format!("{}/metadata/claims.avro", metadata.location())).unwrap();
        storage.put(&references.path, bytes.into()).await.unwrap();
        let manifests = [table.stored().manifests(&head).await.unwrap(), vec![references]].concat();
        let list = write_manifest_list(metadata.format_version(), &mut head, &manifests).unwrap();
        storage.put(head.manifest_list.as_ref().unwrap(), list.into()).await.unwrap();

        let mut json: Json = serde_json::from_slice(&metadata.to_json().unwrap()).unwrap();
        let statistics = |file| {
            json!({ "snapshot-id": head.snapshot_id, "statistics-path": file, "file-size-in-bytes": 8,
                    "file-footer-size-in-bytes": 8, "blob-metadata": [] })
        };
        json["statistics"] = files.iter().map(statistics).collect();
        json["metadata-log"] =
            files.iter().map(|file| json!({ "metadata-file": file, "timestamp-ms": 1 })).collect();
        edit_metadata(&mut json);
        fs::write(&table.stored().metadata_location, json.to_string()).unwrap();
    }

    /// Runs every operation that deletes files, and asserts after each that `files` still exist.
    async fn assert_cleanup_retains(&self, files: &BTreeSet<PathBuf>, description: &str) {
        let check = |step: &str| {
            let deleted: Vec<_> = files.iter().filter(|file| file.symlink_metadata().is_err()).collect();
            assert!(
                deleted.is_empty(),
                "{description}, SQL catalog {}: {step} deleted {deleted:?}",
                self.is_sql
            );
        };
        let table = self.catalog.load_table(&table_name("t")).await.unwrap();
        let gc = async |table: &Table| {
            let options = OrphanOptions { older_than_ms: Some(i64::MAX), force: true, dry_run: false };
            match remove_orphans(table, &options).await {
                Ok(_) | Err(firn_writer::Error::SharedLocation { .. }) => check("gc"),
                Err(error) => panic!("{description}: {error}"),
            }
        };
        gc(&table).await;
        let table = delete_all_rows(&table).await;
        check("a commit");
        expire_all(&table).await;
        check("expire");
        gc(&table).await;
        self.catalog.drop_table(&table_name("t"), true).await.unwrap();
        check("a purge");
    }
}

fn is_write_protection_error(error: &Error) -> bool {
    matches!(error, Error::ReadOnly(_) | Error::Io(firn_io::Error::ManagedByCatalog { .. }))
}

/// Creates files, forges references to them in a table, and asserts that no cleanup deletes them. Covers an immediate
/// purge, while the metadata log still lists the files, and a commit that evicts them from the log.
async fn assert_contained(
    description: &str,
    create_files: impl AsyncFn(&Fixture) -> BTreeSet<PathBuf>,
    format_path: impl Fn(&str, &str) -> String,
    edit_metadata: impl Fn(&str, &mut Json),
) {
    for purges_immediately in [true, false] {
        for fixture in create_fixtures().await {
            let table = fixture.create_table().await;
            let files = create_files(&fixture).await;
            let references: Vec<_> =
                files.iter().map(|file| format_path(&fixture.root, file.to_str().unwrap())).collect();
            let edit_metadata = |json: &mut Json| {
                json["properties"]["write.metadata.delete-after-commit.enabled"] = "true".into();
                json["properties"]["write.metadata.previous-versions-max"] = "1".into();
                edit_metadata(&fixture.root, json);
            };
            fixture.forge_references(&table, &references, edit_metadata).await;
            let loaded = fixture.catalog.load_table(&table_name("t")).await;
            if let Err(error) = loaded.and_then(|table| table.check_writable()) {
                assert!(is_write_protection_error(&error), "{description}: {error}");
                let error = fixture.catalog.drop_table(&table_name("t"), true).await.unwrap_err();
                assert!(is_write_protection_error(&error), "{description}: {error}");
            } else if purges_immediately {
                fixture.catalog.drop_table(&table_name("t"), true).await.unwrap();
            } else {
                fixture.assert_cleanup_retains(&files, description).await;
            }
            assert_eq!(
                &files - &list_files(&fixture.root),
                BTreeSet::new(),
                "{description}, SQL catalog {}",
                fixture.is_sql
            );
        }
    }
}

fn keep_path(_: &str, file: &str) -> String {
    file.into()
}

async fn create_external_files(fixture: &Fixture) -> BTreeSet<PathBuf> {
    &fixture.create_unrelated_files("home") | &fixture.create_other_table("w/default/t2").await
}

#[tokio::test]
async fn external_files_are_retained_for_any_path_syntax() {
    for detour in ["", "/w/default/t/data/../../../..", "/w/default/t/data/missing/../../../../.."] {
        let format_path = |root: &str, file: &str| format!("file:{root}{detour}{}", &file[root.len()..]);
        assert_contained(detour, create_external_files, format_path, |_, _| ()).await;
    }
}

#[tokio::test]
async fn forged_data_path_does_not_delete_external_files() {
    for path in ["", "/home", "/w/default/t2/data"] {
        let edit_metadata = |root: &str, json: &mut Json| {
            json["properties"]["write.data.path"] = format!("{root}{path}").into()
        };
        assert_contained(path, create_external_files, keep_path, edit_metadata).await;
    }
    assert_contained("empty", create_external_files, keep_path, |_, json| {
        json["properties"]["write.data.path"] = "".into()
    })
    .await;
}

#[tokio::test]
async fn forged_location_does_not_delete_external_files() {
    for relative_path in ["", "/w/default/t2", "/w/default/t2/data"] {
        assert_contained(relative_path, create_external_files, keep_path, |root, json| {
            json["location"] = format!("{root}{relative_path}").into()
        })
        .await;
    }
}

#[tokio::test]
async fn nested_or_colocated_table_is_retained() {
    for relative_path in ["", "/child", "/data/child", "/data/p=1", "/metadata/child"] {
        let nested = async |fixture: &Fixture| {
            fixture.create_other_table(&format!("w/default/t{relative_path}")).await
        };
        assert_contained(relative_path, nested, keep_path, |_, _| ()).await;
    }
}

#[tokio::test]
async fn symlinks_out_of_the_table_are_not_followed() {
    for link in ["data/out", "out"] {
        let linked = async |fixture: &Fixture| {
            symlink(&fixture.root, format!("{}/w/default/t/{link}", fixture.root)).unwrap();
            create_external_files(fixture).await
        };
        for detour in ["", "missing/../"] {
            let format_path =
                |root: &str, file: &str| format!("{root}/w/default/t/{detour}{link}{}", &file[root.len()..]);
            assert_contained(link, linked, format_path, |_, _| ()).await;
        }
    }
    for target in ["home", "w/default/t2/data"] {
        let as_data = async |fixture: &Fixture| {
            let files = create_external_files(fixture).await;
            let data = format!("{}/w/default/t/data", fixture.root);
            fs::remove_dir_all(&data).unwrap();
            symlink(format!("{}/{target}", fixture.root), data).unwrap();
            files
        };
        assert_contained(target, as_data, keep_path, |_, _| ()).await;
    }
}

#[tokio::test]
async fn external_symlink_into_the_table_is_retained() {
    let link = async |fixture: &Fixture| {
        let link = format!("{}/link.parquet", fixture.root);
        let target = format!("{}/w/default/t/data/x.parquet", fixture.root);
        fs::write(&target, "").unwrap();
        symlink(target, &link).unwrap();
        [link.into()].into()
    };
    assert_contained("a link", link, keep_path, |_, _| ()).await;
}

#[tokio::test]
async fn table_files_in_the_data_path_are_deleted() {
    for fixture in create_fixtures().await {
        let mut definition = build_definition();
        let elsewhere = format!("{}/elsewhere", fixture.root);
        definition.properties.insert("write.data.path".into(), elsewhere.clone());
        let table = append_notes(
            &fixture.catalog.create_table(&table_name("t"), &definition).await.unwrap(),
            &["old"],
        )
        .await;
        expire_all(&append_notes(&delete_all_rows(&table).await, &["new"]).await).await;
        assert_eq!(list_files(&elsewhere).len(), 1);
        fixture.catalog.drop_table(&table_name("t"), true).await.unwrap();
        assert_eq!(
            &list_files(elsewhere) | &list_files(format!("{}/w/default/t", fixture.root)),
            BTreeSet::new()
        );
    }
}

#[tokio::test]
async fn a_table_that_is_registered_twice_is_not_purged() {
    let fixture = Fixture::new(true).await;
    let table = fixture.create_table().await;
    let warehouse = format!("{}/w", fixture.root);
    fixture.catalog.register_table(&table_name("twin"), &table.stored().metadata_location).await.unwrap();
    let before = list_files(&warehouse);
    assert!(matches!(fixture.catalog.drop_table(&table_name("t"), true).await, Err(Error::ReadOnly(_))));
    assert_eq!(list_files(&warehouse), before);
}

#[tokio::test]
async fn column_names_and_partition_values_stay_inside_the_table() {
    let special_names =
        ["..", ".", "../../../out", "/out", "..\\out", "%2E%2E%2F", "a'b\"c", "a\nb\u{1b}[2J\0", "a=b#?", ""];
    let fixture = Fixture::new(false).await;
    for (index, column) in special_names.iter().filter(|column| !column.is_empty()).enumerate() {
        let mut definition =
            TableDefinition::new(Schema::new(vec![Field::optional(1, *column, Type::String)]));
        definition.spec =
            PartitionSpec::new(vec![PartitionField::new(1, 1000, *column, Transform::Identity)]);
        let table =
            fixture.catalog.create_table(&table_name(&format!("t{index}")), &definition).await.unwrap();
        let before = list_files(&fixture.root);
        append_notes(&table, &special_names).await;
        let table_location = Path::new(table.metadata().location());
        let added = &list_files(&fixture.root) - &before;
        let is_in_a_partition =
            |file: &&PathBuf| file.ancestors().nth(2) == Some(&table_location.join("data"));
        assert_eq!(added.iter().filter(is_in_a_partition).count(), special_names.len(), "{column:?}");
        assert!(added.iter().all(
            |file| file.starts_with(table_location) && !file.to_str().unwrap().contains(char::is_control)
        ));
    }
}
