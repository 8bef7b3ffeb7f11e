//! The connection to SQLite or PostgreSQL.

use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};

use super::postgres::translate_parameters;
use crate::config::{parse_url, redact_url};
use crate::{CatalogConfig, Error, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// SQLite has one write lock and no queue for it, so with many writers the driver's 5-second timeout is too short.
const SET_BUSY_TIMEOUT: &str = "PRAGMA busy_timeout = 55000";

pub(super) struct Database {
    url: String,
    address: String,
    connect_timeout: Duration,
    /// Not a `sqlx::Pool`, which would report a refused connection as a pool timeout.
    idle_connections: Mutex<Vec<AnyConnection>>,
}

/// Why a statement failed.
pub(super) enum StatementError {
    UniqueViolation,
    /// The statement certainly had no effect.
    Rejected(Error),
    /// The response was lost, so the statement may have been applied.
    Interrupted(Error),
}

impl StatementError {
    /// Converts the error of a read-only request, for which an unknown outcome is an ordinary failure.
    fn into_read_error(self) -> Error {
        match self {
            Self::Interrupted(error) => error,
            other => other.into(),
        }
    }
}

impl From<StatementError> for Error {
    fn from(error: StatementError) -> Self {
        match error {
            StatementError::UniqueViolation => Self::concurrent_commit(),
            StatementError::Rejected(error) => error,
            StatementError::Interrupted(error) => Self::commit_state_unknown(error),
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

impl Database {
    /// `uri` is a SQLAlchemy URL, as in PyIceberg, or a JDBC URL.
    pub(super) fn new(uri: &str, config: &CatalogConfig) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let is_jdbc = uri.starts_with("jdbc:");
        let uri = uri.strip_prefix("jdbc:").unwrap_or(uri);
        let (scheme, rest) = uri.split_once(':').unwrap_or_default();
        let mut connect_timeout = DEFAULT_TIMEOUT;
        let dialect = scheme.split('+').next().unwrap_or_default().to_ascii_lowercase();
        let (url, address) = match dialect.as_str() {
            "sqlite" => {
                let path =
                    if is_jdbc { Some(rest.trim_start_matches("file:")) } else { rest.strip_prefix("///") };
                let path = path
                    .and_then(|path| path.split('?').next())
                    .filter(|path| !["", ":memory:"].contains(path));
                let path = path.ok_or_else(|| {
                    Error::Config(
                        "a SQLite catalog is a file: sqlite:///relative.db or sqlite:////absolute/catalog.db"
                            .into(),
                    )
                })?;
                let directory =
                    std::path::Path::new(path).parent().filter(|directory| !directory.as_os_str().is_empty());
                if let Some(directory) = directory.filter(|directory| !directory.is_dir()) {
                    return Err(Error::Config(format!(
                        "the SQLite catalog's directory {} does not exist; create it, or write an absolute path with \
                         four slashes, as in sqlite:////var/lib/catalog.db",
                        directory.display()
                    )));
                }
                let mode = if rest.contains("mode=ro") { "ro" } else { "rwc" };
                (
                    format!("sqlite:{}?mode={mode}", utf8_percent_encode(path, NON_ALPHANUMERIC)),
                    format!("sqlite:///{path}"),
                )
            }
            "postgres" | "postgresql" => {
                let mut url = parse_url("uri", &format!("postgresql:{rest}"))?;
                connect_timeout = translate_parameters(&mut url, config)?.unwrap_or(DEFAULT_TIMEOUT);
                (url.to_string(), redact_url(&url))
            }
            _ => return Err(Error::Config("a SQL catalog must be in SQLite or PostgreSQL".into())),
        };
        Ok(Self { url, address, connect_timeout, idle_connections: Mutex::default() })
    }

    pub(super) fn is_sqlite(&self) -> bool {
        self.url.starts_with("sqlite:")
    }

    /// Executes `sql`, which must contain no user input, with `parameters` bound to `$1`, `$2` and so on. Returns the
    /// number of changed rows.
    pub(super) async fn execute(&self, sql: &str, parameters: &[&str]) -> Result<u64, StatementError> {
        let mut connection = self.acquire_connection().await.map_err(StatementError::Rejected)?;
        let result = self.run_request(build_query(sql, parameters).execute(&mut connection)).await?;
        self.release_connection(connection);
        Ok(result.rows_affected())
    }

    /// Executes `statements`, each with its parameters, in one transaction.
    pub(super) async fn execute_transaction(
        &self,
        statements: &[(&str, Vec<&str>)],
    ) -> Result<(), StatementError> {
        // On an error the connection is closed instead of released, which rolls the transaction back.
        let mut connection = self.acquire_connection().await.map_err(StatementError::Rejected)?;
        self.run_request(build_query("BEGIN", &[]).execute(&mut connection)).await?;
        for (sql, parameters) in statements {
            self.run_request(build_query(sql, parameters).execute(&mut connection)).await?;
        }
        self.run_request(build_query("COMMIT", &[]).execute(&mut connection)).await?;
        self.release_connection(connection);
        Ok(())
    }

    /// Returns the non-null values of the query's first column.
    pub(super) async fn query_strings(&self, sql: &str, parameters: &[&str]) -> Result<Vec<String>> {
        let mut strings = Vec::new();
        for row in self.query_rows(sql, parameters).await? {
            strings.extend(self.get_string(&row, 0)?);
        }
        Ok(strings)
    }

    /// Returns the query's first two columns, for the rows in which neither is null.
    pub(super) async fn query_string_pairs(
        &self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<(String, String)>> {
        let mut pairs = Vec::new();
        for row in self.query_rows(sql, parameters).await? {
            pairs.extend(self.get_string(&row, 0)?.zip(self.get_string(&row, 1)?));
        }
        Ok(pairs)
    }

    async fn query_rows(&self, sql: &str, parameters: &[&str]) -> Result<Vec<AnyRow>> {
        let mut connection = self.acquire_connection().await?;
        let rows = self
            .run_request(build_query(sql, parameters).fetch_all(&mut connection))
            .await
            .map_err(StatementError::into_read_error)?;
        self.release_connection(connection);
        Ok(rows)
    }

    fn get_string(&self, row: &AnyRow, column_index: usize) -> Result<Option<String>> {
        row.try_get(column_index).map_err(|error| self.build_unavailable_error(error))
    }

    /// Fails if the database cannot be reached.
    pub(super) async fn check_connection(&self) -> Result<()> {
        self.acquire_connection().await.map(|connection| self.release_connection(connection))
    }

    async fn acquire_connection(&self) -> Result<AnyConnection> {
        let idle_connections = self.idle_connections.lock().unwrap_or_else(PoisonError::into_inner).pop();
        // A server may close an idle connection. Ping it, so that a commit does not fail with an unknown outcome.
        if let Some(mut connection) = idle_connections
            && self.run_request(connection.ping()).await.is_ok()
        {
            return Ok(connection);
        }
        let connect = async {
            let mut connection = AnyConnection::connect(&self.url).await?;
            if self.is_sqlite() {
                build_query(SET_BUSY_TIMEOUT, &[]).execute(&mut connection).await?;
            }
            Ok(connection)
        };
        self.run_with_timeout(self.connect_timeout, connect).await.map_err(StatementError::into_read_error)
    }

    fn release_connection(&self, connection: AnyConnection) {
        self.idle_connections.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
    }

    async fn run_request<T>(
        &self,
        request: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T, StatementError> {
        self.run_with_timeout(DEFAULT_TIMEOUT, request).await
    }

    async fn run_with_timeout<T>(
        &self,
        timeout: Duration,
        request: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T, StatementError> {
        match tokio::time::timeout(timeout, request).await {
            Ok(result) => result.map_err(|error| self.classify_error(&error)),
            Err(_) => Err(StatementError::Interrupted(
                self.build_unavailable_error(format!("timed out after {timeout:?}")),
            )),
        }
    }

    fn classify_error(&self, error: &sqlx::Error) -> StatementError {
        let Some(database_error) = error.as_database_error() else {
            return StatementError::Interrupted(self.build_unavailable_error(error));
        };
        if database_error.is_unique_violation() {
            return StatementError::UniqueViolation;
        }
        // SQLite's code 10 is `SQLITE_IOERR`. PostgreSQL's SQLSTATE classes 08 and 57 may end the session.
        let code = database_error.code().unwrap_or_default();
        let is_interrupted = if self.is_sqlite() {
            code.parse::<u32>().is_ok_and(|code| code & 0xff == 10)
        } else {
            code.starts_with("08") || code.starts_with("57")
        };
        let error = self.build_unavailable_error(database_error.message());
        if is_interrupted { StatementError::Interrupted(error) } else { StatementError::Rejected(error) }
    }

    fn build_unavailable_error(&self, reason: impl ToString) -> Error {
        Error::Unavailable { catalog: self.address.clone(), reason: reason.to_string() }
    }
}

fn build_query<'a>(
    sql: &str,
    parameters: &[&str],
) -> sqlx::query::Query<'a, sqlx::Any, sqlx::any::AnyArguments> {
    parameters
        .iter()
        .fold(sqlx::query(AssertSqlSafe(sql.to_string())), |query, value| query.bind(value.to_string()))
}
