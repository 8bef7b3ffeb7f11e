//! Random steps. Each updates the model and describes the equivalent action on the real table.

mod columns;
mod layout;
mod restore;
mod rows;
mod snapshots;

use super::generator::Generator;
use super::schema::{FieldType, ModelField, ModelFieldId, ROW_KEY, join, quote_identifier};
use super::table::{BRANCH, MAIN, Model};

pub(super) struct ModelStep {
    pub(super) name: &'static str,
    pub(super) action: StepAction,
    /// The reason why Firn must reject the step, or `None` if it must succeed.
    pub(super) expected_error: Option<&'static str>,
}

pub(super) enum StepAction {
    Sql(String),
    /// `firn compact --purge-dropped`, which has no SQL equivalent.
    Purge,
    EqualityDelete(EqualityDelete),
}

/// An equality delete in one commit to `main`, as Flink writes it.
pub(super) struct EqualityDelete {
    pub(super) keys: Vec<ModelFieldId>,
    /// The rows whose key values the delete file contains.
    pub(super) deleted_row_keys: Vec<i64>,
    /// A data file whose partition the delete file shares. If `None`, the delete is global.
    pub(super) partition_file: Option<String>,
    /// The rows that the same commit inserts again.
    pub(super) upserted_row_keys: Vec<i64>,
}

impl EqualityDelete {
    pub(super) fn describe(&self, model: &Model) -> String {
        let keys = join(self.keys.iter().filter_map(|id| Some(model.schema.path_to(*id)?.sql())), ", ");
        let scope =
            if self.partition_file.is_some() { "in the partition of the first row" } else { "everywhere" };
        let Self { deleted_row_keys, upserted_row_keys, .. } = self;
        format!(
            "another engine deletes by the {keys} of rows {deleted_row_keys:?} {scope}, and inserts {upserted_row_keys:?} again"
        )
    }
}

impl ModelStep {
    fn sql(name: &'static str, statement: String) -> Self {
        Self { name, action: StepAction::Sql(statement), expected_error: None }
    }

    fn alter(name: &'static str, clause: &str) -> Self {
        Self::sql(name, format!("ALTER TABLE t {clause}"))
    }

    fn expect_error_if(self, condition: bool, reason: &'static str) -> Self {
        Self { expected_error: self.expected_error.or(condition.then_some(reason)), ..self }
    }
}

/// Returns `None` if the step does not apply to the current table.
type StepGenerator = fn(&mut Generator, &mut Model) -> Option<ModelStep>;

/// Returns the model of a random table and its `CREATE TABLE` statement.
pub(super) fn generate_table(generator: &mut Generator) -> (Model, String) {
    let version = generator.choose(&[1, 2, 2, 3, 3, 3]);
    let key = ModelField { required: true, ..ModelField::new(ROW_KEY, "id", FieldType::Long) };
    let children = [vec![key], generator.generate_fields(3, version == 3, 2)].concat();
    let columns = children
        .iter()
        .map(|column| format!("{} {}", quote_identifier(&column.name), column.definition_sql()));
    let columns = join(columns, ", ");
    let properties = layout::generate_properties(generator, version);
    let statement =
        format!("CREATE TABLE t ({columns}) TBLPROPERTIES ('format-version'='{version}', {properties})");
    (Model::new(version, ModelField { children, ..ModelField::new(0, "", FieldType::Struct) }), statement)
}

/// Returns a random step and the model that results if the step succeeds.
pub(super) fn generate_step(generator: &mut Generator, model: &Model) -> (ModelStep, Model) {
    // The weights keep the row and snapshot counts low, because every snapshot is read after each step.
    let row_count = model.branches[MAIN].rows.len();
    let insert_weight = match row_count {
        0..3 => 60,
        3..9 => 14,
        _ => 2,
    };
    let generators: [(usize, StepGenerator); 16] = [
        (insert_weight, rows::insert),
        (row_count, rows::delete),
        (9, rows::update),
        (7, rows::delete_by_equality),
        (30, columns::alter_columns),
        (10, restore::restore_column),
        (2, restore::revert_schema),
        (8, layout::alter_partition_spec),
        (1, layout::alter_sort_order),
        (2, layout::set_properties),
        (1, layout::change_format_version),
        (5, snapshots::compact),
        (if model.snapshots.len() < 4 { 1 } else { 150 }, snapshots::expire_snapshots),
        (2, snapshots::toggle_tag),
        (2, snapshots::toggle_branch),
        (4, snapshots::roll_back),
    ];
    let weighted: Vec<_> = generators.into_iter().flat_map(|(weight, item)| vec![item; weight]).collect();
    loop {
        let mut model_after = model.clone();
        let Some(step) = generator.choose(&weighted)(generator, &mut model_after) else { continue };
        return (
            ModelStep {
                expected_error: step.expected_error.or_else(|| model_after.find_violation()),
                ..step
            },
            model_after,
        );
    }
}

/// Chooses a branch to modify. Returns its name and its SQL table reference.
fn choose_branch(generator: &mut Generator, model: &Model) -> (&'static str, String) {
    if model.branches.contains_key(BRANCH) && generator.one_in(3) {
        (BRANCH, format!("t.branch_{BRANCH}"))
    } else {
        (MAIN, "t".into())
    }
}
