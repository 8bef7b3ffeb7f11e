//! JSON single-value serialization (Appendix D of the spec), which defaults use.

use serde_json::{Value as Json, json};

use super::display::NESTED_PLACEHOLDER;
use super::temporal::is_valid_time;
use crate::{Error, Field, Result, Type, Value};

impl Value {
    /// Decodes the JSON single-value serialization of `ty`. `None` is null.
    ///
    /// # Errors
    /// If the JSON is not a value of that type.
    pub fn from_json(json: &Json, ty: &Type) -> Result<Option<Self>> {
        let mismatch =
            || Error::invalid_value(json, ty, "it is not a JSON single-value serialization of the type");
        let decode_items = |items: Option<&Json>, field: &Field| -> Result<Vec<_>> {
            let items = items.and_then(Json::as_array).ok_or_else(mismatch)?;
            items.iter().map(|item| Self::from_json(item, &field.ty)).collect()
        };
        Ok(Some(match (json, ty) {
            (Json::Null, _) => return Ok(None),
            (Json::Object(members), Type::Struct(fields)) => Self::Struct(
                fields
                    .iter()
                    .filter_map(|field| Some((field, members.get(&field.id.to_string())?)))
                    .map(|(field, member)| Ok((field.id, Self::from_json(member, &field.ty)?)))
                    .collect::<Result<_>>()?,
            ),
            (_, Type::List(element)) => Self::List(decode_items(Some(json), element)?),
            (_, Type::Map(key_value)) => {
                let keys = decode_items(json.get("keys"), &key_value[0])?;
                let values = decode_items(json.get("values"), &key_value[1])?;
                let keys: Option<Vec<_>> = keys.into_iter().collect();
                let keys = keys.filter(|keys| keys.len() == values.len()).ok_or_else(mismatch)?;
                Self::Map(keys.into_iter().zip(values).collect())
            }
            (Json::String(text), _) => Self::parse(text, ty)?,
            // Some writers store a date or time as the count of its units.
            (Json::Number(count), Type::Date) => Self::parse(&count.to_string(), &Type::Int)?,
            (Json::Number(count), _) if *ty == Type::Time || ty.ticks_per_second().is_some() => Self::Long(
                count.as_i64().filter(|count| is_valid_time_or_timestamp(*count, ty)).ok_or_else(mismatch)?,
            ),
            (Json::Number(_) | Json::Bool(_), _) => Self::parse(&json.to_string(), ty)?,
            _ => return Err(mismatch()),
        }))
    }

    /// Encodes the value in the JSON single-value serialization of `ty`.
    ///
    /// # Errors
    /// If the value is not of that type, or is NaN or infinite, which JSON has no numbers for.
    pub fn to_json(&self, ty: &Type) -> Result<Json> {
        let encode_nullable = |value: &Option<Self>, field: &Field| {
            value.as_ref().map_or(Ok(Json::Null), |v| v.to_json(&field.ty))
        };
        let mismatch = |text: &str| Error::invalid_value(text, ty, "the value has a different type");
        Ok(match (self, ty) {
            (Self::Boolean(v), Type::Boolean) => json!(v),
            (Self::Int(v), Type::Int) => json!(v),
            (Self::Long(v), Type::Long) => json!(v),
            (Self::Float(_), Type::Float) | (Self::Double(_), Type::Double) => {
                serde_json::from_str(&self.to_text(ty)).map_err(|_| {
                    Error::invalid_value(self.to_text(ty), ty, "table metadata can store only finite numbers")
                })?
            }
            (Self::Int(_), Type::Date)
            | (Self::Decimal(_), Type::Decimal { .. })
            | (Self::String(_), Type::String)
            | (Self::Bytes(_), Type::Uuid | Type::Fixed(_) | Type::Binary) => json!(self.to_text(ty)),
            (Self::Long(count), _) if is_valid_time_or_timestamp(*count, ty) => json!(self.to_text(ty)),
            (Self::Struct(members), Type::Struct(fields)) => Json::Object(
                members
                    .iter()
                    .filter_map(|(id, member)| Some((fields.iter().find(|field| field.id == *id)?, member)))
                    .map(|(field, member)| Ok((field.id.to_string(), encode_nullable(member, field)?)))
                    .collect::<Result<_>>()?,
            ),
            (Self::List(items), Type::List(element)) => {
                items.iter().map(|item| encode_nullable(item, element)).collect::<Result<_>>()?
            }
            (Self::Map(entries), Type::Map(key_value)) => json!({
                "keys": entries.iter().map(|(key, _)| key.to_json(&key_value[0].ty)).collect::<Result<Json>>()?,
                "values": entries.iter().map(|(_, value)| encode_nullable(value, &key_value[1])).collect::<Result<Json>>()?,
            }),
            (Self::Struct(_) | Self::List(_) | Self::Map(_), _) => return Err(mismatch(NESTED_PLACEHOLDER)),
            _ => return Err(mismatch(&self.to_text(&Type::Unknown))),
        })
    }

    /// Parses a nested default that a user supplied. It is stricter than [`Value::from_json`], which must accept
    /// what other writers put in table metadata.
    pub(super) fn parse_nested_default(text: &str, ty: &Type) -> Result<Option<Self>> {
        let json = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        let value = Self::from_json(&json, ty)?;
        match find_violation(&json, ty) {
            Some(reason) => Err(Error::invalid_value(json, ty, reason)),
            None => Ok(value),
        }
    }
}

fn is_valid_time_or_timestamp(count: i64, ty: &Type) -> bool {
    if *ty == Type::Time { is_valid_time(count) } else { ty.ticks_per_second().is_some() }
}

/// Returns the reason why `json` is not a valid default for `ty`, although [`Value::from_json`] accepts it.
fn find_violation(json: &Json, ty: &Type) -> Option<&'static str> {
    let find_in_items = |items: &Json, field: &Field| {
        items.as_array()?.iter().find_map(|item| match item {
            Json::Null => field.required.then_some("it has a null where the type says NOT NULL"),
            _ => find_violation(item, &field.ty),
        })
    };
    match ty {
        Type::Struct(_) => (!json.as_object()?.is_empty())
            .then_some("a struct's default is '{}', which gives each of its fields that field's own DEFAULT"),
        Type::List(element) => find_in_items(json, element),
        Type::Map(key_value) => {
            let mut seen_keys = foldhash::HashSet::default();
            let mut keys = json["keys"].as_array()?.iter();
            if !keys.all(|key| seen_keys.insert(Value::from_json(key, &key_value[0].ty).ok())) {
                return Some("it has the same key twice");
            }
            find_in_items(&json["keys"], &key_value[0])
                .or_else(|| find_in_items(&json["values"], &key_value[1]))
        }
        _ => None,
    }
}

/// Serializes as strings the numbers that JSON cannot represent: NaN, infinities and 128-bit integers.
pub(crate) mod serde_string {
    use std::fmt::Display;
    use std::str::FromStr;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub(crate) fn deserialize<'de, T: FromStr<Err: Display>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
