//! Why slots sat idle during each underfill window.
//!
//! Each slot is followed through the run, from one worker to the worker that replaces it. Every stretch in which it held
//! no test gets a reason from what came before and after it. A window takes the reason that explains most of its idle time.

use enum_map::{Enum, EnumMap};
use strum::{EnumDiscriminants, IntoStaticStr};

use crate::engine::measure::Window;
use crate::engine::schedule::Schedule;
use crate::model::{AttemptIndex, Nanos, Outcome, WorkerIndex, count};

/// The most idle workers that are named for one window.
const MAX_NAMED: usize = 16;
/// A worker is named if it was idle for more than this part of the window.
const NAMED_FROM_ONE_IN: Nanos = 20;
/// A window counts as a stall if at some point nothing ran, and this many tenths of its slot time were idle.
const STALLED_TENTHS: i128 = 8;

/// The reason for an underfill window, as far as the log supports one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumDiscriminants)]
#[strum_discriminants(name(ReasonKind), derive(Enum, IntoStaticStr), strum(serialize_all = "snake_case"))]
#[strum_discriminants(doc = "A [`Reason`] without its details.")]
pub enum Reason {
    /// Workers had stopped for good while another still held tests.
    Stranded {
        /// What the busy worker was running.
        running: AttemptIndex,
        /// How many tests it had yet to start.
        held: u32,
    },
    /// A worker died in this attempt, and its replacement was not ready.
    WorkerReplaced(AttemptIndex),
    /// This attempt failed, and its worker paused before trying again.
    RerunDelay(AttemptIndex),
    /// This worker had not started its first test yet.
    LateWorker(WorkerIndex),
    /// No worker ran anything.
    Stalled,
    /// The log does not say.
    Unknown,
}

impl Reason {
    /// The key used in JSON.
    pub fn kind(self) -> &'static str {
        ReasonKind::from(self).into()
    }
}

/// Who was idle during a window, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    /// The window.
    pub window: Window,
    /// Up to 16 of the idle workers. A worker that ran nothing has no name in a plain reportlog.
    pub idle_workers: Vec<WorkerIndex>,
    /// The reason that explains most of the window's idle time.
    pub reason: Reason,
}

/// One slot's attempts, on its first worker and on any that replaced it.
struct Slot {
    first_worker: WorkerIndex,
    attempts: Vec<AttemptIndex>,
}

/// Why a slot held no test.
#[derive(Clone, Copy)]
enum Idleness {
    /// It got no more work. Which worker held the rest is known only for a given window.
    OutOfWork,
    Because(Reason),
}

/// A stretch of time in which some slots held no test.
struct IdleStretch {
    from: Nanos,
    to: Nanos,
    slots: u32,
    worker: Option<WorkerIndex>,
    why: Idleness,
}

/// The idle time within one window.
#[derive(Clone, Default)]
struct Tally {
    by_kind: EnumMap<ReasonKind, Share>,
    idle_workers: Vec<WorkerIndex>,
}

/// The part of a window's idle time that has one kind of reason.
#[derive(Clone, Copy, Default)]
struct Share {
    slot_time: Nanos,
    /// The longest stretch of that kind, which gives the details.
    longest: Nanos,
    why: Option<Idleness>,
}

/// The cause of each window.
pub fn causes(schedule: &Schedule, slot_count: u32, windows: &[Window]) -> Vec<Cause> {
    if windows.is_empty() {
        return Vec::new();
    }
    let slots = slots(schedule, slot_count);
    let never_used = slot_count.saturating_sub(count(slots.len()));
    let whole_run = IdleStretch { from: 0, to: Nanos::MAX, slots: never_used, worker: None, why: Idleness::OutOfWork };
    let mut tallies = vec![Tally::default(); windows.len()];
    for stretch in slots.iter().flat_map(|slot| idle_stretches(schedule, slot)).chain([whole_run]) {
        let first = windows.partition_point(|window| window.end <= stretch.from);
        let overlapping = windows[first..].iter().take_while(|window| window.start < stretch.to);
        overlapping.zip(&mut tallies[first..]).for_each(|(window, tally)| tally.add(window, &stretch));
    }
    let longest_queue = LongestQueue::of(schedule);
    let cause = |(&window, tally): (_, Tally)| tally.into_cause(schedule, slot_count, window, &longest_queue);
    windows.iter().zip(tallies).map(cause).collect()
}

fn killed_its_worker(schedule: &Schedule, attempt: AttemptIndex) -> bool {
    let worker = schedule.run.attempts[attempt].worker;
    schedule.run.workers[worker].crashed && schedule.lanes[worker].last() == Some(&attempt)
}

