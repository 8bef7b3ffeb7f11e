//! Flattening a YAML document to key paths and string values.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_norway::Value;

/// The key path of a scalar, and its source text.
pub(super) type FlatEntry = (Vec<String>, String);

/// Returns every scalar with its source text, so that a secret such as `1e5` is not parsed as a number. An error has
/// only a position, because the parser's message may quote a secret.
pub(super) fn flatten_document(text: &str) -> Result<Vec<FlatEntry>, String> {
    let format_error = |error: serde_norway::Error| match error.location() {
        Some(position) => {
            format!("it is not valid YAML at line {}, column {}", position.line(), position.column())
        }
        None => "it is not valid YAML".into(),
    };
    let text = text.trim_start_matches('\u{feff}');
    let parsed: Value = serde_norway::from_str(text).map_err(format_error)?;
    if parsed.is_null() {
        return Ok(Vec::new());
    }
    FlattenSeed(&parsed).deserialize(serde_norway::Deserializer::from_str(text)).map_err(format_error)
}

/// Deserializes the document a second time. The already parsed value shows which nodes to request as strings.
struct FlattenSeed<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for FlattenSeed<'_> {
    type Value = Vec<FlatEntry>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        match self.0 {
            Value::Mapping(_) => deserializer.deserialize_map(self),
            Value::Null | Value::Sequence(_) => IgnoredAny::deserialize(deserializer).map(|_| Vec::new()),
            _ => String::deserialize(deserializer).map(|text| vec![(Vec::new(), text)]),
        }
    }
}

impl<'de> Visitor<'de> for FlattenSeed<'_> {
    type Value = Vec<FlatEntry>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        for parsed in self.0.as_mapping().into_iter().flat_map(|mapping| mapping.values()) {
            let Some(key) = map.next_key::<String>()? else { break };
            for (mut path, text) in map.next_value_seed(FlattenSeed(parsed))? {
                path.insert(0, key.clone());
                entries.push((path, text));
            }
        }
        Ok(entries)
    }
}
