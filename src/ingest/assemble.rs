//! Builds a run's attempts from its reports.

use std::sync::Arc;

use foldhash::HashMap;

use super::announced::Announced;
use super::clock::{Clock, Span, WorkerClock};
use super::dialect::{Recorded, SettledAttempt};
use super::event::{Report, Times};
use super::intern::Interner;
use super::members::text;
use super::{Error, Limit};
use crate::model::{Attempt, Counters, FixtureCost, Nanos, Outcome, Phase, Run, Worker};

/// An attempt that has not ended yet.
#[derive(Clone, Copy)]
struct Open {
    index: usize,
    test: u32,
    span: Span,
}

#[derive(Default)]
struct Lane {
    worker: Worker,
    clock: WorkerClock,
    /// The attempt that the worker last reported on, while it is open.
    current: Option<Open>,
    /// The attempt that it opened last.
    last: Option<usize>,
    /// The test whose subtest failed before its set-up was reported, as happens under pytest-rerunfailures.
    failed_early: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Assembler {
    names: Interner,
    clock: Clock,
    lanes: Vec<Lane>,
    lane_of: HashMap<Vec<u8>, u32>,
    attempts: Vec<Attempt>,
    /// Open attempts that their worker has moved on from, by worker and test: concurrent ones, or ones that lost a report.
    parked: HashMap<(u32, u32), Open>,
    /// Attempts that never ended, and whose test has started again on the same worker.
    abandoned: Vec<Open>,
    announced: Announced,
    /// The counters at the start of each open attempt.
    readings: HashMap<usize, Counters>,
    usage: Vec<Option<Counters>>,
    fixtures: Vec<FixtureCost>,
}

impl Assembler {
    /// The number of the worker with this id. The pytest process itself has the empty id.
    #[inline]
    pub fn worker(&mut self, id: &[u8]) -> Result<u32, Error> {
        if let Some(&lane) = self.lane_of.get(id) {
            return Ok(lane);
        }
        Limit::WORKER_ID.check(id.len())?;
        Limit::WORKERS.check(self.lanes.len() + 1)?;
        let worker = Worker { id: (!id.is_empty()).then(|| text(id).into()), crashed: false };
        self.lanes.push(Lane { worker, ..Lane::default() });
        self.lane_of.insert(id.into(), self.lanes.len() as u32 - 1);
        Ok(self.lanes.len() as u32 - 1)
    }

    pub fn announce(&mut self, nodeid: &[u8], at: Nanos) -> Result<(), Error> {
        self.clock.observe(&WorkerClock::default(), Some(at)).map_or(Ok(()), |at| self.announced.add(nodeid, at))
    }

    pub fn alive(&mut self, at: Nanos) {
        self.clock.observe(&WorkerClock::default(), Some(at));
    }

    #[inline]
    pub fn report(&mut self, report: &mut Report) -> Result<(), Error> {
        let worker = self.worker(report.worker.as_deref().unwrap_or_default())?;
        let known_tests = self.names.tests.len();
        let test = self.turn_to(worker, report)?;
        let lane = &mut self.lanes[worker as usize];
        if report.phase == Some(Phase::Setup)
            && let Some(before) = lane.current.take()
        {
            self.leave(before);
        }
        match self.lanes[worker as usize].current {
            None => {
                let announced = self.announced.take(&report.nodeid, report.times.start, test as usize >= known_tests);
                self.open(worker, test, report, if report.phase.is_some() { report.times.start } else { announced })?;
            }
            Some(open) if report.phase == Some(Phase::Call) && self.was_retried(open) => self.retry(open, report)?,
            Some(_) => {}
        }
        let lane = &mut self.lanes[worker as usize];
        let Some(open) = &mut lane.current else { unreachable!("an attempt was opened above") };
        let (index, attempt) = (open.index, &mut self.attempts[open.index]);
        // An attempt that is run again counts as a rerun, even if it was a subtest that failed.
        attempt.outcome =
            if report.outcome == Outcome::Rerun { report.outcome } else { attempt.outcome.max(report.outcome) };
        if let Some(phase) = report.phase {
            attempt.reported[phase as usize] = attempt.reported[phase as usize].max(Some(report.outcome));
            self.clock.phase(&mut lane.clock, &mut open.span, phase, report.times);
            if phase == Phase::Teardown {
                self.clock.close(&mut lane.clock, &open.span, index, attempt, None);
                lane.current = None;
            }
        } else {
            let until = self.clock.observe(&lane.clock, report.times.stop).or(self.clock.latest);
            self.clock.close(&mut lane.clock, &open.span, index, attempt, until);
            lane.worker.crashed |= report.worker_died;
            lane.current = None;
        }
        if let Some(recorded) = report.recorded.take() {
            self.record(index, report.phase, *recorded);
        }
        Ok(())
    }

