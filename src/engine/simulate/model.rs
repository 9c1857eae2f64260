//! From one run to predictions.

use std::sync::Arc;

use rayon::prelude::*;

use super::best_fit::best_fitting_dist;
use super::replay::{Conditions, replay};
use super::workload::{Fixture, Job, Unfit, Workload};
use crate::engine::analyze;
use crate::engine::fixtures::Work;
use crate::engine::schedule::Schedule;
use crate::model::{
    Attempt, Build, Dist, Distribution, Figures, Nanos, Options, Run, RunId, Tests, Timestamp, Worker, nanos, seconds,
};

/// How many jittered replays give a prediction its range.
const SEEDS: u64 = 6;
/// Two real runs differ by about this much, however they are scheduled.
const NOISE: f64 = 0.02;
/// Caches and shared cores make CPU time itself vary by about this much with the load.
const CPU_NOISE: f64 = 0.1;

/// Any more time between two serial tests is a plugin's, and says nothing of the machine's speed.
const MAX_OWN_GAP: f64 = 0.0004;
/// Under xdist a worker also sends each test's reports, and the controller takes them in. A serial run shows neither cost.
/// Both grow with the machine's slowness, so each is taken to be this many times pytest's own work between two tests.
const XDIST_GAPS: f64 = 4.0;
/// The most workers that the recorded setting is replayed with, whatever the target.
const MAX_WORKERS: u32 = 4096;

/// A way to run the suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// Workers in each shard.
    pub workers: u32,
    /// The distribution mode; `None` without xdist.
    pub dist: Option<Dist>,
    /// Machines, each with a consecutive part of the suite of about equal length.
    pub shards: u32,
}

impl Setting {
    /// The value of `--dist`.
    pub fn dist_name(self) -> &'static str {
        self.dist.map_or("no", Dist::name)
    }
}

/// What a setting is expected to give. Times are in seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// The setting.
    pub setting: Setting,
    /// From the first test's start to the last test's end.
    pub duration: f64,
    /// The least that the duration is likely to be.
    pub low: f64,
    /// The most that it is likely to be.
    pub high: f64,
    /// The duration that no scheduler can beat with these workers.
    pub floor: f64,
    /// Time before the first test, if it was recorded.
    pub startup: Option<f64>,
    /// The share of slot time that holds a test.
    pub utilization: Option<f64>,
}

impl Prediction {
    /// Start-up and duration together.
    pub fn total(&self) -> f64 {
        self.startup.unwrap_or(0.0) + self.duration
    }

    /// What the slots cost.
    pub fn slot_minutes(&self) -> f64 {
        f64::from(self.setting.workers) * f64::from(self.setting.shards) * self.total() / 60.0
    }
}

/// One run, ready to be replayed. Its predictions are deterministic.
pub struct Model<'a> {
    run: &'a Run,
    origin: Nanos,
    figures: &'a Figures,
    workload: Workload,
    /// CPU time of all tests.
    cpu: f64,
    cores: Option<u32>,
    /// The setting that the run had. A plain log does not name its mode, so that is the one whose replay fits best.
    pub current: Setting,
    /// By what share of the real duration a replay of the current setting misses it.
    pub replay_error: f64,
}

impl<'a> Model<'a> {
    /// Takes a run apart. `cores` overrides the recorded number of CPUs in predictions.
    pub fn new(run: &'a Run, figures: &'a Figures, cores: Option<u32>) -> Result<Self, Unfit> {
        let origin = run.origin().ok_or(Unfit::NoTimes(run.timing))?;
        Self::of_schedule(&Schedule::new(run, origin), figures, cores)
    }

