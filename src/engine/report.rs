//! Everything that the engine has to say about a run, and about a build.

use super::explain::{Account, Diagnosis, Part};
use super::measure::{Analysis, analyze_from};
use super::schedule::Schedule;
use super::simulate::Advice;
use crate::model::{Build, Figures, Run};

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
    /// Simulating this many tests for advice takes well under half a second.
    const ADVICE_BUDGET: usize = 60_000;

    /// Analyses and diagnoses a run. `out_of` is the number of runs being reported, which share the time for advice.
    pub fn new(run: Run, out_of: usize) -> Self {
        let origin = run.origin();
        let (analysis, schedule) =
            rayon::join(|| analyze_from(&run, origin), || origin.map(|origin| Schedule::new(&run, origin)));
        let (diagnosis, advice) = rayon::join(
            || Diagnosis::of(&run, &analysis, schedule.as_ref()),
            || Advice::of(&run, &analysis.summary.figures, schedule.as_ref(), Self::ADVICE_BUDGET / out_of.max(1)),
        );
        Self { run, analysis, diagnosis, advice }
    }

    /// The run's figures.
    pub fn figures(&self) -> &Figures {
        &self.analysis.summary.figures
    }
}

/// A build, and where its slot time went.
#[derive(Clone, Debug, PartialEq)]
pub struct BuildReport {
    /// The build.
    pub build: Build,
    /// The shards' accounts together, with the skew. It is absent if any shard lacks times.
    pub account: Option<Account>,
}

impl BuildReport {
    /// Groups runs into builds, as [`Build::group`] does.
    pub fn group(reports: &[Report]) -> Vec<Self> {
        let copy = |report: &Report| (report.analysis.summary.run_id, report.analysis.summary.fullness);
        let accounts: foldhash::HashMap<_, _> =
            reports.iter().rev().map(|report| (copy(report), report.diagnosis.account.as_ref())).collect();
        let account = |build: &Build| {
            let mut total = Account::default();
            total.add(Part::Skew, build.skew()?);
            for shard in &build.shards {
                let own = accounts[&(shard.summary.run_id, shard.summary.fullness)]?;
                own.parts.iter().for_each(|(&part, &slot_seconds)| total.add(part, slot_seconds));
            }
            Some(total)
        };
        let builds = Build::group(reports.iter().map(|report| report.analysis.summary.clone()));
        builds.into_iter().map(|build| Self { account: account(&build), build }).collect()
    }
}
