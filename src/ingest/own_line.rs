//! A short cut for the lines that the recorder writes for every test.
//!
//! They are short, and nearly every value differs from the line before, so comparing lines would gain nothing. But their keys
//! come in a known order. Any other line is left to the skimmer. A property test holds this to the full parse.

use super::members::{Key, Members};
use super::number::whole_number;
use super::recorded::Recorded;
use super::scan::{past, past_digits, past_line_end, past_value};
use crate::format::{Stored, log};

/// Reads the start or the report at the start of `text` into `members`, and hands on what the recorder added to it.
/// Returns the line's length, newline included.
#[inline(always)]
pub fn read<'a>(text: &'a [u8], members: &mut Members<'a>, with_recorded: impl FnOnce(Recorded<'a>)) -> Option<usize> {
    const KIND: &[u8; 16] = br#"{"$report_type":"#;
    let kind = past_text(text, 0, KIND)?;
    let mut at = past_text(text, kind, br#""TestReport""#).or_else(|| past_text(text, kind, br#""TestStart""#))?;
    members.set(Some(Key::Kind), &text[kind..at]);
    at = past_member(text, at, br#","nodeid":"#, Key::Nodeid, members)?;
    at = past_member(text, at, br#","when":"#, Key::When, members)?;
    at = past_member(text, at, br#","outcome":"#, Key::Outcome, members)?;
    at = past_member(text, at, br#","worker_id":"#, Key::WorkerId, members)?;
    at = past_member(text, at, br#","item_index":"#, Key::ItemIndex, members)?;
    at = past_member(text, at, br#","start":"#, Key::Start, members)?;
    at = past_member(text, at, br#","stop":"#, Key::Stop, members)?;
    let Some(at) = past_text(text, at, br#","slotscope":{"counters":"#) else {
        return past_line_end(text, past_text(text, at, br#","slotscope":{}"#).unwrap_or(at));
    };

    let (counters, mut at) = counters(text, at)?;
    let mut traits = None;
    if let Some(start) = past_text(text, at, br#","traits":"#).filter(|&start| text.get(start) == Some(&b'{')) {
        at = past_value(text, start, 0)?;
        traits = Some(text[start..at].into());
    }
    let length = past_line_end(text, past(text, at, b'}')?)?;
    with_recorded(Recorded { counters: Some(counters.into_model()), traits, rare: None });
    Some(length)
}

#[inline(always)]
fn past_text<const N: usize>(text: &[u8], at: usize, expected: &[u8; N]) -> Option<usize> {
    (text.get(at..)?.first_chunk() == Some(expected)).then_some(at + N)
}

/// Stays where it is if the line lacks this member.
#[inline(always)]
fn past_member<'a, const N: usize>(
    text: &'a [u8],
    at: usize,
    name: &[u8; N],
    key: Key,
    members: &mut Members<'a>,
) -> Option<usize> {
    let Some(start) = past_text(text, at, name) else { return Some(at) };
    let end = past_value(text, start, 0)?;
    members.set(Some(key), &text[start..end]);
    Some(end)
}

/// Ten whole numbers, and the position after their array.
#[inline(always)]
fn counters(text: &[u8], mut at: usize) -> Option<(log::Counters, usize)> {
    let mut numbers = [Some(0); 10];
    for (place, number) in numbers.iter_mut().enumerate() {
        let start = past(text, at, if place == 0 { b'[' } else { b',' })?;
        at = past(text, start, b'0').or_else(|| past_digits(text, start))?;
        *number = Some(whole_number(&text[..at], at - start)?);
    }
    Some((log::Counters(numbers), past(text, at, b']')?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the short cut answered. If it did, it must agree with the full parse.
    fn is_answered(line: &str) -> bool {
        let (text, mut members, mut recorded) = (format!("{line}\n"), Members::default(), Recorded::default());
        let Some(length) = read(text.as_bytes(), &mut members, |found| recorded = found) else { return false };
        let mut full = Members::parse(line).expect(line);
        let added = Some(full[Key::Slotscope]).filter(|json| !json.is_empty());
        let added = added.map_or_else(Recorded::default, |json| Recorded::parse(json).expect(line));
        full.set(Some(Key::Slotscope), b"");
        assert_eq!((members, length), (full, text.len()), "{line}");
        assert!(recorded.counters == added.counters && recorded.traits == added.traits, "{line}");
        assert!(
            added.rare.is_none_or(|rare| rare.shared.is_empty() && rare.first.is_none() && !rare.disturbed),
            "{line}"
        );
        true
    }

    #[test]
    fn real_lines_and_damaged_copies_are_declined_or_give_the_full_parse() {
        let lines = Vec::from_iter(include_str!("../../tests/fixtures/recorded.jsonl").lines());
        assert!(2 * lines.iter().filter(|line| is_answered(line)).count() > lines.len());

        let patches =
            ["", "0", "7", "-", ".", "e", ",", ":", "\"", "\\", "}", "]", " ", "\r", "null", "9223372036854775807"];
        let (mut random, mut answered) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let line = lines[random.usize(..lines.len())];
            let start = line.floor_char_boundary(random.usize(..line.len()));
            let end = line.ceil_char_boundary(start + random.usize(..4));
            answered += u32::from(is_answered(
                &[&line[..start], patches[random.usize(..patches.len())], &line[end..]].concat(),
            ));
        }
        assert!(answered > 5000, "{answered}");
    }
}
