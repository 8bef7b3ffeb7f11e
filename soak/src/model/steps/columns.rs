//! Steps that add, drop, rename, promote and reorder fields at any depth.

use super::ModelStep;
use crate::model::generator::Generator;
use crate::model::partition::Transform;
use crate::model::schema::{FieldPath, FieldType, ModelField, ROW_KEY, is_same_name, quote_identifier};
use crate::model::table::Model;
use crate::model::value::{Float, Value};

/// Generates a clause and applies it to the model. The last parameter is a copy of the schema before the clause.
type ClauseGenerator = fn(&mut Generator, &mut Model, &ModelField) -> Option<AlterClause>;

struct AlterClause {
    name: &'static str,
    sql: String,
    expected_error: Option<&'static str>,
}

/// Generates an `ALTER TABLE` with up to three clauses, each of which applies to the result of the previous one.
pub(super) fn alter_columns(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let before = model.schema.clone();
    let add_or_drop: ClauseGenerator =
        if before.paths().len() < 6 + generator.index_below(8) { add_column } else { drop_column };
    let clauses = [
        add_column,
        add_or_drop,
        add_or_drop,
        drop_column,
        rename_column,
        promote_type,
        promote_type,
        promote_type,
        move_column,
        toggle_required,
        set_default,
    ];
    let mut changes: Vec<AlterClause> = Vec::new();
    for _ in 0..generator.choose(&[1, 1, 1, 2, 3]) {
        if changes.last().is_none_or(|last| last.expected_error.is_none()) {
            let schema = model.schema.clone();
            changes.extend(generator.choose(&clauses)(generator, model, &schema));
        }
    }
    let last = changes.last()?;
    let paths = model.schema.paths();
    let mut parents = paths.iter().map(FieldPath::field).filter(|field| !field.children.is_empty());
    if parents.any(|parent| parent.children.iter().all(|child| child.field_type == FieldType::Unknown)) {
        // A struct with only `unknown` fields has no Parquet column, so it could only be null.
        return None;
    }
    let was_date = |id| before.find(id).is_some_and(|old| matches!(old.field_type, FieldType::Date { .. }));
    let is_promoted = |id| {
        was_date(id)
            && model
                .schema
                .find(id)
                .is_some_and(|current| matches!(current.field_type, FieldType::Timestamp { .. }))
    };
    let changes_partition_values = model.past_partitioning.iter().any(|field| {
        is_promoted(field.source) && matches!(field.transform, Transform::Identity | Transform::Bucket(_))
    });
    let sql = changes.iter().map(|change| change.sql.as_str()).collect::<Vec<_>>().join(", ");
    let step = ModelStep { expected_error: last.expected_error, ..ModelStep::alter(last.name, &sql) };
    let needs_v3 = model.version < 3 && paths.iter().any(|path| is_promoted(path.field().id));
    Some(
        step.expect_error_if(needs_v3, "a date is promoted only in format version 3")
            .expect_error_if(changes_partition_values, "the promotion would change partition values"),
    )
}

fn choose_field<'a>(
    generator: &mut Generator,
    schema: &'a ModelField,
    is_eligible: fn(&FieldPath) -> bool,
) -> Option<FieldPath<'a>> {
    generator.choose_from(
        schema.paths().into_iter().filter(|path| path.field().id != ROW_KEY && is_eligible(path)),
    )
}

/// Returns null for NaN and the infinities, which a JSON default cannot represent, and for unordered types.
fn generate_default(generator: &mut Generator, field_type: FieldType) -> Value {
    match generator.generate_scalar(field_type) {
        Value::Float(Float(number)) if !number.is_finite() => Value::Null,
        _ if !field_type.is_ordered() => Value::Null,
        value => value,
    }
}

/// Chooses an insertion index in `siblings`. Returns it with its `FIRST` or `AFTER` clause.
fn choose_position(generator: &mut Generator, siblings: &[ModelField]) -> (usize, String) {
    match generator.index_below(siblings.len() + 1) {
        0 => (0, "FIRST".into()),
        index => (index, format!("AFTER {}", quote_identifier(&siblings[index - 1].name))),
    }
}

fn add_column(generator: &mut Generator, model: &mut Model, schema: &ModelField) -> Option<AlterClause> {
    let parent = choose_field(generator, schema, |path| path.field().field_type == FieldType::Struct)
        .filter(|_| generator.one_in(2));
    let parent = parent.unwrap_or_default();
    let name = generator.generate_name();
    let is_v3 = model.version == 3 || generator.one_in(20);
    let mut field = generator.generate_field(name, is_v3, 2usize.saturating_sub(parent.0.len() / 2));
    if is_v3 && generator.one_in(2) {
        field.initial_default = generate_default(generator, field.field_type);
        field.write_default = field.initial_default.clone();
    }
    field.required = generator.one_in(if field.has_default() { 3 } else { 20 });
    let siblings = &mut model.schema.descendant_mut(&parent.ids()).children;
    let (index, position_sql) = choose_position(generator, siblings);
    let sql = format!("ADD COLUMN {} {} {position_sql}", parent.child_sql(name), field.definition_sql());
    let expected_error = if siblings.iter().any(|other| is_same_name(&other.name, name)) {
        Some("the name is already in use")
    } else if field.required && !field.has_default() {
        Some("a new required field needs a default")
    } else {
        None
    };
    siblings.insert(index, field);
    Some(AlterClause { name: "add column", sql, expected_error })
}

