//! Compatibility with the commits and readers of other engines.

use std::collections::HashSet;

use firn_spec::{
    Commit, DataContentType, DataFile, Field, FieldSummary, LAST_ADDED, MAIN_BRANCH, ManifestEntry,
    ManifestWriter, Partition, Schema, Type, Update, Uuid, Value, write_manifest_list,
};
use firn_writer::maintain::CompactOptions;
use firn_writer::{CheckLevel, check};
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::fixture::{COLUMNS, Fixture, MODES, append, changes, name, rows};

const VECTORIZATION_ENABLED: &str = "read.parquet.vectorization.enabled";

async fn list_problem_kinds(fixture: &Fixture) -> Vec<&'static str> {
    check(fixture.table.stored(), CheckLevel::Rows)
        .await
        .unwrap()
        .problems
        .iter()
        .map(|problem| problem.kind)
        .collect()
}

#[tokio::test]
async fn the_first_shredded_file_disables_sparks_vectorized_reader() {
    for (definition, expected) in [
        ("(id INT, v VARIANT)", Some("false")),
        ("(id INT, s STRUCT<v: VARIANT>)", Some("false")),
        ("(id INT, v STRING)", None),
        ("(id INT, v VARIANT) TBLPROPERTIES ('write.parquet.shred-variants'='false')", None),
        ("(id INT, v VARIANT) TBLPROPERTIES ('read.parquet.vectorization.enabled'='true')", Some("true")),
    ] {
        let mut fixture = Fixture::new(definition).await;
        fixture.append("1").await;
        let value = fixture.table.metadata().properties().get(VECTORIZATION_ENABLED);
        assert_eq!(value.map(String::as_str), expected, "{definition}");
    }
}

#[tokio::test]
async fn writers_that_add_the_same_variant_column_both_succeed() {
    let mut fixture = Fixture::with_mode(3, "copy-on-write", "").await;
    let mut writers = [fixture.begin(), fixture.begin()];
    for (writer, row) in writers.iter_mut().zip(["1,a,1,7", "2,b,2,8"]) {
        writer.alter(&changes("ADD COLUMN w VARIANT")).await.unwrap();
        append(writer, row).await;
    }
    for writer in writers {
        fixture.commit(writer).await;
    }
    assert_eq!(fixture.select("id").await, "1 2");
}

/// What `java.util.UUID.compareTo` compares.
fn to_java_order(uuid: &[u8]) -> (i64, i64) {
    let (high, low) = Uuid::from_slice(uuid).unwrap().as_u64_pair();
    (high.cast_signed(), low.cast_signed())
}

fn is_in_java_range(uuid: &[u8], summary: &FieldSummary) -> bool {
    let [lower, upper] = [&summary.lower_bound, &summary.upper_bound].map(|bound| bound.as_deref().unwrap());
    (to_java_order(lower)..=to_java_order(upper)).contains(&to_java_order(uuid))
}

#[tokio::test]
async fn uuid_partition_summaries_are_valid_in_javas_order_and_in_byte_order() {
    let mut fixture = Fixture::new("(u UUID) PARTITIONED BY (u)").await;
    let halves = ["0000000000000000", "1000000000000000", "8000000000000000", "f000000000000000"];
    let uuids: Vec<_> = halves.iter().flat_map(|high| halves.map(|low| format!("{high}{low}"))).collect();
    for _ in 0..2 {
        fixture.append(&uuids.join(" ")).await;
    }
    fixture.compact(CompactOptions::default()).await;
    assert_eq!(fixture.live(DataContentType::Data).await.len(), 16);
    for manifest in fixture.manifests().await {
        let summary = &manifest.partitions[0];
        for entry in fixture.table.stored().entries(&manifest).await.unwrap() {
            let uuid = entry.file.partition[0].as_ref().unwrap().to_bytes();
            assert!(is_in_java_range(&uuid, summary), "{uuid:?} {summary:?}");
            assert!((summary.lower_bound.clone()..=summary.upper_bound.clone()).contains(&Some(uuid)));
        }
    }
}

#[tokio::test]
async fn an_erased_partition_value_stays_erased_when_its_manifest_is_rewritten() {
    for (version, mode) in MODES {
        let mut fixture = Fixture::with_mode(version, mode, "PARTITIONED BY (part)").await;
        fixture.alter("SET TBLPROPERTIES ('commit.manifest.min-count-to-merge'='2')").await;
        fixture.append("1,a,1 2,null,2").await;
        let file = fixture.write_uncommitted_file("3,x,3 4,x,4").await;
        fixture
            .add_foreign_file(DataFile { partition: vec![Some(Value::Erased)], metrics: Vec::new(), ..file })
            .await;
        fixture.append("5,b,5").await;
        let partitions: Vec<_> =
            fixture.live(DataContentType::Data).await.into_iter().map(|entry| entry.file.partition).collect();
        assert!(partitions.contains(&vec![Some(Value::Erased)]) && partitions.contains(&vec![None]));
        assert_eq!(list_problem_kinds(&fixture).await, [""; 0]);
        assert_eq!(fixture.delete("part = 'x' and id = 3").await, 1);
        assert_eq!(fixture.delete("part is null").await, 1);
        assert_eq!(fixture.rows().await, "1,a,1 4,x,4 5,b,5");
    }
}

