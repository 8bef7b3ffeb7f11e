#[path = "../../examples/read_metadata.rs"]
#[expect(dead_code, reason = "its `main` only reads the file")]
mod read_metadata;

#[test]
fn the_example_lists_the_current_columns() {
    let text = read_metadata::describe(crate::metadata::build_v2_json().to_string().into());
    assert_eq!(text.unwrap(), "format version 2, 3 snapshots\n1 a: long\n");
}
