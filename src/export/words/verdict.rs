//! A run in one sentence.

use super::{advice, counted, findings, notes, percent, span};
use crate::engine::{Diagnosis, Part, Problem, Verdict};
use crate::model::{Figures, Run};

pub fn sentence(run: &Run, figures: &Figures, diagnosis: &Diagnosis) -> String {
    // Each verdict that uses one of these figures is given only to a run that has it.
    let (slots, used) = (figures.target.slots, percent(figures.utilization().unwrap_or_default()));
    let of_slots = format!("{used} of {}", counted(slots, "slot"));
    let (first, account) = (diagnosis.findings.first(), diagnosis.account.clone().unwrap_or_default());
    let share = |slot_seconds: f64| percent(slot_seconds / account.paid);
    let took = share(first.map_or(0.0, |first| first.lost));
    let cure = first.and_then(|first| first.cure.as_ref());
    let culprits = || {
        let problem = &first.filter(|first| first.problem.is_fatal())?.problem;
        Some(findings::what_happened(run, diagnosis, problem))
    };
    let what = match diagnosis.verdict {
        Verdict::Incomplete(why) => {
            let culprits = culprits().map_or(String::new(), |culprits| format!(" {culprits}"));
            return format!("The run is incomplete: {}.{culprits}", notes::incomplete(why));
        }
        Verdict::NoTests => return "No tests ran.".into(),
        Verdict::Crashed => return culprits().unwrap_or_else(|| "A worker crashed.".into()),
        Verdict::NoTimes(timing) => return format!("Concurrency is unknown: {}.", notes::no_times(timing)),
        Verdict::TargetTooLow => {
            let peak = figures.concurrency.as_ref().map_or(0, |concurrency| concurrency.peak_active);
            return format!("The target of {slots} is too low: {peak} tests ran at once.");
        }
        Verdict::UnknownTarget => {
            format!("Up to {slots} tests ran at once, {used} of that on average; the real limit is unknown.")
        }
        Verdict::Full | Verdict::Setting if slots == 1 && cure.is_some() => "The tests ran one at a time.".into(),
        Verdict::Full => format!("The pool was full: tests used {of_slots}."),
        Verdict::Brief => format!("The run was too short to gain from any change. Tests used {of_slots}."),
        Verdict::Oversubscribed => format!(
            "The runner was oversubscribed: for {} of their time, tests were ready to run but had no CPU.",
            percent(figures.time.map_or(0.0, |time| time.runqueue.unwrap_or(0.0) / time.wall()))
        ),
        Verdict::Underfilled => format!(
            "The pool was underfilled: for {} slots sat idle while tests were still to run. Tests used {of_slots}.",
            span(figures.underfill().unwrap_or_default())
        ),
        Verdict::LongTail => {
            format!("The run had a long tail: slots sat idle while the last tests finished. Tests used {of_slots}.")
        }
        Verdict::Gaps => format!("The time between one test and the next took {took} of the run."),
        Verdict::Controller => {
            format!("xdist's controller was the bottleneck: workers spent {took} of the run between tests.")
        }
        Verdict::Startup => format!("Start-up took {took} of the run, before any test began."),
        Verdict::WrapUp => format!("Wrap-up took {took} of the run, after the last test had ended."),
        Verdict::Waiting => format!("Tests slept or were blocked for {took} of the run."),
        Verdict::Fixtures => match account.get(Part::Fixtures) {
            0.0 => format!("Setting shared fixtures up again took about {took} of the run."),
            all => format!("Shared fixtures took {} of the run.", share(all)),
        },
        Verdict::Reruns => format!("Attempts that had to be run again took {took} of the run."),
        Verdict::Setting => match first.map(|first| &first.problem) {
            Some(Problem::TooFewWorkers) => "The run had too few workers.".into(),
            Some(Problem::TooManyWorkers) => "The run had too many workers.".into(),
            _ => format!("The tests could be dealt to the workers better. They used {of_slots}."),
        },
    };
    let cure = cure.map(|cure| format!(" Using {} would save about {}.", advice::options(cure), span(cure.saving)));
    what + &cure.unwrap_or_default()
}
