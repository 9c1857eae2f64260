//! Log format 1: the records that slotscope adds to a reportlog, and what it adds under a record's `slotscope` key.
//!
//! Readers ignore keys and records that they do not know, so an optional one can be added without a new format.

use std::borrow::Cow;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::values::{ByPhase, Labels, Outcome, PlanShare, Repairs, RunId, ShardRange, Timing};
use super::{Stored, mirror};
use crate::model::{self, Dist, Nanos, Run, TestIndex, Timestamp, Usage, WorkerIndex};

pub const VERSION: u32 = 1;

/// One line, as this program writes it. The plugin writes the other records.
#[derive(Serialize)]
#[serde(tag = "$report_type")]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the sampler writes heartbeats"))]
pub enum Record<'a> {
    Facts {
        slotscope: &'a Facts,
    },
    Attempt {
        slotscope: &'a AttemptRecord<'a>,
    },
    /// The sampler's heartbeat, and its last word, with the time in seconds.
    Alive {
        stop: f64,
    },
    Died {
        stop: f64,
    },
    SessionFinish {
        exitstatus: i32,
    },
    #[serde(untagged)]
    SessionStart(SessionStart<'a>),
}

/// The version comes first, as in a reportlog: that is how a session's start is found after a cut line.
#[derive(Serialize)]
pub struct SessionStart<'a> {
    pytest_version: Option<&'a str>,
    #[serde(rename = "$report_type")]
    kind: &'static str,
    slotscope: &'a Facts,
}

impl<'a> Record<'a> {
    pub fn session_start(pytest_version: Option<&'a str>, facts: &'a Facts) -> Self {
        Self::SessionStart(SessionStart { pytest_version, kind: "SessionStart", slotscope: facts })
    }

    pub fn write(&self, mut out: impl std::io::Write) -> std::io::Result<()> {
        serde_json::to_writer(&mut out, self)?;
        out.write_all(b"\n")
    }
}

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
    /// Present in a compact log.
    #[serde(rename = "settled")]
    pub header: Option<RunHeader>,
}

mirror! {
    #[derive(Default)]
    #[serde(default)]
    struct Session {
        pytest_version: Option<String>,
        process_start: Option<Nanos>,
        process_end: Option<Nanos>,
        session_start: Option<Nanos>,
        collection_end: Option<Nanos>,
        selected: Option<u32>,
        due: Option<u32>,
        unsplit_tests: Option<u32>,
        selection: Option<u32>,
        shards: Option<ShardRange>,
        #[serde(skip_serializing_if = "Option::is_none")]
        plan: Option<PlanShare>,
        #[serde(skip_serializing_if = "Option::is_none")]
        suite_files: Option<u32>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_balanced: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        collected_files: Option<Vec<CollectedFile>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        collecting: Option<Nanos>,
        workers: Option<u32>,
        dist: Option<Distribution>,
        asyncio_limit: Option<u32>,
        cpus: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cpu_quota: Option<f64>,
        controller_cpu: Option<Nanos>,
        function_fixtures: Option<Vec<FunctionFixtureTally>>,
    }
}

/// The value of `--dist`.
#[derive(Serialize, Deserialize)]
pub struct Distribution(String);

impl Stored for Distribution {
    type Model = model::Distribution;

    fn from_model(model: &Self::Model) -> Self {
        Self(match model {
            Self::Model::Serial => "no".into(),
            Self::Model::Each => "each".into(),
            Self::Model::Dealt(dist) => dist.name().into(),
            Self::Model::Custom(name) => name.clone(),
        })
    }

    fn into_model(self) -> Self::Model {
        match self.0.as_str() {
            "no" => Self::Model::Serial,
            "each" => Self::Model::Each,
            name => Dist::OF_XDIST
                .into_iter()
                .find(|dist| dist.name() == name)
                .map_or(Self::Model::Custom(self.0), Self::Model::Dealt),
        }
    }
}

mirror! {
    #[derive(Default)]
    #[serde(default)]
    struct Options {
        target: Option<NonZeroU32>,
        collected: Option<u32>,
        underfill_threshold: Option<f64>,
        idle_ceiling: Option<f64>,
        exempt_markers: Option<Vec<String>>,
        exempt_fixtures: Option<Vec<String>>,
    }
}

