//! Writes runs and their figures in each format, and sends them to other systems.

pub(crate) mod api;
pub(crate) mod client;
pub(crate) mod dashboards;
mod digest;
pub mod html;
pub mod json;
pub mod markdown;
pub(crate) mod otlp;
pub(crate) mod predictions;
pub mod prometheus;
pub(crate) mod reference;
pub(crate) mod remote;
pub mod terminal;
pub(crate) mod text;
mod thin;

use crate::engine::simulate::{Advice, advise};
use crate::engine::{Analysis, Explanation, analyze, explain};
use crate::model::{Figures, Run};

/// A run with everything that the engine has to say about it.
#[derive(Clone, Debug)]
pub struct Report {
    /// The run.
    pub run: Run,
    /// Its figures.
    pub analysis: Analysis,
    /// The reasons behind them.
    pub explanation: Explanation,
    /// What to change.
    pub advice: Advice,
}

impl Report {
    /// Simulating this many tests for advice takes well under half a second.
    const ADVICE_BUDGET: usize = 60_000;

    /// Analyses and explains a run. `out_of` is the number of runs being reported, which share the time for advice.
    pub fn new(run: Run, out_of: usize) -> Self {
        let analysis = analyze(&run);
        let advice = || advise(&run, &analysis.summary.figures, Self::ADVICE_BUDGET / out_of.max(1));
        let (explanation, advice) = rayon::join(|| explain(&run, &analysis), advice);
        Self { run, analysis, explanation, advice }
    }

    /// The run's figures.
    pub fn figures(&self) -> &Figures {
        &self.analysis.summary.figures
    }
}
