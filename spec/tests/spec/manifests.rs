//! Firn's Avro against the apache-avro crate, both ways.

use apache_avro::types::Value as Avro;
use firn_spec::{
    ColumnMetrics, DataContentType, DataFile, FileFormat, FormatVersion, ManifestContent, ManifestEntry,
    ManifestFile, ManifestGroup, ManifestReader, ManifestStatus, ManifestWriter, PartitionField,
    PartitionSpec, Snapshot, TableDefinition, TableMetadata, Transform, Type, Value, read_manifest_list,
    write_manifest_list,
};
use serde_json::json;

use crate::{assert_error_contains, schema, value};

/// Names that Avro forbids, and a value of each type that can be a partition.
const PARTITIONS: [(&str, &str, &str); 14] = [
    ("a.b", "boolean", "true"),
    ("1st", "int", "-1"),
    ("with space", "long", "5000000000"),
    ("with_x20space", "float", "-0.0"),
    ("😎", "double", "NaN"),
    ("한글", "decimal(20,2)", "-1.28"),
    ("same", "decimal(20,2)", "0"),
    ("d", "date", "1969-12-31"),
    ("t", "time", "23:59:59.999999"),
    ("ts", "timestamptz", "2024-01-01 00:00:00.000001"),
    ("ns", "timestamp_ns", "1969-12-31 23:59:59.999999999"),
    ("s", "string", ""),
    ("f", "fixed[2]", "00ff"),
    ("bin", "binary", "80"),
];

fn create_partitioned_table(version: FormatVersion, columns: &[(&str, &str)]) -> TableMetadata {
    let fields = columns
        .iter()
        .zip(1..)
        .map(|((name, _), id)| PartitionField::new(id, 999 + id, *name, Transform::Identity));
    let definition = TableDefinition {
        spec: PartitionSpec::new(fields.collect()),
        properties: [("format-version".into(), version.to_string())].into(),
        ..TableDefinition::new(schema(columns))
    };
    TableMetadata::create("/t", &definition).unwrap()
}

fn write(
    table: &TableMetadata,
    content: ManifestContent,
    entries: &[ManifestEntry],
) -> (Vec<u8>, ManifestFile) {
    let mut writer = ManifestWriter::new(table, 0, content, 7).unwrap();
    entries.iter().for_each(|entry| writer.push(entry).unwrap());
    writer.finish("m.avro").unwrap()
}

fn read(
    bytes: &[u8],
    manifest: &ManifestFile,
    table: &TableMetadata,
) -> firn_spec::Result<Vec<ManifestEntry>> {
    ManifestReader::new(bytes, manifest, table, table.current_schema())?.collect()
}

fn new_data_file(partition: i32, rows: i64) -> DataFile {
    DataFile {
        partition: vec![Some(Value::Int(partition))],
        ..DataFile::parquet(format!("{partition}.parquet"), rows, 1)
    }
}

fn read_with_apache_avro(bytes: &[u8]) -> Vec<Avro> {
    apache_avro::Reader::new(bytes).unwrap().map(Result::unwrap).collect()
}

fn get_field<'a>(record: &'a Avro, name: &str) -> &'a Avro {
    let Avro::Record(fields) = record else { panic!("{record:?} is no record") };
    match &fields.iter().find(|(candidate, _)| candidate == name).unwrap_or_else(|| panic!("no {name}")).1 {
        Avro::Union(_, inner) => inner,
        other => other,
    }
}

