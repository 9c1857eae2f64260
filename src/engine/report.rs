//! Everything that the engine has to say about a run.

use super::explain::Diagnosis;
use super::measure::{Analysis, analyze_from};
use super::schedule::Schedule;
use super::simulate::Advice;
use crate::model::{Figures, Run};

/// A run with all its facts. Every renderer starts from this.
#[derive(Clone, Debug)]
pub struct Report {
    /// The run.
    pub run: Run,
    /// Its figures.
    pub analysis: Analysis,
    /// The reasons behind them.
    pub diagnosis: Diagnosis,
    /// What to change.
    pub advice: Advice,
}

impl Report {
    /// Analyses and diagnoses a run. `out_of` is the number of runs being reported, which share the time for advice.
    pub fn new(run: Run, out_of: usize) -> Self {
        let origin = run.origin();
        let (analysis, schedule) =
            rayon::join(|| analyze_from(&run, origin), || origin.map(|origin| Schedule::new(&run, origin)));
        let advice = Advice::of(&run, &analysis.summary.figures, schedule.as_ref(), out_of);
        let diagnosis = Diagnosis::of(&run, &analysis, schedule.as_ref(), &advice);
        Self { run, analysis, diagnosis, advice }
    }

    /// The run's figures.
    pub fn figures(&self) -> &Figures {
        &self.analysis.summary.figures
    }
}
