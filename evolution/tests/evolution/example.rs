#[path = "../../examples/validate_alter.rs"]
#[expect(dead_code, reason = "its `main` only reads the file")]
mod validate_alter;

use crate::support::Table;

#[test]
fn example_classifies_or_rejects_a_change() {
    let metadata = Table::new("(a INT, b STRING)").metadata.to_json().unwrap();
    let validate = |clauses| validate_alter::validate(&metadata, clauses);
    assert_eq!(
        validate("DROP b, ALTER a TYPE BIGINT").unwrap(),
        "drop b string: breaks readers and writers\nchange the type of a from int to long: safe\n"
    );
    assert!(matches!(validate("ALTER b TYPE INT"), Err(firn_evolution::Error::IllegalPromotion { .. })));
}