#[test]
fn manifests_of_every_version_and_partition_type_are_valid_avro_and_read_back() {
    for version in [FormatVersion::V1, FormatVersion::V2, FormatVersion::V3] {
        let columns =
            PARTITIONS.iter().filter(|(_, ty, _)| version == FormatVersion::V3 || *ty != "timestamp_ns");
        let table = create_partitioned_table(
            version,
            &columns.clone().map(|(name, ty, _)| (*name, *ty)).collect::<Vec<_>>(),
        );
        let metrics = ColumnMetrics {
            size: Some(9),
            null_count: Some(0),
            lower_bound: Some(vec![1]),
            ..ColumnMetrics::new(2)
        };
        let full = DataFile {
            partition: columns.map(|(_, ty, text)| Some(value(text, ty))).collect(),
            metrics: vec![metrics],
            split_offsets: vec![4, 900],
            sort_order_id: Some(0),
            ..DataFile::parquet("s3://b/100%/é.parquet", 3, 1000)
        };
        let nulls = DataFile { partition: vec![None; full.partition.len()], ..DataFile::parquet("n", 0, 1) };
        let (bytes, manifest) = write(
            &table,
            ManifestContent::Data,
            &[full.clone(), nulls.clone()].map(|file| ManifestEntry::added(7, file)),
        );

        let stored = get_field(&read_with_apache_avro(&bytes)[0], "data_file").clone();
        assert_eq!(get_field(&stored, "file_path"), &Avro::String(full.path.clone()));
        assert_eq!(get_field(get_field(&stored, "partition"), "_1st"), &Avro::Int(-1));
        assert_eq!(get_field(get_field(&stored, "partition"), "d"), &Avro::Date(-1));
        assert!(
            matches!(get_field(get_field(&stored, "partition"), "_xD83D_xDE0E"), Avro::Double(nan) if nan.is_nan())
        );
        let files: Vec<_> =
            read(&bytes, &manifest, &table).unwrap().into_iter().map(|entry| entry.file).collect();
        assert_eq!(files, [full, nulls]);
        let nan = &manifest.partitions[4];
        assert_eq!((nan.contains_null, nan.contains_nan, &nan.lower_bound), (true, Some(true), &None));
    }
}

#[test]
fn added_entries_inherit_their_sequence_number_and_existing_ones_keep_theirs() {
    let table = create_partitioned_table(FormatVersion::V2, &[("p", "int")]);
    let old = ManifestEntry {
        status: ManifestStatus::Existing,
        snapshot_id: 1,
        sequence_number: 2,
        file_sequence_number: Some(3),
        file: new_data_file(2, 5),
    };
    let (bytes, manifest) =
        write(&table, ManifestContent::Data, &[ManifestEntry::added(7, new_data_file(1, 10)), old.clone()]);
    assert_eq!(get_field(&read_with_apache_avro(&bytes)[0], "sequence_number"), &Avro::Null);

    let mut snapshot = Snapshot { snapshot_id: 7, sequence_number: 9, ..Snapshot::default() };
    let list = write_manifest_list(FormatVersion::V2, &mut snapshot, &[manifest]).unwrap();
    let stored = &read_with_apache_avro(&list)[0];
    let numbers = ["sequence_number", "min_sequence_number", "added_rows_count", "existing_rows_count"];
    assert_eq!(numbers.map(|name| get_field(stored, name).clone()), [9, 2, 10, 5].map(Avro::Long));
    let entries = read(&bytes, &read_manifest_list(&list).unwrap()[0], &table).unwrap();
    assert_eq!((entries[0].sequence_number, entries[0].file_sequence_number), (9, Some(9)));
    assert_eq!(entries[1], old);
}

#[test]
fn row_ids_are_inherited_by_live_files_that_have_none() {
    let table = create_partitioned_table(FormatVersion::V3, &[("p", "int")]);
    let entry = |status, first_row_id, rows| ManifestEntry {
        status,
        sequence_number: 1,
        ..ManifestEntry::added(7, DataFile { first_row_id, ..new_data_file(1, rows) })
    };
    let entries = [
        entry(ManifestStatus::Existing, Some(800), 25),
        entry(ManifestStatus::Deleted, None, 7),
        entry(ManifestStatus::Added, None, 50),
        entry(ManifestStatus::Added, None, 50),
    ];
    let (bytes, manifest) = write(&table, ManifestContent::Data, &entries);
    let assigned = ManifestFile { first_row_id: Some(925), ..manifest.clone() };
    let mut snapshot = Snapshot { sequence_number: 2, first_row_id: Some(1000), ..Snapshot::default() };
    let list = write_manifest_list(FormatVersion::V3, &mut snapshot, &[assigned, manifest.clone(), manifest])
        .unwrap();
    let list = read_manifest_list(&list).unwrap();
    assert_eq!(
        list.iter().map(|manifest| manifest.first_row_id.unwrap()).collect::<Vec<_>>(),
        [925, 1000, 1125]
    );
    assert_eq!(snapshot.added_rows, Some(250));
    let ids: Vec<_> =
        read(&bytes, &list[1], &table).unwrap().iter().map(|entry| entry.file.first_row_id).collect();
    assert_eq!(ids, [Some(800), None, Some(1000), Some(1050)]);
}

