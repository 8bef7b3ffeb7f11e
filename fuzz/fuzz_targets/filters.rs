//! Filters: a bound filter round-trips through the JSON of a scan task, and prunes no matching row.
#![no_main]

use std::sync::LazyLock;

use firn_fuzz::{FILTERS, accepted, table, write_seed_corpus};
use firn_spec::sql::{parse_filter, parse_terms};
use firn_spec::{ColumnStatistics, Match, Names, Operand, Predicate, Statistics, TableMetadata, Value};

static TABLE: LazyLock<TableMetadata> = LazyLock::new(|| table(3));

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(FILTERS.iter().chain(&["id, st.a, v:a[0]::date"])), |bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        check_filter(text);
    }
});

/// A row in which every column decodes its value from a prefix of these bytes.
struct Row([u8; 8]);

impl Statistics for Row {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        let value =
            [8, 4].into_iter().find_map(|length| Value::from_bytes(&self.0[..length], &operand.ty).ok());
        ColumnStatistics::constant(value.as_ref())
    }
}

/// The statistics of a file with these rows.
struct File<'a>(&'a [Row]);

impl Statistics for File<'_> {
    fn column(&self, operand: &Operand) -> ColumnStatistics {
        let rows: Vec<_> = self.0.iter().map(|row| row.column(operand)).collect();
        let mut values: Vec<_> = rows.iter().filter_map(|row| row.lower.clone()).collect();
        values.sort_by(|a, b| a.bound_cmp(b).unwrap());
        ColumnStatistics {
            lower: values.first().cloned(),
            upper: values.last().cloned(),
            extent: None,
            may_have_null: rows.iter().any(|row| row.may_have_null),
            may_have_nan: rows.iter().any(|row| row.may_have_nan),
            may_have_value: !values.is_empty(),
        }
    }
}

fn check_filter(text: &str) {
    let names = Names::for_table(&TABLE, TABLE.current_schema()).with_metadata_columns();
    for term in accepted(parse_terms(text)).unwrap_or_default() {
        accepted(term.bind(&names));
    }
    let Some(filter) = accepted(parse_filter(text)) else { return };
    let Some(predicate) = accepted(filter.bind(&names)) else { return };
    let negation = (!filter).bind(&names).expect("the negation of a filter binds too");

    let json = serde_json::to_string(&predicate).unwrap();
    match serde_json::from_str::<Predicate>(&json) {
        Ok(read) => assert_eq!(read, predicate),
        Err(error) => assert!(error.to_string().starts_with("recursion limit"), "{error}"),
    }

    let rows = [0, 7, -1, i64::MIN, i64::from_le_bytes(*b"abcdefgh")].map(|bits| Row(bits.to_le_bytes()));
    for pair in rows.windows(2) {
        let file_result = predicate.evaluate(&File(pair));
        let residual = predicate.residual(&File(pair));
        for row in pair {
            let row_result = predicate.evaluate(row);
            assert!(file_result == Match::Maybe || file_result == row_result, "pruning changes the answer");
            assert_eq!(residual.evaluate(row), row_result);
            assert!(row_result != Match::All || negation.evaluate(row) == Match::None);
        }
    }
}
