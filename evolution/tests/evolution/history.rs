//! Diff, history and blame. Version N of a test's metadata is written at second N.

use std::collections::HashMap;

use firn_evolution::{TimeRange, Version, blame, diff, history, log_entries_to_read};
use firn_spec::Update;

use crate::support::{Table, to_strings};

fn diff_after(before: &str, clauses: &str) -> Vec<String> {
    let mut table = Table::v3(before);
    table.alter(clauses);
    to_strings(diff(&table.metadata, &table.metadata.schemas()[0], table.metadata.current_schema()))
}

fn summarize_versions(versions: &[Version]) -> Vec<(i32, TimeRange, Vec<i64>)> {
    versions.iter().map(|version| (version.schema.id(), version.when, version.snapshots.clone())).collect()
}

#[test]
fn diff_distinguishes_a_rename_from_a_drop_and_add() {
    assert_eq!(
        diff_after("(a INT, b INT)", "RENAME a TO c, DROP b, ADD b INT"),
        ["drop b int", "rename a to c", "add b int"]
    );
}

#[test]
fn only_what_changed_itself_is_listed() {
    let before = "(a INT, b INT, c INT DEFAULT 1, s STRUCT<x: INT, y: INT>)";
    assert_eq!(diff_after(before, "ALTER a LAST"), ["move a after s"]);
    assert_eq!(diff_after(before, "RENAME s TO t, ALTER t.y FIRST"), ["rename s to t", "move t.y first"]);
    assert_eq!(
        diff_after(before, "ALTER c TYPE BIGINT, DROP s"),
        ["drop s struct<x: int, y: int>", "change the type of c from int to long"]
    );
}

/// Schemas 0, 1, 2, then 0 again and 3, with no snapshot between 1 and 2.
fn create_table_with_reused_schema() -> Table {
    let mut table = Table::new("(a INT)");
    table.write();
    table.alter("ADD b INT");
    table.alter("RENAME b TO c");
    table.alter("DROP c");
    table.write();
    table.write();
    table.alter("RESTORE c AS d");
    table
}

#[test]
fn metadata_log_dates_each_version_and_distinguishes_schema_reuse() {
    let table = create_table_with_reused_schema();
    let entries_to_read =
        to_strings(log_entries_to_read(&table.metadata).iter().map(|entry| &entry.metadata_file));
    assert_eq!(entries_to_read.len(), 6, "a commit between two others of its kind need not be read");
    let logged = entries_to_read
        .into_iter()
        .map(|file| (table.logged[&file], file))
        .map(|(id, file)| (file, id))
        .collect();
    let versions = history(&table.metadata, &logged);
    let expected =
        [(0, 1, vec![100]), (1, 3, vec![]), (2, 4, vec![]), (0, 5, vec![101, 102]), (3, 8, vec![])];
    assert_eq!(
        summarize_versions(&versions),
        expected.map(|(id, second, snapshots)| (id, TimeRange::At(second * 1000), snapshots))
    );
    assert_eq!(to_strings(&versions[4].differences), ["restore d int"]);
}

#[test]
fn without_the_log_snapshots_bound_the_times_and_no_schema_is_left_out() {
    let mut table = Table::new("(a INT)");
    table.write();
    table.alter("ADD b INT");
    table.alter("ADD c INT");
    table.write();
    table.alter("ADD d INT");
    table.alter("DROP d");
    table.edit(|json| json["metadata-log"] = serde_json::json!([]));
    let early = TimeRange::Between(Some(2000), 5000);
    let late = TimeRange::Between(Some(5000), 7000);
    assert_eq!(
        summarize_versions(&history(&table.metadata, &HashMap::new())),
        [
            (0, TimeRange::Between(None, 2000), vec![100]),
            (1, early, vec![]),
            (2, early, vec![101]),
            (3, late, vec![]),
            (2, late, vec![])
        ]
    );
}

#[test]
fn schemas_that_one_commit_added_share_its_time() {
    let mut table = Table::new("(a INT)");
    let (mut commit, _) = table.evolve("ADD b INT, ADD c INT").discharge(&[]).unwrap();
    let schema = table.evolve("ADD b INT").metadata().current_schema().as_ref().clone();
    commit.updates.insert(0, Update::AddSchema { schema });
    table.commit(&commit);
    let times: Vec<_> = history(&table.metadata, &table.logged).iter().map(|version| version.when).collect();
    assert_eq!(times, [1000, 2000, 2000].map(TimeRange::At));
}

#[test]
fn blame_follows_each_field_through_names_types_drops_and_restores() {
    let mut table = Table::new("(a INT, xs ARRAY<STRUCT<y: INT>>)");
    table.alter("RENAME a TO b, RENAME xs TO zs");
    table.alter("ALTER b TYPE BIGINT, ADD a STRING");
    table.alter("DROP zs");
    let histories = blame(&history(&table.metadata, &table.logged));
    let summary: Vec<_> = histories
        .iter()
        .map(|field_history| {
            (field_history.field_id, field_history.column.to_string(), field_history.dropped)
        })
        .collect();
    let expected = [
        (1, "b", false),
        (5, "a", false),
        (2, "zs", true),
        (3, "zs.element", true),
        (4, "zs.element.y", true),
    ];
    assert_eq!(summary, expected.map(|(id, name, dropped)| (id, name.to_string(), dropped)));
    assert_eq!(
        (&histories[0].former_names[..], &histories[0].former_types[..]),
        (&["a".to_string()][..], &["int".to_string()][..])
    );
    let named = |path: &[&str]| -> Vec<_> {
        histories
            .iter()
            .filter(|field_history| field_history.matches_name(&firn_spec::ColumnPath::new(path.to_vec())))
            .map(|field_history| field_history.field_id)
            .collect()
    };
    assert_eq!((named(&["A"]), named(&["xs", "y"]), named(&["y"])), (vec![1, 5], vec![4], vec![]));
}
