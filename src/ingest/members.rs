//! The few top-level members of a record that matter, found by a full parse.

use std::borrow::Cow;
use std::fmt;

use enum_map::{Enum, EnumMap};
use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// A top-level key that matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
pub enum Key {
    Kind,
    /// pytest-reportlog 0.4 names a subtest's type here.
    SubtestKind,
    Nodeid,
    When,
    Outcome,
    Wasxfail,
    Start,
    Stop,
    Duration,
    WorkerId,
    Node,
    ItemIndex,
    Exitstatus,
    PytestVersion,
    /// Whatever the compact dialect adds to a record.
    Slotscope,
}

impl Key {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"$report_type" => Self::Kind,
            b"_report_type" => Self::SubtestKind,
            b"nodeid" => Self::Nodeid,
            b"when" => Self::When,
            b"outcome" => Self::Outcome,
            b"wasxfail" => Self::Wasxfail,
            b"start" => Self::Start,
            b"stop" => Self::Stop,
            b"duration" => Self::Duration,
            b"worker_id" => Self::WorkerId,
            b"node" => Self::Node,
            b"item_index" => Self::ItemIndex,
            b"exitstatus" => Self::Exitstatus,
            b"pytest_version" => Self::PytestVersion,
            b"slotscope" => Self::Slotscope,
            _ => return None,
        })
    }
}

/// The JSON text of each member that matters; empty where the record lacks it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Members<'a>(EnumMap<Key, &'a [u8]>);

impl<'a> std::ops::Index<Key> for Members<'a> {
    type Output = &'a [u8];

    fn index(&self, key: Key) -> &Self::Output {
        &self.0[key]
    }
}

impl<'a> Members<'a> {
    #[inline(always)]
    pub fn set(&mut self, key: Option<Key>, value: &'a [u8]) {
        if let Some(key) = key {
            self.0[key] = value;
        }
    }

    /// Parses the line at the start of `text`, and returns its length too. The benchmark holds the skimmer against this.
    pub fn parse_line(text: &'a [u8]) -> Option<(Self, usize)> {
        let length = memchr::memchr(b'\n', text)? + 1;
        Some((Self::parse(str::from_utf8(&text[..length]).ok()?)?, length))
    }

    /// Parses a line that holds one JSON object.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut json = Deserializer::from_str(line);
        let members = json.deserialize_map(Self::default()).ok()?;
        json.end().ok().map(|()| members)
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    // Raw values are checked but not converted, so deep nesting, huge numbers and lone surrogates all pass.
    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.set(Key::named(&string(key.get().as_bytes()).unwrap_or_default()), value.get().as_bytes());
        }
        Ok(self)
    }
}

/// The content of a JSON string. It is UTF-8 unless it holds lone surrogates; [`text`] takes care of those.
#[inline(always)]
pub fn string(json: &[u8]) -> Option<Cow<'_, [u8]>> {
    let [b'"', content @ .., b'"'] = json else { return None };
    let is_plain = if content.len() < 16 {
        content.iter().all(|&byte| byte != b'\\')
    } else {
        memchr::memchr(b'\\', content).is_none()
    };
    if is_plain { Some(content.into()) } else { unescape_as_in_ids(content).or_else(|| unescape(json)).map(Cow::Owned) }
}

/// pytest has spelled out a parameter's odd characters already, so an id's only escapes are of backslashes and quotes.
fn unescape_as_in_ids(mut content: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(content.len());
    while let Some(at) = memchr::memchr(b'\\', content) {
        let (before, [_, escaped @ (b'\\' | b'"'), rest @ ..]) = content.split_at(at) else { return None };
        bytes.extend_from_slice(before);
        bytes.push(*escaped);
        content = rest;
    }
    bytes.extend_from_slice(content);
    Some(bytes)
}

#[cold]
fn unescape(json: &[u8]) -> Option<Vec<u8>> {
    struct Bytes;
    impl Visitor<'_> for Bytes {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.into())
        }
    }

    Deserializer::from_slice(json).deserialize_bytes(Bytes).ok()
}

/// The result of [`string`] as text. Bytes that are not UTF-8 are spelled out, so that distinct ids stay distinct.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\u{fffd}{byte:02x}")));
    }
    text.into()
}

/// Rewrites the bare `NaN`, `Infinity` and `-Infinity` that Python writes as `null`.
pub fn without_non_finite(line: &str) -> String {
    let mut json = String::with_capacity(line.len());
    let (mut rest, mut in_string) = (line, false);
    while let Some(first) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        let length = match (word, first) {
            (Some(word), _) => word.len(),
            (None, '\\') => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            (None, _) => first.len_utf8(),
        };
        json.push_str(if word.is_some() { "null" } else { &rest[..length] });
        in_string ^= first == '"';
        rest = &rest[length..];
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_has_the_content_that_serde_gives_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let letters =
                (0..random.usize(..12)).map(|_| ["\\", "\"", "n", "é", "\n", "a.py::test"][random.usize(..6)]);
            let content = String::from_iter(Vec::from_iter(letters));
            assert_eq!(string(&serde_json::to_vec(&content).unwrap()).as_deref(), Some(content.as_bytes()));
        }
    }
}
