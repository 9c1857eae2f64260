//! Who waited, and for how long.

use foldhash::{HashSet, HashSetExt};

use crate::model::{Attempt, Counters, Nanos, Phase, Run, Scope, TestIndex, TimeSplit, seconds};

/// Something that can hold a slot while it waits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Waiter {
    /// A test, without its shared fixtures.
    Test(TestIndex),
    /// The set-up or the tear-down of a shared fixture.
    Fixture {
        /// Its name.
        name: String,
        /// Its scope.
        scope: Scope,
        /// Which of the two.
        phase: Phase,
    },
}

/// One execution of a test or a shared fixture, and where its time went.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    /// What it was.
    pub waiter: Waiter,
    /// Its time.
    pub time: TimeSplit,
}

/// The split of every test and shared fixture that was recorded.
pub fn total(run: &Run) -> Option<TimeSplit> {
    let fixtures = run.attempts.iter().flat_map(Attempt::fixtures).map(|cost| cost.used);
    run.attempts.iter().filter_map(Attempt::used).chain(fixtures).map(Counters::split).reduce(TimeSplit::plus)
}

pub fn is_exempt(run: &Run, test: TestIndex) -> bool {
    run.tests.traits(test).is_some_and(|traits| traits.markers.iter().any(|marker| run.options.exempts_marker(marker)))
}

/// Every execution that waited longer than `ceiling` and is not exempt.
pub fn waits_over(run: &Run, ceiling: Nanos) -> impl Iterator<Item = Wait> {
    let too_long =
        move |used: Counters| (used.wall > ceiling).then(|| used.split()).filter(|time| time.wait > seconds(ceiling));
    let tests = run.attempts.iter().filter_map(move |attempt| {
        let time = too_long(attempt.used()?).filter(|_| !is_exempt(run, attempt.test))?;
        Some(Wait { waiter: Waiter::Test(attempt.test), time })
    });
    let fixtures = run.attempts.iter().flat_map(Attempt::fixtures).filter_map(move |cost| {
        let time = too_long(cost.used).filter(|_| !run.options.exempts_fixture(&cost.name))?;
        Some(Wait { waiter: Waiter::Fixture { name: cost.name.clone(), scope: cost.scope, phase: cost.phase }, time })
    });
    tests.chain(fixtures)
}

/// Each waiter's longest wait, the longest first.
pub fn longest_of_each(mut waits: Vec<Wait>) -> Vec<Wait> {
    waits.sort_by(|a, b| b.time.wait.total_cmp(&a.time.wait));
    let mut seen = HashSet::new();
    waits.retain(|wait| seen.insert(wait.waiter.clone()));
    waits
}
