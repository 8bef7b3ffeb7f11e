//! Position deletes, deletion vectors and equality deletes.

use firn_reader::read_deleted_positions;
use firn_spec::arrow::schema_to_arrow;
use firn_spec::{
    DataContentType, DataFile, Field, FileFormat, PuffinWriter, Schema, Type, Value, position_delete_schema,
};

use crate::fixture::*;

fn create_id_rows(range: std::ops::Range<i64>) -> String {
    range.map(|id| format!(r#"{{"id":{id}}}"#)).collect()
}

fn write_delete_file(
    fixture: &TableFixture,
    content: DataContentType,
    schema: &Schema,
    json: &str,
) -> DataFile {
    let rows = parse_batch(schema_to_arrow(schema), json);
    DataFile { content, metrics: compute_metrics(&rows), ..fixture.write_file_with(&rows, zstd_properties()) }
}

fn write_position_deletes(fixture: &TableFixture, rows: &[(&DataFile, i64)]) -> DataFile {
    let json: String =
        rows.iter().map(|(file, pos)| format!(r#"{{"file_path":{:?},"pos":{pos}}}"#, file.path)).collect();
    write_delete_file(fixture, DataContentType::PositionDeletes, &position_delete_schema(), &json)
}

fn write_equality_deletes(fixture: &TableFixture, keys: &[Field], json: &str) -> DataFile {
    let schema = Schema::new(keys.into());
    let equality_ids = schema.walk().filter(|field| field.ty.is_primitive()).map(|field| field.id).collect();
    DataFile { equality_ids, ..write_delete_file(fixture, DataContentType::EqualityDeletes, &schema, json) }
}

/// Deletion vectors that share one Puffin file.
pub(crate) fn write_deletion_vectors(
    fixture: &TableFixture,
    deleted: &[(&DataFile, &[u64])],
) -> Vec<DataFile> {
    let mut writer = PuffinWriter::default();
    let blob = |(file, rows): &(&DataFile, &[u64])| {
        writer.add_deletion_vector(&file.path, &rows.iter().collect()).unwrap()
    };
    let blobs: Vec<_> = deleted.iter().map(blob).collect();
    let puffin = fixture.write_raw_file(&writer.finish().unwrap(), 0);
    let entry = |((file, rows), blob): (&(&DataFile, &[u64]), std::ops::Range<u64>)| DataFile {
        content: DataContentType::PositionDeletes,
        format: FileFormat::Puffin,
        record_count: rows.len() as i64,
        referenced_data_file: Some(file.path.clone()),
        content_offset: Some(blob.start as i64),
        content_size_in_bytes: Some((blob.end - blob.start) as i64),
        ..puffin.clone()
    };
    deleted.iter().zip(blobs).map(entry).collect()
}

#[test]
fn a_position_delete_file_may_cover_several_files_in_any_order_and_is_read_once() {
    let mut fixture = TableFixture::with_version(2, [field(1, "id", "long")]);
    let a = fixture.append(&create_id_rows(0..4));
    let b = fixture.append(&create_id_rows(10..14));
    fixture.commit([write_position_deletes(&fixture, &[(&a, 3), (&a, 0), (&b, 1), (&a, 0), (&b, 99)])]);
    fixture.commit([write_position_deletes(&fixture, &[(&b, 2)])]);
    let (rows, metrics) = run_scan(fixture.scan("id")).unwrap();
    assert_eq!(rows, ["1", "2", "10", "13"]);
    assert_eq!(metrics.delete_files_read, 2);

    let plan = block_on(fixture.scan("id").plan()).unwrap();
    let positions = block_on(read_deleted_positions(&fixture.table.storage, &plan.tasks()[1])).unwrap();
    assert_eq!(positions.iter().collect::<Vec<_>>(), [1, 2, 99]);
    assert_eq!(plan.row_count(), None);
}

#[test]
fn positions_are_relative_to_the_file_regardless_of_pruning() {
    let mut fixture = TableFixture::new([field(1, "id", "long")]);
    let properties = zstd_properties()
        .set_max_row_group_row_count(Some(3000))
        .set_write_batch_size(200)
        .set_data_page_row_count_limit(200);
    let file = fixture.write_file_with(&fixture.parse_rows(&create_id_rows(0..9000)), properties);
    fixture.commit([file.clone()]);
    fixture.commit(write_deletion_vectors(&fixture, &[(&file, &[1, 7001, 8999])]));
    assert_eq!(
        fixture.read_rows("id, _pos where id between 7000 and 7002 or id > 8997"),
        ["7000|7000", "7002|7002", "8998|8998"]
    );
    assert_eq!(fixture.read_rows("id").len(), 8997);
}

#[test]
fn inverted_path_bounds_do_not_hide_a_delete_file() {
    let mut fixture = TableFixture::with_version(2, [field(1, "id", "long")]);
    let a = fixture.append(&create_id_rows(0..2));
    let b = fixture.append(&create_id_rows(10..12));
    let mut deletes = write_position_deletes(&fixture, &[(&a, 0), (&b, 0)]);
    deletes
        .metrics
        .iter_mut()
        .for_each(|column| std::mem::swap(&mut column.lower_bound, &mut column.upper_bound));
    fixture.commit([deletes]);
    assert_eq!(fixture.read_rows("id"), ["1", "11"]);
}

#[test]
fn deletion_vectors_in_one_puffin_file_are_separate_and_counted_from_metadata() {
    let mut fixture = TableFixture::new([field(1, "id", "long")]);
    let a = fixture.append(&create_id_rows(0..3));
    let b = fixture.append(&create_id_rows(10..13));
    fixture.commit(write_deletion_vectors(&fixture, &[(&a, &[0]), (&b, &[1, 2])]));
    assert_eq!(fixture.read_rows("id"), ["1", "2", "10"]);
    assert_eq!(block_on(fixture.scan("id").plan()).unwrap().row_count(), Some(3));
}

#[test]
fn deletion_vector_supersedes_position_delete_files() {
    let mut fixture = TableFixture::with_version(2, [field(1, "id", "long")]);
    let file = fixture.append(&create_id_rows(0..3));
    let replaced = write_position_deletes(&fixture, &[(&file, 0)]);
    fixture.commit([replaced.clone()]);
    fixture
        .apply(&[firn_spec::Update::UpgradeFormatVersion { format_version: firn_spec::FormatVersion::V3 }]);
    fixture.commit(write_deletion_vectors(&fixture, &[(&file, &[0, 1])]));
    std::fs::remove_file(replaced.path).unwrap();
    assert_eq!(fixture.read_rows("id"), ["2"]);
}

#[test]
fn position_deletes_apply_to_the_same_commit_and_equality_deletes_only_to_earlier_ones() {
    let fields = [field(1, "id", "long"), field(2, "v", "string")];
    let mut fixture = TableFixture::with_version(2, fields.clone());
    fixture.append(r#"{"id":1,"v":"old"} {"id":2,"v":"kept"}"#);
    let upserts = fixture.write_file(r#"{"id":1,"v":"draft"} {"id":1,"v":"new"} {"id":3,"v":"deleted"}"#);
    fixture.commit([
        write_equality_deletes(&fixture, &fields[..1], &create_id_rows(1..2)),
        write_position_deletes(&fixture, &[(&upserts, 0)]),
        upserts.clone(),
    ]);
    fixture.commit([write_equality_deletes(&fixture, &fields[..1], &create_id_rows(3..4))]);
    assert_eq!(fixture.read_rows("v"), ["kept", "new"]);
}

#[test]
fn equality_deletes_stay_in_their_partition_unless_unpartitioned() {
    let fields = [field(1, "id", "long"), field(2, "p", "int")];
    let mut fixture = TableFixture::new(fields.clone());
    let with_partition =
        |file, spec_id, p: Option<i32>| DataFile { spec_id, partition: vec![p.map(Value::Int)], ..file };
    fixture.partition_by(&[(2, "identity")]);
    fixture.partition_by(&[(2, "truncate[1]")]);
    fixture.partition_by(&[(2, "void")]);
    for (spec_id, p) in [(1, 1), (1, 2), (2, 1)] {
        fixture.commit([with_partition(
            fixture.write_file(&format!(r#"{{"id":1,"p":{p}}} {{"id":2,"p":{p}}}"#)),
            spec_id,
            Some(p),
        )]);
    }
    fixture.evolve([field(1, "id", "long"), field(2, "p", "long")]);
    let partition_deletes = DataFile {
        spec_id: 1,
        partition: vec![Some(Value::Long(1))],
        ..write_equality_deletes(&fixture, &fields[..1], &create_id_rows(1..2))
    };
    fixture.commit([partition_deletes]);
    assert_eq!(fixture.read_rows("*"), ["2|1", "1|2", "2|2", "1|1", "2|1"]);
    fixture.commit([with_partition(
        write_equality_deletes(&fixture, &fields[..1], &create_id_rows(2..3)),
        3,
        None,
    )]);
    assert_eq!(fixture.read_rows("*"), ["1|2", "1|1"]);
}

#[test]
fn a_null_key_matches_only_null_and_keys_are_compared_in_the_widest_type() {
    let mut fixture = TableFixture::new([field(1, "id", "long")]);
    fixture.append(r#"{"id":1099511627776} {"id":null} {"id":0} {"id":5}"#);
    fixture.commit([write_equality_deletes(&fixture, &[field(1, "id", "int")], r#"{"id":null} {"id":5}"#)]);
    assert_eq!(fixture.read_rows("id"), ["1099511627776", "0"]);
}

#[test]
fn equality_fields_may_be_dropped_unselected_nested_or_reordered() {
    let name = field(2, "name", "string");
    let nested = struct_field(3, "s", [field(4, "n", "int")]);
    let mut fixture = TableFixture::new([field(1, "id", "long"), name.clone(), nested.clone()]);
    fixture.append(r#"{"id":1,"name":"a","s":{"n":1}} {"id":2,"name":"a","s":{"n":2}} {"id":3,"name":"b"} {"id":4,"name":"c"}"#);
    fixture.commit([write_equality_deletes(
        &fixture,
        &[name.clone(), nested.clone()],
        r#"{"name":"a","s":{"n":1}}"#,
    )]);
    let swapped = write_equality_deletes(&fixture, &[nested, name], r#"{"name":"b"}"#);
    fixture.commit([DataFile { equality_ids: vec![2, 4], ..swapped }]);
    assert_eq!(fixture.read_rows("id"), ["2", "4"]);
    fixture.evolve([field(1, "id", "long")]);
    assert_eq!(fixture.read_rows("*"), ["2", "4"]);
    assert_eq!(fixture.read_rows("_pos where id < 3"), ["1"]);
}

#[test]
fn equality_field_added_later_has_its_default_in_older_files() {
    let mut fixture = TableFixture::new([field(1, "id", "long")]);
    fixture.append(&create_id_rows(0..2));
    let key = with_default(field(2, "k", "int"), Value::Int(7));
    fixture.evolve([field(1, "id", "long"), key.clone()]);
    fixture.append(r#"{"id":2,"k":8}"#);
    fixture.commit([write_equality_deletes(&fixture, &[key], r#"{"k":7}"#)]);
    assert_eq!(fixture.read_rows("id"), ["2"]);
}

#[test]
fn an_equality_delete_file_without_its_key_is_an_error() {
    let mut fixture = TableFixture::new([field(1, "id", "long"), field(2, "k", "int")]);
    fixture.append(&create_id_rows(0..2));
    fixture.commit([DataFile {
        equality_ids: vec![2],
        ..write_equality_deletes(&fixture, &[field(1, "id", "long")], &create_id_rows(0..1))
    }]);
    assert!(fixture.read_error("id").contains("lacks a column for one of its equality_ids [2]"));
}

#[test]
fn a_null_in_a_deleted_row_does_not_break_a_column_that_became_required() {
    let mut fixture = TableFixture::new([field(1, "id", "long")]);
    let file = fixture.append(r#"{"id":null} {"id":1} {"id":2}"#);
    fixture.commit(write_deletion_vectors(&fixture, &[(&file, &[0])]));
    fixture.evolve([Field::required(1, "id", Type::Long)]);
    assert_eq!(fixture.read_rows("id where id < 2"), ["1"]);
}

#[test]
fn a_deleted_row_may_hold_nulls_that_its_list_or_map_no_longer_allows() {
    let columns = |required| {
        let item = |id, name| Field { required, ..field(id, name, "int") };
        let map = Type::Map(Box::new([Field::required(5, "key", Type::String), item(6, "value")]));
        let list = Type::List(Box::new(item(4, "element")));
        [field(1, "id", "int"), Field::optional(2, "xs", list), Field::optional(3, "m", map)]
    };
    let mut fixture = TableFixture::new(columns(false));
    let file =
        fixture.append(r#"{"id":1,"xs":[null],"m":{"a":null}} {"id":2,"xs":[1],"m":{"a":1}} {"id":3}"#);
    fixture.commit(write_deletion_vectors(&fixture, &[(&file, &[0])]));
    fixture.evolve(columns(true));
    assert_eq!(fixture.read_rows("id where xs is null"), ["3"]);
    assert_eq!(fixture.read_rows("id, xs where m is not null"), ["2|[1]"]);
}

#[test]
fn file_may_lack_a_required_field_that_no_live_row_needs() {
    let mut fixture =
        TableFixture::new([field(1, "id", "int"), struct_field(2, "s", [field(3, "x", "int")])]);
    let file = fixture.append(r#"{"id":1,"s":{"x":1}} {"id":2}"#);
    let s = struct_field(2, "s", [field(3, "x", "int"), Field::required(4, "y", Type::Int)]);
    fixture.evolve([field(1, "id", "int"), s, Field::required(5, "c", Type::Int)]);
    assert!(fixture.read_error("id, s").contains("required column y"));
    fixture.commit(write_deletion_vectors(&fixture, &[(&file, &[0])]));
    assert_eq!(fixture.read_rows("id, s"), ["2|null"]);
    assert!(fixture.read_error("c").contains("required column c"));
    fixture.commit(write_deletion_vectors(&fixture, &[(&file, &[1])]));
    assert!(fixture.read_rows("*").is_empty());
}

#[test]
fn deletion_vector_cardinality_must_match_its_manifest_entry() {
    let mut fixture = TableFixture::new([field(1, "id", "long")]);
    let file = fixture.append(&create_id_rows(0..3));
    let vector = write_deletion_vectors(&fixture, &[(&file, &[0])]).remove(0);
    fixture.commit([DataFile { record_count: 2, ..vector }]);
    assert!(fixture.read_error("id").contains("has 1 positions, expected 2"));
}
