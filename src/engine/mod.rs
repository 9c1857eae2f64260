//! Finds the facts in a run. Nothing here touches a file, a clock or the network, and nothing is put into words.

mod build;
pub mod compare;
pub mod deal;
mod explain;
pub(crate) mod fixtures;
pub mod flaky;
mod gates;
pub(crate) mod measure;
mod places;
mod report;
pub(crate) mod schedule;
pub mod simulate;
mod tally;
#[cfg(test)]
pub(crate) mod test_runs;
pub(crate) mod trend;

pub use build::{BuildFinding, BuildProblem, BuildReport, Lag, LagCause, Member, Stage};
pub use explain::{
    Account, Cause, Diagnosis, Finding, Part, Problem, Reason, ReasonKind, SlowFile, SlowFixture, StartupSplit,
    Verdict, diagnose,
};
pub use fixtures::FixtureTotal;
pub use gates::{Evidence, Gate, Judgement, Obstacle, judge_build_utilization};
pub use measure::{Analysis, Point, Timeline, Wait, Waiter, Window, analyze};
pub(crate) use places::{Place, Places, Ranking};
pub use report::Report;
pub(crate) use tally::TestTally;