#[test]
fn deletion_vector_entry_round_trips_and_requires_version_3() {
    let vector = DataFile {
        content: DataContentType::PositionDeletes,
        format: FileFormat::Puffin,
        referenced_data_file: Some("1.parquet".into()),
        content_offset: Some(4),
        content_size_in_bytes: Some(40),
        ..new_data_file(1, 2)
    };
    let entry = ManifestEntry::added(7, vector.clone());
    let table = create_partitioned_table(FormatVersion::V3, &[("p", "int")]);
    let (bytes, manifest) = write(&table, ManifestContent::Deletes, std::slice::from_ref(&entry));
    assert_eq!(
        get_field(get_field(&read_with_apache_avro(&bytes)[0], "data_file"), "file_format"),
        &Avro::String("PUFFIN".into())
    );
    assert_eq!(read(&bytes, &manifest, &table).unwrap()[0].file, vector);
    let older = create_partitioned_table(FormatVersion::V2, &[("p", "int")]);
    assert_error_contains(
        ManifestWriter::new(&older, 0, ManifestContent::Deletes, 7).unwrap().push(&entry),
        "version 3",
    );
}

#[test]
fn only_selected_metrics_are_decoded() {
    let table = create_partitioned_table(FormatVersion::V2, &[("p", "int")]);
    let metrics = (1..200).map(|id| ColumnMetrics {
        value_count: Some(id.into()),
        upper_bound: Some(vec![id as u8]),
        ..ColumnMetrics::new(id)
    });
    let wide = DataFile { metrics: metrics.collect(), ..new_data_file(1, 1) };
    let (bytes, manifest) =
        write(&table, ManifestContent::Data, &vec![ManifestEntry::added(7, wide.clone()); 500]);
    let reader = ManifestReader::new(&bytes, &manifest, &table, table.current_schema())
        .unwrap()
        .metrics_for(&[150, 3]);
    let kept: Vec<_> = reader.map(|entry| entry.unwrap().file.metrics).collect();
    assert_eq!(kept, vec![vec![wide.metrics[2].clone(), wide.metrics[149].clone()]; 500]);
}

#[test]
fn a_sparse_manifest_with_no_field_ids_is_read_by_name_in_any_codec() {
    let record = |name: &str, fields: &[(&str, serde_json::Value)]| json!({"type": "record", "name": name, "fields": fields.iter().map(|(name, ty)| json!({"name": name, "type": ty})).collect::<Vec<_>>()});
    let file = [
        ("partition", record("p", &[("p", json!({"type": "int"}))])),
        ("vendor", json!({"type": "map", "values": "double"})),
        ("file_format", json!("string")),
        ("file_path", json!("string")),
        ("record_count", json!("long")),
    ];
    let avro_schema = apache_avro::Schema::parse(record(
        "e",
        &[("status", json!("int")), ("data_file", record("f", &file))],
    ))
    .unwrap();
    let data_file = [
        Avro::Record(vec![("p".into(), Avro::Int(3))]),
        Avro::Map([("k".to_owned(), Avro::Double(1.0))].into()),
        "parquet".into(),
        "3.parquet".into(),
        Avro::Long(10),
    ];
    let data_file = Avro::Record(file.iter().map(|(name, _)| name.to_string()).zip(data_file).collect());
    for codec in [
        apache_avro::Codec::Null,
        apache_avro::Codec::Snappy,
        apache_avro::Codec::Deflate(Default::default()),
    ] {
        let mut writer = apache_avro::Writer::with_codec(&avro_schema, Vec::new(), codec).unwrap();
        writer
            .append_value(Avro::Record(vec![
                ("status".into(), Avro::Int(1)),
                ("data_file".into(), data_file.clone()),
            ]))
            .unwrap();
        let manifest = ManifestFile { sequence_number: 4, added_snapshot_id: 7, ..ManifestFile::default() };
        let entries = read(
            &writer.into_inner().unwrap(),
            &manifest,
            &create_partitioned_table(FormatVersion::V2, &[("p", "long")]),
        )
        .unwrap();
        assert_eq!(
            (entries[0].snapshot_id, entries[0].sequence_number, entries[0].file.record_count),
            (7, 4, 10)
        );
        assert_eq!(entries[0].file.partition, [Some(Value::Long(3))]);
    }
}

