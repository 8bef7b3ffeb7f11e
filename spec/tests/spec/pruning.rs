use firn_spec::{
    ColumnMetrics, Condition, DataFile, Field, FieldSummary, Filter, GeoBox, Literal, Match, Names, Op,
    PartitionField, PartitionSpec, PartitionStatistics, Predicate, Schema, Shape, SpatialRelation,
    SpatialTest, Transform, Type, Value,
};

use crate::{assert_error_contains, schema, ty, value};

const OPS: [Op; 6] = [Op::Eq, Op::NotEq, Op::Lt, Op::LtEq, Op::Gt, Op::GtEq];

fn bind(filter: &Filter, type_name: &str) -> Predicate {
    filter.bind(&Names::new(&schema(&[("x", type_name)]))).unwrap()
}

fn compare_x(op: Op, literal: impl Into<Literal>) -> Filter {
    Filter::compare("x", op, literal)
}

fn is_null() -> Filter {
    Filter::IsNull("x".into())
}

/// Summarises rows as the spec says that a writer must.
fn summarize_rows(rows: &[Option<Value>]) -> FieldSummary {
    let comparable = || rows.iter().flatten().filter(|value| !value.is_nan());
    FieldSummary {
        contains_null: rows.contains(&None),
        contains_nan: Some(rows.iter().flatten().any(Value::is_nan)),
        lower_bound: comparable().min_by(|a, b| a.bound_cmp(b).unwrap()).map(Value::to_bytes),
        upper_bound: comparable().max_by(|a, b| a.bound_cmp(b).unwrap()).map(Value::to_bytes),
    }
}

fn build_data_file(rows: &[Option<Value>]) -> DataFile {
    let FieldSummary { lower_bound, upper_bound, .. } = summarize_rows(rows);
    let metrics = ColumnMetrics {
        value_count: Some(rows.len() as i64),
        null_count: Some(rows.iter().filter(|row| row.is_none()).count() as i64),
        nan_count: Some(rows.iter().flatten().filter(|value| value.is_nan()).count() as i64),
        lower_bound,
        upper_bound,
        ..ColumnMetrics::new(1)
    };
    DataFile { metrics: vec![metrics], ..DataFile::default() }
}

fn spec(transform: &str) -> PartitionSpec {
    PartitionSpec::new(vec![PartitionField::new(1, 1000, "p", transform.to_owned().into())])
}

/// Evaluates `filter` on one row with SQL's three-valued logic, as the reference implementation.
fn evaluate_row(filter: &Filter, row: Option<&Value>, ty: &Type) -> Option<bool> {
    let compare =
        |op: Op, literal: &Literal| Some(op.accepts(row?.sql_cmp(&literal.to_value(ty).unwrap()?).unwrap()));
    let any = |results: Vec<Option<bool>>| {
        if results.contains(&Some(true)) { Some(true) } else { (!results.contains(&None)).then_some(false) }
    };
    match filter {
        Filter::IsNull(_) => Some(row.is_none()),
        Filter::Compare(_, op, literal) => compare(*op, literal),
        Filter::In(_, literals) => any(literals.iter().map(|literal| compare(Op::Eq, literal)).collect()),
        Filter::StartsWith(_, prefix) => Some(row?.as_bytes()?.starts_with(prefix.as_bytes())),
        Filter::Not(inner) => evaluate_row(inner, row, ty).map(|is_true| !is_true),
        Filter::Or(parts) => any(parts.iter().map(|part| evaluate_row(part, row, ty)).collect()),
        Filter::And(parts) => {
            any(parts.iter().map(|part| evaluate_row(part, row, ty).map(|is_true| !is_true)).collect())
                .map(|is_false| !is_false)
        }
        _ => unreachable!(),
    }
}

