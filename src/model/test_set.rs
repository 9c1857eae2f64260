//! The distinct tests of a run.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use typed_index_collections::TiVec;

use super::id_table::IdTable;
use super::{NodeId, TestIndex, count};

/// What the recorder knows about a test besides its id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traits {
    /// Names of its markers.
    pub markers: Vec<String>,
    /// Its `xdist_group`.
    pub group: Option<String>,
    /// The shared fixtures that it needs, named as in [`FixtureCost`](super::FixtureCost).
    pub fixtures: Vec<String>,
}

/// A place in the set of traits, which most tests share with their neighbours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TraitsIndex(u32);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    /// Where its id ends in the text. It begins where the one before ends.
    id_end: u32,
    place: u32,
    traits: Option<TraitsIndex>,
}

/// The distinct tests of a run, numbered in order of first appearance. The ids share one allocation.
#[derive(Clone, Debug, Default)]
pub struct Tests {
    text: String,
    entries: TiVec<TestIndex, Entry>,
    by_id: IdTable,
    hasher: RandomState,
    traits: IndexSet<Traits, RandomState>,
}

impl Tests {
    /// The test with this id, which is added if it is new. All ids together must stay under 4 GiB.
    #[inline]
    pub fn add(&mut self, id: &str) -> TestIndex {
        let hash = self.hash(id.as_bytes());
        self.find_hashed(id, hash).unwrap_or_else(|| {
            self.text.push_str(id);
            let entry = Entry { id_end: count(self.text.len()), place: count(self.len()), traits: None };
            let test = self.entries.push_and_get_key(entry);
            self.by_id.insert(hash, test);
            test
        })
    }

    /// The test with this id.
    pub fn find(&self, id: &str) -> Option<TestIndex> {
        self.find_hashed(id, self.hash(id.as_bytes()))
    }

    /// Makes it quicker to add or find these ids next.
    pub(crate) fn expect<'a>(&self, ids: impl Iterator<Item = &'a [u8]>) {
        if self.by_id.is_large() {
            self.by_id.fetch(&Vec::from_iter(ids.map(|id| self.hash(id))));
        }
    }

    fn hash(&self, id: &[u8]) -> u32 {
        self.hasher.hash_one(id) as u32
    }

    #[inline]
    fn find_hashed(&self, id: &str, hash: u32) -> Option<TestIndex> {
        self.by_id.find(hash, |test| self.id(test) == id)
    }

    /// How many tests there are.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Every test, in order.
    pub fn iter(&self) -> impl Iterator<Item = TestIndex> + use<> {
        (0..self.len()).map(TestIndex::from)
    }

    /// A test's node id.
    #[inline]
    pub fn id(&self, test: TestIndex) -> &str {
        let start = test.0.checked_sub(1).map_or(0, |before| self.entries[TestIndex(before)].id_end);
        &self.text[start as usize..self.entries[test].id_end as usize]
    }

    /// The same, ready to be taken apart.
    pub fn node_id(&self, test: TestIndex) -> NodeId<'_> {
        NodeId(self.id(test))
    }

    /// A test's place in the collection: xdist's number for it, or else its place in the order that tests ran.
    pub fn place(&self, test: TestIndex) -> u32 {
        self.entries[test].place
    }

    /// A test's markers, group and shared fixtures, if they were recorded.
    pub fn traits(&self, test: TestIndex) -> Option<&Traits> {
        self.traits.get_index(self.entries[test].traits?.0 as usize)
    }

    /// A test's `xdist_group`, as it was recorded or as its id has it.
    pub fn group(&self, test: TestIndex) -> Option<&str> {
        self.traits(test).and_then(|traits| traits.group.as_deref()).or(self.node_id(test).xdist_group())
    }

    pub(crate) fn set_place(&mut self, test: TestIndex, place: u32) {
        self.entries[test].place = place;
    }

    pub(crate) fn set_traits(&mut self, test: TestIndex, traits: Traits) -> TraitsIndex {
        let index = TraitsIndex(count(self.traits.insert_full(traits).0));
        self.share_traits(test, index);
        index
    }

    /// Gives a test the traits that another was given.
    pub(crate) fn share_traits(&mut self, test: TestIndex, traits: TraitsIndex) {
        self.entries[test].traits = Some(traits);
    }

    /// The length of all ids together.
    pub(crate) fn text_len(&self) -> usize {
        self.text.len()
    }
}

impl PartialEq for Tests {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |test| {
            (self.id(test), self.place(test), self.traits(test))
                == (other.id(test), other.place(test), other.traits(test))
        };
        self.len() == other.len() && self.iter().all(is_same)
    }
}
