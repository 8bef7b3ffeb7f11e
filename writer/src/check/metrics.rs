//! Checks rows against the metrics that scans use for pruning.

use arrow::array::{AsArray, RecordBatch};
use firn_compute::geo::Bounds;
use firn_compute::variant::find_path_outside_bounds;
use firn_reader::evaluate;
use firn_spec::{
    ColumnMetrics, ColumnPath, ColumnStatistics, Condition, DataFile, GeoBox, LeafPredicate, Op, Operand,
    Predicate, Schema, Statistics, Type, Value,
};

use crate::Result;
use crate::data_validation::extract_field_values;

/// An invariant that a file's metrics imply, and the problem to report if a row violates it.
pub(super) struct MetricCheck {
    invariant: Invariant,
    pub(super) kind: &'static str,
    pub(super) message: String,
}

enum Invariant {
    NoRowMatches(Predicate),
    GeometriesWithin(ColumnPath, Type, GeoBox),
    VariantsWithin(ColumnPath, ColumnMetrics),
}

impl MetricCheck {
    pub(super) fn is_violated_by(&self, schema: &Schema, batch: &RecordBatch) -> Result<bool> {
        Ok(match &self.invariant {
            Invariant::NoRowMatches(predicate) => evaluate(predicate, schema, batch)?.true_count() > 0,
            Invariant::VariantsWithin(column, metrics) => match extract_field_values(batch, column)? {
                Some(variants) => {
                    find_path_outside_bounds(&variants, metrics).map_err(firn_reader::Error::from)?.is_some()
                }
                None => false,
            },
            Invariant::GeometriesWithin(column, ty, extent) => extract_field_values(batch, column)?
                .is_some_and(|geometries| {
                    let mut geometries = geometries.as_binary_view_opt().into_iter().flatten().flatten();
                    geometries.any(|wkb| exceeds_extent(wkb, ty, extent))
                }),
        })
    }
}

fn exceeds_extent(wkb: &[u8], ty: &Type, extent: &GeoBox) -> bool {
    // Writers differ in the margin that they add for the curvature of a geodesic edge.
    let tolerance = if matches!(ty, Type::Geography(..)) { 0.02 } else { 0.0 };
    let mut bounds = Bounds::new(ty);
    bounds.add_wkb(wkb);
    let geometry_box =
        bounds.to_manifest().and_then(|(lower, upper)| GeoBox::from_bounds(&lower, &upper, ty));
    let is_within =
        |x, y| GeoBox { xmin: x, xmax: x, ymin: y - tolerance, ymax: y + tolerance }.intersects(extent);
    geometry_box.is_some_and(|geometry_box| {
        !is_within(geometry_box.xmin, geometry_box.ymin) || !is_within(geometry_box.xmax, geometry_box.ymax)
    })
}

pub(super) fn build_metric_checks(schema: &Schema, file: &DataFile) -> Vec<MetricCheck> {
    let mut checks = Vec::new();
    for field in schema.walk().filter(|field| !field.ty.is_nested() && !schema.is_repeated(field.id)) {
        let under_optional = schema.ancestors(field.id).any(|ancestor| !ancestor.required);
        let operand = Operand { field_id: field.id, ty: field.ty.clone(), variant: None, under_optional };
        let column = schema.path_of(field.id).unwrap_or_default();
        let statistics = file.column(&operand);
        let mut add_check = |invariant, kind, violation: &str| {
            checks.push(MetricCheck { invariant, kind, message: format!("column {column} has {violation}") })
        };
        if let Some(extent) = statistics.extent {
            add_check(
                Invariant::GeometriesWithin(column.clone(), field.ty.clone(), extent),
                "wrong-bounds",
                "a geometry outside its bounds",
            );
        }
        if let Some(metrics) = file.metrics_of(field.id).filter(|_| field.ty == Type::Variant) {
            add_check(
                Invariant::VariantsWithin(column.clone(), metrics.clone()),
                "wrong-bounds",
                "a value outside its path's bounds",
            );
        }
        for (predicate, kind, violation) in list_violation_predicates(&operand, statistics) {
            add_check(Invariant::NoRowMatches(predicate), kind, &violation);
        }
    }
    checks
}

/// For each kind of value that `statistics` exclude: a predicate that matches it, a problem kind and a description.
fn list_violation_predicates(
    operand: &Operand,
    statistics: ColumnStatistics,
) -> Vec<(Predicate, &'static str, String)> {
    let build_predicate = |condition| Predicate::from(LeafPredicate { operand: operand.clone(), condition });
    let nan = match operand.ty {
        Type::Float => Some(Value::Float(f32::NAN)),
        Type::Double => Some(Value::Double(f64::NAN)),
        _ => None,
    };
    let is_regular_value =
        build_predicate(nan.clone().map_or(Condition::NotNull, |nan| Condition::Compare(Op::NotEq, nan)));
    let mut violations = Vec::new();
    for (bound, op, direction) in
        [(statistics.lower, Op::Lt, "below its lower"), (statistics.upper, Op::Gt, "above its upper")]
    {
        if let Some(bound) = bound.filter(|bound| !bound.is_nan()) {
            let violation = format!("a value {direction} bound {}", bound.to_text(&operand.ty));
            let out_of_bounds =
                Predicate::and([build_predicate(Condition::Compare(op, bound)), is_regular_value.clone()]);
            violations.push((out_of_bounds, "wrong-bounds", violation));
        }
    }
    let mut excluded = Vec::new();
    if !statistics.may_have_null {
        excluded.push((build_predicate(Condition::IsNull), "a null"));
    }
    if !statistics.may_have_nan
        && let Some(nan) = nan
    {
        excluded.push((build_predicate(Condition::Compare(Op::Eq, nan)), "a NaN"));
    }
    if !statistics.may_have_value {
        excluded.push((is_regular_value, "a value"));
    }
    for (predicate, value) in excluded {
        violations.push((predicate, "wrong-count", format!("{value}, and its counts say that it has none")));
    }
    violations
}
