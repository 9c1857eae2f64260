//! Gives each distinct test, and each distinct set of traits, a number.

use std::hash::BuildHasher;

use foldhash::HashMap;
use hashbrown::HashTable;

use super::{Error, Limit};
use crate::model::{Tests, Traits};

#[derive(Default)]
pub struct Interner {
    pub tests: Tests,
    /// Each test with half of its hash, so that growing the table touches no text.
    by_id: HashTable<(u32, u32)>,
    by_traits: HashMap<Traits, u32>,
}

/// The table uses both the top and the bottom bits of a hash.
fn widen(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}

impl Interner {
    fn half_hash(&self, id: &str) -> u32 {
        self.by_traits.hasher().hash_one(id) as u32
    }

    #[inline]
    fn find_hashed(&self, id: &str, half: u32) -> Option<u32> {
        let is_it = |&(test, other): &(u32, u32)| other == half && self.tests.id(test) == id;
        self.by_id.find(widen(half), is_it).map(|&(test, _)| test)
    }

    /// The number of a test that has been seen.
    pub fn find(&self, id: &str) -> Option<u32> {
        self.find_hashed(id, self.half_hash(id))
    }

    /// The number of a test, which is added if it is new.
    pub fn test(&mut self, id: &str) -> Result<u32, Error> {
        let half = self.half_hash(id);
        if let Some(test) = self.find_hashed(id, half) {
            return Ok(test);
        }
        Limit::TEST_ID.check(id.len())?;
        Limit::TEST_IDS.check(self.tests.text_len() + id.len())?;
        Limit::ATTEMPTS.check(self.tests.len() + 1)?;
        let test = self.tests.push(id);
        self.by_id.insert_unique(widen(half), (test, half), |&(_, half)| widen(half));
        Ok(test)
    }

    pub fn describe(&mut self, test: u32, traits: Traits) {
        let tests = &mut self.tests;
        let number = *self.by_traits.entry(traits).or_insert_with_key(|traits| {
            tests.traits.push(traits.clone());
            tests.traits.len() as u32 - 1
        });
        tests.trait_of.resize(tests.len(), None);
        tests.trait_of[test as usize] = Some(number);
    }
}
