//! Puffin files and deletion vectors: a vector that can be read can be iterated and round-trips through the writer.
//!
//! Each input is parsed as a Puffin file, as a deletion vector blob, and as a bitmap with a valid checksum added.
#![no_main]

use firn_fuzz::{accepted, write_seed_corpus};
use firn_spec::{PuffinFooter, PuffinWriter, RoaringTreemap, read_deletion_vector};

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(generate_seeds()), |bytes: &[u8]| {
    for blob in accepted(PuffinFooter::read(bytes)).map(|footer| footer.blobs).unwrap_or_default() {
        if let Some(blob) = accepted(blob.read(bytes)) {
            check_vector(&blob);
        }
    }
    check_vector(bytes);
    let body = [b"\xd1\xd3\x39\x64", bytes].concat();
    let length = body.len() as u32;
let checksum = crc32fast::hash(&body);
    check_vector(&[&length.to_be_bytes(), &body[..], &checksum.to_be_bytes()].concat());
});

fn generate_seeds() -> Vec<Vec<u8>> {
    let vectors: [RoaringTreemap; 4] = [
        RoaringTreemap::new(),
        [0, 5, 70_000, 1 << 33].into(),
        (10..200_000).chain(300_000..300_009).collect(),
        (0..10_000).step_by(2).collect(),
    ];
    let mut seeds = Vec::new();
    for (file, blob) in vectors.iter().map(write_puffin_file) {
        seeds.extend([blob[8..blob.len() - 4].to_vec(), blob, file]);
    }
    let frames: [(&str, &[u8]); 2] = [
        ("zstd", b"\x28\xb5\x2f\xfd\x20\x04\x21\x00\x00firn"),
        ("lz4", b"\x04\x22\x4d\x18\x60\x40\x82\x04\x00\x00\x80firn\x00\x00\x00\x00"),
    ];
    for (codec, frame) in frames {
        let footer = serde_json::json!({"blobs": [{
            "type": "t", "fields": [1], "snapshot-id": 1, "sequence-number": 1,
            "offset": 4, "length": frame.len(), "compression-codec": codec,
        }]});
        let footer = footer.to_string().into_bytes();
        let length = (footer.len() as u32).to_le_bytes();
        seeds.push([b"PFA1", frame, b"PFA1", &footer, &length, &[0; 4], b"PFA1"].concat());
    }
    seeds
}

/// Returns a Puffin file with one deletion vector, and that vector's blob.
fn write_puffin_file(positions: &RoaringTreemap) -> (Vec<u8>, Vec<u8>) {
    let mut writer = PuffinWriter::default();
    writer.add_deletion_vector("data.parquet", positions).unwrap();
    let file = writer.finish().unwrap();
    let blob = PuffinFooter::read(&file).unwrap().blobs[0].read(&file).unwrap();
    (file, blob)
}

fn check_vector(blob: &[u8]) {
    let Some(positions) = accepted(read_deletion_vector(blob)) else { return };
    let first: Vec<_> = positions.iter().take(1000).collect();
    assert_eq!(first.len() as u64, positions.len().min(1000));
    assert!(first.is_sorted_by(|a, b| a < b) && first.iter().all(|position| positions.contains(*position)));
    assert_eq!(positions.max().map_or(0, |last| positions.rank(last)), positions.len());
    let merged = &positions | RoaringTreemap::from([3, 70_000]);
    let reread = read_deletion_vector(&write_puffin_file(&merged).1).unwrap();
    assert!(reread.is_superset(&positions) && reread.len() == merged.len());
}
