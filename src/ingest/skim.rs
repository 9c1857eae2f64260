//! A short cut past the full parse, for lines laid out the way Python writes them.
//!
//! It checks a line as strictly as serde_json does, but converts nothing, and reads strings sixteen bytes at a time.
//! Whatever it is not sure of, it leaves to [`Members::parse`]. A property test holds the two to the same answers.

use wide::u8x16;

use super::members::Members;

/// Deeper values are left to the full parse.
const MAX_DEPTH: u32 = 32;

/// Skims the line at the start of `text`, and returns its members and its length, newline included.
#[inline]
pub fn skim(text: &[u8]) -> Option<(Members<'_>, usize)> {
    let mut members = Members::default();
    let mut at = past(text, 0, b'{')?;
    loop {
        let key = past(text, at, b'"')?;
        let key_end = past(text, special(text, key), b'"')?;
        let value = past_separator(text, key_end, b':')?;
        at = past_value(text, value, 0)?;
        members.set(&text[key..key_end - 1], &text[value..at]);
        match past_separator(text, at, b',') {
            Some(next) => at = next,
            None => break,
        }
    }
    at = past(text, at, b'}')?;
    Some((members, past(text, past(text, at, b'\r').unwrap_or(at), b'\n')?))
}

#[inline(always)]
fn past(text: &[u8], at: usize, byte: u8) -> Option<usize> {
    (text.get(at) == Some(&byte)).then_some(at + 1)
}

/// Steps over a comma or a colon, and the one space that may follow it.
#[inline(always)]
fn past_separator(text: &[u8], at: usize, separator: u8) -> Option<usize> {
    if text.get(at..at + 2) == Some(&[separator, b' ']) { Some(at + 2) } else { past(text, at, separator) }
}

/// The position of the next quote, backslash or control character, or the end of the text.
#[inline(always)]
fn special(text: &[u8], mut at: usize) -> usize {
    while let Some(block) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let bytes = u8x16::from_array(*block);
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
fn past_digits(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    while let Some(block) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let values = u8x16::from_array(*block) - u8x16::splat(b'0');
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

#[inline(always)]
fn past_value(text: &[u8], at: usize, depth: u32) -> Option<usize> {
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
        let key_end = past_string(text, past(text, at, b'"')?)?;
        let end = past_value(text, past_separator(text, key_end, b':')?, depth)?;
        let Some(next) = past_separator(text, end, b',') else { return past(text, end, b'}') };
        at = next;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn string() -> impl Strategy<Value = String> {
        r#""([a-z :,{}\[\]é]{0,20}|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}|\\ud83d){0,5}""#
    }

    fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let key = prop_oneof![r#""(nodeid|when|start|stop|\$report_type|node|st\\u006fp|keywords)""#, string()];
        (prop::collection::vec((key, ": ?", value), 0..6), ", ?").prop_map(|(members, comma)| {
            let members: Vec<_> = members.into_iter().map(|(key, colon, value)| key + &colon + &value).collect();
            format!("{{{}}}", members.join(&comma))
        })
    }

    fn record() -> impl Strategy<Value = String> {
        let number = r"1|-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,3})?";
        object(prop_oneof![string(), number, "null|true|false"].prop_recursive(4, 30, 4, |value| {
            let array = prop::collection::vec(value.clone(), 0..4).prop_map(|all| format!("[{}]", all.join(", ")));
            prop_oneof![array, object(value)]
        }))
    }

    /// Puts more text after the line, as in a chunk, and checks that the short cut agrees or declines.
    fn agrees(line: &str) -> bool {
        let text = format!("{line}\n{{\"the next line\": \"is long enough for a whole block\"}}\n");
        let Some((members, length)) = skim(text.as_bytes()) else { return false };
        assert_eq!(Some(length - 1), text.find('\n'));
        assert_eq!(Some(members), Members::parse(&text[..length]));
        assert_eq!(skim(&text.as_bytes()[..length]), Some((members, length)));
        true
    }

    proptest! {
        #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn valid_lines_give_the_full_parse(line in record()) {
            prop_assert!(Members::parse(&line).is_some());
            prop_assert!(agrees(&line) || line.contains('\\') || line.len() == 2);
        }

        #[test]
        fn damaged_lines_are_declined_or_give_the_full_parse(
            line in record(), at: prop::sample::Index, cut in 0..4usize, patch in r#"[\x00\n\t"\\,:{}\[\] 0e.\-u]{0,2}"#,
        ) {
            let start = line.floor_char_boundary(at.index(line.len()));
            agrees(&format!("{}{patch}{}", &line[..start], &line[line.ceil_char_boundary(start + cut)..]));
        }
    }
}
