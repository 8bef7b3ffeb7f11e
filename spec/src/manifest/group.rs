//! Grouping of files that can be written to the same manifest.

use crate::{DataContentType, DataFile, ManifestContent, Type, Value, uuid_sign_bits};

/// The properties that all files of a manifest share. Files with equal groups can use one [`crate::ManifestWriter`].
#[derive(Debug, Clone, PartialEq)]
pub struct ManifestGroup {
    pub(super) spec_id: i32,
    pub(super) content: ManifestContent,
    /// The class of each partition value that has one, with the index of its partition field.
    classes: Vec<(usize, ValueClass)>,
}

/// A class of partition values that cannot share a manifest with other values of the same field.
#[derive(Debug, Clone, PartialEq)]
enum ValueClass {
    /// Erased values. Their Avro type is `null`, which cannot encode another value.
    Erased,
    /// UUIDs with these [`uuid_sign_bits`], so that the manifest's summary is a valid range for Java too.
    Uuid([bool; 2]),
}

impl ManifestGroup {
    pub(super) fn new(spec_id: i32, content: ManifestContent) -> Self {
        Self { spec_id, content, classes: Vec::new() }
    }

    /// The group of `file`. `partition_types` are the [`crate::TableMetadata::partition_types`] of its spec.
    pub fn from_file(file: &DataFile, partition_types: &[Type]) -> Self {
        let content = match file.content {
            DataContentType::Data => ManifestContent::Data,
            DataContentType::PositionDeletes | DataContentType::EqualityDeletes => ManifestContent::Deletes,
        };
        let mut group = Self::new(file.spec_id, content);
        for (index, (value, ty)) in file.partition.iter().zip(partition_types).enumerate() {
            if let Some(class) = value.as_ref().and_then(|value| classify_value(value, ty)) {
                group.classes.push((index, class));
            }
        }
        group
    }

    pub(super) fn is_erased(&self, field_index: usize) -> bool {
        self.classes.contains(&(field_index, ValueClass::Erased))
    }
}

fn classify_value(value: &Value, ty: &Type) -> Option<ValueClass> {
    match (value, ty) {
        (Value::Erased, _) => Some(ValueClass::Erased),
        (Value::Bytes(bytes), Type::Uuid) => uuid_sign_bits(bytes).map(ValueClass::Uuid),
        _ => None,
    }
}
