//! DataFusion's `map_entries` panics on a map whose key or value has field metadata, such as a field ID, or whose
//! value is required.

use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, StructArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

/// A `map_entries` whose entries keep the fields of the map.
pub(crate) fn create_function() -> ScalarUDF {
    MapEntries(Signature::any(1, Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct MapEntries(Signature);

fn get_entry_fields(map_type: &DataType) -> Result<Fields> {
    if let DataType::Map(entry, _) = map_type
        && let DataType::Struct(pair) = entry.data_type()
    {
        return Ok(pair
            .iter()
            .zip(["key", "value"])
            .map(|(field, name)| field.as_ref().clone().with_name(name))
            .collect());
    }
    plan_err!("map_entries takes a map, not {map_type}")
}

fn create_element_field(entry_fields: Fields) -> FieldRef {
    Arc::new(Field::new_list_field(DataType::Struct(entry_fields), true))
}

impl ScalarUDFImpl for MapEntries {
    fn name(&self) -> &str {
        "map_entries"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(DataType::List(create_element_field(get_entry_fields(&operands[0])?)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let maps = call.args[0].to_array(call.number_rows)?;
        let fields = get_entry_fields(maps.data_type())?;
        let maps = maps.as_map();
        let entries = StructArray::try_new(fields.clone(), maps.entries().columns().to_vec(), None)?;
        let element = create_element_field(fields);
        let lists =
            ListArray::try_new(element, maps.offsets().clone(), Arc::new(entries), maps.nulls().cloned())?;
        Ok(ColumnarValue::Array(Arc::new(lists)))
    }
}
