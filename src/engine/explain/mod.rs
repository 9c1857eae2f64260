//! The reasons behind a run's figures.

mod account;
mod causes;
mod findings;
mod holders;
mod problems;
mod stages;
mod verdict;

use std::cmp::Reverse;

pub use account::{Account, Part};
pub use causes::{Cause, Reason, ReasonKind};
pub use findings::Finding;
pub use problems::{Problem, SlowFixture};
pub use stages::{SlowFile, StartupSplit};
pub use verdict::Verdict;

use super::fixtures::{self, FixtureTotal};
use super::measure::Analysis;
use super::schedule::Schedule;
use super::simulate::Advice;
use crate::model::{Run, TimeSplit};

/// What [`diagnose`] works out.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// The one thing to know of the run.
    pub verdict: Verdict,
    /// Where every paid slot-second went. A run without times has no account.
    pub account: Option<Account>,
    /// Each of the analysis's windows with its cause, in order.
    pub causes: Vec<Cause>,
    /// What to change, by how much that could save. Tests that crashed or never finished come first.
    pub findings: Vec<Finding>,
    /// The parts of start-up, if they were recorded.
    pub startup: Option<StartupSplit>,
    /// The time between tests on all workers, if it was recorded.
    pub between_tests: Option<TimeSplit>,
    /// The fixtures that were recorded, the costliest first.
    pub fixtures: Vec<FixtureTotal>,
}

/// Diagnoses a run that has been analysed.
pub fn diagnose(run: &Run, analysis: &Analysis) -> Diagnosis {
    let schedule = analysis.origin.map(|origin| Schedule::new(run, origin));
    let advice = Advice::of(run, &analysis.summary.figures, schedule.as_ref(), 1);
    Diagnosis::of(run, analysis, schedule.as_ref(), &advice)
}

impl Diagnosis {
    pub(super) fn of(run: &Run, analysis: &Analysis, schedule: Option<&Schedule>, advice: &Advice) -> Self {
        let figures = &analysis.summary.figures;
        let causes = || schedule.map_or(Vec::new(), |schedule| causes::causes(schedule, figures, &analysis.windows));
        let ((account, fixtures), causes) =
            rayon::join(|| (Account::of(run, figures), fixtures::ranking(&[run])), causes);
        let between_tests = schedule.and_then(stages::between_tests);
        let findings = schedule.zip(account.as_ref()).map_or(Vec::new(), |(schedule, account)| {
            let (is_controller_busy, other_threads) = (schedule.is_controller_busy(figures), advice.other_threads());
            let around = problems::Surroundings { between_tests, is_controller_busy, other_threads };
            let losses = problems::losses(schedule, account, &causes, around);
            findings::ranked(run, figures, losses, advice.suggestions())
        });
        let (verdict, startup) = (Verdict::of(run, figures, findings.first()), StartupSplit::of(run, figures));
        Self { verdict, account, causes, findings, startup, between_tests, fixtures }
    }

    /// The causes of at most `count` windows: the longest first, and of equal ones the earliest.
    pub fn longest_windows(&self, count: usize) -> Vec<&Cause> {
        let mut causes: Vec<_> = self.causes.iter().collect();
        causes.sort_by_key(|cause| Reverse(cause.window.length()));
        causes.truncate(count);
        causes
    }
}
