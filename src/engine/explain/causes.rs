//! Why slots sat idle during each underfill window.
//!
//! Each slot is followed through the run, from one worker to the worker that replaces it. Every stretch in which it held
//! no test gets a reason from what came before and after it. A window takes the reason that explains most of its idle time.

use enum_map::{Enum, EnumMap};
use strum::{EnumDiscriminants, IntoStaticStr};

use super::holders::Holders;
use crate::engine::measure::Window;
use crate::engine::schedule::Schedule;
use crate::model::{AttemptIndex, Figures, Nanos, Outcome, Run, WorkerIndex, count};

/// The most idle workers that are named for one window.
const MAX_NAMED: usize = 16;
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
    /// A worker took long from one test to this next one, whose pause tells what it did.
    BetweenTests(AttemptIndex),
    /// xdist's controller was too busy to answer the workers at once.
    Controller,
    /// No worker ran anything, and the log does not tell what they did.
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
    /// Up to 16 of the workers that were idle for most of it. A worker that ran nothing has no name in a plain reportlog.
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
    /// In the order of the slots, so that a worker's stretches come together.
    idle_workers: Vec<IdleWorker>,
}

#[derive(Clone, Copy)]
struct IdleWorker {
    worker: WorkerIndex,
    time: Nanos,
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
pub fn causes(schedule: &Schedule, figures: &Figures, windows: &[Window]) -> Vec<Cause> {
    if windows.is_empty() {
        return Vec::new();
    }
    let slot_count = figures.target.slots;
    let slots = slots(schedule, slot_count);
    let never_used = slot_count.saturating_sub(count(slots.len()));
    let whole_run = IdleStretch { from: 0, to: Nanos::MAX, slots: never_used, worker: None, why: Idleness::OutOfWork };
    let mut tallies = vec![Tally::default(); windows.len()];
    for stretch in slots.iter().flat_map(|slot| idle_stretches(schedule, slot)).chain([whole_run]) {
        let first = windows.partition_point(|window| window.end <= stretch.from);
        let overlapping = windows[first..].iter().take_while(|window| window.start < stretch.to);
        overlapping.zip(&mut tallies[first..]).for_each(|(window, tally)| tally.add(window, &stretch));
    }
    let (holders, is_controller_busy) = (Holders::of(schedule, figures), schedule.is_controller_busy(figures));
    let cause = |(&window, tally): (_, Tally)| {
        let reason = match tally.reason(schedule, slot_count, &window, &holders) {
            Reason::BetweenTests(_) if is_controller_busy => Reason::Controller,
            reason => reason,
        };
        Cause { window, idle_workers: tally.mostly_idle(schedule.run, &window), reason }
    };
    windows.iter().zip(tallies).map(cause).collect()
}

/// Workers beyond the number of slots carry on in the slots of those that died, the earliest death first.
fn slots(schedule: &Schedule, slot_count: u32) -> Vec<Slot> {
    let is_replacement =
        |worker: WorkerIndex| schedule.run.workers[worker].number().is_some_and(|number| number >= slot_count);
    let first_start = |lane: &[AttemptIndex]| lane.first().map_or(Nanos::MAX, |&first| schedule.interval(first).start);
    let died_at = |slot: &Slot| {
        let last = *slot.attempts.last()?;
        schedule.killed_its_worker(last).then(|| schedule.interval(last).end)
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

pub fn is_tried_again(run: &Run, failed: AttemptIndex, next: AttemptIndex) -> bool {
    run.attempts[failed].outcome == Outcome::Rerun && run.attempts[failed].test == run.attempts[next].test
}

fn idleness_between(schedule: &Schedule, before: Option<AttemptIndex>, after: Option<AttemptIndex>) -> Idleness {
    let attempts = &schedule.run.attempts;
    Idleness::Because(match (before, after) {
        (Some(last), _) if schedule.killed_its_worker(last) => Reason::WorkerReplaced(last),
        (Some(failed), Some(next)) if is_tried_again(schedule.run, failed, next) => Reason::RerunDelay(failed),
        (Some(_), Some(next)) if attempts[next].pause().is_some() => Reason::BetweenTests(next),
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
        let Some(worker) = stretch.worker else { return };
        match self.idle_workers.last_mut() {
            Some(last) if last.worker == worker => last.time += overlap,
            _ => {
                self.idle_workers.pop_if(|last| !last.is_mostly_idle(window));
                if self.idle_workers.len() < MAX_NAMED {
                    self.idle_workers.push(IdleWorker { worker, time: overlap });
                }
            }
        }
    }

    fn reason(&self, schedule: &Schedule, slot_count: u32, window: &Window, holders: &Holders) -> Reason {
        let slot_time = i128::from(window.length()) * i128::from(slot_count);
        let is_stall = window.least_active == 0 && window.idle * 10 >= slot_time * STALLED_TENTHS;
        let largest = self.by_kind.values().max_by_key(|share| share.slot_time);
        match largest.and_then(|share| share.why) {
            // Tests that overlap in one process have no workers to blame.
            _ if slot_count > 1 && schedule.run.is_serial() => Reason::Unknown,
            Some(Idleness::OutOfWork) => holders
                .during(schedule, window)
                .map_or(Reason::Unknown, |holder| Reason::Stranded { running: holder.running, held: holder.held }),
            Some(Idleness::Because(Reason::Unknown)) if is_stall => Reason::Stalled,
            Some(Idleness::Because(reason)) => reason,
            None => Reason::Unknown,
        }
    }

    fn mostly_idle(&self, run: &Run, window: &Window) -> Vec<WorkerIndex> {
        let idle = self.idle_workers.iter().filter(|idle| idle.is_mostly_idle(window));
        let mut workers = Vec::from_iter(idle.map(|idle| idle.worker));
        workers.sort_by_key(|&worker| run.workers[worker].name());
        workers
    }
}

impl IdleWorker {
    fn is_mostly_idle(self, window: &Window) -> bool {
        self.time > window.length() / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::test_runs::run_of;
    use crate::engine::{analyze, diagnose};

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
    fn a_worker_that_was_busy_for_most_of_a_window_is_not_listed_as_idle() {
        let run = run_of(&[("a", 0, 0.0, 9.0), ("b", 1, 0.0, 1.0), ("c", 2, 0.0, 7.0), ("d", 0, 9.0, 10.0)]);
        assert_eq!(first_cause(&run).1, [1]);
    }

    #[test]
    fn tests_behind_one_that_never_finished_are_stranded() {
        let stranded = |held| (Reason::Stranded { running: AttemptIndex(0), held }, vec![1]);
        let mut killed = run_of(&[("hangs", 0, 0.0, 9.0), ("a", 1, 0.0, 0.5), ("b", 1, 0.5, 1.0)]);
        (killed.attempts[AttemptIndex(0)].unfinished, killed.session.selected) = (true, Some(5));
        assert_eq!(first_cause(&killed), stranded(2));

        let mut replaced = run_of(&[("hangs", 0, 0.0, 9.0), ("a", 1, 0.0, 1.0), ("b", 2, 9.0, 10.0)]);
        replaced.workers[WorkerIndex(0)].crashed = true;
        assert_eq!(first_cause(&replaced), stranded(1));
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
