//! Finds the facts in a run. Nothing here touches a file, a clock or the network, and nothing is put into words.

mod explain;
pub(crate) mod fixtures;
mod gates;
pub(crate) mod measure;
mod report;
pub(crate) mod schedule;
pub mod simulate;
#[cfg(test)]
pub(crate) mod test_runs;

pub use explain::{Account, Cause, Diagnosis, Finding, Part, Problem, Reason, ReasonKind, Verdict, diagnose};
pub use gates::{Evidence, Gate, Judgement, Obstacle};
pub use measure::{Analysis, Point, Timeline, Wait, Waiter, Window, analyze};
pub use report::{BuildReport, Report};
