//! Steps for compaction, snapshot expiration, branches, tags and rollbacks.

use std::collections::BTreeSet;
use std::iter::successors;

use super::{ModelStep, StepAction, choose_branch};
use crate::model::filter::Filter;
use crate::model::generator::Generator;
use crate::model::table::{BRANCH, MAIN, Model, TAG};
use crate::model::value::quote_string;

pub(super) fn compact(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let (branch, _) = choose_branch(generator, model);
    let call = |extra_arguments: &str| {
        ModelStep::sql(
            "compact",
            format!("CALL system.rewrite_data_files(table => 't', branch => '{branch}'{extra_arguments})"),
        )
    };
    if generator.one_in(4) {
        let filter =
            Filter::generate(generator, &model.schema, &model.branches[branch].read_rows(&model.schema));
        return Some(call(&format!(", where => {}", quote_string(&filter.sql))));
    }
    model.branch_mut(branch).equality_keys.clear();
    model.is_purging = branch == MAIN && generator.one_in(4);
    Some(if model.is_purging { ModelStep { action: StepAction::Purge, ..call("") } } else { call("") })
}

pub(super) fn expire_snapshots(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let retain_last = generator.choose(&[1, 1, 1, 2]);
    let parent = |id: &i64| model.snapshots.get(id)?.parent;
    let recent_ids =
        model.branches.values().flat_map(|branch| successors(branch.snapshot_id, parent).take(retain_last));
    let retained_ids: BTreeSet<_> = recent_ids.chain(model.tag).collect();
    let count_before = model.snapshots.len();
    model.snapshots.retain(|id, _| retained_ids.contains(id));
    let arguments = format!("older_than => now() + INTERVAL '1' SECOND, retain_last => {retain_last}");
    (model.snapshots.len() < count_before)
        .then(|| ModelStep::sql("expire", format!("CALL system.expire_snapshots(table => 't', {arguments})")))
}

pub(super) fn toggle_tag(_: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    if model.tag.take().is_some() {
        return Some(ModelStep::alter("tag", &format!("DROP TAG {TAG}")));
    }
    model.tag = Some(model.branches[MAIN].snapshot_id?);
    Some(ModelStep::alter("tag", &format!("CREATE TAG {TAG}")))
}

pub(super) fn toggle_branch(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    if model.branches.remove(BRANCH).is_some() {
        return Some(ModelStep::alter("branch", &format!("DROP BRANCH {BRANCH}")));
    }
    model.branches.insert(BRANCH, model.branches[MAIN].clone());
    generator.one_in(2).then(|| ModelStep::alter("branch", &format!("CREATE BRANCH {BRANCH}")))
}

/// Rolls back to a ref, so that the statement can be replayed on a table with different snapshot IDs.
pub(super) fn roll_back(generator: &mut Generator, model: &mut Model) -> Option<ModelStep> {
    let tagged = model.tag.map(|id| (TAG, &model.snapshots[&id].contents));
    let (name, contents) = generator.choose_from(
        tagged.into_iter().chain(model.branches.get(BRANCH).map(|contents| (BRANCH, contents))),
    )?;
    model.branches.insert(MAIN, contents.clone());
    Some(ModelStep::sql(
        "rollback",
        format!("CALL system.set_current_snapshot(table => 't', ref => '{name}')"),
    ))
}
