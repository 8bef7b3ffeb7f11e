use datafusion::prelude::SessionContext;

use super::run_on;

#[tokio::test]
async fn a_filter_fails_on_a_row_for_which_its_left_side_is_null() {
    let query = "select s from (values (null, 'x'), ('number', '2')) t (kind, s)
        where kind = 'number' and abs(cast(s as int)) > 0";
    let error = run_on(&SessionContext::new(), query).await.unwrap_err();
    assert!(error.contains("Cannot cast string 'x'"), "{error}");
}
