//! From one run to predictions.

use rayon::prelude::*;

use super::replay::{Conditions, replay};
use super::workload::{Job, Unfit, Workload};
use crate::engine::fixtures::Work;
use crate::engine::{analyze, builds};
use crate::model::{Attempt, Dist, Figures, Nanos, Options, Run, Worker, nanos, seconds};

/// How many jittered replays give a prediction its range.
const SEEDS: u64 = 6;
/// Two real runs differ by about this much, however they are scheduled.
const NOISE: f64 = 0.02;
/// Caches and shared cores make CPU time itself vary by about this much with the load.
const CPU_NOISE: f64 = 0.1;

/// Any more time between two serial tests is a plugin's, and says nothing of the machine's speed.
const MAX_OWN_GAP: f64 = 0.0004;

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
        let lanes = run.lanes();
        let workload = Workload::new(run, figures, &lanes)?;
        let cpu = workload.jobs.iter().map(|job| job.work.cpu + workload.gap.cpu).sum();
        let is_serial = run.workers.iter().all(|worker| worker.id.is_none());
        let current =
            Setting { workers: if is_serial { 1 } else { figures.target.slots.min(4096) }, dist: None, shards: 1 };
        let mut model = Self { run, figures, workload, cpu, cores: run.session.cpus, current, replay_error: 0.0 };
        if !is_serial {
            model.current.dist = run.session.dist.as_deref().and_then(Dist::named).or(Some(Dist::Load));
            if !model.knows_dist() {
                model.current.dist = model.best_fitting_dist(&lanes);
            }
        }
        model.replay_error = model.error(model.duration(model.current, None));
        model.cores = cores.or(model.cores);
        Ok(model)
    }

    fn error(&self, duration: f64) -> f64 {
        self.figures.duration().map_or(0.0, |real| (duration - real).abs() / real)
    }

    /// The mode that puts most tests after the same test as the log does, and comes closest in duration.
    fn best_fitting_dist(&self, lanes: &[Vec<usize>]) -> Option<Dist> {
        let mut real_before = vec![None; self.run.tests.len()];
        for pair in lanes.iter().flat_map(|lane| lane.windows(2)) {
            let [first, second] = [0, 1].map(|at| self.run.attempts[pair[at]].test);
            if first != second {
                real_before[second as usize] = Some(first);
            }
        }
        let mut real_worker = vec![0; self.run.tests.len()];
        self.run.attempts.iter().for_each(|attempt| real_worker[attempt.test as usize] = attempt.worker);
        let misfit = |dist: Dist| {
            let mut homes = foldhash::HashMap::default();
            let at_home = |job: &Job| {
                let worker = real_worker[job.test as usize];
                job.unit(dist).is_none_or(|unit| *homes.entry(unit).or_insert(worker) == worker)
            };
            if !self.workload.jobs.iter().all(at_home) {
                return f64::INFINITY;
            }
            let on = self.conditions(Setting { dist: Some(dist), ..self.current }, None);
            let (mut before, mut misplaced) = (vec![None; on.workers as usize], 0.0);
            let duration = replay(&self.workload, &self.workload.jobs, on, |job, worker, _, _| {
                misplaced += f64::from(before[worker as usize].replace(job.test) != real_before[job.test as usize]);
            });
            misplaced / real_before.len() as f64 + self.error(duration) / 10.0
        };
        Dist::ALL
            .into_par_iter()
            .map(|dist| (misfit(dist), dist))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, dist)| dist)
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
        // Under xdist a worker also sends each report, and the controller takes it in. A serial run shows neither cost,
        // but both are a few times what it does show: pytest's own work between two tests.
        let gap = self.workload.gap;
        let reporting = Work { cpu: gap.cpu.min(MAX_OWN_GAP), wait: gap.wait.min(MAX_OWN_GAP) };
        let (gap, controller) = match (self.current.dist, setting.dist) {
            (_, None) => (gap, 0.0),
            (Some(_), _) => (gap, self.run.session.controller_cpu.map_or(0.0, |cpu| seconds(cpu.max(0)))),
            (None, _) => (gap.plus(reporting, 4.0), 4.0 * reporting.cpu * self.workload.jobs.len() as f64),
        };
        Conditions {
            workers: setting.workers.max(1),
            dist: setting.dist.unwrap_or(Dist::Load),
            cores: self.cores().map_or(f64::INFINITY, f64::from),
            controller_load: if self.knows_cpu() { controller / self.cpu } else { 0.0 },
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
        self.shards(setting.shards)
            .into_iter()
            .map(|jobs| replay(&self.workload, jobs, on, |_, _, _, _| {}))
            .fold(0.0, f64::max)
    }

    /// Replays a setting, and returns a run for each of its shards.
    pub fn replay(&self, setting: Setting) -> Vec<Run> {
        let on = self.conditions(setting, None);
        let shard = |(jobs, number): (&[Job], u32)| {
            let mut attempts = Vec::with_capacity(jobs.len());
            replay(&self.workload, jobs, on, |job, worker, start, end| {
                attempts.push(Attempt {
                    test: job.test,
                    worker,
                    start: nanos(start),
                    end: nanos(end),
                    ..Attempt::default()
                });
            });
            // A shard is a run of its own tests alone.
            let mut tests = self.run.tests.clone();
            if setting.shards > 1 {
                let mut own = crate::model::Tests::default();
                attempts.iter_mut().for_each(|attempt| attempt.test = own.push(tests.id(attempt.test)));
                tests = own.into();
            }
            let worker = |number| Worker { id: setting.dist.map(|_| format!("gw{number}")), crashed: false };
            Run {
                id: format!("{}-{number}", self.run.id),
                options: Options { target: on.workers.try_into().ok(), ..Options::default() },
                exit_status: Some(0),
                workers: (0..on.workers).map(worker).collect(),
                tests,
                attempts,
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
        let summaries: Vec<_> = self.replay(setting).iter().map(|run| analyze(run).summary).collect();
        let build = builds(summaries.iter().map(|summary| (summary, None))).swap_remove(0);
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
            utilization: build.utilization,
        }
    }

    /// The greatest of: the longest test with its fixtures, all work over all workers, and all CPU time over all cores.
    fn floor(&self, setting: Setting) -> f64 {
        let Workload { jobs, fixtures, .. } = &self.workload;
        let with =
            |work: Work, fixture: &super::workload::Fixture| work.plus(fixture.setup, 1.0).plus(fixture.teardown, 1.0);
        let alone =
            |job: &Job| self.workload.needs(job).iter().map(|&at| &fixtures[at as usize]).fold(job.work, with).total();
        let all = fixtures.iter().fold(jobs.iter().fold(Work::default(), |all, job| all.plus(job.work, 1.0)), with);
        let shared = (all.total() / f64::from(setting.workers))
            .max(self.cores().map_or(0.0, |cores| all.cpu / f64::from(cores)));
        jobs.iter().map(alone).fold(shared / f64::from(setting.shards), f64::max)
    }

    /// pytest starts; then each worker starts and collects the suite, sharing the cores.
    fn startup(&self, setting: Setting) -> Option<f64> {
        let (session, recorded) = (&self.run.session, self.figures.startup?);
        let own = |boot: Nanos| seconds(boot.max(0)).min(recorded);
        let boot = own(session.session_start?.checked_sub(session.process_start?)?);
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
