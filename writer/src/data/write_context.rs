//! The state that all tasks of one write share.

use std::sync::Arc;

use firn_io::Storage;
use firn_spec::{DataContentType, DataFile, Schema, TableMetadata, Warning, position_delete_schema};

use super::buffer::{MemoryBudget, Packer, SpillFile};
use super::encode::ParquetSchemaProvider;
use super::file_schema::FileSchema;
use super::location_provider::LocationProvider;
use super::metrics::MetricsConfig;
use super::sort::Sorter;
use super::writer_properties::WriteSettings;
use super::{Partitioner, WriteOptions};
use crate::Result;
use crate::conform::Conformer;
use crate::scheduler::TaskScheduler;
use crate::uncommitted_files::UncommittedFiles;

pub(super) struct WriteContext {
    pub(super) content: DataContentType,
    pub(super) spec_id: i32,
    pub(super) settings: Arc<WriteSettings>,
    pub(super) metrics_config: MetricsConfig,
    pub(super) conformer: Conformer,
    /// Whether the input batches are already conformed to the schema.
    pub(super) is_conformed: bool,
    pub(super) partitioner: Partitioner,
    pub(super) sorter: Option<Sorter>,
    pub(super) stored: FileSchema,
    pub(super) packer: Packer,
    pub(super) parquet_schemas: ParquetSchemaProvider,
    pub(super) locations: LocationProvider,
    pub(super) storage: Storage,
    /// Every task holds the context, so these files are dropped only after no task can create another.
    pub(super) uncommitted_files: UncommittedFiles,
    /// The number of partitions that may have an open file before the input ends.
    pub(super) max_open_files: usize,
    pub(super) memory: MemoryBudget,
    pub(super) spill: SpillFile,
    pub(super) scheduler: TaskScheduler,
}

impl WriteContext {
    pub(super) fn for_data(storage: &Storage, table: &TableMetadata, options: &WriteOptions) -> Result<Self> {
        let schema = options.schema.as_ref().unwrap_or(table.current_schema());
        let spec = table.spec(options.spec_id.unwrap_or(table.default_spec().spec_id))?;
        let partitioner = Partitioner::new(spec, schema)?;
        Self::new(storage, table, DataContentType::Data, schema, spec.spec_id, partitioner, options)
    }

    pub(super) fn for_position_deletes(
        storage: &Storage,
        table: &TableMetadata,
        data_file: &DataFile,
    ) -> Result<Self> {
        let options = WriteOptions { target_file_size: Some(u64::MAX), ..WriteOptions::default() };
        let schema = position_delete_schema();
        let partitioner = Partitioner::Fixed(data_file.partition.clone());
        Self::new(
            storage,
            table,
            DataContentType::PositionDeletes,
            &schema,
            data_file.spec_id,
            partitioner,
            &options,
        )
    }

    fn new(
        storage: &Storage,
        table: &TableMetadata,
        content: DataContentType,
        schema: &Schema,
        spec_id: i32,
        partitioner: Partitioner,
        options: &WriteOptions,
    ) -> Result<Self> {
        let is_data = content == DataContentType::Data;
        let stored = FileSchema::new(schema)?;
        let metrics_config = if is_data {
            MetricsConfig::from_table(table, stored.schema())?
        } else {
            MetricsConfig::full(schema)
        };
        let settings = Arc::new(WriteSettings::new(
            table,
            content,
            stored.schema(),
            metrics_config.max_bound_bytes(),
            options,
        )?);
        let locations = match is_data {
            true => LocationProvider::new(table, spec_id, schema, ".parquet")?,
            false => LocationProvider::new(table, spec_id, table.current_schema(), "-deletes.parquet")?,
        };
        // An upload to an object store buffers up to two parts in memory. A local file buffers nothing.
        let is_local = storage.local_path(locations.root()).is_some();
        Ok(Self {
            max_open_files: if is_local { 256 } else { (options.memory_budget / (32 << 20)).max(1) },
            content,
            spec_id,
            conformer: Conformer::new(table, schema),
            is_conformed: false,
            partitioner,
            sorter: if is_data { Sorter::new(table.default_sort_order(), schema)? } else { None },
            packer: Packer::new(stored.schema()),
            parquet_schemas: ParquetSchemaProvider::new(stored.schema(), table.properties())?,
            locations,
            storage: storage.clone(),
            uncommitted_files: UncommittedFiles::new(storage),
            memory: MemoryBudget::new(options.memory_budget),
            spill: SpillFile::default(),
            scheduler: TaskScheduler::new(),
            settings,
            metrics_config,
            stored,
        })
    }

    pub(super) fn take_warnings(&self) -> Vec<Warning> {
        self.conformer.take_warnings().into_iter().chain(self.settings.warning.clone()).collect()
    }
}
