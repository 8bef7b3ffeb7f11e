//! Maps variant paths to the Parquet leaves of a shredded column, for projection and pruning.

use std::ops::Range;

use firn_spec::{ColumnStatistics, PathStep, Type, Value, VariantAccess, VariantPath};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::schema::types::Type as ParquetType;

use super::cast::{cast_bound, preserves_order};
use super::encoding::{NULL, Scalar};
use super::{Error, Result};

/// Returns the statistics of the leaf with an index in the file, read as a type.
type LeafStatistics<'a> = &'a dyn Fn(usize, &Type) -> ColumnStatistics;

/// The leaves of a variant group in a file's schema.
#[derive(Debug, Clone)]
pub struct VariantColumn {
    metadata: usize,
    root: ValuePair,
}

/// One `value` and `typed_value` pair.
#[derive(Debug, Clone)]
struct ValuePair {
    leaves: Range<usize>,
    value: Option<usize>,
    typed: Option<TypedValue>,
}

#[derive(Debug, Clone)]
enum TypedValue {
    Scalar(usize, Type),
    Object(Vec<(String, ValuePair)>),
    Array(Box<ValuePair>),
}

impl VariantColumn {
    /// Parses the variant `group`, whose first leaf has the index `first_leaf` in the file.
    ///
    /// # Errors
    /// If the group is not a variant, or is shredded as a type that the spec does not allow.
    pub fn new(group: &ParquetType, first_leaf: usize) -> Result<Self> {
        let mut next_leaf = first_leaf;
        let mut metadata = None;
        let root = ValuePair::new(group, &mut next_leaf, &mut metadata)?;
        Ok(Self { metadata: metadata.ok_or_else(|| invalid_field_error(group, "has no metadata"))?, root })
    }

    /// Returns the sorted leaves needed for `access`, or for the complete value if it is `None`. `is_all_null` tells
    /// whether a leaf is null in all rows to be read; false is always safe.
    pub fn leaves(&self, access: Option<&VariantAccess>, is_all_null: &dyn Fn(usize) -> bool) -> Vec<usize> {
        let (pair, remaining_steps) = self.root.resolve_path(access.map_or(&[], |access| &access.path.0));
        let ty = access.map_or(&Type::Variant, |access| &access.ty);
        let returns_containers = !ty.is_primitive() || *ty == Type::String;
        let mut leaves = Vec::new();
        match &pair.typed {
            _ if !remaining_steps.is_empty() => leaves.extend(pair.value),
            Some(TypedValue::Scalar(typed, _)) => {
                leaves.extend(pair.value.filter(|leaf| !is_all_null(*leaf)).into_iter().chain([*typed]))
            }
            _ => pair.collect_leaves(is_all_null, &mut leaves),
        }
        let needs_field_names = match (&pair.typed, remaining_steps) {
            (Some(TypedValue::Object(_) | TypedValue::Array(_)), []) => returns_containers,
            _ => {
                (returns_containers || !remaining_steps.is_empty())
                    && pair.value.is_some_and(|leaf| !is_all_null(leaf))
            }
        };
        if needs_field_names || !ty.is_primitive() || leaves.is_empty() {
            leaves.push(self.metadata);
        }
        leaves.sort_unstable();
        leaves
    }

    /// Returns the leaf that holds exactly the values of `access`, in its type, so that it can be read like a primitive
    /// column.
    pub fn typed_leaf(&self, access: &VariantAccess, is_all_null: &dyn Fn(usize) -> bool) -> Option<usize> {
        match self.root.resolve_path(&access.path.0) {
            (ValuePair { value, typed: Some(TypedValue::Scalar(leaf, ty)), .. }, []) if *ty == access.ty => {
                (!has_index(&access.path) && value.is_none_or(is_all_null)).then_some(*leaf)
            }
            _ => None,
        }
    }

