use datafusion::prelude::SessionContext;

use super::run_on;

#[tokio::test]
#[should_panic(expected = "capacity overflow")]
async fn lpad_panics_on_a_huge_length() {
    let query = "select lpad(s, n, s) from (values ('a', 9223372036854775807), ('b', 1)) t (s, n)";
    run_on(&SessionContext::new(), query).await.unwrap();
}
