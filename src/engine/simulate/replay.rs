//! Plays a workload on a virtual clock.
//!
//! A test first uses its CPU time and then waits. Tests that want a CPU share the cores equally, so they all advance at
//! one rate, and one running total of CPU time served tells when each is done.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use enum_map::{Enum, EnumMap};
use foldhash::HashMap;

use super::machine::Machine;
use super::schedulers::Scheduler;
use super::shards::Shard;
use super::workload::{Job, Workload};
use crate::engine::fixtures::Work;
use crate::model::{Scope, WorkerIndex, count};

/// The machine and the options of one replay.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub workers: u32,
    pub machine: Machine,
    /// CPU time that the controller needs for each second of the workers'.
    pub controller_load: f64,
    /// What the tests' own CPU time is multiplied by.
    pub cpu_factor: f64,
    /// What a worker does between two tests.
    pub gap: Work,
    /// Varies each test's time within its spread; `None` plays them as they were.
    pub seed: Option<u64>,
    /// Without one, every job is played on its own.
    pub stride: Option<Stride>,
}

/// In a large suite, a worker plays several jobs as one. They are dealt and pay for fixtures as ever, and only share the cores
/// more coarsely.
#[derive(Clone, Copy)]
pub struct Stride {
    /// The most that are taken together. The number varies, or workers would fall into step.
    pub jobs: u32,
    /// No more are added to jobs that take this long.
    pub seconds: f64,
}

impl Conditions {
    /// For a caller that has to see every job played.
    pub fn job_by_job(self) -> Self {
        Self { stride: None, ..self }
    }

    /// The share of a core that each worker gets while this many want one.
    pub fn cpu_share(&self, computing: usize) -> f64 {
        let for_controller = computing as f64 * self.controller_load;
        // The controller is one thread, so however many cores there are, it cannot use more than one.
        1.0 / self.machine.crowding(computing as f64 + for_controller).max(for_controller)
    }

    /// It depends on the seed and the test alone, so that a test is as slow in every setting.
    #[inline]
    fn pace(&self, job: &Job) -> f64 {
        let random = |seed: u64| fastrand::Rng::with_seed(seed << 32 | u64::from(job.test.0)).f64();
        self.seed.map_or(1.0, |seed| 1.0 + job.spread * (2.0 * random(seed) - 1.0))
    }
}

/// What a whole replay gives, in seconds.
#[derive(Default)]
pub struct Totals {
    /// When the last job ends.
    pub end: f64,
    /// The jobs' lengths together.
    pub area: f64,
    /// How long workers were ready to run, but had no CPU.
    pub runqueue: f64,
}

/// A job that has been played. Times are in seconds.
pub struct Played<'a> {
    pub job: &'a Job,
    pub worker: WorkerIndex,
    pub start: f64,
    pub end: f64,
}

#[derive(Clone, Default)]
struct Worker<'a> {
    started: f64,
    /// How many jobs it is playing as one.
    jobs: u32,
    /// What the running job has left to wait, once it has had its CPU time.
    wait: f64,
    /// The shared fixtures that are set up, one of a family at most: by family, and the families by scope.
    live: HashMap<usize, usize>,
    families: EnumMap<Scope, Vec<usize>>,
    /// What the last job needed, if nothing has been torn down since. The next mostly needs the same.
    satisfied: &'a [usize],
}

/// Workers by when they are due. A float that is not negative sorts as its bits do.
#[derive(Default)]
struct Agenda(BinaryHeap<Reverse<(u64, usize)>>);

impl Agenda {
    fn push(&mut self, due: f64, worker: usize) {
        self.0.push(Reverse((due.to_bits(), worker)));
    }

    fn next_due(&self) -> f64 {
        self.0.peek().map_or(f64::INFINITY, |Reverse((due, _))| f64::from_bits(*due))
    }

    fn pop(&mut self) -> Option<usize> {
        self.0.pop().map(|Reverse((_, worker))| worker)
    }
}

