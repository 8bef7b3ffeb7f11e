//! A panic fails its statement, and the session remains usable.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Volatility, create_udf};
use firn_sql::Error;

use crate::support::Warehouse;

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_in_a_function_is_an_error_and_changes_nothing() {
    let warehouse = Warehouse::from_script("create table t (n bigint); insert into t values (1), (2)").await;
    let body = Arc::new(|_: &[_]| panic!("out of order"));
    let function = create_udf("broken", vec![DataType::Int64], DataType::Int64, Volatility::Immutable, body);
    warehouse.session.context().register_udf(function);
    for statement in [
        "select broken(1)",
        "select broken(n) from t limit 1",
        "select sum(broken(n)) from t group by n",
        "insert into t select broken(n) from t",
        "delete from t where broken(n) = 1",
    ] {
        let error = warehouse.try_query_rows(statement).await.unwrap_err();
        assert!(
            matches!(&error, Error::Internal(message) if message.contains("out of order")),
            "{statement}: {error:?}"
        );
    }
    assert_eq!(warehouse.query_text("select n from t order by n").await, "1; 2");
}
