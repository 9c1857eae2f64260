//! How much one run of a suite differs from the next, and how its CPU time grows with the number of workers.

use super::workload::{Job, Workload};
use crate::model::{Run, median};

/// Each worker fills caches of its own and repeats lazy imports, so twice the workers use at least this much more CPU time.
const LEAST_WARM_UP: WarmUp = WarmUp { usual: 0.03, doubt: 0.04 };
/// A suite shows that it has more to warm up by the share of its CPU time that is in tests which import or collect garbage.
/// Beyond this share, that is just what its tests do.
const MOST_DISTURBED: f64 = 0.2;
/// The doubt that is left once runs with different numbers of workers have shown it.
const DOUBT_ONCE_LEARNT: f64 = 0.02;
/// Nine in ten of normally distributed values stray by less than this many times the mean.
const NINE_IN_TEN: f64 = 2.06;
/// A run that hung counts as no more than this share slower.
const WORST_STRAY: f64 = 0.5;
/// With fewer builds than this, a spread is not learnt.
pub const ENOUGH_SAMPLES: usize = 3;

/// The share by which CPU time grows when the number of workers doubles.
#[derive(Clone, Copy, Debug)]
pub struct WarmUp {
    usual: f64,
    /// It may be this much more. It is never much less than nothing.
    doubt: f64,
}

impl WarmUp {
    pub fn guess(run: &Run) -> Self {
        let (mut disturbed, mut all) = (0.0, 0.0);
        for usage in run.attempts.iter().filter_map(|attempt| attempt.usage.as_ref()) {
            let cpu = usage.own.map_or(0.0, |own| own.split().cpu);
            (disturbed, all) = (disturbed + if usage.is_disturbed { cpu } else { 0.0 }, all + cpu);
        }
        // A plain log does not tell.
        let share = if all > 0.0 { (disturbed / all).min(MOST_DISTURBED) } else { MOST_DISTURBED / 2.0 };
        Self { usual: LEAST_WARM_UP.usual + share / 2.0, doubt: LEAST_WARM_UP.doubt + share }
    }

    /// From runs that had other numbers of workers than the `usual` one: each with how many times as many.
    pub fn learn<'a>(usual: &Workload, others: impl Iterator<Item = (&'a Workload, f64)>) -> Option<Self> {
        let growth =
            |(other, times): (_, f64)| Some(pace(usual, other, |job| job.work.cpu)?.powf(1.0 / times.log2()) - 1.0);
        let usual = median(&mut Vec::from_iter(others.filter(|&(_, times)| times != 1.0).filter_map(growth)))?;
        Some(Self { usual: usual.clamp(0.0, 1.0), doubt: DOUBT_ONCE_LEARNT })
    }

    /// What CPU time is multiplied by, with `times` as many workers. `lean` is from -1 for the least growth to 1 for the most.
    pub fn factor(self, times: f64, lean: f64) -> f64 {
        let doubt = if lean < 0.0 { self.doubt.min(self.usual + 0.01) } else { self.doubt };
        (1.0 + self.usual + lean * doubt).powf(times.log2())
    }
}

#[derive(Clone, Debug)]
pub struct Variation {
    /// The other load that each run met, in rising order.
    pub other_loads: Vec<f64>,
    pub warm_up: WarmUp,
    /// By what share CPU time may stray from its usual, going by how the machine's speed varied within a run.
    pub unsteadiness: f64,
    /// By what share all of a run's tests together have been seen to stray, if there were enough builds.
    pub drift: Option<f64>,
}

impl Variation {
    pub fn usual_load(&self) -> f64 {
        self.load_at(0.0)
    }

    /// `lean` is from -1 for the quietest run to 1 for the busiest, leaving out a tenth at each end.
    pub fn load_at(&self, lean: f64) -> f64 {
        let last = (self.other_loads.len() - 1) as f64;
        self.other_loads[(last * (0.5 + 0.4 * lean)).round() as usize]
    }
}

/// The share by which nine runs in ten stray from the `usual` workload at most.
pub fn drift(usual: &Workload, runs: &[&Workload]) -> f64 {
    let stray = |run: &&Workload| Some((pace(usual, run, |job| job.work.total())? - 1.0).abs().min(WORST_STRAY));
    let strays = Vec::from_iter(runs.iter().filter_map(stray));
    // One of the runs may be the usual one itself.
    NINE_IN_TEN * strays.iter().sum::<f64>() / (strays.len().max(2) - 1) as f64
}

/// How many times as long a run's tests took as they usually do.
fn pace(usual: &Workload, run: &Workload, seconds: fn(&Job) -> f64) -> Option<f64> {
    let (mut own, mut usually) = (0.0, 0.0);
    for job in &run.jobs {
        // A merged workload has its jobs in the order of its tests.
        if let Some(test) = usual.tests.find(run.id(job).without_group().0) {
            (own, usually) = (own + seconds(job), usually + seconds(&usual.jobs[usize::from(test)]));
        }
    }
    (own > 0.0 && usually > 0.0).then(|| own / usually)
}
