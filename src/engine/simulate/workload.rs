//! A run taken apart into work that any scheduler could deal out.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use typed_index_collections::{TiVec, ti_vec};

use super::fixture_table::{Fixture, FixtureTable};
use crate::engine::fixtures::{self, Key, Payment, Work};
use crate::engine::schedule::{Schedule, Succession};
use crate::model::{
    AttemptIndex, Dist, Figures, Nanos, NodeId, Phase, Run, SECOND, Scope, TestIndex, Tests, Timing, count, median,
    seconds,
};

/// Simulating this many tests takes well under half a second. A larger suite gets no advice in a report, and is played coarsely.
pub const LARGE: usize = 60_000;
/// A longer pause between two tests is an event of its own, and not what a worker usually does there.
const LONGEST_USUAL_GAP: Nanos = SECOND / 10;
/// How far a test's time strays between two runs, either way, and how far if its threads or children share the work.
const SPREAD: f64 = 0.08;
const SPREAD_IF_HELPED: f64 = 0.3;

/// Each of these is looked for in every class, so their number is bounded.
const MAX_UNLISTED: usize = 64;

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
    /// The share by which that strays between runs, either way.
    pub spread: f64,
    /// Where it ran, counting from 0.
    pub shard: u32,
    pub file: Unit,
    pub class: Unit,
    /// What `loadscope` and `loadgroup` keep it with.
    scope: Unit,
    group: Option<Unit>,
    /// Its part of the workload's `needs`.
    pub needs: Range<usize>,
}

#[derive(Clone, Default)]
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
    /// The own work of all jobs, as `sum_up` found it.
    work: Work,
    /// The place of the job that takes longest with its fixtures, likewise.
    longest: Option<usize>,
    /// The jobs' places by file, class and id, once a plan has asked for them.
    by_name: OnceLock<Vec<usize>>,
    /// Whether any test is known to be in an `xdist_group`.
    pub has_groups: bool,
}

impl Job {
    /// The unit that a mode keeps on one worker, if it keeps this job with others.
    pub fn unit(&self, dist: Dist) -> Option<Unit> {
        dist.unit(self.file, self.scope, self.group)
    }

    pub fn new(test: TestIndex, work: Work) -> Self {
        Self { test, work, spread: SPREAD, ..Self::default() }
    }
}

impl Workload {
    pub fn new(schedule: &Schedule, figures: &Figures) -> Result<Self, Unfit> {
        check_fit(schedule, figures)?;
        Ok(Self::paying(schedule, figures, &Vec::from_iter(&schedule.payments)))
    }

    /// What is not among `payments` stays with the tests.
    pub fn paying(schedule: &Schedule, figures: &Figures, payments: &[&Payment]) -> Self {
        let run = schedule.run;
        // While the controller lags, workers wait for it between tests. A replay does that by itself.
        let counts_waits = !schedule.is_controller_busy(figures);
        let own_work = own_work(schedule, payments, counts_waits);
        let mut jobs = Vec::from_iter(own_work.into_iter_enumerated().map(|(test, work)| Job::new(test, work)));
        for attempt in run.attempts.iter().filter(|attempt| attempt.used().is_some_and(|used| used.was_helped())) {
            let job = &mut jobs[usize::from(attempt.test)];
            job.spread = SPREAD.max(SPREAD_IF_HELPED * job.work.cpu / job.work.total());
        }
        jobs.sort_by_key(|job| run.tests.place(job.test));
        let gap = gap(schedule, counts_waits);
        let mut workload = Self { tests: run.tests.clone(), jobs, collection: collection(run), gap, ..Self::default() };
        workload.number_units();
        workload.attach_fixtures(run, payments);
        workload.sum_up();
        workload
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
        self.work
    }

    /// What a worker takes to collect every file.
    pub fn whole_collection(&self) -> Work {
        self.collection.values().copied().sum()
    }

    /// All that comes between the jobs.
    pub fn gaps(&self) -> Work {
        self.gap.times(self.jobs.len() as f64)
    }

    /// The CPU time of all jobs, with what comes between them.
    pub fn cpu(&self) -> f64 {
        (self.work + self.gaps()).cpu
    }

    /// What a job takes on a worker that has none of its fixtures.
    pub fn seconds_alone(&self, job: &Job) -> f64 {
        self.needs(job).iter().fold(job.work, |work, &need| work + self.fixtures[need].work()).total()
    }

    /// All jobs, sorted by file, class and id.
    pub fn jobs_by_name(&self) -> Vec<&Job> {
        let places = self.by_name.get_or_init(|| {
            let mut places = Vec::from_iter(0..self.jobs.len());
            places.sort_by_cached_key(|&place| {
                let id = self.id(&self.jobs[place]);
                (id.file(), id.class(), id.0)
            });
            places
        });
        places.iter().map(|&place| &self.jobs[place]).collect()
    }

    pub fn longest_job(&self) -> Option<&Job> {
        Some(&self.jobs[self.longest?])
    }

