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

impl Interner {
    pub fn test(&mut self, id: &str) -> Result<u32, Error> {
        let half = self.by_traits.hasher().hash_one(id) as u32;
        let widen = |half: u32| u64::from(half) << 32 | u64::from(half);
        let is_it = |&(test, other): &(u32, u32)| other == half && self.tests.id(test) == id;
        if let Some(&(test, _)) = self.by_id.find(widen(half), is_it) {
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
