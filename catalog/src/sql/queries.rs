//! SQL statements on the two tables that PyIceberg's `SqlCatalog` and Java's `JdbcCatalog` also use.

use firn_spec::Properties;

use super::database::{Database, StatementError};
use crate::{Error, Result, TableName};

const CREATE_TABLE_STATEMENTS: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, \
     table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), \
     previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5), \
     PRIMARY KEY (catalog_name, table_namespace, table_name))",
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, \
     namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000) NOT NULL, \
     PRIMARY KEY (catalog_name, namespace, property_key))",
];
const TABLE_KEY_PREDICATE: &str = "catalog_name = $1 AND table_namespace = $2 AND table_name = $3";
/// The reserved property whose row makes a namespace exist while it has no table and no other property.
const EXISTS_PROPERTY: &str = "exists";

/// Queries on the rows of one catalog name.
#[derive(Debug)]
pub(super) struct CatalogQueries {
    database: Database,
    catalog_name: String,
    /// Whether the `iceberg_type` column, which distinguishes tables from views, exists. Older databases are not
    /// migrated.
    has_type_column: bool,
}

/// Joins the parts of `namespace` with dots, as it is stored.
pub(super) fn encode_namespace(namespace: &[String]) -> Result<String> {
    match namespace.iter().find(|part| part.contains('.')) {
        Some(part) => Err(Error::InvalidName {
            name: part.clone(),
            reason: "in a SQL catalog, a dot separates namespaces",
        }),
        None => Ok(namespace.join(".")),
    }
}

impl CatalogQueries {
    pub(super) async fn open(database: Database, catalog_name: &str) -> Result<Self> {
        database.check_connection().await?;
        let columns_query = if database.is_sqlite() {
            "SELECT name FROM pragma_table_info($1)"
        } else {
            "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($1)"
        };
        let list_columns = async |table| database.query_strings(columns_query, &[table]).await;
        for (table, create_statement) in
            ["iceberg_tables", "iceberg_namespace_properties"].into_iter().zip(CREATE_TABLE_STATEMENTS)
        {
            // PostgreSQL fails a concurrent creation of the same table despite IF NOT EXISTS, so check again.
            if list_columns(table).await?.is_empty()
                && let Err(error) = database.execute(create_statement, &[]).await
                && list_columns(table).await?.is_empty()
            {
                return Err(error.into());
            }
        }
        let has_type_column =
            list_columns("iceberg_tables").await?.iter().any(|column| column == "iceberg_type");
        Ok(Self { database, catalog_name: catalog_name.into(), has_type_column })
    }

