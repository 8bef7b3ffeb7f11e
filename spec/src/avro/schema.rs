//! Avro schemas, reduced to what decoding needs.

use std::fmt::Write;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value as Json;

use crate::FieldId;

#[derive(Debug, Clone)]
pub(crate) enum AvroSchema {
    Null,
    Boolean,
    /// An int, or an enum, which has the same encoding.
    Int,
    Long,
    Float,
    Double,
    /// Bytes, or a string, which has the same encoding.
    Bytes,
    Fixed(usize),
    Record(Arc<[AvroField]>),
    Array(Arc<AvroSchema>),
    Map(Arc<AvroSchema>),
    Union(Arc<[AvroSchema]>),
}

#[derive(Debug, Clone)]
pub(crate) struct AvroField {
    pub(crate) id: Option<FieldId>,
    pub(crate) name: String,
    pub(crate) ty: AvroSchema,
}

impl AvroSchema {
    /// Parses a JSON schema. `id_for_name` supplies the ID of a field that has no `field-id`.
    pub(super) fn parse(json: &[u8], id_for_name: fn(&str) -> Option<FieldId>) -> Option<Self> {
        SchemaParser { named_types: HashMap::default(), id_for_name }
            .parse(&serde_json::from_slice(json).ok()?)
    }

    fn has_nonzero_size(&self) -> bool {
        match self {
            Self::Null | Self::Fixed(0) => false,
            Self::Record(fields) => fields.iter().any(|field| field.ty.has_nonzero_size()),
            _ => true,
        }
    }
}

struct SchemaParser<'a> {
    named_types: HashMap<&'a str, AvroSchema>,
    id_for_name: fn(&str) -> Option<FieldId>,
}

impl<'a> SchemaParser<'a> {
    fn parse(&mut self, json: &'a Json) -> Option<AvroSchema> {
        let object = match json {
            Json::String(name) => return self.resolve_name(name),
            Json::Array(branches) => {
                return branches
                    .iter()
                    .map(|branch| self.parse(branch))
                    .collect::<Option<_>>()
                    .map(AvroSchema::Union);
            }
            _ => json.as_object()?,
        };
        let type_name = object.get("type")?;
        let ty = match type_name.as_str() {
            Some("record") => AvroSchema::Record(
                object
                    .get("fields")?
                    .as_array()?
                    .iter()
                    .map(|field| self.parse_field(field))
                    .collect::<Option<_>>()?,
            ),
            // Reject zero-size items: the input length would not bound the time to skip such an array.
            Some("array") => AvroSchema::Array(
                self.parse(object.get("items")?).filter(AvroSchema::has_nonzero_size)?.into(),
            ),
            Some("map") => AvroSchema::Map(self.parse(object.get("values")?)?.into()),
            Some("fixed") => AvroSchema::Fixed(object.get("size")?.as_u64()?.try_into().ok()?),
            Some("enum") => AvroSchema::Int,
            _ => return self.parse(type_name),
        };
        // Only leaves may be referred to by name. Manifests need no more, and records that refer to each other
        // could make skipping one value take exponential time.
        if let (Some(name), AvroSchema::Fixed(_) | AvroSchema::Int) =
            (object.get("name").and_then(Json::as_str), &ty)
        {
            self.named_types.insert(name.rsplit('.').next()?, ty.clone());
        }
        Some(ty)
    }

    fn parse_field(&mut self, json: &'a Json) -> Option<AvroField> {
        let name = json.get("name")?.as_str()?;
        let id = json
            .get("field-id")
            .and_then(|id| id.as_i64()?.try_into().ok())
            .or_else(|| (self.id_for_name)(name));
        Some(AvroField { id, name: name.into(), ty: self.parse(json.get("type")?)? })
    }

    fn resolve_name(&self, name: &str) -> Option<AvroSchema> {
        Some(match name {
            "null" => AvroSchema::Null,
            "boolean" => AvroSchema::Boolean,
            "int" => AvroSchema::Int,
            "long" => AvroSchema::Long,
            "float" => AvroSchema::Float,
            "double" => AvroSchema::Double,
            "bytes" | "string" => AvroSchema::Bytes,
            _ => self.named_types.get(name.rsplit('.').next()?)?.clone(),
        })
    }
}

/// Escapes `name` to a valid Avro name, like Java's `AvroSchemaUtil.sanitize`, but keeps only ASCII characters.
pub(crate) fn sanitize_name(name: &str) -> String {
    let mut sanitized = String::from(if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" });
    for unit in name.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() || byte == b'_' => sanitized.push(byte.into()),
            _ => drop(write!(sanitized, "_x{unit:X}")),
        }
    }
    sanitized
}
