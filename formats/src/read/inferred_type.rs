//! Merges the types that batches and inputs imply for each column, and resolves them to Iceberg fields.

use firn_spec::{ColumnPath, Field, Names, Type, find_by_name, fold_name};
use foldhash::HashMap;

use super::hive_partition::PartitionValues;
use super::json::JsonColumn;
use super::target_schema::TargetSchema;
use super::text_batch::TextBatch;
use super::value_summary::{InferenceOptions, ValueSummary, widen_decimal};
use crate::Problem;

/// JSON objects with more distinct keys than this are inferred as a variant, and not as a struct.
const MAX_STRUCT_FIELDS: usize = 1000;

const MAX_COLUMNS: usize = 10_000;

/// What the values observed so far imply about the type of a column.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum InferredType {
    /// Primitive values from text inputs.
    Text(ValueSummary),
    /// Primitive values from Parquet or Arrow inputs.
    Typed(Type),
    /// Primitive values from both kinds of input.
    TypedAndText(Type, ValueSummary),
    Struct(InferredColumns),
    List(Box<InferredType>),
    /// The key type and the value type.
    Map(Box<[InferredType; 2]>),
    /// Values that only a variant can represent.
    Variant,
}

impl Default for InferredType {
    fn default() -> Self {
        Self::Text(ValueSummary::default())
    }
}

/// The name and the inferred type of each column, in order of first appearance.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct InferredColumns(Vec<(String, InferredType)>);

impl InferredColumns {
    pub(super) fn from_fields(fields: &[Field]) -> Self {
        Self(fields.iter().map(|field| (field.name.clone(), InferredType::from_type(&field.ty))).collect())
    }

    pub(super) fn from_batch(batch: &TextBatch, options: InferenceOptions) -> Result<Self, Problem> {
        let columns = match batch {
            TextBatch::Json(records, _) => {
                Self::from_members(records.list_members().map_err(Problem::Malformed)?)
            }
            TextBatch::Csv(csv) => {
                let mut columns = Vec::with_capacity(csv.columns.len());
                for column in &csv.columns {
                    let summarize = || ValueSummary::from_csv(csv.cells(column).flatten(), options);
                    let summary = column.summary.get().unwrap_or_else(summarize);
                    columns.push((column.name.to_string(), InferredType::Text(summary)));
                }
                Self(columns)
            }
        };
        check_column_count(columns.0.len())?;
        Ok(columns)
    }

    fn from_members(members: Vec<(String, &JsonColumn)>) -> Self {
        Self(members.into_iter().map(|(key, column)| (key, InferredType::from_json(column))).collect())
    }

    /// Appends a column for each partition key that is not yet a column name in any letter case.
    pub(super) fn add_partition_keys(&mut self, partition_values: &PartitionValues) {
        for (key, value) in partition_values.entries() {
            if self.0.iter().all(|(name, _)| fold_name(name) != fold_name(key)) {
                let summary =
                    value.as_deref().map_or(ValueSummary::DECLARED_NULL, ValueSummary::from_partition_value);
                self.0.push((key.clone(), InferredType::Text(summary)));
            }
        }
    }

    /// Whether two names differ only in letter case, which the fields of a struct must not.
    fn has_case_conflict(&self) -> bool {
        find_case_conflict(self.0.iter().map(|(name, _)| name.as_str())).is_some()
    }

    /// Merges the columns of more rows. Two names that differ only in case are one column, unless `other` has both.
    pub(super) fn merge(&mut self, other: Self) {
        let index_by_name: HashMap<_, _> =
            self.0.iter().enumerate().map(|(index, (name, _))| (name.as_str(), index)).collect();
        let exact_matches: Vec<_> =
            other.0.iter().map(|(name, _)| index_by_name.get(name.as_str()).copied()).collect();
        let mut is_matched = vec![false; self.0.len()];
        let mut unmatched = Vec::new();
        for (exact_match, (name, inferred)) in exact_matches.into_iter().zip(other.0) {
            match exact_match {
                Some(index) => {
                    is_matched[index] = true;
                    self.0[index].1.merge(inferred);
                }
                None => unmatched.push((name, inferred)),
            }
        }
        let candidates = self.0.iter().enumerate().filter(|(index, _)| !is_matched[*index]);
        let candidates: Vec<_> = candidates.map(|(index, (name, _))| (index, name.clone())).collect();
        for (name, inferred) in unmatched {
            match find_by_name(&candidates, &name, |(_, candidate)| candidate) {
                Ok(Some((index, _))) => self.0[*index].1.merge(inferred),
                _ => self.0.push((name, inferred)),
            }
        }
    }

