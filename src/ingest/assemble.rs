//! Builds a run's attempts from its reports.

use std::sync::Arc;

use foldhash::HashMap;
use typed_index_collections::{TiVec, ti_vec};

use super::announced::Announced;
use super::clock::{Clock, Span, WorkerClock};
use super::event::{TestReport, Times};
use super::members::text;
use super::metering::Metering;
use super::recorded::Recorded;
use super::{Error, Limit};
use crate::format::Stored;
use crate::format::log::AttemptRecord;
use crate::model::{
    Attempt, AttemptIndex, Nanos, Outcome, Phase, Run, TestIndex, Tests, Timestamp, Worker, WorkerIndex, count,
};

/// An attempt that has not ended yet.
#[derive(Clone, Copy)]
struct Open {
    index: AttemptIndex,
    test: TestIndex,
    span: Span,
}

#[derive(Default)]
struct Lane {
    worker: Worker,
    clock: WorkerClock,
    /// The attempt that the worker last reported on, while it is open.
    current: Option<Open>,
    /// The attempt that it opened last.
    last: Option<AttemptIndex>,
    /// The test whose subtest failed before its set-up was reported, as happens under pytest-rerunfailures.
    failed_early: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Assembler {
    tests: Tests,
    clock: Clock,
    lanes: TiVec<WorkerIndex, Lane>,
    lane_of: HashMap<Vec<u8>, WorkerIndex>,
    last_worker: WorkerIndex,
    attempts: TiVec<AttemptIndex, Attempt>,
    /// Open attempts that their worker has moved on from, by worker and test: concurrent ones, or ones that lost a report.
    parked: HashMap<(WorkerIndex, TestIndex), Open>,
    /// Attempts that never ended, and whose test has started again on the same worker.
    abandoned: Vec<Open>,
    announced: Announced,
    metering: Metering,
}

/// How far a run has come.
pub struct Counts {
    pub active: usize,
    pub finished: usize,
    pub started_tests: usize,
}

impl Assembler {
    /// The number of the worker with this id. The pytest process itself has the empty id.
    #[inline]
    pub fn worker(&mut self, id: &[u8]) -> Result<WorkerIndex, Error> {
        // Under xdist, a worker's reports mostly come a few in a row, and comparing an id is cheaper than hashing it.
        let is_last = |lane: &Lane| lane.worker.id.as_deref().unwrap_or_default().bytes().eq(id.iter().copied());
        if !self.lanes.get(self.last_worker).is_some_and(is_last) {
            self.last_worker = self.lane_of.get(id).copied().map_or_else(|| self.add_worker(id), Ok)?;
        }
        Ok(self.last_worker)
    }

    #[cold]
    fn add_worker(&mut self, id: &[u8]) -> Result<WorkerIndex, Error> {
        Limit::WORKER_ID.check(id.len())?;
        Limit::WORKERS.check(self.lanes.len() + 1)?;
        let worker = Worker { id: (!id.is_empty()).then(|| text(id).into()), crashed: false };
        let index = self.lanes.push_and_get_key(Lane { worker, ..Lane::default() });
        self.lane_of.insert(id.into(), index);
        self.metering.add_worker();
        Ok(index)
    }

    #[inline]
    fn test(&mut self, id: &str) -> Result<TestIndex, Error> {
        Limit::TEST_ID.check(id.len())?;
        let test = self.tests.add(id);
        Limit::TEST_IDS.check(self.tests.text_len())?;
        Ok(test)
    }

    /// Gets ready for these tests' first reports.
    pub fn expect<'a>(&self, nodeids: impl Iterator<Item = &'a [u8]>) {
        self.tests.expect(nodeids);
    }

    pub fn announce(&mut self, nodeid: &[u8], at: Nanos) -> Result<(), Error> {
        self.clock.observe(&WorkerClock::default(), Some(at)).map_or(Ok(()), |at| self.announced.add(nodeid, at))
    }

    pub fn alive(&mut self, at: Nanos) {
        self.clock.observe(&WorkerClock::default(), Some(at));
    }

