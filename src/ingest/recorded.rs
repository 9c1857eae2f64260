//! What the recorder adds to a report.
//!
//! Nearly every report has nothing, or its counters, or those and its test's traits. These three forms are read directly,
//! and anything else by serde. A test holds the two to the same answers.

use super::event::Text;
use super::number::whole_number;
use super::scan::{past, past_digits, past_value};
use crate::format::{Stored, log};
use crate::model::Counters;

#[derive(Default)]
pub struct Recorded<'a> {
    pub counters: Option<Counters>,
    /// As JSON. Most tests share theirs, so each text is parsed only once.
    pub traits: Option<Text<'a>>,
    /// The other members, if there may be any.
    pub rare: Option<Box<log::Recorded>>,
}

impl<'a> Recorded<'a> {
    /// `json` is a valid value, or empty. One that cannot be understood says nothing.
    #[inline(always)]
    pub fn parse<'b>(json: &'b [u8], keep: impl Fn(Text<'b>) -> Text<'a>) -> Option<Self> {
        if json.len() <= "{}".len() {
            return None;
        }
        match usual(json) {
            Some(usual) => Some(Self { counters: usual.counters, traits: usual.traits.map(keep), rare: None }),
            None => Self::in_full(json),
        }
    }

    fn in_full(json: &[u8]) -> Option<Self> {
        let mut all: Box<log::Recorded> = serde_json::from_slice(json).ok()?;
        Some(Self {
            counters: all.counters.take().into_model(),
            traits: all.traits.take().map(|traits| traits.get().as_bytes().to_vec().into()),
            rare: Some(all),
        })
    }
}

#[inline]
fn usual(json: &[u8]) -> Option<Recorded<'_>> {
    let past_text = |at: usize, text: &[u8]| json.get(at..)?.starts_with(text).then_some(at + text.len());
    let (mut at, mut numbers) = (past_text(0, b"{\"counters\":")?, [None; 10]);
    for (place, number) in numbers.iter_mut().enumerate() {
        let start = past(json, at, if place == 0 { b'[' } else { b',' })?;
        at = past_digits(json, start)?;
        *number = Some(whole_number(&json[..at], at - start)?);
    }
    let counters = Some(log::Counters(numbers).into_model());
    if &json[at..] == b"]}" {
        return Some(Recorded { counters, ..Recorded::default() });
    }
    let start = past_text(at, b"],\"traits\":{")? - 1;
    let end = past_value(json, start, 0).filter(|end| end + 1 == json.len())?;
    Some(Recorded { counters, traits: Some(json[start..end].into()), rare: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_forms_are_read_as_serde_reads_them_and_others_are_left_to_it() {
        let (mut random, mut answered) = (fastrand::Rng::with_seed(1), 0);
        let ends = ["", r#","traits":{"markers":["a}"]}"#, r#","traits":{},"disturbed":true"#, r#","traits":null"#];
        for _ in 0..5000 {
            let count = [10, 10, 10, 9, 11][random.usize(..5)];
            let number = |_| match random.u32(..200) {
                0 => "null".into(),
                1 => ["-1", "1.5", "1e3", "9223372036854775808", "99999999999999999999"][random.usize(..5)].into(),
                _ => (random.i64(0..) >> random.u32(..63)).to_string(),
            };
            let numbers = Vec::from_iter((0..count).map(number)).join(",");
            let json = format!(r#"{{"counters":[{numbers}]{}}}"#, ends[random.usize(..ends.len())]);
            if let Some(quick) = usual(json.as_bytes()) {
                let full = Recorded::in_full(json.as_bytes()).expect(&json);
                assert!(quick.counters == full.counters && quick.traits == full.traits, "{json}");
                assert!(!full.rare.unwrap().disturbed, "{json}");
                answered += 1;
            }
        }
        assert!(answered > 1000, "{answered}");
    }
}
