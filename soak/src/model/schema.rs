//! The model's types and fields.

use super::value::Value;

/// A field ID in the model, independent of the ID that Firn assigns.
pub(super) type ModelFieldId = u32;

/// The `id` column, which identifies a row. Steps may reorder this column but never otherwise alter it.
pub(super) const ROW_KEY: ModelFieldId = 1;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FieldType {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// If `fits_nanos`, generated dates are within the range of `timestamp_ns`.
    Date {
        fits_nanos: bool,
    },
    Time,
    Timestamp {
        has_zone: bool,
        nanos: bool,
    },
    String,
    Uuid,
    Fixed(u8),
    Binary,
    Variant,
    Geometry,
    Geography,
    Unknown,
    Struct,
    List,
    Map,
}

impl FieldType {
    pub(super) fn is_nested(self) -> bool {
        matches!(self, Self::Struct | Self::List | Self::Map)
    }

    pub(super) fn is_floating_point(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub(super) fn is_ordered(self) -> bool {
        !self.is_nested() && !matches!(self, Self::Variant | Self::Geometry | Self::Geography | Self::Unknown)
    }

    pub(super) fn needs_v3(self) -> bool {
        matches!(self, Self::Timestamp { nanos: true, .. }) || !(self.is_ordered() || self.is_nested())
    }

    /// Whether the spec allows a type promotion from this type to `target`.
    pub(super) fn can_promote_to(self, target: Self) -> bool {
        match (self, target) {
            (
                Self::Decimal { precision, scale },
                Self::Decimal { precision: new_precision, scale: new_scale },
            ) => new_precision >= precision && new_scale == scale,
            (Self::Int, Self::Long) | (Self::Float, Self::Double) | (Self::Unknown, _) => true,
            (Self::Date { .. }, Self::Date { .. } | Self::Timestamp { has_zone: false, .. }) => true,
            _ => self == target,
        }
    }
}

/// A column, struct field, list element, map key or map value, or the root struct of a schema.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct ModelField {
    pub(super) id: ModelFieldId,
    pub(super) name: String,
    pub(super) field_type: FieldType,
    pub(super) children: Vec<ModelField>,
    pub(super) required: bool,
    pub(super) initial_default: Value,
    pub(super) write_default: Value,
}

/// A field and its ancestors, outermost first. The path of the schema root is empty.
#[derive(Debug, Clone, Default)]
pub(super) struct FieldPath<'a>(pub(super) Vec<&'a ModelField>);

impl<'a> FieldPath<'a> {
    pub(super) fn field(&self) -> &'a ModelField {
        self.0[self.0.len() - 1]
    }

    pub(super) fn parent(&self) -> Option<&'a ModelField> {
        self.0.iter().rev().nth(1).copied()
    }

    pub(super) fn ids(&self) -> Vec<ModelFieldId> {
        self.0.iter().map(|field| field.id).collect()
    }

    /// Whether every ancestor is a struct, so that the field has one value per row.
    pub(super) fn is_outside_collections(&self) -> bool {
        self.0.iter().rev().skip(1).all(|ancestor| ancestor.field_type == FieldType::Struct)
    }

    pub(super) fn is_struct_member(&self) -> bool {
        self.parent().is_none_or(|parent| parent.field_type == FieldType::Struct)
    }

    pub(super) fn is_map_key(&self) -> bool {
        self.parent()
            .is_some_and(|map| map.field_type == FieldType::Map && map.children[0].id == self.field().id)
    }

    pub(super) fn sql(&self) -> String {
        join(self.0.iter().map(|field| quote_identifier(&field.name)), ".")
    }

    pub(super) fn child_sql(&self, name: &str) -> String {
        join(self.0.iter().map(|field| field.name.as_str()).chain([name]).map(quote_identifier), ".")
    }
}

impl ModelField {
    pub(super) fn new(id: ModelFieldId, name: &str, field_type: FieldType) -> Self {
        Self {
            id,
            name: name.into(),
            field_type,
            children: vec![],
            required: false,
            initial_default: Value::Null,
            write_default: Value::Null,
        }
    }

    /// Returns the path of every descendant, in pre-order.
    pub(super) fn paths(&self) -> Vec<FieldPath<'_>> {
        let mut paths = Vec::new();
        for child in &self.children {
            paths.push(FieldPath(vec![child]));
            paths.extend(
                child.paths().into_iter().map(|descendant| FieldPath([vec![child], descendant.0].concat())),
            );
        }
        paths
    }

    pub(super) fn path_to(&self, id: ModelFieldId) -> Option<FieldPath<'_>> {
        self.paths().into_iter().find(|path| path.field().id == id)
    }

    pub(super) fn find(&self, id: ModelFieldId) -> Option<&ModelField> {
        if self.id == id { Some(self) } else { self.children.iter().find_map(|child| child.find(id)) }
    }

    pub(super) fn descendant_mut(&mut self, ids: &[ModelFieldId]) -> &mut ModelField {
        ids.iter().fold(self, |parent, id| parent.children.iter_mut().find(|child| child.id == *id).unwrap())
    }

    /// Returns the children of the parent of the field at the path `ids`, and the field's index among them.
    pub(super) fn siblings_mut(&mut self, ids: &[ModelFieldId]) -> (&mut Vec<ModelField>, usize) {
        let (id, ancestor_ids) = ids.split_last().unwrap();
        let siblings = &mut self.descendant_mut(ancestor_ids).children;
        let index = siblings.iter().position(|field| field.id == *id).unwrap();
        (siblings, index)
    }

    /// Whether the field has at least one Parquet column.
    pub(super) fn is_storable(&self) -> bool {
        match self.field_type {
            FieldType::Unknown => false,
            FieldType::Struct | FieldType::List => self.children.iter().any(Self::is_storable),
            FieldType::Map => self.children.iter().filter(|child| child.is_storable()).count() == 2,
            _ => true,
        }
    }

    pub(super) fn has_default(&self) -> bool {
        self.initial_default != Value::Null || self.write_default != Value::Null
    }

    /// The type, `NOT NULL` and `DEFAULT` clauses, as in `CREATE TABLE` and `ADD COLUMN`.
    pub(super) fn definition_sql(&self) -> String {
        let constraint = if self.required { " NOT NULL" } else { "" };
        let default = self.has_default().then(|| format!(" DEFAULT {}", self.initial_default.sql(self)));
        format!("{}{constraint}{}", self.type_sql(), default.unwrap_or_default())
    }

    pub(super) fn type_sql(&self) -> String {
        let members = |to_sql: fn(&ModelField) -> String| join(self.children.iter().map(to_sql), ", ");
        match self.field_type {
            FieldType::Struct => {
                format!(
                    "STRUCT<{}>",
                    members(|field| format!("{}: {}", quote_identifier(&field.name), field.definition_sql()))
                )
            }
            FieldType::List => format!("ARRAY<{}>", members(ModelField::type_sql)),
            FieldType::Map => format!("MAP<{}>", members(ModelField::type_sql)),
            FieldType::Decimal { precision, scale } => format!("DECIMAL({precision}, {scale})"),
            FieldType::Timestamp { has_zone, nanos } => {
                format!("TIMESTAMP{}{}", if has_zone { "TZ" } else { "" }, if nanos { "_NS" } else { "" })
            }
            FieldType::Date { .. } => "DATE".into(),
            FieldType::Long => "BIGINT".into(),
            other => format!("{other:?}").to_uppercase(),
        }
    }
}

pub(super) fn is_same_name(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

pub(super) fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}
