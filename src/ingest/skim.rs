//! A short cut past the full parse.
//!
//! A test's three reports are nearly the same text, and all reports have the same keys. So a line is compared with a recent
//! line like it: what is equal was checked then and means the same now, and only the values that differ are scanned.
//! Whatever the short cut is not sure of, it leaves to [`Members::parse`]. A property test holds the two to the same answers.

use super::members::{Key, Members};
use super::scan::{block, common_prefix, past, past_line_end, past_separator, past_value, special};

/// Under xdist, the reports of this many tests can be interleaved and still find each other.
const REMEMBERED: usize = 16;

/// Where one top-level value lies in its line.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    end: usize,
    key: Option<Key>,
}

/// A line that has been checked.
#[derive(Default)]
struct Known<'a> {
    /// The line and whatever follows it, so that whole blocks can be compared.
    text: &'a [u8],
    /// The line's length; 0 while nothing is known.
    length: usize,
    places: Vec<Place>,
    members: Members<'a>,
}

/// Skims the lines of one chunk.
#[derive(Default)]
pub struct Skimmer<'a> {
    known: [Known<'a>; REMEMBERED],
    /// For each known line, the end of its first value and where that lies. The first value names the test.
    marks: [(usize, [u8; 16]); REMEMBERED],
    /// The known line that was used last, and the one that was replaced last.
    used: usize,
    replaced: usize,
}

impl<'a> Skimmer<'a> {
    /// Skims the line at the start of `text`, and returns its members and its length, newline included.
    #[inline]
    pub fn skim(&mut self, text: &'a [u8]) -> Option<(&Members<'a>, usize)> {
        let mark_at = |at: usize| block(text, at);
        let mut newest_first = (0..REMEMBERED).map(|age| (self.replaced + REMEMBERED - age) % REMEMBERED);
        let same_test = newest_first.find(|&which| mark_at(self.marks[which].0) == Some(self.marks[which].1));
        let which = same_test.unwrap_or_else(|| self.copy_last_used());
        let known = &mut self.known[which];
        if known.update(text).or_else(|| known.learn(text)).is_none() {
            known.length = 0;
            return None;
        }
        known.text = text;
        if same_test.is_none() {
            let at = known.places[0].end.saturating_sub(16);
            self.marks[which] = (at, mark_at(at).unwrap_or_default());
        }
        self.used = which;
        Some((&known.members, known.length))
    }

    fn copy_last_used(&mut self) -> usize {
        self.replaced = (self.replaced + 1) % REMEMBERED;
        if let Ok([from, to]) = self.known.get_disjoint_mut([self.used, self.replaced]) {
            (to.text, to.length, to.members) = (from.text, from.length, from.members);
            to.places.clone_from(&from.places);
        }
        self.replaced
    }
}

impl<'a> Known<'a> {
    /// Becomes the line at the start of `text`, if that differs only in top-level values.
    #[inline]
    fn update(&mut self, text: &'a [u8]) -> Option<()> {
        let (before, length) = (self.text, Some(self.length).filter(|&length| length > 0)?);
        // Positions that correspond, in the new line and the known one.
        let (mut new, mut old) = (0, 0);
        let mut differs = common_prefix(text, before, length);
        for place in &mut self.places {
            // A value is the same only if the byte after it is too: `12` starts like `123`.
            if place.end < differs {
                (place.start, place.end) = (place.start - old + new, place.end - old + new);
                continue;
            }
            if differs < place.start {
                return None;
            }
            let start = place.start - old + new;
            (new, old) = (past_value(text, start, 0)?, place.end);
            (place.start, place.end) = (start, new);
            self.members.set(place.key, &text[start..new]);
            differs = old + common_prefix(&text[new..], &before[old..], length - old);
        }
        (differs == length).then(|| self.length = length - old + new)
    }

    /// Becomes the line at the start of `text`, by scanning all of it.
    #[cold]
    fn learn(&mut self, text: &'a [u8]) -> Option<()> {
        self.places.clear();
        self.members = Members::default();
        let mut at = past(text, 0, b'{')?;
        loop {
            let name = past(text, at, b'"')?;
            let name_end = special(text, name);
            let start = past_separator(text, past(text, name_end, b'"')?, b':')?;
            let (end, key) = (past_value(text, start, 0)?, Key::named(&text[name..name_end]));
            // Of a key that is repeated, the last value counts.
            if key.is_some_and(|key| !self.members[key].is_empty()) {
                self.places.iter_mut().rfind(|place| place.key == key)?.key = None;
            }
            self.places.push(Place { start, end, key });
            self.members.set(key, &text[start..end]);
            let Some(next) = past_separator(text, end, b',') else {
                self.length = past_line_end(text, end)?;
                return Some(());
            };
            at = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn string() -> impl Strategy<Value = String> {
        r#""([a-z :,{}\[\]é]{0,20}|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}|\\ud83d){0,5}""#
    }

    fn key() -> impl Strategy<Value = String> {
        prop_oneof![9 => r#""(nodeid|when|start|stop|\$report_type|node|st\\u006fp|keywords)""#, 1 => string()]
    }

    fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        (vec((key(), ": ?", value), 0..6), ", ?").prop_map(|(members, comma)| {
            let members: Vec<_> = members.into_iter().map(|(key, colon, value)| key + &colon + &value).collect();
            format!("{{{}}}", members.join(&comma))
        })
    }

    fn value() -> impl Strategy<Value = String> {
        let number = r"1|-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,3})?";
        prop_oneof![string(), number, "null|true|false"].prop_recursive(4, 30, 4, |value| {
            let array = vec(value.clone(), 0..4).prop_map(|all| format!("[{}]", all.join(", ")));
            prop_oneof![array, object(value)]
        })
    }

    /// Skims the lines as one chunk, and checks that the short cut agrees with the full parse wherever it answers.
    fn answered(lines: &[String]) -> usize {
        let text = lines.join("\n") + "\n";
        let (mut skimmer, mut rest, mut count) = (Skimmer::default(), &text[..], 0);
        while let Some((line, after)) = rest.split_once('\n') {
            if let Some((members, length)) = skimmer.skim(rest.as_bytes()) {
                assert_eq!((Some(*members), length), (Members::parse(line), line.len() + 1), "{line}");
                count += 1;
            }
            rest = after;
        }
        count
    }

    proptest! {
        #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn lines_that_share_keys_and_values_give_the_full_parse(
            keys in vec(key(), 1..7), values in vec(value(), 4), picks in vec(vec(0..4usize, 7), 1..40),
        ) {
            let line = |picks: &Vec<usize>| {
                let members: Vec<_> = keys.iter().zip(picks).map(|(key, &pick)| format!("{key}: {}", values[pick])).collect();
                format!("{{{}}}", members.join(", "))
            };
            let lines: Vec<_> = picks.iter().map(line).collect();
            let has_escaped_key = keys.iter().any(|key| key.contains('\\'));
            prop_assert_eq!(answered(&lines), if has_escaped_key { 0 } else { lines.len() });
        }

        #[test]
        fn damaged_copies_of_a_line_are_declined_or_give_the_full_parse(
            line in object(value()), damages in vec((any::<Index>(), 0..4usize, r#"[\x00\n\t\r"\\,:{}\[\] 01e.\-u]{0,2}"#), 20),
        ) {
            let damaged = damages.iter().map(|(at, cut, patch)| {
                let start = line.floor_char_boundary(at.index(line.len()));
                format!("{}{patch}{}", &line[..start], &line[line.ceil_char_boundary(start + cut)..])
            });
            answered(&Vec::from_iter(damaged.flat_map(|damaged| [line.clone(), damaged])));
        }
    }
}
