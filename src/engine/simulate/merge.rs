//! One workload from those of many runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use typed_index_collections::{TiVec, ti_vec};

use super::fixture_table::{Fixture, FixtureTable};
use super::variation::ENOUGH_SAMPLES;
use super::workload::{Job, Workload};
use crate::engine::fixtures::{Key, Work};
use crate::model::{TestIndex, Tests, Traits, median};

/// The tests of `latest`, which are the shards of one build, each with its median cost among `all`.
pub fn merge(latest: &[&Workload], all: &[&Workload]) -> Workload {
    let mut sources = Vec::from_iter(
        latest.iter().zip(0..).flat_map(|(&from, shard)| from.jobs.iter().map(move |job| (from, job, shard))),
    );
    if latest.len() > 1 {
        // No shard's log has the order of the whole suite, and pytest's own is that of the paths.
        sources.sort_by_cached_key(|(from, job, _)| from.id(job).file());
    }
    let (mut tests, mut merged) = (Tests::default(), Workload::default());
    let mut table = FixtureTable::default();
    for (from, job, shard) in sources {
        let test = tests.add(from.id(job).without_group().0);
        if tests.len() == merged.jobs.len() {
            continue;
        }
        if let Some(group) = from.tests.group(job.test) {
            tests.set_traits(test, Traits { group: Some(group.into()), ..Traits::default() });
        }
        let start = merged.needs.len();
        let needs = from.needs(job).iter().map(|&need| &from.fixtures[need]);
        merged.needs.extend(needs.map(|fixture| table.number(fixture.key(), fixture.setup, fixture.teardown)));
        let mut job = job.clone();
        (job.test, job.shard, job.needs) = (test, shard, start..merged.needs.len());
        merged.jobs.push(job);
    }
    if all.len() > latest.len() {
        merged.jobs.iter_mut().zip(costs_of_tests(&tests, all)).for_each(|(job, costs)| take_usual_cost(job, &costs));
    }
    merged.fixtures = table.into_fixtures();
    take_usual_costs(&mut merged.fixtures, all);
    merged.collection = collection(latest, all);
    merged.gap = usual(all.iter().map(|workload| workload.gap));
    merged.tests = Arc::new(tests);
    merged.number_units();
    merged.sum_up();
    merged
}

fn usual(samples: impl IntoIterator<Item = Work>) -> Work {
    let mut samples = Vec::from_iter(samples.into_iter().map(|work| (work.total(), work.cpu)));
    median(&mut samples).map_or(Work::default(), |(total, cpu)| Work { cpu, wait: total - cpu })
}

/// A replay varies a job evenly within its spread, so on average by half of that.
fn take_usual_cost(job: &mut Job, samples: &[Work]) {
    job.work = usual(samples.iter().copied());
    let seconds = job.work.total();
    if samples.len() >= ENOUGH_SAMPLES && seconds > 0.0 {
        // One sample is the median itself. A hang counts as no more than a doubling.
        let strays: f64 = samples.iter().map(|sample| (sample.total() / seconds - 1.0).abs().min(1.0)).sum();
        job.spread = (2.0 * strays / (samples.len() - 1) as f64).min(1.0);
    }
}

fn costs_of_tests(tests: &Tests, all: &[&Workload]) -> TiVec<TestIndex, Vec<Work>> {
    let mut costs: TiVec<TestIndex, Vec<Work>> = ti_vec![Vec::new(); tests.len()];
    for workload in all {
        for job in &workload.jobs {
            if let Some(test) = tests.find(workload.id(job).without_group().0) {
                costs[test].push(job.work);
            }
        }
    }
    costs
}

fn take_usual_costs(fixtures: &mut [Fixture], all: &[&Workload]) {
    let mut samples: HashMap<Key, Vec<&Fixture>> = HashMap::default();
    for fixture in all.iter().flat_map(|workload| &workload.fixtures) {
        samples.entry(fixture.key()).or_default().push(fixture);
    }
    for fixture in fixtures {
        let own = &samples[&fixture.key()];
        let (setup, teardown) = (usual(own.iter().map(|each| each.setup)), usual(own.iter().map(|each| each.teardown)));
        (fixture.setup, fixture.teardown) = (setup, teardown);
    }
}

fn collection(latest: &[&Workload], all: &[&Workload]) -> BTreeMap<String, Work> {
    let mut samples: BTreeMap<&String, Vec<Work>> = BTreeMap::new();
    samples.extend(latest.iter().flat_map(|workload| workload.collection.keys()).map(|file| (file, Vec::new())));
    for (file, &work) in all.iter().flat_map(|workload| &workload.collection) {
        samples.entry(file).and_modify(|samples| samples.push(work));
    }
    samples.into_iter().map(|(file, samples)| (file.clone(), usual(samples))).collect()
}
