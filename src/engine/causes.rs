//! Why slots sat idle during each underfill window.
//!
//! Each slot is followed through the run, from one worker to the worker that replaces it. Every stretch in which it held
//! no test gets a reason from what came before and after it. A window takes the reason that explains most of its idle time.

use super::sweep::Window;
use crate::model::{Attempt, Nanos, Outcome, Run, Scope, counted};

/// The most idle workers that are named for one window.
const MAX_NAMED: usize = 16;

/// The reason for an underfill window, as far as the log supports one. Workers and attempts are indices into the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Workers had stopped for good while this attempt's worker still held that many tests.
    Stranded {
        /// What the busy worker was running.
        running: usize,
        /// How many tests it had yet to start.
        held: usize,
    },
    /// A worker died in this attempt, and its replacement was not ready.
    Replaced(usize),
    /// This attempt failed, and its worker paused before trying again.
    RerunDelay(usize),
    /// This worker had not started its first test yet.
    Late(u32),
    /// No worker ran anything.
    Stalled,
    /// The log does not say.
    Unknown,
}

/// Who was idle during a window, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    /// Up to 16 of the idle workers. A worker that ran nothing has no name in a plain reportlog.
    pub idle_workers: Vec<u32>,
    /// The reason that explains most of the window's idle time.
    pub reason: Reason,
}

impl Reason {
    /// The key used in JSON.
    pub fn kind(self) -> &'static str {
        ["stranded", "worker_replaced", "rerun_delay", "late_worker", "stalled", "unknown"][self.rank()]
    }

    fn rank(self) -> usize {
        match self {
            Self::Stranded { .. } => 0,
            Self::Replaced(_) => 1,
            Self::RerunDelay(_) => 2,
            Self::Late(_) => 3,
            Self::Stalled => 4,
            Self::Unknown => 5,
        }
    }

    /// The reason in words.
    pub fn describe(self, run: &Run) -> String {
        let of = |index: usize| (run.worker_name(&run.attempts[index]), run.test_id(&run.attempts[index]));
        match self {
            Self::Stranded { running, held } => {
                let ((worker, test), held) = (of(running), counted(held, "test"));
                format!("{held} stranded behind {worker}, which was running {test}")
            }
            Self::Replaced(attempt) => {
                format!("{} crashed in {}, and its slot stayed empty", of(attempt).0, of(attempt).1)
            }
            Self::RerunDelay(attempt) => format!("{} paused before rerunning {}", of(attempt).0, of(attempt).1),
            Self::Late(worker) => format!("{} had not started yet", run.workers[worker as usize].name()),
            Self::Stalled => "all workers stalled between tests".into(),
            Self::Unknown => "unknown".into(),
        }
    }
}

/// Idle time within one window, by reason, each with the longest stretch that had it.
#[derive(Clone, Default)]
struct Tally {
    by_reason: [(Nanos, Nanos, Option<Reason>); 6],
    idle_workers: Vec<u32>,
}

/// The cause of each window.
pub fn causes(run: &Run, lanes: &[Vec<usize>], slots: u32, windows: &[Window]) -> Vec<Cause> {
    if windows.is_empty() {
        return Vec::new();
    }
    let origin = run.origin();
    let mut tallies = vec![Tally::default(); windows.len()];
    // `None` stands for a slot that has no more work, whose reason depends on the window.
    let mut idle = |from: Nanos, to: Nanos, worker: Option<u32>, slots: u32, reason: Option<Reason>| {
        let first = windows.partition_point(|window| window.end <= from);
        for (window, tally) in
            windows[first..].iter().zip(&mut tallies[first..]).take_while(|(window, _)| window.start < to)
        {
            let overlap = to.min(window.end) - from.max(window.start);
            let (total, longest, example) = &mut tally.by_reason[reason.map_or(0, Reason::rank)];
            *total = total.saturating_add(overlap.saturating_mul(slots.into()));
            if overlap > *longest {
                (*longest, *example) = (overlap, reason);
            }
            let is_named = |worker: &u32| tally.idle_workers.len() >= MAX_NAMED || tally.idle_workers.contains(worker);
            let worker = worker.filter(|worker| overlap > window.length() / 20 && !is_named(worker));
            tally.idle_workers.extend(worker);
        }
    };
    let chains = chains(run, lanes, slots);
    for (first_worker, chain) in &chains {
        let mut before: Option<(usize, &Attempt)> = None;
        for next in chain.iter().map(|&index| Some((index, &run.attempts[index]))).chain([None]) {
            let from = before.map_or(0, |(_, attempt)| attempt.end - origin);
            let to = next.map_or(Nanos::MAX, |(_, attempt)| attempt.start - origin);
            let reason = match (before, next) {
                (Some((index, dead)), _) if killed_its_worker(run, lanes, index, dead) => Some(Reason::Replaced(index)),
                (Some((index, failed)), Some((_, again)))
                    if failed.outcome == Outcome::Rerun && failed.test == again.test =>
                {
                    Some(Reason::RerunDelay(index))
                }
                (None, Some((_, first))) => Some(Reason::Late(first.worker)),
                (Some(_), Some(_)) => Some(Reason::Unknown),
                (_, None) => None,
            };
            if to > from {
                idle(from, to, Some(before.map_or(*first_worker, |(_, attempt)| attempt.worker)), 1, reason);
            }
            before = next;
        }
    }
    idle(0, Nanos::MAX, None, slots.saturating_sub(chains.len() as u32), None);
    windows.iter().zip(tallies).map(|(window, tally)| conclude(run, lanes, origin, slots, window, tally)).collect()
}

