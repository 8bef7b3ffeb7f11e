//! Types and fields in JSON (the spec's Appendix C).

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::ser::{Error as _, SerializeMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use crate::{ExtraFields, Field, FieldId, Type, Value};

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let kind = match self {
            Self::Struct(_) => "struct",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            _ => return serializer.collect_str(self),
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("type", kind)?;
        match self {
            Self::List(element) => {
                map.serialize_entry("element-id", &element.id)?;
                map.serialize_entry("element", &element.ty)?;
                map.serialize_entry("element-required", &element.required)?;
            }
            Self::Map(pair) => {
                let [key, value] = &**pair;
                map.serialize_entry("key-id", &key.id)?;
                map.serialize_entry("key", &key.ty)?;
                map.serialize_entry("value-id", &value.id)?;
                map.serialize_entry("value", &value.ty)?;
                map.serialize_entry("value-required", &value.required)?;
            }
            _ => map.serialize_entry("fields", self.children())?,
        }
        map.end()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct NestedJson {
    #[serde(rename = "type")]
    kind: String,
    fields: Option<Vec<Field>>,
    element_id: Option<FieldId>,
    element: Option<Type>,
    #[serde(default)]
    element_required: bool,
    key_id: Option<FieldId>,
    key: Option<Type>,
    value_id: Option<FieldId>,
    value: Option<Type>,
    #[serde(default)]
    value_required: bool,
}

impl NestedJson {
    fn into_type(self) -> Option<Type> {
        let member = |id, name, ty, required| Field { required, ..Field::optional(id, name, ty) };
        Some(match self.kind.as_str() {
            "struct" => Type::Struct(self.fields?),
            "list" => Type::List(Box::new(member(
                self.element_id?,
                "element",
                self.element?,
                self.element_required,
            ))),
            "map" => Type::Map(Box::new([
                member(self.key_id?, "key", self.key?, true),
                member(self.value_id?, "value", self.value?, self.value_required),
            ])),
            _ => return None,
        })
    }
}

struct TypeVisitor;

impl<'de> Visitor<'de> for TypeVisitor {
    type Value = Type;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a type's name, or a struct, list or map")
    }

    fn visit_str<E: serde::de::Error>(self, name: &str) -> Result<Type, E> {
        name.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Type, A::Error> {
        let nested = NestedJson::deserialize(MapAccessDeserializer::new(map))?;
        nested
            .into_type()
            .ok_or_else(|| A::Error::custom("a nested type is not a complete struct, list or map"))
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TypeVisitor)
    }
}

impl Serialize for Field {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("required", &self.required)?;
        map.serialize_entry("type", &self.ty)?;
        if let Some(doc) = &self.doc {
            map.serialize_entry("doc", doc)?;
        }
        for (key, default) in
            [("initial-default", &self.initial_default), ("write-default", &self.write_default)]
        {
            if let Some(value) = default {
                map.serialize_entry(key, &value.to_json(&self.ty).map_err(S::Error::custom)?)?;
            }
        }
        for (key, value) in &self.extra_fields {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct FieldJson {
    id: FieldId,
    name: String,
    required: bool,
    #[serde(rename = "type")]
    ty: Type,
    doc: Option<String>,
    initial_default: Option<Json>,
    write_default: Option<Json>,
    #[serde(flatten)]
    extra_fields: ExtraFields,
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let FieldJson { id, name, required, ty, doc, initial_default, write_default, extra_fields } =
            FieldJson::deserialize(deserializer)?;
        let default = |json: Option<Json>| match json {
            None => Ok(None),
            Some(json) => Value::from_json(&json, &ty)
                .map_err(|error| D::Error::custom(format_args!("the default of field {name:?}: {error}"))),
        };
        let initial_default = default(initial_default)?;
        let write_default = default(write_default)?;
        Ok(Self { id, name, ty, required, doc, initial_default, write_default, extra_fields })
    }
}
