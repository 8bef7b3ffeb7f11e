//! Builds Arrow arrays from individual values.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryViewArray, BooleanArray, FixedSizeBinaryArray, ListArray,
    MapArray, PrimitiveArray, RecordBatch, StringViewArray, StructArray, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::interleave;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
    Schema as ArrowSchema, Time64MicrosecondType, TimeUnit, TimestampMicrosecondType,
    TimestampNanosecondType,
};
use arrow::error::ArrowError;
use firn_spec::arrow::{type_to_arrow, value_field};
use firn_spec::{Field, Type, Value};

type Result<T> = std::result::Result<T, ArrowError>;

/// One value that already has the type of its column.
#[derive(Debug, Clone)]
pub(crate) enum Cell {
    Null,
    /// A primitive value.
    Leaf(Value),
    /// A struct's fields in order, a list's elements, or a map's alternating keys and values.
    Nested(Vec<Cell>),
    /// The index of a single-row array in the `computed` argument of [`build_array`].
    Computed(usize),
}

impl Cell {
    /// Converts `value` of type `ty`. A struct field that `value` omits takes its write default.
    pub(crate) fn from_value(value: Option<Value>, ty: &Type) -> Self {
        match (value, ty) {
            (None, _) => Self::Null,
            (Some(Value::Struct(entries)), Type::Struct(fields)) => {
                let cell = |field: &Field| {
                    let entries = entries.iter().find(|(id, _)| *id == field.id);
                    Self::from_value(
                        entries.map_or(&field.write_default, |(_, value)| value).clone(),
                        &field.ty,
                    )
                };
                Self::Nested(fields.iter().map(cell).collect())
            }
            (Some(Value::List(items)), Type::List(element)) => {
                Self::Nested(items.into_iter().map(|item| Self::from_value(item, &element.ty)).collect())
            }
            (Some(Value::Map(entries)), Type::Map(pair)) => {
                let entry = |(key, value)| {
                    [Self::from_value(Some(key), &pair[0].ty), Self::from_value(value, &pair[1].ty)]
                };
                Self::Nested(entries.into_iter().flat_map(entry).collect())
            }
            (Some(leaf), _) => Self::Leaf(leaf),
        }
    }

    fn leaf(&self) -> Option<&Value> {
        if let Self::Leaf(value) = self { Some(value) } else { None }
    }
}

macro_rules! cell_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Cell {
            fn from(value: $source) -> Self {
                Self::Leaf(Value::$variant(value.into()))
            }
        }
    )*};
}

cell_from!(bool => Boolean, i32 => Int, i64 => Long, String => String, &str => String, Vec<u8> => Bytes);

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Builds a batch from `rows`, each of which has one cell per column.
pub(crate) fn build_batch(
    columns: &[Field],
    rows: Vec<Vec<Cell>>,
    computed: &[ArrayRef],
) -> Result<RecordBatch> {
    let fields: Vec<_> = columns.iter().map(|column| value_field(&column.name, &column.ty)).collect();
    RecordBatch::try_new(
        Arc::new(ArrowSchema::new(fields)),
        build_arrays(columns, rows.into_iter().flatten(), computed)?,
    )
}

/// Builds one array per field from `cells` in row-major order.
fn build_arrays(
    fields: &[Field],
    cells: impl Iterator<Item = Cell>,
    computed: &[ArrayRef],
) -> Result<Vec<ArrayRef>> {
    let mut columns = vec![Vec::new(); fields.len()];
    cells.zip((0..fields.len()).cycle()).for_each(|(cell, index)| columns[index].push(cell));
    columns.into_iter().zip(fields).map(|(cells, field)| build_array(cells, &field.ty, computed)).collect()
}

