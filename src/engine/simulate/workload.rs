//! A run taken apart into work that any scheduler could deal out.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use typed_index_collections::{TiVec, ti_vec};

use crate::engine::fixtures::{self, Key, Work};
use crate::engine::schedule::Schedule;
use crate::model::{
    AttemptIndex, Dist, Figures, FixtureName, Nanos, NodeId, Run, SECOND, Scope, TestIndex, Tests, Timing, count,
    median, seconds,
};

/// A longer pause between two tests is an event of its own, and not what a worker usually does there.
const LONGEST_USUAL_GAP: Nanos = SECOND / 10;

/// Why a run cannot be simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    /// It has no timeline. With usable times, that is because no test took any.
    NoTimes(Timing),
    /// Tests overlapped within one process.
    Concurrent,
    /// Every worker ran every test.
    Each,
}

/// A number that is equal for the jobs of one file, class or group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Unit(u32);

/// One test, with its reruns.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub test: TestIndex,
    pub work: Work,
    pub file: Unit,
    pub class: Unit,
    /// What `loadscope` and `loadgroup` keep it with.
    scope: Unit,
    group: Option<Unit>,
    /// Its part of the workload's `needs`.
    pub needs: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Fixture {
    /// An inferred one has none.
    pub name: Option<String>,
    pub scope: Scope,
    /// Its class or file; empty for a wider scope.
    pub parent: String,
    /// Equal for the parameters of one fixture, of which a worker holds one at a time.
    pub family: usize,
    pub setup: Work,
    pub teardown: Work,
}

impl Fixture {
    pub fn key(&self) -> Key<'_> {
        Key { name: self.name.as_deref(), scope: self.scope, parent: &self.parent }
    }

    /// One set-up and its tear-down.
    pub fn work(&self) -> Work {
        self.setup + self.teardown
    }
}

#[derive(Default)]
pub struct Workload {
    pub tests: Arc<Tests>,
    /// In collection order.
    pub jobs: Vec<Job>,
    pub fixtures: Vec<Fixture>,
    pub needs: Vec<usize>,
    /// What a worker takes to collect each file, as far as that was recorded.
    pub collection: BTreeMap<String, Work>,
    /// What a worker does between two tests.
    pub gap: Work,
    /// Whether any test is known to be in an `xdist_group`.
    pub has_groups: bool,
}

impl Job {
    /// The unit that a mode keeps on one worker, if it keeps this job with others.
    pub fn unit(&self, dist: Dist) -> Option<Unit> {
        dist.unit(self.file, self.scope, self.group)
    }

    pub fn new(test: TestIndex, work: Work) -> Self {
        Self { test, work, ..Self::default() }
    }
}

impl Workload {
    pub fn new(schedule: &Schedule, figures: &Figures) -> Result<Self, Unfit> {
        let run = schedule.run;
        check_fit(schedule, figures)?;
        let mut jobs: Vec<_> =
            own_work(schedule).into_iter_enumerated().map(|(test, work)| Job::new(test, work)).collect();
        jobs.sort_by_key(|job| run.tests.place(job.test));
        let mut workload =
            Self { tests: run.tests.clone(), jobs, collection: collection(run), gap: gap(schedule), ..Self::default() };
        workload.number_units();
        workload.attach_fixtures(schedule);
        Ok(workload)
    }

    /// The shared fixtures that a job needs, as indices into `fixtures`.
    pub fn needs(&self, job: &Job) -> &[usize] {
        &self.needs[job.needs.clone()]
    }

    /// Each fixture's seconds, divided among the jobs that need it.
    pub fn fixture_shares(&self) -> Vec<f64> {
        let mut users = vec![0.0; self.fixtures.len()];
        self.jobs.iter().flat_map(|job| self.needs(job)).for_each(|&need| users[need] += 1.0);
        self.fixtures.iter().zip(users).map(|(fixture, users)| fixture.work().total() / users).collect()
    }

    /// The own work of all jobs.
    pub fn work(&self) -> Work {
        self.jobs.iter().map(|job| job.work).sum()
    }

    /// What a worker takes to collect every file.
    pub fn whole_collection(&self) -> Work {
        self.collection.values().copied().sum()
    }

    /// The CPU time of all jobs, with what comes between them.
    pub fn cpu(&self) -> f64 {
        self.jobs.iter().map(|job| job.work.cpu + self.gap.cpu).sum()
    }

