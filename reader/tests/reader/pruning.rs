//! Each pruning level skips what it can, as the scan metrics show.

use firn_spec::{DataFile, Predicate, Value};

use crate::fixture::*;

fn create_rows(ids: impl Iterator<Item = i64>) -> String {
    ids.map(|id| format!(r#"{{"id":{id},"name":"name {id}"}}"#)).collect()
}

fn create_empty_table() -> TableFixture {
    TableFixture::new([field(1, "id", "long"), field(2, "name", "string")])
}

#[test]
fn partition_summaries_skip_manifests_of_any_spec() {
    let mut fixture = create_empty_table();
    fixture.partition_by(&[(1, "truncate[100]")]);
    for first in [0, 100] {
        let partition = vec![Some(Value::Long(first))];
        fixture.commit([DataFile {
            partition,
            metrics: Vec::new(),
            ..fixture.write_file(&create_rows(first..first + 2))
        }]);
    }
    fixture.partition_by(&[(2, "identity")]);
    fixture.commit([DataFile {
        partition: vec![Some(Value::String("name 7".into()))],
        ..fixture.write_file(&create_rows(7..8))
    }]);
    let (rows, metrics) = run_scan(fixture.scan("id where id < 50")).unwrap();
    assert_eq!(rows, ["0", "1", "7"]);
    assert_eq!((metrics.manifests_skipped, metrics.files_skipped, metrics.files_read), (1, 1, 2));
}

#[test]
fn bounds_skip_files_without_opening_them() {
    let mut fixture = create_empty_table();
    let skipped = fixture.append(&create_rows(0..10));
    fixture.append(&create_rows(10..20));
    std::fs::remove_file(&skipped.path).unwrap();
    let (rows, metrics) = run_scan(fixture.scan("name where id = 15")).unwrap();
    assert_eq!(rows, ["name 15"]);
    assert_eq!((metrics.files_read, metrics.files_skipped, metrics.rows_returned), (1, 1, 1));
    assert!(metrics.bytes_skipped > skipped.file_size_in_bytes as u64);
}

#[test]
fn footer_statistics_skip_row_groups() {
    let mut fixture = create_empty_table();
    fixture.commit([fixture.write_file_with(
        &fixture.parse_rows(&create_rows(0..1000)),
        zstd_properties().set_max_row_group_row_count(Some(100)),
    )]);
    let (rows, metrics) = run_scan(fixture.scan("_pos where id in (150, 999)")).unwrap();
    assert_eq!(rows, ["150", "999"]);
    assert_eq!((metrics.row_groups_read, metrics.row_groups_skipped), (2, 8));
    assert_eq!(fixture.metrics("id where _pos = 512").row_groups_read, 1);
}

#[test]
fn page_indexes_skip_pages() {
    let mut fixture = create_empty_table();
    let pages = zstd_properties()
        .set_dictionary_enabled(false)
        .set_write_batch_size(500)
        .set_data_page_row_count_limit(500);
    fixture.commit([fixture.write_file_with(&fixture.parse_rows(&create_rows(0..10_000)), pages)]);
    let (rows, metrics) = run_scan(fixture.scan("* where id = 7777")).unwrap();
    assert_eq!(rows, ["7777|name 7777"]);
    assert_eq!(metrics.rows_read, 500);
    assert!(metrics.bytes_read * 10 < fixture.metrics("*").bytes_read);
}

#[test]
fn bloom_filters_skip_row_groups_whose_bounds_allow_the_value() {
    let mut fixture = create_empty_table();
    let properties = zstd_properties()
        .set_max_row_group_row_count(Some(100))
        .set_bloom_filter_enabled(true)
        .set_bloom_filter_fpp(1e-6);
    fixture.commit([fixture.write_file_with(
        &fixture.parse_rows(&create_rows((0..1000).map(|n| n % 100 * 10 + n / 100))),
        properties,
    )]);
    for filter in ["id = 503", "name = 'name 503'"] {
        let (rows, metrics) = run_scan(fixture.scan(&format!("id where {filter}"))).unwrap();
        assert_eq!((rows, metrics.row_groups_read), (vec!["503".to_string()], 1));
    }
}

#[test]
fn a_filter_on_the_file_name_skips_other_files() {
    let mut fixture = create_empty_table();
    fixture.append(&create_rows(0..2));
    let path = fixture.append(&create_rows(2..4)).path;
    let (rows, metrics) = run_scan(fixture.scan(&format!("id where _file = '{path}'"))).unwrap();
    assert_eq!((rows, metrics.files_skipped), (vec!["2".to_string(), "3".into()], 1));
}

#[test]
fn rows_are_counted_from_metadata_only_where_that_is_exact() {
    let mut fixture = create_empty_table();
    fixture.append(&create_rows(0..10));
    fixture.append(&create_rows(10..30));
    let plan = |fixture: &TableFixture, query| block_on(fixture.scan(query).plan()).unwrap();
    assert_eq!(plan(&fixture, "*").row_count(), Some(30));
    assert_eq!(plan(&fixture, "* where id >= 10").row_count(), Some(20));
    assert_eq!(plan(&fixture, "* where id >= 10").tasks()[0].residual, Predicate::Always);
    assert_eq!(plan(&fixture, "* where id >= 11").row_count(), None);
    fixture.commit([DataFile { record_count: -1, ..fixture.write_file(&create_rows(0..1)) }]);
    assert_eq!(plan(&fixture, "*").row_count(), None);
}
