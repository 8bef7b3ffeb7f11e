//! Converting `object_store` errors, with the secrets that they can quote redacted.

use crate::Error;

/// The instance metadata services, which `object_store` queries when it has no other credentials.
const INSTANCE_METADATA_HOSTS: [&str; 2] = ["//169.254.169.254/", "//metadata.google.internal/"];

pub(crate) fn build_no_credentials_error(location: &str) -> Error {
    let hint = match location.split(':').next() {
        Some("gs") => "set GOOGLE_APPLICATION_CREDENTIALS",
        Some("abfss") => "set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT_KEY",
        _ => {
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; a public bucket needs s3.anonymous=true"
        }
    };
    Error::Config(format!("found no credentials for {location}; {hint}"))
}

pub(crate) fn convert_store_error(
    action: &'static str,
    location: &str,
    error: &object_store::Error,
) -> Error {
    use object_store::Error as StoreError;
    let location = location.to_string();
    let reason = format_redacted(error);
    match error {
        _ if INSTANCE_METADATA_HOSTS.iter().any(|host| reason.contains(host)) => {
            build_no_credentials_error(&location)
        }
        StoreError::NotFound { .. }
            if reason.contains("NoSuchBucket") || reason.contains("ContainerNotFound") =>
        {
            Error::InvalidLocation { location, reason: "its bucket or container does not exist".into() }
        }
        StoreError::NotFound { .. } if action != "write" => Error::NotFound(location),
        // `object_store` reports a denied listing as a generic error.
        _ if matches!(error, StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. })
            || reason.contains("403 Forbidden") =>
        {
            Error::Denied {
                action,
                location,
                reason: format!("{}; check the credentials", reason.trim_end_matches('.')),
            }
        }
        _ => Error::Failed { action, location, reason },
    }
}

/// Formats `error` without secrets. Of an XML body only the code and message are kept, because the response to a bad
/// signature quotes the request and its session token. URL queries, which may be signatures, are removed.
pub(crate) fn format_redacted(error: &object_store::Error) -> String {
    let outermost: &dyn std::error::Error = error;
    let causes: Vec<_> =
        std::iter::successors(Some(outermost), |error| error.source()).map(ToString::to_string).collect();
    let mut message = causes.get(1).or(causes.first()).cloned().unwrap_or_default();
    if let Some(root_cause) = causes.last().filter(|root_cause| !message.contains(*root_cause)) {
        message = format!("{message}: {root_cause}");
    }
    if let Some(body_start) = message.find("<?xml").or_else(|| message.find("<Error")) {
        let get_element = |name: &str| message.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next();
        let details: Vec<_> = ["Code", "Message"].into_iter().filter_map(get_element).collect();
        message = format!("{}{}", &message[..body_start], details.join(": "));
    }
    let words = message.split_whitespace().map(|word| match word.split_once('?') {
        Some((url, _)) if url.contains("://") => url,
        _ => word,
    });
    words.collect::<Vec<_>>().join(" ")
}