#[test]
fn every_truncation_and_bit_flip_of_a_manifest_is_detected() {
    let table = create_partitioned_table(FormatVersion::V2, &[("p", "int")]);
    let (bytes, manifest) =
        write(&table, ManifestContent::Data, &[ManifestEntry::added(7, new_data_file(1, 1))]);
    assert_error_contains(read(b"PAR1", &manifest, &table), "not an Avro file");
    for offset in 0..bytes.len() {
        assert_error_contains(read(&bytes[..offset], &manifest, &table), "corrupt manifest");
        let mut corrupted = bytes.clone();
        corrupted[offset] ^= 1 << (offset % 8);
        assert_error_contains(read(&corrupted, &manifest, &table), "corrupt manifest");
    }
}

/// A list of one manifest as another library writes it, and the length of its header.
fn write_external_list(codec: apache_avro::Codec, extra: &serde_json::Value) -> (Vec<u8>, usize) {
    let fields = json!([{"name": "manifest_path", "type": "string"}, {"name": "x", "type": ["null", extra]}]);
    let schema =
        apache_avro::Schema::parse(json!({"type": "record", "name": "m", "fields": fields})).unwrap();
    let mut writer = apache_avro::Writer::with_codec(&schema, Vec::new(), codec).unwrap();
    let null = Avro::Union(0, Avro::Null.into());
    writer
        .append_value(Avro::Record(vec![("manifest_path".into(), "m.avro".into()), ("x".into(), null)]))
        .unwrap();
    let bytes = writer.into_inner().unwrap();
    let header = bytes.windows(16).position(|marker| bytes.ends_with(marker)).unwrap() + 16;
    (bytes, header)
}

#[test]
fn corruption_of_an_external_manifest_list_is_detected() {
    let (bytes, header) = write_external_list(apache_avro::Codec::Snappy, &json!("int"));
    let summary = ["added-data-files", "total-data-files"].map(|key| (key.into(), "1".into())).into();
    let snapshot = Snapshot { summary, ..Snapshot::default() };
    assert_eq!(ManifestFile::read_list(&bytes, &snapshot).unwrap()[0].path, "m.avro");
    assert_error_contains(ManifestFile::read_list(&bytes[..header], &snapshot), "truncated");
    assert_eq!(ManifestFile::read_list(&bytes[..header], &Snapshot::default()), Ok(vec![]));

    let read_with_byte =
        |offset: usize, byte| read_manifest_list(&[&bytes[..offset], &[byte], &bytes[offset + 1..]].concat());
    assert_error_contains(read_with_byte(header, 0), "record count");
    assert_error_contains(read_with_byte(bytes.len() - 22, b'x'), "checksum");
}

#[test]
fn array_of_zero_size_items_is_rejected() {
    let (bytes, _) =
        write_external_list(apache_avro::Codec::Null, &json!({"type": "array", "items": "null"}));
    assert_error_contains(read_manifest_list(&bytes), "Avro schema");
}

/// A file of one record, whose schema is made of each field's name, type and value, and has no field IDs.
fn write_external_file(fields: Vec<(&str, serde_json::Value, Avro)>, header: &[(&str, &str)]) -> Vec<u8> {
    let (_, schema, record) = build_external_record("e", fields);
    let schema = apache_avro::Schema::parse(schema).unwrap();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    header.iter().for_each(|(key, value)| writer.add_user_metadata(key.to_string(), value).unwrap());
    writer.append_value(record).unwrap();
    writer.into_inner().unwrap()
}