    /// Brings up to date what every setting asks of the jobs together.
    pub fn sum_up(&mut self) {
        self.work = self.jobs.iter().map(|job| job.work).sum();
        let lengths = self.jobs.iter().map(|job| self.seconds_alone(job)).enumerate();
        self.longest = lengths.max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(place, _)| place);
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

    fn attach_fixtures(&mut self, run: &Run, payments: &[&Payment]) {
        let shared = || payments.iter().copied().filter(|payment| !payment.is_per_test(run));
        let (totals, mut table) = (fixtures::totals(shared()), FixtureTable::default());
        let listed = |test| run.tests.traits(test).map_or(&[][..], |traits| &traits.fixtures);
        // Where the log does not say who needs a fixture, every test of its class, its file or the session does.
        // That holds for all that are inferred, and in logs of 0.1.0 for those that were asked for at run time.
        let is_unlisted = |payment: &&Payment| match payment.key.name {
            Some(name) => {
                payment.phase == Phase::Setup
                    && !listed(run.attempts[payment.attempt].test).iter().any(|own| own == name)
            }
            None => true,
        };
        let mut unlisted: IndexSet<_, RandomState> =
            shared().filter(is_unlisted).map(|payment| payment.key.name).collect();
        unlisted.truncate(MAX_UNLISTED);
        let mut before: Option<&Job> = None;
        for job in &mut self.jobs {
            // Neighbours in a class mostly need the same fixtures, and then share one list.
            if let Some(before) =
                before.filter(|before| (before.class, listed(before.test)) == (job.class, listed(job.test)))
            {
                job.needs = before.needs.clone();
                continue;
            }
            let start = self.needs.len();
            let own = listed(job.test).iter().map(|name| Some(name.as_str())).filter(|name| !unlisted.contains(name));
            for name in own.chain(unlisted.iter().copied()) {
                for scope in [Scope::Session, Scope::Package, Scope::Module, Scope::Class] {
                    let Some((&key, total)) = totals.get_key_value(&Key::new(run, job.test, name, scope)) else {
                        continue;
                    };
                    let mean = |work: Work| work.times(1.0 / f64::from(total.uses()));
                    self.needs.push(table.number(key, mean(total.setup), mean(total.teardown)));
                }
            }
            job.needs = start..self.needs.len();
            before = Some(job);
        }
        self.fixtures = table.into_fixtures();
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

/// Each test's work, with its reruns and any long pause after it, without shared fixtures and without queueing.
fn own_work(schedule: &Schedule, payments: &[&Payment], counts_waits: bool) -> TiVec<TestIndex, Work> {
    let attempts = &schedule.run.attempts;
    let mut work: TiVec<TestIndex, Work> = ti_vec![Work::default(); schedule.run.tests.len()];
    for attempt in attempts {
        work[attempt.test] += attempt.used().map_or(Work::waiting(seconds(attempt.length)), |used| used.split().into());
    }
    // Recorded usage leaves shared fixtures out already, and an attempt's length does not.
    for payment in payments.iter().filter(|payment| attempts[payment.attempt].used().is_none()) {
        work[attempts[payment.attempt].test].wait -= payment.work.total();
    }
    for pair in schedule.successions().filter(|&pair| !is_usual_gap(schedule, pair)) {
        work[attempts[pair.before].test] += pause(schedule, pair, counts_waits || is_rerun(schedule, pair));
    }
    work.iter_mut().for_each(|work| work.wait = work.wait.max(0.0));
    for payment in payments.iter().filter(|payment| payment.is_per_test(schedule.run)) {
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

fn is_rerun(schedule: &Schedule, pair: Succession) -> bool {
    schedule.run.attempts[pair.before].test == schedule.run.attempts[pair.after].test
}

fn is_usual_gap(schedule: &Schedule, pair: Succession) -> bool {
    pair.pause < LONGEST_USUAL_GAP && !is_rerun(schedule, pair)
}

fn pause(schedule: &Schedule, pair: Succession, counts_waits: bool) -> Work {
    let work = schedule.run.attempts[pair.after].pause().map_or(Work::waiting(seconds(pair.pause.max(0))), Work::from);
    Work { wait: if counts_waits { work.wait } else { 0.0 }, ..work }
}

/// The mean of the usual pauses between two tests on a worker.
fn gap(schedule: &Schedule, counts_waits: bool) -> Work {
    let (attempts, usual) =
        (&schedule.run.attempts, || schedule.successions().filter(|&pair| is_usual_gap(schedule, pair)));
    if attempts.iter().any(|attempt| attempt.used().is_some())
        && attempts.iter().all(|attempt| attempt.pause().is_none())
    {
        // A recording that does not split its pauses. They are work, whose median is free of queueing.
        let mut pauses = Vec::from_iter(usual().map(|pair| pair.pause.max(0)));
        return Work { cpu: seconds(median(&mut pauses).unwrap_or(0)), wait: 0.0 };
    }
    usual().map(|pair| pause(schedule, pair, counts_waits)).sum::<Work>().times(1.0 / usual().count().max(1) as f64)
}
