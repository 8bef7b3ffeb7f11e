//! Finds bytes that occur so frequently that a `memchr` call for each occurrence would be slower.

const BLOCK_SIZE: usize = u64::BITS as usize;

/// Iterates over the offsets in `text` of any of the ASCII bytes `needles`, in order.
#[derive(Clone, Copy)]
pub(super) struct ByteScanner<'a, const N: usize> {
    text: &'a [u8],
    needles: [u8; N],
    /// The end offset of the current block.
    block_end: usize,
    /// A bit for each match in the current block that has not been yielded.
    match_mask: u64,
}

impl<'a, const N: usize> ByteScanner<'a, N> {
    pub(super) fn new(text: &'a [u8], needles: [u8; N]) -> Self {
        Self { text, needles, block_end: 0, match_mask: 0 }
    }
}

impl<const N: usize> Iterator for ByteScanner<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.match_mask == 0 {
            self.match_mask = compute_match_mask(self.text.get(self.block_end..)?, self.needles);
            self.block_end += BLOCK_SIZE;
        }
        let offset = self.block_end - BLOCK_SIZE + self.match_mask.trailing_zeros() as usize;
        self.match_mask &= self.match_mask - 1;
        Some(offset)
    }
}

/// Returns a bit for each byte in the first block of `text` that is one of `needles`. The loops auto-vectorize.
#[inline(never)]
fn compute_match_mask<const N: usize>(text: &[u8], needles: [u8; N]) -> u64 {
    let Some(block) = text.first_chunk::<BLOCK_SIZE>() else {
        return text.iter().rev().fold(0, |mask, byte| mask << 1 | u64::from(needles.contains(byte)));
    };
    let mut flags = [0u8; BLOCK_SIZE];
    for (flag, byte) in flags.iter_mut().zip(block) {
        *flag = needles.iter().fold(0, |any, needle| any | u8::from(byte == needle));
    }
    // The multiplication collects the lowest bit of each of eight bytes in the highest byte.
    let pack_flags = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags
        .as_chunks()
        .0
        .iter()
        .enumerate()
        .fold(0, |mask, (index, flags)| mask | pack_flags(flags) << (8 * index))
}
