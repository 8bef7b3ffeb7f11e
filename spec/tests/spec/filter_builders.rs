//! The `Filter` builders, checked against SQL's three-valued logic on single rows.

use firn_spec::{ColumnStatistics, Filter, Literal, Match, Names, Op, Operand, Statistics, Value};

use crate::{schema, value};

/// The statistics of one row, which decide every predicate exactly.
struct Row(Option<Value>);

impl Statistics for Row {
    fn column(&self, _: &Operand) -> ColumnStatistics {
        ColumnStatistics::constant(self.0.as_ref())
    }
}

/// Returns the `rows` of the column `x` that match `filter`. The text `NULL` is a null.
fn select_rows(filter: &Filter, type_name: &str, rows: &[&'static str]) -> Vec<&'static str> {
    let predicate = filter.bind(&Names::new(&schema(&[("x", type_name)]))).unwrap();
    let is_match = |text: &&str| {
        let result = predicate.evaluate(&Row((*text != "NULL").then(|| value(text, type_name))));
        assert_ne!(result, Match::Maybe, "{filter:?} on {text}");
        result == Match::All
    };
    rows.iter().copied().filter(is_match).collect()
}

#[test]
fn builders_select_the_same_integers_as_sql() {
    let cases: [(Filter, &[&str]); 10] = [
        (Filter::is_null("x"), &["NULL"]),
        (Filter::is_not_null("x"), &["1", "2", "3"]),
        (Filter::is_in("x", [1, 3, 9]), &["1", "3"]),
        (Filter::is_in("x", Vec::<i32>::new()), &[]),
        (Filter::not_in("x", [1, 3]), &["2"]),
        (Filter::not_in("x", [1.into(), Literal::Null]), &[]),
        (Filter::between("x", 2, 3), &["2", "3"]),
        (!Filter::between("x", 2, 3), &["1"]),
        (Filter::compare("x", Op::Gt, 1).and(Filter::compare("x", Op::Lt, 3)), &["2"]),
        (Filter::between("x", 1, 1).or(Filter::is_null("x")), &["1", "NULL"]),
    ];
    for (filter, expected) in cases {
        assert_eq!(select_rows(&filter, "int", &["1", "2", "3", "NULL"]), expected, "{filter:?}");
    }
}

#[test]
fn nan_and_prefix_builders_never_match_null() {
    let doubles = ["inf", "NaN", "NULL"];
    assert_eq!(select_rows(&Filter::is_nan("x"), "double", &doubles), ["NaN"]);
    assert_eq!(select_rows(&Filter::is_not_nan("x"), "float", &doubles), ["inf"]);
    let strings = ["a%b", "ab", "NULL"];
    assert_eq!(select_rows(&Filter::starts_with("x", "a%"), "string", &strings), ["a%b"]);
    assert_eq!(select_rows(&Filter::not_starts_with("x", "a%"), "string", &strings), ["ab"]);
}

#[test]
fn chains_of_one_operator_are_flattened() {
    let leaf = |column: &str| Filter::is_null(column);
    let leaves = vec![leaf("a"), leaf("b"), leaf("c"), leaf("d")];
    assert_eq!(leaf("a").and(leaf("b")).and(leaf("c").and(leaf("d"))), Filter::And(leaves.clone()));
    assert_eq!(leaf("a").or(leaf("b")).or(leaf("c").or(leaf("d"))), Filter::Or(leaves));
    assert_eq!(
        leaf("a").or(leaf("b")).and(leaf("c")),
        Filter::And(vec![Filter::Or(vec![leaf("a"), leaf("b")]), leaf("c")])
    );
}
