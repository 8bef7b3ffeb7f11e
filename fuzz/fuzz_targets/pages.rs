//! Parquet data files: the footer reader and the page decoder give valid arrays or an error.
//!
//! The seeds are uncompressed and have no page checksums, so that a mutation reaches the decoder.
#![no_main]

use std::sync::{Arc, LazyLock};

use firn_compute::arrow::array::RecordBatch;
use firn_compute::parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use firn_compute::parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use firn_evolution::sql::parse_create_table;
use firn_formats::{Input, InputSet, ReadOptions};
use firn_fuzz::{RUNTIME, accepted, write_seed_corpus};
use firn_reader::io::object_store::memory::InMemory;
use firn_reader::{Scan, ScanPlan, ScanTask, Storage, StoredTable};
use firn_spec::sql::Parser;
use firn_spec::{DataFile, Predicate, TableMetadata};
use futures::TryStreamExt;

const COLUMNS: &str = "id BIGINT NOT NULL, flag BOOLEAN, text STRING, amount DECIMAL(9, 2), \
    items ARRAY<STRUCT<count: INT, weight: DOUBLE>>";
const ROWS: &str = r#"{"id": 1, "flag": true, "text": "é", "amount": 1.25, "items": [{"count": 1}, null]}
{"id": 2, "text": "longer than twelve bytes", "items": []}
{"id": 2, "flag": false, "text": "é", "items": [{"count": 1, "weight": 0.5}]}
"#;
const FILE: &str = "mem://bucket/data.parquet";

static TABLE: LazyLock<StoredTable> = LazyLock::new(|| {
    let statement = Parser::parse_all(&format!("CREATE TABLE t ({COLUMNS})"), parse_create_table).unwrap();
    let metadata = TableMetadata::create("/t", &statement.definition(None).unwrap()).unwrap();
    StoredTable {
        metadata: Arc::new(metadata),
        metadata_location: String::new(),
        storage: Storage::default(),
    }
});

libfuzzer_sys::fuzz_target!(init: initialize(), |bytes: &[u8]| {
    let batches: firn_reader::Result<Vec<_>> = RUNTIME.block_on(async {
        let storage = Storage::default().with_object_store("mem://bucket", Arc::new(InMemory::new()));
        storage.put(FILE, bytes.to_vec().into()).await?;
        let file = DataFile::parquet(FILE, 3, bytes.len() as _);
        let task = ScanTask { file, residual: Predicate::Always, ..ScanTask::default() };
        let recipe = Scan::new(&TABLE).plan().await?.recipe().clone();
        ScanPlan::from_parts(storage, recipe, vec![task]).stream().try_collect().await
    });
    for batch in accepted(batches).unwrap_or_default() {
        batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
    }
});

fn initialize() {
    // The reader turns a panic of the parquet or arrow crates into an error. Only other panics abort.
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !file.contains("/parquet-") && !file.contains("/arrow-") && !file.contains("/bytes-") {
            abort(panic);
        }
    }));
    write_seed_corpus(build_seeds());
}

fn build_seeds() -> Vec<Vec<u8>> {
    let batches: Vec<RecordBatch> = RUNTIME.block_on(async {
        let input = Input::stream("rows.jsonl", ROWS.as_bytes());
        let inputs = InputSet::open(vec![input], ReadOptions::default()).await.unwrap();
        inputs.read(TABLE.metadata.current_schema()).await.unwrap().try_collect().await.unwrap()
    });
    let mut seeds = Vec::new();
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        for has_dictionary in [true, false] {
            let properties = WriterProperties::builder()
                .set_writer_version(version)
                .set_dictionary_enabled(has_dictionary)
                .set_statistics_enabled(EnabledStatistics::None)
                .build();
            let options =
                ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
            let mut writer =
                ArrowWriter::try_new_with_options(Vec::new(), batches[0].schema(), options).unwrap();
            batches.iter().for_each(|batch| writer.write(batch).unwrap());
            seeds.push(writer.into_inner().unwrap());
        }
    }
    seeds
}
