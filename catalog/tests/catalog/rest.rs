//! Edge cases of the REST protocol, and commits whose response is lost.

use firn_catalog::{Error, Table, TableName};
use firn_spec::{Commit, TableMetadata};
use serde_json::json;

use crate::mock::{MockResponse, MockServer, build_error_response, build_load_response, create_metadata};
use crate::support::*;

/// Loads a table whose first commit receives the response `fault`, and is applied if `is_applied`.
async fn load_table_with_fault(root: &str, is_applied: bool, fault: MockResponse) -> (MockServer, Table) {
    let mut metadata = create_metadata(root);
    let mut fault = Some(fault);
    let mock = MockServer::start(json!({}), move |request| {
        if request.line.starts_with("POST") {
            if is_applied || fault.is_none() {
                metadata =
                    metadata.commit(&serde_json::from_str::<Commit>(&request.body).unwrap(), "old").unwrap();
            }
            if let Some(fault) = fault.take() {
                return fault;
            }
        }
        MockResponse::Json(200, build_load_response(&metadata))
    })
    .await;
    let catalog = mock.connect(&[("rest.client.socket-timeout-ms", "2000")]).await.unwrap();
    let table = catalog.load_table(&build_events_name()).await.unwrap();
    (mock, table)
}

#[tokio::test]
async fn applied_commit_is_detected_by_reload_and_not_resent() {
    let (_guard, root) = create_temp_directory();
    let malformed = MockResponse::Json(200, json!("nonsense"));
    for fault in [
        build_error_response(500, ""),
        build_error_response(504, ""),
        MockResponse::CloseConnection,
        MockResponse::Stall,
        malformed,
        build_error_response(400, "sent twice"),
        build_error_response(403, "sent twice"),
        build_error_response(404, "sent twice"),
        build_error_response(409, "sent twice"),
    ] {
        let (mock, table) = load_table_with_fault(&root, true, fault).await;
        assert_eq!(commit_append(&table).await.unwrap().metadata().snapshots().len(), 1);
        assert_eq!(mock.get_requests("POST").len(), 1);
    }
}

#[tokio::test]
async fn applied_schema_change_is_detected_by_reload() {
    let (_, table) = load_table_with_fault("/t", true, build_error_response(502, "")).await;
    assert_eq!(
        table.commit(&build_add_column_commit(&table, "c")).await.unwrap().metadata().last_column_id(),
        3
    );
}

#[tokio::test]
async fn possibly_in_flight_commit_is_unknown_and_deletes_nothing() {
    let (_guard, root) = create_temp_directory();
    let (mock, table) = load_table_with_fault(&root, false, build_error_response(503, "busy")).await;
    assert_fails!(commit_append(&table), Error::CommitStateUnknown(cause) if cause.contains("busy"));
    assert_eq!((mock.get_requests("POST").len(), table.storage().list(&root).await.unwrap().len()), (1, 3));
}

#[tokio::test]
async fn rejected_commit_is_a_definite_failure() {
    let (_, table) = load_table_with_fault("/t", false, build_error_response(409, "stale")).await;
    assert_fails!(table.commit(&build_set_property_commit(&table, "k", "v")), Error::Conflict(_));
    let (_, table) = load_table_with_fault("/t", false, build_error_response(403, "not yours")).await;
    assert_fails!(table.commit(&build_set_property_commit(&table, "k", "v")), Error::Refused { status: 403, message, .. } if message == "not yours");
}

#[tokio::test]
async fn throttled_commit_is_retried() {
    let (mock, table) = load_table_with_fault("/t", false, build_error_response(429, "")).await;
    table.commit(&build_set_property_commit(&table, "k", "v")).await.unwrap();
    assert_eq!(mock.get_requests("POST").len(), 2);
}

#[tokio::test]
async fn prefix_warehouse_and_names_are_url_encoded() {
    let metadata = TableMetadata::create("/t", &build_definition(&[])).unwrap();
    let mock = MockServer::start(json!({ "prefix": "ws/a%7Cb" }), move |_| {
        MockResponse::Json(200, build_load_response(&metadata))
    })
    .await;
    let catalog = mock.connect(&[("warehouse", "s3://a&b"), ("header.X-Team", "growth")]).await.unwrap();
    catalog.load_table(&TableName::new(["a b", "c/d"], "t?#+")).await.unwrap();
    let requests = mock.get_requests("");
    assert_eq!(requests[0].line, "GET /v1/config?warehouse=s3%3A%2F%2Fa%26b");
    assert_eq!(requests[1].line, "GET /v1/ws/a%7Cb/namespaces/a%20b%1Fc%2Fd/tables/t%3F%23%2B");
    assert_eq!(requests[1].headers["x-team"], "growth");
    assert_eq!(requests[1].headers["x-iceberg-access-delegation"], "vended-credentials");
}

