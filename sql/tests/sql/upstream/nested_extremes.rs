use datafusion::prelude::SessionContext;

use super::run_on;

#[tokio::test]
async fn the_maximum_of_lists_of_structs_is_an_internal_error() {
    let query = "select max(xs) from (values ([{a: 1}]), ([{a: 2}])) t (xs)";
    let error = run_on(&SessionContext::new(), query).await.unwrap_err();
    assert!(error.contains("Internal error"), "{error}");
}
