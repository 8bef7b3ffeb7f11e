use firn_spec::{Crs, EdgeAlgorithm, Field, FormatVersion, MAX_NESTING, NameMapping, Schema, Type, Value};
use serde_json::json;

use crate::{assert_error_contains, schema, table, ty};

fn build_nested_schema() -> Schema {
    let point =
        |x, y| Type::Struct(vec![Field::optional(x, "x", Type::Int), Field::optional(y, "y", Type::Int)]);
    Schema::new(vec![
        Field::optional(10, "xs", Type::list(11, point(12, 13))),
        Field::optional(20, "m", Type::map(21, Type::String, 22, point(23, 24))),
        Field::required(30, "id", Type::Long),
    ])
}

#[test]
fn type_names_are_read_in_any_case_and_spacing() {
    assert_eq!(ty("decimal(9, 2)"), ty("DECIMAL(9,2)"));
    assert_eq!(ty("geometry(ogc:crs84)"), ty("geometry"));
    assert_eq!(
        ty("geography(srid:4326, karney)"),
        Type::Geography(Crs::new("srid:4326"), EdgeAlgorithm::Karney)
    );
    assert_error_contains("decimal(39,0)".parse::<Type>(), "1 to 38");
    assert_error_contains("interval".parse::<Type>(), "not a type");
}

#[test]
fn only_the_specs_promotions_are_allowed() {
    let version = |from, to| ty(from).promotion_version(&ty(to));
    for (from, to) in [("int", "long"), ("float", "double"), ("decimal(9,2)", "decimal(10,2)")] {
        assert_eq!((version(from, to), version(to, from)), (Some(FormatVersion::V1), None));
    }
    for (from, to) in [("date", "timestamp"), ("date", "timestamp_ns"), ("unknown", "variant")] {
        assert_eq!(version(from, to), Some(FormatVersion::V3));
    }
    for (from, to) in [
        ("date", "timestamptz"),
        ("decimal(9,2)", "decimal(12,4)"),
        ("int", "double"),
        ("timestamp", "timestamp_ns"),
    ] {
        assert_eq!(version(from, to), None);
    }
}

#[test]
fn nested_types_have_the_specs_json_form() {
    let json = json!({"type": "struct", "schema-id": 3, "identifier-field-ids": [1], "fields": [
        {"id": 1, "name": "id", "required": true, "type": "uuid", "doc": "key"},
        {"id": 2, "name": "n", "required": false, "type": "int", "initial-default": 1, "write-default": 2},
        {"id": 3, "name": "m", "required": false, "type": {
            "type": "map", "key-id": 4, "key": "string", "value-id": 5, "value-required": false,
            "value": {"type": "list", "element-id": 6, "element-required": true, "element": "variant"}}},
    ]});
    let schema: Schema = serde_json::from_value(json.clone()).unwrap();
    assert_eq!(schema.path_of(6).unwrap().to_string(), "m.value.element");
    assert_eq!(schema.field(2).unwrap().write_default, Some(Value::Int(2)));
    assert_eq!(serde_json::to_value(&schema).unwrap(), json);
}

#[test]
fn a_new_table_numbers_siblings_before_children_and_counts_nested_fields() {
    let table = table(build_nested_schema().with_identifier_fields(vec![30]));
    let ids: Vec<_> = table.current_schema().walk().map(|field| field.id).collect();
    assert_eq!(ids, [1, 4, 5, 6, 2, 7, 8, 9, 10, 3]);
    assert_eq!(table.last_column_id(), 10);
    assert_eq!(table.current_schema().identifier_field_ids(), [3]);
}

#[test]
fn selecting_a_leaf_keeps_its_containers_and_a_maps_key() {
    let ids = |selected: &[i32]| {
        build_nested_schema().select(selected).walk().map(|field| field.id).collect::<Vec<_>>()
    };
    assert_eq!(ids(&[24, 13]), [10, 11, 13, 20, 21, 22, 24]);
    assert_eq!(ids(&[10]), [10, 11, 12, 13]);
}

#[test]
fn version_3_types_are_rejected_earlier_with_an_upgrade_hint() {
    for type_name in ["variant", "unknown", "timestamp_ns", "timestamptz_ns", "geometry", "geography"] {
        let schema = Schema::new(vec![Field::optional(1, "xs", Type::list(2, ty(type_name)))]);
        assert_error_contains(schema.validate(FormatVersion::V2), "SET TBLPROPERTIES ('format-version'='3')");
        assert_eq!(table(schema).format_version(), FormatVersion::V3);
    }
    assert_eq!(table(schema(&[("a", "int")])).format_version(), FormatVersion::V2);
}

#[test]
fn invalid_schemas_are_rejected() {
    let assert_invalid = |fields, expected_message| {
        assert_error_contains(Schema::new(fields).validate(FormatVersion::V3), expected_message)
    };
    let int = |id, name| Field::optional(id, name, Type::Int);
    assert_invalid(vec![], "at least one column");
    assert_invalid(vec![int(1, "a"), int(1, "b")], "duplicate or reserved");
    assert_invalid(
        vec![int(1, "a.b"), Field::optional(2, "a", Type::Struct(vec![int(3, "b")]))],
        "same full name",
    );
    assert_invalid(vec![Field::optional(1, "s", Type::Struct(vec![]))], "no fields");
    let map = Type::Map(Box::new([int(2, "key"), int(3, "value")]));
    assert_invalid(vec![Field::optional(1, "m", map)], "keys may be null");
    assert_invalid(vec![Field::required(1, "u", Type::Unknown)], "always null");
    assert_invalid(
        vec![Field { write_default: Some(Value::String("x".into())), ..int(1, "a") }],
        "invalid default",
    );
    let deep = (2..=MAX_NESTING as i32 + 1).fold(Type::Int, |inner, id| Type::list(id, inner));
    assert_invalid(vec![Field::optional(1, "deep", deep)], "levels deep");
    assert_error_contains(
        build_nested_schema().with_identifier_fields(vec![12]).validate(FormatVersion::V2),
        "cannot be an identifier",
    );
}

#[test]
fn the_deepest_schema_allowed_can_be_read_back() {
    let wrap = |inner, id| Type::Struct(vec![Field::optional(id, "s", inner)]);
    let deep = (2..=MAX_NESTING as i32).fold(Type::Int, wrap);
    let table = table(Schema::new(vec![Field::optional(1, "s", deep)]));
    let read = firn_spec::TableMetadata::from_json(&table.to_json().unwrap()).unwrap();
    assert_eq!(read.current_schema(), table.current_schema());
}

#[test]
fn a_name_mapping_takes_dots_literally() {
    let json = r#"[{"field-id": 1, "names": ["a.b"]}, {"field-id": 2, "names": ["a"], "fields": [{"field-id": 3, "names": ["b", "c"]}]}]"#;
    let mapping =
        NameMapping::from_properties(&[(NameMapping::PROPERTY.into(), json.into())].into()).unwrap().unwrap();
    assert_eq!(mapping.find("a.b").unwrap().field_id, Some(1));
    assert_eq!(mapping.find("a").unwrap().fields.find("c").unwrap().field_id, Some(3));
}
