//! A run in one sentence.

use super::{counted, notes, percent, span};
use crate::engine::Verdict;
use crate::model::Figures;

pub fn sentence(verdict: Verdict, figures: &Figures) -> String {
    // Each verdict that uses one of these figures is given only to a run that has it.
    let (slots, used) = (figures.target.slots, percent(figures.utilization().unwrap_or_default()));
    let of_slots = format!("{used} of {}", counted(slots, "slot"));
    match verdict {
        Verdict::Incomplete(why) => format!("The run is incomplete: {}.", notes::incomplete(why)),
        Verdict::NoTests => "No tests ran.".into(),
        Verdict::NoTimes(timing) => format!("Concurrency is unknown: {}.", notes::no_times(timing)),
        Verdict::Oversubscribed(queued) => format!(
            "The runner was oversubscribed: tests spent {} of their time queued for a CPU, so {used} utilization flatters it.",
            percent(queued)
        ),
        Verdict::TargetTooLow => {
            let peak = figures.concurrency.as_ref().map_or(0, |concurrency| concurrency.peak_active);
            format!("The target of {slots} is too low: {peak} tests ran at once.")
        }
        Verdict::UnknownTarget => {
            format!("Up to {slots} tests ran at once, {used} of that on average; the real limit is unknown.")
        }
        Verdict::Full => format!("The pool was full: tests used {of_slots}."),
        Verdict::Underfilled => format!(
            "The pool was underfilled: for {} slots sat idle while tests waited. Tests used {of_slots}.",
            span(figures.underfill().unwrap_or_default())
        ),
        Verdict::LongTail => {
            format!("The run had a long tail: slots sat idle while the last tests finished. Tests used {of_slots}.")
        }
        Verdict::Gaps => format!("Time went into many short gaps between tests. Tests used {of_slots}."),
    }
}
