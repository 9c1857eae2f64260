//! Which shard runs each test, and what each test is expected to cost.

use std::collections::BTreeMap;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::{Dist, NodeId};

/// What `slotscope plan` writes. Times are in seconds, and shards count from 1.
///
/// A test takes each value from its own entry, or else its class's, or else its file's. So few tests need an entry, and
/// one that the plan has never seen goes where its neighbours went. A function can have a shard for all its parameters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// How many shards it has. At least 1.
    pub shards: u32,
    /// The workers in each, for which they were balanced.
    pub workers: u32,
    /// Those of `loadfile`, `loadscope` and `loadgroup` whose units no two shards share.
    pub keeps: Vec<Dist>,
    /// What each shard's tests are expected to take together, without their shared fixtures.
    pub work: Vec<f64>,
    /// What a test in an unknown file is expected to take.
    pub seconds: f64,
    /// What each session or package fixture takes, by name.
    pub fixtures: BTreeMap<String, f64>,
    /// By the node id of a file, a class, a function or a test.
    pub entries: IndexMap<String, PlanEntry, RandomState>,
}

/// What a plan says of a file, a class or a test.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlanEntry {
    /// Its shard.
    pub shard: Option<u32>,
    /// What each of its tests takes.
    pub seconds: Option<f64>,
    /// The names of the shared fixtures that each of them needs.
    pub needs: Option<Vec<String>>,
    /// What each fixture takes that lives as long as this file or class.
    pub fixtures: BTreeMap<String, f64>,
}

impl Plan {
    /// The most shards that a plan can have.
    pub const MAX_SHARDS: u32 = 256;

    /// The plan that knows no file, and so places each by its hash.
    pub fn blank(shards: u32) -> Self {
        Self { shards, keeps: Dist::KEEPING_UNITS.into(), ..Self::default() }
    }

    /// The shard of a test that was collected from `file`. Nothing else has a say in it.
    ///
    /// A plugin may give a test an id that names another file. It then stays with the file that it came from, since no
    /// other shard is sure to collect it.
    pub fn shard_of(&self, file: &str, id: NodeId) -> u32 {
        if self.shards == 1 {
            return 1;
        }
        let id = id.without_group();
        // A shard collects the files that its keys name. The class of `a.py:::b` is `a.py:`, which names another.
        let shard_at = |key: &str| self.entries.get(key)?.shard.filter(|_| NodeId(key).file() == file);
        let listed = || [id.0, id.function(), id.class()].into_iter().find_map(shard_at);
        (id.file() == file).then(listed).flatten().unwrap_or_else(|| self.home_of(file))
    }

    /// The shard of those of a file's tests that have none of their own.
    fn home_of(&self, file: &str) -> u32 {
        self.entries.get(file).and_then(|entry| entry.shard).unwrap_or_else(|| {
            let hash = Sha256::digest(file);
            1 + u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) % self.shards
        })
    }

    /// Tells whether a shard has to collect a file: whether [`shard_of`](Self::shard_of) can give it any of its tests.
    pub fn collected_by(&self, shard: u32) -> impl Fn(&str) -> bool {
        let own = self.entries.iter().filter(|(_, entry)| entry.shard == Some(shard));
        let files: HashSet<&str> = own.map(|(key, _)| NodeId(key).file()).collect();
        move |file| files.contains(file) || self.home_of(file) == shard
    }
}

/// The part of a plan that a run was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanShare {
    /// Equal for plans with the same content.
    pub digest: String,
    /// The run's shard, counted from 1.
    pub shard: u32,
    /// How many shards the plan has.
    pub shards: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_whose_name_begins_with_a_colon_is_in_a_shard_that_collects_its_file() {
        let entry = |(key, shard): (&str, u32)| (key.into(), PlanEntry { shard: Some(shard), ..PlanEntry::default() });
        let plan = Plan { entries: [("a.py", 1), ("a.py:", 2)].map(entry).into_iter().collect(), ..Plan::blank(2) };
        assert_eq!(plan.shard_of("a.py", NodeId("a.py:::b")), 1);
        assert!(plan.collected_by(1)("a.py"));
    }
}
