use firn_spec::{PuffinFooter, PuffinWriter, RoaringTreemap, read_deletion_vector};

use crate::assert_error_contains;

fn write_puffin_file(vectors: &[RoaringTreemap]) -> (Vec<u8>, Vec<std::ops::Range<usize>>) {
    let mut writer = PuffinWriter::default();
    let ranges = vectors.iter().map(|positions| writer.add_deletion_vector("d.parquet", positions).unwrap());
    let ranges = ranges.map(|range| range.start as usize..range.end as usize).collect();
    (writer.finish().unwrap(), ranges)
}

#[test]
fn a_deletion_vector_is_laid_out_as_the_spec_says() {
    let (file, ranges) = write_puffin_file(&[[5].into()]);
    let length = &[0, 0, 0, 34][..];
    let magic = b"\xd1\xd3\x39\x64";
    let bitmaps = [1, 0, 0, 0, 0, 0, 0, 0];
    let key = [0; 4];
    let portable_roaring = [0x3a, 0x30, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 16, 0, 0, 0, 5, 0];
    assert!(file.starts_with(&[b"PFA1", length, magic, &bitmaps, &key, &portable_roaring].concat()));
    assert_eq!(ranges[0], 4..46);
}

#[test]
fn vectors_that_share_a_file_are_found_by_the_offsets_in_its_footer() {
    let vectors = [RoaringTreemap::from_iter(0..100_000), [1, 1 << 40].into()];
    let (file, ranges) = write_puffin_file(&vectors);
    let footer = PuffinFooter::read(&file).unwrap();
    for ((blob, range), positions) in footer.blobs.iter().zip(ranges).zip(&vectors) {
        assert_eq!(blob.read(&file).unwrap(), file[range.clone()]);
        assert_eq!(blob.properties["cardinality"], positions.len().to_string());
        assert_eq!(&read_deletion_vector(&file[range]).unwrap(), positions);
    }
    assert_eq!(footer.blobs.len(), 2);
}

#[test]
fn corrupt_deletion_vector_is_rejected() {
    let (mut file, ranges) = write_puffin_file(&[[5].into()]);
    assert_error_contains(read_deletion_vector(&file[4..45]), "length");
    assert_error_contains(PuffinFooter::read(&file[..50]), "footer");
    file[40] ^= 1;
    assert_error_contains(read_deletion_vector(&file[ranges[0].clone()]), "checksum");
}

/// Encodes a blob with a valid checksum from keys and their 32-bit bitmaps.
fn encode_blob(bitmaps: &[(u32, &[u32])], trailer: &[u8]) -> Vec<u8> {
    let mut body = [&b"\xd1\xd3\x39\x64"[..], &(bitmaps.len() as u64).to_le_bytes()].concat();
    for (key, positions) in bitmaps {
        body.extend(key.to_le_bytes());
        roaring::RoaringBitmap::from_iter(*positions).serialize_into(&mut body).unwrap();
    }
    body.extend(trailer);
    [&(body.len() as u32).to_be_bytes(), &body[..], &crc32fast::hash(&body).to_be_bytes()].concat()
}

#[test]
fn empty_bitmaps_written_by_java_are_ignored() {
    assert_eq!(read_deletion_vector(&encode_blob(&[(0, &[]), (1, &[5])], b"")), Ok([(1 << 32) + 5].into()));
}

#[test]
fn duplicate_or_negative_bitmap_keys_are_rejected() {
    assert_error_contains(read_deletion_vector(&encode_blob(&[(0, &[1]), (0, &[2])], b"")), "malformed");
    assert_error_contains(read_deletion_vector(&encode_blob(&[(1 << 31, &[1])], b"")), "malformed");
    assert_error_contains(read_deletion_vector(&encode_blob(&[(0, &[1])], b"more")), "malformed");
    assert_error_contains(PuffinWriter::default().add_deletion_vector("d", &[1 << 63].into()), "position");
}
