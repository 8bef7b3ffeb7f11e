//! Classification of changes by their compatibility with readers and writers.

use std::collections::BTreeSet;

use firn_spec::{Alias, Field, FieldId, NameMapping, TableMetadata, Type, now_ms, quote_name};
use serde::Serialize;

use super::dependents::{Dependent, IncompatibleEngines, find_dependents};
use super::diff::diff_schemas;
use super::schema_change::join_non_empty;
use crate::{Difference, DifferenceKind, partition_terms, sort_keys};

/// The effect of a table change on the table's users.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Impact {
    /// Each difference, with its compatibility class.
    pub changes: Vec<ChangeImpact>,
    /// The other parts of the table, and the other engines, that the changes affect.
    pub dependents: Vec<Dependent>,
}

/// A difference with its compatibility class. It is safe if it breaks neither readers nor writers.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ChangeImpact {
    /// The difference.
    #[serde(flatten)]
    pub difference: Difference,
    /// Whether an existing query may fail, or return values that the old schema excluded.
    pub breaks_readers: bool,
    /// Whether an existing write may fail, or write values to the wrong column.
    pub breaks_writers: bool,
    /// The reason for the classification.
    pub reason: String,
}

impl Impact {
    /// Whether any change breaks readers or writers.
    pub fn is_breaking(&self) -> bool {
        self.changes.iter().any(|change| change.breaks_readers || change.breaks_writers)
    }
}

impl ChangeImpact {
    /// The name of the compatibility class.
    pub fn class(&self) -> &'static str {
        match (self.breaks_readers, self.breaks_writers) {
            (false, false) => "safe",
            (true, false) => "breaks readers",
            (false, true) => "breaks writers",
            (true, true) => "breaks readers and writers",
        }
    }
}

/// Classifies every difference between `before` and `after`. `equality_keys` are the equality field IDs of the live
/// equality deletes, which the caller reads from the manifests.
pub fn impact(before: &TableMetadata, after: &TableMetadata, equality_keys: &[FieldId]) -> Impact {
    let mut differences =
        diff_schemas(before.current_schema(), after.current_schema(), before.highest_field_id());
    differences.extend(diff_aliases(before, after));
    differences.extend(diff_table_settings(before, after));
    let incompatible = IncompatibleEngines::new(before);
    let dependents = find_dependents(before, after, &differences, equality_keys, &incompatible);
    let to_change_impact = |difference: Difference| {
        let ((breaks_readers, breaks_writers), reason) = classify(&difference, before, after, &incompatible);
        ChangeImpact { difference, breaks_readers, breaks_writers, reason }
    };
    Impact { changes: differences.into_iter().map(to_change_impact).collect(), dependents }
}

const SAFE: (bool, bool) = (false, false);
const BREAKS_READERS: (bool, bool) = (true, false);
const BREAKS_WRITERS: (bool, bool) = (false, true);
const BREAKS_BOTH: (bool, bool) = (true, true);

