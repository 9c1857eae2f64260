//! What many runs of one suite teach, and the plan that follows from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::floor::{Floor, floor};
use super::model::Model;
use super::setting::{Prediction, Setting};
use super::usual::usual_model;
use super::workload::Unfit;
use crate::engine::analyze;
use crate::model::{Build, Dist, LabelName, Plan, Run, RunId, Scope, Summary, Tests, count};

/// As much of a run as planning needs.
pub struct Lesson {
    pub summary: Summary,
    tests: Arc<Tests>,
    pub model: Result<Model, Unfit>,
}

impl Lesson {
    pub fn of(run: &Run) -> Self {
        let summary = analyze(run).summary;
        Self { model: Model::new(run, &summary.figures, None), tests: run.tests.clone(), summary }
    }

    /// A shard that had no tests has no model, and nothing is lost by that.
    pub fn obstacle(&self) -> Option<Unfit> {
        self.model.as_ref().err().copied().filter(|_| !self.tests.is_empty())
    }

    /// Whether most of its tests are another's too, so that the two cannot be shards of one build.
    fn repeats(&self, other: &Self) -> bool {
        let common = self.tests.iter().filter(|&test| other.tests.find(self.tests.id(test)).is_some());
        2 * common.count() > self.tests.len().min(other.tests.len())
    }
}

impl AsRef<Summary> for Lesson {
    fn as_ref(&self) -> &Summary {
        &self.summary
    }
}

/// The tests of the latest build, with their median costs over all.
pub struct History<'a> {
    model: Model,
    pub latest: Build,
    /// The models of its shards.
    shards: Vec<&'a Model>,
    pub builds: usize,
    /// How many of them are newer than `latest`, but incomplete or of only a few tests.
    pub passed_over: usize,
}

/// A plan, and what it is expected to bring.
pub struct Outlook {
    pub plan: Plan,
    /// The xdist mode that it was made for.
    pub keeps: Dist,
    /// A replay of the latest build, as it was dealt.
    pub today: Prediction,
    pub planned: Prediction,
    pub floor: Floor,
}

impl<'a> History<'a> {
    /// `None` if no run has a model. The order of the lessons does not matter.
    pub fn new(lessons: &'a [Lesson], cores: Option<u32>) -> Option<Self> {
        let mut lessons = Summary::one_for_each(lessons, |run| run.run_id);
        lessons.sort_by(|a, b| {
            let key = |lesson: &Lesson| (lesson.summary.figures.finished_at, lesson.summary.run_id);
            key(b).partial_cmp(&key(a)).unwrap_or(std::cmp::Ordering::Equal)
        });
        let by_id: HashMap<RunId, &Lesson> = lessons.iter().map(|&lesson| (lesson.summary.run_id, lesson)).collect();
        let models = |build: &Build| {
            Vec::from_iter(build.shards.iter().filter_map(|shard| by_id[&shard.summary.run_id].model.as_ref().ok()))
        };
        let size = |build: &Build| models(build).iter().map(|model| model.workload.jobs.len()).sum::<usize>();
        let builds = builds_of(&lessons);
        // A build that was cut short, or was asked for a few tests, does not show what the suite is.
        let largest = builds.iter().rev().max_by_key(|build| size(build))?;
        let is_telling = |build: &&Build| build.is_complete() && 2 * size(build) > size(largest);
        let latest = builds.iter().find(is_telling).unwrap_or(largest).clone();
        let passed_over = builds.iter().take_while(|&build| *build != latest).count();
        let with_replaced = |build: &Build| {
            let replaced = build.replaced.iter().filter_map(|run| by_id[&run.run_id].model.as_ref().ok());
            Vec::from_iter(models(build).into_iter().chain(replaced))
        };
        let shards = models(&latest);
        let model = match (&shards[..], lessons.len()) {
            (&[only], 1) => only.clone(),
            _ => usual_model(&shards, &Vec::from_iter(builds.iter().map(with_replaced)))?,
        };
        Some(Self { model: model.with_cores(cores.map(f64::from)), latest, shards, builds: builds.len(), passed_over })
    }

    /// The latest build's setting, with any shards that ran nothing or have no log.
    pub fn current(&self) -> Setting {
        let shards = count(self.latest.shards.len()).saturating_add(self.latest.missing.count).min(Plan::MAX_SHARDS);
        Setting { shards, ..self.model.current }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// A plan for one machine.
    pub fn balance(&self, workers: u32) -> Plan {
        self.model.plan(Setting::planned(workers, 1), self.model.keeps)
    }

    /// Without a number of shards or workers or a mode, those of the latest build hold.
    pub fn outlook(&self, shards: Option<u32>, workers: Option<u32>, keeps: Option<Dist>) -> Outlook {
        let (current, keeps) = (self.current(), keeps.unwrap_or(self.model.keeps));
        let (shards, workers) = (shards.unwrap_or(current.shards), workers.unwrap_or(current.workers));
        let setting = Setting::planned(workers, shards);
        let plan = self.model.plan(setting, keeps);
        let (today, planned) = rayon::join(|| self.today(), || self.model.predict_plan(&plan, keeps));
        let floor = floor(&self.model.workload, self.model.machines(setting), keeps);
        Outlook { plan, keeps, today, planned, floor }
    }

    /// All shards get the usual start-up and load, as they do under the plan, so that a slow runner does not pass for a saving.
    fn today(&self) -> Prediction {
        let replay = |shard: &&Model| {
            let (mut shard, usual) = ((*shard).clone(), &self.model);
            (shard.recording.overhead, shard.variation) = (usual.recording.overhead, usual.variation.clone());
            Prediction { setting: self.current(), ..shard.predict_as_recorded() }
        };
        let replays = self.shards.iter().map(replay);
        replays.max_by(|a, b| a.total().total_cmp(&b.total())).expect("a history has a shard with a model")
    }

    /// Each test's seconds, for a splitter that knows of no fixtures: those of a class or a file are spread over its tests.
    pub fn durations(&self) -> BTreeMap<&str, f64> {
        let workload = &self.model.workload;
        let shares = workload.fixture_shares();
        let seconds = |job| {
            let needs = workload.needs(job).iter().filter(|&&need| workload.fixtures[need].scope <= Scope::Module);
            job.work.total() + needs.map(|&need| shares[need]).sum::<f64>()
        };
        workload
            .jobs
            .iter()
            .map(|job| (workload.id(job).without_group().0, (seconds(job) * 1e4).round() / 1e4))
            .collect()
    }
}

/// Newest first, as the lessons are. Runs without a `build` label are of one build until one repeats another.
fn builds_of(lessons: &[&Lesson]) -> Vec<Build> {
    let mut groups: Vec<Vec<&Lesson>> = Vec::new();
    let mut open = HashMap::default();
    for &lesson in lessons {
        let (labels, next) = (&lesson.summary.labels, groups.len());
        let name = labels.standard(LabelName::Build);
        let at = open.entry((labels.pipeline(), name)).or_insert(next);
        if *at < next && name.is_none() && groups[*at].iter().any(|other| lesson.repeats(other)) {
            *at = next;
        }
        groups.resize_with(next.max(*at + 1), Vec::new);
        groups[*at].push(lesson);
    }
    groups.into_iter().flat_map(|runs| Build::group(runs.into_iter().map(|run| run.summary.clone()))).collect()
}
