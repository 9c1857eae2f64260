//! Predictions: one replay of a setting as the log has it, and more in which whatever is uncertain is varied.

use std::sync::Arc;

use rayon::prelude::*;

use super::floor::floor;
use super::machine::Machine;
use super::model::Model;
use super::readings::Reading;
use super::replay::{Conditions, Stride, replay};
use super::setting::{DRAWS, Prediction, Setting};
use super::shards::{self, Shard};
use super::workload::{LARGE, Workload};
use crate::engine::fixtures::Work;
use crate::model::{Attempt, Dist, Options, Plan, Run, RunId, Tests, Timestamp, Worker, count, nanos};

/// Two real runs differ by about this much, however they are scheduled.
const NOISE: f64 = 0.02;
/// Caches and shared cores make CPU time itself vary by about this much.
const CPU_NOISE: f64 = 0.07;
/// The share by which other load may differ from what was seen.
const LOAD_NOISE: f64 = 0.1;
/// Any more time between two serial tests is a plugin's, and says nothing of the machine's speed.
const MAX_OWN_GAP: f64 = 0.0004;
/// Under xdist a worker also sends each test's reports, and the controller takes them in. A serial run shows neither cost.
/// Both grow with the machine's slowness, so each is taken to be so many times pytest's own work between two tests.
const SENDING_GAPS: f64 = 2.0;
const RECEIVING_GAPS: f64 = 4.0;
/// The share by which that may be off.
const REPORTING_DOUBT: f64 = 0.4;

/// A large suite is played in about this many strides, none of which takes more than this share of a slot's time.
const STRIDES: usize = 20_000;
const LONGEST_STRIDE: f64 = 0.002;

/// One way that things may be. Every setting is played under the same draws, so two settings can be compared in each.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    workload: &'a Workload,
    cores: Option<f64>,
    /// From -1 to 1: how far each guess is moved toward the less or the more that it may be.
    lean: f64,
    seed: Option<u64>,
}

impl<'a> Draw<'a> {
    fn under(self, reading: Option<&'a Reading>) -> Self {
        reading.map_or(self, |reading| Self { workload: &reading.workload, cores: reading.cores, ..self })
    }
}

/// What one replay of all shards gives, in seconds.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub duration: f64,
    /// Where shards collect different files, this is what the longest adds to the duration.
    pub startup: Option<f64>,
    wrap_up: Option<f64>,
    area: f64,
}

impl Outcome {
    pub fn total(self) -> f64 {
        self.startup.unwrap_or(0.0) + self.duration + self.wrap_up.unwrap_or(0.0)
    }
}

