//! Compares the schema and every snapshot of the table with the model, and records the IDs that Firn assigned.

use std::collections::BTreeSet;
use std::fmt::Debug;

use firn_catalog::Table;
use firn_reader::Scan;
use firn_spec::sql::parse_terms;
use firn_spec::{At, TableMetadata};

use super::schema::{FieldType, ModelField, ModelFieldId, ROW_KEY, join, quote_identifier};
use super::system_under_test::collect_batches;
use super::table::{Model, ModelSnapshot, TableContents};
use super::value::{Record, Value, project_record};
use super::{CheckResult, decode};

const METADATA_COLUMNS: [(ModelFieldId, &str, FieldType); 3] = [
    (ModelFieldId::MAX, "_file", FieldType::String),
    (ModelFieldId::MAX - 1, "_row_id", FieldType::Long),
    (ModelFieldId::MAX - 2, "_last_updated_sequence_number", FieldType::Long),
];

pub(super) fn check_equal<T: PartialEq + Debug>(description: &str, actual: T, expected: T) -> CheckResult {
    if actual == expected {
        Ok(())
    } else {
        Err(format!("{description}\n  Firn:  {actual:?}\n  model: {expected:?}").into())
    }
}

/// Compares rows, ignoring the order of `actual`. `expected` is sorted by row key.
pub(super) fn check_rows_equal(
    description: &str,
    mut actual: Vec<Record>,
    expected: &[Record],
) -> CheckResult {
    actual.sort_by_key(get_row_key);
    let keys = |rows: &[Record]| rows.iter().map(get_row_key).collect::<Vec<_>>();
    check_equal(&format!("the rows of {description}"), keys(&actual), keys(expected))?;
    let mut pairs = actual.iter().zip(expected).filter(|(actual, expected)| actual != expected);
    pairs.try_for_each(|(actual, expected)| check_equal(&format!("a row of {description}"), actual, expected))
}

fn get_row_key(row: &Record) -> Option<i64> {
    to_i64(&row[&ROW_KEY])
}

fn to_i64(value: &Value) -> Option<i64> {
    if let Value::Number(number) = value { Some(*number as i64) } else { None }
}

/// Checks the table against `model` and returns the number of snapshots. `writer_model` is the state that new files
/// were written for, if that is not the current state.
pub(super) async fn check_table(
    table: &Table,
    model: &mut Model,
    writer_model: Option<Model>,
) -> CheckResult<usize> {
    let metadata = table.metadata();
    check_schema(metadata, model)?;
    model.spec_id = metadata.default_spec().spec_id;
    let mut unchecked_snapshot_ids: BTreeSet<_> = model.snapshots.keys().copied().collect();
    for name in model.branches.keys().copied().collect::<Vec<_>>() {
        let contents = check_branch(table, model, writer_model.as_ref().unwrap_or(model), name).await?;
        model.branches.insert(name, contents);
        let head = metadata.snapshot_of_ref(name).map(|head| head.snapshot_id);
        unchecked_snapshot_ids.extend(record_new_snapshots(metadata, model, name, head)?);
        // Reading the branch also checked its head snapshot, if that snapshot has the current schema.
        if let Some(head) =
            head.filter(|head| model.snapshots[head].schema_id == metadata.current_schema().id())
        {
            unchecked_snapshot_ids.remove(&head);
        }
    }
    let snapshot_ids: BTreeSet<_> =
        metadata.snapshots().iter().map(|snapshot| snapshot.snapshot_id).collect();
    check_equal("the snapshots", &snapshot_ids, &model.snapshots.keys().copied().collect())?;
    for id in unchecked_snapshot_ids {
        let snapshot = &model.snapshots[&id];
        let actual = collect_batches(Scan::new(table.stored()).at(At::Snapshot(id))).await?;
        let schema = &model.schemas[&snapshot.schema_id];
        let actual = decode::decode_batches(&schema.children, &actual)?;
        check_rows_equal(&format!("snapshot {id}"), actual, &snapshot.contents.read_rows(schema))?;
    }
    model.is_purging = false;
    Ok(snapshot_ids.len())
}

