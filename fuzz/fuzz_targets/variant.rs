//! The variant encoding: a valid value prints as JSON, and shredding and unshredding do not change that JSON.
//!
//! An input is one byte with the length of the metadata, then the metadata, then the value.
#![no_main]

use std::sync::Arc;

use firn_compute::arrow::array::{ArrayRef, AsArray, BinaryViewArray, StringArray, StructArray};
use firn_compute::variant;
use firn_fuzz::{accepted, write_seed_corpus};
use firn_spec::{Type, VariantAccess};

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(build_seeds()), |bytes: &[u8]| {
    let Some((length, rest)) = bytes.split_first() else { return };
    let Some((metadata, value)) = rest.split_at_checked(usize::from(*length)) else { return };
    let column = |bytes: &[u8]| Arc::new(BinaryViewArray::from_iter_values([bytes])) as ArrayRef;
    let variants = StructArray::try_from(vec![("metadata", column(metadata)), ("value", column(value))]).unwrap();

    for (path, ty) in [("$.a", Type::Long), ("$.b[1]", Type::String), ("$", Type::Double), ("$.c.d", Type::Variant)] {
        accepted(variant::get(&variants, &VariantAccess { path: path.parse().unwrap(), ty, lenient: true }));
    }
    accepted(variant::to_json(&variants));

    let Some(normalized) = accepted(variant::normalize(&variants)) else { return };
    let expected = variant::to_json(&normalized).expect("a valid variant prints");
    let schema = variant::infer_shredding_schema(&[normalized.as_struct()]);
    let columns = variant::shred(normalized.as_struct(), &schema).expect("a valid variant can be shredded");
    let shredded = StructArray::new(schema.root_fields(), columns, None);
    assert_eq!(variant::to_json(&shredded).expect("a shredded variant prints"), expected);
});

fn build_seeds() -> Vec<Vec<u8>> {
    let texts = [
        r#"{"a": 1, "b": [1.5, "x", null], "c": {"d": true}}"#,
        "[[], {}, 1e300, 123456789012.345]",
        "\"text\"",
    ];
    let variants = variant::from_json(&StringArray::from(texts.to_vec())).unwrap();
    let metadata = variants.as_struct().column(0).as_binary_view();
    let values = variants.as_struct().column(1).as_binary_view();
    let build_seed =
        |row| [&[metadata.value(row).len() as u8], metadata.value(row), values.value(row)].concat();
    (0..texts.len()).map(build_seed).collect()
}
