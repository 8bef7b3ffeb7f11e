//! Compares the outcomes that writers reported with the contents of the table.
//!
//! A writer prints `begin KIND SUBJECT` for each operation, `commit` before it commits a transaction, and then `done
//! DETAIL`, `failed ERROR` or `unknown ERROR`. A killed writer prints no final line.

use std::collections::{BTreeMap, BTreeSet};

use firn_catalog::Table;
use firn_spec::{At, FormatVersion};

use crate::workload::{assert_table_is_valid, read_batch_numbers, read_long_column};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum CommittedItem {
    Batch(i64),
    Column(String),
}

#[derive(Default)]
pub(crate) struct CommitLog {
    /// Whether each item must be present in the table. `None` if the outcome of its operation is unknown.
    expected: BTreeMap<CommittedItem, Option<bool>>,
    /// The name of each added column, by the field ID that its writer reported.
    column_names_by_id: BTreeMap<i32, String>,
    /// The number of successful operations of each kind.
    pub(crate) success_counts: BTreeMap<String, usize>,
    /// The operation kind and error message of each failed operation.
    pub(crate) errors: Vec<(String, String)>,
}

impl CommitLog {
    /// Parses the output of one writer and records its operations.
    pub(crate) fn record(&mut self, output: &str) {
        for operation in output.split("begin ").skip(1) {
            let mut lines = operation.lines().filter(|line| *line != "commit");
            let (kind, subject) = lines.next().and_then(|line| line.split_once(' ')).unwrap();
            let (status, detail) = lines.next().and_then(|line| line.split_once(' ')).unwrap_or_default();
            let batch = |offset: i64| CommittedItem::Batch(subject.parse::<i64>().unwrap() + offset);
            let items = match kind {
                "append" => vec![batch(0), batch(1)],
                "delete" => vec![batch(0)],
                "add" | "drop" => vec![CommittedItem::Column(subject.into())],
                _ => Vec::new(),
            };
            if status != "failed" {
                let is_present = (status == "done").then_some(matches!(kind, "append" | "add"));
                self.expected.extend(items.into_iter().map(|item| (item, is_present)));
            }
            match status {
                "done" => *self.success_counts.entry(kind.into()).or_default() += 1,
                "" => {}
                _ => self.errors.push((kind.into(), detail.into())),
            }
            if (kind, status) == ("add", "done") {
                let previous_name = self.column_names_by_id.insert(detail.parse().unwrap(), subject.into());
                assert_eq!(previous_name, None, "field ID {detail} was also assigned to {subject}");
            }
        }
    }

    /// Checks the batches that a scan returned against this log. Batches of other writers may be present too.
    pub(super) fn check_batches(&self, actual: &[i64]) {
        for (item, expected) in &self.expected {
            if let (CommittedItem::Batch(batch), Some(expected)) = (item, expected) {
                assert_eq!(actual.contains(batch), *expected, "whether batch {batch} is present");
            }
        }
        // Only the second batch of an append is ever deleted, so a second batch implies the first.
        let partial_append = actual.iter().find(|batch| *batch % 2 == 1 && !actual.contains(&(*batch - 1)));
        assert_eq!(partial_append, None, "an append is only partly visible");
    }

    /// Verifies the table while no writer is running. An unknown outcome is resolved to the observed state, which
    /// later calls must observe too.
    pub(crate) async fn verify_table(&mut self, table: &Table) {
        assert_table_is_valid(table).await;
        let metadata = table.metadata();
        let batches = read_batch_numbers(table, At::Current).await.unwrap();
        self.check_batches(&batches);
        let added = metadata.current_schema().fields()[3..]
            .iter()
            .map(|field| CommittedItem::Column(field.name.clone()));
        let mut actual: BTreeSet<_> = batches.into_iter().map(CommittedItem::Batch).chain(added).collect();
        for (item, expected) in &mut self.expected {
            let is_present = actual.remove(item);
            assert_eq!(*expected.get_or_insert(is_present), is_present, "whether {item:?} is present");
        }
        assert_eq!(actual, BTreeSet::new(), "the table has items that no writer committed");

        for field in metadata.schemas().iter().flat_map(|schema| schema.fields()) {
            let name = self.column_names_by_id.entry(field.id).or_insert_with(|| field.name.clone());
            assert_eq!(*name, field.name, "field ID {} was assigned twice", field.id);
        }
        if metadata.format_version() >= FormatVersion::V3 {
            let row_ids = read_long_column(table, At::Current, "_row_id").await.unwrap();
            let distinct_count = row_ids.iter().collect::<BTreeSet<_>>().len();
            assert_eq!(distinct_count, row_ids.len(), "a row ID was assigned twice");
        }
    }
}