    #[inline]
    pub fn report(&mut self, report: &mut TestReport, mut recorded: Option<&mut Recorded>) -> Result<(), Error> {
        let worker = self.worker(report.worker.as_deref().unwrap_or_default())?;
        let known_tests = self.tests.len();
        let test = self.turn_to(worker, report)?;
        let lane = &mut self.lanes[worker];
        if report.phase == Some(Phase::Setup)
            && let Some(before) = lane.current.take()
        {
            self.leave(before);
        }
        match self.lanes[worker].current {
            None => {
                let announced =
                    self.announced.take(&report.nodeid, report.times.start, usize::from(test) >= known_tests);
                self.open(worker, test, report, if report.phase.is_some() { report.times.start } else { announced })?;
            }
            Some(open) if report.phase == Some(Phase::Call) && self.was_retried(open) => {
                self.retry(open, report, recorded.as_deref_mut().unwrap_or(&mut Recorded::default()))?
            }
            Some(_) => {}
        }
        let lane = &mut self.lanes[worker];
        let Some(open) = &mut lane.current else { unreachable!("an attempt was opened above") };
        let (index, attempt) = (open.index, &mut self.attempts[open.index]);
        // An attempt that is run again counts as a rerun, even if it was a subtest that failed.
        attempt.outcome =
            if report.outcome == Outcome::Rerun { report.outcome } else { attempt.outcome.max(report.outcome) };
        if let Some(phase) = report.phase {
            attempt.reported[phase] = attempt.reported[phase].max(Some(report.outcome));
            self.clock.phase(&mut lane.clock, &mut open.span, phase, report.times);
            if phase == Phase::Teardown {
                self.clock.close(&mut lane.clock, &open.span, index, attempt, None);
                lane.current = None;
            }
        } else {
            let until = self.clock.observe(&lane.clock, report.times.stop).or(self.clock.latest);
            self.clock.close(&mut lane.clock, &open.span, index, attempt, until);
            attempt.rescheduled = report.rescheduled;
            lane.worker.crashed |= report.worker_died;
            lane.current = None;
        }
        if let Some(recorded) = recorded {
            self.metering.record(&mut self.tests, index, attempt, report.phase, recorded);
        }
        Ok(())
    }

    pub fn fail_subtest(&mut self, parent: &TestReport) -> Result<(), Error> {
        let worker = self.worker(parent.worker.as_deref().unwrap_or_default())?;
        let is_parent = |open: &Open| self.tests.id(open.test) == text(&parent.nodeid);
        let running = self.lanes[worker].current.filter(is_parent).map(|open| &mut self.attempts[open.index]);
        match running.filter(|attempt| attempt.reported[Phase::Call].is_none()) {
            Some(attempt) => attempt.outcome = Outcome::Failed,
            None => self.lanes[worker].failed_early = Some(parent.nodeid.to_vec()),
        }
        Ok(())
    }