/// What the recorder adds to a `TestReport`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Recorded {
    /// Read before the set-up, or after the tear-down. A call has them if its own set-up got no report.
    pub counters: Option<Counters>,
    /// [`Traits`].
    pub traits: Option<Box<serde_json::value::RawValue>>,
    /// The shared fixtures that were set up or torn down in this phase.
    pub shared: Vec<FixtureReadings>,
    /// The function fixtures, each as an array of its name and what it used.
    pub functions: Vec<FunctionFixtureCost>,
    pub disturbed: bool,
    /// pytest's own `start`, `stop` and `duration` of the run's first report, spelled as a reportlog has them.
    pub first: Option<[String; 3]>,
    /// That report's id, if a plugin has made it differ from its test's.
    pub first_nodeid: Option<String>,
}

/// The recorder writes this as an array, in the order of the fields.
#[derive(Deserialize)]
pub struct FixtureReadings {
    name: String,
    scope: Scope,
    phase: Phase,
    pub before: Counters,
    after: Counters,
}

impl FixtureReadings {
    /// The costs of one phase's fixtures, which come in the order that they ended. One that was set up within another's
    /// set-up is taken off that.
    pub fn into_costs(all: Vec<Self>) -> impl Iterator<Item = model::FixtureCost> {
        struct Ended {
            began: Nanos,
            used: model::Counters,
        }

        let mut outermost: Vec<Ended> = Vec::new();
        all.into_iter().map(move |Self { name, scope, phase, before, after }| {
            let before = before.into_model();
            let whole = after.into_model().minus(before);
            let within = std::iter::from_fn(|| outermost.pop_if(|other| other.began > before.wall));
            let used = within.fold(whole, |left, inner| left.minus(inner.used));
            outermost.push(Ended { began: before.wall, used: whole });
            model::FixtureCost { name, scope: scope.into_model(), phase: phase.into_model(), used }
        })
    }
}

/// Nanoseconds, in the order that the conversions spell out. Any may be null.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Counters(pub [Option<Nanos>; 10]);

impl Stored for Counters {
    type Model = model::Counters;

    fn from_model(model: &Self::Model) -> Self {
        Self([
            Some(model.wall),
            Some(model.thread_cpu),
            Some(model.process_cpu),
            Some(model.reaped_cpu),
            model.thread_runqueue,
            model.process_runqueue,
            Some(model.sampled_busy),
            Some(model.sampled_helped),
            Some(model.sampled_idle),
            Some(model.sampled_cpu),
        ])
    }

    fn into_model(self) -> Self::Model {
        let [wall, thread_cpu, process_cpu, reaped_cpu, thread_runqueue, process_runqueue, busy, helped, idle, cpu] =
            self.0;
        model::Counters {
            wall: wall.unwrap_or(0),
            thread_cpu: thread_cpu.unwrap_or(0),
            process_cpu: process_cpu.unwrap_or(0),
            reaped_cpu: reaped_cpu.unwrap_or(0),
            thread_runqueue,
            process_runqueue,
            sampled_busy: busy.unwrap_or(0),
            sampled_helped: helped.unwrap_or(0),
            sampled_idle: idle.unwrap_or(0),
            sampled_cpu: cpu.unwrap_or(0),
        }
    }
}

/// Microseconds on a CPU, in the run queue and waiting.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pause(u64, Option<u64>, u64);

impl Stored for Pause {
    type Model = model::TimeSplit;

    fn from_model(model: &Self::Model) -> Self {
        let micros = |seconds: f64| (seconds * 1e6).round() as u64;
        Self(micros(model.cpu), model.runqueue.map(micros), micros(model.wait))
    }

    fn into_model(self) -> Self::Model {
        let seconds = |micros: u64| (micros as f64 / 1e6).min(model::seconds(model::WEEK));
        model::TimeSplit { cpu: seconds(self.0), runqueue: self.1.map(seconds), wait: seconds(self.2) }
    }
}

mirror! { enum Phase { Setup, Call, Teardown } }
mirror! { enum Scope { Class, Module, Package, Session } }
mirror! { struct CollectedFile { path: String, used: Counters } }
mirror! { struct FunctionFixtureCost { name: String, used: Counters } }
mirror! { struct FunctionFixtureTally { name: String, uses: u32, brief: Nanos } }
mirror! { struct Worker { id: Option<String>, crashed: bool } }
mirror! { struct FixtureCost { name: String, scope: Scope, phase: Phase, used: Counters } }

