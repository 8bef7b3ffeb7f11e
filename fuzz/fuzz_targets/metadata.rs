//! Table metadata: metadata that parses can be inspected, serialized and altered.
#![no_main]

use std::collections::HashMap;
use std::io::Write;
use std::sync::LazyLock;

use firn_evolution::sql::{parse_create_table, show_create_table};
use firn_evolution::{Change, blame, changes_between, evolve, faults, history, impact, log_entries_to_read};
use firn_fuzz::{accepted, alter, assert_json_round_trips, changes, table, write_seed_corpus};
use firn_spec::sql::Parser;
use firn_spec::{
    At, Commit, ManifestContent, ManifestWriter, NameMapping, Names, RefKind, Snapshot, SnapshotRef,
    TableMetadata, Update,
};
use serde_json::{Value as Json, json};

static CHANGES: LazyLock<Vec<Vec<Change>>> = LazyLock::new(|| {
    let clauses = [
        "ADD COLUMN added STRUCT<a: INT>",
        "RENAME COLUMN s TO z KEEP ALIAS FOR 1 DAY",
        "DROP COLUMN st",
        "RESTORE COLUMN kv",
        "REVERT SCHEMA TO 0",
        "ADD PARTITION FIELD bucket(2, s)",
        "WRITE ORDERED BY s",
        "SET TBLPROPERTIES ('format-version' = '3')",
    ];
    clauses.map(changes).into()
});

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(generate_seeds()), |bytes: &[u8]| {
    let Some(table) = accepted(TableMetadata::from_json(bytes)) else { return };
    inspect(&table);
    // A catalog response is parsed by serde, and a metadata file by a faster parser. The two must agree.
    if let Ok(by_serde) = serde_json::from_slice::<TableMetadata>(bytes) {
        assert_eq!((by_serde.schemas(), by_serde.snapshots()), (table.schemas(), table.snapshots()));
    }
    assert_json_round_trips(&table);
    for changes in &*CHANGES {
        if let Some(evolution) = accepted(evolve(&table, changes)) {
            impact(&table, evolution.metadata(), &[1]);
            assert_json_round_trips(evolution.metadata());
        }
    }
    if let Some(appended) = append(&table, "main") {
        assert_json_round_trips(&appended);
    }
});

// Byte mutations rarely produce well-formed JSON, so three quarters of the mutations operate on the JSON tree.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let tree = serde_json::from_slice(&bytes[..size]).ok().filter(|_| rng.u8(..4) > 0);
    match tree.map(|tree| mutate_json(tree, &mut rng).to_string()).filter(|text| text.len() <= max_size) {
        Some(text) => {
            bytes[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(bytes, size, max_size),
    }
});

fn mutate_json(mut tree: Json, rng: &mut fastrand::Rng) -> Json {
    let other = choose_node(&mut tree, rng).clone();
    let numbers = [0, 1, 2, 3, -1, 1000, i32::MAX.into(), i32::MIN.into(), i64::MAX, i64::MIN];
    match (choose_node(&mut tree, rng), rng.u8(..4)) {
        (node, 0) => *node = other,
        (Json::Array(items), 1) if !items.is_empty() => items.push(items[rng.usize(..items.len())].clone()),
        (Json::Array(items), _) if !items.is_empty() => drop(items.remove(rng.usize(..items.len()))),
        (Json::Object(members), _) => members.retain(|_, _| rng.u8(..8) > 0),
        (Json::Bool(flag), _) => *flag = !*flag,
        (node @ Json::String(_), 1) => *node = json!(""),
        (node, _) => *node = json!(rng.choice(numbers)),
    }
    tree
}

fn choose_node<'a>(node: &'a mut Json, rng: &mut fastrand::Rng) -> &'a mut Json {
    let children =
        node.as_array().map(Vec::len).or(node.as_object().map(|members| members.len())).unwrap_or(0);
    if children == 0 || rng.u8(..6) == 0 {
        return node;
    }
    let position = rng.usize(..children);
    match node {
        Json::Object(members) => choose_node(members.values_mut().nth(position).unwrap(), rng),
        _ => choose_node(&mut node[position], rng),
    }
}

fn generate_seeds() -> Vec<Vec<u8>> {
    let mut seeds = vec![table(3).to_json().unwrap()];
    for (version, extra_columns) in [(1, ""), (2, ""), (3, ", d DATE DEFAULT '2024-01-01', g GEOGRAPHY")] {
        let sql = format!(
            "CREATE TABLE t (i INT NOT NULL, s STRING, st STRUCT<a: ARRAY<TIME>>, kv MAP<INT, FLOAT>{extra_columns}) \
             PARTITIONED BY (truncate(2, i)) SORTED BY (s) TBLPROPERTIES ('format-version' = '{version}', \
             'schema.name-mapping.default' = '[{{\"field-id\": 1, \"names\": [\"i\"]}}]')"
        );
        let definition = Parser::parse_all(&sql, parse_create_table).unwrap().definition(None).unwrap();
        let table = append(&TableMetadata::create("/t", &definition).unwrap(), "main").unwrap();
        let clauses =
            "DROP COLUMN kv, ALTER i TYPE BIGINT, RENAME COLUMN st TO t KEEP ALIAS, ADD PARTITION FIELD s";
        let table = alter(&table, &changes(clauses)).unwrap();
        seeds.push(append(&append(&table, "main").unwrap(), "audit").unwrap().to_json().unwrap());
    }
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&seeds[1]).unwrap();
    seeds.push(encoder.finish().unwrap());
    seeds
}

fn append(table: &TableMetadata, branch: &str) -> Option<TableMetadata> {
    let snapshot_id = 100 + table.snapshots().len() as i64;
    let snapshot = Snapshot {
        snapshot_id,
        parent_snapshot_id: table.current_snapshot().map(|parent| parent.snapshot_id),
        sequence_number: table.next_sequence_number(),
        timestamp_ms: table.last_updated_ms(),
        manifest_list: Some("/t/list.avro".into()),
        summary: [("operation".into(), "append".into())].into(),
        schema_id: Some(table.current_schema().id()),
        first_row_id: table.next_row_id(),
        added_rows: table.next_row_id().map(|_| 1),
        ..Snapshot::default()
    };
    let reference = SnapshotRef::new(RefKind::Branch, snapshot_id);
    let updates =
        vec![Update::AddSnapshot { snapshot }, Update::SetSnapshotRef { ref_name: branch.into(), reference }];
    accepted(table.commit(&Commit::new(table, updates), "/t/metadata/v1.metadata.json"))
}

fn inspect(table: &TableMetadata) {
    faults(table);
    show_create_table("t", table);
    log_entries_to_read(table);
    blame(&history(table, &HashMap::new()));
    accepted(NameMapping::from_properties(table.properties()));
    for schema in table.schemas() {
        changes_between(table, table.current_schema(), schema);
        let names = Names::for_table(table, schema);
        for field in schema.walk() {
            table.has_illegal_promotion(field.id);
            accepted(names.resolve(&schema.path_of(field.id).unwrap_or_default()));
        }
    }
    for spec in table.specs() {
        accepted(ManifestWriter::new(table, spec.spec_id, ManifestContent::Data, 1));
    }
    for snapshot in table.snapshots() {
        assert!(table.ancestry(snapshot.snapshot_id).count() > 0);
        accepted(table.version_at(&At::Snapshot(snapshot.snapshot_id)));
        accepted(table.version_at(&At::Time(snapshot.timestamp_ms)));
    }
}
