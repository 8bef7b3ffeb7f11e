//! Former names that Firn keeps accepting after a rename.

use std::ops::Bound;

use crate::{FieldId, Properties, TableProperties};

const PREFIX: &str = TableProperties::ALIAS_PREFIX;
const NEVER: &str = "never";

/// An alternative name of a field. It is stored as the table property `firn.alias.<field ID>.<name>`, whose value is
/// the expiration time in milliseconds since the epoch, or `never`. Other engines ignore it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Alias {
    /// The ID of the aliased field.
    pub field_id: FieldId,
    /// The name, which is looked up among the field's siblings.
    pub name: String,
    /// The expiration time; `None` never expires.
    pub expires_ms: Option<i64>,
}

impl Alias {
    /// Parses every alias in `properties`, including expired ones.
    pub fn all(properties: &Properties) -> impl Iterator<Item = Self> {
        let from_first = properties.range::<str, _>((Bound::Included(PREFIX), Bound::Unbounded));
        from_first.take_while(|(key, _)| key.starts_with(PREFIX)).filter_map(|(key, value)| {
            let (field_id, name) = key.strip_prefix(PREFIX)?.split_once('.')?;
            let expires_ms = if value == NEVER { None } else { Some(value.parse().ok()?) };
            Some(Self { field_id: field_id.parse().ok()?, name: name.into(), expires_ms })
        })
    }

    /// The key and value of the table property that stores it.
    pub fn to_property(&self) -> (String, String) {
        let value = self.expires_ms.map_or_else(|| NEVER.into(), |ms| ms.to_string());
        (format!("{PREFIX}{}.{}", self.field_id, self.name), value)
    }

    /// Whether the alias is unexpired at `now_ms`.
    pub fn is_live(&self, now_ms: i64) -> bool {
        self.expires_ms.is_none_or(|end| now_ms < end)
    }
}