    fn exclude_views_clause(&self) -> &'static str {
        if self.has_type_column { "AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)" } else { "" }
    }

    /// Every namespace that has a property or a table. Their ancestors exist implicitly.
    pub(super) async fn select_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let sql = "SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1 \
                   UNION SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1";
        let keys = self.database.query_strings(sql, &[&self.catalog_name]).await?;
        Ok(keys
            .iter()
            .filter(|key| !key.is_empty())
            .map(|key| key.split('.').map(Into::into).collect())
            .collect())
    }

    /// Returns false if the namespace was created concurrently.
    pub(super) async fn insert_namespace(
        &self,
        namespace: &[String],
        properties: &Properties,
    ) -> Result<bool> {
        let encoded_namespace = encode_namespace(namespace)?;
        let (sql, parameters) = self.build_property_insert(&encoded_namespace, properties)?;
        match self.database.execute(&sql, &parameters).await {
            Ok(_) => Ok(true),
            Err(StatementError::UniqueViolation) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// The update also writes the `exists` row. PyIceberg omits it if a namespace has other properties, and removing
    /// the last of those must not drop the namespace.
    pub(super) async fn update_namespace_properties(
        &self,
        namespace: &[String],
        updates: &Properties,
        removals: &[String],
    ) -> Result<()> {
        const DELETE: &str = "DELETE FROM iceberg_namespace_properties \
                              WHERE catalog_name = $1 AND namespace = $2 AND property_key = $3";
        if removals.iter().any(|key| key == EXISTS_PROPERTY) {
            return Err(build_reserved_property_error());
        }
        let encoded_namespace = encode_namespace(namespace)?;
        let (insert, parameters) = self.build_property_insert(&encoded_namespace, updates)?;
        let upsert = format!(
            "{insert} ON CONFLICT (catalog_name, namespace, property_key) \
             DO UPDATE SET property_value = excluded.property_value"
        );
        // The upsert locks the `exists` row first, which serializes concurrent updates of one namespace.
        let mut statements = vec![(upsert.as_str(), parameters)];
        for key in removals {
            statements.push((DELETE, vec![&self.catalog_name, &encoded_namespace, key]));
        }
        Ok(self.database.execute_transaction(&statements).await?)
    }

    /// Returns the INSERT statement, and its parameters, for the `exists` row and a row for each of `properties`.
    fn build_property_insert<'a>(
        &'a self,
        encoded_namespace: &'a str,
        properties: &'a Properties,
    ) -> Result<(String, Vec<&'a str>)> {
        let mut sql = String::from(
            "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) \
             VALUES ($1, $2, $3, $4)",
        );
        let mut parameters = vec![self.catalog_name.as_str(), encoded_namespace, EXISTS_PROPERTY, "true"];
        for (key, value) in properties {
            if key != EXISTS_PROPERTY {
                sql += &format!(", ($1, $2, ${}, ${})", parameters.len() + 1, parameters.len() + 2);
                parameters.extend([key.as_str(), value.as_str()]);
            } else if value != "true" {
                return Err(build_reserved_property_error());
            }
        }
        Ok((sql, parameters))
    }

    /// Deletes the namespace's rows, unless it contains a table or a view.
    pub(super) async fn delete_namespace(&self, namespace: &[String]) -> Result<()> {
        let sql = "DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2 \
                   AND NOT EXISTS (SELECT 1 FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2)";
        Ok(self
            .database
            .execute(sql, &[&self.catalog_name, &encode_namespace(namespace)?])
            .await
            .map(drop)?)
    }

    /// Omits the reserved `exists` property, as Java's `JdbcCatalog` does.
    pub(super) async fn select_namespace_properties(&self, namespace: &[String]) -> Result<Properties> {
        let sql = "SELECT property_key, property_value FROM iceberg_namespace_properties \
                   WHERE catalog_name = $1 AND namespace = $2";
        let pairs = self
            .database
            .query_string_pairs(sql, &[&self.catalog_name, &encode_namespace(namespace)?])
            .await?;
        Ok(pairs.into_iter().filter(|(key, _)| key != EXISTS_PROPERTY).collect())
    }

    pub(super) async fn select_table_names(&self, namespace: &[String]) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT table_name FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2 {}",
            self.exclude_views_clause()
        );
        self.database.query_strings(&sql, &[&self.catalog_name, &encode_namespace(namespace)?]).await
    }

    pub(super) async fn select_metadata_location(&self, name: &TableName) -> Result<Option<String>> {
        let sql = format!(
            "SELECT metadata_location FROM iceberg_tables WHERE {TABLE_KEY_PREDICATE} {}",
            self.exclude_views_clause()
        );
        Ok(self
            .database
            .query_strings(&sql, &[&self.catalog_name, &encode_namespace(&name.namespace)?, &name.name])
            .await?
            .pop())
    }

    /// The metadata locations of all other tables in the database, under any catalog name.
    pub(super) async fn select_other_metadata_locations(&self, name: &TableName) -> Result<Vec<String>> {
        let sql = format!("SELECT metadata_location FROM iceberg_tables WHERE NOT ({TABLE_KEY_PREDICATE})");
        self.database
            .query_strings(&sql, &[&self.catalog_name, &encode_namespace(&name.namespace)?, &name.name])
            .await
    }

    pub(super) async fn insert_table(
        &self,
        name: &TableName,
        location: &str,
    ) -> Result<bool, StatementError> {
        let (column, value) = if self.has_type_column { (", iceberg_type", ", 'TABLE'") } else { ("", "") };
        let sql = format!(
            "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location{column}) \
             VALUES ($1, $2, $3, $4{value})"
        );
        self.execute_for_table(&sql, name, &[location]).await
    }

    /// Compare-and-swap. Returns false if the row's metadata location is not `old`.
    pub(super) async fn swap_metadata_location(
        &self,
        name: &TableName,
        old: &str,
        new: &str,
    ) -> Result<bool, StatementError> {
        let sql = format!(
            "UPDATE iceberg_tables SET metadata_location = $5, previous_metadata_location = $4 \
             WHERE {TABLE_KEY_PREDICATE} AND metadata_location = $4"
        );
        self.execute_for_table(&sql, name, &[old, new]).await
    }

    pub(super) async fn rename_table(
        &self,
        from: &TableName,
        to: &TableName,
    ) -> Result<bool, StatementError> {
        let sql = format!(
            "UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE {TABLE_KEY_PREDICATE}"
        );
        self.execute_for_table(
            &sql,
            from,
            &[&encode_namespace(&to.namespace).map_err(StatementError::Rejected)?, &to.name],
        )
        .await
    }

    pub(super) async fn delete_table(
        &self,
        name: &TableName,
        location: &str,
    ) -> Result<bool, StatementError> {
        let sql =
            format!("DELETE FROM iceberg_tables WHERE {TABLE_KEY_PREDICATE} AND metadata_location = $4");
        self.execute_for_table(&sql, name, &[location]).await
    }

    /// Executes `sql` with the table's key as `$1` to `$3`, and returns whether a row changed.
    async fn execute_for_table(
        &self,
        sql: &str,
        name: &TableName,
        extra_parameters: &[&str],
    ) -> Result<bool, StatementError> {
        let namespace = encode_namespace(&name.namespace).map_err(StatementError::Rejected)?;
        let parameters = [&[self.catalog_name.as_str(), &namespace, &name.name], extra_parameters].concat();
        Ok(self.database.execute(sql, &parameters).await? > 0)
    }
}

fn build_reserved_property_error() -> Error {
    Error::InvalidArgument(format!(
        "a SQL catalog reserves the namespace property {EXISTS_PROPERTY:?}; use another key"
    ))
}
