//! What a run lost slot time to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use strum::IntoStaticStr;

use super::account::{Account, Part};
use super::causes::{Cause, Reason};
use crate::engine::fixtures::{self, Key, Total};
use crate::engine::measure::{Wait, Waiter, is_exempt, longest_of_each, waits_over};
use crate::engine::schedule::Schedule;
use crate::model::{Attempt, AttemptIndex, Outcome, Run, Scope, TimeSplit, nanos, seconds};

/// A slow fixture is named from this share of the slowest one's time on.
const NAMED_FROM: f64 = 0.05;

/// A problem, and its slot-seconds.
pub struct Loss {
    pub problem: Problem,
    pub lost: f64,
    /// Those that a change could do away with.
    pub avoidable: f64,
}

/// What is known of a run besides its tests.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub between_tests: Option<TimeSplit>,
    pub is_controller_busy: bool,
    pub other_threads: Option<f64>,
}

impl Loss {
    fn new(lost: f64, problem: Problem) -> Self {
        Self { problem, lost, avoidable: lost }
    }
}

/// What a finding is about. Attempts and waits are listed longest first.
#[derive(Clone, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Problem {
    /// These attempts never finished.
    Unfinished(Vec<AttemptIndex>),
    /// Workers died in these attempts.
    Crashed(Vec<AttemptIndex>),
    /// Slots sat idle while tests were still to run, for one kind of reason.
    Underfill {
        /// The reason of the costliest such window.
        reason: Reason,
        /// How many such windows there were.
        windows: usize,
        /// Their lengths together, in seconds.
        length: f64,
    },
    /// Slots sat idle while these attempts finished the run.
    Tail(Vec<AttemptIndex>),
    /// A shared fixture was set up more than once in one class, file or session. These details are of the costliest.
    RepeatedFixture {
        /// Its name; a plain log does not tell it.
        name: Option<String>,
        /// Its scope.
        scope: Scope,
        /// The class or the file; empty for a wider scope.
        parent: String,
        /// How many times it was set up there.
        uses: u32,
        /// Seconds for one set-up and its tear-down.
        each: f64,
        /// In how many other classes or files it was repeated too.
        other_places: usize,
        /// It was set up for each test in spite of its scope, as when each test has a process of its own.
        is_unshared: bool,
    },
    /// Shared fixtures took long even once.
    SlowFixtures(Vec<SlowFixture>),
    /// These attempts failed, and were run again.
    Reruns(Vec<AttemptIndex>),
    /// Tests held their slots while they slept or were blocked. These waited longest.
    Waiting(Vec<Wait>),
    /// Tests were ready to run, but had no CPU.
    Oversubscribed {
        /// How many threads of other programs competed for the CPUs, if the simulation found any.
        other_threads: Option<f64>,
    },
    /// Time passed before the first test.
    Startup,
    /// Time passed after the last test.
    WrapUp,
    /// Short gaps between tests added up, and the log does not tell what workers did in them.
    Gaps,
    /// Workers spent this between one test and the next.
    BetweenTests(TimeSplit),
    /// The same, while xdist's controller was too busy to answer them at once.
    Controller(TimeSplit),
    /// More workers would be faster.
    TooFewWorkers,
    /// Fewer would be.
    TooManyWorkers,
    /// Another way to deal the tests would be.
    Dealing,
}

/// A shared fixture, and what it took in the classes, files or sessions where it was set up once.
#[derive(Clone, Debug, PartialEq)]
pub struct SlowFixture {
    /// Its name.
    pub name: String,
    /// The time.
    pub seconds: f64,
}

impl Problem {
    /// The key used in JSON. Underfill goes by its reason.
    pub fn kind(&self) -> &'static str {
        if let Self::Underfill { reason, .. } = self { reason.kind() } else { self.into() }
    }

    /// Whether it is about tests that crashed or never finished.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Unfinished(_) | Self::Crashed(_))
    }
}

/// Those that are worth a finding, and any tests that crashed or never finished.
pub fn losses(schedule: &Schedule, account: &Account, causes: &[Cause], around: Surroundings) -> Vec<Loss> {
    let run = schedule.run;
    let mut totals = Vec::from_iter(fixtures::totals(&schedule.payments));
    totals.sort_unstable_by_key(|&(key, _)| key);
    let by_fixture = || totals.chunk_by(|(a, _), (b, _)| (a.name, a.scope) == (b.name, b.scope));

    let mut found = underfill(causes);
    found.extend(by_fixture().filter_map(repeated_fixture));
    found.extend(slow_fixtures(by_fixture()));
    found.extend(tail(schedule, account));
    found.extend(attempts_where(run, |at| run.attempts[at].outcome == Outcome::Rerun, Problem::Reruns));
    found.push(waiting(run, account));
    found.push(match around.between_tests {
        Some(time) if around.is_controller_busy => Loss::new(time.wall(), Problem::Controller(time)),
        Some(time) => Loss::new(time.wall(), Problem::BetweenTests(time)),
        None => Loss::new(account.get(Part::Gaps), Problem::Gaps),
    });
    found.extend(oversubscribed(account, around.other_threads));
    found.push(Loss::new(account.get(Part::Startup), Problem::Startup));
    found.push(Loss::new(account.get(Part::WrapUp), Problem::WrapUp));
    found.retain(|loss| account.is_notable(loss.avoidable));
    found.extend(attempts_where(
        run,
        |at| schedule.killed_its_worker(at) && !run.attempts[at].unfinished,
        Problem::Crashed,
    ));
    found.extend(attempts_where(run, |at| run.attempts[at].unfinished, Problem::Unfinished));
    found
}

