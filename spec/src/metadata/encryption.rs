//! The entries of `encryption-keys` in table metadata. Firn does not encrypt or decrypt files.

use serde::{Deserialize, Serialize};

use crate::Properties;

/// A table encryption key, itself encrypted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct EncryptedKey {
    /// The key's ID, unique within the table.
    pub key_id: String,
    /// The encrypted key and its metadata, in base64.
    pub encrypted_key_metadata: String,
    /// The ID of the key that encrypts this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encrypted_by_id: Option<String>,
    /// Additional metadata of the encryption scheme.
    #[serde(
        default,
        deserialize_with = "crate::null_as_default",
        skip_serializing_if = "Properties::is_empty"
    )]
    pub properties: Properties,
}
