//! Any of Arrow's layouts, at any depth.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int32Type, Int64Type};
use firn_writer::conform::{ConformError, Conformer};

use super::fixture::{array, batch, convert_to_strings, schema, text};

fn item(data_type: DataType) -> Arc<Field> {
    Arc::new(Field::new("item", data_type, true))
}

fn map(keys: &ArrayRef, values: &ArrayRef, lengths: &[usize]) -> ArrayRef {
    let key = Arc::new(Field::new("keys", keys.data_type().clone(), false));
    let entries =
        StructArray::from(vec![(key, keys.clone()), (item(values.data_type().clone()), values.clone())]);
    let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    array(MapArray::new(entry, OffsetBuffer::from_lengths(lengths.to_vec()), entries, None, false))
}

#[test]
fn every_string_layout_converts_to_the_same_values() {
    let values = text(&["cut", "a", "a", "NULL", "longer than twelve bytes", "cut"]);
    let dictionary = |key, value| DataType::Dictionary(Box::new(key), Box::new(value));
    let runs = DataType::RunEndEncoded(
        Arc::new(Field::new("run_ends", DataType::Int16, false)),
        item(DataType::Utf8),
    );
    for layout in [
        DataType::LargeUtf8,
        DataType::Utf8View,
        DataType::LargeBinary,
        dictionary(DataType::UInt8, DataType::LargeUtf8),
        runs,
    ] {
        let sliced = cast(&values, &layout).unwrap().slice(2, 3);
        assert_eq!(
            convert_to_strings(&sliced, "string").unwrap(),
            ["a", "NULL", "longer than twelve bytes"],
            "{layout}"
        );
    }
}

#[test]
fn null_empty_and_containing_null_stay_distinct_in_every_layout_of_a_list() {
    let rows = vec![Some(vec![Some(9)]), None, Some(vec![]), Some(vec![None]), Some(vec![Some(1), Some(2)])];
    let list = array(ListArray::from_iter_primitive::<Int32Type, _, _>(rows));
    for layout in [DataType::List, DataType::LargeList, DataType::ListView, DataType::LargeListView] {
        let sliced = cast(&list, &layout(item(DataType::Int32))).unwrap().slice(1, 4);
        assert_eq!(convert_to_strings(&sliced, "array<bigint>").unwrap(), ["NULL", "[]", "[NULL]", "[1, 2]"]);
    }
    let pairs = FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(
        [Some([Some(1)]), None, Some([Some(3)])],
        1,
    );
    assert_eq!(convert_to_strings(&array(pairs).slice(1, 2), "array<int>").unwrap(), ["NULL", "[3]"]);
}

#[test]
fn list_views_may_overlap_and_have_decreasing_offsets() {
    let values = array(Int32Array::from(vec![1, 2, 3]));
    let views =
        ListViewArray::new(item(DataType::Int32), vec![2, 0, 1].into(), vec![1, 3, 1].into(), values, None);
    assert_eq!(convert_to_strings(&array(views), "array<int>").unwrap(), ["[3]", "[1, 2, 3]", "[2]"]);
}

#[test]
fn values_that_no_row_references_are_not_validated() {
    let (values, second_is_null) = (text(&["1", "not a number"]), Some(NullBuffer::from(vec![true, false])));
    let list = ListArray::new(
        item(DataType::Utf8),
        OffsetBuffer::from_lengths([1, 1]),
        values.clone(),
        second_is_null.clone(),
    );
    assert_eq!(convert_to_strings(&array(list), "array<int>").unwrap(), ["[1]", "NULL"]);
    let parent = StructArray::new(vec![item(DataType::Utf8)].into(), vec![values.clone()], second_is_null);
    assert_eq!(
        convert_to_strings(&array(parent), "struct<item: int not null>").unwrap(),
        ["{item: 1}", "NULL"]
    );
    let dictionary = DictionaryArray::new(Int8Array::from(vec![0, 0]), values);
    assert_eq!(convert_to_strings(&array(dictionary), "int").unwrap(), ["1", "1"]);
}

#[test]
fn an_error_inside_a_list_reports_the_row_and_the_path() {
    let rows = vec![Some(vec![Some(1), Some(2)]), None, Some(vec![]), Some(vec![Some(1 << 40)])];
    let error =
        convert_to_strings(&array(ListArray::from_iter_primitive::<Int64Type, _, _>(rows)), "array<int>")
            .unwrap_err();
    assert_eq!(
        error.to_string(),
        "row 4, column c.element: 1099511627776 is not a valid int: it is out of range"
    );
}

#[test]
fn a_null_in_a_dictionary_is_a_null() {
    let dictionary = array(DictionaryArray::new(Int8Array::from(vec![0, 1]), text(&["a", "NULL"])));
    let error =
        Conformer::of_schema(&schema("s string not null")).conform(&batch([("s", dictionary)])).unwrap_err();
    assert!(matches!(error, ConformError::Null { row: 1, .. }), "{error}");
}

#[test]
fn a_map_has_each_key_once() {
    let values = array(Int32Array::from(vec![Some(1), None, Some(3)]));
    let keys = text(&["1", "1", "01"]);
    assert_eq!(
        convert_to_strings(&map(&keys, &values, &[1, 0, 2]), "map<string, bigint>").unwrap(),
        ["{1: 1}", "{}", "{1: NULL, 01: 3}"]
    );
    let error = convert_to_strings(&map(&keys, &values, &[1, 0, 2]), "map<int, bigint>").unwrap_err();
    assert_eq!(error.to_string(), "row 3, column c.key: 1 is not a valid int: the map has that key twice");
}

#[test]
fn rows_in_the_tables_layout_are_not_copied() {
    let conformer = Conformer::of_schema(&schema("n bigint, d decimal(9, 2), s string, xs array<bigint>"));
    let list = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1)])]);
    let input = batch([("n", text(&["1"])), ("d", text(&["1"])), ("s", text(&["a"])), ("xs", array(list))]);
    let first = conformer.conform(&input).unwrap();
    let second = conformer.conform(&first).unwrap();
    let values = |batch: &RecordBatch, column: usize| {
        let data = batch.column(column).to_data();
        data.child_data().first().unwrap_or(&data).buffers()[0].as_ptr()
    };
    for column in 0..4 {
        assert_eq!(values(&first, column), values(&second, column));
    }
}

#[test]
fn converting_no_rows_checks_the_types() {
    let none = array(Int32Array::from(Vec::<i32>::new()));
    for ty in ["date", "unknown", "array<int>"] {
        assert!(matches!(convert_to_strings(&none, ty), Err(ConformError::Type { .. })), "{ty}");
    }
    assert!(convert_to_strings(&none, "double").is_ok() && convert_to_strings(&text(&[]), "uuid").is_ok());
}

#[test]
fn a_container_of_another_kind_is_rejected_by_type() {
    let message = convert_to_strings(&text(&["a"]), "array<string>").unwrap_err().to_string();
    assert!(message.starts_with("column c is of type list<string>, and cannot take"), "{message}");
}
