//! What slotscope's own logs add to a reportlog, each under a record's `slotscope` key.
//!
//! Stored logs use these types, so a change to them needs a new [`FORMAT`].

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::model::{
    Attempt, Counters, FixtureCost, Labels, Nanos, Options, Phase, Repairs, Run, SECOND, Scope, Session, Timing,
    Traits, WEEK, Worker,
};

pub const FORMAT: u32 = 1;

/// Instants are held within this of the epoch, so that no difference of two overflows.
pub const HORIZON: Nanos = 4_500_000_000 * SECOND;

/// The content of `SessionStart` and `Facts` records. The first to give a value wins.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub format: u32,
    pub session: Session,
    pub labels: Labels,
    pub options: Options,
    /// The id of an xdist worker that has come up.
    pub worker: Option<String>,
    pub settled: Option<Settled>,
}

/// What the recorder adds to a `TestReport`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Recorded {
    /// Read before the set-up, or after the tear-down. A call has them if its own set-up got no report.
    pub counters: Option<Counters>,
    pub traits: Option<Traits>,
    /// The shared fixtures that were set up or torn down in this phase: name, scope, phase, counters before and after.
    pub shared: Vec<(String, Scope, Phase, Counters, Counters)>,
    /// pytest's own `start`, `stop` and `duration` of the run's first report, spelled as a reportlog has them.
    pub first: Option<[String; 3]>,
    /// That report's id, if a plugin has made it differ from its test's.
    pub first_nodeid: Option<String>,
}

/// What the reader worked out about a run before it was written again. `Attempt` records follow.
#[derive(Serialize, Deserialize)]
pub struct Settled {
    pub id: String,
    finished_at: Nanos,
    timing: Timing,
    pub workers: Vec<Worker>,
    repairs: Repairs,
}

/// The content of an `Attempt` record.
#[derive(Serialize, Deserialize)]
pub struct SettledAttempt<'a> {
    pub nodeid: Cow<'a, str>,
    pub place: u32,
    pub attempt: Attempt,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traits: Option<Cow<'a, Traits>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used: Option<Counters>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub shared: Cow<'a, [FixtureCost]>,
}

impl Settled {
    pub fn of(run: &Run) -> Self {
        let (id, workers) = (run.id.clone(), run.workers.clone());
        Self { id, finished_at: run.finished_at, timing: run.timing, workers, repairs: run.repairs }
    }

    /// Completes a run of restored attempts. Anyone can write a log, so times are held to what the reader itself can give.
    pub fn restore(self, mut run: Run) -> Run {
        let finished_at = self.finished_at.clamp(0, HORIZON);
        let last = if self.timing == Timing::Timed { finished_at } else { 0 };
        for attempt in &mut run.attempts {
            attempt.start = attempt.start.clamp(last - 12 * WEEK, last);
            attempt.end = attempt.end.clamp(attempt.start, attempt.start + 6 * WEEK);
            attempt.phases = attempt.phases.map(|phase| phase.clamp(0, attempt.end - attempt.start));
        }
        for (worker, settled) in run.workers.iter_mut().zip(self.workers) {
            worker.crashed = settled.crashed;
        }
        Run { id: self.id, finished_at, timing: self.timing, repairs: self.repairs, ..run }
    }
}
