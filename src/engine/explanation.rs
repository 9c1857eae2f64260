//! The reasons behind a run's figures.

use super::account::Account;
use super::analysis::Analysis;
use super::causes::{Cause, causes};
use super::findings::{Finding, findings};
use super::notes::notes;
use super::usage::{Waiter, over_ceiling};
use super::verdict::{Verdict, verdict};
use crate::model::Run;

/// What [`explain`] works out.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The run in one sentence.
    pub verdict: Verdict,
    /// Where every paid slot-second went. A run without times has no account.
    pub account: Option<Account>,
    /// The cause of each of the analysis's windows.
    pub causes: Vec<Cause>,
    /// What cost most, worst first.
    pub findings: Vec<Finding>,
    /// Tests and shared fixtures over the idle ceiling, worst first.
    pub offenders: Vec<Waiter>,
    /// Whatever was inferred, repaired or left out.
    pub notes: Vec<String>,
}

/// Explains a run that has been analysed.
pub fn explain(run: &Run, analysis: &Analysis) -> Explanation {
    let (figures, lanes) = (&analysis.summary.figures, run.lanes());
    let (account, causes) =
        rayon::join(|| Account::of(run, figures), || causes(run, &lanes, figures.target.slots, &analysis.windows));
    Explanation {
        verdict: verdict(run, figures),
        findings: account
            .as_ref()
            .map_or(Vec::new(), |account| findings(run, &lanes, account, &analysis.windows, &causes)),
        offenders: run.options.ceiling().map_or(Vec::new(), |ceiling| over_ceiling(run, ceiling)),
        notes: notes(run, figures),
        account,
        causes,
    }
}
