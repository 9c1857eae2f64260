//! A workload divided among machines.

use super::schedulers::Dealing;
use super::workload::{Job, Workload};
use crate::engine::deal::{Dealer, Order, Tasks};
use crate::engine::fixtures::Work;
use crate::model::{Dist, Plan, count};

/// What one machine runs.
pub struct Shard {
    /// By their places in the workload, which are the same in every reading of it.
    pub jobs: Vec<u32>,
    pub dealing: Dealing,
    /// What each of its workers takes to collect its files.
    pub collection: Work,
}

impl Shard {
    pub fn whole(workload: &Workload, dealing: Dealing) -> Self {
        Self { jobs: (0..count(workload.jobs.len())).collect(), dealing, collection: workload.whole_collection() }
    }
}

/// Cuts the suite into consecutive parts of about equal length, as pytest-split does. Each collects all files.
pub fn consecutive(workload: &Workload, shards: u32, dist: Dist) -> Vec<Shard> {
    let (mut rest, mut left) = (workload.work().total(), shards.max(1));
    let mut room = rest / f64::from(left);
    let parts = divide(workload, shards, |job| {
        let seconds = job.work.total();
        // A test goes to the shard that has room for more than half of it.
        if room <= seconds / 2.0 && left > 1 {
            left -= 1;
            room = rest / f64::from(left);
        }
        (room, rest) = (room - seconds, rest - seconds);
        shards.max(1) - left
    });
    dealt_by_xdist(workload, parts, dist)
}

/// The shards that the latest build had.
pub fn as_split(workload: &Workload, shards: u32, dist: Dist) -> Vec<Shard> {
    dealt_by_xdist(workload, divide(workload, shards, |job| job.shard), dist)
}

/// What pytest does with a plan, under the xdist mode `keeps`. The dealers know only what the plan tells them.
pub fn planned(workload: &Workload, plan: &Plan, keeps: Dist) -> Vec<Shard> {
    let parts = divide(workload, plan.shards, |job| plan.shard_of(workload.id(job).file(), workload.id(job)) - 1);
    let shard = |(jobs, number): (Vec<u32>, u32)| {
        let own = jobs.iter().map(|&place| &workload.jobs[place as usize]);
        let tasks = Tasks::new(plan, own.map(|job| (workload.id(job), job.unit(keeps))));
        let dealer = Dealer::new(tasks, plan.workers as usize, Order::UntilTheEnd);
        let collects = plan.collected_by(number);
        let collection = workload.collection.iter().filter(|(file, _)| collects(file)).map(|(_, &work)| work).sum();
        Shard { jobs, dealing: Dealing::Planned(dealer), collection }
    };
    parts.into_iter().zip(1..).map(shard).collect()
}

/// Shards count from 0 here.
fn divide(workload: &Workload, shards: u32, mut shard_of: impl FnMut(&Job) -> u32) -> Vec<Vec<u32>> {
    if shards <= 1 {
        return vec![(0..count(workload.jobs.len())).collect()];
    }
    let mut parts = vec![Vec::new(); shards as usize];
    workload.jobs.iter().zip(0..).for_each(|(job, place)| parts[shard_of(job) as usize].push(place));
    parts
}

fn dealt_by_xdist(workload: &Workload, parts: Vec<Vec<u32>>, dist: Dist) -> Vec<Shard> {
    let collection = workload.whole_collection();
    let shard = |jobs: Vec<u32>| {
        let dealing = Dealing::by_xdist(dist, jobs.iter().map(|&place| &workload.jobs[place as usize]));
        Shard { jobs, dealing, collection }
    };
    parts.into_iter().map(shard).collect()
}