    pub(super) fn of_schedule(
        schedule: &Schedule<'a>,
        figures: &'a Figures,
        cores: Option<u32>,
    ) -> Result<Self, Unfit> {
        let &Schedule { run, origin, .. } = schedule;
        let workload = Workload::new(schedule, figures)?;
        let cpu = workload.jobs.iter().map(|job| job.work.cpu + workload.gap.cpu).sum();
        let current = if run.is_serial() {
            Setting { workers: 1, dist: None, shards: 1 }
        } else {
            let dist = run.session.dist.as_ref().and_then(Distribution::dist).unwrap_or(Dist::Load);
            Setting { workers: figures.target.slots.min(MAX_WORKERS), dist: Some(dist), shards: 1 }
        };
        let mut model =
            Self { run, origin, figures, workload, cpu, cores: run.session.cpus, current, replay_error: 0.0 };
        if current.dist.is_some() && !model.knows_dist() {
            let on = model.conditions(current, None);
            model.current.dist = best_fitting_dist(schedule, &model.workload, on, |duration| model.error(duration));
        }
        // The replay is of the machine that the run had, whatever the predictions are for.
        model.replay_error = model.error(model.duration(model.current, None));
        model.cores = cores.or(model.cores);
        Ok(model)
    }

    fn error(&self, duration: f64) -> f64 {
        self.figures.duration().map_or(0.0, |real| (duration - real).abs() / real)
    }

    /// Whether the log has CPU times, so that workers can be seen to compete for cores.
    pub fn knows_cpu(&self) -> bool {
        self.cpu > 0.0
    }

    /// Whether the log names its mode.
    pub fn knows_dist(&self) -> bool {
        self.run.session.dist.is_some()
    }

    /// Whether the log shows which tests share an `xdist_group`.
    pub fn knows_groups(&self) -> bool {
        self.run.session.is_recorded() || self.has_groups()
    }

    pub(super) fn has_groups(&self) -> bool {
        self.workload.has_groups
    }

    /// The number of CPUs that predictions assume, if the log has CPU times.
    pub fn cores(&self) -> Option<u32> {
        self.cores.filter(|_| self.knows_cpu()).map(|cores| cores.max(1))
    }

    fn conditions(&self, setting: Setting, seed: Option<u64>) -> Conditions {
        let gap = self.workload.gap;
        let reporting = Work { cpu: gap.cpu.min(MAX_OWN_GAP), wait: gap.wait.min(MAX_OWN_GAP) }.times(XDIST_GAPS);
        let (gap, controller_cpu) = match (self.current.dist, setting.dist) {
            (_, None) => (gap, 0.0),
            (Some(_), _) => (gap, self.run.session.controller_cpu.map_or(0.0, |cpu| seconds(cpu.max(0)))),
            (None, _) => (gap + reporting, reporting.cpu * self.workload.jobs.len() as f64),
        };
        Conditions {
            workers: setting.workers.max(1),
            dist: setting.dist.unwrap_or(Dist::Load),
            cores: self.cores().map_or(f64::INFINITY, f64::from),
            controller_load: if self.knows_cpu() { controller_cpu / self.cpu } else { 0.0 },
            gap,
            seed,
        }
    }

    /// Cuts the suite into consecutive parts of about equal length, as pytest-split does.
    fn shards(&self, count: u32) -> Vec<&[Job]> {
        let mut rest = &self.workload.jobs[..];
        let mut shards = Vec::new();
        for left in (2..=count).rev() {
            let mut room = rest.iter().map(|job| job.work.total()).sum::<f64>() / f64::from(left);
            // A test goes to the shard that has room for more than half of it.
            let fits = |job: &&Job| {
                room -= job.work.total();
                room + job.work.total() / 2.0 > 0.0
            };
            let shard;
            (shard, rest) = rest.split_at(rest.iter().take_while(fits).count());
            shards.push(shard);
        }
        shards.push(rest);
        shards
    }

    fn duration(&self, setting: Setting, seed: Option<u64>) -> f64 {
        let on = self.conditions(setting, seed);
        self.shards(setting.shards).into_iter().map(|jobs| replay(&self.workload, jobs, on, |_| {})).fold(0.0, f64::max)
    }

