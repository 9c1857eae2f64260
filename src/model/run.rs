//! One pytest session.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Attempt, Counters, Fingerprint, FixtureCost, Labels, Nanos, Options, Repairs, Session, Tests};

/// What a run's times can be used for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worker {
    /// Its xdist id. The pytest process itself has none.
    pub id: Option<String>,
    /// It died while running a test.
    pub crashed: bool,
}

impl Worker {
    /// Its id, or `main`.
    pub fn name(&self) -> &str {
        self.id.as_deref().unwrap_or("main")
    }
}

/// One pytest session: the facts that figures are derived from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// Identifies the run, however its log was stored or sent.
    pub id: String,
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
    pub workers: Vec<Worker>,
    /// Every attempt. Each worker's own are in the order that they started.
    pub attempts: Vec<Attempt>,
    /// What each attempt used, shared fixtures excluded. It may be shorter than `attempts`; a plain log leaves it empty.
    pub usage: Vec<Option<Counters>>,
    /// What shared fixtures used, in the order of their attempts.
    pub fixtures: Vec<FixtureCost>,
    /// What the reader mended or left out.
    pub repairs: Repairs,
}

/// Ranks copies of one run: the greater one holds more of it.
pub type Fullness = i64;

impl Run {
    /// The node id of an attempt's test.
    pub fn test_id(&self, attempt: &Attempt) -> &str {
        self.tests.id(attempt.test)
    }

    /// The name of an attempt's worker.
    pub fn worker_name(&self, attempt: &Attempt) -> &str {
        self.workers[attempt.worker as usize].name()
    }

    /// What the attempt with this index used, if it was recorded.
    pub fn usage_of(&self, attempt: usize) -> Option<Counters> {
        *self.usage.get(attempt)?
    }

    /// When the first attempt started: the zero of every offset in a report.
    pub fn origin(&self) -> Nanos {
        self.attempts.iter().map(|attempt| attempt.start).min().unwrap_or(self.finished_at)
    }

    /// The indices of each worker's attempts, in order.
    pub fn lanes(&self) -> Vec<Vec<usize>> {
        let mut lanes = vec![Vec::new(); self.workers.len()];
        for (index, attempt) in self.attempts.iter().enumerate() {
            lanes[attempt.worker as usize].push(index);
        }
        lanes
    }

    /// How much of the run this copy holds. A finished session counts most, then a recording, then each report.
    pub fn fullness(&self) -> Fullness {
        let reports: usize = self.attempts.iter().map(|attempt| 1 + attempt.reported.iter().flatten().count()).sum();
        i64::from(self.exit_status.is_some()) << 41 | i64::from(self.session.is_recorded()) << 40 | reports as i64
    }
}
