//! Partition specs.

use foldhash::HashSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::{Error, ExtraFields, FieldId, Result, Schema, Transform, Type, Value};

/// The ID of a table's first partition field.
pub const FIRST_PARTITION_FIELD_ID: FieldId = 1000;

/// A file's partition: one value, or null, for each field of its spec.
pub type Partition = Vec<Option<Value>>;

/// Whether two files of one spec may be in the same partition. A [`Value::Erased`] matches any value, and null.
pub fn partitions_may_match(left: &[Option<Value>], right: &[Option<Value>]) -> bool {
    left.iter().zip(right).all(|pair| match pair {
        (Some(Value::Erased), _) | (_, Some(Value::Erased)) => true,
        (left, right) => left == right,
    })
}

/// One version of a table's partitioning.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionSpec {
    /// The spec's ID, unique within the table.
    #[serde(default)]
    pub spec_id: i32,
    /// The partition fields.
    pub fields: Vec<PartitionField>,
    /// Unrecognized JSON fields.
    #[serde(flatten)]
    pub extra_fields: ExtraFields,
}

/// A transform of a source column that produces one partition value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionField {
    /// The field's name, which is independent of the source column's.
    pub name: String,
    /// The transform.
    pub transform: Transform,
    /// The source column's ID; -1 for a multi-argument transform, whose `source-ids` remain in `extra_fields`.
    #[serde(default = "absent_id", skip_serializing_if = "is_absent")]
    pub source_id: FieldId,
    /// The partition field ID, which manifests use.
    #[serde(default = "absent_id")]
    pub field_id: FieldId,
    /// Unrecognized JSON fields.
    #[serde(flatten)]
    pub extra_fields: ExtraFields,
}

pub(crate) fn absent_id() -> FieldId {
    -1
}

pub(crate) fn is_absent(id: &FieldId) -> bool {
    *id == absent_id()
}

const SOURCE_IDS: &str = "source-ids";

/// The columns that a partition or sort field derives from.
pub(crate) fn resolve_source_ids(source_id: FieldId, extra_fields: &ExtraFields) -> Vec<FieldId> {
    match extra_fields.get(SOURCE_IDS) {
        Some(ids) if is_absent(&source_id) => Vec::deserialize(ids).unwrap_or_default(),
        _ => vec![source_id],
    }
}

/// Converts a single-element `source-ids` to `source-id`. Returns `None` if the field has no source.
pub(crate) fn normalize_source_id(source_id: &mut FieldId, extra_fields: &mut ExtraFields) -> Option<()> {
    match resolve_source_ids(*source_id, extra_fields)[..] {
        [] | [-1] => return None,
        [single_id] if is_absent(source_id) => {
            *source_id = single_id;
            extra_fields.remove(SOURCE_IDS);
        }
        _ => {}
    }
    Some(())
}

impl PartitionField {
    /// The IDs of the source columns. Only an unknown transform can have more than one.
    pub fn source_ids(&self) -> Vec<FieldId> {
        resolve_source_ids(self.source_id, &self.extra_fields)
    }

    /// A partition field.
    pub fn new(source_id: FieldId, field_id: FieldId, name: impl Into<String>, transform: Transform) -> Self {
        Self { name: name.into(), transform, source_id, field_id, extra_fields: ExtraFields::new() }
    }
}

impl PartitionSpec {
    /// A spec with ID 0.
    pub fn new(fields: Vec<PartitionField>) -> Self {
        Self { fields, ..Self::default() }
    }

    /// Whether all rows fall in one partition: there are no fields, or only void ones.
    pub fn is_unpartitioned(&self) -> bool {
        self.fields.iter().all(|field| field.transform == Transform::Void)
    }

    /// Whether `fields` equal this spec's fields, ignoring partition field IDs as the Iceberg spec does.
    pub fn is_equivalent(&self, fields: &[PartitionField]) -> bool {
        let is_same = |(a, b): (&PartitionField, &PartitionField)| {
            a.name == b.name && a.transform == b.transform && a.source_ids() == b.source_ids()
        };
        self.fields.len() == fields.len() && self.fields.iter().zip(fields).all(is_same)
    }

    /// Checks that rows of `schema` can be written with this spec.
    ///
    /// # Errors
    /// If a source is missing, repeated or of the wrong type, or a name or ID is used twice.
    pub fn validate(&self, schema: &Schema) -> Result<()> {
        let mut names = HashSet::default();
        let mut ids = HashSet::default();
        for field in &self.fields {
            if field.name.is_empty() || !names.insert(&field.name) || !ids.insert(field.field_id) {
                return Err(Error::Invalid(format!(
                    "partition field {:?} needs a unique name and a unique ID",
                    field.name
                )));
            }
            for source_id in field.source_ids() {
                check_source("partition", &field.transform, source_id, schema)?;
            }
        }
        Ok(())
    }

    /// The directory for a partition, such as `day=2024-01-31/region=eu%2Fwest`. `types` are the fields' result
    /// types. Long values are shortened, since file systems limit a name; nothing reads values from the path.
    pub fn directory(&self, partition: &[Option<Value>], types: &[Type]) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        const MAX_SEGMENT_LENGTH: usize = 100;
        let escape = |text: &str| {
            let mut escaped = String::new();
            for character in text.chars() {
                if escaped.len() >= MAX_SEGMENT_LENGTH {
                    break;
                }
                escaped.extend(utf8_percent_encode(character.encode_utf8(&mut [0; 4]), ESCAPED));
            }
            escaped
        };
        let segments = self.fields.iter().zip(partition).zip(types).map(|((field, value), ty)| {
            let text = value
                .as_ref()
                .map_or_else(|| "null".into(), |value| field.transform.result_to_text(value, ty));
            format!("{}={}", escape(&field.name), escape(&text))
        });
        segments.collect::<Vec<_>>().join("/")
    }
}

/// Checks that a partition or sort transform applies to its source column.
pub(crate) fn check_source(
    verb: &str,
    transform: &Transform,
    source_id: FieldId,
    schema: &Schema,
) -> Result<()> {
    let reason = match (transform, schema.field(source_id)) {
        (Transform::Void, _) | (Transform::Unknown(_), Some(_)) => return Ok(()),
        (_, None) => "the schema does not have it".into(),
        (_, Some(_)) if schema.is_repeated(source_id) => "it is nested in a list or a map".into(),
        (_, Some(source)) if transform.result_type(&source.ty).is_none() => {
            format!("that transform does not apply to a {}", source.ty)
        }
        _ => return Ok(()),
    };
    let column =
        schema.path_of(source_id).map_or_else(|| format!("field {source_id}"), |path| path.to_string());
    Err(Error::Invalid(format!("cannot {verb} by {transform} of {column}: {reason}")))
}
