//! Namespace properties and existence checks, against the requests and responses of the REST OpenAPI specification.

use firn_catalog::{Error, TableName};
use serde_json::{Value, json};

use crate::mock::{MockResponse, MockServer, build_error_response};
use crate::support::*;

/// Starts a catalog whose namespace has `owner=a`, and which responds to a POST with `post_response`. If `is_applied`,
/// the POST replaces the properties with `team=b`.
async fn start_namespace_server(is_applied: bool, post_response: MockResponse) -> MockServer {
    let mut properties = json!({ "owner": "a" });
    let mut post_response = Some(post_response);
    MockServer::start(json!({}), move |request| {
        if request.line.starts_with("GET") {
            return MockResponse::Json(200, json!({ "namespace": ["a", "b"], "properties": properties }));
        }
        if is_applied {
            properties = json!({ "team": "b" });
        }
        post_response.take().unwrap()
    })
    .await
}

async fn update_properties(mock: &MockServer) -> firn_catalog::Result<()> {
    let catalog = mock.connect(&[]).await?;
    let updates = build_properties(&[("team", "b")]);
    catalog.update_namespace_properties(&["a".into(), "b".into()], &updates, &["owner".into()]).await
}

#[tokio::test]
async fn property_update_posts_updates_and_removals() {
    let response = MockResponse::Json(200, json!({ "updated": ["team"], "removed": ["owner"] }));
    let mock = start_namespace_server(true, response).await;
    update_properties(&mock).await.unwrap();
    let request = &mock.get_requests("POST")[0];
    assert_eq!(request.line, "POST /v1/namespaces/a%1Fb/properties");
    let body: Value = serde_json::from_str(&request.body).unwrap();
    assert_eq!(body, json!({ "updates": { "team": "b" }, "removals": ["owner"] }));

    let catalog = mock.connect(&[]).await.unwrap();
    let actual = catalog.load_namespace_properties(&["a".into(), "b".into()]).await.unwrap();
    assert_eq!(actual, build_properties(&[("team", "b")]));
}

#[tokio::test]
async fn unacknowledged_property_update_succeeds_only_if_applied() {
    let build_responses =
        || [build_error_response(502, ""), MockResponse::Json(200, json!({ "updated": [], "removed": [] }))];
    for response in build_responses() {
        update_properties(&start_namespace_server(true, response).await).await.unwrap();
    }
    for response in build_responses() {
        let mock = start_namespace_server(false, response).await;
        assert_fails!(update_properties(&mock), Error::CommitStateUnknown(_));
    }
    let mock = start_namespace_server(false, build_error_response(406, "no properties")).await;
    assert_fails!(update_properties(&mock), Error::Refused { status: 406, .. });
}

#[tokio::test]
async fn existence_checks_use_head_only_if_advertised() {
    for method in ["HEAD", "GET"] {
        let endpoints = ["namespaces/{namespace}", "namespaces/{namespace}/tables/{table}"]
            .map(|route| format!("{method} /v1/{{prefix}}/{route}"));
        let mock = MockServer::start_with_config(json!({ "endpoints": endpoints }), |request| {
            if request.line.ends_with("/missing") {
                build_error_response(404, "")
            } else {
                MockResponse::Json(200, json!({}))
            }
        })
        .await;
        let catalog = mock.connect(&[]).await.unwrap();
        assert!(catalog.namespace_exists(&["n".into()]).await.unwrap());
        assert!(catalog.table_exists(&TableName::new(["n"], "t")).await.unwrap());
        let lines: Vec<_> = mock.get_requests("").into_iter().skip(1).map(|request| request.line).collect();
        assert_eq!(
            lines,
            [format!("{method} /v1/namespaces/n"), format!("{method} /v1/namespaces/n/tables/t")]
        );
        assert!(!catalog.namespace_exists(&["missing".into()]).await.unwrap());
        assert!(!catalog.table_exists(&TableName::new(["n"], "missing")).await.unwrap());
    }
}

#[tokio::test]
async fn forbidden_existence_check_is_an_error() {
    let mock = MockServer::start(json!({}), |_| build_error_response(403, "")).await;
    let catalog = mock.connect(&[]).await.unwrap();
    assert_fails!(catalog.namespace_exists(&["n".into()]), Error::Refused { status: 403, .. });
    assert_fails!(catalog.table_exists(&build_events_name()), Error::Refused { status: 403, .. });
    assert_eq!(catalog.resolve_namespace(&["n".into()]).await.unwrap(), ["n"]);
}
