//! One run or one build, taken apart so that it can be replayed.

use std::sync::Arc;

use super::best_fit::{best_fitting_dist, recorded_lanes};
use super::machine::Machine;
use super::overhead::Overhead;
use super::readings::{self, Reading};
use super::replay::replay;
use super::schedulers::Dealing;
use super::setting::Setting;
use super::shards::{self, Shard};
use super::variation::{Variation, WarmUp};
use super::workload::{Unfit, Workload};
use super::{other_load, planner, probe};
use crate::engine::deal::Machines;
use crate::engine::fixtures::Work;
use crate::engine::schedule::Schedule;
use crate::model::{Dist, Distribution, Figures, Nanos, Plan, Run, RunId, seconds};

/// The most workers that the recorded setting is replayed with, whatever the target.
const MAX_WORKERS: u32 = 4096;
/// A model of xdist that misses a run by more than this share has dealt some long test at quite another time.
const DEALT_OTHERWISE: f64 = 0.05;

/// What a model keeps of its run, besides the work.
#[derive(Clone, Copy)]
pub(super) struct Recording {
    pub id: RunId,
    pub origin: Nanos,
    is_recorded: bool,
    knows_dist: bool,
    /// CPU time that xdist's controller used for each test.
    pub controller_cpu: f64,
    pub overhead: Option<Overhead>,
}

/// One run, ready to be replayed. Its predictions are deterministic.
#[derive(Clone)]
pub struct Model {
    pub(super) workload: Arc<Workload>,
    /// What else the log may mean.
    pub(super) readings: Vec<Reading>,
    pub(super) recording: Recording,
    pub(super) cores: Option<f64>,
    pub(super) variation: Variation,
    /// The xdist mode that the run had, whose units a plan keeps whole.
    pub(super) keeps: Dist,
    /// Each worker's jobs, if no scheduler here would deal them so: a plan's idea of their costs, for one, is not in the log.
    pub(super) lanes: Option<Arc<[Vec<u32>]>>,
    /// The setting that the run had. A plain log does not name its mode, so that is the one whose replay fits best.
    pub current: Setting,
    /// By what share of the real duration a replay of the current setting misses it.
    pub replay_error: f64,
}

impl Model {
    /// Takes a run apart. `cores` overrides the recorded number of CPUs in predictions.
    pub fn new(run: &Run, figures: &Figures, cores: Option<u32>) -> Result<Self, Unfit> {
        let origin = run.origin().ok_or(Unfit::NoTimes(run.timing))?;
        let model = Self::of_schedule(&Schedule::new(run, origin), figures)?;
        Ok(model.with_cores(cores.map(f64::from)))
    }

    pub(super) fn of_schedule(schedule: &Schedule, figures: &Figures) -> Result<Self, Unfit> {
        let (run, session, workload) =
            (schedule.run, &schedule.run.session, Arc::new(Workload::new(schedule, figures)?));
        let keeps = session.dist.as_ref().and_then(Distribution::dist).unwrap_or(Dist::Load);
        let workers = (!run.is_serial()).then(|| figures.target.slots.min(MAX_WORKERS));
        let dist = workers.map(|_| if session.is_balanced { Dist::Plan } else { keeps });
        let recording = Recording {
            id: run.id,
            origin: schedule.origin,
            is_recorded: session.is_recorded(),
            knows_dist: session.dist.is_some(),
            controller_cpu: session.controller_cpu.map_or(0.0, |cpu| seconds(cpu.max(0))) / workload.jobs.len() as f64,
            overhead: None,
        };
        let mut model = Self {
            readings: if session.is_recorded() {
                Vec::new()
            } else {
                readings::of_a_plain_log(schedule, figures, &workload)
            },
            lanes: Some(recorded_lanes(schedule, &workload).into()),
            workload,
            recording,
            cores: session.usable_cpus(),
            variation: Variation {
                other_loads: vec![0.0],
                warm_up: WarmUp::guess(run),
                unsteadiness: probe::unsteadiness(schedule),
                drift: None,
            },
            keeps,
            current: Setting { workers: workers.unwrap_or(1), dist, shards: 1 },
            replay_error: 0.0,
        };
        let quiet = model.conditions(model.current, model.plain_draw());
        model.variation.other_loads =
            vec![other_load::fit(run, figures, &model.workload, &model.as_recorded()[0], quiet)];
        model.recording.overhead =
            Overhead::learn(session, figures, workers, model.machine(), model.workload.whole_collection());
        model.fit_the_deal(schedule, figures);
        Ok(model)
    }