fn build_external_record<'a>(
    name: &'a str,
    fields: Vec<(&str, serde_json::Value, Avro)>,
) -> (&'a str, serde_json::Value, Avro) {
    let declared: Vec<_> = fields.iter().map(|(name, ty, _)| json!({"name": name, "type": ty})).collect();
    let values = fields.into_iter().map(|(name, _, value)| (name.into(), value));
    (name, json!({"type": "record", "name": name, "fields": declared}), Avro::Record(values.collect()))
}

#[test]
fn headers_types_and_names_of_other_writers_are_accepted() {
    let table = create_partitioned_table(FormatVersion::V3, &[("날짜", "date")]);
    let days = [
        (json!("int"), Avro::Int(3)),
        (json!("long"), Avro::Long(3)),
        (json!({"type": "int", "logicalType": "date"}), Avro::Date(3)),
    ];
    for (ty, day) in days {
        let file = vec![
            ("file_path", json!("string"), "f".into()),
            ("file_format", json!("string"), "puffin".into()),
            build_external_record("partition", vec![("ABCDEF", ty, day)]),
            ("equality_ids", json!({"type": "array", "items": "long"}), Avro::Array(vec![Avro::Long(1)])),
        ];
        let entry = vec![("status", json!("int"), Avro::Int(1)), build_external_record("data_file", file)];
        let mut bytes = write_external_file(entry, &[("schema", "{}"), ("partition-spec", "[]")]);
        // The library would not write such a name.
        let name = bytes.windows(6).position(|window| window == b"ABCDEF").unwrap();
        bytes[name..name + 6].copy_from_slice("날짜".as_bytes());
        let file = read(&bytes, &ManifestFile::default(), &table).unwrap().remove(0).file;
        assert_eq!(file.partition, [Some(Value::Int(3))]);
        assert_eq!((file.format, file.equality_ids), (FileFormat::Puffin, vec![1]));
    }
}

#[test]
fn a_list_with_no_field_ids_is_read_by_old_names_too() {
    let fields = vec![
        ("manifest_path", json!("string"), "m".into()),
        ("added_data_files_count", json!("int"), 2.into()),
    ];
    let manifest = read_manifest_list(&write_external_file(fields, &[])).unwrap().remove(0);
    assert_eq!((manifest.added_files_count, manifest.existing_files_count), (Some(2), None));
}

#[test]
fn an_entry_without_metrics_has_empty_maps_since_pyiceberg_fails_on_null() {
    let table = create_partitioned_table(FormatVersion::V2, &[("a", "int")]);
    let (bytes, _) = write(&table, ManifestContent::Data, &[ManifestEntry::added(7, new_data_file(1, 1))]);
    assert_eq!(
        get_field(get_field(&read_with_apache_avro(&bytes)[0], "data_file"), "column_sizes"),
        &Avro::Array(Vec::new())
    );
}

#[test]
fn an_erased_partition_value_has_the_bare_avro_type_null_as_in_java() {
    let table = create_partitioned_table(FormatVersion::V2, &[("a", "int"), ("b", "int")]);
    let erased = DataFile { partition: vec![Some(Value::Erased), None], ..new_data_file(1, 1) };
    let group = ManifestGroup::from_file(&erased, &[Type::Int, Type::Int]);
    let mut writer = ManifestWriter::for_group(&table, &group, 7).unwrap();
    writer.push(&ManifestEntry::added(7, erased.clone())).unwrap();
    let candidate = DataFile { partition: vec![None, None], ..new_data_file(2, 1) };
    assert_error_contains(writer.push(&ManifestEntry::added(7, candidate)), "erased");
    let (bytes, manifest) = writer.finish("m.avro").unwrap();

    let expected = vec![("a".into(), Avro::Null), ("b".into(), Avro::Union(0, Box::new(Avro::Null)))];
    assert_eq!(
        get_field(get_field(&read_with_apache_avro(&bytes)[0], "data_file"), "partition"),
        &Avro::Record(expected)
    );
    assert_eq!(read(&bytes, &manifest, &table).unwrap()[0].file.partition, erased.partition);
}
