//! The real table, which is compared with the model.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use firn_catalog::{Catalog, Table, TableName};
use firn_io::Storage;
use firn_reader::Scan;
use firn_sql::{Output, Session};
use firn_writer::maintain::{CompactOptions, compact};
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::{ObjectMeta, ObjectStore};
use tempfile::TempDir;

use super::steps::StepAction;
use super::table::Model;
use super::{CheckResult, equality_deletes};

pub(super) struct SystemUnderTest {
    session: Session,
    /// Direct access to the warehouse, bypassing Firn.
    store: Arc<dyn ObjectStore>,
    _directory: Option<TempDir>,
}

impl SystemUnderTest {
    /// `is_local` selects local files or an object store, which have separate read paths.
    pub(super) fn new(is_local: bool) -> CheckResult<Self> {
        if is_local {
            let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
            let store = Arc::new(LocalFileSystem::new_with_prefix(&directory)?);
            let session = Session::new(Catalog::directory(&directory));
            return Ok(Self { session, store, _directory: Some(directory) });
        }
        let store = Arc::new(InMemory::new());
        let storage = Storage::default().with_object_store("memory://lake", store.clone());
        Ok(Self {
            session: Session::new(Catalog::directory_in(storage, "memory://lake")),
            store,
            _directory: None,
        })
    }

    pub(super) async fn load_table(&self) -> CheckResult<Table> {
        Ok(self.session.catalog().load_table(&TableName::new(["default"], "t")).await?)
    }

    /// `model` is the state before `action`.
    pub(super) async fn apply_action(&self, action: &StepAction, model: &Model) -> CheckResult {
        match action {
            StepAction::Sql(statement) => drop(self.execute_sql(statement).await?),
            StepAction::Purge => {
                let options = CompactOptions { purge_dropped: true, ..CompactOptions::default() };
                compact(&self.load_table().await?, &options).await?;
            }
            StepAction::EqualityDelete(delete) => {
                equality_deletes::commit(&self.load_table().await?, model, delete).await?
            }
        }
        Ok(())
    }

    pub(super) async fn execute_sql(&self, statement: &str) -> CheckResult<Vec<RecordBatch>> {
        Ok(match self.session.execute(statement).await?.output {
            Output::Rows(rows) => rows.try_collect().await?,
            _ => Vec::new(),
        })
    }

    /// Returns the size, modification time and ETag of each data and delete file, by path.
    pub(super) async fn list_data_files(&self) -> CheckResult<BTreeMap<String, ObjectMeta>> {
        let objects = self.store.list(Some(&"default/t/data".into()));
        Ok(objects.map_ok(|file| (file.location.to_string(), file)).try_collect().await?)
    }
}

pub(super) async fn collect_batches(scan: Scan) -> CheckResult<Vec<RecordBatch>> {
    Ok(scan.plan().await?.stream().try_collect().await?)
}
