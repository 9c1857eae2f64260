//! Gives attempts believable times, though tests fake the clock and laptops sleep.

use foldhash::HashMap;
use typed_index_collections::TiSlice;

use super::event::Times;
use crate::model::{Attempt, AttemptIndex, ByPhase, Nanos, Outcome, Phase, SECOND, Timestamp, Timing, WEEK};

/// Longer than one step of any real wall clock.
const TICK: Nanos = SECOND / 20;

/// One worker's clock.
#[derive(Clone, Copy, Default)]
pub struct WorkerClock {
    /// How far it has jumped ahead of real time.
    shift: Nanos,
    /// When the worker's last attempt ended.
    pub previous_stop: Option<Nanos>,
}

/// What the reports of one attempt have said about time so far.
#[derive(Clone, Copy, Default)]
pub struct Span {
    /// `None` while nothing real places the attempt.
    start: Option<Nanos>,
    /// The last report's stop, if it was real.
    stop: Option<Nanos>,
    lengths: ByPhase<Nanos>,
    /// Each phase's `duration`, where believable.
    durations: ByPhase<Nanos>,
    shift_at_start: Nanos,
    /// The one instant that all its reports show, if they show only one.
    standstill: Option<Nanos>,
    mended: bool,
}

/// The clock of a whole run.
#[derive(Default)]
pub struct Clock {
    /// The log's first start. Times far from it are fake.
    origin: Option<Nanos>,
    /// The latest real time in the log so far.
    pub latest: Option<Nanos>,
    /// Attempts that nothing real placed, with their ends if those are real.
    unplaced: Vec<(AttemptIndex, Option<Nanos>)>,
    /// How many attempts took no time by any clock, at each instant.
    frozen: HashMap<Nanos, usize>,
    /// Attempts that stood at the origin while their durations ran.
    stuck: Vec<(AttemptIndex, ByPhase<Nanos>)>,
    pub mended: u32,
}

impl Clock {
    fn real(&self, time: Option<Nanos>) -> Option<Nanos> {
        time.filter(|time| self.origin.is_some_and(|origin| (time - origin).abs() <= WEEK))
    }

    /// Takes in a time that the recorder or a crash report gives, and returns it if it is real.
    pub fn observe(&mut self, worker: &WorkerClock, time: Option<Nanos>) -> Option<Nanos> {
        self.origin = self.origin.or(time);
        let time = self.real(time).map(|time| time - worker.shift);
        self.latest = self.latest.max(time);
        time
    }

    /// Begins an attempt. Without a real start of its own, it starts where its worker's last one stopped.
    #[inline]
    pub fn open(&mut self, worker: &WorkerClock, start: Option<Nanos>) -> Span {
        self.origin = self.origin.or(start);
        Span {
            start: self.real(start).map(|start| start - worker.shift).or(worker.previous_stop),
            shift_at_start: worker.shift,
            standstill: start,
            ..Span::default()
        }
    }

    /// Adds one phase to an attempt.
    #[inline]
    pub fn phase(&mut self, worker: &mut WorkerClock, span: &mut Span, phase: Phase, times: Times) {
        let duration = times.duration.filter(|duration| (0..=WEEK).contains(duration));
        let (start, stop) = (self.real(times.start), self.real(times.stop));
        let by_clock = start.zip(stop).map(|(start, stop)| stop - start);
        let by_clock = by_clock.filter(|&elapsed| !worker.absorb_jump(elapsed, times.duration, span.shift_at_start));
        span.mended |= by_clock.is_none() && times.start.is_some();
        let add = |total: &mut Nanos, more: Option<Nanos>| *total = (*total + more.unwrap_or(0).max(0)).min(2 * WEEK);
        add(&mut span.lengths[phase], by_clock.or(duration));
        add(&mut span.durations[phase], duration);
        span.standstill = span.standstill.filter(|&at| times.start == Some(at) && times.stop == Some(at));
        span.stop = stop.map(|stop| stop - worker.shift);
        self.latest = self.latest.max(span.stop);
    }