    /// Replays a setting, and returns a run for each of its shards.
    pub fn replay(&self, setting: Setting) -> Vec<Run> {
        let on = self.conditions(setting, None);
        let shard = |(jobs, number): (&[Job], u64)| {
            let mut attempts = Vec::with_capacity(jobs.len());
            replay(&self.workload, jobs, on, |played| {
                let (start, end) = (nanos(played.start), nanos(played.end));
                let (test, worker) = (played.job.test, played.worker);
                attempts.push(Attempt {
                    test,
                    worker,
                    start: Timestamp::new(self.origin.saturating_add(start)),
                    length: end - start,
                    ..Attempt::default()
                });
            });
            // A shard is a run of its own tests alone.
            let mut tests = self.run.tests.clone();
            if setting.shards > 1 {
                let mut own = Tests::default();
                attempts.iter_mut().for_each(|attempt| attempt.test = own.add(tests.id(attempt.test)));
                tests = Arc::new(own);
            }
            let worker = |number| if setting.dist.is_some() { Worker::numbered(number) } else { Worker::default() };
            Run {
                id: RunId(self.run.id.0.wrapping_add(number)),
                options: Options { target: on.workers.try_into().ok(), ..Options::default() },
                exit_status: Some(0),
                workers: (0..on.workers).map(worker).collect(),
                tests,
                attempts: attempts.into(),
                ..Run::default()
            }
        };
        self.shards(setting.shards).into_iter().zip(1..).map(shard).collect()
    }

    /// Predicts each setting, on all cores.
    pub fn predict(&self, settings: &[Setting]) -> Vec<Prediction> {
        settings.par_iter().map(|&setting| self.predict_one(setting)).collect()
    }

    fn predict_one(&self, setting: Setting) -> Prediction {
        let build = Build::group(self.replay(setting).iter().map(|run| analyze(run).summary)).swap_remove(0);
        let duration = build.duration.unwrap_or(0.0);
        let jittered = (0..SEEDS).map(|seed| self.duration(setting, Some(seed)));
        let (low, high) = jittered.fold((duration, duration), |(low, high), other| (low.min(other), high.max(other)));
        let all: f64 = self.workload.jobs.iter().map(|job| job.work.total() + self.workload.gap.total()).sum();
        let margin = NOISE + self.replay_error + CPU_NOISE * self.cpu / all.max(f64::MIN_POSITIVE);
        Prediction {
            setting,
            duration,
            low: low * (1.0 - margin).max(0.0),
            high: high * (1.0 + margin),
            floor: self.floor(setting).min(duration),
            startup: self.startup(setting),
            utilization: build.utilization(),
        }
    }

    /// The greatest of: the longest test with its fixtures, all work over all workers, and all CPU time over all cores.
    fn floor(&self, setting: Setting) -> f64 {
        let Workload { jobs, fixtures, .. } = &self.workload;
        let with = |work: Work, fixture: &Fixture| work + fixture.setup + fixture.teardown;
        let alone = |job: &Job| self.workload.needs(job).iter().map(|&at| &fixtures[at]).fold(job.work, with).total();
        let all = fixtures.iter().fold(jobs.iter().fold(Work::default(), |all, job| all + job.work), with);
        let by_workers = all.total() / f64::from(setting.workers);
        let by_cores = self.cores().map_or(0.0, |cores| all.cpu / f64::from(cores));
        jobs.iter().map(alone).fold(by_workers.max(by_cores) / f64::from(setting.shards), f64::max)
    }

    /// pytest starts; then each worker starts and collects the suite, sharing the cores.
    fn startup(&self, setting: Setting) -> Option<f64> {
        let (session, recorded) = (&self.run.session, self.figures.startup?);
        let boot = seconds(session.session_start?.checked_sub(session.process_start?)?.max(0)).min(recorded);
        // How many times longer a worker takes to start, for sharing its core with others.
        let crowding = |workers: u32, cores: Option<u32>| {
            (f64::from(workers) / f64::from(cores.unwrap_or(workers).max(1))).max(1.0)
        };
        let one_worker = match self.current.dist {
            Some(_) => (recorded - boot) / crowding(self.current.workers, session.cpus),
            None => recorded,
        };
        Some(setting.dist.map_or(one_worker, |_| boot + one_worker * crowding(setting.workers, self.cores)))
    }
}
