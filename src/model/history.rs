//! What is known of tests beyond one run: how they ended, what they cost, and which are flaky.

use strum::IntoStaticStr;

use super::{Outcome, Pipeline, Summary, TestResult, seconds};

/// How a test fared in one run, all its attempts together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Ending {
    /// It passed at once.
    Passed,
    /// It failed, and then passed when it was run again.
    Flaky,
    /// It failed for good.
    Failed,
    /// It was skipped, or expected to fail.
    Skipped,
}

/// What a test's passing attempt cost, in seconds, without the shared fixtures that were recorded in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PassCost {
    /// CPU time and wait, which hardly depend on the runner's load.
    Work(f64),
    /// Wall time, where the log tells no more.
    Wall(f64),
}

impl PassCost {
    /// Its seconds, of whichever kind.
    pub fn seconds(self) -> f64 {
        let (Self::Work(seconds) | Self::Wall(seconds)) = self;
        seconds
    }
}

impl TestResult<'_> {
    /// A test that was still running when the log stopped has none.
    pub fn ending(self) -> Option<Ending> {
        let any = |is_it: fn(Outcome) -> bool| self.attempts().any(|attempt| is_it(attempt.outcome));
        match (self.outcome() == Outcome::Passed, any(Outcome::is_failure)) {
            (true, false) => Some(Ending::Passed),
            (true, true) => Some(Ending::Flaky),
            (false, true) => Some(Ending::Failed),
            (false, false) => (!any(Outcome::is_trouble)).then_some(Ending::Skipped),
        }
    }

    /// The cost of its first pass, if it has one that took time.
    pub fn pass_cost(self) -> Option<PassCost> {
        let pass = self.attempts().find(|attempt| attempt.outcome == Outcome::Passed && attempt.length > 0)?;
        // Without run-queue time, queueing would count as wait.
        let time = pass.used().map(|used| used.split()).filter(|time| time.runqueue.is_some());
        Some(time.map_or(PassCost::Wall(seconds(pass.own_length())), |time| PassCost::Work(time.cpu + time.wait)))
    }
}

/// One test's failed attempts in one run. `T` is whatever stands for the test.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure<T> {
    /// The test.
    pub test: T,
    /// How many of its attempts failed.
    pub attempts: u32,
    /// Their slot time, with the delays before its reruns. A run whose clock stood still does not tell it.
    pub lost: Option<f64>,
    /// When the last of them ended, in seconds since the Unix epoch.
    pub at: f64,
    /// Whether the test passed in the end. One that passed on only some workers, under `--dist each`, has not.
    pub has_passed: bool,
}

impl<T> Failure<T> {
    /// The same, with something else to stand for the test.
    pub fn of<U>(&self, test: U) -> Failure<U> {
        Failure { test, attempts: self.attempts, lost: self.lost, at: self.at, has_passed: self.has_passed }
    }
}

/// A number that stands for a test in all the runs at hand.
pub type TestKey = u64;

/// A run, as far as its failures go.
#[derive(Clone, Debug)]
pub struct Failures {
    /// Its labels and figures.
    pub summary: Summary,
    /// The tests that failed in it at least once.
    pub tests: Vec<Failure<TestKey>>,
}

/// The flaky tests of some builds of one pipeline.
#[derive(Clone, Debug, PartialEq)]
pub struct Flakiness {
    /// The pipeline.
    pub pipeline: Pipeline,
    /// How many builds were looked at.
    pub builds: u32,
    /// In how many of them some test was flaky.
    pub flaky_builds: u32,
    /// The costliest first.
    pub tests: Vec<FlakyTest>,
}

/// A test that failed in a build, and also passed on that commit.
#[derive(Clone, Debug, PartialEq)]
pub struct FlakyTest {
    /// Its id.
    pub nodeid: String,
    /// In how many builds it was flaky.
    pub flaky_builds: u32,
    /// In how many it passed or failed.
    pub builds: u32,
    /// The slot time of its failed attempts and rerun delays, and its share of the shards that were run again for it.
    pub lost_seconds: Option<f64>,
    /// When it last failed so, in seconds since the Unix epoch.
    pub last_timestamp_seconds: f64,
    /// In which build.
    pub last_build: Option<String>,
    /// On which commit.
    pub last_commit: Option<String>,
}

impl FlakyTest {
    /// The share of its builds in which it was flaky.
    pub fn rate(&self) -> f64 {
        f64::from(self.flaky_builds) / f64::from(self.builds)
    }
}

/// One test in one run.
#[derive(Clone, Debug, PartialEq)]
pub struct TestRun {
    /// The run.
    pub run: Summary,
    /// How the test fared.
    pub ending: Ending,
    /// What its pass cost.
    pub cost: Option<PassCost>,
}

/// One test in all of a day's runs of a pipeline.
#[derive(Clone, Debug, PartialEq)]
pub struct TestDay {
    /// The day, in UTC.
    pub date: jiff::civil::Date,
    /// How many runs it ended in as [`Ending::Passed`].
    pub passed: u32,
    /// As [`Ending::Flaky`].
    pub flaky: u32,
    /// As [`Ending::Failed`].
    pub failed: u32,
    /// As [`Ending::Skipped`].
    pub skipped: u32,
    /// The mean of its [`PassCost::Work`].
    pub work_seconds: Option<f64>,
    /// The mean of its [`PassCost::Wall`].
    pub wall_seconds: Option<f64>,
}

impl TestDay {
    /// How many runs it ended in, in any way.
    pub fn runs(&self) -> u32 {
        self.passed + self.flaky + self.failed + self.skipped
    }
}