    pub fn fail_subtest(&mut self, parent: &Report) -> Result<(), Error> {
        let worker = self.worker(parent.worker.as_deref().unwrap_or_default())?;
        let is_parent = |open: &Open| self.names.tests.id(open.test) == text(&parent.nodeid);
        let running = self.lanes[worker as usize].current.filter(is_parent).map(|open| &mut self.attempts[open.index]);
        match running.filter(|attempt| attempt.reported[Phase::Call as usize].is_none()) {
            Some(attempt) => attempt.outcome = Outcome::Failed,
            None => self.lanes[worker as usize].failed_early = Some(parent.nodeid.to_vec()),
        }
        Ok(())
    }

    /// Makes the worker's open attempt that a report is about, if there is one, its current attempt. Returns the test.
    #[inline]
    fn turn_to(&mut self, worker: u32, report: &Report) -> Result<u32, Error> {
        if let Some(open) = self.lanes[worker as usize].current
            && (self.names.tests.id(open.test).as_bytes() == &*report.nodeid || self.is_renamed(open, report))
        {
            return Ok(open.test);
        }
        let test = self.names.test(&text(&report.nodeid))?;
        let current = &mut self.lanes[worker as usize].current;
        if let Some(open) = current.take() {
            self.parked.insert((worker, open.test), open);
        }
        if !self.parked.is_empty() {
            *current = self.parked.remove(&(worker, test));
        }
        Ok(test)
    }

    /// Whether a report goes on with an open attempt, although it has another id. Plugins rename reports for display,
    /// some in one phase only. Such a report is the next that the attempt is due, and no other open attempt has its id.
    #[cold]
    fn is_renamed(&self, open: Open, report: &Report) -> bool {
        let attempt = &self.attempts[open.index];
        let is_due = match (report.phase, attempt.reported) {
            (Some(Phase::Call), [Some(Outcome::Passed), None, _]) => true,
            (Some(Phase::Teardown), _) => true,
            (Some(_), _) => false,
            (None, reported) => !reported.contains(&Some(Outcome::Rerun)),
        };
        let is_parked = |test| self.parked.contains_key(&(attempt.worker, test));
        is_due && !self.names.find(&text(&report.nodeid)).is_some_and(is_parked)
    }

    fn was_retried(&self, open: Open) -> bool {
        self.attempts[open.index].reported[Phase::Call as usize] == Some(Outcome::Rerun)
    }

    /// Begins the last try of a test under pytest-retry, which reports one set-up, the first call as `retried`, the last
    /// call, and one tear-down. Like pytest's summary, this counts one rerun however many tries lay between.
    #[cold]
    fn retry(&mut self, first: Open, last_call: &mut Report) -> Result<(), Error> {
        let worker = self.attempts[first.index].worker;
        let last_setup = last_call.recorded.as_ref().and_then(|recorded| recorded.counters);
        let lane = &mut self.lanes[worker as usize];
        let until = self.clock.observe(&lane.clock, last_setup.map(|counters| counters.wall));
        self.clock.close(&mut lane.clock, &first.span, first.index, &mut self.attempts[first.index], until);
        self.open(worker, first.test, last_call, None)?;
        let last = self.attempts.len() - 1;
        if let Some((boundary, recorded)) = last_setup.zip(last_call.recorded.as_mut()) {
            let shared = recorded.shared.extract_if(.., |(.., before, _)| before.wall < boundary.wall).collect();
            let ending = Recorded { counters: recorded.counters.take(), shared, ..Recorded::default() };
            self.record(first.index, Some(Phase::Teardown), ending);
            self.readings.insert(last, boundary);
        } else {
            // Only the report's duration is the last call's; its start and stop are still the first's.
            last_call.times = Times { start: None, stop: None, ..last_call.times };
            let reading = self.readings.remove(&first.index);
            self.readings.extend(reading.map(|reading| (last, reading)));
        }
        Ok(())
    }