/// Replays a shard, and calls `played` with each job as it ends, or with the last of a stride.
pub fn replay(workload: &Workload, shard: &Shard, on: Conditions, mut played: impl FnMut(Played)) -> Totals {
    let job_at = |&number: &u32| &workload.jobs[shard.jobs[number as usize] as usize];
    let (mut scheduler, mut queues) = Scheduler::start(&shard.dealing, shard.jobs.len(), on.workers as usize);
    let (mut workers, mut totals) = (vec![Worker::default(); queues.len()], Totals::default());
    // The first is ordered by CPU time served, and the second by the clock.
    let (mut computing, mut waiting) = (Agenda::default(), Agenda::default());
    // `served` is the CPU time that a job would have had by now, if it had been computing from the start.
    let (mut now, mut served) = (0.0, 0.0);
    let mut free: Vec<_> = (0..queues.len()).rev().collect();
    let mut chance = fastrand::Rng::with_seed(0);
    loop {
        while let Some(number) = free.pop() {
            let (queue, worker) = (&mut queues[number], &mut workers[number]);
            if !queue.can_start() {
                continue;
            }
            let (most_jobs, most_seconds) =
                on.stride.map_or((1, 0.0), |most| (chance.u32(1..=most.jobs), most.seconds));
            let (mut work, mut jobs) = (Work::default(), 0);
            // A scheduler has to see the last few jobs of a queue end one by one.
            let most_jobs = most_jobs.min(count(queue.jobs.len()).saturating_sub(3)).max(1);
            let mut upcoming = queue.jobs.iter().map(job_at).peekable();
            while let Some(job) = upcoming.next() {
                let own = Work { cpu: on.cpu_factor * job.work.cpu, ..job.work };
                work += on.gap + (own + worker.begin(workload, job, upcoming.peek().copied())).times(on.pace(job));
                jobs += 1;
                if jobs == most_jobs || work.total() >= most_seconds {
                    break;
                }
            }
            if jobs > 1 {
                queue.jobs.drain(..jobs as usize - 1);
            }
            totals.runqueue -= work.total();
            (worker.started, worker.jobs, worker.wait) = (now, jobs, work.wait);
            if work.cpu > 0.0 {
                computing.push(served + work.cpu, number)
            } else {
                waiting.push(now + work.wait, number)
            }
        }

        // The next event is either that a job has had its CPU time, and begins to wait...
        let share = on.cpu_share(computing.0.len());
        let computed_at = now + (computing.next_due() - served).max(0.0) / share;
        if computed_at < waiting.next_due() {
            (now, served) = (computed_at, computing.next_due());
            let Some(number) = computing.pop() else { return totals };
            waiting.push(now + workers[number].wait, number);
            continue;
        }

        // ...or that one has waited, and is done.
        let due = waiting.next_due();
        let Some(number) = waiting.pop() else { return totals };
        (served, now) = (served + (due - now) * share, due);
        let Some(job) = queues[number].jobs.pop_front() else { unreachable!("a running job is first in its queue") };
        let (start, jobs) = (workers[number].started, f64::from(workers[number].jobs));
        let end = (now - on.gap.total()).max(start);
        let gaps_within = (jobs - 1.0) * on.gap.total();
        totals = Totals { end, area: totals.area + end - start - gaps_within, runqueue: totals.runqueue + now - start };
        played(Played { job: job_at(&job), worker: number.into(), start, end });
        scheduler.completed(number, now, (now - start) / jobs, &mut queues);
        free.push(number);
    }
}

impl<'a> Worker<'a> {
    /// What running `job` here adds to its own work: the fixtures that it lacks, and those that `next` will not keep.
    #[inline(always)]
    fn begin(&mut self, workload: &'a Workload, job: &Job, next: Option<&Job>) -> Work {
        let needs = workload.needs(job);
        let has_them = std::ptr::eq(needs, self.satisfied) || needs.iter().eq(self.satisfied);
        self.satisfied = needs;
        let stays = next.is_some_and(|next| (next.file, next.class) == (job.file, job.class));
        if has_them && stays { Work::default() } else { self.change_fixtures(workload, job, next, has_them) }
    }

