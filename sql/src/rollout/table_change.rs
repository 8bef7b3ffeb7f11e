//! One table before and after an uncommitted change.

use std::collections::BTreeSet;
use std::sync::Arc;

use firn_catalog::{Table, TableName};
use firn_evolution::{Change, Impact, evolve, impact};
use firn_io::StoredTable;
use firn_spec::{FieldId, ManifestContent, ManifestStatus, RefKind, Schema, TableMetadata, Warning};

use crate::Result;
use crate::statement_context::StatementContext;
use crate::table_reference::format_table_name;

/// The effect that a script would have on one table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TableChange {
    /// The table as it is.
    pub table: Table,
    /// The table as it would be.
    pub after: Arc<TableMetadata>,
    /// The classified differences, and the objects that depend on them.
    pub impact: Impact,
    /// The changes that the table's data violates, such as `SET NOT NULL` on a column with nulls. The script would
    /// fail at the first.
    #[doc(alias = "violations")]
    pub refusals: Vec<firn_evolution::Error>,
    /// The warnings that running the script would raise.
    pub warnings: Vec<Warning>,
}

impl TableChange {
    /// The table's name or, if it was opened by its path, its location.
    pub fn name(&self) -> String {
        format_table_name(&self.table)
    }

    pub(super) fn new(table: Table) -> Self {
        Self {
            after: table.metadata().clone(),
            table,
            impact: Impact::default(),
            refusals: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn substitute(&self) -> (TableName, Arc<TableMetadata>) {
        let by_path = || TableName::new(Vec::<String>::new(), self.name());
        (self.table.name().cloned().unwrap_or_else(by_path), self.after.clone())
    }

    /// Adds one statement's changes, and checks them against the data.
    pub(super) fn add(&mut self, context: &StatementContext, changes: &[Change]) -> Result<()> {
        let evolution = evolve(&self.after, changes)?;
        let findings = context.wait_for(firn_writer::validate_data(&self.stored_after(), &evolution))??;
        self.after = Arc::new(evolution.metadata().clone());
        match evolution.discharge(&findings) {
            Ok((_, warnings)) => self.warnings.extend(warnings),
            Err(violation) => self.refusals.push(violation),
        }
        Ok(())
    }

    pub(super) fn compute_impact(&mut self, context: &StatementContext) -> Result<()> {
        let has_schema_change =
            !self.after.current_schema().has_same_columns(self.table.metadata().current_schema());
        let keys = if has_schema_change {
            context.wait_for(list_equality_field_ids(self.table.stored()))??
        } else {
            Vec::new()
        };
        self.impact = impact(self.table.metadata(), &self.after, &keys);
        Ok(())
    }

    pub(super) fn stored_after(&self) -> StoredTable {
        StoredTable { metadata: self.after.clone(), ..self.table.stored().clone() }
    }
}

/// Whether `table` may refer to the changed table. `None` is a table referenced by path, which may be any.
pub(super) fn may_refer_to(change: &TableChange, table: Option<&TableName>) -> bool {
    table.zip(change.table.name()).is_none_or(|(a, b)| a == b)
}

/// Returns the old and new schema of each changed table that `table` may refer to.
pub(super) fn find_schema_pairs<'a>(
    changes: &'a [TableChange],
    table: Option<&TableName>,
) -> impl Iterator<Item = (&'a Schema, &'a Schema)> {
    changes
        .iter()
        .filter(move |change| may_refer_to(change, table))
        .map(|change| (&**change.table.metadata().current_schema(), &**change.after.current_schema()))
}

/// The fields that live equality deletes use as keys, on any branch.
async fn list_equality_field_ids(table: &StoredTable) -> Result<Vec<FieldId>> {
    let mut keys = BTreeSet::new();
    let mut seen = BTreeSet::new();
    let branches = table.metadata.refs().values().filter(|reference| reference.kind == RefKind::Branch);
    for head in branches.filter_map(|branch| table.metadata.snapshot(branch.snapshot_id)) {
        for manifest in table.manifests(head).await?.iter() {
            if manifest.content == ManifestContent::Deletes && seen.insert(manifest.path.clone()) {
                let entries = table.entries(manifest).await?;
                let live = entries.iter().filter(|entry| entry.status != ManifestStatus::Deleted);
                keys.extend(live.flat_map(|entry| entry.file.equality_ids.iter().copied()));
            }
        }
    }
    Ok(keys.into_iter().collect())
}