pub(crate) fn build_array(cells: Vec<Cell>, ty: &Type, computed: &[ArrayRef]) -> Result<ArrayRef> {
    if !cells.iter().any(|cell| matches!(cell, Cell::Computed(_))) {
        return if ty.is_nested() {
            build_nested_array(cells, ty, computed)
        } else {
            build_primitive_array(&cells, &type_to_arrow(ty))
        };
    }
    // Source 0 is the array of all literal cells, and each computed cell is one further source.
    let mut sources = Vec::<&dyn Array>::new();
    let mut literals = Vec::new();
    let mut indices = Vec::new();
    for cell in cells {
        if let Cell::Computed(index) = cell {
            sources.push(&computed[index]);
            indices.push((sources.len(), 0));
        } else {
            indices.push((0, literals.len()));
            literals.push(cell);
        }
    }
    let literals = build_array(literals, ty, computed)?;
    sources.insert(0, &literals);
    interleave(&sources, &indices)
}

fn build_nested_array(cells: Vec<Cell>, ty: &Type, computed: &[ArrayRef]) -> Result<ArrayRef> {
    let rows = cells.len();
    let fields = ty.children();
    let nulls = Some(cells.iter().map(|cell| matches!(cell, Cell::Nested(_))).collect::<NullBuffer>());
    let null_child_count = if matches!(ty, Type::Struct(_)) { fields.len() } else { 0 };
    let members =
        |cell| if let Cell::Nested(members) = cell { members } else { vec![Cell::Null; null_child_count] };
    let members: Vec<_> = cells.into_iter().map(members).collect();
    let offsets =
        OffsetBuffer::from_lengths(members.iter().map(|members| members.len() / fields.len().max(1)));
    let mut children = build_arrays(fields, members.into_iter().flatten(), computed)?;
    Ok(match type_to_arrow(ty) {
        DataType::List(element) => Arc::new(ListArray::try_new(element, offsets, children.remove(0), nulls)?),
        DataType::Map(ref entry, sorted) if let DataType::Struct(pair) = entry.data_type() => {
            let entries = StructArray::try_new(pair.clone(), children, None)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, sorted)?)
        }
        DataType::Struct(fields) => {
            Arc::new(StructArray::try_new_with_length(fields, children, nulls, rows)?)
        }
        other => new_null_array(&other, rows),
    })
}

fn build_primitive_array(cells: &[Cell], data_type: &DataType) -> Result<ArrayRef> {
    fn build_integer_array<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        cells: &[Cell],
        data_type: &DataType,
    ) -> ArrayRef {
        let values = cells.iter().map(|cell| cell.leaf()?.as_integer()?.try_into().ok());
        Arc::new(values.collect::<PrimitiveArray<T>>().with_data_type(data_type.clone()))
    }
    let values = cells.iter().map(Cell::leaf);
    Ok(match data_type {
        DataType::Boolean => {
            Arc::new(values.map(|v| Some(*v? == Value::Boolean(true))).collect::<BooleanArray>())
        }
        DataType::Int32 => build_integer_array::<Int32Type>(cells, data_type),
        DataType::Int64 => build_integer_array::<Int64Type>(cells, data_type),
        DataType::Date32 => build_integer_array::<Date32Type>(cells, data_type),
        DataType::Time64(_) => build_integer_array::<Time64MicrosecondType>(cells, data_type),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            build_integer_array::<TimestampNanosecondType>(cells, data_type)
        }
        DataType::Timestamp(..) => build_integer_array::<TimestampMicrosecondType>(cells, data_type),
        DataType::Decimal128(..) => build_integer_array::<Decimal128Type>(cells, data_type),
        DataType::Float32 => {
            Arc::new(values.map(|v| Some(v?.as_f64()? as f32)).collect::<PrimitiveArray<Float32Type>>())
        }
        DataType::Float64 => Arc::new(values.map(|v| v?.as_f64()).collect::<PrimitiveArray<Float64Type>>()),
        DataType::Utf8View => {
            Arc::new(values.map(|v| str::from_utf8(v?.as_bytes()?).ok()).collect::<StringViewArray>())
        }
        DataType::BinaryView => Arc::new(values.map(|v| v?.as_bytes()).collect::<BinaryViewArray>()),
        DataType::FixedSizeBinary(size) => Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(
            values.map(|v| v?.as_bytes()),
            *size,
        )?),
        other => new_null_array(other, cells.len()),
    })
}
