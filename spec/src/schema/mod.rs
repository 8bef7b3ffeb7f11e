//! Schemas, and finding their fields.

mod alias;
mod columns;
mod metadata_column;
mod name_index;
mod name_mapping;
mod path;
mod validate;

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};

pub use self::alias::Alias;
use self::columns::Columns;
pub(crate) use self::metadata_column::DELETE_FILE_PATH_ID;
pub use self::metadata_column::{MetadataColumn, position_delete_schema};
use self::name_index::NameIndex;
pub use self::name_index::{closest_name, find_by_name, fold_name};
pub use self::name_mapping::{MappedField, NameMapping};
pub use self::path::ColumnPath;
pub use self::validate::{MAX_FIELD_ID, MAX_NESTING};
use crate::{ExtraFields, Field, FieldId, Type};

/// One version of a table's columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Schema {
    #[serde(rename = "type")]
    kind: StructTag,
    #[serde(default)]
    schema_id: i32,
    #[serde(default, deserialize_with = "crate::null_as_default", skip_serializing_if = "Vec::is_empty")]
    identifier_field_ids: Vec<FieldId>,
    fields: Columns,
    #[serde(flatten)]
    extra_fields: ExtraFields,
    #[serde(skip)]
    positions: OnceLock<HashMap<FieldId, FieldPosition>>,
    /// The name index of the top-level columns (key `None`) and of each wide struct (key: its field ID).
    #[serde(skip)]
    name_indexes: OnceLock<HashMap<Option<FieldId>, NameIndex>>,
}

/// Up to this number of fields, a linear search is as fast as an index.
const MAX_UNINDEXED_FIELDS: usize = 16;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum StructTag {
    #[serde(rename = "struct")]
    Struct,
}

#[derive(Debug, Clone, Copy)]
struct FieldPosition {
    parent: Option<FieldId>,
    position: usize,
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.schema_id == other.schema_id && self.has_same_columns(other)
    }
}

impl Schema {
    /// A schema with ID 0 and no identifier fields. [`Schema::validate`] checks it.
    pub fn new(fields: Vec<Field>) -> Self {
        Self {
            kind: StructTag::Struct,
            schema_id: 0,
            identifier_field_ids: Vec::new(),
            fields: fields.into(),
            extra_fields: ExtraFields::new(),
            positions: OnceLock::new(),
            name_indexes: OnceLock::new(),
        }
    }

    pub(crate) fn with_shared_columns(self, columns: Vec<Arc<Field>>) -> Self {
        Self { fields: Columns::Shared(columns, OnceLock::new()), ..self.with_fields(Vec::new()) }
    }

    /// Sets the schema ID.
    #[must_use]
    pub fn with_id(self, schema_id: i32) -> Self {
        Self { schema_id, ..self }
    }

    /// Sets the identifier field IDs.
    #[must_use]
    pub fn with_identifier_fields(self, identifier_field_ids: Vec<FieldId>) -> Self {
        Self { identifier_field_ids, ..self }
    }

    /// Returns a copy with `fields` as its columns.
    #[must_use]
    pub fn with_fields(&self, fields: Vec<Field>) -> Self {
        Self {
            schema_id: self.schema_id,
            identifier_field_ids: self.identifier_field_ids.clone(),
            extra_fields: self.extra_fields.clone(),
            ..Self::new(fields)
        }
    }

    /// The schema ID, unique within the table.
    pub fn id(&self) -> i32 {
        self.schema_id
    }

    /// The top-level columns.
    pub fn fields(&self) -> &[Field] {
        self.fields.as_slice()
    }

    /// Iterates over [`Schema::fields`] without copying shared columns. Schemas from one metadata file return the
    /// same reference for an identical column, so a pointer comparison detects unchanged columns.
    pub fn columns(&self) -> impl DoubleEndedIterator<Item = &Field> + ExactSizeIterator + Clone {
        self.fields.iter()
    }

    /// The fields that together identify a row.
    pub fn identifier_field_ids(&self) -> &[FieldId] {
        &self.identifier_field_ids
    }

    /// Whether the schemas are equal apart from their IDs.
    pub fn has_same_columns(&self, other: &Self) -> bool {
        let left = &self.identifier_field_ids;
        let right = &other.identifier_field_ids;
        self.fields == other.fields && left.len() == right.len() && left.iter().all(|id| right.contains(id))
    }

    /// Every field at any depth, in pre-order.
    pub fn walk(&self) -> impl Iterator<Item = &Field> {
        crate::types::walk(self.columns())
    }

    /// The highest field ID at any depth, or 0.
    pub fn highest_field_id(&self) -> FieldId {
        self.walk().map(|field| field.id).max().unwrap_or(0)
    }

