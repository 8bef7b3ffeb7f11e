//! Steps that insert, delete and update rows.

use super::{EqualityDelete, ModelStep, StepAction, choose_branch};
use crate::model::filter::Filter;
use crate::model::generator::Generator;
use crate::model::schema::{FieldPath, FieldType, ModelField, ROW_KEY, join, quote_identifier};
use crate::model::table::{MAIN, Model, ModelRow};
use crate::model::value::{Record, Value, get_value, project_record};

pub(super) fn insert(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let (branch, table) = choose_branch(generator, model);
    let columns = model.schema.children.clone();
    let is_overwrite = generator.one_in(20);
    if is_overwrite {
        model.branch_mut(branch).rows.clear();
    }
    let mut tuples = Vec::new();
    for _ in 0..1 + generator.index_below(6) {
        model.last_row_key += 1;
        let key = model.last_row_key;
        let mut values = generator.generate_record(&columns);
        if generator.one_in(60) {
            values.insert(generator.choose(&columns).id, Value::Null);
        }
        values.insert(ROW_KEY, Value::Number(key.into()));
        let value_sql =
            |column: &ModelField| values.get(&column.id).map_or("DEFAULT".into(), |value| value.sql(column));
        tuples.push(format!("({})", join(columns.iter().map(value_sql), ", ")));
        model
            .branch_mut(branch)
            .rows
            .insert(key, ModelRow { stored: fill_write_defaults(&columns, &values), ..ModelRow::default() });
    }
    let verb = if is_overwrite { "OVERWRITE" } else { "INTO" };
    Some(ModelStep::sql("insert", format!("INSERT {verb} {table} VALUES {}", tuples.join(", "))))
}

/// Returns `values` with the write default of each omitted field.
fn fill_write_defaults(fields: &[ModelField], values: &Record) -> Record {
    let value = |field: &ModelField| {
        values.get(&field.id).map_or(field.write_default.clone(), |v| fill_nested_defaults(field, v))
    };
    fields.iter().map(|field| (field.id, value(field))).collect()
}

fn fill_nested_defaults(field: &ModelField, values: &Value) -> Value {
    match values {
        Value::Nested(records) => {
            Value::Nested(records.iter().map(|item| fill_write_defaults(&field.children, item)).collect())
        }
        _ => values.clone(),
    }
}

fn generate_filter(generator: &mut Generator, model: &Model, branch: &str) -> Filter {
    Filter::generate_selective(generator, &model.schema, &model.branches[branch].read_rows(&model.schema))
}

pub(super) fn delete(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let (branch, table) = choose_branch(generator, model);
    let filter = generate_filter(generator, model, branch);
    let columns = model.schema.children.clone();
    model.branch_mut(branch).rows.retain(|_, row| !filter.matches(&project_record(&columns, &row.stored)));
    // With a subquery, the query engine finds the matching rows instead of the reader.
    let condition = if generator.one_in(5) {
        format!("id IN (SELECT id FROM {table} WHERE {})", filter.sql)
    } else {
        filter.sql
    };
    Some(ModelStep::sql("delete", format!("DELETE FROM {table} WHERE {condition}")))
}

pub(super) fn update(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let (branch, table) = choose_branch(generator, model);
    let filter = generate_filter(generator, model, branch);
    let schema = model.schema.clone();
    let path = generator.choose_from(
        schema.paths().into_iter().filter(|path| path.is_outside_collections() && path.field().id != ROW_KEY),
    )?;
    let field = path.field();
    let literal = generator.generate_value(path.field());
    let has_same_type = |other: &&ModelField| {
        other.id != field.id && other.field_type == field.field_type && !field.field_type.is_nested()
    };
    let source = generator.choose_from(schema.children.iter().filter(has_same_type));
    for row in model.branch_mut(branch).rows.values_mut() {
        let mut record = project_record(&schema.children, &row.stored);
        if filter.matches(&record) {
            let value = source
                .map_or_else(|| fill_nested_defaults(field, &literal), |source| record[&source.id].clone());
            set_value(&mut record, &path.0, value);
            let stored = merge_dropped_fields(&schema.children, record, &row.stored);
            *row = ModelRow { stored, row_id: row.row_id, ..ModelRow::default() };
        }
    }
    let value = source.map_or_else(|| literal.sql(field), |source| quote_identifier(&source.name));
    Some(ModelStep::sql(
        "update",
        format!("UPDATE {table} SET {} = {value} WHERE {}", path.sql(), filter.sql),
    ))
}

