//! One execution of one test on one worker.

use serde::{Deserialize, Serialize};

use super::Nanos;

/// One of the three steps of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Fixtures are set up.
    Setup,
    /// The test's body runs.
    Call,
    /// Fixtures are torn down.
    Teardown,
}

impl Phase {
    /// Every phase, in the order that they run and that arrays of phases use.
    pub const ALL: [Self; 3] = [Self::Setup, Self::Call, Self::Teardown];

    /// pytest's name for the phase.
    pub fn name(self) -> &'static str {
        ["setup", "call", "teardown"][self as usize]
    }
}

/// How a phase or an attempt ended. An attempt takes the greatest outcome among its phases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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
    /// The log stops before the attempt does.
    Unfinished,
    /// Failed, and the test was tried again.
    Rerun,
    /// A phase or a subtest failed.
    Failed,
    /// The process that ran it died.
    Crashed,
}

impl Outcome {
    /// Every outcome, in order.
    pub const ALL: [Self; 8] = [
        Self::Passed,
        Self::Xpassed,
        Self::Skipped,
        Self::Xfailed,
        Self::Unfinished,
        Self::Rerun,
        Self::Failed,
        Self::Crashed,
    ];

    /// The name used in labels and reports.
    pub fn name(self) -> &'static str {
        ["passed", "xpassed", "skipped", "xfailed", "unfinished", "rerun", "failed", "crashed"][self as usize]
    }

    /// Whether someone should look at an attempt that ended this way.
    pub fn is_trouble(self) -> bool {
        self >= Self::Unfinished
    }
}

/// One execution of one test on one worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// Index into the run's [`Tests`](super::Tests).
    #[serde(skip)]
    pub test: u32,
    /// Index into the run's workers.
    pub worker: u32,
    /// When its first phase started; 0 in a run without usable times.
    pub start: Nanos,
    /// When its last phase ended. Never before `start`.
    pub end: Nanos,
    /// Time spent in each [`Phase`].
    pub phases: [Nanos; 3],
    /// Outcome of each [`Phase`] that was reported.
    pub reported: [Option<Outcome>; 3],
    /// Outcome of the whole.
    pub outcome: Outcome,
    /// The log never saw it end, so `end` is the least that it can be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
}

impl Attempt {
    /// How long it held its slot.
    pub fn length(&self) -> Nanos {
        self.end - self.start
    }
}