    /// The field with this ID, at any depth.
    pub fn field(&self, id: FieldId) -> Option<&Field> {
        let location = self.positions().get(&id)?;
        match location.parent {
            None => Some(self.fields.get(location.position)),
            Some(parent) => self.field(parent)?.ty.children().get(location.position),
        }
    }

    /// The 0-based index of the field among its siblings.
    pub fn position(&self, id: FieldId) -> Option<usize> {
        self.positions().get(&id).map(|location| location.position)
    }

    /// Finds the child of `parent`, or the top-level column, that matches `name` exactly or else case-insensitively.
    ///
    /// # Errors
    /// The matching names, if several match case-insensitively and none exactly.
    pub fn find_child<'a>(
        &'a self,
        parent: Option<&'a Field>,
        name: &str,
    ) -> Result<Option<&'a Field>, Vec<String>> {
        let children = parent.map(|parent| parent.ty.children());
        let child_at =
            |position| children.map_or_else(|| self.fields.get(position), |children| &children[position]);
        match (children, self.name_indexes().get(&parent.map(|parent| parent.id))) {
            // In a corrupt schema, two structs may have the same ID.
            (_, Some(index)) if children.is_none_or(|children| children.len() == index.len()) => {
                Ok(index.find(name, |position| &child_at(position).name)?.map(child_at))
            }
            _ => find_by_name(children.unwrap_or_default(), name, |field| &field.name),
        }
    }

    /// The struct, list or map that directly contains the field.
    pub fn parent(&self, id: FieldId) -> Option<&Field> {
        self.field(self.positions().get(&id)?.parent?)
    }

    /// The ancestors of the field, nearest first.
    pub fn ancestors(&self, id: FieldId) -> impl Iterator<Item = &Field> {
        std::iter::successors(self.parent(id), |field| self.parent(field.id))
    }

    /// Whether the field is nested in a list or a map.
    pub fn is_repeated(&self, id: FieldId) -> bool {
        self.ancestors(id).any(|ancestor| !matches!(ancestor.ty, Type::Struct(_)))
    }

    /// The full name of the field with this ID.
    pub fn path_of(&self, id: FieldId) -> Option<ColumnPath> {
        let mut parts = vec![self.field(id)?.name.clone()];
        parts.extend(self.ancestors(id).map(|field| field.name.clone()));
        Some(parts.into_iter().rev().collect())
    }

    /// Projects the schema to the fields in `ids`, with their descendants and ancestors, in schema order. A map
    /// always keeps its key.
    #[must_use]
    pub fn select(&self, ids: &[FieldId]) -> Self {
        fn project_field(field: &Field, ids: &foldhash::HashSet<FieldId>) -> Option<Field> {
            if ids.contains(&field.id) {
                return Some(field.clone());
            }
            let ty = match &field.ty {
                Type::Struct(children) => {
                    let projected: Vec<_> =
                        children.iter().filter_map(|child| project_field(child, ids)).collect();
                    if projected.is_empty() {
                        return None;
                    }
                    Type::Struct(projected)
                }
                Type::List(element) => Type::List(Box::new(project_field(element, ids)?)),
                Type::Map(pair) => {
                    let value = project_field(&pair[1], ids)
                        .or_else(|| project_field(&pair[0], ids).map(|_| pair[1].clone()))?;
                    Type::Map(Box::new([pair[0].clone(), value]))
                }
                _ => return None,
            };
            Some(Field { ty, ..field.clone() })
        }
        let ids = ids.iter().copied().collect();
        Self::new(self.columns().filter_map(|field| project_field(field, &ids)).collect())
            .with_id(self.schema_id)
    }

    fn name_indexes(&self) -> &HashMap<Option<FieldId>, NameIndex> {
        fn index<'a>(fields: impl Iterator<Item = &'a Field>) -> NameIndex {
            NameIndex::new(fields.map(|field| field.name.as_str()))
        }
        self.name_indexes.get_or_init(|| {
            let wide = self.walk().filter(|field| field.ty.children().len() > MAX_UNINDEXED_FIELDS);
            let nested = wide.map(|field| (Some(field.id), index(field.ty.children().iter())));
            nested.chain([(None, index(self.columns()))]).collect()
        })
    }

    fn positions(&self) -> &HashMap<FieldId, FieldPosition> {
        fn index<'a>(
            fields: impl Iterator<Item = &'a Field>,
            parent: Option<FieldId>,
            positions: &mut HashMap<FieldId, FieldPosition>,
        ) {
            for (position, field) in fields.enumerate() {
                // Keep the first occurrence of an ID, so that a corrupt schema cannot make a field its own ancestor.
                positions.entry(field.id).or_insert(FieldPosition { parent, position });
                index(field.ty.children().iter(), Some(field.id), positions);
            }
        }
        self.positions.get_or_init(|| {
            let mut positions = HashMap::with_capacity(self.fields.len());
            index(self.columns(), None, &mut positions);
            positions
        })
    }
}
