//! Name matching: an exact match takes precedence over a case-insensitive match.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

/// Returns `name` in lower case, as the key for case-insensitive comparison.
pub fn fold_name(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        name.into()
    } else {
        fold_chars(name).collect()
    }
}

fn fold_chars(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_lowercase)
}

/// Returns the item whose name equals `name`, or else the only item whose name matches case-insensitively.
///
/// # Errors
/// The matching names, if several match case-insensitively and none exactly.
pub fn find_by_name<'i, T>(
    items: &'i [T],
    name: &str,
    name_of: impl Fn(&T) -> &str,
) -> Result<Option<&'i T>, Vec<String>> {
    select_match(items.iter().map(|item| (item, name_of(item))), name)
}

fn select_match<'n, T>(
    candidates: impl Iterator<Item = (T, &'n str)> + Clone,
    name: &str,
) -> Result<Option<T>, Vec<String>> {
    if let Some((exact, _)) = candidates.clone().find(|(_, candidate)| *candidate == name) {
        return Ok(Some(exact));
    }
    let mut matches: Vec<_> =
        candidates.filter(|(_, candidate)| fold_chars(candidate).eq(fold_chars(name))).collect();
    if matches.len() > 1 {
        return Err(matches.iter().map(|(_, candidate)| (*candidate).into()).collect());
    }
    Ok(matches.pop().map(|(item, _)| item))
}

/// A sorted index of case-folded name hashes, for [`find_by_name`] in logarithmic time.
#[derive(Debug, Clone)]
pub(super) struct NameIndex(Vec<(u64, usize)>);

impl NameIndex {
    /// The index of a list with these names.
    pub(super) fn new<'n>(names: impl IntoIterator<Item = &'n str>) -> Self {
        let mut entries: Vec<_> = names.into_iter().map(hash).zip(0..).collect();
        entries.sort_unstable();
        Self(entries)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns the index of the item that matches `name`. `name_at` returns the indexed name at an index.
    pub(super) fn find<'n>(
        &self,
        name: &str,
        name_at: impl Fn(usize) -> &'n str,
    ) -> Result<Option<usize>, Vec<String>> {
        let name_hash = hash(name);
        let from_first = &self.0[self.0.partition_point(|(hash, _)| *hash < name_hash)..];
        let candidates = from_first.iter().take_while(|(hash, _)| *hash == name_hash);
        select_match(candidates.map(|(_, index)| (*index, name_at(*index))), name)
    }
}

fn hash(name: &str) -> u64 {
    FixedState::default().hash_one(&*fold_name(name))
}

/// Returns the candidate with the smallest edit distance to `input`, if it is close enough to suggest for a typo.
pub fn closest_name<'c>(input: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let input = input.to_lowercase();
    let tolerance = (input.chars().count() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(input.len()) <= 4 * tolerance)
        .map(|candidate| (strsim::osa_distance(&input, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance && *distance < input.len())
        .min_by_key(|(distance, candidate)| (*distance, candidate.len() < input.len()))
        .map(|(_, candidate)| candidate)
}