fn classify(
    difference: &Difference,
    before: &TableMetadata,
    after: &TableMetadata,
    incompatible: &IncompatibleEngines,
) -> ((bool, bool), String) {
    let field = difference.field_id.and_then(|id| after.current_schema().field(id));
    let is_new_type =
        matches!(difference.kind, DifferenceKind::Add | DifferenceKind::Restore | DifferenceKind::Type);
    if let Some((ty, engines)) =
        field.filter(|_| is_new_type).and_then(|field| incompatible.find_new_incompatibility(field))
    {
        return (BREAKS_READERS, format!("{engines} cannot open a table that has a {ty}"));
    }
    let is_required_in_writes = field.is_some_and(|field| field.required && field.write_default.is_none());
    let keeps_old_name = |field: &Field| {
        before.current_schema().field(field.id).is_some_and(|old| {
            let alias = Alias { field_id: field.id, name: old.name.clone(), expires_ms: None };
            after.properties().contains_key(&alias.to_property().0)
        })
    };
    let was_date = |field: &Field| before.latest_field(field.id).is_some_and(|old| old.ty == Type::Date);
    let (class, reason) = match difference.kind {
        DifferenceKind::Add | DifferenceKind::Restore | DifferenceKind::Default if is_required_in_writes => {
            (BREAKS_WRITERS, "a write that leaves it out fails")
        }
        DifferenceKind::Add => {
            (SAFE, "old rows read null or the default; only SELECT * and INSERT without a column list notice")
        }
        DifferenceKind::Restore => {
            (SAFE, "its values come back; only SELECT * and INSERT without a column list notice")
        }
        DifferenceKind::Drop => (BREAKS_BOTH, "every statement that refers to it fails"),
        DifferenceKind::Rename if field.is_some_and(keeps_old_name) => {
            (BREAKS_BOTH, "Firn accepts the old name, but in every other engine it stops working at once")
        }
        DifferenceKind::Rename => {
            (BREAKS_BOTH, "the old name stops working at once; KEEP ALIAS gives Firn's users time")
        }
        DifferenceKind::Type if field.is_some_and(was_date) => {
            (BREAKS_READERS, "dates become midnights, and few engines can read them")
        }
        DifferenceKind::Type => (SAFE, "every value is kept, though results have the wider type"),
        DifferenceKind::SetNotNull => (BREAKS_WRITERS, "a write with a null in it fails"),
        DifferenceKind::DropNotNull => (BREAKS_READERS, "readers that assume a value may read nulls"),
        DifferenceKind::Comment => (SAFE, "no value changes"),
        DifferenceKind::Default => (SAFE, "only new rows that leave it out change"),
        DifferenceKind::Move => (
            BREAKS_WRITERS,
            "a write by position puts values in the wrong columns, and SELECT * changes order",
        ),
        DifferenceKind::IdentifierFields => {
            (BREAKS_WRITERS, "upserts, such as Flink's, match rows by other columns")
        }
        DifferenceKind::Partitioning => (SAFE, "old files keep their layout, and new ones use this spec"),
        DifferenceKind::SortOrder => (SAFE, "only new files use this order"),
        DifferenceKind::FormatVersion => (
            BREAKS_BOTH,
            "an engine that does not support this version cannot open the table, and there is no downgrade",
        ),
        DifferenceKind::Property => (SAFE, "no column or row changes"),
        DifferenceKind::Alias if difference.to.is_none() => {
            (BREAKS_BOTH, "every statement that uses that name fails")
        }
        DifferenceKind::Alias => (SAFE, "Firn accepts both names; other engines do not see it"),
    };
    (class, reason.into())
}

fn diff_aliases(before: &TableMetadata, after: &TableMetadata) -> Vec<Difference> {
    let live = |table: &TableMetadata| -> BTreeSet<_> {
        let aliases = Alias::all(table.properties()).filter(|alias| alias.is_live(now_ms()));
        aliases.map(|alias| (alias.field_id, alias.name)).collect()
    };
    let old = live(before);
    let new = live(after);
    let describe = |alias @ (id, name): &(FieldId, String)| {
        let column = after.current_schema().path_of(*id).filter(|column| column.name() != name)?;
        let text = Some(quote_name(name).into());
        let (from, to) = if old.contains(alias) { (text, None) } else { (None, text) };
        Some(Difference {
            kind: DifferenceKind::Alias,
            field_id: Some(*id),
            name: Some(column.to_string()),
            from,
            to,
        })
    };
    old.symmetric_difference(&new).filter_map(describe).collect()
}

fn diff_table_settings(before: &TableMetadata, after: &TableMetadata) -> Vec<Difference> {
    let mut differences = Vec::new();
    let mut compare = |kind, differs: bool, text: fn(&TableMetadata) -> Option<String>| {
        differences.extend(differs.then(|| Difference::for_table(kind, text(before), text(after))));
    };
    let spec = before.default_spec();
    let order = before.default_sort_order();
    compare(DifferenceKind::Partitioning, spec.fields != after.default_spec().fields, |table| {
        join_non_empty(partition_terms(table))
    });
    compare(DifferenceKind::SortOrder, order.fields != after.default_sort_order().fields, |table| {
        join_non_empty(sort_keys(table))
    });
    compare(DifferenceKind::FormatVersion, before.format_version() != after.format_version(), |table| {
        Some(table.format_version().to_string())
    });
    let aliases = Alias::all(before.properties()).chain(Alias::all(after.properties()));
    let alias_keys: BTreeSet<_> = aliases.map(|alias| alias.to_property().0).collect();
    let keys: BTreeSet<_> = before.properties().keys().chain(after.properties().keys()).collect();
    let is_schema_changed = !before.current_schema().has_same_columns(after.current_schema());
    for key in keys
        .into_iter()
        .filter(|key| !(alias_keys.contains(*key) || is_schema_changed && *key == NameMapping::PROPERTY))
    {
        let from = before.properties().get(key);
        let to = after.properties().get(key);
        let redact = |value: &String| firn_spec::redact_property(key, value).to_string();
        if from != to {
            differences.push(Difference {
                name: Some(key.clone()),
                ..Difference::for_table(DifferenceKind::Property, from.map(redact), to.map(redact))
            });
        }
    }
    differences
}
