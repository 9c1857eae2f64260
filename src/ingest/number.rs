//! JSON numbers as counts and times.

use crate::model::{HORIZON, Nanos, SECOND, nanos};

/// The value of one to nine digits.
#[inline(always)]
pub fn digits(text: &[u8]) -> Option<u32> {
    let value =
        || text.iter().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + u32::from(byte - b'0')));
    (1..=9).contains(&text.len()).then(value).flatten()
}

/// A word with this in each of its eight bytes.
const fn in_every_byte(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// The last `count` of eight bytes, from one to eight, as one word in which the first, the most significant digit, is the lowest.
/// `0` to `9` become 0 to 9, any other byte something greater, and the unwanted bytes leading zeros.
#[inline(always)]
fn last_bytes(bytes: &[u8; 8], count: usize) -> u64 {
    (u64::from_le_bytes(*bytes) ^ in_every_byte(b'0')) & u64::MAX << (64 - 8 * count)
}

/// A byte above 9 has its top bit set already, or gets it by the addition.
#[inline(always)]
fn are_digits(word: u64) -> bool {
    (word | word.wrapping_add(in_every_byte(0x80 - 10))) & in_every_byte(0x80) == 0
}

/// Each step joins neighbours: one multiplication scales the earlier, and adds it to the later.
#[inline(always)]
fn value(digits: u64) -> i64 {
    const LOW_BYTE_OF_EACH_TWO: u64 = 0x00ff_00ff_00ff_00ff;
    const LOW_TWO_OF_EACH_FOUR: u64 = 0x0000_ffff_0000_ffff;
    let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & LOW_BYTE_OF_EACH_TWO;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & LOW_TWO_OF_EACH_FOUR;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32).cast_signed()
}

/// The value of the last `count` of eight bytes, if they are digits.
#[inline(always)]
fn last_digits(bytes: &[u8; 8], count: usize) -> Option<i64> {
    Some(last_bytes(bytes, count)).filter(|&word| are_digits(word)).map(value)
}

/// The value of the last `count` bytes of a text, which are digits, and have at least seven other bytes before them.
#[inline(always)]
pub fn whole_number(text: &[u8], count: usize) -> Option<i64> {
    let (rest, low) = text.split_last_chunk()?;
    if count <= 8 {
        return Some(value(last_bytes(low, count)));
    }
    let (rest, middle) = rest.split_last_chunk()?;
    let sixteen = value(last_bytes(middle, count.min(16) - 8)) * 100_000_000 + value(last_bytes(low, 8));
    match count {
        ..=16 => Some(sixteen),
        17..=19 => value(last_bytes(rest.last_chunk()?, count - 16)).checked_mul(10i64.pow(16))?.checked_add(sixteen),
        _ => None,
    }
}

/// A number of seconds. Timestamps and short durations, which is nearly all, are converted without passing through a float.
#[inline(always)]
pub fn time(json: &[u8]) -> Option<Nanos> {
    match plain_decimal(json) {
        None if !json.is_empty() => through_a_float(json),
        time => time,
    }
}

#[cold]
fn through_a_float(json: &[u8]) -> Option<Nanos> {
    Some(nanos(serde_json::from_slice(json).ok()?).clamp(-HORIZON, HORIZON))
}

#[inline(always)]
fn plain_decimal(json: &[u8]) -> Option<Nanos> {
    /// What the last digit of a fraction is worth, by the number of its digits.
    const SCALE: [i64; 9] = [SECOND, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10];
    // Python writes a duration under 0.0001 with an exponent.
    let (json, is_tiny) = match json {
        [mantissa @ .., b'e', b'-', b'0', b'5'] => (mantissa, true),
        _ => (json, false),
    };
    let (whole, fraction) = match json {
        // A duration under ten seconds, or a timestamp of ten digits, which is from 2001 to 2096.
        [unit @ b'0'..=b'9', b'.', fraction @ ..] => (i64::from(unit - b'0'), fraction),
        [first @ b'1'..=b'3', second @ b'0'..=b'9', _, _, _, _, _, _, _, _, b'.', fraction @ ..] => (
            i64::from((first - b'0') * 10 + (second - b'0')) * 100_000_000 + last_digits(json[2..].first_chunk()?, 8)?,
            fraction,
        ),
        _ => return None,
    };
    let part = match fraction.split_first_chunk() {
        // Digits past the ninth are finer than a nanosecond.
        Some((eight, beyond @ [ninth, ..])) if beyond.len() <= 16 && ends_in_digits(json, beyond.len()) => {
            last_digits(eight, 8)? * 10 + i64::from(ninth - b'0')
        }
        // This takes the last eight bytes of the whole number, so a shorter one is left to the float parser.
        _ if (1..=8).contains(&fraction.len()) => {
            last_digits(json.last_chunk()?, fraction.len())? * SCALE[fraction.len()]
        }
        _ => return None,
    };
    Some(if is_tiny { (whole * SECOND + part) / 100_000 } else { whole * SECOND + part })
}

/// `count` is from one to sixteen, and the text has at least eight more bytes.
#[inline(always)]
fn ends_in_digits(text: &[u8], count: usize) -> bool {
    let are = |text: &[u8], count| text.last_chunk().is_some_and(|bytes| are_digits(last_bytes(bytes, count)));
    are(text, count.min(8)) && (count <= 8 || are(&text[..text.len() - 8], count - 8))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_exact_to_the_nanosecond() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let whole = if random.bool() { random.i64(0..10) } else { random.i64(1_000_000_000..4_000_000_000) };
            let fraction: String = (0..random.usize(1..20)).map(|_| random.digit(10)).collect();
            let expected = whole * SECOND + format!("{fraction:0<9.9}").parse::<i64>().unwrap();
            assert_eq!(time(format!("{whole}.{fraction}").as_bytes()), Some(expected), "{whole}.{fraction}");
        }
        let others = ["4.7730000005685724e-05", "1.5e-05", "12", "-0.25", "1e300", "null", "\"1.5\""]
            .map(|json| time(json.as_bytes()));
        assert_eq!(
            others,
            [Some(47_730), Some(15_000), Some(12 * SECOND), Some(-SECOND / 4), Some(HORIZON), None, None]
        );
    }
}
