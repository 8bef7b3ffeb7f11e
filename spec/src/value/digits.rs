//! Parses runs of decimal digits, eight at a time in a register (SWAR).

use crate::Value;

/// Shared with `firn-compute`. Not covered by semantic versioning.
#[doc(hidden)]
impl Value {
    /// Every power of ten that fits in a `u64`, indexed by exponent.
    pub const POWERS_OF_TEN: [u64; 20] = {
        let mut powers = [1; 20];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = 10 * powers[exponent - 1];
            exponent += 1;
        }
        powers
    };

    /// Parses 1 to 19 ASCII digits. Returns `None` for any other `text`.
    #[inline(always)]
    pub fn parse_digits(text: &[u8]) -> Option<u64> {
        const CHUNK_BASE: u64 = Value::POWERS_OF_TEN[8];
        if text.len() <= 8 {
            return parse_up_to_eight_digits(text);
        }
        if text.len() > 19 {
            return None;
        }
        let (high, low) = text.split_last_chunk::<8>()?;
        let high = match high.split_last_chunk::<8>().filter(|_| high.len() > 8) {
            Some((highest, middle)) => {
                parse_up_to_eight_digits(highest)? * CHUNK_BASE + parse_up_to_eight_digits(middle)?
            }
            None => parse_up_to_eight_digits(high)?,
        };
        Some(high * CHUNK_BASE + parse_up_to_eight_digits(low)?)
    }
}

#[inline(always)]
fn parse_up_to_eight_digits(text: &[u8]) -> Option<u64> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let length = text.len();
    // The loads overlap, so that no loop depends on `length`.
    let word = match text.first_chunk().zip(text.last_chunk()) {
        Some((first, last)) => {
            u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4))
        }
        None => {
            let load_byte = |index: usize| u64::from(text[index]) << (8 * index);
            u64::from(*text.first()?) | load_byte(length / 2) | load_byte(length - 1)
        }
    };
    let digits = (word ^ (ONES * u64::from(b'0'))) << (64 - 8 * length);
    // Adding 0x76 sets the high bit of every byte above 9.
    if (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80) != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    Some(quads.wrapping_mul(10_000 << 32 | 1) >> 32)
}
