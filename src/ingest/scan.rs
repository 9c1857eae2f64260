//! Steps over JSON as Python writes it, sixteen bytes at a time: checked as strictly as by serde_json, but not converted.
//!
//! Each step returns the position after it, or `None` for anything that it is not sure of.

use wide::{u8x16, u8x32};

/// Deeper values are left to the full parse.
const MAX_DEPTH: u32 = 32;

#[inline(always)]
pub fn past(text: &[u8], at: usize, byte: u8) -> Option<usize> {
    (text.get(at) == Some(&byte)).then_some(at + 1)
}

/// Steps over a comma or a colon, and the one space that may follow it.
#[inline(always)]
pub fn past_separator(text: &[u8], at: usize, separator: u8) -> Option<usize> {
    if text.get(at..at + 2) == Some(&[separator, b' ']) { Some(at + 2) } else { past(text, at, separator) }
}

/// Steps over the brace that closes a line's record, and the newline.
#[inline(always)]
pub fn past_line_end(text: &[u8], at: usize) -> Option<usize> {
    let closed = past(text, at, b'}')?;
    past(text, past(text, closed, b'\r').unwrap_or(closed), b'\n')
}

/// The position of the next quote, backslash or control character, or the end of the text.
#[inline(always)]
pub fn special(text: &[u8], mut at: usize) -> usize {
    while let Some(block) = block(text, at) {
        let bytes = u8x16::from_array(block);
        let found = bytes.simd_eq(u8x16::splat(b'"'))
            | bytes.simd_eq(u8x16::splat(b'\\'))
            | bytes.simd_eq(bytes.min(u8x16::splat(0x1f)));
        match found.to_bitmask() {
            0 => at += 16,
            mask => return at + mask.trailing_zeros() as usize,
        }
    }
    while text.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)) {
        at += 1;
    }
    at
}

/// Steps from just inside a string to just past it.
#[inline(always)]
fn past_string(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = special(text, at);
        at += match text.get(at..)? {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', hex @ ..] if hex.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

/// Steps over one or more digits.
#[inline(always)]
pub fn past_digits(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    while let Some(block) = block(text, at) {
        let values = u8x16::from_array(block) - u8x16::splat(b'0');
        let digits = values.simd_eq(values.min(u8x16::splat(9))).to_bitmask().trailing_ones() as usize;
        at += digits;
        if digits < 16 {
            return (at > start).then_some(at);
        }
    }
    at += text.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (at > start).then_some(at)
}

#[inline(always)]
fn past_number(text: &[u8], start: usize) -> Option<usize> {
    let whole = past(text, start, b'-').unwrap_or(start);
    let mut at = past(text, whole, b'0').or_else(|| past_digits(text, whole))?;
    if let Some(fraction) = past(text, at, b'.') {
        at = past_digits(text, fraction)?;
    }
    if let Some(b'e' | b'E') = text.get(at) {
        at = past_digits(text, at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// Steps over a value that is `depth` levels down.
#[inline(always)]
pub fn past_value(text: &[u8], at: usize, depth: u32) -> Option<usize> {
    match text.get(at..)? {
        [b'"', ..] => past_string(text, at + 1),
        [b'1', b',' | b'}', ..] => Some(at + 1),
        [b'[', b']', ..] | [b'{', b'}', ..] => Some(at + 2),
        [b'[', ..] if depth < MAX_DEPTH => past_array(text, at + 1, depth + 1),
        [b'{', ..] if depth < MAX_DEPTH => past_object(text, at + 1, depth + 1),
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(at + 5),
        _ => past_number(text, at),
    }
}

fn past_array(text: &[u8], mut at: usize, depth: u32) -> Option<usize> {
    loop {
        let end = past_value(text, at, depth)?;
        let Some(next) = past_separator(text, end, b',') else { return past(text, end, b']') };
        at = next;
    }
}

fn past_object(text: &[u8], mut at: usize, depth: u32) -> Option<usize> {
    loop {
        let mut key_end = past_string(text, past(text, at, b'"')?)?;
        // Half of a report is its keywords, which all have this value.
        while text.get(key_end..key_end + 6) == Some(b": 1, \"") {
            key_end = past_string(text, key_end + 6)?;
        }
        let end = past_value(text, past_separator(text, key_end, b':')?, depth)?;
        let Some(next) = past_separator(text, end, b',') else { return past(text, end, b'}') };
        at = next;
    }
}

/// How many bytes at the start of two texts are the same, counting no further than `most`.
#[inline(always)]
pub fn common_prefix(a: &[u8], b: &[u8], most: usize) -> usize {
    let same = |a: &[u8; 32], b: &[u8; 32]| u8x32::from_array(*a).simd_eq(u8x32::from_array(*b));
    // Between two values that differ, there is mostly no more than a key.
    if let Some((a, b)) = a.first_chunk().zip(b.first_chunk())
        && let mask = same(a, b).to_bitmask()
        && mask != u32::MAX
    {
        return most.min(mask.trailing_ones() as usize);
    }
    let enough = a.len().min(b.len()).min(most + 63);
    let (a, b, mut at) = (&a[..enough], &b[..enough], 0);
    for (a, b) in a.as_chunks().0.as_chunks::<2>().0.iter().zip(b.as_chunks().0.as_chunks::<2>().0) {
        let (first, second) = (same(&a[0], &b[0]), same(&a[1], &b[1]));
        if (first & second).to_bitmask() != u32::MAX {
            let mask = u64::from(second.to_bitmask()) << 32 | u64::from(first.to_bitmask());
            return most.min(at + mask.trailing_ones() as usize);
        }
        at += 64;
    }
    most.min(at + a[at..].iter().zip(&b[at..]).take(most.saturating_sub(at)).take_while(|(a, b)| a == b).count())
}

#[inline(always)]
pub fn block(text: &[u8], at: usize) -> Option<[u8; 16]> {
    (text.len() >= 16 && at <= text.len() - 16).then(|| text[at..at + 16].try_into().expect("it is as long"))
}
