//! Other programs' load on a runner: the run-queue time that a run's own workers cannot explain.

use super::machine::Machine;
use super::replay::{Conditions, replay};
use super::shards::Shard;
use super::workload::Workload;
use crate::model::{Attempt, Figures, Run};

/// Less run-queue time than this share of the CPU time comes from wake-ups alone. It says nothing of the load, and on a
/// machine with spare cores would be explained only by enough threads to fill them all.
const ORDINARY: f64 = 0.05;
const HALVINGS: usize = 7;

/// The load under which a replay of `as_recorded` spends as long in the run queue as the run did.
pub fn fit(run: &Run, figures: &Figures, workload: &Workload, as_recorded: &Shard, on: Conditions) -> f64 {
    let Some(in_tests) = figures.time.and_then(|time| time.runqueue).filter(|_| on.machine.cores.is_finite()) else {
        return 0.0;
    };
    let between: f64 = run.attempts.iter().filter_map(Attempt::pause).filter_map(|pause| pause.runqueue).sum();
    let (real, cpu) = (in_tests + between, figures.time.map_or(0.0, |time| time.cpu) + workload.gaps().cpu);
    let replayed = |other_load| {
        replay(workload, as_recorded, Conditions { machine: Machine { other_load, ..on.machine }, ..on }, |_| {})
            .runqueue
    };
    if cpu <= 0.0 || real < ORDINARY * cpu || real - replayed(0.0) < ORDINARY * cpu {
        return 0.0;
    }
    // The upper end would explain all of it, even if our own workers never met.
    let (mut low, mut high) = (0.0, 1.0 + real / cpu);
    for _ in 0..HALVINGS {
        let middle = (low + high) / 2.0;
        *(if replayed(middle) < real { &mut low } else { &mut high }) = middle;
    }
    (low + high) / 2.0
}
