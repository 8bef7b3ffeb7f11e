//! Shared code of the fuzz targets: corpus seeding, and a table with every type.

mod input_files;

use std::fmt::Display;
use std::path::Path;
use std::sync::LazyLock;

use firn_evolution::sql::{parse_changes, parse_create_table};
use firn_evolution::{Change, Finding, ObligationKind, evolve};
use firn_spec::sql::{Parser, parse_filter};
use firn_spec::{Names, Predicate, TableMetadata};
use tokio::runtime::{Builder, Runtime};

pub use self::input_files::check_input_file;

/// The runtime of the targets that call async APIs.
pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

/// Columns of the types that every format version supports.
pub const COLUMNS: &str = "id BIGINT NOT NULL, i INT COMMENT 'n', b BOOLEAN, f FLOAT, d DOUBLE, m DECIMAL(9, 2), \
    day DATE, t TIME, ts TIMESTAMP, tz TIMESTAMPTZ, s STRING, u UUID, x FIXED(3), bin BINARY, \
    st STRUCT<a: INT, z: STRUCT<c: STRING>>, xs ARRAY<STRUCT<e: INT>>, kv MAP<STRING, INT NOT NULL>";

const V3_COLUMNS: &str = ", ns TIMESTAMP_NS, v VARIANT, g GEOMETRY('EPSG:3857'), \
    gg GEOGRAPHY('OGC:CRS84', 'karney'), nothing UNKNOWN, n INT DEFAULT 7, since DATE DEFAULT '1969-12-31'";

/// Filters that together cover the grammar.
pub const FILTERS: [&str; 12] = [
    "id = 7 AND (i < -1.5e3 OR NOT b)",
    "i BETWEEN 1 AND 9 OR 3 >= id",
    "s LIKE 'ab%' OR starts_with(st.z.c, 'é') OR s NOT IN ('a', 'abc', NULL)",
    "isnan(f) OR d <> CAST('-0.0' AS DOUBLE) OR f > 1e39",
    "m IN (1.25, -0.01, DECIMAL '9999999.99') AND m < 0.001",
    "day >= DATE '1969-12-31' AND t < TIME '23:59:59.999999'",
    "ts > TIMESTAMP '2024-02-29 01:02:03.123456789' OR tz <= '2024-01-01T00:00:00+05:30'",
    "u = UUID '123e4567-e89b-12d3-a456-426614174000' OR x = X'00FF10' OR bin > 'a'::binary",
    "st IS NOT NULL AND \"st\".`a` IS DISTINCT FROM 1 AND b IS NOT TRUE",
    "v:a.b[0]['c d']::int = 1 OR try_variant_get(v, '$.a[1]', 'decimal(4, 1)') > 2 OR ns < '1970-01-02'",
    "ST_Intersects(g, ST_MakeEnvelope(0, 0, 1, 1, 3857)) OR ST_Within(ST_Point(1, 2), g)",
    "ST_DWithin(gg, ST_GeogFromText('POINT (1 2)'), 1000) OR ST_Contains(g, ST_GeomFromWKB(X'01'))",
];

/// Writes `seeds` to the directory `FIRN_FUZZ_CORPUS`, if that variable is set.
pub fn write_seed_corpus(seeds: impl IntoIterator<Item: AsRef<[u8]>>) {
    let Some(directory) = std::env::var_os("FIRN_FUZZ_CORPUS") else { return };
    for (index, seed) in seeds.into_iter().enumerate() {
        std::fs::write(Path::new(&directory).join(format!("seed-{index}")), seed).unwrap();
    }
}

/// Converts `result` to an `Option`, and asserts that an error has a message.
pub fn accepted<T>(result: Result<T, impl Display>) -> Option<T> {
    result.map_err(|error| assert!(!error.to_string().is_empty())).ok()
}

/// A table with every type of this format version, partitioned by every transform.
pub fn table(version: u8) -> TableMetadata {
    let extra_columns = if version == 3 { V3_COLUMNS } else { "" };
    let sql = format!(
        "CREATE TABLE t ({COLUMNS}{extra_columns}) \
         PARTITIONED BY (bucket(4, id), truncate(10, i), b, f, d, m, year(day), t, hour(ts), month(tz), \
         truncate(2, s), u, x, bin) SORTED BY (id DESC) TBLPROPERTIES ('format-version' = '{version}')"
    );
    let definition = Parser::parse_all(&sql, parse_create_table).unwrap().definition(None).unwrap();
    TableMetadata::create("/t", &definition).unwrap()
}

/// Binds the [`FILTERS`] that are valid for `table`.
pub fn predicates(table: &TableMetadata) -> Vec<Predicate> {
    let names = Names::new(table.current_schema());
    FILTERS.iter().filter_map(|text| parse_filter(text).unwrap().bind(&names).ok()).collect()
}

/// Parses `ALTER TABLE` clauses that are known to be valid.
pub fn changes(clauses: &str) -> Vec<Change> {
    Parser::parse_all(clauses, parse_changes).unwrap()
}

/// Commits `changes` as if the data passed every validation. Returns `None` if they are rejected.
pub fn alter(table: &TableMetadata, changes: &[Change]) -> Option<TableMetadata> {
    let evolution = accepted(evolve(table, changes))?;
    let finding = |kind| match kind {
        ObligationKind::CountFilesWithout => Finding::FilesWithout { missing: 1, total: 2 },
        _ => Finding::Met,
    };
    let findings: Vec<_> =
        evolution.obligations().iter().map(|obligation| finding(obligation.kind)).collect();
    let (commit, _) = evolution.discharge(&findings).unwrap();
    Some(table.commit(&commit, "/t/metadata/v1.metadata.json").expect("what evolve allows can be committed"))
}

/// Asserts that `table` round-trips through its JSON serialization.
pub fn assert_json_round_trips(table: &TableMetadata) {
    let written = table.to_json().expect("a table can be written");
    let read = TableMetadata::from_json(&written).expect("what was written can be read");
    assert_eq!(read.current_schema(), table.current_schema());
    let json = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).ok();
    let rewritten = read.to_json().unwrap();
    assert!(rewritten == written || json(&rewritten) == json(&written), "a second write differs");
}
