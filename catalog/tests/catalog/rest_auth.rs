//! REST catalog authentication, and the hosts to which credentials may be sent.

use firn_catalog::Error;
use firn_spec::TableMetadata;
use serde_json::{Value, json};

use crate::mock::{MockResponse, MockServer, build_error_response, build_load_response};
use crate::support::*;

async fn start_token_server(lifetime: u32) -> MockServer {
    let mut count = 0;
    MockServer::start(json!({}), move |_| {
        count += 1;
        MockResponse::Json(200, json!({ "access_token": format!("token{count}"), "token_type": "bearer", "expires_in": lifetime }))
    })
    .await
}

fn build_empty_response() -> MockResponse {
    MockResponse::Json(200, json!({}))
}

fn get_authorization_headers(mock: &MockServer) -> Vec<String> {
    mock.get_requests("").iter().map(|request| request.headers["authorization"].clone()).collect()
}

/// Starts a catalog whose successive load-table responses have the fields of `additions`. The last one repeats.
async fn start_vending_catalog(mut additions: Vec<Value>) -> MockServer {
    let table = build_load_response(&TableMetadata::create("s3://lake/t", &build_definition(&[])).unwrap());
    MockServer::start(json!({}), move |_| {
        let mut response = if additions.len() > 1 { additions.remove(0) } else { additions[0].clone() };
        response.as_object_mut().unwrap().extend(table.as_object().unwrap().clone());
        MockResponse::Json(200, response)
    })
    .await
}

#[tokio::test]
async fn token_is_cached_until_it_expires() {
    for (lifetime, expected_second_header) in [(3600, "Bearer token1"), (0, "Bearer token2")] {
        let token_server = start_token_server(lifetime).await;
        let mock = MockServer::start(json!({}), |_| build_empty_response()).await;
        let catalog = mock
            .connect(&[("credential", "me:s&:t"), ("oauth2-server-uri", &token_server.uri)])
            .await
            .unwrap();
        catalog.list_namespaces(&[]).await.unwrap();
        assert_eq!(get_authorization_headers(&mock), ["Bearer token1", expected_second_header]);
        assert_eq!(
            token_server.get_requests("POST")[0].body,
            "grant_type=client_credentials&client_id=me&client_secret=s%26%3At&scope=catalog"
        );
    }
}

#[tokio::test]
async fn rejected_token_is_refreshed_once() {
    let token_server = start_token_server(3600).await;
    let mock = MockServer::start(json!({}), |_| build_error_response(401, "revoked")).await;
    let catalog =
        mock.connect(&[("credential", "me:secret"), ("oauth2-server-uri", &token_server.uri)]).await.unwrap();
    assert_fails!(catalog.list_namespaces(&[]), Error::Refused { status: 401, .. });
    assert_eq!(get_authorization_headers(&mock), ["Bearer token1", "Bearer token1", "Bearer token2"]);
}

#[tokio::test]
async fn table_token_is_used_for_commits() {
    let mock = start_vending_catalog(vec![json!({ "config": { "token": "narrow" } })]).await;
    let table =
        mock.connect(&[("token", "wide")]).await.unwrap().load_table(&build_events_name()).await.unwrap();
    table.commit(&firn_spec::Commit::default()).await.unwrap();
    assert_eq!(get_authorization_headers(&mock), ["Bearer wide", "Bearer wide", "Bearer narrow"]);
}

#[tokio::test]
async fn sigv4_signs_for_the_service_and_region_and_keeps_the_token() {
    let mock = MockServer::start(json!({}), |_| build_empty_response()).await;
    let signing =
        [("rest.sigv4-enabled", "true"), ("rest.signing-name", "glue"), ("rest.signing-region", "eu-west-1")];
    let keys = [
        ("rest.access-key-id", "AKID"),
        ("rest.secret-access-key", "secret"),
        ("rest.session-token", "session"),
        ("token", "t"),
    ];
    mock.connect(&[&signing[..], &keys].concat()).await.unwrap();
    let headers = &mock.get_requests("")[0].headers;
    let scope = format!(
        "AWS4-HMAC-SHA256 Credential=AKID/{}/eu-west-1/glue/aws4_request,",
        &headers["x-amz-date"][..8]
    );
    assert!(headers["authorization"].starts_with(&scope), "{headers:?}");
    assert_eq!(
        (&*headers["x-amz-security-token"], &*headers["original-authorization"]),
        ("session", "Bearer t")
    );
}