fn killed_its_worker(run: &Run, lanes: &[Vec<usize>], index: usize, attempt: &Attempt) -> bool {
    run.workers[attempt.worker as usize].crashed && lanes[attempt.worker as usize].last() == Some(&index)
}

/// Each slot's first worker and its attempts. Workers beyond the number of slots continue the slots of those that died.
fn chains(run: &Run, lanes: &[Vec<usize>], slots: u32) -> Vec<(u32, Vec<usize>)> {
    let mut workers: Vec<_> = (0..).zip(lanes).collect();
    let is_replacement = |worker: u32| {
        let number = run.workers[worker as usize].name().strip_prefix("gw").and_then(|digits| digits.parse().ok());
        number.is_some_and(|number: u32| number >= slots)
    };
    workers.sort_by_key(|&(worker, lane)| {
        (is_replacement(worker), lane.first().map_or(Nanos::MAX, |&first| run.attempts[first].start))
    });
    let mut chains: Vec<(u32, Vec<usize>)> = Vec::new();
    for (worker, lane) in workers {
        let died_at = |chain: &[usize]| {
            let last = *chain.last()?;
            killed_its_worker(run, lanes, last, &run.attempts[last]).then(|| run.attempts[last].end)
        };
        let is_extra = is_replacement(worker) || chains.len() as u32 >= slots;
        let vacant = chains.iter_mut().filter(|_| is_extra).filter_map(|(_, chain)| Some((died_at(chain)?, chain)));
        match vacant.min_by_key(|&(died_at, _)| died_at) {
            Some((_, chain)) => chain.extend(lane),
            None => chains.push((worker, lane.clone())),
        }
    }
    chains
}

fn conclude(run: &Run, lanes: &[Vec<usize>], origin: Nanos, slots: u32, window: &Window, mut tally: Tally) -> Cause {
    let (rank, &(_, _, example)) =
        tally.by_reason.iter().enumerate().max_by_key(|(_, (total, ..))| *total).expect("six reasons");
    let all_idle = window.least_active == 0 && window.idle * 10 >= i128::from(window.length()) * i128::from(slots) * 8;
    let reason = match example {
        // Tests that overlap in one process have no workers to blame.
        _ if lanes.len() == 1 && slots > 1 && run.workers[0].id.is_none() => Reason::Unknown,
        None if rank == 0 => {
            stranded(run, lanes, origin + window.start, origin + window.end).unwrap_or(Reason::Unknown)
        }
        Some(Reason::Unknown) if all_idle => Reason::Stalled,
        reason => reason.unwrap_or(Reason::Unknown),
    };
    tally.idle_workers.sort_by_key(|&worker| run.workers[worker as usize].name());
    Cause { idle_workers: tally.idle_workers, reason }
}

/// Blames the worker that kept the queue from emptying longest, and the longest test that it ran meanwhile.
fn stranded(run: &Run, lanes: &[Vec<usize>], from: Nanos, to: Nanos) -> Option<Reason> {
    let start = |index: &usize| run.attempts[*index].start;
    let lane = lanes.iter().max_by_key(|lane| lane.last().map(start))?;
    let started = lane.partition_point(|index| start(index) <= from);
    let during = lane[started.saturating_sub(1)..].iter().take_while(|index| start(index) < to);
    let overlap = |index: &&usize| run.attempts[**index].end.min(to) - start(index).max(from);
    let running = *during.max_by_key(overlap)?;
    (started < lane.len()).then_some(Reason::Stranded { running, held: lane.len() - started })
}

/// The file of an attempt's test.
pub fn file_of(run: &Run, attempt: usize) -> &str {
    run.tests.parent(run.attempts[attempt].test, Scope::Module)
}
