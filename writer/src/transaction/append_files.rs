//! Appends data files that were written outside the transaction.

use firn_io::StoredTable;
use firn_spec::{DataContentType, DataFile, FieldId, FileFormat, Operation, TableMetadata};
use foldhash::HashSet;

use super::Transaction;
use crate::data_validation::{find_column_with_nulls, find_newly_required_fields};
use crate::{Error, Result, RowCounts};

impl Transaction {
    /// Stages an `append` snapshot of existing data files, such as those that
    /// [`write_data_files`](crate::data::write_data_files) returns. They are not in the table until
    /// [`Transaction::commit`] succeeds. An empty list stages nothing.
    ///
    /// - **Ownership.** The transaction never deletes these files, even if it fails or is dropped. The caller may
    ///   append them again or delete them, except after
    ///   [`CommitStateUnknown`](firn_catalog::Error::CommitStateUnknown), when the table may reference them.
    /// - **Schema changes.** The files may have any earlier schema or partition spec of the table. A column that
    ///   has become required is checked for nulls on every commit attempt, by metrics or else by reading it.
    /// - **Row lineage.** In format version 3 the rows get their IDs from the commit.
    /// - **Not checked.** That a file exists, that its metrics and partition are correct, and that the table does not
    ///   already contain it. To commit exactly once, record a batch ID with
    ///   [`Transaction::set_snapshot_property`] and look for it before appending the same files again. If a
    ///   concurrent commit adds one of the files, this commit fails with a conflict.
    ///
    /// # Errors
    /// [`Error::InvalidDataFile`] if a file is not a data file, does not match the table's specs or field IDs, or is
    /// added twice in this transaction; [`Error::Spec`] if a partition value has the wrong type;
    /// [`Error::NullsInDataFiles`] if a required column has nulls.
    #[doc(alias = "append_file", alias = "add_files", alias = "fast_append")]
    pub async fn append_data_files(&mut self, mut files: Vec<DataFile>) -> Result<RowCounts> {
        let mut producer = self.new_snapshot(Operation::Append)?;
        self.validate_data_files(&files)?;
        // `DataFile::metrics_of` uses a binary search.
        files.iter_mut().for_each(|file| file.metrics.sort_by_key(|column| column.field_id));
        let added = files.iter().map(|file| file.record_count.unsigned_abs()).fold(0, u64::saturating_add);
        // The files bypass `producer.files`, so that no cleanup deletes them.
        producer.change.added = files;
        producer.change.has_external_files = true;
        self.add_snapshot(producer, None).await?;
        Ok(RowCounts { added, ..RowCounts::default() })
    }

    fn validate_data_files(&self, files: &[DataFile]) -> Result<()> {
        let staged_files = self.iter_file_changes().flat_map(|(_, change)| &change.added);
        let mut paths: HashSet<&str> = staged_files.map(|file| file.path.as_str()).collect();
        for file in files {
            let invalid = |reason| Error::InvalidDataFile { path: file.path.clone(), reason };
            validate_file_fields(file).map_err(invalid)?;
            validate_file_ids(file, self.metadata()).map_err(invalid)?;
            if !paths.insert(&file.path) {
                return Err(invalid(
                    "the transaction adds this path twice, which would duplicate its rows".into(),
                ));
            }
        }
        Ok(())
    }
}

/// Checks the fields of `file` that do not depend on the table. The error is the reason.
fn validate_file_fields(file: &DataFile) -> Result<(), String> {
    if file.path.is_empty() {
        return Err("path is empty, expected the location of the file".into());
    }
    if file.content != DataContentType::Data {
        return Err(format!("content is {:?}, expected Data", file.content));
    }
    if file.format == FileFormat::Puffin {
        return Err("format is Puffin, expected a data file format".into());
    }
    if file.record_count < 0 {
        return Err(format!("record_count is {}, expected 0 or more", file.record_count));
    }
    if file.file_size_in_bytes <= 0 {
        return Err(format!("file_size_in_bytes is {}, expected 1 or more", file.file_size_in_bytes));
    }
    if let Some(first_row_id) = file.first_row_id {
        return Err(format!(
            "first_row_id is {first_row_id}, expected None because the commit assigns row IDs"
        ));
    }
    if !file.equality_ids.is_empty()
        || file.referenced_data_file.is_some()
        || file.content_offset.is_some()
        || file.content_size_in_bytes.is_some()
    {
        return Err(
            "equality_ids, referenced_data_file, content_offset and content_size_in_bytes must be unset \
                    for a data file"
                .into(),
        );
    }
    if file.has_erased_partition() {
        return Err("a partition value is Erased, expected the actual value".into());
    }
    Ok(())
}

/// Checks the spec, sort order and field IDs of `file` against the table. The error is the reason. The manifest
/// writer checks the types of the partition values.
fn validate_file_ids(file: &DataFile, metadata: &TableMetadata) -> Result<(), String> {
    let Ok(spec) = metadata.spec(file.spec_id) else {
        return Err(format!("spec_id is {}, and the table has no such partition spec", file.spec_id));
    };
    if file.partition.len() != spec.fields.len() {
        return Err(format!(
            "partition has {} values, expected {} for spec {}",
            file.partition.len(),
            spec.fields.len(),
            spec.spec_id
        ));
    }
    // Order 0 means unsorted, and is valid even if the table does not list it.
    if let Some(order_id) = file.sort_order_id
        && order_id != 0
        && !metadata.sort_orders().iter().any(|order| order.order_id == order_id)
    {
        return Err(format!("sort_order_id is {order_id}, and the table has no such sort order"));
    }
    // A column that is added later would get the unassigned ID, and read this file's values.
    let last_column_id = metadata.last_column_id();
    if let Some(column) = file.metrics.iter().find(|column| column.field_id > last_column_id) {
        return Err(format!(
            "it has metrics for field ID {}, expected at most the table's last column ID {last_column_id}",
            column.field_id
        ));
    }
    let schema = metadata.current_schema();
    if !file.metrics.is_empty() && file.metrics.iter().all(|column| schema.field(column.field_id).is_none()) {
        return Err(
            "the current schema has none of its field IDs; write it again with the current schema".into()
        );
    }
    Ok(())
}

/// Checks that `files`, which the head of `branch` contains, have no null in a required column.
///
/// The schema that they were written with is unknown, so every column that is optional or absent in any schema of
/// the table is checked. A column is read only if the null counts are inconclusive.
pub(super) async fn check_required_columns(
    table: &StoredTable,
    branch: &str,
    files: &[DataFile],
) -> Result<()> {
    let schema = table.metadata.current_schema();
    let get_null_count = |file: &DataFile, id: FieldId| file.metrics_of(id)?.null_count;
    for field in schema.walk().filter(|field| field.required && !schema.is_repeated(field.id)) {
        // A null count includes the rows in which an ancestor is null.
        if schema.ancestors(field.id).all(|ancestor| ancestor.required)
            && files.iter().any(|file| get_null_count(file, field.id).is_some_and(|count| count > 0))
        {
            return Err(Error::NullsInDataFiles { column: schema.path_of(field.id).unwrap_or_default() });
        }
    }
    let mut field_ids = find_newly_required_fields(table.metadata.schemas(), schema);
    field_ids.retain(|id| {
        schema.is_repeated(*id) || files.iter().any(|file| get_null_count(file, *id) != Some(0))
    });
    let paths: HashSet<&str> = files.iter().map(|file| file.path.as_str()).collect();
    match find_column_with_nulls(table, branch, &field_ids, Some(&paths)).await? {
        Some(column) => Err(Error::NullsInDataFiles { column }),
        None => Ok(()),
    }
}
