//! A minimal Iceberg REST server that serves the namespace `default` of another catalog.

use std::sync::Mutex;

use firn_catalog::{Catalog, CatalogConfig, Error, Result, Table, TableName};
use firn_spec::{Commit, Requirement, TableDefinition};
use serde_json::{Value, from_value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::workload::Operation;

const TABLES_PATH: &str = "/v1/namespaces/default/tables";

/// Runs `operation` through a server on loopback that keeps its tables in `backend`.
///
/// `intercept` sees each request after the connection is set up. If it returns a status, the request gets that
/// error and does not reach the server.
pub(super) async fn run_operation(
    backend: &Catalog,
    name: &TableName,
    operation: &Operation,
    mut intercept: impl AsyncFnMut(&RestServer, &Request) -> Option<u16>,
) -> firn_writer::Result<Option<Table>> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = CatalogConfig::new(&format!("http://{}", listener.local_addr().unwrap()));
    let run_client = async {
        let client = Catalog::connect_with(backend.storage().clone(), &config).await.unwrap();
        operation.run(&client, name, || ()).await
    };
    let server = RestServer::new(backend.clone());
    let serve_requests = async {
        loop {
            let (mut stream, _) = listener.accept().await.unwrap();
            let request = Request::read(&mut stream).await;
            let status = if request.path == "/v1/config" { None } else { intercept(&server, &request).await };
            let response = match status {
                Some(status) => Response::error(status, "InjectedException"),
                None => server.handle_request(&request).await,
            };
            response.write(&mut stream).await;
        }
    };
    tokio::select! {
        result = Box::pin(run_client) => result,
        result = Box::pin(serve_requests) => result,
    }
}

pub(super) struct Request {
    pub(super) method: String,
    /// The path without its query.
    path: String,
    body: Value,
}

impl Request {
    async fn read(stream: &mut TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(reader.read_line(&mut head).await.unwrap() > 0, "incomplete request: {head}");
        }
        let content_length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; content_length.map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).await.unwrap();
        let mut words = head.split([' ', '?']).map(String::from);
        Self {
            method: words.next().unwrap(),
            path: words.next().unwrap(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        }
    }
}

pub(super) struct Response {
    status: u16,
    body: Value,
}

impl Response {
    fn error(status: u16, kind: &str) -> Self {
        Self { status, body: json!({ "error": { "message": kind, "type": kind, "code": status } }) }
    }

    /// `Retry-After` makes the client retry without a delay.
    async fn write(&self, stream: &mut TcpStream) {
        let body = self.body.to_string();
        let text = format!(
            "HTTP/1.1 {} X\r\nretry-after: 0\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            self.status,
            body.len()
        );
        stream.write_all(text.as_bytes()).await.unwrap();
    }
}

pub(super) struct RestServer {
    catalog: Catalog,
    staged_table: Mutex<Option<Table>>,
}

impl RestServer {
    fn new(catalog: Catalog) -> Self {
        Self { catalog, staged_table: Mutex::default() }
    }

    pub(super) async fn handle_request(&self, request: &Request) -> Response {
        match self.route_request(request).await {
            Ok(body) => Response { status: 200, body },
            Err(Error::NoSuchTable { .. }) => Response::error(404, "NoSuchTableException"),
            Err(Error::Conflict(_)) => Response::error(409, "CommitFailedException"),
            Err(Error::TableExists(_) | Error::NamespaceExists(_)) => {
                Response::error(409, "AlreadyExistsException")
            }
            Err(Error::Spec(_)) => Response::error(400, "BadRequestException"),
            Err(error) => panic!("{} {} failed in the server: {error}", request.method, request.path),
        }
    }

    async fn route_request(&self, request: &Request) -> Result<Value> {
        let namespace = vec!["default".to_string()];
        let table_name = request.path.strip_prefix(TABLES_PATH).and_then(|rest| rest.strip_prefix('/'));
        let table_name = table_name.map(|name| TableName::new(&namespace, name));
        let table = match (request.method.as_str(), request.path.as_str(), table_name) {
            ("GET", _, Some(name)) => self.catalog.load_table(&name).await?,
            ("POST", _, Some(name)) => self.commit_table(&name, &request.body).await?,
            ("DELETE", _, Some(name)) => {
                return self.catalog.drop_table(&name, true).await.map(|()| json!({}));
            }
            ("POST", TABLES_PATH, None) => self.create_table(&request.body).await?,
            ("GET", TABLES_PATH, None) => {
                let names = self.catalog.list_tables(&namespace).await?;
                let identifiers: Vec<_> = names.iter().map(|name| json!({ "name": name.name })).collect();
                return Ok(json!({ "identifiers": identifiers }));
            }
            ("GET", "/v1/config" | "/v1/namespaces/default", None) => return Ok(json!({})),
            ("POST", "/v1/namespaces", None) => return Err(Error::NamespaceExists(namespace)),
            (method, path, _) => panic!("the server has no route {method} {path}"),
        };
        Ok(json!({ "metadata-location": table.stored().metadata_location, "metadata": table.metadata() }))
    }

    async fn create_table(&self, body: &Value) -> Result<Table> {
        let name = TableName::new(["default"], body["name"].as_str().unwrap());
        let mut definition = TableDefinition::new(from_value(body["schema"].clone()).unwrap());
        definition.spec = from_value(body["partition-spec"].clone()).unwrap();
        definition.properties = from_value(body["properties"].clone()).unwrap();
        if body["stage-create"] != true {
            return self.catalog.create_table(&name, &definition).await;
        }
        let table = self.catalog.stage_table(&name, &definition).await?;
        *self.staged_table.lock().unwrap() = Some(table.clone());
        Ok(table)
    }

    async fn commit_table(&self, name: &TableName, body: &Value) -> Result<Table> {
        let mut commit: Commit = serde_json::from_str(&body.to_string()).unwrap();
        if commit.requirements != [Requirement::AssertCreate] {
            return self.catalog.load_table(name).await?.commit(&commit).await;
        }
        commit.requirements.clear();
        let staged_table = self.staged_table.lock().unwrap().clone().unwrap();
        staged_table.commit(&commit).await
    }
}
