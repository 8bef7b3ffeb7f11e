//! Coalescing byte ranges into requests.

use std::ops::Range;

use bytes::Bytes;

/// Reading through a gap of this size costs about as much as another request.
const MAX_GAP_BYTES: u64 = 1 << 20;
/// Ranges are not merged past this size, since several connections are faster than one.
const MAX_COALESCED_BYTES: u64 = 8 << 20;

/// Returns sorted, disjoint request ranges, such that each of `ranges` is contained in one.
pub(super) fn coalesce_ranges(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut sorted: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).cloned().collect();
    sorted.sort_unstable_by_key(|range| range.start);
    sorted.dedup_by(|next, request| {
        let is_near = next.start.saturating_sub(request.end) <= MAX_GAP_BYTES
            && next.end - request.start <= MAX_COALESCED_BYTES;
        let should_merge = next.start < request.end || is_near;
        if should_merge {
            request.end = request.end.max(next.end);
        }
        should_merge
    });
    sorted
}

/// Returns the bytes of `range` from the `responses` to `requests`, truncated at the end of the file.
pub(super) fn slice_range(range: &Range<u64>, requests: &[Range<u64>], responses: &[Bytes]) -> Bytes {
    let index = requests.partition_point(|request| request.start <= range.start).checked_sub(1);
    let Some(index) = index.filter(|_| !range.is_empty()) else { return Bytes::new() };
    let to_offset =
        |position: u64| (position - requests[index].start).min(responses[index].len() as u64) as usize;
    responses[index].slice(to_offset(range.start)..to_offset(range.end))
}
