use datafusion::prelude::SessionContext;

use super::run_on;

#[tokio::test]
async fn arithmetic_on_a_list_of_lists_is_an_internal_error() {
    let error = run_on(&SessionContext::new(), "select array_avg([[1], [2]])").await.unwrap_err();
    assert!(error.contains("Internal error"), "{error}");
}
