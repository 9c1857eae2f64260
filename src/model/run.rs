//! One pytest session.

use std::cmp::Reverse;
use std::sync::Arc;

use typed_index_collections::{TiVec, ti_vec};

use super::{
    Attempt, AttemptIndex, Fingerprint, Fullness, Labels, Nanos, Options, Repairs, RunId, Session, TestResults, Tests,
    Timestamp, WorkerIndex,
};

/// What a run's times can be used for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    /// Attempts have real starts and ends.
    #[default]
    Timed,
    /// pytest before 7.3 logs durations only.
    DurationsOnly,
    /// The wall clock stood still, but durations are real.
    FrozenWallClock,
    /// Every clock stood still.
    Frozen,
}

/// A process that ran tests.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Worker {
    /// Its xdist id. The pytest process itself has none.
    pub id: Option<String>,
    /// It died while running a test.
    pub crashed: bool,
}

impl Worker {
    /// The worker that xdist starts as its `number`th, counting from 0.
    pub fn numbered(number: u32) -> Self {
        Self { id: Some(format!("gw{number}")), crashed: false }
    }

    /// The number in an id such as `gw3`. A worker that replaces another gets the next one. Ids can be any text.
    pub fn number(&self) -> Option<u32> {
        let digits = self.id.as_deref()?.strip_prefix("gw").filter(|digits| !digits.starts_with('+'))?;
        digits.parse::<u16>().ok().map(u32::from)
    }

    /// Its id, or `main`.
    pub fn name(&self) -> &str {
        self.id.as_deref().unwrap_or("main")
    }
}

/// Each worker's attempts, in order.
pub type Lanes = TiVec<WorkerIndex, Vec<AttemptIndex>>;

/// One pytest session: the facts that figures are derived from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// Identifies the run, however its log was stored or sent.
    pub id: RunId,
    /// What tells it from another run with that id, if there could be one.
    pub fingerprint: Option<Fingerprint>,
    /// Which suite, build and shard it belongs to.
    pub labels: Labels,
    /// How it is to be measured.
    pub options: Options,
    /// Facts about the session.
    pub session: Session,
    /// pytest's exit status, if the session finished.
    pub exit_status: Option<i32>,
    /// When its last attempt ended, or the time of its file if the log cannot tell.
    pub finished_at: Nanos,
    /// What its times can be used for.
    pub timing: Timing,
    /// The tests that ran.
    pub tests: Arc<Tests>,
    /// The workers that the log names.
    pub workers: TiVec<WorkerIndex, Worker>,
    /// Every attempt. Each worker's own are in the order that they started.
    pub attempts: TiVec<AttemptIndex, Attempt>,
    /// What the reader mended or left out.
    pub repairs: Repairs,
}

impl Run {
    /// The node id of an attempt's test.
    pub fn test_id(&self, attempt: &Attempt) -> &str {
        self.tests.id(attempt.test)
    }

    /// The name of an attempt's worker.
    pub fn worker_name(&self, attempt: &Attempt) -> &str {
        self.workers[attempt.worker].name()
    }

    /// Whether it ran in the pytest process itself, without xdist.
    pub fn is_serial(&self) -> bool {
        self.workers.iter().all(|worker| worker.id.is_none())
    }

    /// Whether a worker died while running a test.
    pub fn has_crashed_worker(&self) -> bool {
        self.workers.iter().any(|worker| worker.crashed)
    }

    /// When the first attempt started: the zero of every offset in a report. A run without usable times has none.
    pub fn origin(&self) -> Option<Nanos> {
        let first_start = || self.attempts.iter().filter_map(|attempt| attempt.start).min();
        (self.timing == Timing::Timed).then(|| first_start().map_or(self.finished_at, Timestamp::nanos))
    }

    /// Sorts the attempts by worker.
    pub fn lanes(&self) -> Lanes {
        let mut lanes: Lanes = ti_vec![Vec::new(); self.workers.len()];
        for (index, attempt) in self.attempts.iter_enumerated() {
            lanes[attempt.worker].push(index);
        }
        lanes
    }

    /// Sorts the attempts by test.
    pub fn results(&self) -> TestResults<'_> {
        TestResults::of(self)
    }

    /// At most `count` attempts, for when not all can be shown or sent: those in trouble first, then the longest.
    pub fn most_notable(&self, count: usize) -> Vec<AttemptIndex> {
        let rank =
            |(index, attempt): (_, &Attempt)| (Reverse(attempt.outcome.is_trouble()), Reverse(attempt.length), index);
        let mut ranked: Vec<_> = self.attempts.iter_enumerated().map(rank).collect();
        if count < ranked.len() {
            ranked.select_nth_unstable(count);
            ranked.truncate(count);
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., index)| index).collect()
    }

    /// How much of the run this copy holds.
    pub fn fullness(&self) -> Fullness {
        let records = |attempt: &Attempt| 1 + attempt.reported.values().flatten().count() as u64;
        Fullness {
            is_finished: self.exit_status.is_some(),
            is_recorded: self.session.is_recorded(),
            records: self.attempts.iter().map(records).sum(),
        }
    }
}
