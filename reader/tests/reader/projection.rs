//! Projection by field ID, at every depth.

use firn_reader::{Scan, read_file_field_ids};
use firn_spec::{At, DataFile, Field, RefKind, Schema, SnapshotRef, Type, Update, Value};

use crate::fixture::*;

#[test]
fn a_dropped_name_that_is_added_again_is_a_new_column() {
    let mut fixture = TableFixture::new([field(1, "id", "int"), field(2, "c", "int")]);
    fixture.append(r#"{"id":1,"c":5}"#);
    fixture.evolve([field(1, "id", "int"), field(3, "c", "int")]);
    fixture.append(r#"{"id":2,"c":9}"#);
    assert_eq!(fixture.read_rows("*"), ["1|null", "2|9"]);
    assert_eq!(fixture.read_rows("id where c is null"), ["1"]);
    assert!(fixture.read_rows("id where c = 5").is_empty());
}

#[test]
fn swapped_names_resolve_values_and_statistics_by_id() {
    let mut fixture = TableFixture::new([field(1, "a", "int"), field(2, "b", "int")]);
    fixture.append(r#"{"a":1,"b":100} {"a":2,"b":200}"#);
    fixture.evolve([field(2, "a", "int"), field(1, "b", "int")]);
    assert_eq!(fixture.read_rows("a, b where b = 2"), ["200|2"]);
}

fn create_nested_fields(children: impl Fn(i32) -> Vec<Field>) -> Vec<Field> {
    vec![
        struct_field(1, "s", children(10)),
        Field::optional(2, "xs", Type::list(4, Type::Struct(children(20)))),
        Field::optional(3, "m", Type::map(5, Type::String, 6, Type::Struct(children(30)))),
    ]
}

fn create_nested_table() -> TableFixture {
    let mut fixture =
        TableFixture::new(create_nested_fields(|id| vec![field(id, "a", "int"), field(id + 1, "b", "int")]));
    fixture.append(
        r#"{"s":{"a":1,"b":2}, "xs":[{"a":3,"b":4},null], "m":{"k":{"a":5,"b":6},"n":null}}
           {"s":{}, "xs":[], "m":{}}
           {}"#,
    );
    fixture
}

#[test]
fn children_are_matched_by_id_in_structs_lists_and_maps() {
    let mut fixture = create_nested_table();
    fixture.evolve(create_nested_fields(|id| {
        vec![field(id + 1, "a", "long"), field(id + 2, "new", "int"), field(id, "z", "int")]
    }));
    let full =
        "{a: 2, new: null, z: 1}|[{a: 4, new: null, z: 3}, null]|{k: {a: 6, new: null, z: 5}, n: null}";
    assert_eq!(fixture.read_rows("*"), [full, "{a: null, new: null, z: null}|[]|{}", "null|null|null"]);
}

#[test]
fn struct_keeps_its_validity_when_all_stored_fields_are_dropped() {
    let mut fixture = create_nested_table();
    fixture.evolve(create_nested_fields(|id| vec![with_default(field(id + 2, "y", "int"), Value::Int(7))]));
    assert_eq!(
        fixture.read_rows("*"),
        ["{y: 7}|[{y: 7}, null]|{k: {y: 7}, n: null}", "{y: 7}|[]|{}", "null|null|null"]
    );
    assert_eq!(fixture.read_rows("s.y"), ["7", "7", "null"]);
    assert_eq!(fixture.read_rows("_pos where s.y is null"), ["2"]);
    assert_eq!(fixture.read_rows("_pos where s.y = 7"), ["0", "1"]);
}

#[test]
fn a_field_in_a_list_or_a_map_is_selected_as_a_list_or_a_map_of_it() {
    let fixture = create_nested_table();
    assert_eq!(
        fixture.read_rows("s.b, xs.element.b, m.value.a"),
        ["2|[4, null]|{k: 5, n: null}", "null|[]|{}", "null|null|null"]
    );
    let plan = block_on(fixture.scan("S.B, xs.element.b").plan()).unwrap();
    assert_eq!(
        plan.schema().fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>(),
        ["s.b", "xs.element.b"]
    );
}

#[test]
fn selecting_a_nested_field_reads_only_its_leaf() {
    let mut fixture =
        TableFixture::new([struct_field(1, "s", [field(2, "small", "int"), field(3, "large", "long")])]);
    let mut rng = fastrand::Rng::with_seed(1);
    fixture.append(
        &(0..2000).map(|_| format!(r#"{{"s":{{"small":1,"large":{}}}}}"#, rng.i64(..))).collect::<String>(),
    );
    assert!(fixture.metrics("s.large").bytes_read > 16_000);
    assert!(fixture.metrics("s.small").bytes_read < 500);
}

#[test]
fn a_required_field_of_a_null_struct_is_null() {
    let mut fixture = TableFixture::new([
        field(1, "id", "int"),
        struct_field(2, "s", [Field::required(3, "d", Type::Double)]),
    ]);
    let mut file = fixture.write_file(r#"{"id":1,"s":{"d":1.5}} {"id":2}"#);
    // As Java records it.
    let counts = firn_spec::ColumnMetrics {
        value_count: Some(2),
        null_count: Some(0),
        ..firn_spec::ColumnMetrics::new(3)
    };
    file.metrics.push(counts);
    fixture.commit([file]);
    assert_eq!(fixture.read_rows("id, s.d where s.d is null"), ["2|null"]);
}

#[test]
fn initial_default_applies_to_output_and_filters() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    fixture.append(r#"{"id":1}"#);
    fixture.evolve([
        field(1, "id", "int"),
        with_default(field(2, "c", "string"), Value::String("a long default value".into())),
    ]);
    fixture.append(r#"{"id":2}"#);
    assert_eq!(fixture.read_rows("*"), ["1|a long default value", "2|null"]);
    assert_eq!(fixture.read_rows("id where c like 'a%'"), ["1"]);
    assert_eq!(fixture.read_rows("id where c is null"), ["2"]);
    assert_eq!(fixture.metrics("id where c = 'other'").row_groups_read, 0);
}

#[test]
fn a_null_struct_default_differs_from_an_empty_one() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    fixture.append(r#"{"id":1}"#);
    let point =
        |id| struct_field(id, &format!("p{id}"), [with_default(field(id + 1, "x", "int"), Value::Int(0))]);
    fixture.evolve([point(10), with_default(point(20), Value::Struct(Vec::new()))]);
    assert_eq!(fixture.read_rows("p10, p20, p10.x, p20.x"), ["null|{x: 0}|null|0"]);
}

#[test]
fn a_required_column_that_a_file_lacks_is_an_error() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    let file = fixture.append(r#"{"id":1}"#);
    fixture.evolve([field(1, "id", "int"), Field::required(2, "needed", Type::Int)]);
    let error = fixture.read_error("*");
    assert!(error.contains("required column needed") && error.contains(&file.path), "{error}");
    assert_eq!(fixture.read_rows("id"), ["1"]);
}

#[test]
fn an_identity_partition_column_that_is_not_stored_takes_the_partition_value() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    let files = [1, 2, 3].map(|id| fixture.write_file(&format!(r#"{{"id":{id}}}"#)));
    let region = with_default(field(2, "region", "string"), Value::String("default".into()));
    fixture.evolve([field(1, "id", "int"), region, struct_field(3, "s", [field(4, "n", "int")])]);
    fixture.partition_by(&[(2, "identity"), (4, "identity")]);
    let regions = [Some(Value::String("eu".into())), Some(Value::String(String::new())), None];
    let partitioned =
        |(file, region)| DataFile { spec_id: 1, partition: vec![region, Some(Value::Int(0))], ..file };
    fixture.commit(files.into_iter().zip(regions).map(partitioned));
    assert_eq!(fixture.read_rows("*"), ["1|eu|{n: 0}", "2||{n: 0}", "3|null|{n: 0}"]);
    assert_eq!(fixture.read_rows("id where region is null or id = 2"), ["2", "3"]);
}

#[test]
fn a_column_with_a_dot_or_a_reserved_looking_name_is_an_ordinary_column() {
    let mut fixture =
        TableFixture::new([field(1, "x.b", "int"), field(2, "pos", "int"), field(3, "file_path", "string")]);
    fixture.append(r#"{"x.b":1,"pos":7,"file_path":"p"}"#);
    assert_eq!(fixture.read_rows(r#""x.b", pos, file_path, _pos"#), ["1|7|p|0"]);
}

#[test]
fn a_tag_is_read_with_its_snapshots_schema_and_a_branch_with_the_current_one() {
    let mut fixture = TableFixture::new([field(1, "id", "int"), field(2, "old", "int")]);
    fixture.append(r#"{"id":1,"old":5} {"id":2,"old":6}"#);
    let point = |name: &str, kind| Update::SetSnapshotRef {
        ref_name: name.into(),
        reference: SnapshotRef::new(kind, 1),
    };
    fixture.apply(&[point("v1", RefKind::Tag), point("audit", RefKind::Branch)]);
    fixture.evolve([field(1, "id", "int"), field(3, "old", "string")]);
    fixture.append(r#"{"id":3,"old":"new"}"#);
    let at = |at, query| run_scan(fixture.scan(query).at(at)).unwrap().0;
    assert_eq!(at(At::Ref("v1".into()), "* where old = 6"), ["2|6"]);
    assert_eq!(at(At::Snapshot(1), "*"), ["1|5", "2|6"]);
    assert_eq!(at(At::Ref("audit".into()), "*"), ["1|null", "2|null"]);
}

#[test]
fn a_dropped_field_can_be_projected_by_id() {
    let mut fixture =
        TableFixture::new([field(1, "id", "int"), struct_field(2, "gone", [field(3, "x", "int")])]);
    let file = fixture.append(r#"{"id":1,"gone":{"x":5}}"#);
    fixture.evolve([field(1, "id", "int")]);
    let scan = Scan::new(&fixture.table).project(Schema::new(vec![struct_field(
        2,
        "back",
        [field(3, "x", "long")],
    )]));
    assert_eq!(run_scan(scan).unwrap().0, ["{x: 5}"]);
    assert_eq!(block_on(read_file_field_ids(&fixture.table, &file)).unwrap(), [1, 2, 3]);
}

#[test]
fn required_struct_is_null_where_its_parent_is_null() {
    let inner = Field::required(2, "inner", Type::Struct(vec![Field::required(3, "x", Type::Int)]));
    let list = Field::optional(4, "xs", Type::List(Box::new(field(5, "element", "int"))));
    let mut fixture = TableFixture::new([struct_field(1, "s", [inner, list])]);
    fixture.append(r#"{"s":{"inner":{"x":1},"xs":[2]}} {"s":null}"#);
    assert_eq!(fixture.read_rows("s"), ["{inner: {x: 1}, xs: [2]}", "null"]);
    assert_eq!(fixture.read_rows("s.inner"), ["{x: 1}", "null"]);
}
