//! The manifest bounds of a variant column: a variant object from normalized paths to their lower or upper bounds.

use std::cmp::Ordering;
use std::convert::Infallible;
use std::fmt::Write;

use arrow::array::Array;
use firn_spec::{
    ColumnMetrics, ColumnStatistics, Condition, DataFile, LeafPredicate, Match, Operand, PathStep, Predicate,
    Statistics, Type, Value, VariantAccess, VariantPath, truncate_upper_bound,
};

use super::Result;
use super::builder::Encoder;
use super::cast::{cast_bound, cast_losslessly, preserves_order};
use super::encoding::{Node, Scalar, VariantMetadata};
use super::unshred::EncodedRows;

/// The length to which Java truncates string and binary bounds. Some versions did not round the upper bound up.
const JAVA_BOUND_LENGTH: usize = 16;

/// Serializes one bound per distinct path, in the manifest format. Returns `None` if `bounds` is empty or has a path or
/// value that cannot be encoded.
pub fn encode_bounds<'a>(
    bounds: impl IntoIterator<Item = (&'a VariantAccess, &'a Value)>,
) -> Option<Vec<u8>> {
    let mut encoder = Encoder::default();
    let container = encoder.open_container();
    for (access, bound) in bounds {
        encoder.start_field(normalize_path(&access.path)?.as_bytes());
        Scalar::of(bound, &access.ty)?.write(&mut encoder.out);
    }
    if encoder.out.is_empty() {
        return None;
    }
    encoder.close_object(container).ok()?;
    let mut bytes = Vec::new();
    encoder.dictionary.write(&mut bytes).ok()?;
    bytes.extend(encoder.out);
    Some(bytes)
}

/// Returns `predicate` with `Never` for each variant leaf that the bounds of `file` show cannot match.
pub fn prune(predicate: &Predicate, file: &DataFile) -> Predicate {
    let Ok(pruned) = predicate.try_map_leaves::<Infallible>(&mut |leaf| {
        Ok(if cannot_match(leaf, file) == Some(true) { Predicate::Never } else { leaf.clone().into() })
    });
    pruned
}

fn cannot_match(leaf: &LeafPredicate, file: &DataFile) -> Option<bool> {
    let access = leaf.operand.variant.as_ref()?;
    let metrics = file.metrics_of(leaf.operand.field_id)?;
    let key = normalize_path(&access.path).filter(|_| leaf.condition != Condition::IsNull)?;
    let lower = find_bound(metrics.lower_bound.as_deref()?, &key)?;
    let upper = find_bound(metrics.upper_bound.as_deref()?, &key)?;
    let mut statistics = PathStatistics(ColumnStatistics {
        lower: cast_bound(&lower, &access.ty),
        upper: cast_bound(&upper, &access.ty).and_then(round_up_if_truncated),
        // Bounds exclude NaN, and a string may be cast to NaN.
        may_have_nan: lower.as_exact_number().is_none(),
        ..ColumnStatistics::default()
    });
    let mut is_pruned = leaf.evaluate(&statistics) == Match::None;
    if access.ty == Type::String {
        // The bounds may describe an array's elements, and an array is cast to JSON text, which starts with `[`.
        statistics.0.lower = Some(Value::String("[".into()));
        statistics.0.upper = Some(Value::String("\\".into()));
        is_pruned &= leaf.evaluate(&statistics) == Match::None;
    }
    Some(is_pruned)
}

/// Returns the first path with bounds in `metrics` at which one of `variants` has a value of another type or outside
/// the bounds.
///
/// # Errors
/// If a value is corrupt.
pub fn find_path_outside_bounds(variants: &dyn Array, metrics: &ColumnMetrics) -> Result<Option<String>> {
    let Some((lower_bounds, upper_bounds)) =
        metrics.lower_bound.as_deref().zip(metrics.upper_bound.as_deref())
    else {
        return Ok(None);
    };
    let Ok(keys) = VariantMetadata::read(lower_bounds) else { return Ok(None) };
    for key in (0..keys.count()).flat_map(|id| keys.key(id)) {
        let (Ok(path), Some(lower), Some(upper)) =
            (key.parse(), find_bound(lower_bounds, key), find_bound(upper_bounds, key))
        else {
            continue;
        };
        let ty = lower.ty();
        let low = lower.to_value();
        let high = cast_losslessly(&upper, &ty).and_then(round_up_if_truncated);
        let is_within_bounds = |scalar: &Scalar<'_>| {
            let value = cast_losslessly(scalar, &ty).filter(|_| preserves_order(&scalar.ty(), &ty));
            let is_beyond = |bound: &Option<Value>, value: &Value, ordering| {
                bound.as_ref().and_then(|bound| value.sql_cmp(bound)) == Some(ordering)
            };
            value.is_some_and(|value| {
                value.is_nan()
                    || (!is_beyond(&low, &value, Ordering::Less)
                        && !is_beyond(&high, &value, Ordering::Greater))
            })
        };
        let values = EncodedRows::new(&super::get(
            variants,
            &VariantAccess { path, ty: Type::Variant, lenient: false },
        )?)?;
        for (row, (_, value)) in (0..variants.len()).filter_map(|row| Some((row, values.get(row)?))) {
            match Node::read(value).map_err(|error| error.at(row))? {
                Node::Scalar(Scalar::Null) | Node::Array(_) => {}
                Node::Scalar(scalar) if is_within_bounds(&scalar) => {}
                _ => return Ok(Some(key.into())),
            }
        }
    }
    Ok(None)
}

fn round_up_if_truncated(upper: Value) -> Option<Value> {
    let is_truncated = match &upper {
        Value::String(text) => text.chars().count() == JAVA_BOUND_LENGTH,
        Value::Bytes(bytes) => bytes.len() == JAVA_BOUND_LENGTH,
        _ => false,
    };
    match upper {
        Value::String(text) if is_truncated => {
            truncate_upper_bound(&Value::String(text + "\0"), JAVA_BOUND_LENGTH)
        }
        Value::Bytes(bytes) if is_truncated => {
            truncate_upper_bound(&Value::Bytes([bytes, vec![0]].concat()), JAVA_BOUND_LENGTH)
        }
        untruncated => Some(untruncated),
    }
}

struct PathStatistics(ColumnStatistics);

impl Statistics for PathStatistics {
    fn column(&self, _: &Operand) -> ColumnStatistics {
        self.0.clone()
    }
}

fn find_bound<'a>(bytes: &'a [u8], key: &str) -> Option<Scalar<'a>> {
    let dictionary = VariantMetadata::read(bytes).ok()?;
    let Node::Object(bounds) = Node::read(&bytes[dictionary.size()..]).ok()? else { return None };
    match Node::read(bounds.get(key, &dictionary).ok()??).ok()? {
        Node::Scalar(bound) => Some(bound),
        _ => None,
    }
}

/// Formats `path` as an RFC 9535 normalized path. Returns `None` for a path with an array index, which has no bounds.
fn normalize_path(path: &VariantPath) -> Option<String> {
    let mut text = String::from("$");
    for step in &path.0 {
        let PathStep::Key(key) = step else { return None };
        text.push_str("['");
        for character in key.chars() {
            match character {
                '\'' | '\\' => text.extend(['\\', character]),
                '\u{8}' => text.push_str("\\b"),
                '\u{c}' => text.push_str("\\f"),
                '\n' | '\r' | '\t' => text.extend(character.escape_default()),
                ..' ' => drop(write!(text, "\\u{:04x}", u32::from(character))),
                _ => text.push(character),
            }
        }
        text.push_str("']");
    }
    Some(text)
}
