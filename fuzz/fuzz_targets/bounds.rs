//! Bounds and single values: every encoding of a value round-trips, and a value's statistics never prune it.
//!
//! An input is one byte that selects a column, one byte for a width, and a value in binary or text form.
#![no_main]

use std::cmp::Ordering;
use std::sync::LazyLock;

use firn_fuzz::{accepted, predicates, table, write_seed_corpus};
use firn_spec::sql::Parser;
use firn_spec::{
    ColumnMetrics, DataFile, Field, FieldSummary, Filter, Literal, Match, Names, Op, PartitionField,
    PartitionSpec, PartitionStatistics, Predicate, TableMetadata, Transform, Type, Value,
    truncate_lower_bound, truncate_upper_bound,
};

static TABLE: LazyLock<TableMetadata> = LazyLock::new(|| table(3));
static PREDICATES: LazyLock<Vec<Predicate>> = LazyLock::new(|| predicates(&TABLE));

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(generate_seeds()), |bytes: &[u8]| {
    let [column, width, bytes @ ..] = bytes else { return };
    let fields = TABLE.current_schema().fields();
    let field = &fields[usize::from(*column) % fields.len()];
    evaluate_arbitrary_bounds(field, bytes, usize::from(*width));
    let from_text = str::from_utf8(bytes).ok().and_then(|text| accepted(Value::parse(text, &field.ty)));
    let from_bytes = accepted(Value::from_bytes(bytes, &field.ty)).filter(|value| is_in_range(value, &field.ty));
    for value in from_text.into_iter().chain(from_bytes) {
        assert_round_trips(&value, &field.ty);
        assert_is_never_pruned(&value, field, u32::from(*width) + 1);
    }
});

fn generate_seeds() -> impl Iterator<Item = Vec<u8>> {
    let values: [&[u8]; 9] = [
        &[1, 0, 0, 0x80],
        &[0xff; 8],
        &[0x3f; 32],
        b"-12.50e1",
        b"1969-12-31",
        b"23:59:59.5",
        b"2024-02-29T01:02:03.000004+05:30",
        b"123e4567-e89b-12d3-a456-426614174000",
        "aé\u{d7ff}\u{10ffff}".as_bytes(),
    ];
    (0..TABLE.current_schema().fields().len() as u8)
        .flat_map(move |column| values.map(|value| [&[column, 2], value].concat()))
}

/// A bound may be truncated or rounded outwards, so it may be outside the range of its type.
fn is_in_range(value: &Value, ty: &Type) -> bool {
    match (value, ty) {
        (Value::Decimal(v), Type::Decimal { precision, .. }) => {
            v.unsigned_abs() < 10u128.pow((*precision).into())
        }
        (Value::Long(micros), Type::Time) => (0..86_400_000_000).contains(micros),
        (Value::Bytes(bytes), Type::Fixed(length)) => bytes.len() == *length as usize,
        (Value::Bytes(bytes), Type::Uuid) => bytes.len() == 16,
        _ => true,
    }
}

fn evaluate_arbitrary_bounds(field: &Field, bytes: &[u8], split_index: usize) {
    let (lower, upper) = bytes.split_at(split_index.min(bytes.len()));
    let count = |offset: usize| bytes.get(offset..)?.first_chunk().copied().map(i64::from_le_bytes);
    let lower_bound = Some(lower.to_vec());
    let upper_bound = Some(upper.to_vec());
    let summary = FieldSummary { lower_bound, upper_bound, ..FieldSummary::default() };
    let mut file = DataFile::parquet("f", 1, 1);
    file.metrics.push(ColumnMetrics {
        value_count: count(0),
        null_count: count(1),
        nan_count: count(2),
        lower_bound: summary.lower_bound.clone(),
        upper_bound: summary.upper_bound.clone(),
        ..ColumnMetrics::new(field.id)
    });
    let spec = TABLE.default_spec();
    let summaries = vec![summary; spec.fields.len()];
    for predicate in PREDICATES.iter().filter(|predicate| predicate.field_ids().contains(&field.id)) {
        let _ = predicate.residual(&(&file, PartitionStatistics::from_manifest(spec, &summaries)));
    }
}

fn assert_round_trips(value: &Value, ty: &Type) {
    assert_eq!(Value::from_bytes(&value.to_bytes(), ty).as_ref(), Ok(value));
    assert_eq!(Value::parse(&value.to_text(ty), ty).as_ref(), Ok(value));
    let literal = Parser::parse_all(&value.to_sql(ty), Parser::literal).unwrap();
    assert_eq!(literal.to_value(ty), Ok(Some(value.clone())));
    match value.to_json(ty) {
        Ok(json) => assert_eq!(Value::from_json(&json, ty), Ok(Some(value.clone()))),
        Err(_) => assert!(value.as_f64().is_some_and(|number| !number.is_finite())),
    }
}

fn assert_is_never_pruned(value: &Value, field: &Field, width: u32) {
    let literal = Literal::Typed(value.clone(), field.ty.clone());
    let names = Names::new(TABLE.current_schema());
    let filters = [Op::Eq, Op::LtEq, Op::GtEq].map(|op| Filter::compare(&*field.name, op, literal.clone()));
    let predicate = Filter::And(filters.into()).bind(&names).unwrap();

    let lower = truncate_lower_bound(value, width as usize);
    let upper = truncate_upper_bound(value, width as usize);
    assert!(lower.sql_cmp(value).is_some_and(Ordering::is_le));
    assert!(upper.as_ref().is_none_or(|upper| upper.sql_cmp(value).is_some_and(Ordering::is_ge)));
    let mut file = DataFile::parquet("f", 1, 1);
    file.metrics.push(ColumnMetrics {
        lower_bound: Some(lower.to_bytes()),
        upper_bound: upper.as_ref().map(Value::to_bytes),
        ..ColumnMetrics::new(field.id)
    });
    assert_ne!(predicate.evaluate(&file), Match::None);

    use Transform::*;
    for transform in [Identity, Bucket(width), Truncate(width), Year, Month, Day, Hour] {
        let Some(result_type) = transform.result_type(&field.ty) else { continue };
        let Some(result) = transform.apply(value, &field.ty) else { continue };
        let spec = PartitionSpec::new(vec![PartitionField::new(field.id, 1000, "p", transform)]);
        let partition = [Some(result)];
        assert!(!spec.directory(&partition, &[result_type]).contains('/'));
        assert_ne!(predicate.evaluate(&PartitionStatistics::from_partition(&spec, &partition)), Match::None);
    }
}
