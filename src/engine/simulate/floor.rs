//! The duration that no scheduler can beat, and what sets it.

use foldhash::HashMap;

use super::fixture_table::Fixture;
use super::workload::{Job, Unit, Workload};
use crate::engine::deal::Machines;
use crate::engine::fixtures::Work;
use crate::model::{Dist, FixtureName};

pub struct Floor {
    pub seconds: f64,
    pub bottleneck: Bottleneck,
}

/// What a build cannot be shorter than.
#[derive(Clone, Debug, PartialEq)]
pub enum Bottleneck {
    /// All work over all workers, with each fixture paid once.
    Work,
    /// All CPU time over all cores.
    Cpu,
    /// One test, and the shared fixtures that it needs, the dearest first.
    Test { id: String, seconds: f64, fixtures: Vec<NeededFixture> },
    /// The tests that a mode keeps on one worker.
    Unit { dist: Dist, name: String },
}

#[derive(Clone, Debug, PartialEq)]
pub struct NeededFixture {
    /// An inferred one has none.
    pub name: Option<String>,
    pub seconds: f64,
}

/// `keeps` is the mode whose units must stay whole.
pub fn floor(workload: &Workload, machines: Machines, keeps: Dist) -> Floor {
    let all = workload.fixtures.iter().fold(workload.work(), |all, fixture| all + fixture.work());
    let floors = [
        Some(Floor { seconds: all.cpu / machines.cores / machines.shards as f64, bottleneck: Bottleneck::Cpu }),
        Some(Floor { seconds: all.total() / machines.slots() as f64, bottleneck: Bottleneck::Work }),
        longest_unit(workload, keeps),
        longest_test(workload),
    ];
    floors.into_iter().flatten().max_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("two are always there")
}

fn longest_test(workload: &Workload) -> Option<Floor> {
    let job = workload.longest_job()?;
    let needed = |fixture: &Fixture| NeededFixture {
        name: fixture.name.as_deref().map(|name| FixtureName(name).without_place().into()),
        seconds: fixture.work().total(),
    };
    let mut fixtures = Vec::from_iter(workload.needs(job).iter().map(|&need| needed(&workload.fixtures[need])));
    fixtures.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let id = workload.id(job).0.into();
    Some(Floor {
        seconds: workload.seconds_alone(job),
        bottleneck: Bottleneck::Test { id, seconds: job.work.total(), fixtures },
    })
}

fn longest_unit(workload: &Workload, dist: Dist) -> Option<Floor> {
    if !Dist::KEEPING_UNITS.contains(&dist) {
        return None;
    }
    let mut units: HashMap<Unit, Vec<&Job>> = HashMap::default();
    for (unit, job) in workload.jobs.iter().filter_map(|job| Some((job.unit(dist)?, job))) {
        units.entry(unit).or_default().push(job);
    }
    let length = |jobs: &[&Job]| {
        let mut needs = Vec::from_iter(jobs.iter().flat_map(|job| workload.needs(job)));
        needs.sort_unstable();
        needs.dedup();
        let fixtures = needs.into_iter().map(|&need| workload.fixtures[need].work());
        jobs.iter().map(|job| job.work).chain(fixtures).sum::<Work>().total()
    };
    let lengths = units.values().map(|jobs| (length(jobs), jobs[0]));
    let (seconds, job) = lengths.max_by(|(a, one), (b, other)| a.total_cmp(b).then(one.test.cmp(&other.test)))?;
    let id = workload.id(job);
    let name = dist.unit(id.file(), id.xdist_scope(), workload.tests.group(job.test))?.into();
    Some(Floor { seconds, bottleneck: Bottleneck::Unit { dist, name } })
}