fn check_schema(metadata: &TableMetadata, model: &mut Model) -> CheckResult {
    let actual = metadata.current_schema();
    let before = model.schema.clone();
    check_equal("the number of fields", actual.walk().count(), before.paths().len())?;
    for (actual_field, path) in actual.walk().zip(before.paths()) {
        let field = model.schema.descendant_mut(&path.ids());
        field.required |= model.previously_required.remove(&field.id) && actual_field.required;
        let id = *model.field_ids.entry(field.id).or_insert(actual_field.id);
        let description = format!("the ID, name and NOT NULL of {}", path.sql());
        check_equal(
            &description,
            (actual_field.id, &actual_field.name, actual_field.required),
            (id, &field.name, field.required),
        )?;
    }
    let ids: BTreeSet<_> = model.field_ids.values().collect();
    check_equal("the number of field IDs", ids.len(), model.field_ids.len())?;
    check_equal("the violated invariant", model.find_violation(), None)?;
    let recorded_schema = model.schemas.entry(actual.id()).or_insert_with(|| model.schema.clone());
    check_equal(&format!("schema {}", actual.id()), &*recorded_schema, &model.schema)
}

/// Checks the rows and row lineage of a branch under the current schema. Returns its contents with each row's file
/// and partition updated.
async fn check_branch(
    table: &Table,
    model: &Model,
    writer_model: &Model,
    name: &str,
) -> CheckResult<TableContents> {
    let metadata_fields =
        METADATA_COLUMNS.map(|(id, name, field_type)| ModelField::new(id, name, field_type));
    let fields = [&model.schema.children[..], &metadata_fields].concat();
    let terms = parse_terms(&join(fields.iter().map(|field| quote_identifier(&field.name)), ", "))?;
    let actual = collect_batches(Scan::new(table.stored()).at(At::Ref(name.into())).select(terms)).await?;
    let mut actual = decode::decode_batches(&fields, &actual)?;
    actual.sort_by_key(get_row_key);
    let metadata_values: Vec<_> =
        actual.iter_mut().map(|row| METADATA_COLUMNS.map(|(id, ..)| row.remove(&id).unwrap())).collect();
    let mut contents = model.branches[name].clone();
    check_rows_equal(name, actual, &contents.read_rows(&model.schema))?;

    let metadata = table.metadata();
    let mut row_ids = BTreeSet::new();
    let sequence_number = metadata.snapshot_of_ref(name).map(|head| head.sequence_number);
    let rewrite_schema = writer_model.build_rewrite_schema();
    for ((id, row), [file, row_id, last_updated]) in contents.rows.iter_mut().zip(metadata_values) {
        let Value::Text(file) = file else { return Err(format!("row {id} has no _file").into()) };
        let row_id = to_i64(&row_id);
        let last_updated = to_i64(&last_updated);
        if model.version == 3 && row.file.is_none() {
            check_equal(&format!("whether row {id} has a _row_id"), row_id.is_some(), true)?;
            row.last_updated = sequence_number;
        }
        let expected = (row.row_id.or(row_id), row.last_updated.or(last_updated));
        check_equal(&format!("the lineage of row {id} of {name}"), (row_id, last_updated), expected)?;
        check_equal(
            &format!("whether row {id} shares its _row_id"),
            row_id.is_some_and(|id| !row_ids.insert(id)),
            false,
        )?;
        (row.row_id, row.last_updated) = expected;
        if row.file.as_ref() != Some(&file) {
            row.stored = project_record(&rewrite_schema.children, &row.stored);
            row.spec_id = writer_model.spec_id;
            row.partition = writer_model.compute_partition(&row.stored);
            row.file = Some(file);
        }
    }
    Ok(contents)
}

/// Records the snapshots that the step added to a branch, and returns their IDs. Each must contain the branch's
/// current rows.
fn record_new_snapshots(
    metadata: &TableMetadata,
    model: &mut Model,
    name: &str,
    head: Option<i64>,
) -> CheckResult<Vec<i64>> {
    let mut id = head;
    let mut added = Vec::new();
    while let Some(snapshot_id) = id.filter(|id| !model.snapshots.contains_key(id)) {
        let parent = metadata.snapshot(snapshot_id).ok_or("a new snapshot has no parent")?.parent_snapshot_id;
        let contents = TableContents { snapshot_id: id, ..model.branches[name].clone() };
        model.snapshots.insert(
            snapshot_id,
            ModelSnapshot { parent, schema_id: metadata.current_schema().id(), contents },
        );
        added.push(snapshot_id);
        id = parent;
    }
    let before = std::mem::replace(&mut model.branch_mut(name).snapshot_id, head);
    check_equal(&format!("the parent of the new snapshots of {name}"), id, before)?;
    Ok(added)
}