    /// Derives the statistics of `access` from the statistics of the leaves.
    pub fn statistics(&self, access: &VariantAccess, get_statistics: LeafStatistics<'_>) -> ColumnStatistics {
        let (pair, remaining_steps) = self.root.resolve_path(&access.path.0);
        if !pair.is_typed_or_null(get_statistics)
            || (remaining_steps.is_empty() && access.ty == Type::Variant)
        {
            return ColumnStatistics::default();
        }
        match (&pair.typed, remaining_steps) {
            (Some(TypedValue::Scalar(index, ty)), []) => {
                let typed_statistics = get_statistics(*index, ty);
                let may_have_nan = typed_statistics.may_have_nan && ty.is_floating();
                if *ty == access.ty {
                    return ColumnStatistics {
                        may_have_null: typed_statistics.may_have_null || has_index(&access.path),
                        ..typed_statistics
                    };
                }
                let bound = |bound: &Option<Value>| cast_bound(&Scalar::of(bound.as_ref()?, ty)?, &access.ty);
                let is_ordered = preserves_order(ty, &access.ty);
                ColumnStatistics {
                    lower: bound(&typed_statistics.lower),
                    upper: bound(&typed_statistics.upper),
                    extent: None,
                    // A cast may fail, which statistics cannot predict.
                    may_have_null: true,
                    may_have_nan: may_have_nan || (!is_ordered && typed_statistics.may_have_value),
                    may_have_value: typed_statistics.may_have_value || may_have_nan,
                }
            }
            (Some(_), []) => ColumnStatistics::default(),
            _ => ColumnStatistics::constant(None),
        }
    }

    /// The indices of all its leaves.
    pub fn leaf_range(&self) -> Range<usize> {
        self.root.leaves.clone()
    }

    /// The index of its `metadata` leaf, which is null exactly where the variant is SQL null.
    pub fn metadata_leaf(&self) -> usize {
        self.metadata
    }

    /// Each path outside arrays that is shredded as a primitive type, with that type.
    pub fn typed_paths(&self) -> Vec<VariantAccess> {
        let mut paths = Vec::new();
        let mut pending = vec![(Vec::new(), &self.root)];
        while let Some((steps, pair)) = pending.pop() {
            match &pair.typed {
                Some(TypedValue::Scalar(_, ty)) => {
                    paths.push(VariantAccess { path: VariantPath(steps), ty: ty.clone(), lenient: false })
                }
                Some(TypedValue::Object(fields)) => {
                    pending.extend(fields.iter().map(|(key, pair)| {
                        ([steps.as_slice(), &[PathStep::Key(key.clone())]].concat(), pair)
                    }))
                }
                _ => {}
            }
        }
        paths
    }
}

fn has_index(path: &VariantPath) -> bool {
    path.0.iter().any(|step| matches!(step, PathStep::Index(_)))
}

impl ValuePair {
    fn new(group: &ParquetType, next_leaf: &mut usize, metadata: &mut Option<usize>) -> Result<Self> {
        let first = *next_leaf;
        let mut value = None;
        let mut typed = None;
        for child in get_children(group)? {
            let is_binary = child.is_primitive() && child.get_physical_type() == PhysicalType::BYTE_ARRAY;
            match child.name() {
                "typed_value" => typed = Some(TypedValue::new(child, next_leaf)?),
                "value" if is_binary => value = Some(consume_leaves(child, next_leaf)),
                "metadata" if is_binary => *metadata = Some(consume_leaves(child, next_leaf)),
                "value" | "metadata" => return Err(invalid_field_error(child, "is not binary")),
                _ => _ = consume_leaves(child, next_leaf),
            }
        }
        if value.is_none() && typed.is_none() {
            return Err(invalid_field_error(group, "has neither a value nor a typed_value"));
        }
        Ok(Self { leaves: first..*next_leaf, value, typed })
    }

    /// Returns the deepest shredded pair on the path `steps`, and the remaining steps.
    fn resolve_path<'p>(&self, steps: &'p [PathStep]) -> (&Self, &'p [PathStep]) {
        let next = match (&self.typed, steps.first()) {
            (Some(TypedValue::Object(fields)), Some(PathStep::Key(key))) => {
                fields.iter().find(|(name, _)| name == key).map(|(_, pair)| pair)
            }
            (Some(TypedValue::Array(element)), Some(PathStep::Index(_))) => Some(&**element),
            _ => None,
        };
        next.map_or((self, steps), |next| next.resolve_path(&steps[1..]))
    }

    fn collect_leaves(&self, is_all_null: &dyn Fn(usize) -> bool, leaves: &mut Vec<usize>) {
        leaves.extend(self.value.filter(|leaf| self.typed.is_none() || !is_all_null(*leaf)));
        match &self.typed {
            Some(TypedValue::Scalar(leaf, _)) => leaves.push(*leaf),
            Some(TypedValue::Object(fields)) => {
                fields.iter().for_each(|(_, pair)| pair.collect_leaves(is_all_null, leaves))
            }
            Some(TypedValue::Array(element)) => element.collect_leaves(is_all_null, leaves),
            None => {}
        }
    }

    /// Whether the statistics of `value` show that it holds only nulls and JSON nulls.
    fn is_typed_or_null(&self, get_statistics: LeafStatistics<'_>) -> bool {
        self.value.map(|index| get_statistics(index, &Type::Binary)).is_none_or(|values| {
            !values.may_have_value || values.upper.as_ref().and_then(Value::as_bytes) == Some(NULL)
        })
    }
}

