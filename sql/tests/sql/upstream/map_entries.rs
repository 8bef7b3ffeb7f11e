use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::Schema;
use datafusion::prelude::SessionContext;
use firn_spec::arrow::value_field;
use firn_spec::sql::parse_type;

use super::run_on;

#[tokio::test]
#[should_panic(expected = "ListArray expected data type")]
async fn map_entries_panics_on_field_ids() {
    let field = value_field("m", &parse_type("map<string, int>").unwrap());
    let maps = new_null_array(field.data_type(), 1);
    let batch = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![maps]).unwrap();
    let context = SessionContext::new();
    context.register_batch("t", batch).unwrap();
    run_on(&context, "select map_entries(m) from t").await.unwrap();
}
