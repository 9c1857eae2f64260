//! One workload from those of many runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use typed_index_collections::{TiVec, ti_vec};

use super::workload::{Fixture, Job, Workload};
use crate::engine::fixtures::{Key, Work};
use crate::model::{FixtureName, TestIndex, Tests, Traits, median};

/// The tests of `latest`, which are the shards of one build, each with its median cost among `all`.
pub fn merge(latest: &[&Workload], all: &[&Workload]) -> Workload {
    let mut sources = Vec::from_iter(latest.iter().flat_map(|&from| from.jobs.iter().map(move |job| (from, job))));
    if latest.len() > 1 {
        // No shard's log has the order of the whole suite, and pytest's own is that of the paths.
        sources.sort_by_cached_key(|(from, job)| from.id(job).file());
    }
    let (mut tests, mut merged) = (Tests::default(), Workload::default());
    let mut fixtures: IndexMap<Key, Fixture, RandomState> = IndexMap::default();
    let mut families: HashMap<Key, usize> = HashMap::default();
    for (from, job) in sources {
        let test = tests.add(from.id(job).without_group().0);
        if tests.len() == merged.jobs.len() {
            continue;
        }
        if let Some(group) = from.tests.group(job.test) {
            tests.set_traits(test, Traits { group: Some(group.into()), ..Traits::default() });
        }
        let start = merged.needs.len();
        for fixture in from.needs(job).iter().map(|&need| &from.fixtures[need]) {
            let (key, entry) = (fixture.key(), fixtures.entry(fixture.key()));
            let family = *families
                .entry(Key { name: key.name.map(|name| FixtureName(name).definition().name), ..key })
                .or_insert(entry.index());
            merged.needs.push(entry.index());
            entry.or_insert_with(|| Fixture { family, ..fixture.clone() });
        }
        let mut job = Job::new(test, job.work);
        job.needs = start..merged.needs.len();
        merged.jobs.push(job);
    }
    if all.len() > latest.len() {
        merged.jobs.iter_mut().zip(costs_of_tests(&tests, all)).for_each(|(job, costs)| job.work = usual(costs));
    }
    take_usual_costs(&mut fixtures, all);
    merged.fixtures = fixtures.into_values().collect();
    merged.collection = collection(latest, all);
    merged.gap = usual(all.iter().map(|workload| workload.gap));
    merged.tests = Arc::new(tests);
    merged.number_units();
    merged
}

fn usual(samples: impl IntoIterator<Item = Work>) -> Work {
    let mut samples = Vec::from_iter(samples.into_iter().map(|work| (work.total(), work.cpu)));
    median(&mut samples).map_or(Work::default(), |(total, cpu)| Work { cpu, wait: total - cpu })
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

fn take_usual_costs(fixtures: &mut IndexMap<Key, Fixture, RandomState>, all: &[&Workload]) {
    let mut samples: HashMap<Key, Vec<&Fixture>> = HashMap::default();
    for fixture in all.iter().flat_map(|workload| &workload.fixtures) {
        samples.entry(fixture.key()).or_default().push(fixture);
    }
    for (key, fixture) in fixtures {
        fixture.setup = usual(samples[key].iter().map(|sample| sample.setup));
        fixture.teardown = usual(samples[key].iter().map(|sample| sample.teardown));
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