#[tokio::test]
async fn pagination_retries_transient_failures() {
    let build_page = |name: &str, next: Option<&str>| {
        MockResponse::Json(
            200,
            json!({ "identifiers": [{ "namespace": ["default"], "name": name }], "next-page-token": next }),
        )
    };
    let mut responses = [
        build_page("a", Some("x&y")),
        build_error_response(503, ""),
        MockResponse::CloseConnection,
        build_page("b", None),
    ]
    .into_iter();
    let mock = MockServer::start(json!({}), move |_| {
        responses.next().unwrap_or_else(|| build_page("again", Some("same")))
    })
    .await;
    let catalog = mock.connect(&[]).await.unwrap();
    assert_eq!(
        catalog.list_tables(&build_events_name().namespace).await.unwrap(),
        ["a", "b"].map(|name| TableName::new(["default"], name))
    );
    assert_eq!(mock.get_requests("GET /v1/namespaces/default/tables?pageToken=x%26y").len(), 3);
    assert_fails!(catalog.list_tables(&build_events_name().namespace), Error::Unavailable { .. });
}

#[tokio::test]
async fn server_side_scan_planning_is_rejected() {
    let mut response = build_load_response(&TableMetadata::create("/t", &build_definition(&[])).unwrap());
    response["config"] = json!({ "scan-planning-mode": "server" });
    let mock = MockServer::start(json!({}), move |_| MockResponse::Json(200, response.clone())).await;
    assert_fails!(mock.connect(&[]).await.unwrap().load_table(&build_events_name()), Error::Unsupported(_));
}

#[tokio::test]
async fn table_with_read_restrictions_is_rejected() {
    let mask = json!([{ "field-id": 2, "action": "replace-with-null" }]);
    for (restrictions, is_rejected) in [
        (json!({ "required-column-projections": mask }), true),
        (json!({ "required-row-filter": { "type": "false" } }), true),
        (json!({ "required-row-filter": false }), true),
        (json!({ "required-column-projections": [], "required-row-filter": null }), false),
        (json!({}), false),
    ] {
        let mut response = build_load_response(&create_metadata("/t"));
        response["read-restrictions"] = restrictions.clone();
        let mock = MockServer::start(json!({}), move |_| MockResponse::Json(200, response.clone())).await;
        let error = mock.connect(&[]).await.unwrap().load_table(&build_events_name()).await.err();
        assert_eq!(error.is_some(), is_rejected, "{restrictions}");
        assert!(error.is_none_or(|error| error.to_string().contains("read-restrictions")));
    }
}

#[tokio::test]
async fn mutation_that_times_out_has_an_unknown_outcome() {
    let mock = MockServer::start(json!({}), |request| match request.line.as_str() {
        "GET /v1/namespaces/default/tables" => {
            MockResponse::Json(200, json!({ "identifiers": [{ "name": "events" }] }))
        }
        line if line.starts_with("GET") => MockResponse::Json(200, json!({})),
        _ => build_error_response(504, "too slow"),
    })
    .await;
    let catalog = mock.connect(&[]).await.unwrap();
    let other = TableName::new(["default"], "other");
    assert_fails!(catalog.create_table(&other, &build_definition(&[])), Error::CommitStateUnknown(_));
    assert_fails!(catalog.drop_table(&build_events_name(), false), Error::CommitStateUnknown(_));
    assert_fails!(catalog.rename_table(&build_events_name(), &other), Error::CommitStateUnknown(_));
    assert_fails!(catalog.create_namespace(&["n".into()], &Default::default()), Error::CommitStateUnknown(_));
    assert_fails!(catalog.stage_table(&other, &build_definition(&[])), Error::Unavailable { .. });
}

#[tokio::test]
async fn bad_request_for_a_stale_sequence_number_is_a_conflict() {
    let (_guard, root) = create_temp_directory();
    let (_, concurrent) = load_table_with_fault(&root, true, MockResponse::CloseConnection).await;
    let before = build_load_response(concurrent.metadata());
    let after = build_load_response(commit_append(&concurrent).await.unwrap().metadata());
    let mut responses =
        [MockResponse::Json(200, before), build_error_response(400, "old"), MockResponse::Json(200, after)]
            .into_iter();
    let mock = MockServer::start(json!({}), move |_| responses.next().unwrap()).await;
    let table = mock.connect(&[]).await.unwrap().load_table(&build_events_name()).await.unwrap();
    assert_fails!(commit_append(&table), Error::Conflict(_));
}

#[tokio::test]
async fn unadvertised_endpoint_is_rejected_by_name() {
    let metadata = TableMetadata::create("/t", &build_definition(&[])).unwrap();
    let config = json!({ "endpoints": ["GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"] });
    let mock = MockServer::start_with_config(config, move |_| {
        MockResponse::Json(200, build_load_response(&metadata))
    })
    .await;
    let table = mock.connect(&[]).await.unwrap().load_table(&build_events_name()).await.unwrap();
    assert_fails!(table.commit(&build_set_property_commit(&table, "k", "v")), Error::Unsupported(text) if text.contains("change a table"));
    assert!(mock.get_requests("POST").is_empty());
}
