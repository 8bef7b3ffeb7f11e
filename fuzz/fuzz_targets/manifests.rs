//! Manifests and manifest lists: entries that can be read can be evaluated for pruning and round-trip through the
//! writer.
//!
//! The first byte of an input selects the format version and the kind of file. The rest is either a complete Avro
//! file, or the record count and records of one block. Those get a valid header, so that mutations apply to the
//! uncompressed records.
#![no_main]

use std::io::{Read, Write};
use std::sync::LazyLock;

use firn_fuzz::{accepted, predicates, table, write_seed_corpus};
use firn_spec::{
    ColumnMetrics, DataContentType, DataFile, FormatVersion, ManifestContent, ManifestEntry, ManifestFile,
    ManifestReader, ManifestStatus, ManifestWriter, PartitionStatistics, Predicate, Snapshot, TableMetadata,
    Type, Value, read_manifest_list, write_manifest_list,
};

/// Any sync marker that Firn would not interpret as a checksum of the file.
const SYNC_MARKER: &[u8; 16] = b"0123456789abcdef";

struct Case {
    table: TableMetadata,
    predicates: Vec<Predicate>,
    manifest: ManifestFile,
    is_list: bool,
    header: Vec<u8>,
    records: Vec<u8>,
}

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    (1..=3).flat_map(|version| [false, true].map(|is_list| Case::new(version, is_list))).collect()
});

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(generate_seeds()), |bytes: &[u8]| {
    let Some((choice, bytes)) = bytes.split_first() else { return };
    let case = &CASES[usize::from(*choice) % CASES.len()];
    let file = if bytes.starts_with(b"Obj") { bytes.to_vec() } else { case.build_file(bytes) };
    if case.is_list { case.check_list(&file) } else { case.check_manifest(&file) }
});

fn generate_seeds() -> impl Iterator<Item = Vec<u8>> {
    let forms = |(choice, case): (u8, &Case)| {
        [case.records.clone(), case.build_file(&case.records)].map(|bytes| [vec![choice], bytes].concat())
    };
    (0..).zip(&*CASES).flat_map(forms)
}

fn encode_varint(number: usize) -> Vec<u8> {
    let mut zigzag = number * 2;
    let mut bytes = Vec::new();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
    bytes
}

fn entry(table: &TableMetadata, status: ManifestStatus) -> ManifestEntry {
    let sample = |ty: &Type| {
        [3, 4, 8].into_iter().find_map(|length| Value::from_bytes(&b"a\0\0\0\0\0\0\0"[..length], ty).ok())
    };
    let types = table.partition_types(table.default_spec(), table.current_schema());
    let value = |ty: &Type| if *ty == Type::Uuid { Some(Value::Bytes(vec![7; 16])) } else { sample(ty) };
    let metrics = |field: &firn_spec::Field| ColumnMetrics {
        size: Some(9),
        value_count: Some(10),
        null_count: Some(1),
        nan_count: field.ty.is_floating().then_some(0),
        lower_bound: Some(vec![0; 4]),
        upper_bound: Some(vec![1; 4]),
        ..ColumnMetrics::new(field.id)
    };
    let file = DataFile {
        partition: types.iter().map(value).collect(),
        metrics: table.current_schema().fields()[..5].iter().map(metrics).collect(),
        split_offsets: vec![4, 900],
        ..DataFile::parquet("/t/data/0.parquet", 10, 1000)
    };
    ManifestEntry { status, sequence_number: 0, ..ManifestEntry::added(5, file) }
}

impl Case {
    fn new(version: u8, is_list: bool) -> Self {
        let table = table(version);
        let mut writer = ManifestWriter::new(&table, 0, ManifestContent::Data, 5).unwrap();
        for status in [ManifestStatus::Added, ManifestStatus::Existing] {
            writer.push(&entry(&table, status)).unwrap();
        }
        let (mut file, manifest_file) = writer.finish("/t/m.avro").unwrap();
        if is_list {
            file = write_manifest_list(table.format_version(), &mut Snapshot::default(), &[manifest_file])
                .unwrap();
        }
        let (body, sync) = file.split_last_chunk::<16>().unwrap();
        let header_length = body.windows(16).position(|window| window == sync).unwrap();
        let (count, block) = body[header_length + 16..].split_first().unwrap();
        let length_bytes = block.iter().position(|byte| *byte < 0x80).unwrap() + 1;
        let mut records = vec![*count];
        flate2::read::DeflateDecoder::new(&block[length_bytes..]).read_to_end(&mut records).unwrap();
        let manifest =
            ManifestFile { added_snapshot_id: 5, first_row_id: table.next_row_id(), ..Default::default() };
        Self {
            predicates: predicates(&table),
            table,
            manifest,
            is_list,
            header: body[..header_length].into(),
            records,
        }
    }

