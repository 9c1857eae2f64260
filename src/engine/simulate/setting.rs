//! What a prediction is for, and what it says.

use std::ops::RangeInclusive;

use crate::model::Dist;

/// How many varied replays give a prediction its range.
pub(super) const DRAWS: usize = 8;
/// Of the noise in one run, these shares are left in the usual time of a few runs, and in that of many.
const OF_A_FEW_RUNS: f64 = 0.7;
const LASTING: f64 = 0.5;

/// A way to run the suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// Workers in each shard.
    pub workers: u32,
    /// The distribution mode; `None` without xdist.
    pub dist: Option<Dist>,
    /// Machines, each with its part of the plan, or else with a consecutive part of the suite of about equal length.
    pub shards: u32,
}

impl Setting {
    pub(super) fn planned(workers: u32, shards: u32) -> Self {
        Self { workers, dist: Some(Dist::Plan), shards }
    }

    pub(super) fn slots(self) -> f64 {
        f64::from(self.workers.max(1)) * f64::from(self.shards.max(1))
    }

    pub(super) fn has_more_workers_than(self, other: Self) -> bool {
        self.workers > other.workers
    }

    /// The value of `--dist`.
    pub fn dist_name(self) -> &'static str {
        self.dist.map_or("no", Dist::name)
    }
}

/// What a setting is expected to give. Times are in seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The setting.
    pub setting: Setting,
    /// The CPUs of each machine, if the log has CPU times.
    pub cores: Option<f64>,
    /// From the first test's start to the last test's end.
    pub duration: f64,
    /// The least that the duration is likely to be.
    pub low: f64,
    /// The most that it is likely to be.
    pub high: f64,
    /// The duration that no scheduler can beat with these workers.
    pub floor: f64,
    /// Time before the first test, if it was recorded.
    pub startup: Option<f64>,
    /// Time after the last test, if it was recorded.
    pub wrap_up: Option<f64>,
    /// The share of slot time that holds a test.
    pub utilization: Option<f64>,
    /// Each shard's start-up and duration together.
    pub(super) shard_ends: Vec<f64>,
    /// The total under each draw.
    pub(super) totals: [f64; DRAWS],
    /// The seconds by which a real run's total may differ from any replay's.
    pub(super) noise: f64,
    /// The same on a machine whose speed does not vary.
    pub(super) steady_noise: f64,
}

/// Seconds saved, and their likely range.
#[derive(Clone, Copy)]
pub(crate) struct Saving {
    pub expected: f64,
    /// The least that it comes to over many runs. A slow day slows both settings, so it takes nothing from this.
    pub assured: f64,
    pub low: f64,
    pub high: f64,
}

impl Prediction {
    /// Start-up, duration and wrap-up together.
    pub fn total(&self) -> f64 {
        self.startup.unwrap_or(0.0) + self.duration + self.wrap_up.unwrap_or(0.0)
    }

    /// The least and the most that the total is likely to be.
    pub(crate) fn likely_total(&self) -> RangeInclusive<f64> {
        let extreme = |pick: fn(f64, f64) -> f64| self.totals.into_iter().fold(self.total(), pick);
        (extreme(f64::min) - self.noise).max(0.0)..=extreme(f64::max) + self.noise
    }

    /// What it saves of another's total. The two are compared draw by draw, so a doubt that they share cancels out.
    pub(crate) fn saving_against(&self, now: &Self) -> Saving {
        let expected = now.total() - self.total();
        let savings = || now.totals.iter().zip(&self.totals).map(|(now, own)| now - own);
        let margin = OF_A_FEW_RUNS * now.noise.hypot(self.noise);
        // The first half of the draws has every doubt at its full size, and the deal that the run really had.
        let least = savings().take(DRAWS / 2).fold(expected, f64::min).min(savings().sum::<f64>() / DRAWS as f64);
        Saving {
            expected,
            assured: least - LASTING * now.steady_noise.hypot(self.steady_noise),
            low: savings().fold(expected, f64::min) - margin,
            high: savings().fold(expected, f64::max) + margin,
        }
    }

    /// The minutes of all slots, up to the last test's end.
    pub fn slot_minutes(&self) -> f64 {
        self.setting.slots() * (self.startup.unwrap_or(0.0) + self.duration) / 60.0
    }
}
