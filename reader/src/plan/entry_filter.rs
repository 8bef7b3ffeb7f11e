//! Prunes manifests and manifest entries by partition values and column metrics.

use firn_spec::{
    ColumnStatistics, DataContentType, DataFile, FieldId, ManifestContent, ManifestEntry, ManifestFile,
    Match, MetadataColumn, Operand, PartitionSpec, PartitionStatistics, Predicate, Statistics, TableMetadata,
    TableProperties, Value, position_delete_schema,
};

use crate::variant;

/// A manifest entry that was not pruned, with its residual predicate.
pub(super) struct MatchedEntry {
    pub(super) entry: ManifestEntry,
    pub(super) residual: Predicate,
}

pub(super) struct EntryFilter {
    predicate: Predicate,
    has_variant_paths: bool,
    /// Fields with an illegal type change, whose older bounds cannot be interpreted in the current type.
    illegally_promoted_ids: Vec<FieldId>,
    /// The initial defaults of the filter's fields, if the table has a name mapping. A change to the mapping can unmap
    /// a column of an imported file, which then reads as its default regardless of the file's metrics.
    initial_defaults: Vec<(FieldId, Option<Value>)>,
}

impl EntryFilter {
    pub(super) fn new(predicate: Predicate, table: &TableMetadata) -> Self {
        let ids = predicate.field_ids();
        let has_name_mapping = table.properties().contains_key(TableProperties::NAME_MAPPING);
        let find_default = |id: &FieldId| Some((*id, table.latest_field(*id)?.initial_default.clone()));
        Self {
            has_variant_paths: predicate.leaves().iter().any(|leaf| leaf.operand.variant.is_some()),
            illegally_promoted_ids: ids
                .iter()
                .copied()
                .filter(|id| table.has_illegal_promotion(*id))
                .collect(),
            initial_defaults: ids.iter().filter(|_| has_name_mapping).filter_map(find_default).collect(),
            predicate,
        }
    }

    pub(super) fn is_always_true(&self) -> bool {
        self.predicate == Predicate::Always
    }

    pub(super) fn required_metric_ids(&self, content: ManifestContent) -> Vec<FieldId> {
        match content {
            ManifestContent::Data => self.predicate.field_ids(),
            ManifestContent::Deletes => vec![position_delete_schema().fields()[0].id],
        }
    }

    pub(super) fn evaluate_manifest(&self, spec: &PartitionSpec, manifest: &ManifestFile) -> Match {
        let partitions = PartitionStatistics::from_manifest(spec, &manifest.partitions);
        self.predicate.evaluate(&ReliableStatistics { filter: self, inner: partitions })
    }

    /// Returns the residual predicate for the rows of `file`. `Never` means that the file is pruned.
    pub(super) fn residual(&self, spec: &PartitionSpec, file: &DataFile) -> Predicate {
        let partition = PartitionStatistics::from_partition(spec, &file.partition);
        let statistics =
            ReliableStatistics { filter: self, inner: (partition, FileMetrics { filter: self, file }) };
        match self.predicate.evaluate(&statistics) {
            Match::None => Predicate::Never,
            Match::All => Predicate::Always,
            Match::Maybe if self.has_variant_paths && file.content == DataContentType::Data => {
                variant::prune(&self.predicate, file).residual(&statistics)
            }
            Match::Maybe => self.predicate.residual(&statistics),
        }
    }
}

/// Wraps statistics, and hides those of illegally promoted fields.
struct ReliableStatistics<'a, S> {
    filter: &'a EntryFilter,
    inner: S,
}

impl<S: Statistics> Statistics for ReliableStatistics<'_, S> {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        if self.filter.illegally_promoted_ids.contains(&operand.field_id) {
            return ColumnStatistics::default();
        }
        self.inner.column(operand)
    }

    fn might_contain(&self, operand: &Operand, value: &Value) -> bool {
        self.filter.illegally_promoted_ids.contains(&operand.field_id)
            || self.inner.might_contain(operand, value)
    }
}

/// The column metrics of a manifest entry, as [`Statistics`].
struct FileMetrics<'a> {
    filter: &'a EntryFilter,
    file: &'a DataFile,
}

impl Statistics for FileMetrics<'_> {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        let file = self.file;
        let id = operand.field_id;
        match (file.content, MetadataColumn::with_id(id)) {
            (DataContentType::Data, Some(MetadataColumn::File)) => {
                ColumnStatistics::constant(Some(&Value::String(file.path.clone())))
            }
            (DataContentType::Data, None) => {
                match self.filter.initial_defaults.iter().find(|(field_id, _)| *field_id == id) {
                    None => file.column(operand),
                    Some((_, None)) => ColumnStatistics { may_have_null: true, ..file.column(operand) },
                    Some((_, Some(_))) => ColumnStatistics::default(),
                }
            }
            // The metrics of row lineage columns count nulls that the reader replaces by inheritance. Delete files are
            // never pruned by metrics, so that a task stays correct when it is read without its residual.
            _ => ColumnStatistics::default(),
        }
    }
}