fn longest_first(run: &Run, mut attempts: Vec<AttemptIndex>) -> Vec<AttemptIndex> {
    attempts.sort_by_key(|&attempt| Reverse(run.attempts[attempt].length));
    attempts
}

/// The attempts that were wasted in some way, if there were any. All their time counts as lost.
fn attempts_where(
    run: &Run,
    is_wasted: impl Fn(AttemptIndex) -> bool,
    problem: fn(Vec<AttemptIndex>) -> Problem,
) -> Option<Loss> {
    let attempts: Vec<_> = run.attempts.keys().filter(|&attempt| is_wasted(attempt)).collect();
    let lost = attempts.iter().map(|&attempt| seconds(run.attempts[attempt].length)).sum();
    (!attempts.is_empty()).then(|| Loss::new(lost, problem(longest_first(run, attempts))))
}

/// One for each kind of reason. Recorded time between tests is a loss of its own, in windows or not.
fn underfill(causes: &[Cause]) -> Vec<Loss> {
    let mut by_kind: BTreeMap<_, Vec<&Cause>> = BTreeMap::new();
    for cause in causes.iter().filter(|cause| !matches!(cause.reason, Reason::BetweenTests(_) | Reason::Controller)) {
        by_kind.entry(cause.reason.kind()).or_default().push(cause);
    }
    let loss = |causes: Vec<&Cause>| {
        let reason = causes.iter().max_by_key(|cause| cause.window.idle)?.reason;
        let length = causes.iter().map(|cause| seconds(cause.window.length())).sum();
        let lost = causes.iter().map(|cause| seconds(cause.window.idle)).sum();
        Some(Loss::new(lost, Problem::Underfill { reason, windows: causes.len(), length }))
    };
    by_kind.into_values().filter_map(loss).collect()
}

/// The tests that were still running in the second half of the drain.
fn tail(schedule: &Schedule, account: &Account) -> Option<Loss> {
    let lasts = || schedule.last_attempts();
    let drain_start = lasts().map(|last| schedule.interval(last).start).max()?;
    let end = lasts().map(|last| schedule.interval(last).end).max()?;
    let halfway = drain_start + (end - drain_start) / 2;
    let tail = lasts().filter(|&last| schedule.interval(last).end >= halfway).collect();
    Some(Loss::new(account.get(Part::Drain), Problem::Tail(longest_first(schedule.run, tail))))
}

/// Every set-up after the first in a class or file. `places` are those of one fixture.
fn repeated_fixture(places: &[(Key, Total)]) -> Option<Loss> {
    let repeated = || places.iter().filter(|(_, total)| total.uses() > 1);
    let lost = |(_, total): &(Key, Total)| total.each() * f64::from(total.uses() - 1);
    let (key, costliest) = repeated().max_by(|a, b| lost(a).total_cmp(&lost(b)))?;
    let problem = Problem::RepeatedFixture {
        name: key.name.map(String::from),
        scope: key.scope,
        parent: key.parent.into(),
        uses: costliest.uses(),
        each: costliest.each(),
        other_places: repeated().count() - 1,
        is_unshared: costliest.is_unshared,
    };
    let all_uses = repeated().map(|(_, total)| total.each() * f64::from(total.uses()));
    Some(Loss { problem, lost: repeated().map(lost).sum(), avoidable: all_uses.sum() })
}

/// The recorded fixtures, wherever they were not repeated.
fn slow_fixtures<'a>(by_fixture: impl Iterator<Item = &'a [(Key<'a>, Total)]>) -> Option<Loss> {
    let only_uses = |places: &[(Key, Total)]| {
        let seconds = places.iter().filter(|(_, total)| total.uses() == 1).map(|(_, total)| total.each()).sum();
        Some(SlowFixture { name: places.first()?.0.name?.into(), seconds })
    };
    let mut slow = Vec::from_iter(by_fixture.filter_map(only_uses));
    slow.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let (lost, slowest) = (slow.iter().map(|fixture| fixture.seconds).sum(), slow.first()?.seconds);
    slow.retain(|fixture| fixture.seconds >= NAMED_FROM * slowest);
    Some(Loss::new(lost, Problem::SlowFixtures(slow)))
}

/// Start-up and wrap-up are taken to have been as short of CPUs as the tests were.
fn oversubscribed(account: &Account, other_threads: Option<f64>) -> Option<Loss> {
    let lost = Some(account.get(Part::Runqueue)).filter(|&lost| account.is_notable(lost))?;
    let around = (account.get(Part::Startup) + account.get(Part::WrapUp)) * lost / (lost + account.get(Part::Cpu));
    Some(Loss { problem: Problem::Oversubscribed { other_threads }, lost, avoidable: lost + around })
}

/// All the wait of the account. Tests that are exempt from the ceiling are meant to wait, so they are not named.
fn waiting(run: &Run, account: &Account) -> Loss {
    let (lost, shortest) = (account.get(Part::Wait), (account.paid / 1000.0).clamp(0.1, 1.0));
    if !account.is_notable(lost) {
        return Loss::new(lost, Problem::Waiting(Vec::new()));
    }
    let exempt = run.attempts.iter().filter(|attempt| is_exempt(run, attempt.test)).filter_map(Attempt::used);
    let meant: f64 = exempt.map(|used| used.split().wait).sum();
    let waits = waits_over(run, nanos(shortest)).filter(|wait| matches!(wait.waiter, Waiter::Test(_)));
    Loss { problem: Problem::Waiting(longest_of_each(waits.collect())), lost, avoidable: lost - meant }
}
