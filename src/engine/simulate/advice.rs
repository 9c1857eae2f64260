//! The change most worth making.

use super::model::{Model, Prediction, Setting};
use crate::model::{Dist, Figures, Run, percent, span};

/// Advice needs a replay of the recorded setting to come this close.
const MAX_REPLAY_ERROR: f64 = 0.1;
/// A smaller share of the time is not worth a change.
const WORTHWHILE: f64 = 0.05;

/// What to change, or why there is no advice.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    /// The best change that needs no more workers, then the best that does, each if it clearly helps.
    pub suggestions: Vec<Suggestion>,
    /// By what share of the real duration a replay of the recorded setting misses it.
    pub replay_error: Option<f64>,
    /// What the advice rests on, or why there is none.
    pub basis: String,
}

/// One change and what it would save. Times are in seconds, and include start-up where it was recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    /// The pytest options to use.
    pub options: String,
    /// The expected saving.
    pub saving: f64,
    /// The least and the most that it is likely to be.
    pub range: (f64, f64),
    /// The saving as a share of the present time.
    pub share: f64,
    /// What the prediction assumes, and what the change might break.
    pub caveats: Vec<&'static str>,
}

impl Suggestion {
    /// What follows the options in a sentence.
    pub fn effect(&self) -> String {
        let (saving, share, low, high) =
            (span(self.saving), percent(self.share), span(self.range.0), span(self.range.1));
        let caveats: String = self.caveats.iter().flat_map(|caveat| [" ", caveat]).collect();
        format!("would save about {saving} ({share}; likely {low} to {high}).{caveats}")
    }
}

/// Tries the other modes, and more workers. A run of more than `max_tests` tests is left to `slotscope simulate`.
pub fn advise(run: &Run, figures: &Figures, max_tests: usize) -> Advice {
    let none = |replay_error, why: String| Advice {
        suggestions: Vec::new(),
        replay_error,
        basis: format!("No advice: {why}."),
    };
    if figures.incomplete.is_some() {
        return none(None, "the run is incomplete".into());
    }
    if run.tests.len() > max_tests {
        return none(None, "too many tests for a quick simulation; run slotscope simulate on this log".into());
    }
    let model = match Model::new(run, figures, None) {
        Ok(model) => model,
        Err(unfit) => return none(None, unfit.to_string()),
    };
    let (error, current) = (model.replay_error, model.current);
    let replay = format!("a replay of the recorded setting is off by {:.1}%", 100.0 * error);
    if error > MAX_REPLAY_ERROR {
        return none(Some(error), replay);
    }
    let more = if current.dist.is_some() { 2 * current.workers } else { 4 };
    let counts =
        [Some(current.workers), model.cores().filter(|&cores| cores > current.workers && cores < more), Some(more)];
    let dists = Dist::ALL
        .into_iter()
        .filter(|&dist| dist != Dist::Loadgroup || model.has_groups() || current.dist == Some(dist));
    let settings = dists.flat_map(|dist| {
        counts.into_iter().flatten().map(move |workers| Setting { workers, dist: Some(dist), shards: 1 })
    });
    let settings: Vec<_> =
        [current].into_iter().chain(settings.filter(|&other| other != current && other.workers > 1)).collect();
    let predictions = model.predict(&settings);

    let (now, mut to_beat) = (&predictions[0], &predictions[0]);
    let mut suggestions = Vec::new();
    for needs_workers in [false, true] {
        let candidates = predictions.iter().filter(|other| (other.setting.workers > current.workers) == needs_workers);
        if let Some(best) = best(candidates.filter(|other| clearly_beats(other, to_beat)), current) {
            suggestions.push(suggestion(&model, now, best));
            to_beat = best;
        }
    }
    if suggestions.is_empty() {
        return none(Some(error), format!("no other mode, and no more workers, would clearly be faster ({replay})"));
    }
    Advice { suggestions, replay_error: Some(error), basis: format!("Simulated: {replay}.") }
}

/// The least and the most that changing from `now` to `other` is likely to save.
fn saving_range(other: &Prediction, now: &Prediction) -> (f64, f64) {
    let startup = now.startup.unwrap_or(0.0) - other.startup.unwrap_or(0.0);
    (now.low - other.high + startup, now.high - other.low + startup)
}

fn clearly_beats(other: &Prediction, now: &Prediction) -> bool {
    saving_range(other, now).0 > 0.0 && now.total() - other.total() > (WORTHWHILE * now.total()).max(0.1)
}

/// Of those about as fast as the fastest: the fewest workers, then the present mode, then the one that copes best with change.
fn best<'a>(candidates: impl Iterator<Item = &'a Prediction> + Clone, current: Setting) -> Option<&'a Prediction> {
    let fastest = candidates.clone().map(Prediction::total).reduce(f64::min)?;
    let close = candidates.filter(|other| other.total() <= 1.03 * fastest);
    close.min_by_key(|Prediction { setting, .. }| {
        (setting.workers, setting.dist != current.dist, setting.dist != Some(Dist::Worksteal))
    })
}

fn suggestion(model: &Model, now: &Prediction, best: &Prediction) -> Suggestion {
    let (from, to) = (now.setting, best.setting);
    let workers = (to.workers != from.workers).then(|| format!("-n {}", to.workers));
    let dist = (to.dist != from.dist).then(|| format!("--dist {}", to.dist_name()));
    let splits = match (from.dist, to.dist) {
        (before, after) if before == after => None,
        (None, _) => Some("The tests must be safe to run in parallel."),
        (_, Some(Dist::Loadgroup)) if matches!(from.dist, Some(Dist::Load | Dist::Worksteal)) => None,
        (Some(Dist::Loadgroup), _) => Some("It splits xdist groups, which you may have kept together on purpose."),
        (Some(Dist::Loadscope), Some(Dist::Loadfile)) | (Some(Dist::Load | Dist::Worksteal), _) => None,
        _ => Some("It splits files, classes or groups that you may have kept together on purpose."),
    };
    let cores = (to.workers > from.workers && !model.knows_cpu())
        .then_some("This assumes free cores: a plain log has no CPU times.");
    let saving = now.total() - best.total();
    Suggestion {
        options: workers.into_iter().chain(dist).collect::<Vec<_>>().join(" "),
        saving,
        range: saving_range(best, now),
        share: saving / now.total(),
        caveats: splits.into_iter().chain(cores).collect(),
    }
}
