//! The check that the CSV and JSON targets share.

use std::io::Cursor;

use firn_formats::{Format, Input, InputSet, ReadOptions};
use futures::TryStreamExt;

use crate::{RUNTIME, accepted};

/// Infers a schema from `bytes` and reads them in it. Either step may reject them, but must give valid arrays.
pub fn check_input_file(bytes: &[u8], format: Format) {
    let input = Input::stream("input", Cursor::new(bytes.to_vec()));
    let options = ReadOptions { format: Some(format), ..ReadOptions::default() };
    let batches: Result<Vec<_>, firn_formats::Error> = RUNTIME.block_on(async {
        let inputs = InputSet::open(vec![input], options).await?;
        let schema = inputs.infer_schema().await?.schema;
        inputs.read(&schema).await?.try_collect().await
    });
    for batch in accepted(batches).unwrap_or_default() {
        batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
    }
}
