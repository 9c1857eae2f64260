//! One execution of one test on one worker.

use enum_map::{Enum, EnumMap};
use strum::{IntoStaticStr, VariantArray};

use super::{Counters, FixtureCost, FunctionFixtureCost, Nanos, TestIndex, TimeSplit, Timestamp, Usage, WorkerIndex};

/// One of the three steps of an attempt, in the order that they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    /// Fixtures are set up.
    Setup,
    /// The test's body runs.
    Call,
    /// Fixtures are torn down.
    Teardown,
}

/// A value for each [`Phase`].
pub type ByPhase<T> = EnumMap<Phase, T>;

impl Phase {
    /// pytest's name for the phase.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How a phase or an attempt ended. An attempt takes the greatest outcome among its phases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Enum, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// Passed.
    #[default]
    Passed,
    /// Passed, though it was expected to fail.
    Xpassed,
    /// Skipped.
    Skipped,
    /// Failed, as it was expected to.
    Xfailed,
    /// The log stops before the attempt does, or the line with its result is garbled.
    Unfinished,
    /// Failed, and the test was tried again.
    Rerun,
    /// A phase or a subtest failed.
    Failed,
    /// The process that ran it died.
    Crashed,
}

impl Outcome {
    /// The name used in labels and reports.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether someone should look at an attempt that ended this way.
    pub fn is_trouble(self) -> bool {
        self >= Self::Unfinished
    }

    /// Whether the attempt is known to have failed.
    pub fn is_failure(self) -> bool {
        self >= Self::Rerun
    }
}

/// One execution of one test on one worker.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempt {
    /// Its test.
    pub test: TestIndex,
    /// Its worker.
    pub worker: WorkerIndex,
    /// When its first phase started, in a run that has usable times. [`Timestamp::nanos`] gives it as a number.
    pub start: Option<Timestamp>,
    /// How long it held its slot. Never negative.
    pub length: Nanos,
    /// Time spent in each phase.
    pub phases: ByPhase<Nanos>,
    /// Outcome of each phase that was reported.
    pub reported: ByPhase<Option<Outcome>>,
    /// Outcome of the whole.
    pub outcome: Outcome,
    /// The log never saw it end, so `length` is the least that it can be.
    pub unfinished: bool,
    /// It crashed, and pytest-rerunfailures put its test back in the queue.
    pub rescheduled: bool,
    /// What the recorder measured. It is boxed, so that the attempts of a plain log stay small.
    pub usage: Option<Box<Usage>>,
}

/// When something began and ended, as offsets from a run's first start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// Its start.
    pub start: Nanos,
    /// Its end.
    pub end: Nanos,
}

impl Attempt {
    /// When it ended, since the epoch, in a run that has usable times.
    pub fn end(&self) -> Option<Nanos> {
        Some(self.start?.nanos() + self.length)
    }

    /// Its place on the timeline of a run with this [`origin`](super::Run::origin). Only such a run has a timeline.
    #[inline]
    pub fn interval(&self, origin: Nanos) -> Interval {
        let start = self.start.map_or(0, |start| start.nanos() - origin);
        Interval { start, end: start + self.length }
    }

    /// Whether it settles its test, and is not one that was to be tried again.
    pub fn is_last_try(&self) -> bool {
        self.outcome != Outcome::Rerun && !self.rescheduled
    }

    /// Its length, less the shared fixtures that were recorded in it.
    pub fn own_length(&self) -> Nanos {
        self.fixtures().iter().fold(self.length, |left, cost| (left - cost.used.wall).max(0))
    }

    /// What it used, shared fixtures excluded, if that was recorded.
    pub fn used(&self) -> Option<Counters> {
        self.usage.as_ref()?.own
    }

    /// What its worker did between the last attempt and this one, if that was recorded.
    pub fn pause(&self) -> Option<TimeSplit> {
        self.usage.as_ref()?.pause
    }

    /// The shared fixtures that were set up or torn down during it, if they were recorded.
    pub fn fixtures(&self) -> &[FixtureCost] {
        self.usage.as_ref().map_or(&[], |usage| &usage.fixtures)
    }

    /// What its function fixtures took, as far as that was a millisecond or more at a time.
    pub fn function_fixtures(&self) -> &[FunctionFixtureCost] {
        self.usage.as_ref().map_or(&[], |usage| &usage.function_fixtures)
    }
}
