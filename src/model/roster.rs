//! The distinct tests of a run.

use serde::{Deserialize, Serialize};

use super::Scope;

/// What the recorder knows about a test besides its id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Traits {
    /// Names of its markers.
    pub markers: Vec<String>,
    /// Its `xdist_group`.
    pub group: Option<String>,
    /// The shared fixtures that it needs, named as in [`FixtureCost`](super::FixtureCost).
    pub fixtures: Vec<String>,
}

/// The distinct tests of a run, numbered in order of first appearance. The ids share one allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tests {
    text: String,
    ends: Vec<u32>,
    /// Each test's place in the collection.
    pub(crate) places: Vec<u32>,
    /// Each test's index into `traits`. It may be shorter than the list of tests.
    pub(crate) trait_of: Vec<Option<u32>>,
    pub(crate) traits: Vec<Traits>,
}

impl Tests {
    /// Adds a test and returns its number. All ids together must stay under 4 GiB.
    pub fn push(&mut self, id: &str) -> u32 {
        let test = self.ends.len() as u32;
        self.text.push_str(id);
        self.ends.push(self.text.len() as u32);
        self.places.push(test);
        test
    }

    /// How many tests there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// A test's node id.
    pub fn id(&self, test: u32) -> &str {
        let start = test.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start as usize..self.ends[test as usize] as usize]
    }

    /// A test's markers, group and shared fixtures, if they were recorded.
    pub fn traits(&self, test: u32) -> Option<&Traits> {
        self.traits.get((*self.trait_of.get(test as usize)?)? as usize)
    }

    /// The start of a test's id that names its class or its file; empty for a wider scope.
    /// A test outside any class has its file as its class.
    pub(crate) fn parent(&self, test: u32, scope: Scope) -> &str {
        let id = self.id(test);
        let bytes = id.as_bytes();
        let mut joints = memchr::memchr_iter(b':', bytes).filter(|&at| bytes.get(at + 1) == Some(&b':'));
        let file = joints.next().unwrap_or(id.len());
        match scope {
            Scope::Class => {
                let parameters = memchr::memchr(b'[', &bytes[file..]).map_or(id.len(), |at| file + at);
                &id[..joints.take_while(|&at| at < parameters).last().unwrap_or(file)]
            }
            Scope::Module => &id[..file],
            Scope::Package | Scope::Session => "",
        }
    }

    /// Whether `class` is a test's parent in [`Scope::Class`]. It is quicker to check than to find.
    pub(crate) fn is_in_class(&self, test: u32, class: &str) -> bool {
        let name = self.id(test).strip_prefix(class).and_then(|rest| rest.strip_prefix("::")).map(str::as_bytes);
        name.is_some_and(|name| memchr::memchr2(b':', b'[', name).is_none_or(|at| name[at] == b'['))
    }

    pub(crate) fn text_len(&self) -> usize {
        self.text.len()
    }
}
