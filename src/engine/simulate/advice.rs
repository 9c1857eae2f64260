//! The change most worth making.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::model::Model;
use super::predict::Outcome;
use super::setting::{Prediction, Setting};
use super::workload::{LARGE, Unfit};
use crate::engine::schedule::Schedule;
use crate::model::{Dist, Figures, Run};

/// Advice needs a replay of the recorded setting to come this close.
const MAX_REPLAY_ERROR: f64 = 0.1;
/// A change is not worth making for a smaller share of the time, or for fewer seconds.
const WORTHWHILE_SHARE: f64 = 0.05;
/// The same for more workers, whose costs are the hardest to foresee.
const WORTH_MORE_WORKERS: f64 = 0.1;
pub(super) const WORTHWHILE_SECONDS: f64 = 0.1;
/// Two real runs differ by a few percent, so a setting that is predicted within this factor of the fastest is as good.
pub(super) const AS_FAST: f64 = 1.03;
/// A plain log does not show start-up. Each further worker, and a plan's dealer, is taken to add up to this many seconds to it.
const UNSEEN_STARTUP: f64 = 1.5;
/// The most workers that are tried for a serial run.
const FIRST_WORKERS: u32 = 4;

/// What to change, or why there is no advice.
#[derive(Clone, Debug, PartialEq)]
pub enum Advice {
    /// The other settings were simulated.
    Simulated {
        /// By what share of the real duration a replay of the recorded setting misses it.
        replay_error: f64,
        /// How many threads of other programs competed for the CPUs, if enough did to matter.
        other_threads: Option<f64>,
        /// The best change that needs no more workers, then the best that does, each if it clearly helps.
        suggestions: Vec<Suggestion>,
    },
    /// A replay of the recorded setting misses by this share, which is too much to go by.
    PoorReplay(f64),
    /// The run is incomplete.
    Incomplete,
    /// A worker crashed. What that cost would pass for a fault of the setting, and without xdist it would end the run.
    Crashed,
    /// Simulating it would not be quick.
    TooManyTests,
    /// It cannot be simulated.
    Unfit(Unfit),
}

/// One change and what it would save. Times are in seconds, and include start-up and wrap-up where they were recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    /// The setting that the run had.
    pub from: Setting,
    /// The one to use.
    pub to: Setting,
    /// The expected saving.
    pub saving: f64,
    /// The least that it is likely to be.
    pub low_saving: f64,
    /// The most that it is likely to be.
    pub high_saving: f64,
    /// The saving as a share of the present time.
    pub share: f64,
    /// What the change might break, and what the prediction assumes.
    pub caveats: Vec<Caveat>,
}

/// What to weigh before following a suggestion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// The tests have not run in parallel before.
    FirstInParallel,
    /// It splits `xdist_group`s.
    SplitsGroups,
    /// It splits the files, classes or groups that the present mode keeps together.
    SplitsUnits,
    /// The log has no CPU times, so each worker is taken to have a core.
    AssumesFreeCores,
    /// A plan is made from an earlier recording.
    NeedsRecording,
}

impl Suggestion {
    /// Whether it takes more workers than the run had.
    pub fn adds_workers(&self) -> bool {
        self.to.has_more_workers_than(self.from)
    }

    /// Whether it takes fewer, or none of xdist's.
    pub fn removes_workers(&self) -> bool {
        self.from.has_more_workers_than(self.to) || self.to.dist.is_none()
    }
}

impl Advice {
    /// The changes to make, if there are any.
    pub fn suggestions(&self) -> &[Suggestion] {
        if let Self::Simulated { suggestions, .. } = self { suggestions } else { &[] }
    }

    /// How many threads of other programs competed for the CPUs, if the simulation found any.
    pub fn other_threads(&self) -> Option<f64> {
        if let Self::Simulated { other_threads, .. } = *self { other_threads } else { None }
    }

    /// By what share of the real duration a replay of the recorded setting misses it, if it was replayed.
    pub fn replay_error(&self) -> Option<f64> {
        match *self {
            Self::Simulated { replay_error, .. } | Self::PoorReplay(replay_error) => Some(replay_error),
            _ => None,
        }
    }