/// Workers beyond the number of slots carry on in the slots of those that died, the earliest death first.
fn slots(schedule: &Schedule, slot_count: u32) -> Vec<Slot> {
    let is_replacement =
        |worker: WorkerIndex| schedule.run.workers[worker].number().is_some_and(|number| number >= slot_count);
    let first_start = |lane: &[AttemptIndex]| lane.first().map_or(Nanos::MAX, |&first| schedule.interval(first).start);
    let died_at = |slot: &Slot| {
        let last = *slot.attempts.last()?;
        killed_its_worker(schedule, last).then(|| schedule.interval(last).end)
    };
    let mut lanes: Vec<_> = schedule.lanes.iter_enumerated().collect();
    lanes.sort_by_key(|&(worker, lane)| (is_replacement(worker), first_start(lane)));
    let mut slots: Vec<Slot> = Vec::new();
    for (worker, lane) in lanes {
        let needs_a_vacancy = is_replacement(worker) || count(slots.len()) >= slot_count;
        let vacant = slots.iter_mut().filter(|slot| died_at(slot).is_some());
        if needs_a_vacancy && let Some(slot) = vacant.min_by_key(|slot| died_at(slot)) {
            slot.attempts.extend(lane);
        } else {
            slots.push(Slot { first_worker: worker, attempts: lane.clone() });
        }
    }
    slots
}

/// The time before a slot's first attempt, between each two, and after its last.
fn idle_stretches<'a>(schedule: &'a Schedule, slot: &'a Slot) -> impl Iterator<Item = IdleStretch> {
    let attempts = || slot.attempts.iter().copied().map(Some);
    let neighbours = [None].into_iter().chain(attempts()).zip(attempts().chain([None]));
    let stretch = |(before, after): (Option<AttemptIndex>, Option<AttemptIndex>)| IdleStretch {
        from: before.map_or(0, |before| schedule.interval(before).end),
        to: after.map_or(Nanos::MAX, |after| schedule.interval(after).start),
        slots: 1,
        worker: Some(before.map_or(slot.first_worker, |before| schedule.run.attempts[before].worker)),
        why: idleness_between(schedule, before, after),
    };
    neighbours.map(stretch).filter(|stretch| stretch.to > stretch.from)
}

fn idleness_between(schedule: &Schedule, before: Option<AttemptIndex>, after: Option<AttemptIndex>) -> Idleness {
    let attempts = &schedule.run.attempts;
    let is_tried_again = |failed: AttemptIndex, next: AttemptIndex| {
        attempts[failed].outcome == Outcome::Rerun && attempts[failed].test == attempts[next].test
    };
    Idleness::Because(match (before, after) {
        (Some(last), _) if killed_its_worker(schedule, last) => Reason::WorkerReplaced(last),
        (Some(failed), Some(next)) if is_tried_again(failed, next) => Reason::RerunDelay(failed),
        (Some(_), Some(_)) => Reason::Unknown,
        (None, Some(first)) => Reason::LateWorker(attempts[first].worker),
        (_, None) => return Idleness::OutOfWork,
    })
}

impl Tally {
    fn add(&mut self, window: &Window, stretch: &IdleStretch) {
        let overlap = stretch.to.min(window.end) - stretch.from.max(window.start);
        let share = &mut self.by_kind[match stretch.why {
            Idleness::OutOfWork => ReasonKind::Stranded,
            Idleness::Because(reason) => reason.into(),
        }];
        share.slot_time = share.slot_time.saturating_add(overlap.saturating_mul(stretch.slots.into()));
        if overlap > share.longest {
            (share.longest, share.why) = (overlap, Some(stretch.why));
        }
        if let Some(worker) = stretch.worker
            && overlap > window.length() / NAMED_FROM_ONE_IN
            && self.idle_workers.len() < MAX_NAMED
            && !self.idle_workers.contains(&worker)
        {
            self.idle_workers.push(worker);
        }
    }

    fn into_cause(mut self, schedule: &Schedule, slot_count: u32, window: Window, queue: &LongestQueue) -> Cause {
        let run = schedule.run;
        let slot_time = i128::from(window.length()) * i128::from(slot_count);
        let is_stall = window.least_active == 0 && window.idle * 10 >= slot_time * STALLED_TENTHS;
        let largest = self.by_kind.into_values().max_by_key(|share| share.slot_time);
        let reason = match largest.and_then(|share| share.why) {
            // Tests that overlap in one process have no workers to blame.
            _ if slot_count > 1 && run.is_serial() => Reason::Unknown,
            Some(Idleness::OutOfWork) => queue.stranded(schedule, &window).unwrap_or(Reason::Unknown),
            Some(Idleness::Because(Reason::Unknown)) if is_stall => Reason::Stalled,
            Some(Idleness::Because(reason)) => reason,
            None => Reason::Unknown,
        };
        self.idle_workers.sort_by_key(|&worker| run.workers[worker].name());
        Cause { window, idle_workers: self.idle_workers, reason }
    }
}

