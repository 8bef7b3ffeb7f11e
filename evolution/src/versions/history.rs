//! Reconstruction of the order and the times at which schemas were current.
//!
//! Metadata does not record this. The schema list is in order of first use, but a change that leads back to an
//! earlier schema reuses its ID. Each snapshot and each earlier metadata file is an observation of the current schema
//! at its time, and the versions are derived from these observations.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use firn_spec::{MetadataLogEntry, Schema, SnapshotHeader, TableMetadata, Type, Value};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::diff::diff_schemas;
use crate::Difference;

/// A period during which one schema was current.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[doc(alias = "SchemaVersion")]
pub struct Version {
    /// The schema. Several versions may have the same one.
    pub schema: Arc<Schema>,
    /// The time at which the schema became current.
    pub when: TimeRange,
    /// The differences from the previous version. The first version adds all of its columns.
    pub differences: Vec<Difference>,
    /// The IDs of the unexpired snapshots written in this period, oldest first.
    pub snapshots: Vec<i64>,
}

/// An exact or bounded time, in milliseconds since the epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeRange {
    /// The exact time, from the metadata file that made the change.
    At(i64),
    /// After the first time, if there is one, and no later than the second.
    Between(Option<i64>, i64),
}

/// Returns the metadata log entries whose current schema ID the caller should read and pass to [`history`]. The
/// schema of the other entries is inferred from the snapshots that they added.
pub fn log_entries_to_read(table: &TableMetadata) -> Vec<&MetadataLogEntry> {
    let inferred = infer_schema_ids(table);
    table.metadata_log().iter().zip(inferred).filter(|(_, id)| id.is_none()).map(|(entry, _)| entry).collect()
}

/// Returns the table's schema versions, oldest first. `logged` maps the location of an earlier metadata file to its
/// current schema ID. Without it, times are bounded only by snapshots, and a change that was reverted between two
/// snapshots may be out of order.
pub fn history(table: &TableMetadata, logged: &HashMap<String, i32>) -> Vec<Version> {
    let schemas = table.schemas();
    let positions: HashMap<_, _> =
        schemas.iter().enumerate().map(|(index, schema)| (schema.id(), index)).collect();
    let mut versions = Vec::<Version>::new();
    let mut last_field_id = 0;
    let empty = Schema::new(Vec::new());
    let mut push_version = |schema: &Arc<Schema>, when| {
        let before = versions.last().map_or(&empty, |last| &last.schema);
        if versions.is_empty() || before.id() != schema.id() {
            let differences = diff_schemas(before, schema, last_field_id);
            last_field_id = last_field_id.max(schema.highest_field_id());
            versions.push(Version { schema: schema.clone(), when, differences, snapshots: Vec::new() });
        }
    };
    let observations = collect_observations(table, logged);
    let mut first_unobserved = 0;
    let mut previous_ms = None;
    // A schema that is listed after every observed one, but never observed itself, was current only during the last
    // gap between observations.
    let last_gap = observations.iter().rposition(|observation| !observation.is_time_exact);
    let newest_observed =
        observations.iter().filter_map(|observation| positions.get(&observation.schema_id)).max();
    let newest_observation =
        observations.iter().position(|observation| positions.get(&observation.schema_id) == newest_observed);
    let flush_index =
        last_gap.filter(|gap| Some(*gap) > newest_observation).unwrap_or(observations.len() - 1);
    for (index, observation) in observations.iter().enumerate() {
        let Some(&position) = positions.get(&observation.schema_id) else { continue };
        let when = if observation.is_time_exact {
            TimeRange::At(observation.ms)
        } else {
            TimeRange::Between(previous_ms, observation.ms)
        };
        // Schemas are listed in insertion order, so an unobserved schema precedes every schema listed after it.
        let skipped_to = if index == flush_index { schemas.len() } else { position.max(first_unobserved) };
        schemas[first_unobserved..skipped_to].iter().for_each(|schema| push_version(schema, when));
        push_version(&schemas[position], when);
        first_unobserved = skipped_to.max(position + 1);
        previous_ms = Some(observation.ms);
    }
    assign_snapshots(table, &mut versions);
    versions
}

/// Evidence that a schema was current at a time.
struct SchemaObservation {
    ms: i64,
    schema_id: i32,
    /// Whether this is the table's first metadata file, or one whose predecessor was observed too.
    is_time_exact: bool,
}

