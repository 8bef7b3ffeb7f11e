//! The delete files and partition types that each format version allows in a manifest.

use firn_spec::{
    DataContentType, DataFile, FileFormat, ManifestContent, ManifestEntry, ManifestReader, ManifestStatus,
    ManifestWriter, PartitionField, PartitionSpec, TableDefinition, TableMetadata, Transform,
};

use crate::{assert_error_contains, schema};

fn push(version: &str, entry: &ManifestEntry) -> firn_spec::Result<()> {
    let mut definition = TableDefinition::new(schema(&[("a", "int")]));
    definition.properties.insert("format-version".into(), version.into());
    let table = TableMetadata::create("/t", &definition).unwrap();
    ManifestWriter::new(&table, 0, ManifestContent::Deletes, 7)?.push(entry)
}

fn new_delete_entry(content: DataContentType, format: FileFormat) -> ManifestEntry {
    ManifestEntry::added(7, DataFile { content, format, ..DataFile::parquet("d", 1, 1) })
}

#[test]
fn unsupported_or_incomplete_delete_file_is_rejected() {
    let positions = new_delete_entry(DataContentType::PositionDeletes, FileFormat::Parquet);
    assert_error_contains(push("1", &positions), "need format version 2");
    assert_eq!(push("2", &positions), Ok(()));
    assert_error_contains(push("3", &positions), "takes deletion vectors");
    assert_eq!(
        push("3", &ManifestEntry { status: ManifestStatus::Existing, sequence_number: 1, ..positions }),
        Ok(())
    );
    assert_error_contains(
        push("3", &new_delete_entry(DataContentType::PositionDeletes, FileFormat::Puffin)),
        "offset and size",
    );
    assert_error_contains(
        push("2", &new_delete_entry(DataContentType::EqualityDeletes, FileFormat::Parquet)),
        "key columns",
    );
}

#[test]
fn a_column_of_unknown_type_can_partition_a_table() {
    let spec = PartitionSpec::new(vec![PartitionField::new(1, 1000, "u", Transform::Identity)]);
    let definition = TableDefinition { spec, ..TableDefinition::new(schema(&[("u", "unknown")])) };
    let table = TableMetadata::create("/t", &definition).unwrap();
    let mut writer = ManifestWriter::new(&table, 0, ManifestContent::Data, 7).unwrap();
    writer
        .push(&ManifestEntry::added(7, DataFile { partition: vec![None], ..DataFile::parquet("d", 1, 1) }))
        .unwrap();
    let (bytes, manifest) = writer.finish("m.avro").unwrap();
    let mut entries = ManifestReader::new(&bytes, &manifest, &table, table.current_schema()).unwrap();
    assert_eq!(entries.next().unwrap().unwrap().file.partition, [None]);
}
