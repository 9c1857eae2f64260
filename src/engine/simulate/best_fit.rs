//! How a run's tests were really dealt, and so the mode of a plain log, which does not name it.

use foldhash::HashMap;
use rayon::prelude::*;
use typed_index_collections::{TiVec, ti_vec};

use super::replay::{Conditions, replay};
use super::schedulers::Dealing;
use super::shards::Shard;
use super::workload::{Job, Workload};
use crate::engine::schedule::Schedule;
use crate::model::{AttemptIndex, Dist, TestIndex, WorkerIndex};

/// The order of the tests tells most. The duration only has to settle a near tie.
const ERROR_COUNTS_LESS_BY: f64 = 10.0;

/// Where a test really ran.
#[derive(Clone, Copy, Default)]
struct Placement {
    worker: WorkerIndex,
    /// The test before it on that worker.
    after: Option<TestIndex>,
}

/// The mode whose replay puts most tests after the same test as the log does, and has the least `error` in its duration.
pub fn best_fitting_dist(
    schedule: &Schedule,
    workload: &Workload,
    on: Conditions,
    error: impl Fn(f64) -> f64 + Sync,
) -> Option<Dist> {
    let real = placements(schedule);
    let misfit = |dist: Dist| {
        if !keeps_units_whole(workload, &real, dist) {
            return f64::INFINITY;
        }
        let mut last_on: TiVec<WorkerIndex, Option<TestIndex>> = (0..on.workers).map(|_| None).collect();
        let mut misplaced = 0.0;
        let totals = replay(
            workload,
            &Shard::whole(workload, Dealing::by_xdist(dist, workload.jobs.iter())),
            on.job_by_job(),
            |played| {
                let test = played.job.test;
                misplaced += f64::from(last_on[played.worker].replace(test) != real[test].after);
            },
        );
        misplaced / real.len() as f64 + error(totals.end) / ERROR_COUNTS_LESS_BY
    };
    let misfits = Dist::OF_XDIST.par_iter().map(|&dist| (misfit(dist), dist));
    misfits.min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, dist)| dist)
}

/// The jobs that each worker really ran, by their places in the workload. One that ran twice counts where it ran first.
pub fn recorded_lanes(schedule: &Schedule, workload: &Workload) -> Vec<Vec<u32>> {
    let mut places: HashMap<TestIndex, u32> = workload.jobs.iter().map(|job| job.test).zip(0..).collect();
    let test_of = |attempt: &AttemptIndex| schedule.run.attempts[*attempt].test;
    schedule
        .lanes
        .iter()
        .map(|lane| lane.iter().filter_map(|attempt| places.remove(&test_of(attempt))).collect())
        .collect()
}

fn placements(schedule: &Schedule) -> TiVec<TestIndex, Placement> {
    let attempts = &schedule.run.attempts;
    let mut placements: TiVec<TestIndex, Placement> = ti_vec![Placement::default(); schedule.run.tests.len()];
    attempts.iter().for_each(|attempt| placements[attempt.test].worker = attempt.worker);
    for pair in schedule.successions() {
        let (before, after) = (attempts[pair.before].test, attempts[pair.after].test);
        if before != after {
            placements[after].after = Some(before);
        }
    }
    placements
}

/// A run that split a file over two workers cannot have had `loadfile`, and likewise for the other units.
fn keeps_units_whole(workload: &Workload, real: &TiVec<TestIndex, Placement>, dist: Dist) -> bool {
    let mut worker_of = HashMap::default();
    let is_with_its_unit = |job: &Job| {
        let worker = real[job.test].worker;
        job.unit(dist).is_none_or(|unit| *worker_of.entry(unit).or_insert(worker) == worker)
    };
    workload.jobs.iter().all(is_with_its_unit)
}
