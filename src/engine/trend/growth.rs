//! The tests that grew from one day to another. Daily means are all that is left once the logs are gone.

use foldhash::HashMap;

use crate::model::{TestDay, TestKey, median};

/// A test has grown if it takes this many times as long, and this many seconds more.
const LEAST_FACTOR: f64 = 1.5;
const LEAST_SECONDS: f64 = 0.05;

/// One test's mean cost on two days. `T` is whatever stands for the test.
#[derive(Clone, Debug, PartialEq)]
pub struct Growth<T> {
    pub test: T,
    pub before: f64,
    pub after: f64,
}

/// The tests that grew by more than tests in general did, which is the runners' doing. The most seconds come first.
pub fn grown(before: &[(TestKey, TestDay)], after: &[(TestKey, TestDay)]) -> Vec<Growth<TestKey>> {
    let before: HashMap<TestKey, &TestDay> = before.iter().map(|(test, day)| (*test, day)).collect();
    let both = |(test, after): &(TestKey, TestDay)| {
        let before = before.get(test)?;
        let (before, after) =
            before.work_seconds.zip(after.work_seconds).or(before.wall_seconds.zip(after.wall_seconds))?;
        Some(Growth { test: *test, before, after })
    };
    let mut tests = Vec::from_iter(after.iter().filter_map(both));
    let factors = tests.iter().filter(|test| test.before > 0.0).map(|test| test.after / test.before);
    let pace = median(&mut Vec::from_iter(factors)).unwrap_or(1.0).max(1.0);
    tests.retain(|test| test.after >= (LEAST_FACTOR * pace * test.before).max(pace * test.before + LEAST_SECONDS));
    tests.sort_by(|a, b| (b.after - b.before).total_cmp(&(a.after - a.before)));
    tests
}