impl Model {
    /// Things as the log has them.
    pub(super) fn plain_draw(&self) -> Draw<'_> {
        Draw { workload: &self.workload, cores: self.cores, lean: 0.0, seed: None }
    }

    /// The readings take turns, and each is played leaning both ways.
    fn draw(&self, number: usize) -> Draw<'_> {
        let (pair, sign) = (number / 2, if number.is_multiple_of(2) { -1.0 } else { 1.0 });
        let (round, turn) = (pair / (self.readings.len() + 1), pair % (self.readings.len() + 1));
        let draw = Draw { lean: sign / (round + 1) as f64, seed: Some(number as u64), ..self.plain_draw() };
        draw.under(self.readings.get(turn))
    }

    fn likeliest_draw(&self) -> Draw<'_> {
        self.plain_draw().under(self.readings.iter().find(|reading| reading.is_likeliest))
    }

    pub(super) fn conditions(&self, setting: Setting, draw: Draw) -> Conditions {
        let (gap, doubt) = (draw.workload.gap, 1.0 + REPORTING_DOUBT * draw.lean);
        let own = |gap: Work| Work { cpu: gap.cpu.min(MAX_OWN_GAP), wait: gap.wait.min(MAX_OWN_GAP) }.times(doubt);
        let (gap, controller_cpu) = match (self.current.dist, self.xdist_workers(setting)) {
            (None, None) => (gap, 0.0),
            (Some(_), Some(_)) => (gap, self.recording.controller_cpu),
            (None, Some(_)) => (gap + own(gap).times(SENDING_GAPS), own(gap).cpu * RECEIVING_GAPS),
            (Some(_), None) => (gap + own(gap.times(1.0 / (1.0 + SENDING_GAPS))).times(-SENDING_GAPS), 0.0),
        };
        let other_load = self.variation.load_at(draw.lean) * (1.0 + LOAD_NOISE * draw.lean);
        let cpu = draw.workload.cpu();
        Conditions {
            workers: setting.workers.max(1),
            machine: Machine { other_load, ..Machine::quiet(draw.cores) },
            controller_load: if cpu > 0.0 { controller_cpu * self.tests() as f64 / cpu } else { 0.0 },
            cpu_factor: self.variation.warm_up.factor(setting.slots() / self.current.slots(), draw.lean),
            gap,
            seed: draw.seed,
            stride: (self.tests() > LARGE).then(|| Stride {
                jobs: count(2 * self.tests() / STRIDES),
                seconds: LONGEST_STRIDE * self.workload.work().total() / setting.slots(),
            }),
        }
    }

    /// The duration if tests, and the work around them, were spread with no slot idle, as far as the floor allows.
    pub(super) fn even_spread(&self, setting: Setting) -> f64 {
        let draw = self.likeliest_draw();
        let (on, shards) = (self.conditions(setting, draw), f64::from(setting.shards));
        let all = (draw.workload.work() + on.gap.times(self.tests() as f64)).times(1.0 / shards);
        let workers = f64::from(on.workers);
        let by_cpu = all.cpu * on.cpu_factor / workers / on.cpu_share(on.workers as usize);
        (all.total() / workers).max(by_cpu).max(floor(&self.workload, self.machines(setting), Dist::Load).seconds)
    }

    /// How long each shard takes from its start to its last test's end, and what that comes to for the build.
    fn play(&self, shards: &[Shard], setting: Setting, draw: Draw, mut ended: impl FnMut(f64)) -> Outcome {
        let (on, mut all, mut end) = (self.conditions(setting, draw), Outcome::default(), 0.0f64);
        for shard in shards {
            let own = replay(draw.workload, shard, on, |_| {});
            let own_end = self.startup(setting, on.machine, shard.collection).unwrap_or(0.0) + own.end;
            ended(own_end);
            (all.duration, all.area, end) = (all.duration.max(own.end), all.area + own.area, end.max(own_end));
        }
        let startup = self.recording.overhead.map(|_| end - all.duration);
        Outcome { startup, wrap_up: self.wrap_up(setting, on.machine), ..all }
    }

    /// What is expected of a setting, which is far quicker to tell than its range.
    pub(super) fn estimate(&self, setting: Setting) -> Outcome {
        self.play(&self.shards(setting), setting, self.likeliest_draw(), |_| {})
    }

    /// Predicts each setting, on all cores.
    pub fn predict(&self, settings: &[Setting]) -> Vec<Prediction> {
        settings.par_iter().map(|&setting| self.predict_one(setting)).collect()
    }

    /// For a run that followed a plan, this gives the current setting a fresh one.
    pub(super) fn predict_one(&self, setting: Setting) -> Prediction {
        if setting == self.current && setting.dist != Some(Dist::Plan) {
            return self.predict_as_recorded();
        }
        self.predict_shards(&self.shards(setting), None, setting)
    }

    pub(super) fn predict_plan(&self, plan: &Plan, keeps: Dist) -> Prediction {
        let setting = Setting::planned(plan.workers, plan.shards);
        self.predict_shards(&shards::planned(&self.workload, plan, keeps), None, setting)
    }

    /// If xdist dealt the run otherwise than its model does, the next run may go either way.
    pub(super) fn predict_as_recorded(&self) -> Prediction {
        let may_differ = self.lanes.is_some() && self.current.dist != Some(Dist::Plan);
        let by_the_model = may_differ.then(|| self.shards(self.current));
        self.predict_shards(&self.as_recorded(), by_the_model.as_deref(), self.current)
    }

    /// The second half of the draws play `or_else`, if it is given.
    fn predict_shards(&self, shards: &[Shard], or_else: Option<&[Shard]>, setting: Setting) -> Prediction {
        let mut shard_ends = Vec::new();
        let expected = self.play(shards, setting, self.likeliest_draw(), |end| shard_ends.push(end));
        let mut draws = [Outcome::default(); DRAWS];
        // In a large suite the tests' own variation evens out. The first round has each reading at the extremes of every doubt.
        let played = if self.tests() > LARGE && or_else.is_none() { 2 * (self.readings.len() + 1) } else { DRAWS };
        draws[..played].par_iter_mut().enumerate().for_each(|(number, outcome)| {
            let shards = or_else.filter(|_| number >= DRAWS / 2).unwrap_or(shards);
            *outcome = self.play(shards, setting, self.draw(number), |_| {});
        });
        (played..DRAWS).for_each(|number| draws[number] = draws[number - played]);
        let durations = || draws.iter().map(|draw| draw.duration);
        // The sources of doubt are independent, so their squares add up.
        let steady_noise = NOISE + CPU_NOISE * self.computing_share();
        let noise = steady_noise.max(self.drift()).hypot(self.replay_error);
        let duration = expected.duration;
        // Start-up and wrap-up are all CPU time.
        let (around, around_noise) = (expected.total() - duration, NOISE + CPU_NOISE);
        Prediction {
            setting,
            cores: self.cores(),
            duration,
            low: durations().fold(duration, f64::min) * (1.0 - noise).max(0.0),
            high: durations().fold(duration, f64::max) * (1.0 + noise),
            floor: floor(&self.workload, self.machines(setting), Dist::Load).seconds.min(duration),
            startup: expected.startup,
            wrap_up: expected.wrap_up,
            utilization: (duration > 0.0).then(|| expected.area / setting.slots() / duration),
            shard_ends,
            totals: draws.map(Outcome::total),
            noise: noise * duration + around_noise.max(self.variation.unsteadiness) * around,
            steady_noise: steady_noise.hypot(self.replay_error) * duration + around_noise * around,
        }
    }

    /// Replays a setting, and returns a run for each of its shards.
    pub fn replay(&self, setting: Setting) -> Vec<Run> {
        let on = self.conditions(setting, self.plain_draw()).job_by_job();
        let run = |(shard, number): (&Shard, u64)| {
            let (mut attempts, mut tests) = (Vec::with_capacity(shard.jobs.len()), Tests::default());
            replay(&self.workload, shard, on, |played| {
                let (start, end) = (nanos(played.start), nanos(played.end));
                attempts.push(Attempt {
                    test: tests.add(self.workload.id(played.job).0),
                    worker: played.worker,
                    start: Timestamp::new(self.recording.origin.saturating_add(start)),
                    length: end - start,
                    ..Attempt::default()
                });
            });
            let worker = |number| self.xdist_workers(setting).map_or(Worker::default(), |_| Worker::numbered(number));
            Run {
                id: RunId(self.recording.id.0.wrapping_add(number)),
                options: Options { target: on.workers.try_into().ok(), ..Options::default() },
                exit_status: Some(0),
                workers: (0..on.workers).map(worker).collect(),
                tests: Arc::new(tests),
                attempts: attempts.into(),
                ..Run::default()
            }
        };
        self.shards(setting).iter().zip(1..).map(run).collect()
    }
}
