//! The names of metadata files.

/// The suffixes of metadata files. The first is that of an uncompressed file.
pub(super) const SUFFIXES: [&str; 3] = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];

/// A parsed metadata file name: its version, and what determines the table's current version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MetadataFileName {
    /// `v3.metadata.json`: the highest number in the directory is current.
    Directory(u64),
    /// `00003-<uuid>.metadata.json`: a catalog records which one is current.
    Catalog(u64),
}

impl MetadataFileName {
    /// Parses the last segment of `location`; `None` if it matches neither pattern.
    pub fn parse(location: &str) -> Option<Self> {
        let name = location.rsplit('/').next()?;
        let stem = SUFFIXES.iter().rev().find_map(|suffix| name.strip_suffix(suffix))?;
        // At most 18 digits, so that incrementing the version cannot overflow.
        let parse_version = |digits: &str| {
            let is_valid = digits.len() < 19 && digits.bytes().all(|byte| byte.is_ascii_digit());
            if is_valid { digits.parse().ok() } else { None }
        };
        match stem.strip_prefix('v') {
            Some(digits) => parse_version(digits).map(Self::Directory),
            // A bare UUID may start with eight digits, which are not a version.
            None if stem.parse::<firn_spec::Uuid>().is_ok() => None,
            None => parse_version(stem.split_once('-')?.0).map(Self::Catalog),
        }
    }

    /// The version number.
    pub fn version(self) -> u64 {
        match self {
            Self::Directory(version) | Self::Catalog(version) => version,
        }
    }
}
