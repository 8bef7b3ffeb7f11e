//! A table fixture that is built file by file, so that a test controls every byte that the reader sees.

use std::sync::Arc;

use ::arrow::array::RecordBatch;
use ::arrow::datatypes::{DataType, Field as ArrowField, Schema as ArrowSchema};
use ::arrow::util::display::{ArrayFormatter, FormatOptions};
use firn_io::{Storage, StoredTable};
use firn_reader::{Scan, ScanMetrics, ScanPlan, value_at};
use firn_spec::arrow::{field_id, schema_to_arrow};
use firn_spec::sql::{parse_filter, parse_terms};
use firn_spec::*;
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use tempfile::TempDir;

pub(crate) fn field(id: FieldId, name: &str, ty: &str) -> Field {
    Field::optional(id, name, ty.parse().unwrap())
}

pub(crate) fn struct_field(id: FieldId, name: &str, fields: impl Into<Vec<Field>>) -> Field {
    Field::optional(id, name, Type::Struct(fields.into()))
}

pub(crate) fn with_default(field: Field, value: Value) -> Field {
    Field { initial_default: Some(value), ..field }
}

/// Parses a sequence of JSON objects as rows.
pub(crate) fn parse_batch(schema: ArrowSchema, json: &str) -> RecordBatch {
    let reader = ::arrow::json::ReaderBuilder::new(Arc::new(schema)).with_batch_size(1 << 20);
    reader.build(json.as_bytes()).unwrap().next().unwrap().unwrap()
}

pub(crate) fn arrow_field(id: FieldId, name: &str, data_type: DataType) -> ArrowField {
    let id = std::collections::HashMap::from([("PARQUET:field_id".to_string(), id.to_string())]);
    ArrowField::new(name, data_type, true).with_metadata(id)
}

pub(crate) fn zstd_properties() -> WriterPropertiesBuilder {
    WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()))
}

pub(crate) struct TableFixture {
    pub(crate) table: StoredTable,
    manifests: Vec<ManifestFile>,
    _directory: TempDir,
}

impl TableFixture {
    /// A v3 table whose fields keep their IDs.
    pub(crate) fn new(fields: impl Into<Vec<Field>>) -> Self {
        Self::with_version(3, fields)
    }

    pub(crate) fn with_version(version: u8, fields: impl Into<Vec<Field>>) -> Self {
        let directory = TempDir::new().unwrap();
        let mut definition = TableDefinition::new(Schema::new(fields.into()));
        definition.properties.insert("format-version".into(), version.to_string());
        let created = TableMetadata::create(directory.path().to_str().unwrap(), &definition).unwrap();
        let table = StoredTable {
            metadata: Arc::new(created),
            metadata_location: String::new(),
            storage: Storage::default(),
        };
        let mut fixture = Self { table, manifests: Vec::new(), _directory: directory };
        fixture.edit_metadata(|json| {
            json["schemas"] = serde_json::json!([definition.schema]);
            json["last-column-id"] = 900.into();
        });
        fixture
    }

    /// Edits the metadata JSON as another engine might, without Firn's validation.
    pub(crate) fn edit_metadata(&mut self, change: impl FnOnce(&mut serde_json::Value)) {
        let mut json = serde_json::from_slice(&self.table.metadata.to_json().unwrap()).unwrap();
        change(&mut json);
        self.table.metadata = Arc::new(TableMetadata::from_json(json.to_string().as_bytes()).unwrap());
    }

    pub(crate) fn apply(&mut self, updates: &[Update]) {
        self.table.metadata = Arc::new(self.table.metadata.apply(updates).unwrap());
    }

    pub(crate) fn evolve(&mut self, fields: impl Into<Vec<Field>>) {
        let id = self.table.metadata.schemas().len() as i32;
        let schema = Schema::new(fields.into()).with_id(id);
        self.edit_metadata(|json| {
            json["schemas"].as_array_mut().unwrap().push(serde_json::json!(schema));
            json["current-schema-id"] = id.into();
        });
    }

    /// Adds a partition spec of these source IDs and transforms, and makes it the default.
    pub(crate) fn partition_by(&mut self, sources: &[(FieldId, &str)]) {
        let id = self.table.metadata.specs().len() as i32;
        let fields = sources.iter().zip(1000 + 10 * id..).map(|((source, transform), field_id)| {
            PartitionField::new(
                *source,
                field_id,
                format!("p{field_id}"),
                serde_json::from_value((*transform).into()).unwrap(),
            )
        });
        let spec = PartitionSpec { spec_id: id, ..PartitionSpec::new(fields.collect()) };
        self.apply(&[Update::AddSpec { spec }, Update::SetDefaultSpec { spec_id: id }]);
    }

    pub(crate) fn set_name_mapping(&mut self, json: &str) {
        self.apply(&[Update::SetProperties {
            updates: [(TableProperties::NAME_MAPPING.into(), json.into())].into(),
        }]);
    }

    pub(crate) fn write_bytes(&self, bytes: &[u8]) -> String {
        let path = format!("{}/{}", self.table.metadata.location(), Uuid::new_v4());
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// Writes `bytes` as a data file in the default spec, without metrics.
    pub(crate) fn write_raw_file(&self, bytes: &[u8], rows: usize) -> DataFile {
        let file = DataFile::parquet(self.write_bytes(bytes), rows as i64, bytes.len() as i64);
        DataFile { spec_id: self.table.metadata.default_spec().spec_id, ..file }
    }

    pub(crate) fn write_file_with(
        &self,
        batch: &RecordBatch,
        properties: WriterPropertiesBuilder,
    ) -> DataFile {
        let options =
            ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options).unwrap();
        writer.write(batch).unwrap();
        self.write_raw_file(&writer.into_inner().unwrap(), batch.num_rows())
    }

