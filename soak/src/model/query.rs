//! Checks one random filter through a scan and through SQL, with and without pruning.

use firn_catalog::Table;
use firn_reader::Scan;
use firn_spec::At;
use firn_spec::sql::{parse_filter, parse_terms};
use futures::TryStreamExt;

use super::compare::{check_equal, check_rows_equal};
use super::filter::Filter;
use super::generator::Generator;
use super::schema::{FieldType, ModelField, ModelFieldId, ROW_KEY};
use super::system_under_test::SystemUnderTest;
use super::table::{MAIN, Model, TAG};
use super::value::{Record, Value, get_value};
use super::{CheckResult, decode};

/// The model field ID of the column that is selected in addition to `id`.
const SELECTED_FIELD_ID: ModelFieldId = ModelFieldId::MAX;

/// Returns whether the scan pruned a manifest, file or row group. Each query is added to `log` before it runs.
pub(super) async fn check_random_filter(
    generator: &mut Generator,
    system: &SystemUnderTest,
    table: &Table,
    model: &Model,
    log: &mut Vec<String>,
) -> CheckResult<bool> {
    let (at, table_sql, schema, rows) = choose_snapshot(generator, model);
    let filter = Filter::generate(generator, schema, &rows);
    let path = generator.choose_from(
        schema.paths().into_iter().filter(|path| path.is_outside_collections() && path.field().id != ROW_KEY),
    );
    let key_field = schema.find(ROW_KEY).unwrap().clone();
    let build_row =
        |row: &Record, value| Record::from([(ROW_KEY, row[&ROW_KEY].clone()), (SELECTED_FIELD_ID, value)]);
    let matching_rows: Vec<_> = rows.iter().filter(|row| filter.matches(row)).collect();

    log.push(format!("-- scan {table_sql} --columns id --where: {}", filter.sql));
    let scan = Scan::new(table.stored()).at(at).select(parse_terms("id")?).filter(parse_filter(&filter.sql)?);
    let plan = scan.plan().await?;
    let actual = decode::decode_batches(
        std::slice::from_ref(&key_field),
        &plan.stream().try_collect::<Vec<_>>().await?,
    )?;
    let keys: Vec<_> =
        matching_rows.iter().map(|row| Record::from([(ROW_KEY, row[&ROW_KEY].clone())])).collect();
    check_rows_equal("the scan", actual, &keys)?;

    let mut query = async |sql: String, fields: &[ModelField]| {
        log.push(sql.clone());
        decode::decode_batches(fields, &system.execute_sql(&sql).await?)
    };
    match path.filter(|_| !generator.one_in(6)) {
        Some(path) => {
            let sql = format!("SELECT id, {} AS selected FROM {table_sql} WHERE {}", path.sql(), filter.sql);
            let selected =
                ModelField { id: SELECTED_FIELD_ID, name: "selected".into(), ..path.field().clone() };
            let expected: Vec<_> =
                matching_rows.iter().map(|row| build_row(row, get_value(row, &path.ids()).clone())).collect();
            check_rows_equal("the query", query(sql, &[key_field.clone(), selected]).await?, &expected)?;
        }
        None => {
            let sql = format!("SELECT count(*) AS id FROM {table_sql} WHERE {}", filter.sql);
            let count = query(sql, std::slice::from_ref(&key_field))
                .await?
                .pop()
                .and_then(|mut row| row.remove(&ROW_KEY));
            check_equal("the count", count, Some(Value::Number(matching_rows.len() as i128)))?;
        }
    }

    // A filter in the select list prunes nothing, and distinguishes unknown from false.
    let sql = format!("SELECT id, {} AS result FROM {table_sql}", filter.sql);
    let expected: Vec<_> = rows
        .iter()
        .map(|row| build_row(row, filter.evaluate(row).map_or(Value::Null, Value::Boolean)))
        .collect();
    let actual =
        query(sql, &[key_field, ModelField::new(SELECTED_FIELD_ID, "result", FieldType::Boolean)]).await?;
    check_rows_equal("the query", actual, &expected)?;

    let metrics = plan.metrics();
    Ok(metrics.manifests_skipped + metrics.files_skipped + metrics.row_groups_skipped > 0)
}

/// Chooses a branch, the tag or a snapshot. Returns its scan selector, SQL table reference, schema and rows.
fn choose_snapshot<'a>(
    generator: &mut Generator,
    model: &'a Model,
) -> (At, String, &'a ModelField, Vec<Record>) {
    if let Some((id, snapshot)) = generator.choose_from(&model.snapshots).filter(|_| generator.one_in(4)) {
        let (at, text) = if model.tag == Some(*id) {
            (At::Ref(TAG.into()), format!("'{TAG}'"))
        } else {
            (At::Snapshot(*id), id.to_string())
        };
        let schema = &model.schemas[&snapshot.schema_id];
        return (at, format!("t VERSION AS OF {text}"), schema, snapshot.contents.read_rows(schema));
    }
    let (name, contents) = generator.choose_from(&model.branches).unwrap();
    let (at, table_sql) = match *name {
        MAIN => (At::Current, "t".into()),
        _ => (At::Ref((*name).into()), format!("t VERSION AS OF '{name}'")),
    };
    (at, table_sql, &model.schema, contents.read_rows(&model.schema))
}
