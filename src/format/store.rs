//! The JSON that the store keeps in its rows, in store formats 3 and 4.
//!
//! A summary of an earlier format reads as it is: all that it lacks is optional.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::values::{ByPhase, Labels, Outcome, PlanShare, Repairs, RunId, ShardRange, Timing};
use super::{Stored, mirror};
use crate::model::{self, Nanos};

mirror! {
    struct Summary {
        run_id: RunId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fingerprint: Option<Fingerprint>,
        labels: Labels,
        fullness: Fullness,
        figures: Figures,
    }
}

mirror! {
    struct Figures {
        finished_at: f64,
        pytest_version: Option<String>,
        exit_status: Option<i32>,
        incomplete: Option<Incomplete>,
        collected: u32,
        unsplit_tests: Option<u32>,
        selection: Option<String>,
        shards: Option<ShardRange>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        plan: Option<PlanShare>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        suite_files: Option<u32>,
        attempts: Attempts,
        target: Target,
        concurrency: Option<Concurrency>,
        phases: ByPhase<Option<f64>>,
        test_durations: Option<Histogram>,
        startup: Option<f64>,
        wrap_up: Option<f64>,
        time: Option<TimeSplit>,
        over_ceiling: Option<u32>,
        flaky: Option<f64>,
        repairs: Repairs,
    }
}

mirror! {
    enum Incomplete {
        NoFinish,
        Interrupted,
        CollectionErrors,
        TestsNotRun(count: u32),
        GapsInCollection(count: u32),
        WorkerNotReplaced,
        StopsAtFailure,
        UnexplainedFailure,
    }
}

mirror! {
    struct Concurrency {
        duration: f64,
        peak_active: u32,
        peak_queued: u32,
        area: f64,
        idle: f64,
        average_active: Option<f64>,
        utilization: Option<f64>,
        split: Option<IdleSplit>,
    }
}

mirror! { struct Target { slots: u32, source: TargetSource } }
mirror! { enum TargetSource { Option, Recorded, Inferred, Serial, Peak } }
mirror! { struct IdleSplit { underfill: f64, gaps: f64, drain: f64, windows: Histogram } }
mirror! { struct TimeSplit { cpu: f64, runqueue: Option<f64>, wait: f64 } }
mirror! { struct Histogram { buckets: Vec<Bucket>, sum: f64 } }
mirror! { struct Bucket { le: Option<f64>, count: u32, sum: f64 } }

#[derive(Serialize, Deserialize)]
pub struct Attempts(BTreeMap<Outcome, u32>);

impl Stored for Attempts {
    type Model = BTreeMap<model::Outcome, u32>;

    fn from_model(model: &Self::Model) -> Self {
        Self(model.iter().map(|(outcome, &count)| (Outcome::from_model(outcome), count)).collect())
    }

    fn into_model(self) -> Self::Model {
        self.0.into_iter().map(|(outcome, count)| (outcome.into_model(), count)).collect()
    }
}

/// One number: two flags, and the count of records in the bits below them.
#[derive(Serialize, Deserialize)]
pub struct Fullness(u64);

impl Fullness {
    const IS_RECORDED: u64 = 1 << 40;
    const IS_FINISHED: u64 = 1 << 41;
}

impl Stored for Fullness {
    type Model = model::Fullness;

    fn from_model(model: &Self::Model) -> Self {
        Self(
            u64::from(model.is_finished) * Self::IS_FINISHED
                + u64::from(model.is_recorded) * Self::IS_RECORDED
                + model.records,
        )
    }

    fn into_model(self) -> Self::Model {
        model::Fullness {
            is_finished: self.0 & Self::IS_FINISHED != 0,
            is_recorded: self.0 & Self::IS_RECORDED != 0,
            records: self.0 % Self::IS_RECORDED,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fingerprint {
    Recorded(Nanos),
    Untimed { timing: Timing, beginnings: Vec<u64>, whole: Option<u64> },
}

impl Stored for Fingerprint {
    type Model = model::Fingerprint;

    fn from_model(model: &Self::Model) -> Self {
        match model.clone() {
            Self::Model::Recorded(session_start) => Self::Recorded(session_start),
            Self::Model::Untimed { timing, beginnings, whole } => {
                Self::Untimed { timing: Timing::from_model(&timing), beginnings, whole }
            }
        }
    }

    fn into_model(self) -> Self::Model {
        match self {
            Self::Recorded(session_start) => Self::Model::Recorded(session_start),
            Self::Untimed { timing, beginnings, whole } => {
                Self::Model::Untimed { timing: timing.into_model(), beginnings, whole }
            }
        }
    }
}

/// How far a scraper has come along the line of published runs. Times are in seconds since the epoch.
#[derive(Serialize, Deserialize)]
pub struct Scraper {
    pub seen_at: f64,
    /// The first place that it has not received.
    pub next: i64,
    pub received: Vec<Received>,
}

#[derive(Serialize, Deserialize)]
pub struct Received {
    pub place: i64,
    pub times: u8,
    pub first_at: f64,
}
