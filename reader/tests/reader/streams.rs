//! Row order, limits, partitions, and serialized tasks.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use firn_reader::io::object_store::memory::InMemory;
use firn_reader::{Scan, ScanPlan, ScanTask, Storage};
use firn_spec::arrow::schema_to_arrow;
use firn_spec::{DataFile, Field, Type, Value};
use futures::{StreamExt, TryStreamExt};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterVersion};

use crate::deletes::write_deletion_vectors;
use crate::fixture::*;

/// Creates a table in which `id` is sequential across files, and `noise` is incompressible.
fn create_sequential_table(files: i64, rows: i64, group_rows: usize) -> TableFixture {
    let mut fixture = TableFixture::new([field(1, "id", "long"), field(2, "noise", "long")]);
    let schema = Arc::new(schema_to_arrow(fixture.table.metadata.current_schema()));
    let mut rng = fastrand::Rng::with_seed(1);
    let file = |index: i64| {
        let ids = Int64Array::from_iter_values(index * rows..(index + 1) * rows);
        let noise = Int64Array::from_iter_values((0..rows).map(|_| rng.i64(..)));
        let batch = RecordBatch::try_new(schema.clone(), vec![Arc::new(ids), Arc::new(noise)]).unwrap();
        fixture.write_file_with(
            &batch,
            zstd_properties().set_dictionary_enabled(false).set_max_row_group_row_count(Some(group_rows)),
        )
    };
    let files: Vec<_> = (0..files).map(file).collect();
    fixture.commit(files);
    fixture
}

async fn collect_ids(batches: firn_reader::BatchStream) -> Vec<i64> {
    let ids = batches.map_ok(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec());
    ids.try_concat().await.unwrap()
}

fn sort_ids(mut ids: Vec<i64>) -> Vec<i64> {
    ids.sort_unstable();
    ids
}

#[test]
fn rows_are_ordered_by_default_and_returned_exactly_once_in_every_mode() {
    for (files, rows, group_rows) in [(40, 100, 30), (1, 400_000, 400_000)] {
        let fixture = create_sequential_table(files, rows, group_rows);
        let expected = Vec::from_iter(0..files * rows);
        block_on(async {
            let plan = fixture.scan("id").plan().await.unwrap();
            assert_eq!(collect_ids(plan.stream()).await, expected);
            assert_eq!(
                sort_ids(collect_ids(fixture.scan("id").unordered().plan().await.unwrap().stream()).await),
                expected
            );
            let partitions = futures::future::join_all(
                plan.partitions(3).into_iter().map(|partition| tokio::spawn(collect_ids(partition))),
            );
            assert_eq!(sort_ids(partitions.await.into_iter().flat_map(Result::unwrap).collect()), expected);
        });
    }
}

#[test]
fn unpolled_partition_does_not_block_the_others() {
    let fixture = create_sequential_table(10, 10, 10);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async {
        let mut partitions = fixture.scan("id").plan().await.unwrap().partitions(2);
        assert!(futures::poll!(partitions[0].next()).is_pending());
        assert_eq!(collect_ids(partitions.remove(1)).await.len(), 100);
    });
}

#[test]
fn limit_returns_the_first_rows_without_opening_later_files() {
    let fixture = create_sequential_table(50, 10, 10);
    let (rows, metrics) = run_scan(fixture.scan("id").limit(12)).unwrap();
    assert_eq!(rows, (0..12).map(|id| id.to_string()).collect::<Vec<_>>());
    assert_eq!((metrics.files_read, metrics.rows_returned), (2, 12));
    assert_eq!(run_scan(fixture.scan("id where id > 24").limit(2)).unwrap().0, ["25", "26"]);
    assert_eq!(run_scan(fixture.scan("id where id > 24").unordered().limit(33)).unwrap().0.len(), 33);
    assert!(run_scan(fixture.scan("id").limit(0)).unwrap().0.is_empty());
}

#[test]
fn with_no_columns_batches_count_the_matching_rows() {
    let fixture = create_sequential_table(3, 10, 4);
    assert_eq!(run_scan(fixture.scan("* where id >= 7").select(Vec::new())).unwrap().0.len(), 23);
    assert!(run_scan(Scan::new(&TableFixture::new([field(1, "id", "int")]).table)).unwrap().0.is_empty());
}

#[test]
fn a_stream_ends_after_an_error() {
    let fixture = create_sequential_table(3, 10, 10);
    block_on(async {
        for scan in [fixture.scan("id"), fixture.scan("id").unordered()] {
            let plan = scan.plan().await.unwrap();
            let mut tasks = plan.tasks().to_vec();
            tasks[1].file.path.push_str("-gone");
            let results: Vec<_> = plan.with_tasks(tasks).stream().collect().await;
            assert_eq!(results.iter().position(Result::is_err), Some(results.len() - 1));
        }
    });
}

