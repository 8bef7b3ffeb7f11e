//! A change to `main` that is staged before a step and committed after it. It must either behave as if it ran after
//! the step, or fail with a conflict.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use firn_catalog::Table;
use firn_reader::Scan;
use firn_spec::Names;
use firn_spec::sql::parse_filter;
use firn_writer::Transaction;

use super::CheckResult;
use super::filter::Filter;
use super::generator::Generator;
use super::schema::ROW_KEY;
use super::system_under_test::collect_batches;
use super::table::{MAIN, Model, ModelRow};
use super::value::{Value, project_record};

pub(super) struct DelayedCommit {
    transaction: Transaction,
    /// Selects the rows to delete or, if `copies` is set, to append again with new keys.
    filter: Filter,
    copies: Option<Vec<(i64, ModelRow)>>,
    /// The model at the time the transaction started.
    base_model: Model,
}

impl DelayedCommit {
    pub(super) async fn prepare(
        generator: &mut Generator,
        table: &Table,
        model: &mut Model,
    ) -> CheckResult<Self> {
        let filter = Filter::generate_selective(
            generator,
            &model.schema,
            &model.branches[MAIN].read_rows(&model.schema),
        );
        let mut transaction = Transaction::new(table);
        let parsed = parse_filter(&filter.sql)?;
        if generator.one_in(2) {
            transaction.delete_where(&parsed.bind(&Names::new(table.metadata().current_schema()))?).await?;
            return Ok(Self { transaction, filter, copies: None, base_model: model.clone() });
        }
        let key_offset = model.last_row_key;
        let mut copies = Vec::new();
        for (id, row) in &model.branches[MAIN].rows {
            let mut stored = project_record(&model.schema.children, &row.stored);
            if filter.matches(&stored) {
                stored.insert(ROW_KEY, Value::Number((id + key_offset).into()));
                copies.push((id + key_offset, ModelRow { stored, ..ModelRow::default() }));
            }
        }
        model.last_row_key += key_offset;
        let batches = collect_batches(Scan::new(table.stored()).filter(parsed)).await?;
        let new_batches = batches
            .iter()
            .map(|batch| offset_row_keys(batch, key_offset))
            .collect::<CheckResult<Vec<_>>>()?;
        transaction.append(futures::stream::iter(new_batches.into_iter().map(Ok))).await?;
        Ok(Self { transaction, filter, copies: Some(copies), base_model: model.clone() })
    }

    pub(super) fn describe(&self) -> String {
        let verb = if self.copies.is_some() { "append copies of" } else { "delete" };
        format!("another writer prepares to {verb} the rows where {}", self.filter.sql)
    }

    /// Commits the change. Returns the model that it was based on, or `None` if the commit was correctly rejected.
    pub(super) async fn commit(self, model: &mut Model) -> CheckResult<Option<Model>> {
        let Self { transaction, filter, copies, base_model } = self;
        let mut model_after = model.clone();
        let is_append = copies.is_some();
        let matches =
            |row: &ModelRow| filter.matches(&project_record(&base_model.schema.children, &row.stored));
        match copies {
            Some(copies) => model_after.branch_mut(MAIN).rows.extend(copies),
            // A delete that matched no rows commits nothing, as if it ran before the step.
            None if !base_model.branches[MAIN].rows.values().any(matches) => {}
            None => model_after.branch_mut(MAIN).rows.retain(|_, row| !matches(row)),
        }
        match (transaction.commit().await, model_after.find_violation()) {
            (Ok(_), None) => *model = model_after,
            (Ok(_), Some(reason)) => {
                return Err(format!("Firn committed a change that it must reject: {reason}").into());
            }
            (Err(error), None) if is_append || !error.is_conflict() => return Err(error.into()),
            (Err(_), _) => return Ok(None),
        }
        Ok(Some(base_model))
    }
}

fn offset_row_keys(batch: &RecordBatch, key_offset: i64) -> CheckResult<RecordBatch> {
    let mut columns = batch.columns().to_vec();
    let key_index = batch.schema().index_of("id")?;
    let ids: Int64Array = columns[key_index].as_primitive::<Int64Type>().unary(|id| id + key_offset);
    columns[key_index] = Arc::new(ids);
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}
