//! An in-memory Bloom filter of integers, used before a hash set lookup.

const BITS_PER_KEY: usize = 32;

/// A Bloom filter with one hash function. It rejects most absent keys without a CPU cache miss.
#[derive(Default)]
pub(crate) struct BloomFilter(Vec<u64>);

impl BloomFilter {
    pub(crate) fn new(keys: impl ExactSizeIterator<Item = i64>) -> Self {
        let mut words = vec![0; keys.len() * BITS_PER_KEY / 64 + 1];
        for key in keys {
            let (word, bit) = compute_bit_position(key, words.len());
            words[word] |= bit;
        }
        Self(words)
    }

    #[inline]
    pub(crate) fn may_contain(&self, key: i64) -> bool {
        let (word, bit) = compute_bit_position(key, self.0.len());
        self.0.get(word).is_some_and(|word| word & bit != 0)
    }
}

/// Returns the word index and the bit mask of `key`. Adjacent keys share a word, because rows are often sorted by key.
#[inline]
fn compute_bit_position(key: i64, word_count: usize) -> (usize, u64) {
    let key = key.cast_unsigned();
    let hash = (key >> 6).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (((u128::from(hash) * word_count as u128) >> 64) as usize, 1 << ((key ^ hash >> 16) & 63))
}