    /// Writes an attempt's times. A crashed or hung attempt stays active at least `until`.
    #[inline]
    pub fn close(
        &mut self,
        worker: &mut WorkerClock,
        span: &Span,
        index: AttemptIndex,
        attempt: &mut Attempt,
        until: Option<Nanos>,
    ) {
        let durations: Nanos = span.durations.values().sum();
        attempt.phases = span.lengths;
        if let Some(start) = span.start {
            let forward = span.stop.filter(|&stop| stop >= start);
            let end = forward.unwrap_or(start + durations).max(until.unwrap_or(start)).min(start + 4 * WEEK);
            (attempt.start, attempt.length) = (Timestamp::new(start), end - start);
            drop_phases_that_do_not_fit(attempt);
            worker.previous_stop = self.real(Some(end)).or(worker.previous_stop);
        } else {
            attempt.length = durations;
            self.unplaced.push((index, span.stop.max(until)));
            worker.previous_stop = span.stop.max(until);
        }
        self.mended += u32::from(span.mended);
        match span.standstill.filter(|_| attempt.outcome != Outcome::Crashed) {
            Some(at) if durations == 0 && !attempt.unfinished => *self.frozen.entry(at).or_default() += 1,
            Some(at) if Some(at) == self.origin && durations > 0 => self.stuck.push((index, span.durations)),
            _ => {}
        }
    }

    /// Places the remaining attempts, and says what the run's times are good for.
    pub fn finish(&self, attempts: &mut TiSlice<AttemptIndex, Attempt>) -> Timing {
        let most = |count: usize| 2 * count > attempts.len();
        let stuck_for: i128 =
            self.stuck.iter().flat_map(|(_, durations)| durations.values()).map(|&d| i128::from(d)).sum();
        let timing = match self.origin {
            None if attempts.is_empty() => Timing::Timed,
            None => Timing::DurationsOnly,
            _ if self.frozen.values().any(|&count| most(count)) => Timing::Frozen,
            _ if most(self.stuck.len()) && stuck_for > (2 * TICK).into() => Timing::FrozenWallClock,
            _ => Timing::Timed,
        };
        if timing == Timing::Timed {
            self.place_at_first_start(attempts);
            return timing;
        }
        for &(index, durations) in &self.stuck {
            attempts[index].phases = durations;
        }
        for attempt in attempts {
            (attempt.start, attempt.length) = (None, attempt.phases.values().sum());
        }
        timing
    }

    fn place_at_first_start(&self, attempts: &mut TiSlice<AttemptIndex, Attempt>) {
        if self.unplaced.is_empty() {
            return;
        }
        let placed = attempts.iter().filter_map(|attempt| attempt.start).map(Timestamp::nanos);
        let first = placed.min().or(self.origin).unwrap_or(0);
        for &(index, end) in &self.unplaced {
            let attempt = &mut attempts[index];
            attempt.start = Timestamp::new(first);
            attempt.length = end.filter(|&end| end >= first).map_or(attempt.length, |end| end - first);
            drop_phases_that_do_not_fit(attempt);
        }
    }
}

fn drop_phases_that_do_not_fit(attempt: &mut Attempt) {
    attempt.phases.values_mut().filter(|phase| **phase > attempt.length).for_each(|phase| *phase = 0);
}

impl WorkerClock {
    /// Compares a phase's two clocks, and takes a jump of the wall clock out of later times. Returns whether it jumped.
    #[inline]
    fn absorb_jump(&mut self, elapsed: Nanos, duration: Option<Nanos>, shift_at_start: Nanos) -> bool {
        // freezegun swaps the duration clock as well, which shows as an absurd duration on the way in and out.
        let jump = match duration {
            None => 0,
            Some(duration) if duration > WEEK => elapsed,
            Some(duration) if duration < -WEEK => -self.shift,
            Some(duration) if duration < 0 => 0,
            Some(duration) => elapsed - duration,
        };
        // Nearly always, the clocks agree and always have.
        if self.shift == 0 && jump.abs() <= TICK && shift_at_start == 0 {
            return false;
        }
        let shift = (self.shift + jump).clamp(-WEEK, WEEK);
        let returns_to = |before: Nanos| (shift - before).abs() < (self.shift - before).abs() / 10;
        let stood_still = elapsed == 0 && jump < -TICK;
        self.shift = match [shift_at_start, 0].into_iter().find(|&before| returns_to(before)) {
            Some(before) => before,
            None if jump.abs() > SECOND || stood_still => shift,
            None => return false,
        };
        true
    }
}
