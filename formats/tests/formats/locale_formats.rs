//! Numbers and dates in locale formats.

use firn_formats::{DateOrder, DecimalMark};

use crate::fixture::{ReadFixture, assert_contains, build_input, get_load_error, load_rows};

fn build_csv(values: &[&str]) -> String {
    values.iter().fold("v;k\n".into(), |csv, value| format!("{csv}{value};x\n"))
}

async fn load_values(ty: &str, values: &[&str]) -> Vec<String> {
    let rows = load_rows(&format!("v: {ty}, k: STRING"), build_csv(values)).await;
    rows.iter().map(|row| row.trim_end_matches("|x").into()).collect()
}

#[tokio::test]
async fn an_unambiguous_value_needs_no_option() {
    for (ty, text, expected) in [
        ("DECIMAL(9,2)", "12,5", "12.50"),
        ("DECIMAL(9,2)", "1,234.5", "1234.50"),
        ("DECIMAL(9,2)", "1.234,5", "1234.50"),
        ("DECIMAL(9,2)", "1\u{a0}234,5", "1234.50"),
        ("DECIMAL(9,2)", "(7.25)", "-7.25"),
        ("DECIMAL(9,2)", "7.25-", "-7.25"),
        ("DECIMAL(9,2)", "\u{2212}7.25", "-7.25"),
        ("INT", "12,34,567", "1234567"),
        ("INT", "#N/A", "NULL"),
        ("BOOLEAN", "Yes", "true"),
        ("DATE", "31/01/2024", "2024-01-31"),
        ("DATE", "1/31/2024", "2024-01-31"),
        ("DATE", "01.02.2024", "2024-02-01"),
        ("DATE", "2024/01/31", "2024-01-31"),
        ("DATE", "20240131", "2024-01-31"),
        ("DATE", "31 Jan 2024", "2024-01-31"),
        ("DATE", "January 31, 2024", "2024-01-31"),
        ("TIMESTAMP", "1/31/2024 1:05 PM", "2024-01-31T13:05:00"),
        ("TIME", "12:05:01 AM", "00:05:01"),
    ] {
        assert_eq!(load_values(ty, &[text]).await, [expected], "{text}");
    }
}

#[tokio::test]
async fn one_value_settles_the_rest_of_its_build_csv() {
    assert_eq!(load_values("DATE", &["01/02/2024", "13/02/2024"]).await, ["2024-02-01", "2024-02-13"]);
    assert_eq!(load_values("DATE", &["01/02/2024", "02/13/2024"]).await, ["2024-01-02", "2024-02-13"]);
    assert_eq!(load_values("DOUBLE", &["1.234", "2,5"]).await, ["1234.0", "2.5"]);
    assert_eq!(load_values("DOUBLE", &["1,234", "2.5"]).await, ["1234.0", "2.5"]);
    assert_eq!(load_rows("v: DOUBLE, k: STRING", "v,k\n1.234,x\n").await, ["1.234|x"]);
}

#[tokio::test]
async fn a_point_before_three_digits_is_ambiguous_between_semicolons_or_in_an_integer() {
    for (columns, csv) in [
        ("k: STRING, v: INT", "k;v\na;1.000\nb;12.000\n"),
        ("k: STRING, v: DOUBLE", "k;v\na;1.000\n"),
        ("k: STRING, v: DECIMAL(9,3)", "k;v\na;1.000\n"),
        ("k: STRING, v: INT", "k\tv\na\t1.000\n"),
        ("v: INT", "v\n1.000\n"),
    ] {
        assert_contains(&get_load_error(columns, csv).await, &["in:2:", "1.000 or 1000", "`decimal_mark`"]);
    }
    assert_contains(&ReadFixture::new().get_load_error("k;v\na;1.000\n").await, &["`decimal_mark`"]);
    assert_eq!(load_values("DOUBLE", &["1.000", "2.5"]).await, ["1.0", "2.5"]);
}

#[tokio::test]
async fn all_inputs_share_their_locale_formats() {
    for first in 0..2 {
        let fixture = ReadFixture::with_columns("n: DOUBLE, d: DATE");
        let mut inputs =
            vec![build_input("a", "n\td\n1.000\t01.02.2024\n"), build_input("b", "n\td\n2,5\t02/13/2024\n")];
        inputs.rotate_left(first);
        fixture.load_inputs(inputs).await.unwrap();
        assert_eq!(fixture.format_rows(), ["1000.0|2024-01-02", "2.5|2024-02-13"]);
    }
}

#[tokio::test]
async fn an_ambiguous_value_is_rejected_with_both_interpretations() {
    let message = get_load_error("v: DATE, k: STRING", build_csv(&["2024-01-01", "01/02/2024"])).await;
    assert_contains(
        &message,
        &["in:3: row 2, column v: \"01/02/2024\"", "2024-02-01 or 2024-01-02", "`date_order`"],
    );
    assert_contains(
        &get_load_error("v: DOUBLE, k: STRING", build_csv(&["1,234"])).await,
        &["1234 or 1.234", "`decimal_mark`"],
    );
    let mixed = build_csv(&["13/01/2024", "01/13/2024", "01/02/2024"]);
    assert_contains(&get_load_error("v: DATE, k: STRING", mixed).await, &["row 3", "`date_order`"]);
}

#[tokio::test]
async fn an_option_determines_the_format_and_is_enforced() {
    let mut fixture = ReadFixture::with_columns("d: DATE, n: DOUBLE");
    fixture.options.date_order = Some(DateOrder::MonthFirst);
    fixture.options.decimal_mark = Some(DecimalMark::Comma);
    fixture.load_bytes("d;n\n01/02/2024;1.234\n").await;
    assert_eq!(fixture.format_rows(), ["2024-01-02|1234.0"]);
    assert_contains(
        &fixture.get_load_error("d;n\n31/01/2024;1\n").await,
        &["31/01/2024", "its day comes first"],
    );
}

#[tokio::test]
async fn a_century_or_a_serial_date_is_not_guessed() {
    for text in ["1/31/24", "45322"] {
        assert_contains(
            &get_load_error("v: DATE, k: STRING", build_csv(&[text])).await,
            &[text, "YYYY-MM-DD"],
        );
    }
}

#[tokio::test]
async fn a_null_marker_can_be_specified() {
    let mut fixture = ReadFixture::with_columns("v: INT, k: STRING");
    fixture.options.nulls = vec!["-".into()];
    fixture.load_bytes("v,k\n-,a\n1,-\n").await;
    assert_eq!(fixture.format_rows(), ["1|NULL", "NULL|a"]);
}