    fn build_file(&self, records: &[u8]) -> Vec<u8> {
        let (count, records) = records.split_at(records.len().min(1));
        let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::none());
        encoder.write_all(records).unwrap();
        let block = encoder.finish().unwrap();
        [&self.header[..], SYNC_MARKER, count, &encode_varint(block.len()), &block, SYNC_MARKER].concat()
    }

    fn check_list(&self, file: &[u8]) {
        let Some(manifests) = accepted(read_manifest_list(file)) else { return };
        for (manifest, predicate) in
            manifests.iter().flat_map(|m| self.predicates.iter().map(move |p| (m, p)))
        {
            predicate.evaluate(&PartitionStatistics::from_manifest(
                self.table.default_spec(),
                &manifest.partitions,
            ));
        }
        // The writer fills in sequence numbers that are unassigned.
        let mut snapshot = Snapshot { sequence_number: -1, ..Snapshot::default() };
        if let Some(written) = accepted(write_manifest_list(FormatVersion::V3, &mut snapshot, &manifests)) {
            assert_eq!(read_manifest_list(&written), Ok(manifests));
        }
    }

    fn reader<'a>(&'a self, file: &'a [u8]) -> Option<ManifestReader<'a>> {
        accepted(ManifestReader::new(file, &self.manifest, &self.table, self.table.current_schema()))
    }

    fn check_manifest(&self, file: &[u8]) {
        let entries = |reader: ManifestReader<'_>| accepted(reader.collect::<Result<Vec<_>, _>>());
        let projected = self.reader(file).and_then(|reader| entries(reader.metrics_for(&[2])));
        let Some(all) = self.reader(file).and_then(entries) else { return };
        let projected = projected.expect("skipping metrics causes no additional error");
        assert_eq!(projected.len(), all.len());
        for (projected, full) in projected.iter().zip(&all) {
            // A map with a duplicate key is ambiguous, so metrics are compared only after a rewrite.
            let without_metrics =
                |entry: &ManifestEntry| DataFile { metrics: Vec::new(), ..entry.file.clone() };
            assert_eq!(without_metrics(projected), without_metrics(full));
            let partition =
                PartitionStatistics::from_partition(self.table.default_spec(), &full.file.partition);
            for predicate in &self.predicates {
                predicate.evaluate(&(&full.file, partition));
            }
        }
        if let Some(entry) = all.first() {
            self.assert_entry_round_trips(entry);
        }
    }

    fn assert_entry_round_trips(&self, entry: &ManifestEntry) {
        let content = if entry.file.content == DataContentType::Data {
            ManifestContent::Data
        } else {
            ManifestContent::Deletes
        };
        let v3_case = &CASES[CASES.len() - 1];
        let mut writer = ManifestWriter::new(&v3_case.table, 0, content, 5).unwrap();
        if accepted(writer.push(entry)).is_some() {
            let (written, _) = writer.finish("/t/m.avro").unwrap();
            let reread = v3_case.reader(&written).unwrap().next().unwrap().unwrap();
            let projected = v3_case.reader(&written).unwrap().metrics_for(&[2]).next().unwrap().unwrap();
            assert_eq!(projected.file.metrics_of(2), reread.file.metrics_of(2));
            let normalize = |file: &DataFile| DataFile {
                metrics: file
                    .metrics
                    .iter()
                    .filter(|m| **m != ColumnMetrics::new(m.field_id))
                    .cloned()
                    .collect(),
                first_row_id: None,
                ..file.clone()
            };
            assert_eq!((reread.status, normalize(&reread.file)), (entry.status, normalize(&entry.file)));
        }
    }
}