async fn list_partitions(fixture: &Fixture) -> HashSet<Partition> {
    let entries =
        [fixture.live(DataContentType::Data).await, fixture.live(DataContentType::PositionDeletes).await]
            .concat();
    entries.into_iter().map(|entry| entry.file.partition).collect()
}

/// Removes all schemas but the current one, as Spark's `expire_snapshots(clean_expired_metadata => true)` does.
async fn remove_old_schemas(fixture: &mut Fixture) {
    let path = fixture.path_of(&fixture.table.stored().metadata_location);
    let mut json: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let current_id = json["current-schema-id"].clone();
    json["schemas"].as_array_mut().unwrap().retain(|schema| schema["schema-id"] == current_id);
    std::fs::write(path, json.to_string()).unwrap();
    fixture.table = fixture.catalog.load_table(&name()).await.unwrap();
    assert_eq!(fixture.table.metadata().schemas().len(), 1);
}

#[tokio::test]
async fn files_are_deleted_and_compacted_after_their_partition_source_left_every_schema() {
    for (ty, term, value) in [
        ("STRING", "p", "x"),
        ("STRING", "truncate(1, p)", "xy"),
        ("DECIMAL(9, 2)", "p", "-1.25"),
        ("DATE", "p", "2024-01-31"),
        ("DOUBLE", "p", "0.5"),
        ("TIMESTAMP", "hours(p)", "2024-01-31T10:00:00"),
    ] {
        for mode in ["copy-on-write", "merge-on-read"] {
            let definition = format!(
                "(id INT, p {ty}) PARTITIONED BY ({term}) TBLPROPERTIES ('write.delete.mode'='{mode}')"
            );
            let mut fixture = Fixture::new(&definition).await;
            fixture.append(&format!("1,{value} 2,{value} 3,null 4,null")).await;
            fixture.alter(&format!("DROP PARTITION FIELD {term}, DROP COLUMN p")).await;
            fixture.append("5").await;
            fixture.expire_all().await;
            let partitions = list_partitions(&fixture).await;
            remove_old_schemas(&mut fixture).await;
            assert_eq!(fixture.delete("id = 1").await, 1);
            assert_eq!(fixture.delete("id = 3").await, 1);
            if mode == "merge-on-read" {
                // A string or a decimal that came back as bytes would not equal its data file's value in Java.
                assert_eq!(list_partitions(&fixture).await, partitions);
            }
            assert_eq!(fixture.rows().await, "2 4 5", "{ty} {term} {mode}");
            fixture.compact(CompactOptions::default()).await;
            assert_eq!(fixture.rows().await, "2 4 5");
            assert_eq!(fixture.live(DataContentType::Data).await.len(), 1);
        }
    }
}

#[tokio::test]
async fn a_column_that_spark_replaced_with_another_type_is_valid_once_its_old_files_have_expired() {
    for (ty, value) in [(Type::String, "x"), (Type::Int, "7"), (Type::Timestamp, "2024-01-31T10:00:00")] {
        let mut fixture = Fixture::new("(id BIGINT)").await;
        fixture.append("1").await;
        let updates = vec![
            Update::AddSchema { schema: Schema::new(vec![Field::optional(1, "id", ty)]) },
            Update::SetCurrentSchema { schema_id: LAST_ADDED },
            Update::RemoveSnapshotRef { ref_name: MAIN_BRANCH.into() },
        ];
        fixture.table = fixture.table.commit(&Commit::new(fixture.table.metadata(), updates)).await.unwrap();
        fixture.append(value).await;
        assert_eq!(list_problem_kinds(&fixture).await, ["illegal-promotion"]);
        fixture.expire_all().await;
        assert_eq!(list_problem_kinds(&fixture).await, [""; 0]);
    }
}

#[tokio::test]
async fn an_illegal_promotion_is_reported_while_a_newer_snapshot_keeps_an_old_file() {
    let mut fixture = Fixture::new(COLUMNS).await;
    fixture.append("1,a,1").await;
    let mut fields = fixture.table.metadata().current_schema().fields().to_vec();
    fields[2].ty = Type::Date;
    let updates = vec![
        Update::AddSchema { schema: Schema::new(fields) },
        Update::SetCurrentSchema { schema_id: LAST_ADDED },
    ];
    fixture.table = fixture.table.commit(&Commit::new(fixture.table.metadata(), updates)).await.unwrap();
    fixture.append("2").await;
    fixture.expire_all().await;
    assert_eq!(list_problem_kinds(&fixture).await, ["illegal-promotion"]);
}

