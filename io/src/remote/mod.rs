//! Object store I/O.

mod cache;
mod coalesce;
mod list_range;
mod object;
mod registry;
mod upload;
mod vended_credentials;

pub(crate) use self::cache::Cache;
pub(crate) use self::object::RemoteObject;
pub(crate) use self::registry::StoreRegistry;
pub(crate) use self::upload::RemoteUpload;
pub use self::vended_credentials::{CredentialRefresher, StorageCredential};
