//! The snapshot retention policy: which snapshots are retained, and why.

use std::fmt::{self, Display, Formatter};

use firn_spec::{MAIN_BRANCH, RefKind, TableMetadata, TableProperties, Type, Value};
use foldhash::HashMap;
use serde::Serialize;

use super::{ExpireOptions, format_count};
use crate::{Error, Result};

/// How far in the future a cutoff may be, since it may come from another machine's clock.
const MAX_CLOCK_SKEW_MS: i64 = 5000;

/// Rejects an `older_than_ms` in the future, which would select everything. `i64::MAX` requests that explicitly.
pub(super) fn check_cutoff(older_than_ms: Option<i64>) -> Result<()> {
    let now_ms = firn_spec::now_ms();
    match older_than_ms {
        Some(cutoff_ms) if cutoff_ms > now_ms + MAX_CLOCK_SKEW_MS && cutoff_ms != i64::MAX => {
            Err(Error::FutureCutoff { time: format_time(cutoff_ms / 1000), now: format_time(now_ms / 1000) })
        }
        _ => Ok(()),
    }
}

fn format_time(epoch_seconds: i64) -> String {
    Value::Long(epoch_seconds.saturating_mul(1_000_000)).to_text(&Type::Timestamptz)
}

/// Why expiry retains a snapshot.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
#[non_exhaustive]
pub enum RetentionReason {
    /// It is the head of a branch.
    Head {
        /// The branch.
        branch: String,
    },
    /// It has a tag.
    Tag {
        /// The tag.
        tag: String,
    },
    /// It is within a branch's minimum number of snapshots to keep.
    Newest {
        /// The branch.
        branch: String,
        /// The branch's setting, or the table's `history.expire.min-snapshots-to-keep`.
        min_snapshots_to_keep: usize,
    },
    /// It is newer than a branch's `max-snapshot-age-ms`.
    BranchAge {
        /// The branch.
        branch: String,
        /// The limit.
        max_snapshot_age_ms: i64,
    },
    /// It is newer than the table's `history.expire.max-snapshot-age-ms`.
    Age {
        /// The limit.
        max_snapshot_age_ms: i64,
    },
    /// It is not retained: the next expiry removes it.
    Expirable,
}

/// The snapshots that are retained for one reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RetainedSnapshots {
    /// Why they are retained.
    #[serde(flatten)]
    pub reason: RetentionReason,
    /// Their IDs, oldest first.
    pub snapshot_ids: Vec<i64>,
    /// The timestamp of the newest one, in epoch milliseconds.
    pub newest_timestamp_ms: i64,
}

impl Display for RetainedSnapshots {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let snapshots = match self.snapshot_ids[..] {
            [only] => format!("snapshot {only}"),
            _ => format_count(self.snapshot_ids.len(), "snapshot"),
        };
        let format_expiry_time =
            |age_ms: &i64| format_time(self.newest_timestamp_ms.saturating_add(*age_ms) / 1000 + 1);
        match &self.reason {
            RetentionReason::Head { branch } => write!(f, "the head of branch {branch}"),
            RetentionReason::Tag { tag } => write!(f, "tag {tag}"),
            RetentionReason::Newest { branch, min_snapshots_to_keep } => {
                write!(
                    f,
                    "{snapshots}, kept by min-snapshots-to-keep = {min_snapshots_to_keep} on branch {branch}"
                )
            }
            RetentionReason::BranchAge { branch, max_snapshot_age_ms: age_ms } => {
                write!(
                    f,
                    "{snapshots}, kept until {} by the snapshot retention of branch {branch}",
                    format_expiry_time(age_ms)
                )
            }
            RetentionReason::Age { max_snapshot_age_ms: age_ms } => {
                write!(
                    f,
                    "{snapshots}, kept until {} by history.expire.max-snapshot-age-ms",
                    format_expiry_time(age_ms)
                )
            }
            RetentionReason::Expirable => write!(f, "{snapshots}, which the next expiry removes"),
        }
    }
}

/// The result of applying the spec's retention policy at one point in time.
pub(super) struct Retention {
    pub(super) expired_refs: Vec<String>,
    /// The reasons for each retained snapshot, by snapshot ID.
    pub(super) retained: HashMap<i64, Vec<RetentionReason>>,
}

impl Retention {
    /// A branch's settings take precedence over `options`, and `options` over the table properties.
    pub(super) fn compute(metadata: &TableMetadata, options: &ExpireOptions, now_ms: i64) -> Result<Self> {
        let max_snapshot_age_ms = metadata.property_or_default(TableProperties::MAX_SNAPSHOT_AGE_MS)?;
        let cutoff_ms = options.older_than_ms.unwrap_or(now_ms.saturating_sub(max_snapshot_age_ms));
        let age_reason = RetentionReason::Age { max_snapshot_age_ms: now_ms.saturating_sub(cutoff_ms) };
        let table_min_snapshots = metadata.property_or_default(TableProperties::MIN_SNAPSHOTS_TO_KEEP)?;
        let min_snapshots = options.retain_last.unwrap_or(table_min_snapshots);
        let max_ref_age_ms = metadata.property(TableProperties::MAX_REF_AGE_MS)?;

        let mut policy = Self { expired_refs: Vec::new(), retained: HashMap::default() };
        let mut branch_snapshot_ids = foldhash::HashSet::default();
        for (name, reference) in metadata.refs() {
            let Some(head) = metadata.snapshot(reference.snapshot_id) else { continue };
            let is_older_than = |age_ms: i64| now_ms.saturating_sub(head.timestamp_ms) > age_ms;
            if name != MAIN_BRANCH && reference.max_ref_age_ms.or(max_ref_age_ms).is_some_and(is_older_than) {
                policy.expired_refs.push(name.clone());
                continue;
            } else if reference.kind == RefKind::Tag {
                policy.retain(head.snapshot_id, RetentionReason::Tag { tag: name.clone() });
                continue;
            }
            let min_snapshots = reference
                .min_snapshots_to_keep
                .and_then(|count| count.try_into().ok())
                .unwrap_or(min_snapshots);
            let (cutoff_ms, age_reason) = match reference.max_snapshot_age_ms {
                Some(age_ms) => (
                    now_ms.saturating_sub(age_ms),
                    RetentionReason::BranchAge { branch: name.clone(), max_snapshot_age_ms: age_ms },
                ),
                None => (cutoff_ms, age_reason.clone()),
            };
            branch_snapshot_ids
                .extend(metadata.ancestry(head.snapshot_id).map(|snapshot| snapshot.snapshot_id));
            for (depth, snapshot) in metadata.ancestry(head.snapshot_id).enumerate() {
                let reason = match depth {
                    0 => RetentionReason::Head { branch: name.clone() },
                    _ if depth < min_snapshots => {
                        RetentionReason::Newest { branch: name.clone(), min_snapshots_to_keep: min_snapshots }
                    }
                    _ if snapshot.timestamp_ms >= cutoff_ms => age_reason.clone(),
                    _ => break,
                };
                policy.retain(snapshot.snapshot_id, reason);
            }
        }
        // As in Java, a recent snapshot outside any branch is retained: it may be staged for publication.
        for snapshot in metadata.snapshots().iter().filter(|snapshot| snapshot.timestamp_ms >= cutoff_ms) {
            if !branch_snapshot_ids.contains(&snapshot.snapshot_id) {
                policy.retain(snapshot.snapshot_id, age_reason.clone());
            }
        }
        Ok(policy)
    }

    fn retain(&mut self, snapshot_id: i64, reason: RetentionReason) {
        let reasons = self.retained.entry(snapshot_id).or_default();
        if !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
}