impl TypedValue {
    fn new(field: &ParquetType, next_leaf: &mut usize) -> Result<Self> {
        if field.is_primitive() {
            let ty = get_scalar_type(field).ok_or_else(|| {
                invalid_field_error(field, "is of a type that a variant cannot be shredded as")
            })?;
            return Ok(Self::Scalar(consume_leaves(field, next_leaf), ty));
        }
        let is_repeated = |child: &ParquetType| child.get_basic_info().repetition() == Repetition::REPEATED;
        match get_children(field)? {
            [repeated] if is_repeated(repeated) => match get_children(repeated)? {
                [element] => Ok(Self::Array(Box::new(ValuePair::new(element, next_leaf, &mut None)?))),
                _ => Err(invalid_field_error(field, "is not a list of three levels")),
            },
            fields => {
                let fields = fields
                    .iter()
                    .map(|field| Ok((field.name().into(), ValuePair::new(field, next_leaf, &mut None)?)));
                fields.collect::<Result<_>>().map(Self::Object)
            }
        }
    }
}

fn get_children(group: &ParquetType) -> Result<&[parquet::schema::types::TypePtr]> {
    if group.is_group() { Ok(group.get_fields()) } else { Err(invalid_field_error(group, "is not a group")) }
}

/// Advances `next_leaf` past the leaves of `field`, and returns the index of the first.
fn consume_leaves(field: &ParquetType, next_leaf: &mut usize) -> usize {
    let first = *next_leaf;
    match get_children(field) {
        Ok(children) => children.iter().for_each(|child| _ = consume_leaves(child, next_leaf)),
        Err(_) => *next_leaf += 1,
    }
    first
}

fn get_scalar_type(leaf: &ParquetType) -> Option<Type> {
    use parquet::basic::ConvertedType as Converted;
    let info = leaf.get_basic_info();
    Some(match (leaf.get_physical_type(), info.logical_type_ref(), info.converted_type()) {
        (.., Converted::DECIMAL) => {
            Type::decimal(leaf.get_precision().try_into().ok()?, leaf.get_scale().try_into().ok()?).ok()?
        }
        (_, Some(LogicalType::Timestamp(time)), _) => match (&time.unit, time.is_adjusted_to_u_t_c) {
            (TimeUnit::MICROS, false) => Type::Timestamp,
            (TimeUnit::MICROS, true) => Type::Timestamptz,
            (TimeUnit::NANOS, false) => Type::TimestampNs,
            (TimeUnit::NANOS, true) => Type::TimestamptzNs,
            (TimeUnit::MILLIS, _) => return None,
        },
        (_, Some(LogicalType::Time(time)), _) if time.unit == TimeUnit::MICROS => Type::Time,
        (_, Some(LogicalType::Uuid), _) => Type::Uuid,
        (.., Converted::TIMESTAMP_MICROS) => Type::Timestamptz,
        (.., Converted::TIME_MICROS) => Type::Time,
        (.., Converted::DATE) => Type::Date,
        (.., Converted::UTF8) => Type::String,
        (.., Converted::INT_8 | Converted::INT_16 | Converted::INT_32)
        | (PhysicalType::INT32, None, Converted::NONE) => Type::Int,
        (.., Converted::INT_64) | (PhysicalType::INT64, None, Converted::NONE) => Type::Long,
        (PhysicalType::BOOLEAN, ..) => Type::Boolean,
        (PhysicalType::FLOAT, ..) => Type::Float,
        (PhysicalType::DOUBLE, ..) => Type::Double,
        (PhysicalType::BYTE_ARRAY, None, Converted::NONE) => Type::Binary,
        _ => return None,
    })
}

fn invalid_field_error(field: &ParquetType, violation: &str) -> Error {
    Error::Layout(format!("invalid variant: the Parquet field {:?} {violation}", field.name()))
}