#[tokio::test]
async fn echoed_secrets_are_redacted() {
    let mock =
        MockServer::start(json!({}), |request| build_error_response(401, &format!("{request:?}"))).await;
    let catalog = mock.connect(&[("token", "SECRET-1"), ("header.X-Key", "SECRET-2")]).await.unwrap();
    let rejection = catalog.list_namespaces(&[]).await.unwrap_err();
    let no_token = mock.connect(&[("credential", "me:SECRET-3")]).await.unwrap_err();
    let output = format!("{rejection} {rejection:?} {no_token} {no_token:?} {catalog:?}");
    assert!(output.contains("Bearer ***") && !output.contains("SECRET"), "{output}");
}

#[tokio::test]
async fn a_server_cannot_send_the_token_to_another_host() {
    let other = MockServer::start(json!({}), |_| build_empty_response()).await;
    let redirect_target = other.uri.clone();
    let mock = MockServer::start(json!({ "uri": other.uri }), move |_| {
        MockResponse::Redirect(redirect_target.clone())
    })
    .await;
    let catalog = mock.connect(&[("token", "secret")]).await.unwrap();
    assert_fails!(catalog.list_namespaces(&[]), Error::Refused { status: 307, .. });
    assert!(other.get_requests("").is_empty());
}

#[tokio::test]
async fn client_credentials_go_only_to_the_client_endpoint() {
    let client_endpoint = MockServer::start(json!({}), |_| build_empty_response()).await;
    let vended_endpoint = MockServer::start(json!({}), |_| build_empty_response()).await;
    let mock = start_vending_catalog(vec![json!({ "config": { "s3.endpoint": vended_endpoint.uri } })]).await;
    let properties = [
        ("s3.endpoint", &*client_endpoint.uri),
        ("s3.access-key-id", "CLIENT"),
        ("s3.secret-access-key", "secret"),
    ];
    let table = mock.connect(&properties).await.unwrap().load_table(&build_events_name()).await.unwrap();
    table.storage().read("s3://lake/t/f").await.unwrap();
    assert!(
        get_authorization_headers(&client_endpoint)[0].contains("Credential=CLIENT/")
            && vended_endpoint.get_requests("").is_empty()
    );
}

#[tokio::test]
async fn vended_credentials_are_refreshed_by_reloading_the_table() {
    let store = MockServer::start(json!({}), |_| build_empty_response()).await;
    let build_vended_fields = |key: &str, expires_ms: i64| {
        let keys = json!({
            "s3.access-key-id": key, "s3.secret-access-key": "secret", "s3.session-token": key,
            "s3.session-token-expires-at-ms": expires_ms.to_string(),
        });
        json!({ "config": { "s3.endpoint": store.uri }, "storage-credentials": [{ "prefix": "s3://lake/t", "config": keys }] })
    };
    let mock =
        start_vending_catalog(vec![build_vended_fields("OLD", 1), build_vended_fields("NEW", i64::MAX)])
            .await;
    let properties =
        [("s3.endpoint", &*store.uri), ("s3.access-key-id", "CLIENT"), ("s3.secret-access-key", "secret")];
    let table = mock.connect(&properties).await.unwrap().load_table(&build_events_name()).await.unwrap();
    for file in ["s3://lake/t/f", "s3://lake/elsewhere"] {
        table.storage().read(file).await.unwrap();
    }
    let requests = store.get_requests("");
    assert!(requests[0].headers["authorization"].contains("Credential=NEW/"));
    assert_eq!(requests[0].headers["x-amz-security-token"], "NEW");
    assert!(requests[1].headers["authorization"].contains("Credential=CLIENT/"));
}
