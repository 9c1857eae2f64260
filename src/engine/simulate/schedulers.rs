//! pytest-xdist's schedulers and slotscope's own, with no delay between the controller and its workers.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::workload::{Job, Unit};
use crate::engine::deal::{Dealer, Progress};
use crate::model::{Dist, count};

/// What the controller has told one worker.
#[derive(Clone, Default)]
pub struct Queue {
    /// Its unfinished jobs, the running one first.
    pub jobs: VecDeque<u32>,
    /// It will get no more.
    pub stopping: bool,
}

impl Queue {
    /// A worker starts a test only once it knows the next one, or that there is none.
    pub fn can_start(&self) -> bool {
        self.jobs.len() >= if self.stopping { 1 } else { 2 }
    }
}

/// Who deals a shard's jobs.
pub enum Dealing {
    Load,
    Worksteal,
    /// By `loadfile`, `loadscope` or `loadgroup`.
    Units(Arc<Units>),
    Planned(Dealer),
    /// Each worker runs the jobs that it really ran.
    AsRecorded(Arc<[Vec<u32>]>),
}

impl Dealing {
    pub fn by_xdist<'a>(dist: Dist, jobs: impl Iterator<Item = &'a Job>) -> Self {
        match dist {
            Dist::Load => Self::Load,
            Dist::Worksteal => Self::Worksteal,
            _ => Self::Units(Units::of(dist, jobs).into()),
        }
    }
}

/// The jobs of each unit, largest unit first, and otherwise in the order of their first jobs.
pub struct Units {
    shared: Vec<Vec<u32>>,
    /// The units of one job. Under `loadgroup` that is nearly all.
    single: Vec<u32>,
}

impl Units {
    fn of<'a>(dist: Dist, jobs: impl Iterator<Item = &'a Job>) -> Self {
        let (mut by_unit, mut single) = (HashMap::<Unit, Vec<u32>>::default(), Vec::new());
        for (job, number) in jobs.zip(0..) {
            job.unit(dist).map_or(&mut single, |unit| by_unit.entry(unit).or_default()).push(number);
        }
        let mut shared = Vec::from_iter(by_unit.into_values());
        single.extend(shared.extract_if(.., |unit| unit.len() == 1).flatten());
        single.sort_unstable();
        shared.sort_by_key(|unit| (Reverse(unit.len()), unit[0]));
        Self { shared, single }
    }

    fn len(&self) -> usize {
        self.shared.len() + self.single.len()
    }

    fn jobs(&self, unit: usize) -> &[u32] {
        self.shared
            .get(unit)
            .map_or_else(|| std::slice::from_ref(&self.single[unit - self.shared.len()]), Vec::as_slice)
    }
}

/// The plugin's part in following a plan.
pub struct Planned {
    dealer: Dealer,
    progress: Vec<Progress>,
    ask_at: Vec<Option<usize>>,
}

impl Planned {
    fn serve(&mut self, worker: usize, now: f64, queue: &mut Queue) {
        self.progress[worker] = Progress { held: queue.jobs.len(), since: now };
        if self.ask_at[worker].is_some_and(|ask_at| queue.jobs.len() <= ask_at) {
            let deal = self.dealer.deal(worker, now, &self.progress);
            queue.jobs.extend(deal.tests.into_iter().map(count));
            (queue.stopping, self.ask_at[worker]) = (deal.ask_at.is_none(), deal.ask_at);
            self.progress[worker].held = queue.jobs.len();
        }
    }
}

pub enum Scheduler {
    Planned(Box<Planned>),
    /// The jobs that have not been dealt.
    Load(Range<u32>),
    Worksteal,
    /// All units, and those that have not been dealt.
    Units(Arc<Units>, Range<usize>),
}