fn drop_column(generator: &mut Generator, model: &mut Model, schema: &ModelField) -> Option<AlterClause> {
    let path = choose_field(generator, schema, |_| true)
        .filter(|path| path.is_struct_member() || generator.one_in(8))?;
    let expected_error =
        (!path.is_struct_member()).then_some("a list element, map key or map value cannot be dropped");
    if expected_error.is_none() {
        let (siblings, index) = model.schema.siblings_mut(&path.ids());
        siblings.remove(index);
    }
    Some(AlterClause { name: "drop column", sql: format!("DROP COLUMN {}", path.sql()), expected_error })
}

fn rename_column(generator: &mut Generator, model: &mut Model, schema: &ModelField) -> Option<AlterClause> {
    let path = choose_field(generator, schema, |path| path.is_struct_member())?;
    let name = generator.generate_name();
    let (siblings, index) = model.schema.siblings_mut(&path.ids());
    siblings[index].name = name.into();
    let expected_error = (siblings.iter().filter(|field| is_same_name(&field.name, name)).count() > 1)
        .then_some("the name is already in use");
    Some(AlterClause {
        name: "rename",
        sql: format!("RENAME COLUMN {} TO {}", path.sql(), quote_identifier(name)),
        expected_error,
    })
}

fn move_column(generator: &mut Generator, model: &mut Model, schema: &ModelField) -> Option<AlterClause> {
    let path = generator.choose_from(schema.paths().into_iter().filter(FieldPath::is_struct_member))?;
    let (siblings, index) = model.schema.siblings_mut(&path.ids());
    let field = siblings.remove(index);
    let (index, position_sql) = choose_position(generator, siblings);
    siblings.insert(index, field);
    Some(AlterClause {
        name: "reorder",
        sql: format!("ALTER COLUMN {} {position_sql}", path.sql()),
        expected_error: None,
    })
}

fn promote_type(generator: &mut Generator, model: &mut Model, schema: &ModelField) -> Option<AlterClause> {
    let is_promotable = |path: &FieldPath| {
        matches!(
            path.field().field_type,
            FieldType::Int
                | FieldType::Float
                | FieldType::Decimal { .. }
                | FieldType::Date { .. }
                | FieldType::Unknown
        )
    };
    let path = choose_field(generator, schema, is_promotable)
        .or_else(|| choose_field(generator, schema, |path| !path.field().field_type.is_nested()))?;
    let old = path.field();
    let mut new = path.field().clone();
    new.field_type = match old.field_type {
        FieldType::Unknown => {
            let generated = generator.generate_field("", true, 1);
            new.children = generated.children;
            generated.field_type
        }
        _ if generator.one_in(10) => generator.generate_primitive_type(false),
        FieldType::Int => FieldType::Long,
        FieldType::Float => FieldType::Double,
        FieldType::Decimal { precision, scale } => {
            FieldType::Decimal { precision: (precision + generator.choose(&[1, 9, 20])).min(38), scale }
        }
        FieldType::Date { .. } => FieldType::Timestamp { has_zone: false, nanos: generator.one_in(2) },
        _ => return None,
    };
    if new.type_sql() == old.type_sql() {
        return None;
    }
    let overflows_nanos =
        |value: &Value| matches!(value, Value::Instant(nanos) if i64::try_from(*nanos).is_err());
    let may_overflow = (old.field_type, new.field_type)
        == (FieldType::Date { fits_nanos: false }, FieldType::Timestamp { has_zone: false, nanos: true });
    let expected_error = if path.is_map_key() || !old.field_type.can_promote_to(new.field_type) {
        Some("the type change is not a valid promotion")
    } else if may_overflow {
        // Skip the step unless a live date overflows: whether a deleted date blocks the promotion depends on the files.
        if !model.any_value_matches(|field, value| field.id == old.id && overflows_nanos(value)) {
            return None;
        }
        Some("a date is out of range")
    } else {
        None
    };
    let sql = format!("ALTER COLUMN {} TYPE {}", path.sql(), new.type_sql());
    *model.schema.descendant_mut(&path.ids()) = new;
    Some(AlterClause { name: "widen", sql, expected_error })
}

fn toggle_required(generator: &mut Generator, model: &mut Model, schema: &ModelField) -> Option<AlterClause> {
    let path = choose_field(generator, schema, |path| !path.is_map_key())?;
    let required = !path.field().required;
    model.schema.descendant_mut(&path.ids()).required = required;
    let sql = format!("ALTER COLUMN {} {} NOT NULL", path.sql(), if required { "SET" } else { "DROP" });
    Some(AlterClause { name: "nullability", sql, expected_error: None })
}

fn set_default(generator: &mut Generator, model: &mut Model, schema: &ModelField) -> Option<AlterClause> {
    let path = choose_field(generator, schema, |path| {
        path.is_struct_member() && path.field().field_type.is_ordered()
    })?;
    let default =
        if generator.one_in(4) { Value::Null } else { generate_default(generator, path.field().field_type) };
    let sql = match default {
        _ if model.version < 3 && !generator.one_in(8) => return None,
        Value::Null => format!("ALTER COLUMN {} DROP DEFAULT", path.sql()),
        _ => format!("ALTER COLUMN {} SET DEFAULT {}", path.sql(), default.sql(path.field())),
    };
    model.schema.descendant_mut(&path.ids()).write_default = default;
    Some(AlterClause { name: "default", sql, expected_error: None })
}
