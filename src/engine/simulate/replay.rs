//! Plays a workload on a virtual clock.
//!
//! A test first uses its CPU time and then waits. Tests that want a CPU share the cores equally, so they all advance at
//! one rate, and one running total of CPU time served tells when each is done.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::schedulers::{Queue, Scheduler};
use super::workload::{Job, Workload};
use crate::engine::fixtures::Work;
use crate::model::{Dist, Scope};

/// How far a test's time strays between two runs, either way.
const JITTER: f64 = 0.08;

/// The machine and the options of one replay.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub workers: u32,
    pub dist: Dist,
    pub cores: f64,
    /// CPU time that the controller needs for each second of the workers'.
    pub controller_load: f64,
    /// What a worker does between two tests.
    pub gap: Work,
    /// Varies each test's time a little; `None` plays them as they were.
    pub seed: Option<u64>,
}

#[derive(Clone, Default)]
struct Worker {
    started: f64,
    /// What the running job has left to wait, once it has had its CPU time.
    wait: f64,
    /// The shared fixtures that are set up, one of a family at most: by family, and the families by scope.
    live: HashMap<u32, u32>,
    families: [Vec<u32>; 4],
}

/// Workers by when they are due. A float that is not negative sorts as its bits do.
#[derive(Default)]
struct Agenda(BinaryHeap<Reverse<(u64, u32)>>);

impl Agenda {
    fn push(&mut self, due: f64, worker: usize) {
        self.0.push(Reverse((due.to_bits(), worker as u32)));
    }

    fn next_due(&self) -> f64 {
        self.0.peek().map_or(f64::INFINITY, |Reverse((due, _))| f64::from_bits(*due))
    }

    fn pop(&mut self) -> Option<usize> {
        self.0.pop().map(|Reverse((_, worker))| worker as usize)
    }
}

/// Replays `jobs`, calls `ran` with each job, its worker, start and end, and returns the last end.
pub fn replay(workload: &Workload, jobs: &[Job], on: Conditions, mut ran: impl FnMut(&Job, u32, f64, f64)) -> f64 {
    let mut queues = vec![Queue::default(); on.workers as usize];
    let mut workers = vec![Worker::default(); on.workers as usize];
    let mut scheduler = Scheduler::start(on.dist, jobs, &mut queues);
    let mut random = on.seed.map(fastrand::Rng::with_seed);
    let (mut computing, mut waiting) = (Agenda::default(), Agenda::default());
    let (mut now, mut served, mut end) = (0.0, 0.0, 0.0);
    let mut ready: Vec<_> = (0..queues.len()).rev().collect();
    loop {
        while let Some(number) = ready.pop() {
            let (queue, worker) = (&queues[number], &mut workers[number]);
            if !queue.can_start() {
                continue;
            }
            let work = worker.begin(
                workload,
                &jobs[queue.jobs[0] as usize],
                queue.jobs.get(1).map(|&next| &jobs[next as usize]),
            );
            let work =
                on.gap.plus(work, random.as_mut().map_or(1.0, |random| 1.0 + JITTER * (2.0 * random.f64() - 1.0)));
            (worker.started, worker.wait) = (now, work.wait);
            if work.cpu > 0.0 {
                computing.push(served + work.cpu, number)
            } else {
                waiting.push(now + work.wait, number)
            }
        }
        let demand = computing.0.len() as f64;
        let rate = (on.cores / (demand * (1.0 + on.controller_load))).min(1.0 / (demand * on.controller_load)).min(1.0);
        let computed_at = now + (computing.next_due() - served).max(0.0) / rate;
        if computed_at < waiting.next_due() {
            (now, served) = (computed_at, computing.next_due());
            let Some(number) = computing.pop() else { return end };
            waiting.push(now + workers[number].wait, number);
            continue;
        }
        let due = waiting.next_due();
        let Some(number) = waiting.pop() else { return end };
        (served, now) = (served + (due - now) * rate, due);
        let Some(job) = queues[number].jobs.pop_front() else { unreachable!("a running job is first in its queue") };
        let started = workers[number].started;
        end = (now - on.gap.total()).max(started);
        ran(&jobs[job as usize], number as u32, started, end);
        scheduler.completed(number, now - started, &mut queues);
        ready.push(number);
    }
}

impl Worker {
    /// The work of running `job` here: its own, the fixtures that it lacks, and those that `next` will not keep.
    #[inline]
    fn begin(&mut self, workload: &Workload, job: &Job, next: Option<&Job>) -> Work {
        let mut work = job.work;
        for &number in workload.needs(job) {
            let fixture = &workload.fixtures[number as usize];
            match self.live.insert(fixture.family, number) {
                Some(held) if held == number => continue,
                Some(replaced) => work = work.plus(workload.fixtures[replaced as usize].teardown, 1.0),
                None => self.families[fixture.scope as usize].push(fixture.family),
            }
            work = work.plus(fixture.setup, 1.0);
        }
        let leaving = match next {
            None => Scope::Session,
            Some(next) if next.file != job.file => Scope::Module,
            Some(next) if next.class != job.class => Scope::Class,
            Some(_) => return work,
        };
        let ending = self.families[..=leaving as usize].iter_mut().flat_map(|families| families.drain(..));
        for fixture in ending.filter_map(|family| self.live.remove(&family)) {
            work = work.plus(workload.fixtures[fixture as usize].teardown, 1.0);
        }
        work
    }
}
