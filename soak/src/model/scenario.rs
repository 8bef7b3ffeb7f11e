//! One scenario: creates a table, applies random steps, and checks the table after each.

use firn_writer::maintain::{OrphanOptions, remove_orphans};
use firn_writer::{CheckLevel, check};

use super::compare::{self, check_equal};
use super::delayed_commit::DelayedCommit;
use super::generator::Generator;
use super::steps::{self, StepAction};
use super::system_under_test::SystemUnderTest;
use super::table::Model;
use super::{CheckResult, Statistics, query};

/// Each statement is added to `log` before it runs, so after a failure `log` is a script that reproduces it.
pub(super) async fn run(
    seed: u64,
    step_count: u64,
    statistics: &mut Statistics,
    log: &mut Vec<String>,
) -> CheckResult {
    let mut generator = Generator::new(seed);
    let system = SystemUnderTest::new(generator.one_in(2))?;
    let (mut model, create_sql) = steps::generate_table(&mut generator);
    log.push(create_sql);
    system.execute_sql(&log[0]).await?;
    let mut table = system.load_table().await?;
    compare::check_table(&table, &mut model, None).await?;
    for _ in 0..step_count {
        statistics.step_count += 1;
        let delayed_commit = if generator.one_in(8) {
            Some(DelayedCommit::prepare(&mut generator, &table, &mut model).await?)
        } else {
            None
        };
        log.extend(delayed_commit.iter().map(|delayed_commit| format!("-- {}", delayed_commit.describe())));
        run_step(&mut generator, &system, &mut model, statistics, log).await?;
        table = system.load_table().await?;
        statistics.snapshot_count += compare::check_table(&table, &mut model, None).await?;
        if let Some(delayed_commit) = delayed_commit {
            log.push("-- the other writer commits".into());
            let writer_model = delayed_commit.commit(&mut model).await?;
            let name = if writer_model.is_some() { "delayed commit" } else { "conflict" };
            *statistics.step_counts.entry(name).or_default() += 1;
            table = system.load_table().await?;
            statistics.snapshot_count += compare::check_table(&table, &mut model, writer_model).await?;
        }
        let log_length = log.len();
        statistics.pruning_filter_count +=
            u64::from(query::check_random_filter(&mut generator, &system, &table, &model, log).await?);
        log.truncate(log_length);
    }
    check_equal(
        "the problems that `check --deep` reports",
        check(table.stored(), CheckLevel::Rows).await?.problems,
        vec![],
    )?;
    let options = OrphanOptions { older_than_ms: Some(i64::MAX), force: true, dry_run: true };
    let mut orphans = remove_orphans(&table, &options).await?.files;
    orphans.retain(|file| !file.ends_with(".metadata.json"));
    check_equal("the orphan files", orphans, vec![])
}

async fn run_step(
    generator: &mut Generator,
    system: &SystemUnderTest,
    model: &mut Model,
    statistics: &mut Statistics,
    log: &mut Vec<String>,
) -> CheckResult {
    let (step, model_after) = steps::generate_step(generator, model);
    let statement = match &step.action {
        StepAction::Sql(statement) => statement.clone(),
        StepAction::Purge => "-- firn compact t --purge-dropped".into(),
        StepAction::EqualityDelete(delete) => format!("-- {}", delete.describe(model)),
    };
    let files_before =
        if statement.starts_with("ALTER") { Some(system.list_data_files().await?) } else { None };
    log.push(statement);
    match (system.apply_action(&step.action, model).await, step.expected_error) {
        (Ok(()), None) => {
            *model = model_after;
            *statistics.step_counts.entry(step.name).or_default() += 1;
        }
        (Ok(()), Some(reason)) => {
            return Err(format!("Firn accepted a statement that it must reject: {reason}").into());
        }
        (Err(error), None)
            if !model_after.is_equality_key_dropped() || !error.to_string().contains("delete") =>
        {
            return Err(format!("Firn rejected a valid statement: {error}").into());
        }
        (Err(_), _) => {
            log.pop();
            statistics.rejected_count += 1;
        }
    }
    match files_before {
        Some(before) => check_equal("the data files after ALTER", system.list_data_files().await?, before),
        None => Ok(()),
    }
}
