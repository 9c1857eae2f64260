//! What to change, or why there is no advice.

use std::fmt;

use super::{notes, percent, span};
use crate::engine::simulate::{Advice, Caveat, Suggestion, Unfit};
use crate::model::Dist;

/// The pytest options that make the change.
pub fn options(&Suggestion { from, to, .. }: &Suggestion) -> String {
    if to.dist.is_none() {
        return "-n 0".into();
    }
    let workers = (to.workers != from.workers).then(|| format!("-n {}", to.workers));
    // A plain log in which one worker ran everything fits any mode, so the one that it had is not known.
    let dist = (to.dist != from.dist || from.workers == 1).then(|| match to.dist {
        Some(Dist::Plan) => "--slotscope-balance".into(),
        _ => format!("--dist {}", to.dist_name()),
    });
    Vec::from_iter(workers.into_iter().chain(dist)).join(" ")
}

/// What follows the options in a sentence.
pub fn effect(suggestion: &Suggestion) -> String {
    let [saving, low, high] = [suggestion.saving, suggestion.low_saving, suggestion.high_saving].map(span);
    let caveats: String = suggestion.caveats.iter().flat_map(|&each| [" ", caveat(each)]).collect();
    format!("would save about {saving} ({}; likely {low} to {high}).{caveats}", percent(suggestion.share))
}

pub fn caveat(caveat: Caveat) -> &'static str {
    match caveat {
        Caveat::FirstInParallel => "The tests must be safe to run in parallel.",
        Caveat::SplitsGroups => "It splits xdist groups, which you may have kept together on purpose.",
        Caveat::SplitsUnits => "It splits files, classes or groups that you may have kept together on purpose.",
        Caveat::AssumesFreeCores => "A plain log has no CPU times: this assumes a free core for each worker.",
        Caveat::NeedsRecording => "It learns from the last recording; for shards and CI, see slotscope plan.",
    }
}

/// What the advice rests on, or why there is none.
pub fn basis(advice: &Advice) -> String {
    let replay = |error: &f64| format!("simulating the run as it was misses its duration by {:.1}%", 100.0 * error);
    let why_none = match advice {
        Advice::Simulated { replay_error, suggestions, .. } if suggestions.is_empty() => {
            format!("no other mode or number of workers would clearly be faster ({})", replay(replay_error))
        }
        Advice::Simulated { replay_error, .. } => return format!("As a check, {}.", replay(replay_error)),
        Advice::PoorReplay(error) => replay(error),
        Advice::Incomplete => "the run is incomplete".into(),
        Advice::Crashed => "a worker crashed, so fix that first".into(),
        Advice::TooManyTests => "too many tests for a quick simulation; run slotscope simulate on this log".into(),
        Advice::Unfit(unfit) => unfit.to_string(),
    };
    format!("No advice: {why_none}.")
}

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match *self {
            Self::NoTimes(timing) => notes::no_times(timing),
            Self::Concurrent => "tests overlapped within one process, which xdist's schedulers do not model",
            Self::Each => "every worker ran every test (--dist each), so there is nothing to schedule",
        })
    }
}

impl std::error::Error for Unfit {}
