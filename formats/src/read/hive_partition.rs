//! Hive-style partition values: the `key=value` directories of an input's path.

use std::path::{Component, Path};
use std::sync::Arc;

use arrow::array::{RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Field as ArrowField, Schema as ArrowSchema};
use firn_spec::{ColumnPath, FieldId, Names, fold_name};
use foldhash::HashSet;
use percent_encoding::percent_decode;

use crate::Problem;

const NULL_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// The partition keys of one input, each with its unescaped value. A key fills a column that the file lacks.
#[derive(Debug, Clone, Default)]
pub(super) struct PartitionValues(Vec<(String, Option<String>)>);

impl PartitionValues {
    /// Parses the directories of `path`. If a key repeats, the innermost directory applies.
    pub(super) fn parse(path: &Path) -> Result<Self, Problem> {
        let mut directories = Vec::new();
        for component in path.parent().into_iter().flat_map(Path::components) {
            match component {
                Component::Normal(name) => directories.push(name.as_encoded_bytes()),
                Component::ParentDir => _ = directories.pop(),
                _ => {}
            }
        }
        let mut entries: Vec<(String, _)> = Vec::new();
        for directory in directories {
            let parts: Vec<_> = directory.split(|byte| *byte == b'=').collect();
            let [key @ [_, ..], value] = parts[..] else { continue };
            let key = decode_segment(key)?;
            let value = Some(decode_segment(value)?).filter(|value| value != NULL_VALUE);
            entries.retain(|(existing_key, _)| fold_name(existing_key) != fold_name(&key));
            entries.push((key, value));
        }
        Ok(Self(entries))
    }

    pub(super) fn entries(&self) -> &[(String, Option<String>)] {
        &self.0
    }

    pub(super) fn contains_key(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| fold_name(key) == fold_name(name))
    }

    /// Returns the value for the column `field_id`, if a key names that column. The inner `None` is null.
    pub(super) fn find_value(&self, names: &Names, field_id: FieldId) -> Option<Option<&str>> {
        let entry = self.0.iter().find(|(key, _)| find_column_id(names, key) == Some(field_id));
        entry.map(|(_, value)| value.as_deref())
    }

    /// Appends a constant string column for each key that is a column and that `batch` lacks.
    pub(super) fn add_to_batch(&self, batch: RecordBatch, names: &Names) -> Result<RecordBatch, Problem> {
        if self.0.is_empty() {
            return Ok(batch);
        }
        let mut fields = batch.schema_ref().fields().to_vec();
        let mut arrays = batch.columns().to_vec();
        let mut present_ids: HashSet<_> =
            fields.iter().filter_map(|field| find_column_id(names, field.name())).collect();
        for (key, value) in &self.0 {
            if find_column_id(names, key).is_some_and(|id| present_ids.insert(id)) {
                let values = std::iter::repeat_n(value.as_deref(), batch.num_rows());
                fields.push(Arc::new(ArrowField::new(key, DataType::Utf8View, true)));
                arrays.push(Arc::new(values.collect::<StringViewArray>()));
            }
        }
        if arrays.len() == batch.num_columns() {
            return Ok(batch);
        }
        Ok(RecordBatch::try_new(Arc::new(ArrowSchema::new(fields)), arrays)?)
    }

    /// Returns the keys that name no column. They are not an error, because any directory may have `=` in its name.
    ///
    /// # Errors
    /// If a key is the former name of a column.
    pub(super) fn list_unmatched_keys(&self, names: &Names) -> Result<Vec<&str>, Problem> {
        let mut unmatched = Vec::new();
        for (key, _) in &self.0 {
            let path = ColumnPath::new([key]);
            if names.find(&path)?.is_some() {
                continue;
            }
            if let Some(current) = names.renamed_to(&path) {
                return Err(Problem::FormerName { former: path, current });
            }
            unmatched.push(key.as_str());
        }
        Ok(unmatched)
    }
}

fn find_column_id(names: &Names, name: &str) -> Option<FieldId> {
    Some(names.find(&ColumnPath::new([name])).ok()??.id)
}

fn decode_segment(escaped: &[u8]) -> Result<String, Problem> {
    let text = percent_decode(escaped).decode_utf8().map_err(|_| {
        let name = String::from_utf8_lossy(escaped);
        Problem::Malformed(format!("{name:?} in the partition directory is not UTF-8; rename the directory"))
    })?;
    Ok(text.into_owned())
}
