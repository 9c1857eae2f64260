//! Makes a plan for a workload.

use foldhash::{HashMap, HashSet};

use super::machine::Machine;
use super::pricing::{Valued, entry, price, rounded, write_inherited};
use super::workload::{Job, Unit, Workload};
use crate::engine::deal::{Machines, Shared, Tasks, balance};
use crate::model::{Dist, NodeId, Plan, count};

/// `keeps` is xdist's mode. Groups stay in one shard under those too that would split them among workers.
pub fn make(workload: &Workload, machines: Machines, keeps: Dist, knows_groups: bool) -> Plan {
    // The order of collection, which a plugin may have shuffled, has no say in a plan.
    let jobs = workload.jobs_by_name();
    let (shards, workers) = (count(machines.shards), count(machines.workers));
    let mut plan = Plan { shards, workers, ..price(workload, &jobs, machines.slots()) };
    let units = if Dist::KEEPING_UNITS.contains(&keeps) { keeps } else { Dist::Loadgroup };
    let mut work = vec![0.0; machines.shards];
    if machines.shards == 1 {
        work[0] = jobs.iter().map(|job| job.work.total()).sum();
        plan.keeps = Dist::KEEPING_UNITS.into();
    } else {
        let whole = functions_to_keep_whole(workload, units);
        let function_of = |job: &Job| Some(workload.id(job).function()).filter(|function| whole.contains(function));
        let unit_of = |job: &Job| job.unit(units).map(Together::Unit).or(function_of(job).map(Together::Function));
        let tasks = Tasks::new(&plan, jobs.iter().map(|job| (workload.id(job), unit_of(job))));
        let shards = shard_of_each(workload, &jobs, tasks, machines);
        jobs.iter().zip(&shards).for_each(|(job, &shard)| work[shard] += job.work.total());
        let valued = |(job, shard): (&&Job, usize)| Valued {
            id: function_of(job).map_or(workload.id(job).without_group(), NodeId),
            value: shard + 1,
        };
        for file in Vec::from_iter(jobs.iter().zip(shards).map(valued)).chunk_by(|a, b| a.id.file() == b.id.file()) {
            write_inherited(file, None, |key, &shard| entry(&mut plan, key).shard = Some(count(shard)));
        }
        let is_kept = |&dist: &Dist| keeps_whole(workload, &plan, dist, knows_groups);
        plan.keeps = Dist::KEEPING_UNITS.into_iter().filter(is_kept).collect();
    }
    Plan { work: work.into_iter().map(|seconds| rounded(seconds, seconds / 100.0)).collect(), ..plan }
}

/// What keeps tests in one shard.
#[derive(PartialEq, Eq, Hash)]
enum Together<'a> {
    Unit(Unit),
    Function(&'a str),
}

/// The functions whose values pytest has only numbered. If those come from a set or a folder, one number can stand for
/// another value on each machine, and splitting them by id would run some twice and others never.
fn functions_to_keep_whole(workload: &Workload, units: Dist) -> HashSet<&str> {
    let ids = workload.jobs.iter().map(|job| workload.id(job));
    let mut whole: HashSet<&str> = ids.filter(|id| id.has_first_unnamed_value()).map(NodeId::function).collect();
    // Where single values are in groups, those have to stay with their groups.
    let mut first_units: HashMap<&str, Option<Unit>> = HashMap::default();
    for job in &workload.jobs {
        let (function, unit) = (workload.id(job).function(), job.unit(units));
        if whole.contains(function) && *first_units.entry(function).or_insert(unit) != unit {
            whole.remove(function);
        }
    }
    whole
}

/// Shards count from 0 here.
fn shard_of_each(workload: &Workload, jobs: &[&Job], mut tasks: Tasks, machines: Machines) -> Vec<usize> {
    tasks.all.iter_mut().zip(jobs).for_each(|(task, job)| task.cpu = job.work.cpu + workload.gap.cpu);
    let crowding = Machine::quiet(Some(machines.cores)).crowding(machines.workers as f64);
    let collection = |file| Shared {
        seconds: workload.collection.get(file).map_or(0.0, |work| work.crowded(crowding)),
        outlasts_file: true,
    };
    let files = Vec::from_iter(tasks.files.iter().map(collection));
    balance(&tasks, &files, machines).into_iter().map(|slot| slot / machines.workers).collect()
}

/// Whether each of a mode's units is in one shard. That cannot be said of groups which the logs do not show.
fn keeps_whole(workload: &Workload, plan: &Plan, dist: Dist, knows_groups: bool) -> bool {
    let mut shards = HashMap::default();
    let is_with_its_unit = |job: &Job| {
        job.unit(dist).is_none_or(|unit| {
            let shard = plan.shard_of(workload.id(job).file(), workload.id(job));
            *shards.entry(unit).or_insert(shard) == shard
        })
    };
    (knows_groups || dist != Dist::Loadgroup) && workload.jobs.iter().all(is_with_its_unit)
}