/// The worker that was the last to start an attempt, and so kept the queue from emptying longest.
struct LongestQueue<'a> {
    lane: &'a [AttemptIndex],
    /// Where in the lane each test begins. A test's reruns follow it at once.
    first_tries: Vec<usize>,
}

impl<'a> LongestQueue<'a> {
    fn of(schedule: &'a Schedule) -> Self {
        let last_start = |lane: &&Vec<AttemptIndex>| lane.last().map(|&last| schedule.interval(last).start);
        let lane = schedule.lanes.iter().max_by_key(last_start).map_or(&[][..], Vec::as_slice);
        let test = |at: usize| schedule.run.attempts[lane[at]].test;
        Self { lane, first_tries: (0..lane.len()).filter(|&at| at == 0 || test(at) != test(at - 1)).collect() }
    }

    /// Blames the longest test that the worker ran during a window, if it still held others.
    fn stranded(&self, schedule: &Schedule, window: &Window) -> Option<Reason> {
        let start = |&attempt: &AttemptIndex| schedule.interval(attempt).start;
        let started = self.lane.partition_point(|attempt| start(attempt) <= window.start);
        let during = self.lane[started.saturating_sub(1)..].iter().take_while(|attempt| start(attempt) < window.end);
        let overlap = |attempt: &&AttemptIndex| {
            schedule.interval(**attempt).end.min(window.end) - start(attempt).max(window.start)
        };
        let running = *during.max_by_key(overlap)?;
        let held = self.first_tries.len() - self.first_tries.partition_point(|&at| at < started);
        (held > 0).then_some(Reason::Stranded { running, held: count(held) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::test_runs::run_of;
    use crate::engine::{analyze, diagnose};
    use crate::model::Run;

    fn first_cause(run: &Run) -> (Reason, Vec<u32>) {
        let cause = diagnose(run, &analyze(run)).causes.remove(0);
        (cause.reason, cause.idle_workers.iter().map(|worker| worker.0).collect())
    }

    #[test]
    fn each_window_gets_the_reason_that_the_log_supports() {
        let late = run_of(&[("a", 0, 0.0, 4.0), ("b", 1, 2.0, 4.0)]);
        assert_eq!(first_cause(&late), (Reason::LateWorker(WorkerIndex(1)), vec![1]));
        let stalled = run_of(&[("a", 0, 0.0, 1.0), ("b", 1, 0.0, 1.0), ("c", 0, 3.0, 4.0), ("d", 1, 3.0, 4.0)]);
        assert_eq!(first_cause(&stalled), (Reason::Stalled, vec![0, 1]));
        let stranded = run_of(&[("a", 0, 0.0, 3.0), ("b", 1, 0.0, 1.0), ("c", 0, 3.0, 4.0)]);
        assert_eq!(first_cause(&stranded), (Reason::Stranded { running: AttemptIndex(0), held: 1 }, vec![1]));
        let with_reruns = run_of(&[
            ("a", 0, 0.0, 3.0),
            ("b", 1, 0.0, 1.0),
            ("a", 0, 3.0, 4.0),
            ("c", 0, 4.0, 5.0),
            ("c", 0, 5.0, 6.0),
        ]);
        assert_eq!(first_cause(&with_reruns).0, Reason::Stranded { running: AttemptIndex(0), held: 1 });
    }

    #[test]
    fn a_pause_is_explained_by_the_attempt_before_it() {
        let with_third = |id, worker| {
            run_of(&[("a", 0, 0.0, 4.0), ("b", 1, 0.0, 1.0), (id, worker, 3.0, 3.5), ("z", worker, 3.5, 4.0)])
        };
        assert_eq!(first_cause(&with_third("c", 1)), (Reason::Unknown, vec![1]));
        let mut rerun = with_third("b", 1);
        rerun.attempts[AttemptIndex(1)].outcome = Outcome::Rerun;
        assert_eq!(first_cause(&rerun), (Reason::RerunDelay(AttemptIndex(1)), vec![1]));
        let mut replaced = with_third("c", 2);
        replaced.workers[WorkerIndex(1)].crashed = true;
        assert_eq!(first_cause(&replaced), (Reason::WorkerReplaced(AttemptIndex(1)), vec![1]));
    }
}
