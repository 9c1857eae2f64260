//! Which worker held the tests that were still to run, while others had none.

use crate::engine::measure::Window;
use crate::engine::schedule::Schedule;
use crate::model::{AttemptIndex, Figures, Nanos, count};

/// An attempt that other tests had to wait for.
#[derive(Clone, Copy)]
pub struct Holder {
    pub running: AttemptIndex,
    pub held: u32,
}

pub struct Holders<'a> {
    /// That of the worker that was the last to start an attempt, and so kept the queue from emptying longest.
    lane: &'a [AttemptIndex],
    /// Where in the lane each test begins. A test's reruns follow it at once.
    first_tries: Vec<usize>,
    /// The longest attempt that never finished, or that its worker died in. What its worker held was run by another, or not at all.
    hung: Option<Holder>,
}

impl<'a> Holders<'a> {
    pub fn of(schedule: &'a Schedule, figures: &Figures) -> Self {
        let last_start = |lane: &&Vec<AttemptIndex>| lane.last().map(|&last| schedule.interval(last).start);
        let lane = schedule.lanes.iter().max_by_key(last_start).map_or(&[][..], Vec::as_slice);
        let test = |at: usize| schedule.run.attempts[lane[at]].test;
        let first_tries = (0..lane.len()).filter(|&at| at == 0 || test(at) != test(at - 1)).collect();
        Self { lane, first_tries, hung: hung(schedule, figures) }
    }

    pub fn during(&self, schedule: &Schedule, window: &Window) -> Option<Holder> {
        let holders = self.hung.into_iter().chain(self.of_last_worker(schedule, window));
        let overlap = |holder: &Holder| overlap(schedule, holder.running, window);
        holders.filter(|holder| holder.held > 0 && overlap(holder) >= 0).max_by_key(overlap)
    }

    /// The longest test that it ran during a window.
    fn of_last_worker(&self, schedule: &Schedule, window: &Window) -> Option<Holder> {
        let start = |&attempt: &AttemptIndex| schedule.interval(attempt).start;
        let started = self.lane.partition_point(|attempt| start(attempt) <= window.start);
        let during = self.lane[started.saturating_sub(1)..].iter().take_while(|attempt| start(attempt) < window.end);
        let running = *during.max_by_key(|&&attempt| overlap(schedule, attempt, window))?;
        let held = self.first_tries.len() - self.first_tries.partition_point(|&at| at < started);
        Some(Holder { running, held: count(held) })
    }
}

fn overlap(schedule: &Schedule, attempt: AttemptIndex, window: &Window) -> Nanos {
    let own = schedule.interval(attempt);
    own.end.min(window.end) - own.start.max(window.start)
}

fn hung(schedule: &Schedule, figures: &Figures) -> Option<Holder> {
    let run = schedule.run;
    let never_ended = |&last: &AttemptIndex| run.attempts[last].unfinished || schedule.killed_its_worker(last);
    let running = schedule.last_attempts().filter(never_ended).max_by_key(|&last| run.attempts[last].length)?;
    let end = schedule.interval(running).end;
    let is_later = |&other: &AttemptIndex| other != running && schedule.interval(other).start >= end;
    let never_started = figures.collected.saturating_sub(count(run.tests.len()));
    Some(Holder { running, held: never_started.saturating_add(count(run.attempts.keys().filter(is_later).count())) })
}
