//! The shards of a build. They run on different machines, so their timelines are never overlaid.

use std::collections::BTreeMap;

use super::{Figures, LabelName, RunId, Summary, TargetSource};

/// The runs that share a suite and a build. A figure is absent if any shard lacks times.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    /// The suite's name.
    pub suite: String,
    /// The `build` label.
    pub name: Option<String>,
    /// The shards, in order of name.
    pub shards: Vec<Shard>,
    /// How many runs were left out because their shard was run again.
    pub replaced: usize,
    /// The longest shard's duration.
    pub duration: Option<f64>,
}

/// One shard's place in its build.
#[derive(Clone, Debug, PartialEq)]
pub struct Shard {
    /// The run that stands for the shard.
    pub summary: Summary,
    /// Its slots. A shard that ran nothing and has no known target takes its siblings'.
    pub slots: u32,
    /// Slot-seconds between its end and the longest shard's.
    pub skew: Option<f64>,
}

/// What two runs share if one is a retry, or a copy, of the other.
#[derive(PartialEq, Eq, Hash)]
enum ShardKey {
    Named(String),
    Unnamed(RunId),
}

impl Build {
    /// Groups runs into builds. Of several runs with one `shard` label the newest counts; runs without one each count once.
    pub fn group(runs: impl IntoIterator<Item = Summary>) -> Vec<Self> {
        let mut groups: BTreeMap<_, Vec<Summary>> = BTreeMap::new();
        for run in runs {
            let name = run.labels.standard(LabelName::Build).map(String::from);
            groups.entry((run.labels.suite().to_owned(), name)).or_default().push(run);
        }
        groups.into_iter().map(|((suite, name), runs)| Self::of(suite, name, runs)).collect()
    }

    fn of(suite: String, name: Option<String>, runs: Vec<Summary>) -> Self {
        let all = runs.len();
        let shard_name = |run: &Summary| run.labels.standard(LabelName::Shard).map(String::from);
        let key = |run: &Summary| shard_name(run).map_or(ShardKey::Unnamed(run.run_id), ShardKey::Named);
        let mut runs = Summary::one_for_each(runs, key);
        // Shorter names first, so that 2 comes before 10.
        runs.sort_by_cached_key(|run| shard_name(run).map(|name| (name.len(), name)));

        let duration = runs.iter().try_fold(0.0, |longest: f64, run| Some(longest.max(run.figures.duration()?)));
        let sibling_slots = runs.iter().map(|run| run.figures.target.slots).max().unwrap_or(1);
        let shard = |summary: Summary| {
            let figures = &summary.figures;
            let shows_no_slots = figures.attempts.is_empty() && figures.target.source == TargetSource::Serial;
            let slots = if shows_no_slots { sibling_slots } else { figures.target.slots };
            let skew = duration.zip(figures.duration()).map(|(longest, own)| f64::from(slots) * (longest - own));
            Shard { summary, slots, skew }
        };
        Self { suite, name, replaced: all - runs.len(), shards: runs.into_iter().map(shard).collect(), duration }
    }

    fn figures(&self) -> impl Iterator<Item = &Figures> {
        self.shards.iter().map(|shard| &shard.summary.figures)
    }

    /// Whether every shard's run is complete.
    pub fn is_complete(&self) -> bool {
        self.figures().all(|figures| figures.incomplete.is_none())
    }

    /// The slots of all shards.
    pub fn slots(&self) -> u32 {
        self.shards.iter().map(|shard| shard.slots).fold(0, u32::saturating_add)
    }

    /// The sum of the shards' skew.
    pub fn skew(&self) -> Option<f64> {
        self.shards.iter().map(|shard| shard.skew).sum()
    }

    /// All active area over all slots times the duration.
    pub fn utilization(&self) -> Option<f64> {
        let area: f64 = self.figures().filter_map(|figures| Some(figures.concurrency.as_ref()?.area)).sum();
        self.duration.filter(|&duration| duration > 0.0).map(|duration| area / (f64::from(self.slots()) * duration))
    }
}
