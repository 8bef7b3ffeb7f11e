//! The schema that determines which paths of a variant are shredded into typed columns.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::variant::ScalarBuilder;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use firn_spec::arrow::value_field;
use firn_spec::{PathStep, Type, VariantPath};

/// The maximum number of steps in a shredded path.
pub(super) const MAX_PATH_DEPTH: usize = 8;

/// The type of one `typed_value`. Values that do not match it are stored in the sibling `value`.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum ShreddingSchema {
    /// There is no `typed_value`.
    #[default]
    Encoded,
    /// Values of this type go to `typed_value`.
    Scalar(Type),
    /// These fields of an object are shredded, each by its own schema.
    Object(BTreeMap<String, ShreddingSchema>),
    /// The elements of an array are shredded by this schema.
    Array(Box<ShreddingSchema>),
}

impl ShreddingSchema {
    /// Parses `none`, or a comma-separated list of paths with types. An array index stands for every element.
    pub fn parse(text: &str) -> Option<Self> {
        let mut root = Self::Encoded;
        if text.trim().eq_ignore_ascii_case("none") {
            return Some(root);
        }
        let mut entry = String::new();
        for segment in text.split(',') {
            // A key or a decimal type may contain a comma, so an entry ends at the first comma at which it parses.
            entry.push_str(segment);
            match parse_entry(entry.trim()) {
                Some((path, ty)) if path.0.len() <= MAX_PATH_DEPTH => {
                    root.insert(&path.0, ty)?;
                    entry.clear();
                }
                _ => entry.push(','),
            }
        }
        entry.is_empty().then_some(root)
    }

    fn insert(&mut self, steps: &[PathStep], ty: Type) -> Option<()> {
        match (&mut *self, steps.first()) {
            (Self::Encoded, None) => {
                *self = Self::Scalar(ty);
                return Some(());
            }
            (Self::Encoded, Some(PathStep::Key(_))) => *self = Self::Object(BTreeMap::new()),
            (Self::Encoded, Some(PathStep::Index(_))) => *self = Self::Array(Box::default()),
            (Self::Object(fields), Some(PathStep::Key(key))) => {
                return fields.entry(key.clone()).or_default().insert(&steps[1..], ty);
            }
            (Self::Array(element), Some(PathStep::Index(_))) => return element.insert(&steps[1..], ty),
            _ => return None,
        }
        self.insert(steps, ty)
    }

    /// The fields of a variant column that is shredded with this schema.
    pub fn root_fields(&self) -> Fields {
        let metadata = Arc::new(Field::new("metadata", DataType::BinaryView, false));
        [metadata].into_iter().chain(self.fields().iter().cloned()).collect()
    }

    /// `value` and, if there is one, `typed_value`.
    pub(super) fn fields(&self) -> Fields {
        let typed = match self {
            Self::Encoded => None,
            Self::Scalar(ty) => Some(value_field("typed_value", ty)),
            Self::Object(fields) => {
                Some(Field::new("typed_value", DataType::Struct(build_object_fields(fields)), true))
            }
            Self::Array(element) => {
                Some(Field::new("typed_value", DataType::List(element.group_field("element")), true))
            }
        };
        [Field::new("value", DataType::BinaryView, true)].into_iter().chain(typed).collect()
    }

    pub(super) fn group_field(&self, name: &str) -> FieldRef {
        Arc::new(Field::new(name, DataType::Struct(self.fields()), false))
    }
}

pub(super) fn build_object_fields(fields: &BTreeMap<String, ShreddingSchema>) -> Fields {
    fields.iter().map(|(key, schema)| schema.group_field(key)).collect()
}

fn parse_entry(entry: &str) -> Option<(VariantPath, Type)> {
    entry.rmatch_indices(' ').find_map(|(space, _)| {
        let name = entry[space..].trim().to_ascii_lowercase();
        let ty = if name == "bigint" { Type::Long } else { name.parse().ok()? };
        let path = entry[..space].trim();
        // Outside brackets, a space or a comma means that an earlier entry is malformed.
        let is_single_path = path.contains('[') || !path.contains([' ', ',']);
        if !is_single_path || ScalarBuilder::new(&ty, 0).is_err() {
            return None;
        }
        Some((path.parse().ok()?, ty))
    })
}