#[test]
fn serialized_tasks_are_read_without_the_tables_metadata() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    let files = [r#"{"id":1} {"id":2} {"id":3}"#, r#"{"id":4}"#].map(|json| fixture.append(json));
    fixture.commit(write_deletion_vectors(&fixture, &[(&files[0], &[2])]));
    fixture.evolve([
        field(1, "id", "long"),
        struct_field(2, "s", [field(4, "x", "int")]),
        with_default(field(3, "d", "double"), Value::Double(0.5)),
    ]);
    block_on(async {
        let plan = fixture.scan("id, s.x, d, _row_id where id > 1").plan().await.unwrap();
        let recipe = serde_json::to_string(plan.recipe()).unwrap();
        let mut rows = Vec::new();
        for task in plan.tasks().iter().map(|task| serde_json::to_string(task).unwrap()) {
            let tasks = vec![serde_json::from_str(&task).unwrap()];
            rows.push(
                read_plan(&ScanPlan::from_parts(
                    Storage::default(),
                    serde_json::from_str(&recipe).unwrap(),
                    tasks,
                ))
                .await
                .unwrap(),
            );
        }
        assert_eq!(rows, [["2|null|0.5|1"], ["4|null|0.5|3"]]);
    });
}

#[test]
fn object_store_returns_the_same_rows_regardless_of_recorded_sizes() {
    for (files, rows) in [(300, 5), (2, 300_000)] {
        let fixture = create_sequential_table(files, rows, 100_000);
        let storage = Storage::default().with_object_store("mem://bucket", Arc::new(InMemory::new()));
        block_on(async {
            let upload_plan = async |query| {
                let plan = fixture.scan(query).plan().await.unwrap();
                let mut tasks = Vec::new();
                for (index, task) in plan.tasks().iter().enumerate() {
                    let path = format!("mem://bucket/{index}");
                    storage.put(&path, std::fs::read(&task.file.path).unwrap().into()).await.unwrap();
                    let file_size_in_bytes = task.file.file_size_in_bytes + [0, -9, 9][index % 3];
                    tasks.push(ScanTask {
                        file: DataFile { path, file_size_in_bytes, ..task.file.clone() },
                        ..task.clone()
                    });
                }
                ScanPlan::from_parts(storage.clone(), plan.recipe().clone(), tasks)
            };
            assert_eq!(collect_ids(upload_plan("*").await.stream()).await, Vec::from_iter(0..files * rows));
            assert_eq!(
                collect_ids(upload_plan("* where id in (3, 1499) or id = 3000000").await.stream()).await,
                [3, 1499]
            );
        });
    }
}

#[test]
fn an_object_store_is_read_in_pages_of_any_layout() {
    let mut fixture = TableFixture::new([
        field(1, "id", "long"),
        field(2, "text", "string"),
        Field::optional(3, "xs", Type::list(4, Type::Long)),
    ]);
    let mut rng = fastrand::Rng::with_seed(2);
    let row = |id| format!(r#"{{"id":{id},"text":"{} {id}","xs":[{id},{}]}}"#, rng.u128(..), rng.i64(..));
    let rows = fixture.parse_rows(&(0..40_000).map(row).collect::<String>());
    let create_paged_properties = || {
        zstd_properties()
            .set_write_batch_size(500)
            .set_data_page_size_limit(4000)
            .set_dictionary_page_size_limit(9000)
    };
    let layouts = [
        create_paged_properties().set_bloom_filter_enabled(true).set_max_row_group_row_count(Some(15_000)),
        create_paged_properties()
            .set_writer_version(WriterVersion::PARQUET_2_0)
            .set_compression(Compression::SNAPPY),
        create_paged_properties()
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true),
    ];
    let files = layouts.map(|layout| fixture.write_file_with(&rows, layout));
    fixture.commit(files);

    let expected = format_rows(&rows);
    let storage = Storage::default().with_object_store("mem://bucket", Arc::new(InMemory::new()));
    block_on(async {
        let plan = fixture.scan("* where id in (0, 499, 500, 14999, 22222, 39999)").plan().await.unwrap();
        for task in plan.tasks() {
            storage.put("mem://bucket/f", std::fs::read(&task.file.path).unwrap().into()).await.unwrap();
            let remote = ScanTask {
                file: DataFile { path: "mem://bucket/f".into(), ..task.file.clone() },
                ..task.clone()
            };
            let rows = read_plan(&ScanPlan::from_parts(storage.clone(), plan.recipe().clone(), vec![remote]))
                .await
                .unwrap();
            assert_eq!(rows, [0, 499, 500, 14_999, 22_222, 39_999].map(|id| expected[id].as_str()));
        }
    });
}

#[test]
fn example_reads_a_table_directory_into_arrow() {
    let fixture = create_sequential_table(2, 3, 3);
    let directory = fixture.table.metadata.location();
    std::fs::create_dir(format!("{directory}/metadata")).unwrap();
    std::fs::write(
        format!("{directory}/metadata/v1.metadata.json"),
        fixture.table.metadata.to_json().unwrap(),
    )
    .unwrap();
    let batches = block_on(crate::scan_to_arrow::read_table(directory)).unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 6);
}