fn collect_observations(table: &TableMetadata, logged: &HashMap<String, i32>) -> Vec<SchemaObservation> {
    let log = table.metadata_log();
    let log_schemas = log.iter().zip(infer_schema_ids(table)).map(|(entry, inferred)| {
        (entry.timestamp_ms, logged.get(&entry.metadata_file).copied().or(inferred))
    });
    let current = (table.last_updated_ms(), Some(table.current_schema().id()));
    let is_new = table.schemas().len() == 1 && table.snapshot_headers().len() == 0;
    let mut is_time_exact = log.first().map_or(is_new, |entry| is_first_version(&entry.metadata_file));
    let mut observations = Vec::new();
    for (ms, schema_id) in log_schemas.chain([current]) {
        observations.extend(schema_id.map(|schema_id| SchemaObservation { ms, schema_id, is_time_exact }));
        is_time_exact = schema_id.is_some();
    }
    // The last contiguous run of log entries keeps its log order, regardless of clock skew.
    let contiguous_run = observations.split_off(
        observations.iter().rposition(|observation| !observation.is_time_exact).unwrap_or_default(),
    );
    let mut ms = i64::MIN;
    let covers_creation = contiguous_run.first().is_some_and(|first| first.is_time_exact);
    let logged_times: HashSet<_> = observations.iter().map(|observation| observation.ms).collect();
    for snapshot in snapshots_in_order(table).into_iter().filter(|_| !covers_creation) {
        ms = ms.max(snapshot.timestamp_ms);
        let is_earlier = contiguous_run
            .first()
            .is_some_and(|first| ms < first.ms || (ms == first.ms && contiguous_run.len() == 1));
        if let Some(schema_id) = snapshot.schema_id.filter(|_| is_earlier && !logged_times.contains(&ms)) {
            observations.push(SchemaObservation { ms, schema_id, is_time_exact: false });
        }
    }
    observations.sort_by_key(|observation| observation.ms);
    observations.extend(contiguous_run);
    observations
}

fn snapshots_in_order(table: &TableMetadata) -> Vec<SnapshotHeader> {
    let mut snapshots: Vec<_> = table.snapshot_headers().collect();
    snapshots.sort_by_key(|snapshot| (snapshot.sequence_number, snapshot.timestamp_ms));
    snapshots
}

fn is_first_version(location: &str) -> bool {
    let name = location.rsplit('/').next().unwrap_or_default();
    name.starts_with("v1.") || name.starts_with("00000-")
}

/// For each metadata log entry, infers the schema ID if the entry and its successor both added a snapshot with that
/// schema. The successor is needed because one commit may add a snapshot and then change the schema.
fn infer_schema_ids(table: &TableMetadata) -> Vec<Option<i32>> {
    let by_time: HashMap<_, _> =
        table.snapshot_headers().map(|snapshot| (snapshot.timestamp_ms, snapshot.schema_id)).collect();
    let times: Vec<_> = table
        .metadata_log()
        .iter()
        .map(|entry| entry.timestamp_ms)
        .chain([table.last_updated_ms()])
        .collect();
    let snapshot_schema_at = |index: usize| {
        let is_tied =
            times.get(index + 1) == Some(&times[index]) || (index > 0 && times[index - 1] == times[index]);
        by_time.get(&times[index]).copied().flatten().filter(|_| !is_tied)
    };
    (0..times.len() - 1)
        .map(|index| snapshot_schema_at(index).filter(|id| snapshot_schema_at(index + 1) == Some(*id)))
        .collect()
}

/// Assigns each snapshot to the latest version of its schema that started at or before it, or else to the first.
fn assign_snapshots(table: &TableMetadata, versions: &mut [Version]) {
    let mut by_schema = HashMap::<_, Vec<_>>::new();
    for (index, version) in versions.iter().enumerate() {
        let (TimeRange::At(ms) | TimeRange::Between(_, ms)) = version.when;
        by_schema.entry(version.schema.id()).or_default().push((ms, index));
    }
    for snapshot in snapshots_in_order(table) {
        if let Some(starts) = snapshot.schema_id.and_then(|id| by_schema.get(&id)) {
            let started_count = starts.partition_point(|(ms, _)| *ms <= snapshot.timestamp_ms);
            versions[starts[started_count.saturating_sub(1)].1].snapshots.push(snapshot.snapshot_id);
        }
    }
}

fn format_iso8601(ms: i64) -> String {
    Value::Long(ms.saturating_mul(1000)).to_text(&Type::Timestamptz)
}

/// Writes the time to the second, in UTC.
impl Display for TimeRange {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let text = |ms: &i64| format_iso8601(*ms).split('.').next().unwrap_or_default().replace('T', " ");
        match self {
            Self::Between(Some(after), by) if text(after) != text(by) => {
                write!(f, "between {} and {} UTC", text(after), text(by))
            }
            Self::Between(None, by) => write!(f, "by {} UTC", text(by)),
            Self::At(ms) | Self::Between(_, ms) => write!(f, "{} UTC", text(ms)),
        }
    }
}

/// As `{"at": time}`, or `{"after": time or null, "by": time}`, in ISO 8601.
impl Serialize for TimeRange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match *self {
            Self::At(ms) => map.serialize_entry("at", &format_iso8601(ms))?,
            Self::Between(after, by) => {
                map.serialize_entry("after", &after.map(format_iso8601))?;
                map.serialize_entry("by", &format_iso8601(by))?;
            }
        }
        map.end()
    }
}