/// Returns `new` with the dropped fields of `old`. The elements of a modified list or map lose their dropped fields.
fn merge_dropped_fields(fields: &[ModelField], mut new: Record, old: &Record) -> Record {
    let old_visible = project_record(fields, old);
    let mut merged = old.clone();
    for field in fields {
        let value = match (new.remove(&field.id).unwrap(), old.get(&field.id)) {
            (value, Some(_)) if value == old_visible[&field.id] => continue,
            (Value::Nested(mut new), Some(Value::Nested(old))) if field.field_type == FieldType::Struct => {
                Value::Nested(vec![merge_dropped_fields(&field.children, new.remove(0), &old[0])])
            }
            (value, _) => value,
        };
        merged.insert(field.id, value);
    }
    merged
}

/// Sets the field at `path`. A null ancestor struct becomes a struct of nulls.
fn set_value(record: &mut Record, path: &[&ModelField], value: Value) {
    let slot = record.get_mut(&path[0].id).unwrap();
    match slot {
        _ if path.len() == 1 => *slot = value,
        Value::Nested(inner) => set_value(&mut inner[0], &path[1..], value),
        _ => {
            *slot =
                Value::Nested(vec![path[0].children.iter().map(|child| (child.id, Value::Null)).collect()]);
            set_value(record, path, value);
        }
    }
}

pub(super) fn delete_by_equality(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    if model.version == 1 {
        return None;
    }
    let schema = model.schema.clone();
    let is_key = |field_type: FieldType| field_type.is_ordered() && !field_type.is_floating_point();
    let mut keys: Vec<FieldPath> = schema
        .paths()
        .into_iter()
        .filter(|path| path.is_outside_collections() && is_key(path.field().field_type))
        .collect();
    let count = generator.choose(&[1, 1, 2]);
    while keys.len() > count {
        keys.remove(generator.index_below(keys.len()));
    }
    let get_key_values = |row: &ModelRow| {
        let record = project_record(&schema.children, &row.stored);
        keys.iter().map(|key| get_value(&record, &key.ids()).clone()).collect::<Vec<_>>()
    };
    let main = model.branch_mut(MAIN);
    let before = main.rows.clone();
    let deleted_rows: Vec<_> = (0..2).map(|_| generator.choose_from(&before)).collect::<Option<_>>()?;
    let partition_row =
        Some(deleted_rows[0].1).filter(|row| !row.partition.is_empty() && !generator.one_in(4));
    let is_in_scope = |row: &ModelRow| {
        partition_row.is_none_or(|scope_row| {
            (scope_row.spec_id, &scope_row.partition) == (row.spec_id, &row.partition)
        })
    };
    main.rows.retain(|_, row| {
        !is_in_scope(row)
            || deleted_rows.iter().all(|(_, other)| get_key_values(other) != get_key_values(row))
    });
    main.equality_keys.extend(keys.iter().map(|key| key.field().id));

    let upserted_row = generator.one_in(2).then_some(deleted_rows[0]);
    if let Some((id, row)) = upserted_row {
        main.rows.insert(
            *id,
            ModelRow { stored: project_record(&schema.children, &row.stored), ..ModelRow::default() },
        );
    }
    let delete = EqualityDelete {
        keys: keys.iter().map(|key| key.field().id).collect(),
        deleted_row_keys: deleted_rows.iter().map(|(id, _)| **id).collect(),
        partition_file: partition_row.and_then(|row| row.file.clone()),
        upserted_row_keys: upserted_row.iter().map(|(id, _)| **id).collect(),
    };
    Some(ModelStep {
        name: "equality delete",
        action: StepAction::EqualityDelete(delete),
        expected_error: None,
    })
}