impl Scheduler {
    /// Makes the first deal.
    pub fn start(dealing: &Dealing, jobs: usize, workers: usize) -> (Self, Vec<Queue>) {
        let (mut queues, mut pending) = (vec![Queue::default(); workers], 0..count(jobs));
        let mut scheduler = match dealing {
            Dealing::Planned(dealer) => {
                let (progress, ask_at) = (vec![Progress::default(); workers], vec![Some(0); workers]);
                let mut planned = Planned { dealer: dealer.clone(), progress, ask_at };
                queues.iter_mut().enumerate().for_each(|(worker, queue)| planned.serve(worker, 0.0, queue));
                return (Self::Planned(planned.into()), queues);
            }
            Dealing::Worksteal => {
                steal(pending.collect(), &mut queues);
                return (Self::Worksteal, queues);
            }
            Dealing::AsRecorded(lanes) => {
                queues = lanes.iter().map(|lane| Queue { jobs: lane.clone().into(), stopping: true }).collect();
                Self::Load(0..0)
            }
            Dealing::Load if jobs < 2 * workers => {
                pending.by_ref().for_each(|job| queues[job as usize % workers].jobs.push_back(job));
                Self::Load(pending)
            }
            Dealing::Load => {
                // Each worker begins with a quarter of its share.
                queues
                    .iter_mut()
                    .for_each(|queue| queue.jobs.extend(pending.by_ref().take((jobs / workers / 4).max(2))));
                Self::Load(pending)
            }
            Dealing::Units(units) => {
                let mut pending = 0..units.len();
                queues.iter_mut().zip(&mut pending).for_each(|(queue, unit)| queue.jobs.extend(units.jobs(unit)));
                let mut scheduler = Self::Units(units.clone(), pending);
                (0..workers).for_each(|worker| scheduler.completed(worker, 0.0, 0.0, &mut queues));
                scheduler
            }
        };
        if scheduler.undealt() == 0 {
            queues.iter_mut().for_each(|queue| queue.stopping = true);
        }
        (scheduler, queues)
    }

    fn undealt(&mut self) -> usize {
        match self {
            Self::Load(pending) => pending.len(),
            Self::Worksteal | Self::Planned(_) => 0,
            Self::Units(_, pending) => pending.len(),
        }
    }

    /// Answers a worker that has just finished a job, in `took` seconds. Only that worker can be left able to start.
    #[inline]
    pub fn completed(&mut self, worker: usize, now: f64, took: f64, queues: &mut [Queue]) {
        let (workers, undealt) = (queues.len(), self.undealt());
        let queue = &mut queues[worker];
        let held = queue.jobs.len();
        match self {
            Self::Planned(planned) => planned.serve(worker, now, queue),
            _ if queue.stopping => {}
            Self::Worksteal if held < 2 => steal(Vec::new(), queues),
            Self::Worksteal => {}
            _ if undealt == 0 => queue.stopping = true,
            Self::Load(pending) => {
                // xdist keeps a worker between a quarter and a half of its share of what is left, unless its tests are slow.
                if held < 2 || (took < 0.1 && held < undealt / workers / 4) {
                    queue.jobs.extend(pending.by_ref().take((undealt / workers / 2).max(2) - held));
                }
            }
            Self::Units(units, pending) if held <= 2 => {
                queue.jobs.extend(pending.next().into_iter().flat_map(|unit| units.jobs(unit)))
            }
            Self::Units(..) => {}
        }
    }
}

/// Shares `pending` among idle workers, and steals from the longest queue until none is idle or nothing can be taken.
fn steal(mut pending: Vec<u32>, queues: &mut [Queue]) {
    let is_idle = |queue: &Queue| !queue.stopping && queue.jobs.len() < 2;
    loop {
        let mut idle = queues.iter().filter(|queue| is_idle(queue)).count();
        let mut left = pending.into_iter();
        for queue in queues.iter_mut().filter(|queue| is_idle(queue)) {
            let share = left.len() / idle;
            queue.jobs.extend(left.by_ref().take(share));
            idle -= 1;
        }
        if !queues.iter().any(is_idle) {
            return;
        }
        // Reversed, because of several longest queues xdist takes the first.
        let Some(victim) = queues.iter_mut().rev().filter(|queue| !queue.stopping).max_by_key(|queue| queue.jobs.len())
        else {
            return;
        };
        // Half is taken, from the end, but the victim keeps the test that it runs and the next.
        let held = victim.jobs.len();
        pending = victim.jobs.drain(held - (held / 2).min(held.saturating_sub(2))..).collect();
        if pending.is_empty() {
            queues.iter_mut().filter(|queue| is_idle(queue)).for_each(|queue| queue.stopping = true);
            return;
        }
    }
}