    /// Without a `start`, the attempt begins where its worker's last one stopped.
    #[inline]
    fn open(&mut self, worker: u32, test: u32, first: &Report, start: Option<Nanos>) -> Result<(), Error> {
        Limit::ATTEMPTS.check(self.attempts.len() + 1)?;
        let (lane, index) = (&mut self.lanes[worker as usize], self.attempts.len());
        // The flaky plugin hides the call of an attempt that it is going to repeat.
        if let Some(before) = lane.last.replace(index).map(|last| &mut self.attempts[last])
            && before.test == test
            && before.reported == [Some(Outcome::Passed), None, Some(Outcome::Passed)]
        {
            before.outcome = before.outcome.max(Outcome::Rerun);
        }
        lane.current = Some(Open { index, test, span: self.clock.open(&lane.clock, start) });
        let has_failed = lane.failed_early.take().is_some_and(|nodeid| nodeid == *first.nodeid);
        let outcome = if has_failed { Outcome::Failed } else { Outcome::Passed };
        self.attempts.push(Attempt { test, worker, outcome, ..Attempt::default() });
        if let Some(place) = first.place {
            self.names.tests.places[test as usize] = place;
        }
        Ok(())
    }

    /// Deals with an attempt that will get no more reports. Older pytest-rerunfailures logs no tear-down for a rerun.
    fn leave(&mut self, open: Open) {
        let attempt = &mut self.attempts[open.index];
        if attempt.reported.contains(&Some(Outcome::Rerun)) {
            self.clock.close(&mut self.lanes[attempt.worker as usize].clock, &open.span, open.index, attempt, None);
        } else {
            self.abandoned.push(open);
        }
    }

    fn record(&mut self, index: usize, phase: Option<Phase>, recorded: Recorded) {
        if let Some(traits) = recorded.traits {
            self.names.describe(self.attempts[index].test, traits);
        }
        self.fixtures.extend(recorded.shared.into_iter().map(|(name, scope, phase, before, after)| FixtureCost {
            attempt: index as u32,
            name,
            scope,
            phase,
            used: after.minus(before),
        }));
        let Some(now) = recorded.counters else { return };
        if phase == Some(Phase::Setup) {
            self.readings.insert(index, now);
        } else if let Some(before) = self.readings.remove(&index) {
            self.usage.resize(self.attempts.len(), None);
            self.usage[index] = Some(now.minus(before));
        }
    }

    /// Adds an attempt of a compact log as it stands. Returns false if it names a worker that the log does not.
    pub fn restore(&mut self, settled: &mut SettledAttempt) -> Result<bool, Error> {
        if settled.attempt.worker as usize >= self.lanes.len() {
            return Ok(false);
        }
        Limit::ATTEMPTS.check(self.attempts.len() + 1)?;
        let (index, test) = (self.attempts.len(), self.names.test(&settled.nodeid)?);
        self.attempts.push(Attempt { test, ..settled.attempt });
        self.names.tests.places[test as usize] = settled.place;
        if let Some(traits) = settled.traits.take() {
            self.names.describe(test, traits.into_owned());
        }
        let bounded = |counters: Counters| counters.minus([Some(0); 10].into());
        if let Some(used) = settled.used {
            self.usage.resize(index, None);
            self.usage.push(Some(bounded(used)));
        }
        let own = |cost: &FixtureCost| FixtureCost { attempt: index as u32, used: bounded(cost.used), ..cost.clone() };
        self.fixtures.extend(settled.shared.iter().map(own));
        Ok(true)
    }