#[tokio::test]
async fn uuid_bounds_that_java_would_misread_are_omitted_from_files_and_row_groups() {
    let [low, middle, high] =
        ["1", "2", "f"].map(|digit| format!("{digit}0000000-0000-4000-8000-000000000000"));
    let fixture = Fixture::new("(u UUID) TBLPROPERTIES ('write.parquet.row-group-limit'='2')").await;
    for (uuids, has_file_bounds, has_group_bounds) in [
        (format!("{low} {middle}"), true, &[true][..]),
        (format!("{low} {high}"), false, &[false]),
        (format!("{low} {middle} {high} {high}"), false, &[true, true]),
    ] {
        let file = fixture.write_uncommitted_file(&uuids).await;
        let metrics = &file.metrics[0];
        assert_eq!([metrics.lower_bound.is_some(), metrics.upper_bound.is_some()], [has_file_bounds; 2]);
        let reader =
            SerializedFileReader::new(std::fs::File::open(fixture.path_of(&file.path)).unwrap()).unwrap();
        let statistics =
            reader.metadata().row_groups().iter().map(|group| group.column(0).statistics().unwrap());
        let found: Vec<_> = statistics.map(|statistics| statistics.max_bytes_opt().is_some()).collect();
        assert_eq!(found, has_group_bounds);
    }
}

#[tokio::test]
async fn a_commit_splits_an_older_manifest_whose_uuid_range_java_misreads() {
    let mut fixture = Fixture::new("(u UUID) PARTITIONED BY (u)").await;
    let [low, high] = ["1", "f"].map(|digit| format!("{digit}0000000-0000-4000-8000-000000000000"));
    fixture.append(&low).await;
    // One manifest for both halves, as PyIceberg and Firn 0.1.0 write it.
    let old = fixture.manifests().await.remove(0);
    let mut writer =
        ManifestWriter::new(fixture.table.metadata(), 0, old.content, old.added_snapshot_id).unwrap();
    for uuid in [&low, &high] {
        writer
            .push(&ManifestEntry::added(old.added_snapshot_id, fixture.write_uncommitted_file(uuid).await))
            .unwrap();
    }
    let (bytes, mixed) = writer.finish(&old.path).unwrap();
    std::fs::write(fixture.path_of(&old.path), bytes).unwrap();
    let mut head = fixture.head().clone();
    let list = write_manifest_list(fixture.table.metadata().format_version(), &mut head, &[mixed]).unwrap();
    std::fs::write(fixture.path_of(&head.manifest_list.unwrap()), list).unwrap();

    fixture.table = fixture.catalog.load_table(&name()).await.unwrap();
    fixture.append(&low).await;
    let summaries: Vec<_> =
        fixture.manifests().await.into_iter().flat_map(|manifest| manifest.partitions).collect();
    assert_eq!(summaries.len(), 3);
    assert!(summaries.iter().all(|summary| summary.lower_bound == summary.upper_bound));
}

#[tokio::test]
async fn manifests_from_before_a_partition_field_was_voided_are_listed_last() {
    let mut fixture =
        Fixture::new("(ts TIMESTAMP) PARTITIONED BY (hours(ts)) TBLPROPERTIES ('format-version'='1')").await;
    fixture.append("2024-01-31T10:00:00").await;
    fixture.alter("DROP PARTITION FIELD hours(ts)").await;
    fixture.append("2024-01-31T11:00:00").await;
    fixture.append("2024-01-31T12:00:00").await;
    let spec_ids: Vec<_> = fixture.manifests().await.iter().map(|manifest| manifest.spec_id).collect();
    assert_eq!(spec_ids, [1, 1, 0]);
}

#[tokio::test]
async fn a_file_with_an_erased_partition_value_is_overwritten_by_its_rows_and_repaired_by_compaction() {
    let mut fixture = Fixture::with_mode(2, "copy-on-write", "PARTITIONED BY (part)").await;
    fixture.append("1,a,1").await;
    for text in ["2,x,2", "3,y,3"] {
        let file = fixture.write_uncommitted_file(text).await;
        fixture.add_foreign_file(DataFile { partition: vec![Some(Value::Erased)], ..file }).await;
    }
    let mut transaction = fixture.begin();
    transaction.overwrite_partitions(rows(&transaction, "4,x,4")).await.unwrap();
    fixture.commit(transaction).await;
    assert_eq!(fixture.rows().await, "1,a,1 3,y,3 4,x,4");
    assert_eq!(fixture.compact(CompactOptions::default()).await.rewritten_files, 1);
    assert!(!fixture.live(DataContentType::Data).await.iter().any(|entry| entry.file.has_erased_partition()));
}
