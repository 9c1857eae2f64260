//! The one thing to know of a run.

use strum::IntoStaticStr;

use super::findings::Finding;
use super::problems::Problem;
use crate::model::{Figures, Incomplete, Run, Timing};

/// A pool counts as full from this utilization on.
const FULL: f64 = 0.9;
/// A full pool is the news, unless a change could save this share of the wall time, or has been simulated to help.
const WORTH_THE_HEADLINE: f64 = 0.15;

/// Whatever keeps the figures from being trusted, or else the first of the findings.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// The figures cover only part of the suite.
    Incomplete(Incomplete),
    /// No test ran.
    NoTests,
    /// A worker died, or a test never finished.
    Crashed,
    /// There is no timeline. With usable times, that is because no test took any.
    NoTimes(Timing),
    /// More tests ran at once than the target allows.
    TargetTooLow,
    /// The number of slots is unknown.
    UnknownTarget,
    /// Little slot time was idle, and nothing but more workers would save much.
    Full,
    /// The run was too short for any loss to matter.
    Brief,
    /// Tests were ready to run, but had no CPU.
    Oversubscribed,
    /// Slots sat idle while tests were still to run.
    Underfilled,
    /// They sat idle while the last tests finished.
    LongTail,
    /// Time between tests.
    Gaps,
    /// xdist's controller held the workers up.
    Controller,
    /// Time before the first test.
    Startup,
    /// Time after the last.
    WrapUp,
    /// Tests slept, or were blocked.
    Waiting,
    /// Shared fixtures.
    Fixtures,
    /// Tests that were run again.
    Reruns,
    /// Another number of workers, or way to deal the tests, would be faster.
    Setting,
}

impl Verdict {
    pub(super) fn of(run: &Run, figures: &Figures, first: Option<&Finding>) -> Self {
        if let Some(why) = figures.incomplete {
            return Self::Incomplete(why);
        }
        if run.attempts.is_empty() {
            return Self::NoTests;
        }
        if run.has_crashed_worker() {
            return Self::Crashed;
        }
        let (Some(concurrency), Some(utilization)) = (&figures.concurrency, figures.utilization()) else {
            return Self::NoTimes(run.timing);
        };
        if concurrency.peak_active > figures.target.slots {
            return Self::TargetTooLow;
        }
        let otherwise = match concurrency.split {
            None => Self::UnknownTarget,
            Some(_) if utilization >= FULL => Self::Full,
            Some(_) => Self::Brief,
        };
        let least = WORTH_THE_HEADLINE * figures.wall().unwrap_or(concurrency.duration);
        let Some(first) = first else { return otherwise };
        match Self::naming(&first.problem) {
            Self::Setting if first.problem == Problem::TooFewWorkers && otherwise == Self::Full => Self::Full,
            Self::Crashed => Self::Crashed,
            own if otherwise == Self::Brief || first.cure.is_some() || first.saving >= least => own,
            _ => otherwise,
        }
    }

    fn naming(problem: &Problem) -> Self {
        match problem {
            Problem::Unfinished(_) | Problem::Crashed(_) => Self::Crashed,
            Problem::Underfill { .. } => Self::Underfilled,
            Problem::Tail(_) => Self::LongTail,
            Problem::RepeatedFixture { .. } | Problem::SlowFixtures(_) => Self::Fixtures,
            Problem::Reruns(_) => Self::Reruns,
            Problem::Waiting(_) => Self::Waiting,
            Problem::Oversubscribed { .. } => Self::Oversubscribed,
            Problem::Startup => Self::Startup,
            Problem::WrapUp => Self::WrapUp,
            Problem::Gaps | Problem::BetweenTests(_) => Self::Gaps,
            Problem::Controller(_) => Self::Controller,
            Problem::TooFewWorkers | Problem::TooManyWorkers | Problem::Dealing => Self::Setting,
        }
    }

    /// The key used in JSON.
    pub fn kind(self) -> &'static str {
        self.into()
    }

    /// Whether nothing needs attention.
    pub fn is_good(self) -> bool {
        matches!(self, Self::Full | Self::Brief)
    }
}