    /// Roughly how much memory the attempts so far take.
    pub fn bytes_held(&self) -> usize {
        let lists = size_of_val(&*self.attempts) + size_of_val(&*self.usage) + size_of_val(&*self.fixtures);
        lists + self.names.tests.text_len() + self.announced.bytes
    }

    pub fn latest(&self) -> Option<Nanos> {
        self.clock.latest
    }

    /// How many attempts are running, how many have ended, and how many distinct tests have started.
    pub fn progress(&self) -> (usize, usize, usize) {
        let open = self.lanes.iter().filter(|lane| lane.current.is_some()).count() + self.parked.len();
        let new_tests = self.announced.nodeids().filter(|nodeid| self.names.find(&text(nodeid)).is_none()).count();
        (open + self.announced.nodeids().len(), self.attempts.len() - open, self.names.tests.len() + new_tests)
    }

    /// A run of the attempts as they stand.
    pub fn into_run(mut self) -> Run {
        self.fixtures.sort_by_key(|cost| cost.attempt);
        Run {
            tests: Arc::new(self.names.tests),
            workers: self.lanes.into_iter().map(|lane| lane.worker).collect(),
            attempts: self.attempts,
            usage: self.usage,
            fixtures: self.fixtures,
            ..Run::default()
        }
    }

    /// Ends whatever is still open, and returns a run with everything that attempts can tell.
    pub fn finish(mut self) -> Result<Run, Error> {
        self.open_announced()?;
        self.close_unfinished();
        let timing = self.clock.finish(&mut self.attempts);
        let mended = self.clock.mended;
        let mut run = Run { timing, ..self.into_run() };
        for cost in &run.fixtures {
            if let Some(Some(used)) = run.usage.get_mut(cost.attempt as usize) {
                *used = used.minus(cost.used);
            }
        }
        let inferred = |attempt: &&Attempt| attempt.unfinished || attempt.outcome == Outcome::Crashed;
        run.repairs.inferred_ends = run.attempts.iter().filter(inferred).count() as u32;
        run.repairs.clock = mended;
        Ok(run)
    }

    /// xdist does not say which worker starts a test, so one that never reported goes to the worker that was freed last.
    fn open_announced(&mut self) -> Result<(), Error> {
        for (at, nodeid) in std::mem::take(&mut self.announced).in_order() {
            let test = self.names.test(&text(&nodeid))?;
            let free = self.lanes.iter().zip(0..).filter(|(lane, _)| lane.current.is_none() && !lane.worker.crashed);
            let freed_last = free.max_by_key(|(lane, _)| lane.clock.previous_stop.filter(|&stop| stop <= at));
            let worker = freed_last.map(|(_, worker)| worker).map_or_else(|| self.worker(b""), Ok)?;
            let lane = &mut self.lanes[worker as usize];
            let open = Open { index: self.attempts.len(), test, span: self.clock.open(&lane.clock, Some(at)) };
            self.abandoned.extend(lane.current.replace(open));
            self.attempts.push(Attempt { test, worker, ..Attempt::default() });
        }
        Ok(())
    }

    /// An attempt with no end stays active until its worker's next attempt, or else to the end of the log.
    fn close_unfinished(&mut self) {
        let mut left: Vec<_> = std::mem::take(&mut self.parked).into_values().collect();
        left.extend(self.lanes.iter_mut().filter_map(|lane| lane.current.take()));
        left.sort_unstable_by_key(|open| open.index);
        left.into_iter().for_each(|open| self.leave(open));
        self.abandoned.sort_unstable_by_key(|open| open.index);
        let mut next_start = vec![self.clock.latest; self.lanes.len()];
        for (index, attempt) in self.attempts.iter_mut().enumerate().rev() {
            if self.abandoned.is_empty() {
                break;
            }
            let worker = attempt.worker as usize;
            if let Some(open) = self.abandoned.pop_if(|open| open.index == index) {
                attempt.unfinished = true;
                attempt.outcome = attempt.outcome.max(Outcome::Unfinished);
                self.clock.close(&mut self.lanes[worker].clock, &open.span, index, attempt, next_start[worker]);
            }
            next_start[worker] = Some(attempt.start).filter(|&start| start != 0).or(next_start[worker]);
        }
    }
}
