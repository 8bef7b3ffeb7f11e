//! Corruption detection.

use firn_spec::{DataContentType, DataFile, Value};
use firn_writer::{CheckLevel, check};

use crate::fixture::{COLUMNS, Fixture};

async fn list_problem_kinds(fixture: &Fixture, depth: CheckLevel) -> Vec<&'static str> {
    check(fixture.table.stored(), depth).await.unwrap().problems.iter().map(|problem| problem.kind).collect()
}

#[tokio::test]
async fn an_evolved_table_with_deletes_nans_and_a_restored_column_has_no_problems() {
    let properties = "TBLPROPERTIES ('format-version'='3', 'write.delete.mode'='merge-on-read')";
    let mut fixture =
        Fixture::new(&format!("(id INT, x FLOAT, s STRING) PARTITIONED BY (truncate(10, id)) {properties}"))
            .await;
    fixture.append("1,NaN,aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaz 2,-0.0,null 3,1.5,b 14,NaN,c").await;
    fixture.delete("id = 3").await;
    fixture.alter("ALTER COLUMN id TYPE BIGINT, ALTER COLUMN x TYPE DOUBLE, DROP COLUMN s").await;
    fixture.alter("RESTORE COLUMN s").await;
    let report = check(fixture.table.stored(), CheckLevel::Rows).await.unwrap();
    assert_eq!((report.problems, report.warnings, report.rows, report.files), (vec![], vec![], 3, 3));
}

#[tokio::test]
async fn missing_files_of_every_kind_and_age_are_all_reported() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    let mut missing = vec![fixture.live(DataContentType::Data).await.remove(0).file.path];
    fixture.delete("true").await;
    missing.extend(fixture.head().manifest_list.clone());
    fixture.append("2").await;
    missing.push(fixture.manifests().await.remove(0).path);
    missing.iter().for_each(|file| std::fs::remove_file(fixture.path_of(file)).unwrap());
    missing.sort();
    let problems = check(fixture.table.stored(), CheckLevel::Metadata).await.unwrap().problems;
    let mut reported: Vec<_> = problems
        .into_iter()
        .filter(|problem| problem.kind == "missing-file")
        .filter_map(|problem| problem.file)
        .collect();
    reported.sort();
    assert_eq!(reported, missing);
}

#[tokio::test]
async fn truncated_corrupt_and_duplicate_files_are_reported() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1").await;
    let file = fixture.live(DataContentType::Data).await.remove(0).file;
    fixture.add_foreign_file(file.clone()).await;
    assert_eq!(list_problem_kinds(&fixture, CheckLevel::Metadata).await, ["repeated-file"]);
    std::fs::write(fixture.path_of(&fixture.manifests().await[1].path), "garbage").unwrap();
    std::fs::write(fixture.path_of(&file.path), "PAR1 and then nothing").unwrap();
    assert_eq!(
        list_problem_kinds(&fixture, CheckLevel::Metadata).await,
        ["truncated-file", "unreadable-file"]
    );
}

#[tokio::test]
async fn only_a_row_level_check_finds_metadata_that_contradicts_the_rows() {
    type Corruption = fn(&mut DataFile);
    let cases: [(Corruption, &str); 5] = [
        (|file| file.metrics[0].upper_bound = Some(Value::Long(2).to_bytes()), "wrong-bounds"),
        (|file| file.metrics[0].lower_bound = Some(Value::Long(3).to_bytes()), "wrong-bounds"),
        (|file| file.metrics[2].null_count = Some(0), "wrong-count"),
        (|file| file.record_count = 5, "wrong-count"),
        (|file| file.partition = vec![Some(Value::String("z".into()))], "wrong-partition"),
    ];
    for (corrupt, kind) in cases {
        let mut fixture = Fixture::with_mode(2, "copy-on-write", "PARTITIONED BY (truncate(1, part))").await;
        fixture.append("1,a,1").await;
        let mut file = fixture.write_uncommitted_file("2,b,null 3,b,3").await;
        corrupt(&mut file);
        fixture.add_foreign_file(file).await;
        assert_eq!(list_problem_kinds(&fixture, CheckLevel::Metadata).await, [""; 0]);
        assert_eq!(list_problem_kinds(&fixture, CheckLevel::Rows).await, [kind]);
    }
}

#[tokio::test]
async fn an_illegal_promotion_in_the_history_is_reported() {
    use firn_spec::{Commit, Field, LAST_ADDED, Schema, Type, Update};
    let mut fixture = Fixture::new("(m DECIMAL(9, 2))").await;
    fixture.append("1.25").await;
    let schema = Schema::new(vec![Field::optional(1, "m", Type::decimal(12, 4).unwrap())]);
    let updates = vec![Update::AddSchema { schema }, Update::SetCurrentSchema { schema_id: LAST_ADDED }];
    fixture.table = fixture.table.commit(&Commit::new(fixture.table.metadata(), updates)).await.unwrap();
    assert!(
        matches!(list_problem_kinds(&fixture, CheckLevel::Metadata).await[..], [kind] if kind.contains("promotion"))
    );
}

#[tokio::test]
async fn a_row_level_check_finds_a_geometry_outside_the_bounding_box() {
    let corner = |x: f64, y: f64| Some([x.to_le_bytes(), y.to_le_bytes()].concat());
    for (ty, west, east, expected) in [
        ("GEOMETRY", -175.0, 175.0, &[][..]),
        ("GEOMETRY", -175.0, 174.0, &["wrong-bounds"]),
        ("GEOGRAPHY", 175.0, -175.0, &[]),
        ("GEOGRAPHY", 176.0, -175.0, &["wrong-bounds"]),
    ] {
        let mut fixture = Fixture::new(&format!("(shape {ty})")).await;
        fixture.append("POINT(0~0)").await;
        let mut file = fixture.write_uncommitted_file("POINT(175~1) POINT(-175~2)").await;
        (file.metrics[0].lower_bound, file.metrics[0].upper_bound) = (corner(west, 1.0), corner(east, 2.0));
        fixture.add_foreign_file(file).await;
        assert_eq!(list_problem_kinds(&fixture, CheckLevel::Rows).await, expected, "{ty} {west} {east}");
    }
}

#[tokio::test]
async fn a_row_level_check_finds_a_variant_value_outside_its_path_bounds() {
    let documents =
        |range: std::ops::Range<i32>| range.map(|n| format!("{{\"n\":{n}}} ")).collect::<String>();
    let mut fixture = Fixture::new("(document VARIANT)").await;
    fixture.append(&documents(0..100)).await;
    assert_eq!(list_problem_kinds(&fixture, CheckLevel::Rows).await, [""; 0]);
    let metrics = fixture.live(DataContentType::Data).await.remove(0).file.metrics;
    fixture
        .add_foreign_file(DataFile { metrics, ..fixture.write_uncommitted_file(&documents(1..101)).await })
        .await;
    assert_eq!(list_problem_kinds(&fixture, CheckLevel::Rows).await, ["wrong-bounds"]);
}

#[tokio::test]
async fn a_required_partition_source_under_a_null_struct_is_valid() {
    let mut fixture = Fixture::new(
        "(id INT, e STRUCT<p: UUID NOT NULL, d: STRING, f: FLOAT NOT NULL>) PARTITIONED BY (e.f)",
    )
    .await;
    fixture.append("1 2").await;
    let report = check(fixture.table.stored(), CheckLevel::Rows).await.unwrap();
    assert_eq!((report.rows, report.problems), (2, Vec::new()));
}
