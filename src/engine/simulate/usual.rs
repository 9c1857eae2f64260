//! One model from those of many builds.

use std::sync::Arc;

use super::machine::Machine;
use super::merge::merge;
use super::model::Model;
use super::readings::Reading;
use super::setting::Setting;
use super::variation::{ENOUGH_SAMPLES, Variation, WarmUp, drift};
use super::workload::Workload;
use crate::engine::fixtures::Work;
use crate::model::{count, median};

/// The suite that the shards of the `latest` build ran, with its usual costs among `builds`, of which that is one.
pub fn usual_model(latest: &[&Model], builds: &[Vec<&Model>]) -> Option<Model> {
    // The shard with the median start-up stands for the machines.
    let startup = |shard: &Model| shard.startup(shard.current, Machine::quiet(None), Work::default());
    let startups = latest.iter().zip(0..).map(|(shard, at)| (startup(shard), at));
    let typical: &Model = latest[median::<(_, usize)>(&mut Vec::from_iter(startups))?.1];

    // Tests use more CPU time on more workers. Builds with another number show by how much, and not the usual costs.
    let has_as_many = |build: &&Vec<&Model>| build.iter().any(|shard| shard.current.workers == typical.current.workers);
    let (like, unlike): (Vec<_>, Vec<_>) = builds.iter().partition(has_as_many);
    let all = Vec::from_iter(like.iter().copied().flatten().copied());
    let merged = |reading| Arc::new(merge(&workloads(latest, reading), &workloads(&all, reading)));
    let workload = merged(None);

    let slots = |build: &[&Model]| build.iter().map(|shard| shard.current.slots()).sum::<f64>();
    let others = unlike.iter().flat_map(|build| build.iter().map(|run| (&*run.workload, slots(build) / slots(latest))));
    let mut other_loads = Vec::from_iter(all.iter().map(|run| run.variation.usual_load()));
    other_loads.sort_by(f64::total_cmp);
    let variation = Variation {
        other_loads,
        warm_up: WarmUp::learn(&workload, others).unwrap_or(typical.variation.warm_up),
        unsteadiness: median(&mut Vec::from_iter(all.iter().map(|run| run.variation.unsteadiness)))?,
        drift: (like.len() >= ENOUGH_SAMPLES).then(|| drift(&workload, &workloads(&all, None))),
    };
    let tests = workload.jobs.len();
    let readings = typical.readings.iter().enumerate();
    Some(Model {
        readings: readings.map(|(at, own)| Reading { workload: merged(Some(at)), ..*own }).collect(),
        workload,
        variation,
        lanes: typical.lanes.clone().filter(|_| latest.len() == 1 && typical.tests() == tests),
        current: Setting { shards: count(latest.len()), ..typical.current },
        replay_error: latest.iter().map(|shard| shard.replay_error).sum::<f64>() / latest.len() as f64,
        ..*typical
    })
}

/// A run that has no such reading gives its own workload.
fn workloads<'a>(runs: &[&'a Model], reading: Option<usize>) -> Vec<&'a Workload> {
    let of = |run: &&'a Model| reading.and_then(|at| run.readings.get(at)).map_or(&*run.workload, |own| &*own.workload);
    runs.iter().map(of).collect()
}