    /// Returns a field for each column. One that is in `declared` keeps its type, promoted if the values need that.
    /// With `declared` or `evolve`, a new column is omitted until a value implies its type.
    pub(super) fn resolve_fields(
        &self,
        declared: Option<&dyn TargetSchema>,
        evolve: bool,
    ) -> Result<Vec<Field>, Problem> {
        check_column_count(self.0.len())?;
        if let Some(declared) = declared {
            return self.evolve_fields(&ColumnPath::default(), &declared.build_name_resolver());
        }
        let mut fields = if evolve { self.to_known_fields() } else { Vec::new() };
        // A schema needs a column, so none is omitted if all would be.
        if fields.is_empty() {
            fields = self.to_fields();
        }
        check_new_names(&fields, &ColumnPath::default())?;
        Ok(fields)
    }

    fn to_fields(&self) -> Vec<Field> {
        self.0.iter().map(|(name, inferred)| Field::optional(0, name, inferred.to_type())).collect()
    }

    /// Returns the fields for which a value implies a type.
    fn to_known_fields(&self) -> Vec<Field> {
        self.0
            .iter()
            .filter_map(|(name, inferred)| Some(Field::optional(0, name, inferred.to_known_type()?)))
            .collect()
    }

    /// Returns the evolved fields of the struct `parent` that these columns name, followed by the new fields.
    fn evolve_fields(&self, parent: &ColumnPath, names: &Names) -> Result<Vec<Field>, Problem> {
        let mut existing: Vec<(&Field, InferredType)> = Vec::new();
        let mut index_by_id = HashMap::default();
        let mut new_fields = Vec::new();
        for (name, inferred) in &self.0 {
            let path = parent.child(name);
            if let Some(field) = names.find(&path)? {
                // Several columns can name one field, through an alias or in another letter case.
                let index = *index_by_id.entry(field.id).or_insert(existing.len());
                match existing.get_mut(index) {
                    Some((_, merged)) => merged.merge(inferred.clone()),
                    None => existing.push((field, inferred.clone())),
                }
            } else if let Some(current) = names.renamed_to(&path) {
                return Err(Problem::FormerName { former: path, current });
            } else if let Some(ty) = inferred.to_known_type() {
                new_fields.push(Field::optional(0, name, ty));
            }
        }
        check_new_names(&new_fields, parent)?;
        let evolved_fields = existing.iter().map(|(field, inferred)| inferred.evolve_field(field, names));
        evolved_fields.chain(new_fields.into_iter().map(Ok)).collect()
    }
}

fn find_case_conflict<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<(&'a str, &'a str)> {
    let mut seen = HashMap::default();
    names.find_map(|name| Some((seen.insert(fold_name(name), name)?, name)))
}

fn check_new_names(fields: &[Field], parent: &ColumnPath) -> Result<(), Problem> {
    let Some((first, second)) = find_case_conflict(fields.iter().map(|field| field.name.as_str())) else {
        return Ok(());
    };
    Err(Problem::Unsupported(format!(
        "the names of columns {} and {} differ at most in letter case, which Spark and DuckDB ignore; rename one in \
         the input or, if they are one column, declare it in the schema first",
        parent.child(first),
        parent.child(second)
    )))
}

fn check_column_count(column_count: usize) -> Result<(), Problem> {
    if column_count <= MAX_COLUMNS {
        return Ok(());
    }
    Err(Problem::Malformed(format!(
        "the input has {column_count} columns, more than the {MAX_COLUMNS} that can be inferred"
    )))
}

impl InferredType {
    fn from_type(ty: &Type) -> Self {
        match ty {
            Type::Unknown => Self::Text(ValueSummary::DECLARED_NULL),
            Type::Struct(fields) => Self::Struct(InferredColumns::from_fields(fields)),
            Type::List(element) => Self::List(Box::new(Self::from_type(&element.ty))),
            Type::Map(entry) => Self::Map(Box::new(entry.each_ref().map(|field| Self::from_type(&field.ty)))),
            _ => Self::Typed(ty.clone()),
        }
    }

    pub(super) fn from_json(column: &JsonColumn) -> Self {
        if let Some(summary) = column.summary.get() {
            return Self::Text(summary);
        }
        let list_non_nulls = || column.values.iter().map(|(_, text)| *text).filter(|text| *text != "null");
        let find_bracket = |text: &str| text.bytes().next().filter(|byte| matches!(byte, b'{' | b'['));
        let bracket = list_non_nulls().next().and_then(find_bracket);
        let is_heterogeneous = list_non_nulls().any(|text| find_bracket(text) != bracket);
        if is_heterogeneous || (bracket.is_some() && !column.is_shredded()) {
            return Self::Variant;
        }
        match (bracket, &column.elements) {
            (None, _) => Self::Text(ValueSummary::from_json(list_non_nulls())),
            (Some(_), Some(elements)) => Self::List(Box::new(Self::from_json(elements))),
            (Some(_), None) => match column.list_members() {
                Ok(members) if members.len() <= MAX_STRUCT_FIELDS => {
                    Self::Struct(InferredColumns::from_members(members))
                }
                _ => Self::Variant,
            },
        }
    }

