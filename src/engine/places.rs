//! Where the tests' time is: by folder, by file, by test and by fixture.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::fixtures::{self, FixtureTotal};
use crate::model::{Nanos, NodeId, Run, seconds};

/// A folder, a file or a test.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// Its path or its id. A folder's ends in a slash.
    pub name: String,
    /// How many tests it has.
    pub tests: u32,
    /// Their slot time, without the shared fixtures that were recorded.
    pub seconds: f64,
}

/// The costliest of one kind of place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranking {
    /// The costliest first.
    pub top: Vec<Place>,
    /// How many there are in all.
    pub count: usize,
}

/// The time of some runs together.
#[derive(Clone, Debug, PartialEq)]
pub struct Places {
    /// The slot time of all attempts, with all fixtures.
    pub seconds: f64,
    /// Each counts the folders within it too. One that holds every test, or nothing but one folder, is left out.
    pub folders: Ranking,
    /// The files.
    pub files: Ranking,
    /// The tests.
    pub tests: Ranking,
    /// The costliest first.
    pub fixtures: Vec<FixtureTotal>,
    /// A plain log does not.
    pub knows_fixtures: bool,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    tests: u32,
    time: Nanos,
}

impl Sum {
    fn add(&mut self, more: Self) {
        (self.tests, self.time) = (self.tests + more.tests, self.time.saturating_add(more.time));
    }
}

impl Places {
    /// The `most` costliest of each kind.
    pub fn of(runs: &[&Run], most: usize) -> Self {
        let mut tests = Vec::new();
        for run in runs {
            let first = tests.len();
            tests.extend(run.tests.iter().map(|test| (run.tests.id(test), Sum { tests: 1, time: 0 })));
            for attempt in &run.attempts {
                tests[first + usize::from(attempt.test)].1.add(Sum { tests: 0, time: attempt.own_length() });
            }
        }
        let mut files: HashMap<&str, Sum> = HashMap::default();
        tests.iter().for_each(|&(id, sum)| files.entry(NodeId(id).file()).or_default().add(sum));
        Self {
            seconds: runs.iter().flat_map(|run| &run.attempts).map(|attempt| seconds(attempt.length)).sum(),
            folders: ranked(folders(&files, tests.len()), most),
            files: ranked(files.into_iter().collect(), most),
            tests: ranked(tests, most),
            fixtures: fixtures::ranking(runs),
            knows_fixtures: runs.iter().any(|run| run.session.is_recorded()),
        }
    }
}

/// No real path is deeper, and each level of a made-up one would be hashed whole.
const MAX_DEPTH: usize = 16;

fn folders<'a>(files: &HashMap<&'a str, Sum>, all_tests: usize) -> Vec<(&'a str, Sum)> {
    let above = |path: &'a str| path.match_indices('/').take(MAX_DEPTH).map(move |(at, _)| &path[..=at]);
    let mut folders: HashMap<&str, Sum> = HashMap::default();
    for (file, &sum) in files {
        above(file).for_each(|folder| folders.entry(folder).or_default().add(sum));
    }
    let mut telling = folders.clone();
    telling.retain(|_, sum| sum.tests as usize != all_tests);
    for (folder, sum) in &folders {
        let parent = above(&folder[..folder.len() - 1]).last().filter(|parent| folders[parent].tests == sum.tests);
        parent.map(|parent| telling.remove(parent));
    }
    telling.into_iter().collect()
}

fn ranked(mut all: Vec<(&str, Sum)>, most: usize) -> Ranking {
    let count = all.len();
    if most < count {
        all.select_nth_unstable_by_key(most, |&(name, sum)| (Reverse(sum.time), name));
        all.truncate(most);
    }
    all.sort_unstable_by_key(|&(name, sum)| (Reverse(sum.time), name));
    let place = |(name, sum): (&str, Sum)| Place { name: name.into(), tests: sum.tests, seconds: seconds(sum.time) };
    Ranking { top: all.into_iter().map(place).collect(), count }
}
