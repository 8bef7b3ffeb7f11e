//! Files that are corrupt, mislabelled or in an unsupported format.

use firn_spec::{DataFile, Field, FileFormat, Type};
use parquet::file::properties::{WriterProperties, WriterVersion};

use crate::deletes::write_deletion_vectors;
use crate::fixture::*;

fn read_error_after(change: impl FnOnce(&TableFixture, DataFile) -> DataFile) -> String {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    let file = change(&fixture, fixture.write_file(r#"{"id":1}"#));
    fixture.commit([file.clone()]);
    let error = fixture.read_error("*");
    assert!(error.contains(&file.path), "{error}");
    error
}

#[test]
fn orc_avro_and_encrypted_files_are_rejected_with_their_path() {
    assert!(
        read_error_after(|_, file| DataFile { format: FileFormat::Orc, ..file }).contains("format is ORC")
    );
    assert!(
        read_error_after(|_, file| DataFile { format: FileFormat::Avro, ..file }).contains("format is AVRO")
    );
    assert!(
        read_error_after(|_, file| DataFile { key_metadata: Some(vec![1]), ..file }).contains("encrypted")
    );
    assert!(
        read_error_after(|fixture, _| fixture.write_raw_file(b"PARE....\0\0\0\0PARE", 1))
            .contains("encrypted")
    );
}

#[test]
fn missing_empty_or_truncated_file_is_reported_with_its_path() {
    assert!(
        read_error_after(|_, file| DataFile { path: file.path.clone() + "-gone", ..file })
            .contains("does not exist")
    );
    assert!(read_error_after(|fixture, _| fixture.write_raw_file(b"", 1)).contains("truncated"));
    assert!(
        read_error_after(|fixture, file| fixture.write_raw_file(&std::fs::read(file.path).unwrap()[..60], 1))
            .contains("truncated")
    );
}

#[test]
fn levels_longer_than_their_page_are_rejected() {
    let error = read_error_after(|fixture, _| {
        let properties = WriterProperties::builder().set_writer_version(WriterVersion::PARQUET_2_0);
        let mut bytes =
            std::fs::read(fixture.write_file_with(&fixture.parse_rows(r#"{"id":1}"#), properties).path)
                .unwrap();
        // In Thrift: the definition levels' length, the repetition levels', and whether the page is compressed.
        let lengths = bytes.windows(5).position(|fields| matches!(fields, [0x15, 4, 0x15, 0, 0x11 | 0x12]));
        bytes[lengths.unwrap() + 1] = 0x7e;
        fixture.write_raw_file(&bytes, 1)
    });
    assert!(error.contains("the levels have 63 bytes"), "{error}");
}

#[test]
fn wrong_file_size_in_the_manifest_is_tolerated() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    fixture.commit(
        [0, 9, 1 << 40]
            .map(|size| DataFile { file_size_in_bytes: size, ..fixture.write_file(r#"{"id":1}"#) }),
    );
    assert_eq!(fixture.read_rows("id"), ["1"; 3]);
}

#[test]
fn corrupt_deletion_vector_fails_the_scan() {
    let mut fixture = TableFixture::new([field(1, "id", "int")]);
    let file = fixture.append(r#"{"id":1} {"id":2}"#);
    let vector = write_deletion_vectors(&fixture, &[(&file, &[0])]).remove(0);
    let mut bytes = std::fs::read(&vector.path).unwrap();
    bytes[30] ^= 1;
    std::fs::write(&vector.path, bytes).unwrap();
    fixture.commit([vector.clone()]);
    assert!(fixture.read_error("id").contains(&vector.path));
}

#[test]
fn any_corrupt_byte_yields_rows_or_an_error_with_the_path() {
    let list = Field::optional(3, "xs", Type::list(4, Type::Double));
    let mut fixture = TableFixture::new([
        field(1, "id", "long"),
        field(2, "name", "string"),
        list,
        field(5, "flag", "boolean"),
    ]);
    let json: String = (0..40)
        .map(|id| format!(r#"{{"id":{id},"name":"name {}","xs":[1,null],"flag":true}} {{}}"#, id % 7))
        .collect();
    let file = fixture.write_file_with(&fixture.parse_rows(&json), WriterProperties::builder());
    fixture.commit([file.clone()]);
    let valid = std::fs::read(&file.path).unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    let mut failure_count = 0;
    block_on(async {
        let plan = fixture.scan("* where id > 3 or id is null").plan().await.unwrap();
        for index in 0..valid.len() {
            let mut bytes = valid.clone();
            bytes[index] = rng.u8(..);
            std::fs::write(&file.path, bytes).unwrap();
            if let Err(error) = read_plan(&plan).await {
                assert!(error.to_string().contains(&file.path), "byte {index}: {error}");
                failure_count += 1;
            }
        }
    });
    assert!(failure_count > 100);
}

#[test]
fn deeply_nested_schema_is_rejected() {
    // In Thrift: a version, then a list of 100,000 groups, each named `g` and the parent of the next.
    let mut bytes =
        [&b"\x15\x02\x19\xfc\xa0\x8d\x06"[..], &b"\x35\x02\x18\x01g\x15\x02\x00".repeat(100_000)].concat();
    bytes.extend((bytes.len() as u32).to_le_bytes());
    bytes.extend(b"PAR1");
    assert!(
        read_error_after(|fixture, _| fixture.write_raw_file(&bytes, 1))
            .contains("nested over 256 groups deep")
    );
}
