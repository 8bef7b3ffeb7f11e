//! Inputs that far exceed each documented limit. `firn` must reject them within its memory and CPU time limits.

use std::io::Write;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};

use super::command::{LimitedCommand, MEMORY_LIMIT_GIB};
use super::fixture::Fixture;
use super::scan::block_on;
use super::target_file::FileKind;
use super::test_case::ReadFailure;

const NESTING_DEPTH: usize = 200_000;
/// Decompressed size of each decompression bomb, which exceeds the memory limit.
const BOMB_MIB: usize = 3 << 10;

pub(super) fn check_limits(
    command: &LimitedCommand<'_>,
    fixture: &Fixture,
    failures: &mut Vec<String>,
) -> String {
    let mut durations = Vec::new();
    let mut expect_error = |description: &str, arguments: &[&str], keywords: &[&str]| {
        let start = Instant::now();
        match command.run(arguments) {
            Err(ReadFailure::Error(message)) if keywords.iter().any(|keyword| message.contains(keyword)) => {
                durations.push(start.elapsed())
            }
            Err(ReadFailure::Error(message) | ReadFailure::Crash(message)) => {
                failures.push(format!("{description}: {message:.500}"))
            }
            Ok(_) => failures.push(format!("{description} was accepted")),
        }
    };
    for (description, kind, bytes) in build_oversized_files() {
        let target = fixture.targets.iter().find(|target| target.kind == kind).unwrap();
        block_on(fixture.overwrite_file(target, &bytes));
        expect_error(description, &["scan", &fixture.location, "--format", "null"], &[&target.location]);
        block_on(fixture.overwrite_file(target, &target.bytes));
    }
    let script = command.warehouse.join("script.sql");
    for statement in build_nested_statements() {
        std::fs::write(&script, &statement).unwrap();
        expect_error(&statement[..40], &["sql", "-f", script.to_str().unwrap()], &["limit", "nest"]);
    }
    let max_seconds = durations.iter().max().map_or(0.0, Duration::as_secs_f64);
    format!(
        "{} inputs over a limit were rejected in {MEMORY_LIMIT_GIB} GiB, the slowest in {max_seconds:.1} s",
        durations.len()
    )
}

fn build_nested_statements() -> [String; 6] {
    let nest = |open: &str, inner: &str, close: &str| {
        open.repeat(NESTING_DEPTH) + inner + &close.repeat(NESTING_DEPTH)
    };
    [
        format!("CREATE TABLE deep (a {})", nest("ARRAY<", "INT", ">")),
        format!("SELECT id FROM plain WHERE {}", nest("(", "flag", ")")),
        format!("SELECT id FROM plain WHERE {}", nest("NOT ", "flag", "")),
        format!("SELECT parse_json('{}')", nest("[", "1", "]")),
        format!("SELECT ST_GeomFromText('{}')", nest("GEOMETRYCOLLECTION (", "POINT (0 0)", ")")),
        format!("SELECT ST_GeomFromWKB(X'{}')", nest("010700000001000000", "010700000000000000", "")),
    ]
}

fn build_oversized_files() -> [(&'static str, FileKind, Vec<u8>); 10] {
    let mebibyte = vec![b' '; 1 << 20];
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    gzip.write_all(&mebibyte).unwrap();
    let mut deflate = DeflateEncoder::new(Vec::new(), Compression::best());
    deflate.write_all(&mebibyte).and_then(|()| deflate.flush()).unwrap();
    let deflate = [deflate.get_ref().repeat(BOMB_MIB), vec![3, 0]].concat();
    // A zstd frame header, RLE blocks of 128 KiB each, and an empty last block.
    let zstd =
        [&b"\x28\xb5\x2f\xfd\x00\x38"[..], &b"\x02\x00\x10 ".repeat(BOMB_MIB * 8), b"\x01\0\0"].concat();

    let nest =
        |open: &str, close: &str| open.repeat(NESTING_DEPTH) + r#""int""# + &close.repeat(NESTING_DEPTH);
    let list = nest(r#"{"type": "list", "element-id": 2, "element": "#, "}");
    let metadata = format!(
        r#"{{"format-version": 1, "location": "t", "last-updated-ms": 0, "last-column-id": 2, "partition-spec": [],
        "schema": {{"type": "struct", "fields": [{{"id": 1, "name": "a", "required": false, "type": {list}}}]}}}}"#
    );
    let build_parquet_file =
        |footer: &[u8], length: u32| [b"PAR1", footer, &length.to_le_bytes(), b"PAR1"].concat();
    // Thrift compact encoding of a version and a list of 100,000 groups, each the parent of the next.
    let groups =
        [&b"\x15\x02\x19\xfc\xa0\x8d\x06"[..], &b"\x35\x02\x18\x01g\x15\x02\x00".repeat(100_000)].concat();
    [
        ("a gzip bomb", FileKind::Metadata, gzip.finish().unwrap().repeat(BOMB_MIB)),
        ("a deeply nested type", FileKind::Metadata, metadata.into()),
        ("a deflate bomb", FileKind::ManifestList, build_avro_file("deflate", r#""int""#, &deflate)),
        ("a zstandard bomb", FileKind::Manifest, build_avro_file("zstandard", r#""int""#, &zstd)),
        (
            "a snappy block that claims 4 GiB",
            FileKind::Manifest,
            build_avro_file("snappy", r#""int""#, b"\xff\xff\xff\xff\x0f...."),
        ),
        (
            "a deeply nested Avro schema",
            FileKind::ManifestList,
            build_avro_file("null", &nest(r#"{"type": "array", "items": "#, "}"), b""),
        ),
        ("a footer that claims 4 GiB", FileKind::Data, build_parquet_file(b"", u32::MAX)),
        (
            "a footer that claims 2^31 columns",
            FileKind::Data,
            build_parquet_file(b"\x15\x02\x19\xfc\xff\xff\xff\xff\x07", 9),
        ),
        (
            "a footer that claims 2^31 row groups",
            FileKind::Data,
            build_parquet_file(MANY_ROW_GROUPS, MANY_ROW_GROUPS.len() as u32),
        ),
        ("a deeply nested Parquet schema", FileKind::Data, build_parquet_file(&groups, groups.len() as u32)),
    ]
}

/// Thrift compact encoding of a version, a schema with one column (field ID 1), a row count of 0, and the header of a
/// list of 2^31 - 1 row groups.
const MANY_ROW_GROUPS: &[u8] =
    b"\x15\x02\x19\x2c\x48\x01s\x15\x02\x00\x15\x04\x25\x00\x18\x02id\x55\x02\x00\x16\x00\x19\xfc\xff\xff\xff\xff\x07";

/// Builds an Avro container file with one block whose record count is 1.
fn build_avro_file(codec: &str, schema: &str, block: &[u8]) -> Vec<u8> {
    let with_length_prefix = |bytes: &[u8]| {
        let mut zigzag = bytes.len() * 2;
        let mut length = Vec::new();
        while zigzag >= 0x80 {
            length.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        [&length[..], &[zigzag as u8], bytes].concat()
    };
    let header =
        ["avro.codec", codec, "avro.schema", schema].map(|text| with_length_prefix(text.as_bytes())).concat();
    [&b"Obj\x01\x04"[..], &header, &[0], &[7; 16], &[2], &with_length_prefix(block), &[7; 16]].concat()
}
