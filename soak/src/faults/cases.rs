//! The operations under test, each with the expected table state before and after it.

use firn_catalog::{Catalog, TableName};
use firn_spec::RefKind;

use crate::workload::{Operation, Outcome};

const INITIAL_STATE: &str = "3 columns, 4 snapshots, kept [2, 3, 4, 5], main [2, 3, 4, 5, 6]";

pub(super) struct OperationCase {
    pub(super) operation: Operation,
    pub(super) state_before: String,
    pub(super) state_after: String,
}

/// Creates a table with a tag, a delete, expirable snapshots and an orphan file.
pub(super) async fn prepare_table(catalog: &Catalog, name: &TableName, properties: &str) {
    use Operation::*;
    let create = Create(properties.into(), Some(2));
    for operation in [create, Append(4), SetRef(RefKind::Tag, "kept"), Append(6), Delete(7)] {
        operation.run(catalog, name, || ()).await.unwrap();
    }
    let table = catalog.load_table(name).await.unwrap();
    let orphan = format!("{}/data/orphan.parquet", table.metadata().location());
    table.storage().put(&orphan, "orphan".into()).await.unwrap();
}

/// Returns every case. The `Create` cases start without a table.
pub(super) fn list_all(properties: &str) -> Vec<OperationCase> {
    use Operation::*;
    let with_main = |main: &str| format!("3 columns, 5 snapshots, kept [2, 3, 4, 5], main [{main}]");
    let cases = [
        (Create(properties.into(), None), "3 columns, 0 snapshots".into()),
        (Create(properties.into(), Some(2)), "3 columns, 1 snapshots, main [2, 3]".into()),
        (Append(8), with_main("2, 3, 4, 5, 6, 8, 9")),
        (AppendLarge(8), with_main("2, 3, 4, 5, 6, 8, 9")),
        (Alter("ADD COLUMN extra INT".into()), INITIAL_STATE.replace("3 columns", "4 columns")),
        (
            Alter("DROP COLUMN note, ALTER COLUMN half SET NOT NULL".into()),
            INITIAL_STATE.replace("3 columns", "2 columns"),
        ),
        (Delete(3), with_main("2, 4, 5, 6")),
        (Delete(6), with_main("2, 3, 4, 5")),
        (Update(3, 30), with_main("2, 4, 5, 6, 30")),
        (Compact, with_main("2, 3, 4, 5, 6")),
        (Expire(1), INITIAL_STATE.replace("4 snapshots", "2 snapshots")),
        (Gc, INITIAL_STATE.into()),
        (SetRef(RefKind::Tag, "now"), format!("{INITIAL_STATE}, now [2, 3, 4, 5, 6]")),
        (SetRef(RefKind::Branch, "side"), format!("{INITIAL_STATE}, side [2, 3, 4, 5, 6]")),
        (DropTag("kept"), INITIAL_STATE.replace(" kept [2, 3, 4, 5],", "")),
        (RollBackTo("kept"), INITIAL_STATE.replace(", 6]", "]")),
        (Drop, "no table".into()),
    ];
    let case = |(operation, state_after)| {
        let state_before = if matches!(operation, Create(..)) { "no table" } else { INITIAL_STATE };
        OperationCase { operation, state_before: state_before.into(), state_after }
    };
    cases.into_iter().map(case).collect()
}

impl OperationCase {
    pub(super) fn table_name(&self) -> TableName {
        TableName::new(["default"], if matches!(self.operation, Operation::Create(..)) { "new" } else { "t" })
    }

    /// Whether another writer can commit during the operation. That writer needs the table to exist, and a rollback
    /// would discard its rows by design.
    pub(super) fn allows_concurrent_writer(&self) -> bool {
        !matches!(self.operation, Operation::Create(..) | Operation::Drop | Operation::RollBackTo(_))
    }

    /// Asserts that `actual`, from [`crate::workload::describe_table`], is consistent with the operation's outcome.
    pub(super) fn assert_table_state(&self, outcome: Outcome, actual: &str) {
        use Outcome::*;
        match outcome {
            Succeeded => assert_eq!(actual, self.state_after, "after success"),
            Failed => assert_eq!(actual, self.state_before, "after a definite failure"),
            Unknown => assert!(
                actual == self.state_before || actual == self.state_after,
                "expected the state before or after the operation, got: {actual}"
            ),
        }
    }
}