    pub fn id(&self, job: &Job) -> NodeId<'_> {
        self.tests.node_id(job.test)
    }

    pub fn number_units(&mut self) {
        let mut names: IndexSet<&str, RandomState> = IndexSet::default();
        let mut unit = |name| Unit(count(names.insert_full(name).0));
        for job in &mut self.jobs {
            let id = self.tests.node_id(job.test);
            (job.file, job.class, job.scope) = (unit(id.file()), unit(id.class()), unit(id.xdist_scope()));
            let group = self.tests.group(job.test);
            job.group = group.map(&mut unit);
            self.has_groups |= group.is_some();
        }
    }

    fn attach_fixtures(&mut self, schedule: &Schedule) {
        let run = schedule.run;
        let totals = fixtures::totals(schedule.payments.iter().filter(|payment| !payment.is_per_test(run)));
        let mut fixtures: IndexMap<Key, Fixture, RandomState> = IndexMap::default();
        let mut families: HashMap<Key, usize> = HashMap::default();
        let names_of = |job: &Job| run.tests.traits(job.test).map(|traits| &traits.fixtures);
        let mut before: Option<&Job> = None;
        for job in &mut self.jobs {
            // Neighbours in a class mostly need the same fixtures, and then share one list.
            if let Some(before) = before.filter(|before| (before.class, names_of(before)) == (job.class, names_of(job)))
            {
                job.needs = before.needs.clone();
                continue;
            }
            // Inferred fixtures have no names, and every test needs those of its class, its file and the session.
            let names =
                names_of(job).map_or(vec![None], |names| names.iter().map(|name| Some(name.as_str())).collect());
            let start = self.needs.len();
            for name in names {
                for scope in [Scope::Session, Scope::Package, Scope::Module, Scope::Class] {
                    let key = Key::new(run, job.test, name, scope);
                    let Some(total) = totals.get(&key) else { continue };
                    let entry = fixtures.entry(key);
                    let family = *families
                        .entry(Key { name: name.map(|name| FixtureName(name).definition().name), ..key })
                        .or_insert(entry.index());
                    let mean = |work: Work| work.times(1.0 / f64::from(total.uses()));
                    self.needs.push(entry.index());
                    entry.or_insert_with(|| Fixture {
                        name: name.map(String::from),
                        scope,
                        parent: key.parent.into(),
                        family,
                        setup: mean(total.setup),
                        teardown: mean(total.teardown),
                    });
                }
            }
            job.needs = start..self.needs.len();
            before = Some(job);
        }
        self.fixtures = fixtures.into_values().collect();
    }
}

fn check_fit(schedule: &Schedule, figures: &Figures) -> Result<(), Unfit> {
    let (run, lanes) = (schedule.run, &schedule.lanes);
    let concurrency = figures.concurrency.as_ref().filter(|concurrency| concurrency.area > 0.0);
    if concurrency.ok_or(Unfit::NoTimes(run.timing))?.peak_active > count(lanes.len()) {
        return Err(Unfit::Concurrent);
    }
    let tests_run = |lane: &[AttemptIndex]| lane.iter().filter(|&&attempt| run.attempts[attempt].is_last_try()).count();
    if lanes.len() > 1 && lanes.iter().all(|lane| tests_run(lane) >= run.tests.len()) {
        return Err(Unfit::Each);
    }
    Ok(())
}

/// Each test's work, with its reruns and their delays, without shared fixtures and without queueing.
fn own_work(schedule: &Schedule) -> TiVec<TestIndex, Work> {
    let attempts = &schedule.run.attempts;
    let mut work: TiVec<TestIndex, Work> = ti_vec![Work::default(); schedule.run.tests.len()];
    for attempt in attempts {
        work[attempt.test] += attempt.used().map_or(Work::waiting(seconds(attempt.length)), |used| used.split().into());
    }
    // Recorded usage leaves shared fixtures out already, and an attempt's length does not.
    for payment in schedule.payments.iter().filter(|payment| attempts[payment.attempt].used().is_none()) {
        work[attempts[payment.attempt].test].wait -= payment.work.total();
    }
    for rerun in schedule.successions().filter(|pair| attempts[pair.before].test == attempts[pair.after].test) {
        work[attempts[rerun.after].test].wait += seconds(rerun.pause.max(0));
    }
    work.iter_mut().for_each(|work| work.wait = work.wait.max(0.0));
    for payment in schedule.payments.iter().filter(|payment| payment.is_per_test(schedule.run)) {
        work[attempts[payment.attempt].test] += payment.work;
    }
    work
}

/// The dearest tenth of the files are held to the next one's time. They have mostly paid for imports that other files need
/// too, and that a shard without them would pay for all the same.
fn collection(run: &Run) -> BTreeMap<String, Work> {
    let files = run.session.collected_files.iter().flatten();
    let files = Vec::from_iter(files.map(|file| (file.path.clone(), Work::from(file.used.within_reason().split()))));
    let mut times = Vec::from_iter(files.iter().map(|(_, work)| work.total()));
    times.sort_unstable_by(f64::total_cmp);
    let most = times.get(times.len().saturating_sub(1) * 9 / 10).copied().unwrap_or(0.0);
    let held = |work: Work| if work.total() > most { work.times(most / work.total()) } else { work };
    files.into_iter().map(|(path, work)| (path, held(work))).collect()
}

/// The usual time between two tests on a worker. With CPU times it is work, whose median is free of queueing.
fn gap(schedule: &Schedule) -> Work {
    let pauses = schedule.successions().map(|pair| pair.pause);
    let mut gaps: Vec<_> = pauses.filter(|pause| (0..LONGEST_USUAL_GAP).contains(pause)).collect();
    if schedule.run.attempts.iter().any(|attempt| attempt.used().is_some()) {
        Work { cpu: seconds(median(&mut gaps).unwrap_or(0)), wait: 0.0 }
    } else {
        Work::waiting(seconds(gaps.iter().sum::<Nanos>()) / gaps.len().max(1) as f64)
    }
}
