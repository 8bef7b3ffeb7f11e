//! Types, transforms and paths as text: a parsed value round-trips through its display form.
#![no_main]

use firn_fuzz::{COLUMNS, accepted, assert_json_round_trips, write_seed_corpus};
use firn_spec::sql::{parse_path, parse_type, type_to_sql};
use firn_spec::{Field, Schema, TableDefinition, TableMetadata, Transform, Type, VariantPath};

const SEEDS: [&str; 14] = [
    "decimal(38, 10)",
    "fixed[16]",
    "timestamptz_ns",
    "geometry(srid:4326)",
    "geography(OGC:CRS84, vincenty)",
    "GEOGRAPHY(4326, 'thomas')",
    "ROW(a VARCHAR(3), \"b c\" TIMESTAMP(9) WITH TIME ZONE, m MAP(INTEGER, ARRAY(DOUBLE PRECISION)))",
    "STRUCT<a: DATE NOT NULL DEFAULT '2024-02-29' COMMENT 'it''s', b: ARRAY<INT> DEFAULT '[1, null]'>",
    "STRUCT<m: MAP<STRING, FLOAT> DEFAULT '{\"keys\": [\"a\"], \"values\": [1.5]}', s: ROW(t TIME) DEFAULT '{}'>",
    "STRUCT<xs: ARRAY<DATE> DEFAULT '[19000]', t: ARRAY<TIME> DEFAULT '[5]', f: FIXED(1) DEFAULT X'00'>",
    "bucket[16]",
    "truncate[4]",
    "$.a['b.c'][0][\"d\\\"\"]",
    "a.\"b \"\"c\".`d`.U&\"\\001B\"",
];

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(generate_seeds()), |bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        check_text(text);
    }
});

fn generate_seeds() -> impl Iterator<Item = String> {
    SEEDS.map(String::from).into_iter().chain([format!("STRUCT<{COLUMNS}>")])
}

fn check_text(text: &str) {
    if let Some(ty) = accepted(text.parse::<Type>()) {
        assert_eq!(ty.to_string().parse(), Ok(ty.clone()));
        check_metadata_round_trip(ty);
    }
    if let Some(ty) = accepted(parse_type(text)) {
        assert_eq!(parse_type(&type_to_sql(&ty)), Ok(ty.clone()));
        check_metadata_round_trip(ty);
    }
    if let Some(path) = accepted(parse_path(text)) {
        assert_eq!(parse_path(&path.to_string()), Ok(path));
    }
    if let Some(path) = accepted(text.parse::<VariantPath>()) {
        assert_eq!(path.to_string().parse(), Ok(path));
    }
    let transform = Transform::from(text.to_owned());
    assert_eq!(Transform::from(transform.to_string()), transform);
}

fn check_metadata_round_trip(ty: Type) {
    let definition = TableDefinition::new(Schema::new(vec![Field::optional(0, "c", ty)]));
    if let Some(table) = accepted(TableMetadata::create("/t", &definition)) {
        assert_json_round_trips(&table);
    }
}
