//! Creating S3, GCS and Azure clients from Iceberg properties, vended credentials and the environment.

#[cfg(feature = "s3")]
mod aws_profile;
#[cfg(feature = "azure")]
mod azure;
mod config;
#[cfg(feature = "gcs")]
mod gcs;
#[cfg(feature = "s3")]
mod s3;

use std::sync::Arc;

use firn_spec::Properties;
use object_store::ObjectStore;

#[cfg(feature = "azure")]
pub(crate) use self::azure::qualify_authority;
use self::config::PropertySources;
#[cfg(feature = "s3")]
pub use self::s3::aws_identity;
use crate::Result;

/// Creates the client for a bucket. `None` if `scheme` is unknown or its feature is disabled.
pub(crate) async fn connect(
    scheme: &str,
    authority: &str,
    client: &Properties,
    vended: Option<&Properties>,
) -> Result<Option<Arc<dyn ObjectStore>>> {
    let no_properties = Properties::new();
    let sources = PropertySources { client, vended: vended.unwrap_or(&no_properties) };
    Ok(Some(match scheme {
        #[cfg(feature = "s3")]
        "s3" => Arc::new(s3::connect(authority, sources).await?),
        #[cfg(feature = "gcs")]
        "gs" => Arc::new(gcs::connect(authority, sources)?),
        #[cfg(feature = "azure")]
        "abfss" => Arc::new(azure::connect(authority, sources)?),
        _ => return Ok(None),
    }))
}
