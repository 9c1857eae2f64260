//! What each test and each fixture cost in one run.

use super::{Basis, OneSided};
use crate::engine::fixtures::{self, Work};
use crate::model::{
    Attempt, AttemptIndex, Counters, FixtureName, Outcome, Phase, Run, Scope, TestIndex, Tests, seconds,
};

/// One execution's cost. A wall time counts as CPU time, since it too grows with the load on the runner.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub work: Work,
    /// Run-queue time that may be wait or CPU time on a quiet runner.
    pub hidden: f64,
}

impl Cost {
    /// A test that polls until a deadline waits less for each second that it is queued. And where threads or processes
    /// share the work, the split between CPU and run queue is only an estimate.
    pub fn of(used: Counters) -> Self {
        let time = used.split();
        let may_hide = used.was_helped() || time.wait > time.cpu / 10.0;
        Self { work: time.into(), hidden: time.runqueue.filter(|_| may_hide).unwrap_or(0.0) }
    }

    fn of_wall(seconds: f64) -> Self {
        Self { work: Work { cpu: seconds, wait: 0.0 }, hidden: 0.0 }
    }
}

/// The last try of a test that did not fail.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Its place among the candidate's tests.
    pub test: TestIndex,
    pub attempt: AttemptIndex,
    pub cost: Cost,
    /// Its seconds with its function fixtures, which come and go with it.
    pub whole: f64,
    /// A test that was skipped is not compared with itself when it ran.
    pub was_skipped: bool,
    /// Whether it imported a module or collected all garbage, if that was recorded.
    pub is_disturbed: Option<bool>,
}

/// One set-up or tear-down of a shared fixture.
pub struct Use {
    pub fixture: (Option<String>, Scope),
    /// Its class or file, its parameter, and which of the two it was.
    pub place: (String, String, Phase),
    pub cost: Cost,
}

pub struct Sampled {
    pub samples: Vec<Sample>,
    /// The candidate's tests that this run has, whatever became of them.
    pub present: Vec<TestIndex>,
    /// Its tests that the candidate lacks.
    pub unmatched: Vec<OneSided>,
    pub shared: Vec<Use>,
    /// The CPU time that its tests took, over what they usually take in the baseline.
    pub speed: Option<f64>,
}

impl Sampled {
    /// `ids` are the candidate's tests.
    pub fn of(run: &Run, ids: &Tests, basis: Basis) -> Self {
        let (shared, inferred) = shared_fixtures(run, basis);
        let cost_of = |index: AttemptIndex, attempt: &Attempt| match basis {
            Basis::WallTime => {
                let of_fixtures = inferred.get(&index).copied().unwrap_or(0.0);
                Some(Cost::of_wall((seconds(attempt.length) - of_fixtures).max(0.0))).filter(|_| attempt.length > 0)
            }
            Basis::CpuAndWait => attempt.used().map(Cost::of),
            Basis::EveryFixture => {
                let fixtures = attempt.function_fixtures().iter();
                Some(Cost::of(fixtures.fold(attempt.used()?, |left, fixture| left.minus(fixture.used))))
            }
        };
        let places = Vec::from_iter(run.tests.iter().map(|test| ids.find(run.tests.id(test))));
        let (mut samples, mut unmatched) = (Vec::with_capacity(run.attempts.len()), Vec::new());
        for (index, attempt) in run.attempts.iter_enumerated().filter(|(_, attempt)| attempt.is_last_try()) {
            let cost = cost_of(index, attempt).filter(|_| !attempt.outcome.is_trouble());
            let whole = |cost: Cost| {
                let has_more = basis == Basis::EveryFixture && !attempt.function_fixtures().is_empty();
                attempt.used().filter(|_| has_more).map_or(cost, Cost::of).work.total()
            };
            let Some(test) = places[usize::from(attempt.test)] else {
                unmatched.push(OneSided { id: run.test_id(attempt).into(), seconds: cost.map(whole) });
                continue;
            };
            let is_disturbed = attempt.usage.as_ref().map(|usage| usage.is_disturbed);
            samples.extend(cost.map(|cost| Sample {
                test,
                attempt: index,
                cost,
                whole: whole(cost),
                was_skipped: attempt.outcome == Outcome::Skipped,
                is_disturbed: is_disturbed.filter(|_| basis == Basis::EveryFixture),
            }));
        }
        Self { samples, present: places.into_iter().flatten().collect(), unmatched, shared, speed: None }
    }

    pub fn speed(&self) -> f64 {
        self.speed.unwrap_or(1.0)
    }
}

/// The uses that can be compared; and for wall times, the seconds of each attempt that shared fixtures seem to have taken.
fn shared_fixtures(run: &Run, basis: Basis) -> (Vec<Use>, foldhash::HashMap<AttemptIndex, f64>) {
    let (mut uses, mut by_attempt) = (Vec::new(), foldhash::HashMap::default());
    if basis == Basis::WallTime {
        // Only a session's fixtures are inferred well enough to be compared, and only all together.
        let mut of_session: foldhash::HashMap<_, f64> = foldhash::HashMap::default();
        for payment in fixtures::payments(run, &run.lanes()) {
            *by_attempt.entry(payment.attempt).or_default() += payment.work.total();
            if payment.key.scope == Scope::Session {
                *of_session.entry((run.attempts[payment.attempt].worker, payment.phase)).or_default() +=
                    payment.work.total();
            }
        }
        for (lane, phase) in run.lanes().iter().flat_map(|lane| [(lane, Phase::Setup), (lane, Phase::Teardown)]) {
            let Some(&attempt) = lane.first() else { continue };
            let wall = of_session.get(&(run.attempts[attempt].worker, phase)).copied().unwrap_or(0.0);
            let place = (String::new(), String::new(), phase);
            uses.push(Use { fixture: (None, Scope::Session), place, cost: Cost::of_wall(wall) });
        }
        return (uses, by_attempt);
    }
    for attempt in &run.attempts {
        uses.extend(attempt.fixtures().iter().map(|cost| Use {
            fixture: (Some(FixtureName(&cost.name).definition().name.into()), cost.scope),
            place: (
                run.tests.node_id(attempt.test).parent(cost.scope).into(),
                FixtureName(&cost.name).without_place().into(),
                cost.phase,
            ),
            cost: Cost::of(cost.used),
        }));
    }
    (uses, by_attempt)
}
