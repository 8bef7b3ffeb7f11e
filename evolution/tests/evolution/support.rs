//! A table that exists only as metadata, changed by DDL.

use std::collections::HashMap;

use firn_evolution::sql::{CreateTable, parse_changes, parse_create_table};
use firn_evolution::{Change, Error, Evolution, Finding, ObligationKind, evolve};
use firn_spec::sql::{Parser, column_to_sql, parse_path};
use firn_spec::{Commit, Field, RefKind, Snapshot, SnapshotRef, TableMetadata, Update};

pub(crate) fn parse_statement(sql: &str) -> CreateTable {
    Parser::parse_all(sql, parse_create_table).unwrap_or_else(|error| panic!("{sql}: {error}"))
}

pub(crate) fn parse_clauses(clauses: &str) -> Vec<Change> {
    Parser::parse_all(clauses, parse_changes).unwrap_or_else(|error| panic!("{clauses}: {error}"))
}

pub(crate) struct Table {
    pub(crate) metadata: TableMetadata,
    /// The current schema of each earlier metadata file.
    pub(crate) logged: HashMap<String, i32>,
}

impl Table {
    /// Creates a table from the text that follows `CREATE TABLE t`.
    pub(crate) fn new(definition: &str) -> Self {
        let definition = parse_statement(&format!("CREATE TABLE t {definition}")).definition(None).unwrap();
        let mut table =
            Self { metadata: TableMetadata::create("/t", &definition).unwrap(), logged: HashMap::new() };
        table.set_deterministic_timestamp();
        table
    }

    pub(crate) fn v3(definition: &str) -> Self {
        Self::new(&format!("{definition} TBLPROPERTIES ('format-version'='3')"))
    }

    pub(crate) fn evolve(&self, clauses: &str) -> Evolution {
        evolve(&self.metadata, &parse_clauses(clauses)).unwrap_or_else(|error| panic!("{clauses}: {error}"))
    }

    pub(crate) fn expect_error(&self, clauses: &str) -> Error {
        evolve(&self.metadata, &parse_clauses(clauses))
            .err()
            .unwrap_or_else(|| panic!("{clauses} was accepted"))
    }

    /// Commits `clauses` as if every obligation were met, and returns the warnings.
    pub(crate) fn alter(&mut self, clauses: &str) -> Vec<String> {
        self.apply(self.evolve(clauses))
    }

    pub(crate) fn apply(&mut self, evolution: Evolution) -> Vec<String> {
        let finding = |kind| match kind {
            ObligationKind::CountFilesWithout => Finding::FilesWithout { missing: 1, total: 3 },
            _ => Finding::Met,
        };
        let findings: Vec<_> =
            evolution.obligations().iter().map(|obligation| finding(obligation.kind)).collect();
        let (commit, warnings) = evolution.discharge(&findings).unwrap();
        self.commit(&commit);
        warnings.iter().map(ToString::to_string).collect()
    }

    /// Adds a snapshot to `branch` and returns its ID.
    pub(crate) fn write_to(&mut self, branch: &str) -> i64 {
        let snapshot_id = 100 + self.metadata.snapshots().len() as i64;
        let snapshot = Snapshot {
            snapshot_id,
            sequence_number: self.metadata.next_sequence_number(),
            timestamp_ms: self.metadata.last_updated_ms() + 1000,
            manifest_list: Some("/t/list.avro".into()),
            schema_id: Some(self.metadata.current_schema().id()),
            first_row_id: self.metadata.next_row_id(),
            added_rows: self.metadata.next_row_id().map(|_| 1),
            ..Snapshot::default()
        };
        let reference = SnapshotRef::new(RefKind::Branch, snapshot_id);
        let updates = vec![
            Update::AddSnapshot { snapshot },
            Update::SetSnapshotRef { ref_name: branch.into(), reference },
        ];
        self.commit(&Commit::new(&self.metadata, updates));
        snapshot_id
    }

    pub(crate) fn write(&mut self) -> i64 {
        self.write_to("main")
    }

    pub(crate) fn commit(&mut self, commit: &Commit) {
        let file = format!("/t/metadata/v{}.metadata.json", self.logged.len() + 1);
        self.logged.insert(file.clone(), self.metadata.current_schema().id());
        self.metadata = self.metadata.commit(commit, &file).unwrap();
        self.set_deterministic_timestamp();
    }

    /// Changes the metadata as JSON, as a faulty writer could.
    pub(crate) fn edit(&mut self, edit: impl FnOnce(&mut serde_json::Value)) {
        let mut json = serde_json::from_slice(&self.metadata.to_json().unwrap()).unwrap();
        edit(&mut json);
        self.metadata = TableMetadata::from_json(json.to_string().as_bytes()).unwrap();
    }

    /// Version N of the metadata is written N seconds into 1970.
    fn set_deterministic_timestamp(&mut self) {
        let ms = 1000 * (self.logged.len() + 1);
        self.edit(|json| json["last-updated-ms"] = ms.into());
    }

    pub(crate) fn columns(&self) -> String {
        self.metadata.current_schema().fields().iter().map(column_to_sql).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn field(&self, path: &str) -> &Field {
        self.metadata.current_schema().resolve(&parse_path(path).unwrap()).unwrap()
    }

    pub(crate) fn property(&self, key: &str) -> Option<&str> {
        self.metadata.properties().get(key).map(String::as_str)
    }
}

pub(crate) fn to_strings(items: impl IntoIterator<Item: ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
