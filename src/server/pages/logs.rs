//! The stored logs of builds, and what changed between them.

use rayon::prelude::*;

use crate::engine::compare::{Comparison, Measured};
use crate::engine::trend::{Growth, grown};
use crate::export::site::{Changes, NoLog};
use crate::ingest::read_compact;
use crate::model::{Build, BuildPoint, Pipeline, Run, Summary};
use crate::server::state::State;
use crate::store::{Error, Side};

/// A baseline has fewer builds rather than more attempts than this, which bounds a page's time and memory.
const MAX_BASELINE_ATTEMPTS: u32 = 500_000;
const MAX_GROWN: usize = 100;

/// A stored run, under the id and the labels that it has now.
pub fn run_of(state: &State, summary: &Summary) -> Result<Result<Run, NoLog>, Error> {
    let run = match state.read(|view| view.log(summary.run_id)).transpose() {
        None => Err(NoLog::Dropped),
        Some(log) => log.ok().and_then(|log| read_compact(&log)).ok_or(NoLog::Damaged),
    };
    if matches!(run, Err(NoLog::Damaged)) {
        state.read(|view| view.note_damage(summary.run_id))?;
    }
    Ok(run.map(|run| Run { id: summary.run_id, labels: summary.labels.clone(), ..run }))
}

/// The runs of all of a build's shards, if every log is there.
pub fn shards_of(state: &State, build: &Build) -> Result<Option<Vec<Measured>>, Error> {
    let measured =
        |summary: &Summary| Ok(run_of(state, summary)?.ok().map(|run| Measured { run, summary: summary.clone() }));
    build.shards.par_iter().map(|shard| measured(&shard.summary)).collect()
}

/// The builds of the first `most` of these points that can be compared.
pub fn complete_builds<'a>(
    state: &State,
    points: impl Iterator<Item = &'a BuildPoint>,
    most: usize,
) -> Result<Vec<Build>, Error> {
    let complete = points.filter(|point| point.is_complete).take(most);
    state.read(|view| complete.filter_map(|point| view.build_with(point.run_id).transpose()).collect())
}

/// A build's `shards` against a baseline. There is no answer if the baseline's logs are all gone.
pub fn compare(
    state: &State,
    baseline: &[Build],
    build: &Build,
    shards: &[Measured],
) -> Result<Option<Changes>, Error> {
    let mut attempts: u32 = 0;
    let has_room = |build: &&Build| {
        let had_room = attempts < MAX_BASELINE_ATTEMPTS;
        attempts = build.runs().map(|run| run.figures.attempt_count()).fold(attempts, u32::saturating_add);
        had_room
    };
    let chosen = Vec::from_iter(baseline.iter().take_while(has_room));
    let runs: Vec<_> = chosen.into_par_iter().map(|build| shards_of(state, build)).collect::<Result<_, _>>()?;
    let runs = Vec::from_iter(runs.into_iter().flatten().flatten());
    Ok((!runs.is_empty()).then(|| match Comparison::new(&runs, build.clone(), shards) {
        Ok(comparison) => Changes::Compared(Box::new(comparison)),
        Err(why) => Changes::Unknown(format!("They cannot be compared: {why}.")),
    }))
}

/// The same, and by the daily means if the logs of either side are gone.
pub fn compare_somehow(
    state: &State,
    baseline: &[Build],
    build: &Build,
    shards: Option<&[Measured]>,
) -> Result<Changes, Error> {
    let Some(earlier) = baseline.first() else { return Ok(no_baseline()) };
    match shards.map(|shards| compare(state, baseline, build, shards)).transpose()?.flatten() {
        Some(changes) => Ok(changes),
        None => by_day(state, &build.pipeline, earlier.finished_at(), build.finished_at()),
    }
}

pub fn no_baseline() -> Changes {
    Changes::Unknown("There is no earlier complete build to compare with.".into())
}

pub fn logs_are_gone() -> Changes {
    Changes::Unknown("The logs that a comparison needs have been dropped to keep the store within its budget.".into())
}

/// The days of the two instants may have builds of both kinds, so those outside them are taken where there are any.
fn by_day(state: &State, pipeline: &Pipeline, from: f64, to: f64) -> Result<Changes, Error> {
    state.read(|view| {
        let (before, after) =
            (view.tests_on_the_day(Side::Before, from, pipeline)?, view.tests_on_the_day(Side::After, to, pipeline)?);
        let days = before.first().zip(after.first()).map(|((_, one), (_, other))| [one.date, other.date]);
        let Some(days) = days.filter(|[one, other]| one < other) else { return Ok(logs_are_gone()) };
        let named = |Growth { test, before, after }| Ok(Growth { test: view.test_id(test)?, before, after });
        let tests = grown(&before, &after).into_iter().take(MAX_GROWN).map(named).collect::<Result<_, Error>>()?;
        Ok(Changes::ByDay { days, tests })
    })
}
