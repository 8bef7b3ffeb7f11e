//! Type inference for text inputs.

use crate::fixture::{ReadFixture, assert_contains};

#[tokio::test]
async fn a_csv_column_gets_the_type_that_represents_all_its_values() {
    let cases: &[(&[&str], &str)] = &[
        (&["1", "-2", "", "NA"], "BIGINT"),
        (&["123", "00123"], "STRING"),
        (&["+41791234567"], "STRING"),
        (&["1", "9223372036854775808"], "DECIMAL(38, 0)"),
        (&["1", "2.5", "1e-3", "NaN"], "DOUBLE"),
        (&["0.10000000000000001", "0.30000000000000004"], "DOUBLE"),
        (&["0.5", "9007199254740993"], "DECIMAL(38, 1)"),
        (&["0.12345678901234567890"], "DECIMAL(38, 20)"),
        (&["1e400"], "STRING"),
        (&["1.234,5", "7"], "DOUBLE"),
        (&["192.168.100.200"], "STRING"),
        (&["1,234"], "STRING"),
        (&["2024.1.5"], "STRING"),
        (&["TRUE", "false"], "BOOLEAN"),
        (&["true", "1"], "STRING"),
        (&["2024-01-31", "13/02/2024"], "DATE"),
        (&["2024-01-31", "0000-00-00"], "STRING"),
        (&["2024-01-31", "2024-01-31 12:00"], "TIMESTAMP"),
        (&["2024-01-31T12:00:00.1234567"], "TIMESTAMP_NS"),
        (&["2024-01-31T12:00:00Z", "2024-01-31 12:00:00+01"], "TIMESTAMPTZ"),
        (&["2024-01-31T12:00:00Z", "2024-01-31T12:00:00"], "STRING"),
        (&["1969-12-31T23:59:59.999999999", "1500-01-01T00:00:00"], "STRING"),
        (&["1969-12-31T23:59:59.999999999Z", "2262-04-12T00:00:00Z"], "STRING"),
        (&["1969-12-31T23:59:59.999999999", "2262-04-11T00:00:00"], "TIMESTAMP_NS"),
        (&["1500-01-01T00:00:00", "9999-12-31"], "TIMESTAMP"),
        (&["12:00:00"], "TIME"),
        (&["12:30"], "STRING"),
        (&["2024-01-31 23:59:60"], "STRING"),
        (&["2024-01-31 9:05:00"], "TIMESTAMP"),
        (&["NA", ""], "STRING"),
    ];
    for (values, expected) in cases {
        let fixture = ReadFixture::new();
        fixture
            .load_bytes(values.iter().fold("v;k\n".to_string(), |csv, value| format!("{csv}{value};x\n")))
            .await;
        assert_eq!(fixture.format_columns(), format!("v {expected}, k STRING"), "{values:?}");
    }
}

#[tokio::test]
async fn values_of_mixed_structure_make_a_variant() {
    let fixture = ReadFixture::new();
    fixture.load_bytes("{\"v\":{\"a\":1}}\n{\"v\":\"a\"}\n").await;
    assert_eq!(fixture.format_columns(), "v VARIANT");
    assert_eq!(fixture.format_rows(), ["\"a\"", "{\"a\":1}"]);
}

#[tokio::test]
async fn numbers_that_become_strings_cause_a_warning_with_a_hint() {
    let fixture = ReadFixture::new();
    let csv = "price,count,wide,spaced,zip,phone\n$5.20,\"1,200\",１２,1\u{a0}200,00123,+4179\n-$3,7,３,8,00456,+4178\n";
    let warnings = fixture.load_bytes(csv).await;
    assert_eq!(
        fixture.format_columns(),
        "price STRING, count STRING, wide STRING, spaced BIGINT, zip STRING, phone STRING"
    );
    assert_eq!(warnings.len(), 3, "{warnings:?}");
    assert_contains(&warnings[0], &["price", "\"$5.20\" on line 2", "no unit"]);
    assert_contains(&warnings[1], &["count", "`decimal_mark`"]);
    assert_contains(&warnings[2], &["wide", "plain digits"]);
}
