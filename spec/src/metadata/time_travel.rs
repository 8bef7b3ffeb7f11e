//! Choosing the snapshot and the schema that a read uses.

use std::sync::Arc;

use crate::{
    Error, Literal, MAIN_BRANCH, RefKind, Result, Schema, Snapshot, TableMetadata, Type, Value, closest_name,
};

/// A point in a table's history.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum At {
    /// The head of `main`.
    #[default]
    Current,
    /// The snapshot with this ID.
    Snapshot(i64),
    /// A branch or a tag.
    Ref(String),
    /// The head of `main` at this time, in milliseconds since the epoch.
    Time(i64),
}

impl At {
    /// Parses user input as a branch or tag of `table`, else as a snapshot ID, else as an ISO 8601 timestamp.
    pub fn parse(text: &str, table: &TableMetadata) -> Self {
        if table.refs().contains_key(text) {
            return Self::Ref(text.into());
        }
        let time = || Self::time(&Literal::String(text.into())).ok();
        text.parse().ok().map(Self::Snapshot).or_else(time).unwrap_or_else(|| Self::Ref(text.into()))
    }

    /// Converts a date or timestamp literal, which is in UTC unless it has an offset.
    ///
    /// # Errors
    /// If it is not a date or a timestamp.
    pub fn time(literal: &Literal) -> Result<Self> {
        use crate::value::LiteralPosition::{After, At};
        match literal.locate(&Type::Timestamptz)? {
            Some(At(Value::Long(micros)) | After(Value::Long(micros))) => {
                Ok(Self::Time(micros.div_euclid(1000)))
            }
            _ => Err(Error::invalid_value(literal, &Type::Timestamptz, "expected a date or a timestamp")),
        }
    }
}

/// The snapshot and the schema that a scan uses.
#[derive(Debug, Clone)]
pub struct TableVersion {
    /// The snapshot; `None` if the table has none.
    pub snapshot: Option<Arc<Snapshot>>,
    /// The schema.
    pub schema: Arc<Schema>,
}

impl TableMetadata {
    /// Resolves `at` to a snapshot and a schema. The current version and a branch use the current schema. A tag, a
    /// snapshot ID and a timestamp use the snapshot's schema.
    ///
    /// # Errors
    /// If the table has no such snapshot or reference, or had no snapshot at that time.
    pub fn version_at(&self, at: &At) -> Result<TableVersion> {
        let with_current_schema = |name| TableVersion {
            snapshot: self.snapshot_of_ref(name).cloned(),
            schema: self.current_schema.clone(),
        };
        let id = match at {
            At::Current => return Ok(with_current_schema(MAIN_BRANCH)),
            At::Ref(name) if name == MAIN_BRANCH => return Ok(with_current_schema(name)),
            At::Ref(name) => match self.refs.get(name) {
                Some(branch) if branch.kind == RefKind::Branch => return Ok(with_current_schema(name)),
                Some(tag) => tag.snapshot_id,
                None => return Err(self.unknown_ref_error(name)),
            },
            At::Snapshot(id) => *id,
            At::Time(ms) => self.snapshot_id_at(*ms)?,
        };
        let snapshot = self.snapshot(id).ok_or_else(|| {
            Error::UnknownSnapshot(format!(
                "the table has no snapshot {id}; it may have expired: see its `snapshots` table"
            ))
        })?;
        if let Some(schema_id) = snapshot.schema_id.filter(|schema_id| self.schema(*schema_id).is_none()) {
            let reason = format_args!("snapshot {id} uses schema {schema_id}, which it does not list");
            return Err(Error::corrupt("table metadata", reason));
        }
        let schema = self.schema_of(snapshot).clone();
        schema.check_readable()?;
        Ok(TableVersion { snapshot: Some(snapshot.clone()), schema })
    }

    /// The schema that `snapshot` was written with, or the current schema if it records none.
    pub fn schema_of(&self, snapshot: &Snapshot) -> &Arc<Schema> {
        snapshot.schema_id.and_then(|id| self.schema(id)).unwrap_or(&self.current_schema)
    }

    fn snapshot_id_at(&self, ms: i64) -> Result<i64> {
        // The log may be unsorted because of clock skew between writers.
        let entry = self
            .snapshot_log
            .iter()
            .filter(|entry| entry.timestamp_ms <= ms)
            .max_by_key(|entry| entry.timestamp_ms);
        entry.map(|entry| entry.snapshot_id).ok_or_else(|| {
            let format_time = |ms: i64| Value::Long(ms.saturating_mul(1000)).to_text(&Type::Timestamptz);
            let oldest = self.snapshot_log.iter().map(|entry| entry.timestamp_ms).min();
            let hint = oldest.map_or_else(
                || "its history is empty".into(),
                |ms| format!("its history starts at {}", format_time(ms)),
            );
            Error::UnknownSnapshot(format!("the table has no snapshot as old as {}; {hint}", format_time(ms)))
        })
    }

    fn unknown_ref_error(&self, name: &str) -> Error {
        let hint = match closest_name(name, self.refs.keys().map(String::as_str)) {
            Some(closest) => format!("did you mean {closest:?}?"),
            None => {
                "give a name from its `refs` table, a snapshot ID, or a time such as 2024-01-31T12:00:00Z"
                    .into()
            }
        };
        Error::UnknownSnapshot(format!("the table has no branch or tag {name:?}; {hint}"))
    }
}