    /// Makes the worker's open attempt that a report is about, if there is one, its current attempt. Returns the test.
    #[inline]
    fn turn_to(&mut self, worker: WorkerIndex, report: &TestReport) -> Result<TestIndex, Error> {
        if let Some(open) = self.lanes[worker].current
            && (self.tests.id(open.test).as_bytes() == &*report.nodeid || self.is_renamed(open, report))
        {
            return Ok(open.test);
        }
        let test = self.test(&text(&report.nodeid))?;
        let current = &mut self.lanes[worker].current;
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
    fn is_renamed(&self, open: Open, report: &TestReport) -> bool {
        let attempt = &self.attempts[open.index];
        let is_due = match (report.phase, attempt.reported.into_array()) {
            (Some(Phase::Call), [Some(Outcome::Passed), None, _]) => true,
            (Some(Phase::Teardown), _) => true,
            (Some(_), _) => false,
            (None, reported) => !reported.contains(&Some(Outcome::Rerun)),
        };
        let is_parked = |test| self.parked.contains_key(&(attempt.worker, test));
        is_due && !self.tests.find(&text(&report.nodeid)).is_some_and(is_parked)
    }

    fn was_retried(&self, open: Open) -> bool {
        self.attempts[open.index].reported[Phase::Call] == Some(Outcome::Rerun)
    }

    /// Begins the last try of a test under pytest-retry, which reports one set-up, the first call as `retried`, the last
    /// call, and one tear-down. Like pytest's summary, this counts one rerun however many tries lay between.
    #[cold]
    fn retry(&mut self, first: Open, last_call: &mut TestReport, recorded: &mut Recorded) -> Result<(), Error> {
        let worker = self.attempts[first.index].worker;
        let lane = &mut self.lanes[worker];
        let until = self.clock.observe(&lane.clock, recorded.counters.map(|counters| counters.wall));
        self.clock.close(&mut lane.clock, &first.span, first.index, &mut self.attempts[first.index], until);
        let last = self.attempts.next_key();
        self.open(worker, first.test, last_call, None)?;
        if recorded.counters.is_none() {
            // Only the report's duration is the last call's; its start and stop are still the first's.
            last_call.times = Times { start: None, stop: None, ..last_call.times };
        }
        self.metering.hand_over(first.index, &mut self.attempts[first.index], last, recorded);
        Ok(())
    }

    /// Without a `start`, the attempt begins where its worker's last one stopped.
    #[inline]
    fn open(
        &mut self,
        worker: WorkerIndex,
        test: TestIndex,
        first: &TestReport,
        start: Option<Nanos>,
    ) -> Result<(), Error> {
        Limit::ATTEMPTS.check(self.attempts.len() + 1)?;
        let (lane, index) = (&mut self.lanes[worker], self.attempts.next_key());
        // The flaky plugin hides the set-up or the call that failed, if it is going to repeat the attempt.
        if let Some(before) = lane.last.replace(index).map(|last| &mut self.attempts[last])
            && before.test == test
            && matches!(before.reported.into_array(), [None | Some(Outcome::Passed), None, Some(Outcome::Passed)])
        {
            before.outcome = before.outcome.max(Outcome::Rerun);
        }
        lane.current = Some(Open { index, test, span: self.clock.open(&lane.clock, start) });
        let has_failed = lane.failed_early.take().is_some_and(|nodeid| nodeid == *first.nodeid);
        let outcome = if has_failed { Outcome::Failed } else { Outcome::Passed };
        self.attempts.push(Attempt { test, worker, outcome, ..Attempt::default() });
        if let Some(place) = first.place {
            self.tests.set_place(test, place);
        }
        Ok(())
    }

    /// Deals with an attempt that will get no more reports. Older pytest-rerunfailures logs no tear-down for a rerun.
    fn leave(&mut self, open: Open) {
        let attempt = &mut self.attempts[open.index];
        if attempt.reported.as_slice().contains(&Some(Outcome::Rerun)) {
            self.clock.close(&mut self.lanes[attempt.worker].clock, &open.span, open.index, attempt, None);
        } else {
            self.abandoned.push(open);
        }
    }

    /// Adds an attempt of a compact log as it stands. Returns false if it names a worker that the log does not.
    pub fn restore(&mut self, record: &mut AttemptRecord) -> Result<bool, Error> {
        if self.lanes.get(record.worker()).is_none() {
            return Ok(false);
        }
        Limit::ATTEMPTS.check(self.attempts.len() + 1)?;
        let test = self.test(&record.nodeid)?;
        self.tests.set_place(test, record.place);
        if let Some(traits) = record.traits.take() {
            self.tests.set_traits(test, traits.into_model());
        }
        let attempt = record.take_attempt(test);
        self.metering.count(&attempt);
        self.attempts.push(attempt);
        Ok(true)
    }

    /// Roughly how much memory the attempts so far take.
    pub fn bytes_held(&self) -> usize {
        self.attempts.len() * size_of::<Attempt>() + self.metering.bytes + self.tests.text_len() + self.announced.bytes
    }

    pub fn latest(&self) -> Option<Nanos> {
        self.clock.latest
    }

    pub fn counts(&self) -> Counts {
        let open = self.lanes.iter().filter(|lane| lane.current.is_some()).count() + self.parked.len();
        let new_tests = self.announced.nodeids().filter(|nodeid| self.tests.find(&text(nodeid)).is_none()).count();
        Counts {
            active: open + self.announced.nodeids().len(),
            finished: self.attempts.len() - open,
            started_tests: self.tests.len() + new_tests,
        }
    }

    /// A run of the attempts as they stand.
    pub fn into_run(self) -> Run {
        let workers = self.lanes.into_iter().map(|lane| lane.worker).collect();
        Run { tests: Arc::new(self.tests), workers, attempts: self.attempts, ..Run::default() }
    }

    /// Ends whatever is still open, and returns a run with everything that attempts can tell.
    pub fn finish(mut self, has_garbled_lines: bool) -> Result<Run, Error> {
        // Under `--setup-only` a test passes without a call. But here its call may have been garbled, and have failed.
        if has_garbled_lines {
            let lacking = self
                .attempts
                .iter_mut()
                .filter(|attempt| attempt.outcome == Outcome::Passed && attempt.reported[Phase::Call].is_none());
            lacking.for_each(|attempt| attempt.outcome = Outcome::Unfinished);
        }
        self.open_announced()?;
        self.close_unfinished();
        let (timing, mended) = (self.clock.finish(&mut self.attempts), self.clock.mended);
        let mut run = Run { timing, ..self.into_run() };
        let inferred = |attempt: &&Attempt| attempt.unfinished || attempt.outcome == Outcome::Crashed;
        run.repairs.inferred_ends = count(run.attempts.iter().filter(inferred).count());
        run.repairs.clock = mended;
        Ok(run)
    }

    /// xdist does not say which worker starts a test, so one that never reported goes to the worker that was freed last.
    fn open_announced(&mut self) -> Result<(), Error> {
        for (at, nodeid) in std::mem::take(&mut self.announced).in_order() {
            let test = self.test(&text(&nodeid))?;
            let free = self.lanes.iter_enumerated().filter(|(_, lane)| lane.current.is_none() && !lane.worker.crashed);
            let freed_last = free.max_by_key(|(_, lane)| lane.clock.previous_stop.filter(|&stop| stop <= at));
            let worker = freed_last.map(|(worker, _)| worker).map_or_else(|| self.worker(b""), Ok)?;
            let lane = &mut self.lanes[worker];
            let open = Open { index: self.attempts.next_key(), test, span: self.clock.open(&lane.clock, Some(at)) };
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
        let mut next_start: TiVec<WorkerIndex, _> = ti_vec![self.clock.latest; self.lanes.len()];
        for (index, attempt) in self.attempts.iter_mut_enumerated().rev() {
            if self.abandoned.is_empty() {
                break;
            }
            let worker = attempt.worker;
            if let Some(open) = self.abandoned.pop_if(|open| open.index == index) {
                attempt.unfinished = true;
                attempt.outcome = attempt.outcome.max(Outcome::Unfinished);
                self.clock.close(&mut self.lanes[worker].clock, &open.span, index, attempt, next_start[worker]);
            }
            next_start[worker] = attempt.start.map(Timestamp::nanos).or(next_start[worker]);
        }
    }
}
