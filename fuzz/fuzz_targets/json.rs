//! JSON text, as an input file and as a variant. The variant parser accepts only what serde_json's grammar accepts.
#![no_main]

use firn_compute::arrow::array::StringArray;
use firn_compute::variant;
use firn_formats::Format;
use firn_fuzz::{accepted, check_input_file, write_seed_corpus};
use serde_json::value::RawValue;

const SEEDS: [&str; 4] = [
    r#"{"id": 9007199254740993, "tags": ["a", null], "user": {"name": "\u00e9\ud83d\ude00\n"}}"#,
    "{\"a\": 1.50, \"at\": \"2024-02-29T01:02:03Z\"}\n{\"a\": -2e-7, \"b\": [[true], []]}\n",
    r#"[{"x": NaN}, {"x": {"y": 1}}, {}]"#,
    "12345678901234567890123456789012345678",
];

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(SEEDS), |bytes: &[u8]| {
    check_input_file(bytes, Format::Json);
    let Ok(text) = str::from_utf8(bytes) else { return };
    let Some(variants) = accepted(variant::from_json(&StringArray::from(vec![text]))) else { return };
    serde_json::from_str::<&RawValue>(text).expect("accepted text is JSON");
    variant::validate(&variants).expect("a parsed variant is valid");
});
