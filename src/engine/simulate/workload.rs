//! A run taken apart into work that any scheduler could deal out.

use std::ops::Range;

use foldhash::HashMap;

use crate::engine::fixtures::{self, Key, Payment, Work, median};
use crate::engine::{notes, usage};
use crate::model::{Dist, Figures, Nanos, Outcome, Run, SECOND, Scope, seconds};

/// Why a run cannot be simulated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    /// It has no usable times.
    #[error("{0}")]
    Untimed(&'static str),
    /// No test took any time.
    #[error("no test took any time")]
    Empty,
    /// Tests overlapped within one process.
    #[error("tests overlapped within one process, which xdist's schedulers do not model")]
    Concurrent,
    /// Every worker ran every test.
    #[error("every worker ran every test (--dist each), so there is nothing to schedule")]
    Each,
}

/// One test, with its reruns.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub test: u32,
    pub work: Work,
    /// Numbers that are equal for jobs of one file, and of one class.
    pub file: u32,
    pub class: u32,
    /// Likewise for the units of `loadscope` and `loadgroup`.
    scope: u32,
    group: u32,
    /// Its part of the workload's `needs`.
    needs: Range<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Fixture {
    pub scope: Scope,
    /// Equal for the parameters of one fixture, of which a worker holds one at a time.
    pub family: u32,
    pub setup: Work,
    pub teardown: Work,
}

pub struct Workload {
    /// In collection order.
    pub jobs: Vec<Job>,
    pub fixtures: Vec<Fixture>,
    needs: Vec<u32>,
    /// What a worker does between two tests.
    pub gap: Work,
    /// Whether any test is known to be in an `xdist_group`.
    pub has_groups: bool,
}

impl Job {
    /// The unit that a mode keeps on one worker, if it has units.
    pub fn unit(&self, dist: Dist) -> Option<u32> {
        match dist {
            Dist::Load | Dist::Worksteal => None,
            Dist::Loadfile => Some(self.file),
            Dist::Loadscope => Some(self.scope),
            Dist::Loadgroup => Some(self.group),
        }
    }
}

impl Workload {
    pub fn new(run: &Run, figures: &Figures, lanes: &[Vec<usize>]) -> Result<Self, Unfit> {
        let Some(concurrency) = &figures.concurrency else {
            return Err(Unfit::Untimed(notes::untimed(run.timing).unwrap_or_default()));
        };
        if concurrency.area == 0.0 {
            return Err(Unfit::Empty);
        }
        if concurrency.peak_active as usize > lanes.len() {
            return Err(Unfit::Concurrent);
        }
        let first_tries =
            |lane: &Vec<usize>| lane.iter().filter(|&&index| run.attempts[index].outcome != Outcome::Rerun).count();
        if lanes.len() > 1 && lanes.iter().all(|lane| first_tries(lane) >= run.tests.len()) {
            return Err(Unfit::Each);
        }
        let mut payments = fixtures::payments(run, lanes);
        let shared = |payment: &Payment| !fixtures::is_per_test(run, payment);
        let mut jobs: Vec<_> = (0..)
            .zip(own_work(run, lanes, &payments))
            .map(|(test, work)| Job { test, work, ..Job::default() })
            .collect();
        for payment in payments.extract_if(.., |payment| !shared(payment)) {
            let job = &mut jobs[run.attempts[payment.attempt].test as usize];
            job.work = job.work.plus(payment.work, 1.0);
        }
        jobs.sort_by_key(|job| run.tests.places[job.test as usize]);
        let mut workload =
            Self { jobs, fixtures: Vec::new(), needs: Vec::new(), gap: gap(run, lanes), has_groups: false };
        workload.number_units(run);
        workload.attach_fixtures(run, &payments);
        Ok(workload)
    }

    /// The shared fixtures that a job needs, as indices into `fixtures`.
    pub fn needs(&self, job: &Job) -> &[u32] {
        &self.needs[job.needs.start as usize..job.needs.end as usize]
    }

