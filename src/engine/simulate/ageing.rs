//! Whether planning again would pay, as far as one shard's run can tell.

use std::collections::BTreeMap;

use super::advice::WORTHWHILE_SECONDS;
use super::model::Model;
use super::setting::Setting;
use crate::engine::deal::Tasks;
use crate::model::Plan;

/// A new plan has to save this share of the duration. Two runs of one suite differ by less.
const WORTHWHILE_SHARE: f64 = 0.1;

pub struct Ageing {
    /// The most seconds that a new plan could save this shard.
    pub saving: f64,
    /// By what share the shard had more work than the plan expected, if that is the greater part of the saving.
    pub surplus: Option<f64>,
}

impl Ageing {
    /// `model` is of a run of that shard.
    pub fn of(model: &Model, plan: &Plan, shard: u32) -> Option<Self> {
        let now = model.predict_as_recorded();
        let has_room = now.duration - now.floor > WORTHWHILE_SHARE / 2.0 * now.duration;
        let dealt_anew =
            if has_room { model.estimate(Setting::planned(model.current.workers, 1)).duration } else { now.duration };
        let by_dealing = (now.duration - dealt_anew).max(0.0);

        // The other shards could take their parts of what this one has gained, but not of one long test.
        let expected = *plan.work.get(shard as usize - 1)?;
        let (surplus, shards) = (surplus(model, plan, expected), f64::from(plan.shards));
        let work = model.workload.work().total();
        let longest = model.workload.jobs.iter().map(|job| job.work.total()).fold(0.0, f64::max);
        let by_sharing = dealt_anew * surplus / work * (shards - 1.0) / shards;
        let by_sharing = by_sharing.min(dealt_anew - longest).max(0.0);

        let saving = by_dealing + by_sharing;
        let surplus = (by_sharing > by_dealing && expected > 0.0).then(|| surplus / expected);
        (saving > (WORTHWHILE_SHARE * now.duration).max(WORTHWHILE_SECONDS)).then_some(Self { saving, surplus })
    }
}

/// The work beyond what was `expected`, less what a slower machine would explain.
fn surplus(model: &Model, plan: &Plan, expected: f64) -> f64 {
    #[derive(Default)]
    struct File {
        real: f64,
        planned: f64,
    }

    let workload = &model.workload;
    let tasks = Tasks::new(plan, workload.jobs.iter().map(|job| (workload.id(job), None::<()>)));
    let mut files: BTreeMap<usize, File> = BTreeMap::new();
    for (task, job) in tasks.all.iter().zip(&workload.jobs) {
        let file = files.entry(task.file).or_default();
        (file.real, file.planned) = (file.real + (job.work + workload.gap).total(), file.planned + task.seconds);
    }
    // The machine's pace is that of the file at the middle of the planned time.
    let mut files = Vec::from_iter(files.into_values());
    files.sort_by(|a, b| (a.real / a.planned).total_cmp(&(b.real / b.planned)));
    let mut to_middle = files.iter().map(|file| file.planned).sum::<f64>() / 2.0;
    let middle = files.iter().find(|file| {
        to_middle -= file.planned;
        to_middle <= 0.0
    });
    let pace = middle.map_or(1.0, |file| file.real / file.planned);
    let work = workload.work();
    // Only CPU time depends on the machine, and runners differ by up to a factor of two.
    work.total() - expected - ((pace - 1.0) * expected).clamp(0.0, work.cpu / 2.0)
}