mirror! {
    #[derive(Default)]
    #[serde(default)]
    struct Traits { markers: Vec<String>, group: Option<String>, fixtures: Vec<String> }
}

/// What the reader worked out about a run before it was written again, as a compact log. `Attempt` records follow.
#[derive(Serialize, Deserialize)]
pub struct RunHeader {
    id: RunId,
    finished_at: Nanos,
    timing: Timing,
    workers: Vec<Worker>,
    repairs: Repairs,
}

impl RunHeader {
    pub fn of(run: &Run) -> Self {
        Self {
            id: Stored::from_model(&run.id),
            finished_at: run.finished_at,
            timing: Stored::from_model(&run.timing),
            workers: run.workers.iter().map(Stored::from_model).collect(),
            repairs: Stored::from_model(&run.repairs),
        }
    }

    /// The run, as yet without tests or attempts.
    pub fn into_run(self) -> Run {
        Run {
            id: self.id.into_model(),
            finished_at: self.finished_at,
            timing: self.timing.into_model(),
            workers: self.workers.into_model().into(),
            repairs: self.repairs.into_model(),
            ..Run::default()
        }
    }
}

/// The content of an `Attempt` record: one whole attempt, already mended, with what is known of its test.
#[derive(Serialize, Deserialize)]
pub struct AttemptRecord<'a> {
    pub nodeid: Cow<'a, str>,
    pub place: u32,
    attempt: Attempt,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traits: Option<Traits>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    used: Option<Counters>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pause: Option<Pause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    shared: Vec<FixtureCost>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    functions: Vec<FunctionFixtureCost>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    disturbed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Attempt {
    worker: u32,
    /// 0 in a run without usable times.
    start: Nanos,
    end: Nanos,
    phases: ByPhase<Nanos>,
    reported: ByPhase<Option<Outcome>>,
    outcome: Outcome,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unfinished: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    rescheduled: bool,
}

impl<'a> AttemptRecord<'a> {
    pub fn of(run: &'a Run, attempt: &model::Attempt) -> Self {
        let start = attempt.start.map_or(0, Timestamp::nanos);
        Self {
            nodeid: run.test_id(attempt).into(),
            place: run.tests.place(attempt.test),
            attempt: Attempt {
                worker: attempt.worker.0,
                start,
                end: start + attempt.length,
                phases: Stored::from_model(&attempt.phases),
                reported: Stored::from_model(&attempt.reported),
                outcome: Stored::from_model(&attempt.outcome),
                unfinished: attempt.unfinished,
                rescheduled: attempt.rescheduled,
            },
            traits: run.tests.traits(attempt.test).map(Stored::from_model),
            used: Stored::from_model(&attempt.used()),
            pause: Stored::from_model(&attempt.pause()),
            shared: attempt.fixtures().iter().map(Stored::from_model).collect(),
            functions: attempt.function_fixtures().iter().map(Stored::from_model).collect(),
            disturbed: attempt.usage.as_ref().is_some_and(|usage| usage.is_disturbed),
        }
    }

    pub fn worker(&self) -> WorkerIndex {
        WorkerIndex(self.attempt.worker)
    }

    /// The attempt as it was written. Anyone can write a log, so its numbers have yet to be held to what is possible.
    pub fn take_attempt(&mut self, test: TestIndex) -> model::Attempt {
        let (worker, Attempt { start, end, phases, reported, outcome, unfinished, rescheduled, .. }) =
            (self.worker(), self.attempt);
        let usage = Usage {
            own: self.used.take().into_model(),
            fixtures: std::mem::take(&mut self.shared).into_model(),
            function_fixtures: std::mem::take(&mut self.functions).into_model(),
            pause: self.pause.into_model(),
            is_disturbed: self.disturbed,
        };
        model::Attempt {
            test,
            worker,
            start: Timestamp::new(start),
            length: end.saturating_sub(start),
            phases: phases.into_model(),
            reported: reported.into_model(),
            outcome: outcome.into_model(),
            unfinished,
            rescheduled,
            usage: (usage != Usage::default()).then(|| usage.into()),
        }
    }
}
