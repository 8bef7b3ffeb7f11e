//! A loopback HTTP server with scripted responses, for fault injection.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use firn_catalog::{Catalog, CatalogConfig};
use firn_spec::TableMetadata;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Debug, Clone)]
pub(crate) struct MockRequest {
    /// Such as `GET /v1/config`.
    pub(crate) line: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: String,
}

pub(crate) enum MockResponse {
    Json(u16, Value),
    Redirect(String),
    CloseConnection,
    Stall,
}

pub(crate) fn build_error_response(status: u16, message: &str) -> MockResponse {
    MockResponse::Json(
        status,
        json!({ "error": { "message": message, "type": "Exception", "code": status } }),
    )
}

/// A new table whose commits check their status without long waits.
pub(crate) fn create_metadata(location: &str) -> TableMetadata {
    let definition = crate::support::build_definition(&[("commit.status-check.min-wait-ms", "1")]);
    TableMetadata::create(location, &definition).unwrap()
}

pub(crate) fn build_load_response(metadata: &TableMetadata) -> Value {
    json!({ "metadata-location": format!("{}.metadata.json", metadata.metadata_log().len()), "metadata": metadata })
}

pub(crate) struct MockServer {
    pub(crate) uri: String,
    requests: Arc<Mutex<Vec<MockRequest>>>,
}

impl MockServer {
    /// `/v1/config` returns `overrides`, and `handler` responds to all other requests.
    pub(crate) async fn start(
        overrides: Value,
        handler: impl FnMut(&MockRequest) -> MockResponse + Send + 'static,
    ) -> Self {
        Self::start_with_config(json!({ "overrides": overrides }), handler).await
    }

    pub(crate) async fn start_with_config(
        config: Value,
        mut handler: impl FnMut(&MockRequest) -> MockResponse + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock =
            Self { uri: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = mock.requests.clone();
        tokio::spawn(async move {
            let mut stalled_streams = Vec::new();
            while let Ok((stream, _)) = listener.accept().await {
                let mut stream = BufReader::new(stream);
                let Some(request) = read_request(&mut stream).await else { continue };
                requests.lock().unwrap().push(request.clone());
                let is_config = request.line.starts_with("GET /v1/config");
                let response =
                    if is_config { MockResponse::Json(200, config.clone()) } else { handler(&request) };
                let (status, header, body) = match response {
                    MockResponse::Json(status, body) => {
                        (status, "content-type: application/json".into(), body.to_string())
                    }
                    MockResponse::Redirect(target) => (307, format!("location: {target}"), String::new()),
                    MockResponse::CloseConnection => continue,
                    MockResponse::Stall => {
                        stalled_streams.push(stream);
                        continue;
                    }
                };
                let head = format!(
                    "HTTP/1.1 {status} X\r\nconnection: close\r\n{header}\r\ncontent-length: {}",
                    body.len()
                );
                stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
            }
        });
        mock
    }

    pub(crate) async fn connect(&self, properties: &[(&str, &str)]) -> firn_catalog::Result<Catalog> {
        let mut config = CatalogConfig::new(&self.uri);
        config.properties.extend(crate::support::build_properties(properties));
        Catalog::connect(&config).await
    }

    /// The requests received so far whose request line starts with `prefix`.
    pub(crate) fn get_requests(&self, prefix: &str) -> Vec<MockRequest> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.line.starts_with(prefix))
            .cloned()
            .collect()
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> Option<MockRequest> {
    let mut lines = (&mut *stream).lines();
    let line = lines.next_line().await.ok()??.trim_end_matches(" HTTP/1.1").into();
    let mut headers = BTreeMap::<String, String>::new();
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        headers.insert(name.to_lowercase(), value.into());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    Some(MockRequest { line, headers, body: String::from_utf8(body).unwrap() })
}