    fn change_fixtures(&mut self, workload: &Workload, job: &Job, next: Option<&Job>, has_them: bool) -> Work {
        let (mut work, needs) = (Work::default(), self.satisfied);
        for &number in if has_them { &[] } else { needs } {
            let fixture = &workload.fixtures[number];
            match self.live.insert(fixture.family, number) {
                Some(held) if held == number => continue,
                Some(replaced) => work += workload.fixtures[replaced].teardown,
                None => self.families[fixture.scope].push(fixture.family),
            }
            work += fixture.setup;
        }
        let leaving = match next {
            None => Scope::Session,
            Some(next) if next.file != job.file => Scope::Module,
            Some(next) if next.class != job.class => Scope::Class,
            Some(_) => return work,
        };
        // Scopes are kept from the narrowest to the widest.
        for families in &mut self.families.as_mut_slice()[..=leaving.into_usize()] {
            for fixture in families.drain(..).filter_map(|family| self.live.remove(&family)) {
                work += workload.fixtures[fixture].teardown;
                self.satisfied = &[];
            }
        }
        work
    }
}

#[cfg(test)]
mod tests {
    use super::super::shards::consecutive;
    use super::*;
    use crate::model::{Dist, TestIndex};

    #[test]
    fn strides_give_nearly_the_same_totals_in_every_mode_however_crowded_the_cores() {
        let (mut chance, mut workload) = (fastrand::Rng::with_seed(1), Workload::default());
        for number in 0..30_000 {
            // A few are long, and lie together.
            let seconds = if (9000..9100).contains(&number) { 2.0 } else { 0.02 * chance.f64().powi(3) };
            let work = Work { cpu: seconds * chance.f64(), wait: seconds * chance.f64() };
            let test: TestIndex =
                std::sync::Arc::make_mut(&mut workload.tests).add(&format!("{}.py::{number}", number / 70));
            workload.jobs.push(Job::new(test, work));
        }
        workload.number_units();
        workload.sum_up();
        for (dist, workers) in Dist::OF_XDIST.into_iter().flat_map(|dist| [(dist, 2), (dist, 4), (dist, 16)]) {
            let exact = Conditions {
                workers,
                machine: Machine::quiet(Some(2.0)),
                controller_load: 0.0,
                cpu_factor: 1.0,
                gap: Work { cpu: 0.001, wait: 0.0 },
                seed: Some(1),
                stride: None,
            };
            let stride = Some(Stride { jobs: 50, seconds: 0.002 * workload.work().total() / f64::from(workers) });
            let shard = &consecutive(&workload, 1, dist)[0];
            let [exact, quick] = [exact, Conditions { stride, ..exact }].map(|on| replay(&workload, shard, on, |_| {}));
            let errors = [quick.end / exact.end, quick.area / exact.area].map(|ratio| (ratio - 1.0).abs());
            assert!(errors[0] < 0.02 && errors[1] < 0.03, "{dist:?} on {workers}: {errors:?}");
        }
    }

    #[test]
    fn workers_are_held_back_by_the_cores_or_by_the_controller() {
        let on = |cores, controller_load| Conditions {
            workers: 8,
            machine: Machine::quiet(Some(cores)),
            controller_load,
            cpu_factor: 1.0,
            gap: Work::default(),
            seed: None,
            stride: None,
        };
        assert_eq!([1, 2, 8].map(|computing| on(2.0, 0.0).cpu_share(computing)), [1.0, 1.0, 0.25]);
        assert_eq!([on(5.0, 0.25).cpu_share(8), on(64.0, 0.5).cpu_share(8)], [0.5, 0.25]);
    }
}
