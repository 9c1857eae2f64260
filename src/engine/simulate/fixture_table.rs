//! The shared fixtures of a workload.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::engine::fixtures::{Key, Work};
use crate::model::{Definition, FixtureName, Scope};

#[derive(Clone, Debug)]
pub struct Fixture {
    /// An inferred one has none.
    pub name: Option<String>,
    pub scope: Scope,
    /// Its class or file; empty for a wider scope.
    pub parent: String,
    /// Equal for the parameters of one fixture, of which a worker holds one at a time.
    pub family: usize,
    pub setup: Work,
    pub teardown: Work,
}

impl Fixture {
    pub fn key(&self) -> Key<'_> {
        Key { name: self.name.as_deref(), scope: self.scope, parent: &self.parent }
    }

    /// One set-up and its tear-down.
    pub fn work(&self) -> Work {
        self.setup + self.teardown
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Family<'a> {
    definition: Option<Definition<'a>>,
    scope: Scope,
    parent: &'a str,
}

/// Numbers fixtures as they are first needed.
#[derive(Default)]
pub struct FixtureTable<'a> {
    fixtures: IndexMap<Key<'a>, Fixture, RandomState>,
    families: HashMap<Family<'a>, usize>,
}

impl<'a> FixtureTable<'a> {
    pub fn number(&mut self, key: Key<'a>, setup: Work, teardown: Work) -> usize {
        let (Key { name, scope, parent }, entry) = (key, self.fixtures.entry(key));
        let number = entry.index();
        entry.or_insert_with(|| {
            let definition = name.map(|name| FixtureName(name).definition());
            let family = *self.families.entry(Family { definition, scope, parent }).or_insert(number);
            Fixture { name: name.map(String::from), scope, parent: parent.into(), family, setup, teardown }
        });
        number
    }

    pub fn into_fixtures(self) -> Vec<Fixture> {
        self.fixtures.into_values().collect()
    }
}