    pub(crate) fn parse_rows(&self, json: &str) -> RecordBatch {
        parse_batch(schema_to_arrow(self.table.metadata.current_schema()), json)
    }

    /// Writes a data file in the current schema, with metrics for its top-level columns.
    pub(crate) fn write_file(&self, json: &str) -> DataFile {
        let batch = self.parse_rows(json);
        DataFile { metrics: compute_metrics(&batch), ..self.write_file_with(&batch, zstd_properties()) }
    }

    pub(crate) fn append(&mut self, json: &str) -> DataFile {
        let file = self.write_file(json);
        self.commit([file.clone()]);
        file
    }

    /// Adds a snapshot with one manifest per file, and returns its ID.
    pub(crate) fn commit(&mut self, files: impl IntoIterator<Item = DataFile>) -> i64 {
        let metadata = self.table.metadata.clone();
        let id = metadata.snapshots().len() as i64 + 1;
        for file in files {
            let types =
                metadata.partition_types(metadata.spec(file.spec_id).unwrap(), metadata.current_schema());
            let group = ManifestGroup::from_file(&file, &types);
            let mut writer = ManifestWriter::for_group(&metadata, &group, id).unwrap();
            writer.push(&ManifestEntry::added(id, file)).unwrap();
            let (bytes, manifest) = writer.finish("").unwrap();
            self.manifests.push(ManifestFile { path: self.write_bytes(&bytes), ..manifest });
        }
        let mut snapshot = Snapshot {
            snapshot_id: id,
            parent_snapshot_id: metadata.current_snapshot().map(|parent| parent.snapshot_id),
            sequence_number: metadata.next_sequence_number(),
            timestamp_ms: now_ms(),
            schema_id: Some(metadata.current_schema().id()),
            summary: [("operation".into(), "overwrite".into())].into(),
            first_row_id: metadata.next_row_id(),
            ..Snapshot::default()
        };
        let list = write_manifest_list(metadata.format_version(), &mut snapshot, &self.manifests).unwrap();
        self.manifests = read_manifest_list(&list).unwrap();
        snapshot.manifest_list = Some(self.write_bytes(&list));
        let reference = SnapshotRef::new(RefKind::Branch, id);
        self.apply(&[
            Update::AddSnapshot { snapshot },
            Update::SetSnapshotRef { ref_name: "main".into(), reference },
        ]);
        id
    }

    /// `query` is a column list or `*`, optionally followed by `where` and a filter.
    pub(crate) fn scan(&self, query: &str) -> Scan {
        let (columns, filter) = query.split_once(" where ").unwrap_or((query, "true"));
        let scan = Scan::new(&self.table).filter(parse_filter(filter).unwrap());
        if columns == "*" { scan } else { scan.select(parse_terms(columns).unwrap()) }
    }

    pub(crate) fn read_rows(&self, query: &str) -> Vec<String> {
        run_scan(self.scan(query)).unwrap().0
    }

    pub(crate) fn metrics(&self, query: &str) -> ScanMetrics {
        run_scan(self.scan(query)).unwrap().1
    }

    pub(crate) fn read_error(&self, query: &str) -> String {
        run_scan(self.scan(query)).unwrap_err().to_string()
    }
}

pub(crate) fn compute_metrics(batch: &RecordBatch) -> Vec<ColumnMetrics> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns = columns.filter(|(field, _)| !field.data_type().is_nested()).map(|(field, column)| {
        let values = (0..column.len()).filter_map(|row| value_at(column, row));
        let (nans, mut values): (Vec<_>, Vec<_>) = values.partition(Value::is_nan);
        values.sort_by(|a, b| a.bound_cmp(b).unwrap());
        ColumnMetrics {
            value_count: Some(column.len() as i64),
            null_count: Some(column.logical_null_count() as i64),
            nan_count: Some(nans.len() as i64),
            lower_bound: values.first().map(Value::to_bytes),
            upper_bound: values.last().map(Value::to_bytes),
            ..ColumnMetrics::new(field_id(field).unwrap())
        }
    });
    let mut columns: Vec<_> = columns.collect();
    columns.sort_by_key(|column| column.field_id);
    columns
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(3)
        .enable_all()
        .build()
        .unwrap()
        .block_on(future)
}

pub(crate) fn run_scan(scan: Scan) -> firn_reader::Result<(Vec<String>, ScanMetrics)> {
    block_on(async {
        let plan = scan.plan().await?;
        Ok((read_plan(&plan).await?, plan.metrics()))
    })
}

pub(crate) async fn read_plan(plan: &ScanPlan) -> firn_reader::Result<Vec<String>> {
    let batches: Vec<_> = plan.stream().try_collect().await?;
    assert!(batches.iter().all(|batch| batch.schema() == plan.schema()));
    Ok(batches.iter().flat_map(format_rows).collect())
}

/// Formats each row as its values separated by `|`.
pub(crate) fn format_rows(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("null");
    let columns = batch.columns().iter().inspect(|column| column.to_data().validate_full().unwrap());
    let columns: Vec<_> = columns.map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    let row = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
    (0..batch.num_rows()).map(row).collect()
}