    /// Settles what stands for the run's own deal: xdist's model, or if that is far off, each worker's real tests.
    fn fit_the_deal(&mut self, schedule: &Schedule, figures: &Figures) {
        let on = self.conditions(self.current, self.plain_draw());
        let error = |duration: f64| figures.duration().map_or(0.0, |real| (duration - real).abs() / real);
        if self.current.dist.is_some() && !self.knows_dist() {
            self.current.dist = best_fitting_dist(schedule, &self.workload, on, error);
            self.keeps = self.current.dist.unwrap_or(self.keeps);
        }
        let error_of = |shards: Vec<Shard>| error(replay(&self.workload, &shards[0], on, |_| {}).end);
        let by_xdist = (self.current.dist != Some(Dist::Plan)).then(|| error_of(self.shards(self.current)));
        let is_close = by_xdist.is_some_and(|error| error <= DEALT_OTHERWISE);
        let as_recorded = if is_close { f64::INFINITY } else { error_of(self.as_recorded()) };
        match by_xdist.filter(|&by_xdist| by_xdist <= as_recorded) {
            Some(by_xdist) => (self.replay_error, self.lanes) = (by_xdist, None),
            None => self.replay_error = as_recorded,
        }
    }

    /// The same on runners of another size, with as much other load on each CPU.
    pub(crate) fn with_cores(self, cores: Option<f64>) -> Self {
        Self { cores: cores.or(self.cores), ..self }
    }

    /// The same with the runners to itself.
    pub(super) fn alone(&self) -> Self {
        Self { variation: Variation { other_loads: vec![0.0], ..self.variation }, ..self.clone() }
    }

    /// How many tests it has.
    pub fn tests(&self) -> usize {
        self.workload.jobs.len()
    }

    /// Whether the log has CPU times, so that workers can be seen to compete for cores.
    pub fn knows_cpu(&self) -> bool {
        self.workload.cpu() > 0.0
    }

    /// The share of the work that depends on the machine's speed. In a plain log, all of it may.
    pub(super) fn computing_share(&self) -> f64 {
        let all = self.workload.work() + self.workload.gaps();
        if self.knows_cpu() { all.cpu / all.total() } else { 1.0 }
    }

    /// By what share the time of all tests together may stray in another run.
    pub(super) fn drift(&self) -> f64 {
        self.variation.drift.unwrap_or(self.variation.unsteadiness * self.computing_share())
    }

    pub(crate) fn knows_startup(&self) -> bool {
        self.recording.overhead.is_some()
    }

    /// Whether the log names its mode.
    pub fn knows_dist(&self) -> bool {
        self.recording.knows_dist
    }

    /// Whether the log shows which tests share an `xdist_group`.
    pub fn knows_groups(&self) -> bool {
        self.recording.is_recorded || self.has_groups()
    }

    pub(super) fn has_groups(&self) -> bool {
        self.workload.has_groups
    }

    /// The xdist mode that the run had. A plan keeps together what that does.
    pub fn keeps(&self) -> Dist {
        self.keeps
    }

    /// The number of CPUs that predictions assume, if the log has CPU times.
    pub fn cores(&self) -> Option<f64> {
        self.cores.filter(|_| self.knows_cpu())
    }

    /// How many threads of other programs competed for the CPUs, if enough did to matter.
    pub fn other_threads(&self) -> Option<f64> {
        Some(self.cores()? * self.variation.usual_load()).filter(|&threads| threads > 0.0)
    }

    pub(super) fn machine(&self) -> Machine {
        Machine { other_load: self.variation.usual_load(), ..Machine::quiet(self.cores) }
    }

    pub(super) fn machines(&self, setting: Setting) -> Machines {
        let (shards, workers) = (setting.shards.max(1) as usize, setting.workers.max(1) as usize);
        Machines { shards, workers, cores: Machine::quiet(self.cores()).cores }
    }

    /// The number of xdist's workers. A suite that runs without xdist goes on so under a plan for one worker.
    pub(super) fn xdist_workers(&self, setting: Setting) -> Option<u32> {
        let stays_serial = self.current.dist.is_none() && setting.workers == 1;
        setting.dist.filter(|&dist| !(dist == Dist::Plan && stays_serial)).map(|_| setting.workers)
    }

    pub(super) fn plan(&self, setting: Setting, keeps: Dist) -> Plan {
        planner::make(&self.workload, self.machines(setting), keeps, self.knows_groups())
    }

    pub(super) fn shards(&self, setting: Setting) -> Vec<Shard> {
        match setting.dist.unwrap_or(Dist::Load) {
            Dist::Plan => shards::planned(&self.workload, &self.plan(setting, self.keeps), self.keeps),
            dist if setting.shards == self.current.shards => shards::as_split(&self.workload, setting.shards, dist),
            dist => shards::consecutive(&self.workload, setting.shards, dist),
        }
    }

    pub(super) fn as_recorded(&self) -> Vec<Shard> {
        let recorded = |lanes: &Arc<[Vec<u32>]>| vec![Shard::whole(&self.workload, Dealing::AsRecorded(lanes.clone()))];
        self.lanes.as_ref().map_or_else(|| self.shards(self.current), recorded)
    }

    pub(super) fn startup(&self, setting: Setting, machine: Machine, collection: Work) -> Option<f64> {
        Some(self.recording.overhead?.startup(self.xdist_workers(setting), machine, collection))
    }

    pub(super) fn wrap_up(&self, setting: Setting, machine: Machine) -> Option<f64> {
        self.recording.overhead?.wrap_up(self.xdist_workers(setting), machine)
    }
}
