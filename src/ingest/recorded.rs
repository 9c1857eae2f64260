//! What the recorder adds to a report.

use super::event::Text;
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

impl Recorded<'_> {
    /// A value that cannot be understood says nothing.
    pub fn parse(json: &[u8]) -> Option<Self> {
        let mut all: Box<log::Recorded> = serde_json::from_slice(json).ok()?;
        Some(Self {
            counters: all.counters.take().into_model(),
            traits: all.traits.take().map(|traits| traits.get().as_bytes().to_vec().into()),
            rare: Some(all),
        })
    }
}
