//! Lookup of configuration properties that have several names.

use firn_spec::Properties;

/// The trimmed value of the first of `keys` that is set and not blank.
pub fn get_first_property<'a>(properties: &'a Properties, keys: &[&str]) -> Option<&'a str> {
    keys.iter()
        .filter_map(|key| properties.get(*key))
        .map(|value| value.trim())
        .find(|value| !value.is_empty())
}
