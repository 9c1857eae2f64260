//! A build, reduced to what a trend shows.

use super::{Build, Figures, LabelName, RunId};

/// One point of a trend. Times are in seconds, and an unknown one is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BuildPoint {
    /// One of its runs, by which it can be found.
    pub run_id: RunId,
    /// The `build` label.
    pub name: Option<String>,
    /// The `commit` label.
    pub commit: Option<String>,
    /// When it finished, since the Unix epoch.
    pub finished_at: f64,
    /// The longest wall time of a shard.
    pub wall: Option<f64>,
    /// What that would have been if no test had queued for a CPU.
    pub unqueued_wall: Option<f64>,
    /// The wall times of all its runs together.
    pub machine_time: Option<f64>,
    /// The share of its slot time that held a test.
    pub utilization: Option<f64>,
    /// Whether every test ran.
    pub is_complete: bool,
    /// Whether a shard failed.
    pub has_failed: bool,
    /// Whether a test or a shard failed, and passed when it was run again.
    pub is_flaky: Option<bool>,
}

/// Some builds together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BuildSums {
    /// How many they are.
    pub builds: u32,
    /// The machine time of those for which it is known.
    pub machine_time: Option<f64>,
    /// The share that were flaky, of those for which that is known.
    pub flaky_share: Option<f64>,
}

impl BuildPoint {
    /// The point of a build.
    pub fn of(build: &Build) -> Self {
        let shards = || build.shards.iter().map(|shard| &shard.summary.figures);
        let was_saved_by_a_retry = !build.has_failed() && build.replaced.iter().any(|run| run.figures.has_failed());
        let lost_to_flakes = shards().map(|figures| figures.flaky).sum::<Option<f64>>();
        Self {
            run_id: build.run_id(),
            name: build.name.clone(),
            commit: build.labels().standard(LabelName::Commit).map(String::from),
            finished_at: build.finished_at(),
            wall: build.wall,
            unqueued_wall: shards().try_fold(0.0, |longest: f64, figures| Some(longest.max(unqueued_wall(figures)?))),
            machine_time: build.machine_time(),
            utilization: build.utilization(),
            is_complete: build.is_complete(),
            has_failed: build.has_failed(),
            is_flaky: was_saved_by_a_retry.then_some(true).or(lost_to_flakes.map(|lost| lost > 0.0)),
        }
    }

    /// Its wall time, if that is of the whole suite, and so can be compared with other builds'.
    pub fn comparable_wall(&self) -> Option<f64> {
        self.wall.filter(|&wall| wall > 0.0 && self.is_complete && self.utilization.is_some())
    }
}

/// Start-up and wrap-up are taken to be all CPU time, and to have queued as the tests' CPU time did.
fn unqueued_wall(figures: &Figures) -> Option<f64> {
    let time = figures.time.filter(|time| time.cpu > 0.0)?;
    let (runqueue, duration) = (time.runqueue?, figures.duration()?);
    let around = figures.wall()? - duration;
    Some(duration * (1.0 - runqueue / time.wall()) + around * time.cpu / (time.cpu + runqueue))
}