    /// Tries the other modes, and fewer and more workers. `out_of` runs share the time for that.
    pub(crate) fn of(run: &Run, figures: &Figures, schedule: Option<&Schedule>, out_of: usize) -> Self {
        if figures.incomplete.is_some() {
            return Self::Incomplete;
        }
        if run.has_crashed_worker() {
            return Self::Crashed;
        }
        if run.tests.len() > LARGE / out_of.max(1) {
            return Self::TooManyTests;
        }
        let Some(schedule) = schedule else { return Self::Unfit(Unfit::NoTimes(run.timing)) };
        match Model::of_schedule(schedule, figures) {
            Err(unfit) => Self::Unfit(unfit),
            Ok(model) if model.replay_error > MAX_REPLAY_ERROR => Self::PoorReplay(model.replay_error),
            Ok(model) => Self::Simulated {
                replay_error: model.replay_error,
                other_threads: model.other_threads(),
                suggestions: suggestions(&model),
            },
        }
    }
}

/// Every mode with as many workers, with half and twice as many, and with one for each core; and no xdist at all.
fn settings_to_try(model: &Model) -> Vec<Setting> {
    let current = model.current;
    let more = if current.dist.is_some() { 2 * current.workers } else { FIRST_WORKERS };
    let mut counts = BTreeSet::from([current.workers, 2 * current.workers, more]);
    // Only CPU times can show that fewer workers would be faster.
    counts.extend(model.cores().into_iter().flat_map(|cores| [current.workers / 2, (cores.ceil() as u32).min(more)]));
    // Under a plan, xdist's mode says only what stays together. Without groups, `loadgroup` is only a slower `load`.
    let dists = if current.dist == Some(Dist::Plan) { &[Dist::Plan][..] } else { &Dist::OF_XDIST };
    let dists =
        dists.iter().filter(|&&dist| dist != Dist::Loadgroup || model.has_groups() || current.dist == Some(dist));
    let parallel =
        dists.flat_map(|&dist| counts.range(2..).map(move |&workers| Setting { workers, dist: Some(dist), ..current }));
    let serial = Setting { workers: 1, dist: None, ..current };
    parallel.chain(model.cores().and(current.dist.filter(|&dist| dist != Dist::Plan)).map(|_| serial)).collect()
}

/// A setting, and what one replay of it gives.
struct Estimate {
    setting: Setting,
    outcome: Outcome,
}

/// A plan is the dearest to simulate, so it is tried only with those numbers of workers at which xdist leaves it room.
fn plans_to_try(model: &Model, tried: &[Estimate]) -> Vec<Setting> {
    let mut has_room: BTreeMap<u32, bool> = BTreeMap::new();
    for &Estimate { setting, outcome } in tried.iter().filter(|tried| tried.setting.dist.is_some()) {
        // A mode that splits what the present one keeps together is no reason to pass over one that does not.
        let is_rival = !matches!(splits(model.current, setting), Some(Caveat::SplitsGroups | Caveat::SplitsUnits));
        // Nor is one whose model has just been seen to miss.
        let is_trusted = model.lanes.is_none() || setting.dist != model.current.dist;
        let is_as_good = setting.dist == Some(Dist::Plan)
            || is_rival && is_trusted && outcome.duration <= AS_FAST * model.even_spread(setting);
        *has_room.entry(setting.workers).or_insert(true) &= !is_as_good;
    }
    // A plain log shows too little to make two changes at once on its word.
    has_room.retain(|&workers, has_room| *has_room && (model.knows_cpu() || workers == model.current.workers));
    has_room.into_keys().map(|workers| Setting::planned(workers, model.current.shards)).collect()
}

/// The best change that needs no more workers, then the best that does, each if it clearly helps.
pub(super) fn suggestions(model: &Model) -> Vec<Suggestion> {
    let estimate = |settings: Vec<Setting>| -> Vec<Estimate> {
        settings.into_par_iter().map(|setting| Estimate { setting, outcome: model.estimate(setting) }).collect()
    };
    let (now, mut estimates) = (model.predict_as_recorded(), estimate(settings_to_try(model)));
    estimates.extend(estimate(plans_to_try(model, &estimates)));
    estimates.retain(|other| {
        other.setting != model.current && is_worthwhile(model, other.setting, other.outcome.total(), now.total())
    });
    let mut predictions = model.predict(&Vec::from_iter(estimates.iter().map(|other| other.setting)));
    // Other programs' load may be gone by the next run, and more workers gain from it only by crowding them out.
    if model.other_threads().is_some() {
        let alone = model.alone();
        let today = alone.estimate(model.current).total();
        predictions.retain(|other| alone.estimate(other.setting).total() <= today);
    }

    let (mut to_beat, mut suggestions) = (&now, Vec::new());
    for needs_workers in [false, true] {
        let candidates =
            predictions.iter().filter(|other| other.setting.has_more_workers_than(model.current) == needs_workers);
        if let Some(best) = best(candidates.filter(|other| clearly_beats(model, other, to_beat)), model.current) {
            suggestions.push(suggestion(model, &now, best));
            to_beat = best;
        }
    }
    suggestions
}

