//! The commit protocol of the REST catalog.
//!
//! The updates are validated locally and sent with their requirements, which the server checks and applies
//! atomically. A successful response is compared with the request. After any failure of a request that was sent, the
//! table is reloaded to determine the outcome; see [`super::commit_status`].

use std::time::Duration;

use firn_io::StoredTable;
use firn_spec::{Commit, LAST_ADDED, Requirement, TableMetadata, TableProperties, Update};
use reqwest::Method;
use serde_json::{Value, json};

use super::RestCatalog;
use super::client::{RequestError, RestRequest};
use super::commit_status::{CommitStatus, SentCommit};
use super::endpoints::TABLE;
use super::load_table_response::LoadTableResponse;
use crate::{Error, Result, TableName};

impl RestCatalog {
    pub(super) async fn commit_updates(
        &self,
        name: &TableName,
        base: &StoredTable,
        commit: &Commit,
    ) -> Result<StoredTable> {
        // Applying the commit locally rejects the same invalid updates as the other catalogs do.
        let expected = base.metadata.commit(commit, &base.metadata_location)?;
        let mut commit = commit.clone();
        commit.require(base.metadata.uuid().map(|uuid| Requirement::AssertTableUuid { uuid }));
        // The server applies the commit to its latest version, but the rows were validated against the base's
        // schema.
        if commit.updates.iter().any(|update| matches!(update, Update::SetSnapshotRef { .. })) {
            commit.require([Requirement::AssertCurrentSchemaId {
                current_schema_id: base.metadata.current_schema().id(),
            }]);
        }
        self.send_commit(name, &commit, SentCommit { base, updates: &commit.updates, expected: &expected })
            .await
    }

    pub(super) async fn commit_creation(
        &self,
        name: &TableName,
        staged: &StoredTable,
        updates: &[Update],
    ) -> Result<StoredTable> {
        let expected = staged.metadata.apply(updates)?;
        let commit = Commit {
            requirements: vec![Requirement::AssertCreate],
            updates: build_create_updates(&staged.metadata).chain(updates.iter().cloned()).collect(),
        };
        // The schema is verified because data files use the staged field IDs. The staged properties are not, because
        // they include some that the server manages.
        let verified_updates = [&[Update::SetCurrentSchema { schema_id: LAST_ADDED }], updates].concat();
        self.send_commit(
            name,
            &commit,
            SentCommit { base: staged, updates: &verified_updates, expected: &expected },
        )
        .await
    }

    /// Succeeds only if the table reflects every update. Once the request is sent, an error other than
    /// [`Error::CommitStateUnknown`] is returned only if a reload shows that the commit was not applied.
    async fn send_commit(
        &self,
        name: &TableName,
        commit: &Commit,
        sent: SentCommit<'_>,
    ) -> Result<StoredTable> {
        self.endpoints.require("POST", TABLE, "change a table")?;
        let delays = compute_status_check_delays(sent.expected)?;
        let url = self.endpoints.table_url(name)?;
        let body = build_commit_request(name, &sent.base.metadata, commit);
        let token = self.get_table_token(name);
        let rest_request =
            RestRequest { method: Method::POST, url: &url, body: Some(&body), token: token.as_deref() };
        let response = self.client.send(rest_request).await.and_then(|response| {
            let table_response: LoadTableResponse =
                self.client.parse(&response).map_err(RequestError::Unknown)?;
            table_response.into_table(sent.base.storage.clone()).map_err(RequestError::Unknown)
        });
        let table = match response {
            Ok(table) => table,
            Err(RequestError::NotSent(error)) => return Err(error),
            Err(failure) => self.resolve_failure(name, &sent, failure, delays).await?,
        };
        match sent.find_ignored_update(&table).await {
            None => Ok(table),
            Some(update) => Err(Error::commit_state_unknown(format!(
                "the catalog accepted it, but the table does not reflect its update {}",
                json!(update)["action"]
            ))),
        }
    }

