//! Generators of random tables and changes, many of which are invalid.

use fastrand::Rng;
use firn_evolution::{Change, Position, evolve};
use firn_spec::{ColumnPath, Field, Literal, Schema, TableDefinition, TableMetadata, Type, Value};

/// A small set, so that names are often reused, swapped and restored.
const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "order", "x y", "drop"];

pub(crate) fn table(rng: &mut Rng) -> TableMetadata {
    let mut definition = TableDefinition::new(Schema::new(fields(rng, 0)));
    definition.properties.insert("format-version".into(), "3".into());
    TableMetadata::create("/t", &definition).unwrap()
}

/// Returns `table` after `tries` random changes, skipping the invalid ones.
pub(crate) fn evolved(rng: &mut Rng, table: &TableMetadata, tries: usize) -> TableMetadata {
    (0..tries).fold(table.clone(), |table, _| match evolve(&table, &[change(rng, &table)]) {
        Ok(evolution) => evolution.metadata().clone(),
        Err(_) => table,
    })
}

fn name(rng: &mut Rng) -> &'static str {
    NAMES[rng.usize(..NAMES.len())]
}

fn fields(rng: &mut Rng, depth: usize) -> Vec<Field> {
    let mut names = NAMES;
    rng.shuffle(&mut names);
    names[..rng.usize(1..5)].iter().map(|name| field(rng, name, depth)).collect()
}

fn field(rng: &mut Rng, name: &str, depth: usize) -> Field {
    let ty = ty(rng, depth);
    let default = (ty == Type::Int && rng.bool()).then(|| Value::Int(rng.i32(..)));
    Field {
        required: ty != Type::Unknown && rng.u8(..4) == 0,
        doc: (rng.u8(..4) == 0).then(|| "it's".into()),
        initial_default: default.clone(),
        write_default: default,
        ..Field::optional(0, name, ty)
    }
}

fn ty(rng: &mut Rng, depth: usize) -> Type {
    match rng.u8(if depth < 3 { 0..12 } else { 4..12 }) {
        0 | 1 => Type::Struct(fields(rng, depth + 1)),
        2 => Type::list(0, ty(rng, depth + 1)),
        3 => Type::map(0, Type::String, 0, ty(rng, depth + 1)),
        4..7 => Type::Int,
        7 => Type::Float,
        8 => Type::Date,
        9 => Type::Unknown,
        _ => Type::Decimal { precision: 9, scale: 2 },
    }
}

fn change(rng: &mut Rng, table: &TableMetadata) -> Change {
    let schema = table.current_schema();
    let chosen = rng.choice(schema.walk().collect::<Vec<_>>()).unwrap();
    let column = schema.path_of(chosen.id).unwrap();
    let parent: ColumnPath = column.parent().unwrap_or_default();
    let position =
        rng.choice([Position::First, Position::Last, Position::After(column.name().into())]).unwrap();
    match rng.u8(..15) {
        0..3 => {
            let name = name(rng);
            Change::AddColumn { parent, field: field(rng, name, 1), position, if_not_exists: false }
        }
        3 | 4 => Change::drop_column(column),
        5..8 => Change::rename_column(column, name(rng)),
        8 => Change::MoveColumn { column: parent.child(name(rng)), position },
        9 => Change::set_type(
            column,
            match chosen.ty {
                Type::Int => Type::Long,
                Type::Float => Type::Double,
                Type::Date => Type::TimestampNs,
                Type::Unknown => ty(rng, 1),
                _ => Type::Decimal { precision: rng.u8(9..20), scale: 2 },
            },
        ),
        10 => Change::SetRequired { column, required: !chosen.required },
        11 if rng.bool() => Change::SetComment { column, comment: rng.bool().then(|| name(rng).into()) },
        11 => Change::SetDefault {
            column,
            default: if rng.bool() { rng.i32(0..9).into() } else { Literal::Null },
        },
        12 => Change::RestoreColumn {
            column: parent.child(name(rng)),
            field_id: None,
            new_name: rng.bool().then(|| name(rng).into()),
        },
        13 => Change::RevertSchema { schema_id: rng.i32(0..table.schemas().len() as i32) },
        _ => Change::SetIdentifierFields(rng.bool().then_some(column).into_iter().collect()),
    }
}
