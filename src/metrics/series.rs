//! Which runs are published, and the labels that tell them apart.

use foldhash::HashMap;

use crate::model::{Labels, Summary};

use super::Live;

/// What one set of series stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    /// One run, named by `run_id`. No build is lost between two scrapes.
    #[default]
    PerRun,
    /// The newest run of a suite, branch and shard, with no `run_id` and no `build`.
    LatestOnly,
}

/// A source of samples, with the labels that all of them carry.
pub(crate) type Series<'a, Source> = (&'a Source, Vec<(&'a str, &'a str)>);

impl Identity {
    /// One set of series for each distinct identity. Of the copies of a run the fullest counts, and of runs the newest.
    pub(crate) fn series<'a>(self, runs: impl IntoIterator<Item = &'a Summary>) -> Vec<Series<'a, Summary>> {
        let (mut series, mut places) = (Vec::<Series<Summary>>::new(), HashMap::default());
        for run in runs {
            let labels = self.labels(&run.labels, Some(&run.run_id));
            let key = if self == Self::PerRun { run.run_id.clone() } else { run.labels.series_key() };
            let supersedes = |old: &Summary| {
                if old.run_id == run.run_id {
                    run.fullness > old.fullness
                } else {
                    (run.figures.finished_at, &run.run_id) > (old.figures.finished_at, &old.run_id)
                }
            };
            let place = *places.entry(key).or_insert(series.len());
            match series.get_mut(place) {
                Some(old) if supersedes(old.0) => *old = (run, labels),
                Some(_) => {}
                None => series.push((run, labels)),
            }
        }
        series
    }

    pub(crate) fn labels<'a>(self, labels: &'a Labels, run_id: Option<&'a str>) -> Vec<(&'a str, &'a str)> {
        let per_run = |value: Option<&'a str>| value.filter(|_| self == Self::PerRun);
        let standard = [
            ("suite", Some(labels.suite())),
            ("branch", labels.get("branch")),
            ("build", per_run(labels.get("build"))),
            ("shard", labels.get("shard")),
            ("run_id", per_run(run_id)),
        ];
        standard.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(labels.custom()).collect()
    }
}

pub(crate) fn live_series(live: &[Live], identity: Identity) -> Vec<Series<'_, Live>> {
    live.iter().map(|live| (live, identity.labels(&live.progress.labels, live.progress.run_id.as_deref()))).collect()
}