    fn merge(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Text(left), Self::Text(right)) => *left = left.merge(right),
            (_, Self::Text(right)) if right.is_untyped() => {}
            (Self::Text(left), right) if left.is_untyped() => *self = right,
            (Self::Typed(left) | Self::TypedAndText(left, _), Self::Typed(right)) => {
                *left = promote_type(left, &right);
            }
            (Self::Typed(ty), Self::Text(summary)) => *self = Self::TypedAndText(ty.clone(), summary),
            (Self::Text(summary), Self::Typed(ty)) => *self = Self::TypedAndText(ty, *summary),
            (Self::TypedAndText(_, left), Self::Text(right)) => *left = left.merge(right),
            (_, Self::TypedAndText(ty, summary)) => {
                self.merge(Self::Typed(ty));
                self.merge(Self::Text(summary));
            }
            (Self::List(left), Self::List(right)) => left.merge(*right),
            (Self::Map(left), Self::Map(right)) => {
                let [key, value] = *right;
                left[0].merge(key);
                left[1].merge(value);
            }
            (Self::Struct(left), Self::Struct(right)) => {
                // The struct of a Parquet or Arrow input may exceed the limit by itself.
                let max_fields = MAX_STRUCT_FIELDS.max(left.0.len()).max(right.0.len());
                left.merge(right);
                if left.0.len() > max_fields {
                    *self = Self::Variant;
                }
            }
            _ => *self = Self::Variant,
        }
    }

    /// Returns the type for a new column. A part for which no value implies a type is a string.
    fn to_type(&self) -> Type {
        match self {
            Self::Text(summary) => summary.infer_type(),
            Self::Typed(ty) => ty.clone(),
            Self::TypedAndText(ty, summary) => summary.infer_common_type(ty),
            // Parquet cannot store a struct with no fields.
            Self::Struct(columns) if columns.0.is_empty() => Type::String,
            Self::Struct(columns) if columns.has_case_conflict() => Type::Variant,
            Self::Struct(columns) => Type::Struct(columns.to_fields()),
            Self::List(element) => Type::list(0, element.to_type()),
            Self::Map(entry) => Type::map(0, entry[0].to_type(), 0, entry[1].to_type()),
            Self::Variant => Type::Variant,
        }
    }

    /// Returns the type without the parts that have only nulls, `{}` and `[]`, or `None` if no part remains.
    pub(super) fn to_known_type(&self) -> Option<Type> {
        match self {
            Self::Text(summary) if summary.is_omissible() => None,
            Self::Struct(columns) if !columns.has_case_conflict() => {
                let fields = columns.to_known_fields();
                if fields.is_empty() { None } else { Some(Type::Struct(fields)) }
            }
            Self::List(element) => Some(Type::list(0, element.to_known_type()?)),
            _ => Some(self.to_type()),
        }
    }

    /// Returns `field` with the promotions and the nested fields that the values need. An incompatible type is left
    /// unchanged, so that decoding fails with the offending value.
    fn evolve_field(&self, field: &Field, names: &Names) -> Result<Field, Problem> {
        let ty = match (self, &field.ty) {
            (Self::Text(summary), ty) => summary.promote_type(ty),
            (_, Type::Unknown) => self.to_known_type().unwrap_or(Type::Unknown),
            (Self::Typed(input_type), ty) => promote_type(ty, input_type),
            (Self::TypedAndText(input_type, summary), ty) => {
                summary.promote_type(&promote_type(ty, input_type))
            }
            (Self::Struct(columns), Type::Struct(_)) if !columns.0.is_empty() => {
                let path = names.schema().path_of(field.id).unwrap_or_default();
                Type::Struct(columns.evolve_fields(&path, names)?)
            }
            (Self::List(inferred), Type::List(element)) => {
                Type::List(Box::new(inferred.evolve_field(element, names)?))
            }
            (Self::Map(inferred), Type::Map(entry)) => {
                Type::Map(Box::new([entry[0].clone(), inferred[1].evolve_field(&entry[1], names)?]))
            }
            (Self::Struct(members), Type::Map(entry)) => {
                let mut value_type = Self::default();
                for (_, inferred) in &members.0 {
                    value_type.merge(inferred.clone());
                }
                Type::Map(Box::new([entry[0].clone(), value_type.evolve_field(&entry[1], names)?]))
            }
            (_, ty) => ty.clone(),
        };
        Ok(Field { required: field.required, ..Field::optional(field.id, &field.name, ty) })
    }
}

/// Returns `current`, promoted if that lets it represent the values of `input_type`.
fn promote_type(current: &Type, input_type: &Type) -> Type {
    match (current, input_type) {
        (Type::Int, Type::Long) | (Type::Float, Type::Double) => input_type.clone(),
        (_, Type::Decimal { precision, scale }) => widen_decimal(current, (precision - scale).into()),
        _ => current.clone(),
    }
}
