//! A run in one sentence.

use super::notes;
use crate::model::{Figures, Run, counted, percent, span};

/// A pool counts as full from this utilization on, if underfill took little of the rest.
const FULL: f64 = 0.9;
const LITTLE_UNDERFILL: f64 = 0.05;
/// The share of test time spent queued for a CPU from which a runner counts as oversubscribed.
const OVERSUBSCRIBED: f64 = 0.25;

/// A run in one sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// One of `full`, `underfilled`, `long_tail`, `gaps`, `oversubscribed`, `incomplete`, `target_too_low`,
    /// `unknown_target`, `no_times` and `no_tests`.
    pub kind: &'static str,
    /// The sentence.
    pub text: String,
}

impl Verdict {
    /// Whether nothing needs attention.
    pub fn is_good(&self) -> bool {
        self.kind == "full"
    }
}

pub fn verdict(run: &Run, figures: &Figures) -> Verdict {
    let (kind, text) = choose(run, figures);
    Verdict { kind, text }
}

fn choose(run: &Run, figures: &Figures) -> (&'static str, String) {
    if let Some(why) = figures.incomplete {
        return ("incomplete", format!("The run is incomplete: {}.", notes::incomplete(why)));
    }
    if run.attempts.is_empty() {
        return ("no_tests", "No tests ran.".into());
    }
    let (Some(concurrency), Some(utilization)) = (&figures.concurrency, figures.utilization()) else {
        return (
            "no_times",
            format!("Concurrency is unknown: {}.", notes::untimed(run.timing).unwrap_or("no test took any time")),
        );
    };
    let (slots, used) = (figures.target.slots, percent(utilization));
    if let Some(time) = figures.time
        && let Some(queued) = time.runqueue.filter(|&queued| queued > OVERSUBSCRIBED * time.wall().max(1.0))
    {
        let share = percent(queued / time.wall());
        let text = format!(
            "The runner was oversubscribed: tests spent {share} of their time queued for a CPU, so {used} utilization flatters it."
        );
        return ("oversubscribed", text);
    }
    if concurrency.peak_active > slots {
        return (
            "target_too_low",
            format!("The target of {slots} is too low: {} tests ran at once.", concurrency.peak_active),
        );
    }
    let Some(idle) = &concurrency.split else {
        return (
            "unknown_target",
            format!("Up to {slots} tests ran at once, {used} of that on average; the real limit is unknown."),
        );
    };
    let of_slots = format!("{used} of {}", counted(slots, "slot"));
    if utilization >= FULL && idle.underfill < LITTLE_UNDERFILL * (concurrency.area + concurrency.idle) {
        ("full", format!("The pool was full: tests used {of_slots}."))
    } else if idle.underfill >= idle.drain.max(idle.gaps) {
        (
            "underfilled",
            format!(
                "The pool was underfilled: for {} slots sat idle while tests waited. Tests used {of_slots}.",
                span(idle.windows.sum)
            ),
        )
    } else if idle.drain >= idle.gaps {
        (
            "long_tail",
            format!("The run had a long tail: slots sat idle while the last tests finished. Tests used {of_slots}."),
        )
    } else {
        ("gaps", format!("Time went into many short gaps between tests. Tests used {of_slots}."))
    }
}
