//! The few top-level members of a record that matter, found by a full parse.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// The JSON text of each member that matters; empty where the record lacks it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Members<'a> {
    pub kind: &'a [u8],
    /// pytest-reportlog 0.4 names a subtest's type here.
    pub subtest_kind: &'a [u8],
    pub nodeid: &'a [u8],
    pub when: &'a [u8],
    pub outcome: &'a [u8],
    pub wasxfail: &'a [u8],
    pub start: &'a [u8],
    pub stop: &'a [u8],
    pub duration: &'a [u8],
    pub worker_id: &'a [u8],
    pub node: &'a [u8],
    pub item_index: &'a [u8],
    pub exitstatus: &'a [u8],
    pub pytest_version: &'a [u8],
    /// Whatever the compact dialect adds to a record.
    pub slotscope: &'a [u8],
}

impl<'a> Members<'a> {
    #[inline(always)]
    pub fn set(&mut self, key: &[u8], value: &'a [u8]) {
        match key {
            b"$report_type" => self.kind = value,
            b"_report_type" => self.subtest_kind = value,
            b"nodeid" => self.nodeid = value,
            b"when" => self.when = value,
            b"outcome" => self.outcome = value,
            b"wasxfail" => self.wasxfail = value,
            b"start" => self.start = value,
            b"stop" => self.stop = value,
            b"duration" => self.duration = value,
            b"worker_id" => self.worker_id = value,
            b"node" => self.node = value,
            b"item_index" => self.item_index = value,
            b"exitstatus" => self.exitstatus = value,
            b"pytest_version" => self.pytest_version = value,
            b"slotscope" => self.slotscope = value,
            _ => {}
        }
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
            self.set(&string(key.get().as_bytes()).unwrap_or_default(), value.get().as_bytes());
        }
        Ok(self)
    }
}

/// The content of a JSON string. It is UTF-8 unless it holds lone surrogates; [`text`] takes care of those.
#[inline]
pub fn string(json: &[u8]) -> Option<Cow<'_, [u8]>> {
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

    let [b'"', content @ .., b'"'] = json else { return None };
    if content.iter().fold(true, |plain, &byte| plain & (byte != b'\\')) {
        return Some(content.into());
    }
    Deserializer::from_slice(json).deserialize_bytes(Bytes).ok().map(Cow::Owned)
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
