//! Field IDs for data files that carry none.

use serde::{Deserialize, Serialize};

use crate::{Error, FieldId, Properties, Result, TableProperties};

/// Maps the column names of imported files to field IDs. Names are literal: a dot is not a separator.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NameMapping(pub Vec<MappedField>);

/// The names under which files may store one field.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct MappedField {
    /// The field, or `None` for a stored column that the table ignores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_id: Option<FieldId>,
    /// The field's names in data files.
    #[serde(default, deserialize_with = "crate::null_as_default")]
    pub names: Vec<String>,
    /// The mapping of the field's children.
    #[serde(
        default,
        deserialize_with = "crate::null_as_default",
        skip_serializing_if = "NameMapping::is_empty"
    )]
    pub fields: NameMapping,
}

impl NameMapping {
    /// The table property that stores the mapping.
    pub const PROPERTY: &str = TableProperties::NAME_MAPPING;

    /// The table's mapping, if it has one.
    ///
    /// # Errors
    /// If the property is not a name mapping.
    pub fn from_properties(properties: &Properties) -> Result<Option<Self>> {
        let parsed = properties.get(Self::PROPERTY).map(|json| serde_json::from_str(json)).transpose();
        parsed.map_err(|error| Error::corrupt("table property schema.name-mapping.default", error))
    }

    /// The value for [`NameMapping::PROPERTY`].
    pub fn to_property(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The entry at this level that has this name.
    pub fn find(&self, name: &str) -> Option<&MappedField> {
        self.0.iter().find(|field| field.names.iter().any(|known| known == name))
    }

    /// Whether the mapping has no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