    fn number_units(&mut self, run: &Run) {
        let mut numbers: HashMap<&str, u32> = HashMap::default();
        // Tests outside any group are units of their own, and keep the numbers below this.
        let first = self.jobs.len() as u32;
        let mut number = |name| {
            let next = first + numbers.len() as u32;
            *numbers.entry(name).or_insert(next)
        };
        for job in &mut self.jobs {
            let id = run.tests.id(job.test);
            job.file = number(run.tests.parent(job.test, Scope::Module));
            job.class = number(run.tests.parent(job.test, Scope::Class));
            job.scope = number(id.rsplit_once("::").map_or(id, |(scope, _)| scope));
            // Before 3.9, xdist appends the group to the id.
            let suffix = id.rsplit_once('@').map(|(_, group)| group).filter(|group| !group.contains([']', ':']));
            let group = run.tests.traits(job.test).and_then(|traits| traits.group.as_deref()).or(suffix);
            job.group = group.map_or(job.test, &mut number);
            self.has_groups |= group.is_some();
        }
    }

    fn attach_fixtures(&mut self, run: &Run, payments: &[Payment]) {
        let totals = fixtures::totals(payments);
        let mut numbers: HashMap<Key, u32> = HashMap::default();
        let mut families: HashMap<Key, u32> = HashMap::default();
        let mut before = None;
        let unnamed = [String::new()];
        for job in &mut self.jobs {
            let names = run.tests.traits(job.test).map_or(&unnamed[..], |traits| &traits.fixtures);
            if let Some((class, same_names, needs)) = &before
                && (*class, *same_names) == (job.class, names)
            {
                job.needs = Range::clone(needs);
                continue;
            }
            let start = self.needs.len() as u32;
            for name in names {
                for scope in [Scope::Session, Scope::Package, Scope::Module, Scope::Class] {
                    let key = Key::new(run, job.test, name, scope);
                    let Some(total) = totals.get(&key) else { continue };
                    self.needs.push(*numbers.entry(key).or_insert_with(|| {
                        let mean = |work| Work::default().plus(work, 1.0 / f64::from(total.uses()));
                        let family = Key { name: name.split('[').next().unwrap_or(name), ..key };
                        let family = *families.entry(family).or_insert(self.fixtures.len() as u32);
                        self.fixtures.push(Fixture {
                            scope,
                            family,
                            setup: mean(total.setup),
                            teardown: mean(total.teardown),
                        });
                        self.fixtures.len() as u32 - 1
                    }));
                }
            }
            job.needs = start..self.needs.len() as u32;
            before = Some((job.class, names, job.needs.clone()));
        }
    }
}

/// Each test's work, with its reruns and their delays, without shared fixtures and without queueing.
fn own_work(run: &Run, lanes: &[Vec<usize>], payments: &[Payment]) -> Vec<Work> {
    let mut work = vec![Work::default(); run.tests.len()];
    let mut add = |index: usize, more: Work, times: f64| {
        let work = &mut work[run.attempts[index].test as usize];
        *work = work.plus(more, times);
    };
    let waiting = |time: Nanos| Work { cpu: 0.0, wait: seconds(time.max(0)) };
    for (index, attempt) in run.attempts.iter().enumerate() {
        let recorded = run.usage_of(index).map(usage::split).map(|time| Work { cpu: time.cpu, wait: time.wait });
        add(index, recorded.unwrap_or(waiting(attempt.length())), 1.0);
    }
    for payment in payments.iter().filter(|payment| run.usage_of(payment.attempt).is_none()) {
        add(payment.attempt, Work { cpu: 0.0, wait: payment.work.total() }, -1.0);
    }
    for pair in lanes.iter().flat_map(|lane| lane.windows(2)) {
        let (first, second) = (&run.attempts[pair[0]], &run.attempts[pair[1]]);
        if first.test == second.test {
            add(pair[1], waiting(second.start - first.end), 1.0);
        }
    }
    work.into_iter().map(|work| Work { wait: work.wait.max(0.0), ..work }).collect()
}

/// The usual time between two tests on a worker. With CPU times it is work, whose median is free of queueing.
fn gap(run: &Run, lanes: &[Vec<usize>]) -> Work {
    let pairs = lanes.iter().flat_map(|lane| lane.windows(2));
    let gaps = pairs.map(|pair| run.attempts[pair[1]].start - run.attempts[pair[0]].end);
    let mut gaps: Vec<_> = gaps.filter(|gap| (0..SECOND / 10).contains(gap)).collect();
    if run.usage.is_empty() {
        Work { cpu: 0.0, wait: seconds(gaps.iter().sum::<Nanos>()) / gaps.len().max(1) as f64 }
    } else {
        Work { cpu: seconds(median(&mut gaps).unwrap_or(0)), wait: 0.0 }
    }
}