fn random_filter(rng: &mut fastrand::Rng, texts: &[&str], is_text: bool) -> Filter {
    let literal = |rng: &mut fastrand::Rng| {
        texts.get(rng.usize(..=texts.len())).map_or(Literal::Null, |text| (*text).into())
    };
    match rng.u8(..10) {
        0 => !random_filter(rng, texts, is_text),
        1 => Filter::And(vec![random_filter(rng, texts, is_text), !random_filter(rng, texts, is_text)]),
        2 => Filter::Or(vec![random_filter(rng, texts, is_text), random_filter(rng, texts, is_text)]),
        3 => is_null(),
        4 => Filter::In("x".into(), (0..3).map(|_| literal(rng)).collect()),
        5 if is_text => Filter::StartsWith("x".into(), texts[rng.usize(..texts.len())].into()),
        _ => compare_x(OPS[rng.usize(..6)], literal(rng)),
    }
}

#[test]
fn pruning_agrees_with_row_evaluation() {
    let times = [
        "1968-12-31 23:00",
        "1969-12-31 23:59:59.999999",
        "1970-01-01",
        "1970-01-01 00:59",
        "1970-01-01 01:00",
        "2024-02-29 12:00",
        "2024-03-01",
    ];
    let cases: [(&str, &[&str], &[&str]); 8] = [
        (
            "int",
            &["-2147483648", "-11", "-10", "-1", "0", "9", "10", "2147483647"],
            &["identity", "bucket[3]", "truncate[10]", "void"],
        ),
        (
            "long",
            &["-9223372036854775808", "-1", "0", "7", "9223372036854775807"],
            &["truncate[10]", "bucket[2]"],
        ),
        (
            "decimal(4,2)",
            &["-99.99", "-0.01", "0", "0.49", "0.50", "99.99"],
            &["identity", "truncate[50]", "bucket[4]"],
        ),
        ("double", &["-inf", "-1", "-0.0", "0.0", "1", "inf", "NaN"], &["identity"]),
        (
            "string",
            &["", "a", "ab", "abc", "abd", "ac", "é", "\u{10ffff}\u{10ffff}x"],
            &["identity", "truncate[1]", "truncate[2]", "bucket[2]"],
        ),
        (
            "date",
            &["1968-12-31", "1969-12-31", "1970-01-01", "1970-01-31", "1970-02-01", "2024-02-29"],
            &["year", "month", "day"],
        ),
        ("timestamp", &times, &["year", "month", "day", "hour"]),
        ("timestamptz_ns", &times, &["month", "hour", "bucket[5]"]),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut decided_count = 0;
    for (type_name, texts, transforms) in cases {
        let ty = ty(type_name);
        for _ in 0..1500 {
            let filter = random_filter(&mut rng, texts, ty == Type::String);
            let predicate = bind(&filter, type_name);
            let rows: Vec<_> = (0..rng.usize(1..4))
                .map(|_| texts.get(rng.usize(..=texts.len())).map(|text| value(text, type_name)))
                .collect();
            let spec = spec(transforms[rng.usize(..transforms.len())]);
            let results: Vec<_> =
                rows.iter().map(|row| spec.fields[0].transform.apply(row.as_ref()?, &ty)).collect();
            let file = build_data_file(&rows);
            let summaries = [summarize_rows(&results)];
            let manifest = PartitionStatistics::from_manifest(&spec, &summaries);
            for (rows, outcome) in [
                (&rows[..], predicate.evaluate(&file)),
                (&rows[..], predicate.evaluate(&manifest)),
                (&rows[..], predicate.evaluate(&(&file, manifest))),
                (&rows[..1], predicate.evaluate(&PartitionStatistics::from_partition(&spec, &results[..1]))),
            ] {
                let match_count =
                    rows.iter().filter(|row| evaluate_row(&filter, row.as_ref(), &ty) == Some(true)).count();
                let is_sound = match outcome {
                    Match::None => match_count == 0,
                    Match::Maybe => true,
                    Match::All => match_count == rows.len(),
                };
                assert!(is_sound, "{outcome:?} for {filter:?} on {rows:?} under {spec:?}");
                decided_count += usize::from(outcome != Match::Maybe);
            }
        }
    }
    assert!(decided_count > 24_000, "statistics decided only {decided_count} of 48,000");
}

#[test]
fn each_transform_prunes_and_fully_matches_partitions() {
    let outcome = |type_name, transform, result, filter: Filter| {
        bind(&filter, type_name)
            .evaluate(&PartitionStatistics::from_partition(&spec(transform), &[Some(result)]))
    };
    let november = || Value::Int(574);
    assert_eq!(outcome("timestamp", "month", november(), compare_x(Op::GtEq, "2017-12-01")), Match::None);
    assert_eq!(outcome("timestamp", "month", november(), compare_x(Op::GtEq, "2017-11-01")), Match::All);
    assert_eq!(outcome("timestamp", "month", november(), compare_x(Op::Gt, "2017-11-01")), Match::Maybe);
    assert_eq!(
        outcome("int", "bucket[16]", Value::Int(2017239379 % 16), compare_x(Op::Eq, 34)),
        Match::Maybe
    );
    assert_eq!(outcome("int", "bucket[16]", Value::Int(0), compare_x(Op::Eq, 34)), Match::None);
    assert_eq!(outcome("int", "truncate[10]", Value::Int(10), compare_x(Op::Lt, 10)), Match::None);
    assert_eq!(outcome("string", "truncate[2]", value("ab", "string"), compare_x(Op::Eq, "ac")), Match::None);
    assert_eq!(
        outcome(
            "string",
            "truncate[2]",
            value("ab", "string"),
            !Filter::StartsWith("x".into(), "abc".into())
        ),
        Match::Maybe
    );
    assert_eq!(outcome("int", "zorder", Value::Int(0), compare_x(Op::Eq, 34)), Match::Maybe);
}

#[test]
fn pre_epoch_partitions_of_old_java_are_not_pruned() {
    let predicate = bind(&compare_x(Op::Eq, "1969-12-31 23:30"), "timestamp");
    let spec = spec("hour");
    assert_eq!(spec.fields[0].transform, Transform::Hour);
    assert_eq!(
        predicate.evaluate(&PartitionStatistics::from_partition(&spec, &[Some(Value::Int(0))])),
        Match::Maybe
    );
}

#[test]
fn literal_is_never_narrowed_or_rounded() {
    let condition = |filter| bind(&filter, "int").leaves().first().map(|leaf| leaf.condition.clone());
    assert_eq!(condition(compare_x(Op::Lt, 3_000_000_000i64)), Some(Condition::NotNull));
    assert_eq!(condition(compare_x(Op::Lt, 1.5)), Some(Condition::Compare(Op::LtEq, Value::Int(1))));
    assert_eq!(condition(compare_x(Op::GtEq, -1.5)), Some(Condition::Compare(Op::Gt, Value::Int(-2))));
    assert_eq!(bind(&compare_x(Op::Eq, 1.5), "int"), Predicate::Never);
    assert_eq!(bind(&compare_x(Op::Eq, "1970-01-01 00:00:00.000000001"), "timestamp"), Predicate::Never);
}

#[test]
fn null_satisfies_no_negated_comparison() {
    let file = build_data_file(&[None, Some(Value::Int(6))]);
    assert_eq!(bind(&compare_x(Op::NotEq, 5), "int").evaluate(&file), Match::Maybe);
    assert_eq!(bind(&!Filter::In("x".into(), vec![1.into(), Literal::Null]), "int"), Predicate::Never);
}

#[test]
fn a_missing_count_is_unknown_rather_than_zero() {
    let mut file = build_data_file(&[Some(Value::Double(1.0))]);
    let outcomes = |file: &DataFile| {
        [is_null(), compare_x(Op::Gt, 2), compare_x(Op::Lt, 0)]
            .map(|filter| bind(&filter, "double").evaluate(file))
    };
    assert_eq!(outcomes(&file), [Match::None; 3]);
    (file.metrics[0].null_count, file.metrics[0].nan_count) = (None, None);
    assert_eq!(outcomes(&file), [Match::Maybe, Match::Maybe, Match::None]);
    file.metrics[0].upper_bound = Some(Value::Double(f64::NAN).to_bytes());
    assert_eq!(outcomes(&file), [Match::Maybe; 3]);
}

#[test]
fn a_zero_null_count_of_a_double_under_an_optional_struct_is_distrusted() {
    let schema =
        Schema::new(vec![Field::optional(2, "s", Type::Struct(vec![Field::required(1, "d", Type::Double)]))]);
    let predicate = Filter::IsNull(["s", "d"].into()).bind(&Names::new(&schema)).unwrap();
    assert_eq!(predicate.evaluate(&build_data_file(&[Some(Value::Double(1.0))])), Match::Maybe);
}

#[test]
fn a_files_uuid_bounds_are_not_used() {
    let file = build_data_file(&[Some(Value::Bytes(vec![1; 16]))]);
    assert_eq!(
        bind(&compare_x(Op::Eq, "ffffffff-ffff-ffff-ffff-ffffffffffff"), "uuid").evaluate(&file),
        Match::Maybe
    );
}

#[test]
fn a_geography_box_may_cross_the_antimeridian() {
    let point = |x: f64, y: f64| Some([x.to_le_bytes(), y.to_le_bytes()].concat());
    let metrics = ColumnMetrics {
        lower_bound: point(170.0, 0.0),
        upper_bound: point(-170.0, 10.0),
        ..ColumnMetrics::new(1)
    };
    let file = DataFile { metrics: vec![metrics], ..DataFile::default() };
    let outcome = |type_name, longitude: f64| {
        let area = GeoBox { xmin: longitude, ymin: 1.0, xmax: longitude + 1.0, ymax: 2.0 };
        let predicate = SpatialTest {
            search_box: Some(area),
            ..SpatialTest::new(SpatialRelation::Intersects, Shape::Envelope(area))
        };
        bind(&Filter::Spatial("x".into(), predicate), type_name).evaluate(&file)
    };
    assert_eq!(
        [175.0, -175.0, 0.0].map(|longitude| outcome("geography", longitude)),
        [Match::Maybe, Match::Maybe, Match::None]
    );
    assert_eq!(outcome("geometry", 0.0), Match::Maybe);
}

#[test]
fn residual_keeps_only_undecided_leaves() {
    let file = build_data_file(&[Some(Value::Int(1)), Some(Value::Int(9))]);
    let predicate = bind(&Filter::And(vec![compare_x(Op::Gt, 0), compare_x(Op::Lt, 5)]), "int");
    assert_eq!(predicate.residual(&file), bind(&compare_x(Op::Lt, 5), "int"));
}

#[test]
fn filter_with_incompatible_types_is_rejected() {
    let bound = |filter: Filter, type_name| filter.bind(&Names::new(&schema(&[("x", type_name)])));
    assert_error_contains(bound(compare_x(Op::Eq, "soon"), "date"), "YYYY-MM-DD");
    assert_error_contains(bound(compare_x(Op::Eq, true), "long"), "neither true nor false");
    assert_error_contains(bound(compare_x(Op::Eq, 1), "geometry"), "ST_Intersects");
    assert_error_contains(bound(Filter::StartsWith("x".into(), "1".into()), "int"), "only a string");
}

#[test]
fn residual_of_in_list_keeps_only_literals_within_bounds() {
    let file = build_data_file(&[
        Some(Value::Double(2.0)),
        Some(Value::Double(4.0)),
        None,
        Some(Value::Double(f64::NAN)),
    ]);
    let in_list =
        |literals: &[&str]| Filter::In("x".into(), literals.iter().map(|text| (*text).into()).collect());
    for (filter, expected_residual) in [
        (in_list(&["5", "4", "3", "2", "1"]), in_list(&["2", "3", "4"])),
        (in_list(&["0", "1", "3", "NaN"]), in_list(&["3", "NaN"])),
        (!in_list(&["1", "2", "3", "9"]), !in_list(&["2", "3"])),
        (!in_list(&["1", "9"]), !is_null()),
    ] {
        assert_eq!(bind(&filter, "double").residual(&file), bind(&expected_residual, "double"));
    }
}