    /// Reloads the table after each of `delays` until the commit's status is known, and returns it if it was applied.
    async fn resolve_failure(
        &self,
        name: &TableName,
        sent: &SentCommit<'_>,
        failure: RequestError,
        delays: impl Iterator<Item = Duration>,
    ) -> Result<StoredTable> {
        let is_rejected = matches!(failure, RequestError::Rejected(_));
        let (RequestError::NotSent(cause) | RequestError::Rejected(cause) | RequestError::Unknown(cause)) =
            failure;
        for delay in delays {
            tokio::time::sleep(delay).await;
            let Ok(current) = self.reload_for_status(name, sent.base).await else { continue };
            match (sent.check_status(current.as_ref()).await, current) {
                (CommitStatus::Applied, Some(current)) => return Ok(current),
                (CommitStatus::Superseded, _) if !is_rejected => return Err(Error::concurrent_commit()),
                (status @ (CommitStatus::Superseded | CommitStatus::Absent), _) if is_rejected => {
                    return Err(convert_commit_error(name, cause, status));
                }
                _ => {}
            }
        }
        Err(Error::commit_state_unknown(cause))
    }

    async fn reload_for_status(&self, name: &TableName, base: &StoredTable) -> Result<Option<StoredTable>> {
        let table_response: Option<LoadTableResponse> =
            self.get_if_found(&self.endpoints.table_url(name)?).await?;
        table_response.map(|table_response| table_response.into_table(base.storage.clone())).transpose()
    }
}

/// The delay before each reload of a table whose commit failed. The properties and defaults are Iceberg Java's.
fn compute_status_check_delays(table: &TableMetadata) -> Result<impl Iterator<Item = Duration> + use<>> {
    let retry_count = table.property_or_default(TableProperties::COMMIT_NUM_STATUS_CHECKS)?;
    let min_wait_ms = table.property_or_default(TableProperties::COMMIT_STATUS_CHECKS_MIN_WAIT_MS)?;
    let max_wait_ms = table.property_or_default(TableProperties::COMMIT_STATUS_CHECKS_MAX_WAIT_MS)?;
    let waits_ms = (0..retry_count)
        .map(move |retry| min_wait_ms.saturating_mul(2u64.saturating_pow(retry)).min(max_wait_ms));
    Ok(std::iter::once(0).chain(waits_ms).map(Duration::from_millis))
}

fn convert_commit_error(name: &TableName, error: Error, status: CommitStatus) -> Error {
    match error {
        Error::Refused { status: 409, message, .. } => Error::Conflict(message),
        // A concurrent commit to another branch violates no requirement, but takes the sequence number. Some servers
        // then reject the snapshot as invalid.
        Error::Refused { status: 400, .. } if status == CommitStatus::Superseded => {
            Error::concurrent_commit()
        }
        other => super::convert_table_error(name, other),
    }
}

/// The updates that create the table `staged`.
fn build_create_updates(staged: &TableMetadata) -> impl Iterator<Item = Update> {
    let updates = [
        Update::UpgradeFormatVersion { format_version: staged.format_version() },
        Update::AddSchema { schema: staged.current_schema().as_ref().clone() },
        Update::SetCurrentSchema { schema_id: LAST_ADDED },
        Update::AddSpec { spec: staged.default_spec().as_ref().clone() },
        Update::SetDefaultSpec { spec_id: LAST_ADDED },
        Update::AddSortOrder { sort_order: staged.default_sort_order().as_ref().clone() },
        Update::SetDefaultSortOrder { sort_order_id: LAST_ADDED },
        Update::SetLocation { location: staged.location().into() },
        Update::SetProperties { updates: staged.properties().clone() },
    ];
    staged.uuid().map(|uuid| Update::AssignUuid { uuid }).into_iter().chain(updates)
}

fn build_commit_request(name: &TableName, base: &TableMetadata, commit: &Commit) -> Value {
    let mut last_column_id = base.highest_field_id();
    let updates = commit.updates.iter().map(|update| {
        let mut json = json!(update);
        // Servers before Iceberg 1.8 need `last-column-id` to drop the column with the highest ID.
        if let Update::AddSchema { schema } = update {
            last_column_id = last_column_id.max(schema.highest_field_id());
            json["last-column-id"] = last_column_id.into();
        }
        json
    });
    let updates: Vec<_> = updates.collect();
    json!({ "identifier": super::serialize_identifier(name), "requirements": commit.requirements, "updates": updates })
}
