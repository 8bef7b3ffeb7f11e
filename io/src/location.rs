//! Parsing and normalizing locations. Nothing is percent-decoded: metadata records names exactly as they are stored.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use crate::{Error, Result};

/// Precedes the hexadecimal form of a path's byte that is not UTF-8. No file system allows it in a name.
const INVALID_BYTE_MARKER: char = '\0';

/// The location of a local path. Metadata records locations as UTF-8, so for any other path this returns a location
/// that every read and write rejects. A lossy conversion would name a different directory.
pub fn path_to_location(path: &Path) -> String {
    let mut location = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        location.push_str(chunk.valid());
        for byte in chunk.invalid() {
            location.push_str(&format!("{INVALID_BYTE_MARKER}{byte:02X}"));
        }
    }
    location
}

/// The inverse of [`path_to_location`], for a path that is UTF-8.
pub(crate) fn location_to_path(location: &str) -> Result<PathBuf> {
    if location.contains(INVALID_BYTE_MARKER) {
        return Err(Error::InvalidLocation {
            location: location.replace(INVALID_BYTE_MARKER, "%"),
            reason: "its absolute path is not valid UTF-8, which table metadata requires; rename the directory, or \
                     choose another warehouse"
                .into(),
        });
    }
    Ok(location.into())
}

/// Replaces scheme aliases. The result is a bare path for a local file, and otherwise `scheme://authority/key`.
pub(crate) fn normalize(location: &str) -> Cow<'_, str> {
    if location.get(..5).is_some_and(|prefix| prefix.eq_ignore_ascii_case("file:")) {
        let path = &location[5..];
        let path = path.strip_prefix("//").unwrap_or(path);
        return path.strip_prefix("localhost").filter(|rest| rest.starts_with('/')).unwrap_or(path).into();
    }
    let Some((scheme, authority, key)) = split_url(location) else { return location.into() };
    match scheme.to_ascii_lowercase().as_str() {
        "s3" | "s3a" | "s3n" => format!("s3://{authority}/{key}"),
        "gs" | "gcs" => format!("gs://{authority}/{key}"),
        "abfs" | "abfss" | "wasb" | "wasbs" | "az" | "azure" | "adl" => {
            format!("abfss://{}/{key}", authority.replacen(".blob.", ".dfs.", 1))
        }
        other => format!("{other}://{authority}/{key}"),
    }
    .into()
}

/// Splits a URL into scheme, authority and key; `None` for a path. `s3:/bucket` is parsed as a URL with an empty
/// authority, so that the typo does not create a local directory.
pub(crate) fn split_url(location: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = location.split_once(":/")?;
    // A single letter is a Windows drive, not a scheme.
    let is_scheme = scheme.len() > 1
        && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    if !is_scheme {
        return None;
    }
    let (authority, key) = match rest.strip_prefix('/') {
        Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
        None => ("", rest),
    };
    Some((scheme, authority, key))
}

/// The path of `location` relative to `directory`, if it is that directory or is under it.
pub(crate) fn relative_to<'a>(location: &'a str, directory: &str) -> Option<&'a str> {
    let rest = location.strip_prefix(directory.trim_end_matches('/'))?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.trim_start_matches('/'))
}

/// Joins `directory` and `name` with one `/`.
pub fn join(directory: &str, name: &str) -> String {
    format!("{}/{name}", directory.trim_end_matches('/'))
}

/// Makes `path` absolute, and resolves symbolic links in its longest existing prefix.
pub(crate) fn canonicalize_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let existing = path
        .ancestors()
        .find_map(|ancestor| Some((ancestor.canonicalize().ok()?, path.strip_prefix(ancestor).ok()?)));
    let Some((mut resolved, missing_suffix)) = existing else { return path };
    for component in missing_suffix.components() {
        match component {
            Component::ParentDir => {
                resolved.pop();
            }
            component => resolved.push(component),
        }
    }
    // A `..` in the missing suffix may lead to an existing symbolic link, which must be resolved too.
    if missing_suffix.components().any(|component| component == Component::ParentDir) {
        canonicalize_path(&resolved)
    } else {
        resolved
    }
}