fn is_worthwhile(model: &Model, setting: Setting, total: f64, now: f64) -> bool {
    let least = if setting.has_more_workers_than(model.current) { WORTH_MORE_WORKERS } else { WORTHWHILE_SHARE };
    // Tests that ran while the machine was slow look long, and another deal seems to gain from that.
    let least = if setting.dist.is_some_and(|dist| Some(dist) != model.current.dist) {
        least.max(model.drift() / 2.0)
    } else {
        least
    };
    now - total > (least * now).max(WORTHWHILE_SECONDS)
}

fn clearly_beats(model: &Model, other: &Prediction, now: &Prediction) -> bool {
    let more_processes =
        other.setting.workers.saturating_sub(now.setting.workers) + u32::from(other.setting.dist == Some(Dist::Plan));
    let unseen = if other.startup.is_none() { UNSEEN_STARTUP * f64::from(more_processes) } else { 0.0 };
    other.saving_against(now).assured > unseen && is_worthwhile(model, other.setting, other.total(), now.total())
}

/// Of those about as fast as the fastest: the fewest changes, then the fewest workers, then the mode that copes best with
/// change. A plan comes last, since it needs a recording.
fn best<'a>(candidates: impl Iterator<Item = &'a Prediction> + Clone, current: Setting) -> Option<&'a Prediction> {
    let fastest = candidates.clone().map(Prediction::total).reduce(f64::min)?;
    let close = candidates.filter(|other| other.total() <= AS_FAST * fastest);
    close.min_by_key(|Prediction { setting, .. }| {
        (
            setting.workers != current.workers,
            setting.workers,
            setting.dist != current.dist,
            setting.dist != Some(Dist::Worksteal),
            setting.dist == Some(Dist::Plan),
        )
    })
}

fn splits(from: Setting, to: Setting) -> Option<Caveat> {
    match (from.dist, to.dist) {
        (before, after) if before == after => None,
        (None, _) => Some(Caveat::FirstInParallel),
        // These keep nothing together, or give way to a mode that keeps as much.
        (Some(Dist::Load | Dist::Worksteal), _) | (_, None | Some(Dist::Plan)) => None,
        (Some(Dist::Loadscope), Some(Dist::Loadfile)) => None,
        (Some(Dist::Loadgroup), _) => Some(Caveat::SplitsGroups),
        _ => Some(Caveat::SplitsUnits),
    }
}

fn suggestion(model: &Model, now: &Prediction, best: &Prediction) -> Suggestion {
    let (from, to, saving) = (now.setting, best.setting, best.saving_against(now));
    let cores = (to.has_more_workers_than(from) && !model.knows_cpu()).then_some(Caveat::AssumesFreeCores);
    let recording = (to.dist == Some(Dist::Plan) && from.dist != to.dist).then_some(Caveat::NeedsRecording);
    Suggestion {
        from,
        to,
        saving: saving.expected,
        low_saving: saving.low.max(0.0),
        high_saving: saving.high,
        share: saving.expected / now.total(),
        caveats: [splits(from, to), cores, recording].into_iter().flatten().collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Report;
    use crate::engine::test_runs::run_of;
    use crate::model::Distribution;

    #[test]
    fn a_slow_file_is_split_and_a_run_that_cannot_be_replayed_gets_no_advice() {
        let ids = Vec::from_iter((0..16).map(|test| format!("slow.py::{test}")));
        let slow = ids.iter().zip(0..).map(|(id, at)| (id.as_str(), 0, f64::from(at), f64::from(at + 1)));
        let mut run = run_of(&Vec::from_iter(slow.chain([("quick.py::a", 1, 0.0, 0.5), ("quick.py::b", 1, 0.5, 1.0)])));
        run.session.dist = Some(Distribution::Dealt(Dist::Loadfile));
        let advice = Report::new(run, 1).advice;
        let free = &advice.suggestions()[0];
        assert_eq!((free.to.workers, &free.caveats[..]), (2, &[Caveat::SplitsUnits][..]));
        assert!((7.0..=7.5).contains(&free.saving), "{free:?}");

        let late_worker = run_of(&[("a", 0, 0.0, 2.0), ("b", 1, 2.0, 4.0)]);
        assert_eq!(Report::new(late_worker, 1).advice, Advice::PoorReplay(0.5));
    }
}
