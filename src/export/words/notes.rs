//! Whatever was inferred, repaired or left out, in words.

use super::counted;
use crate::model::{Figures, Incomplete, Run, TargetSource, Timing, count};

pub const NO_SCHEDSTAT: &str = "the system gave no run-queue times, so wait includes time in which no CPU was free";

const SETTLE_THE_DOUBT: &str = " (pass --collected, or record with pytest --slotscope)";

pub fn incomplete(why: Incomplete) -> String {
    match why {
        Incomplete::NoFinish => "the log ends before the session does".into(),
        Incomplete::Interrupted => "pytest stopped early".into(),
        Incomplete::CollectionErrors => "pytest could not collect every file".into(),
        Incomplete::TestsNotRun(count) => format!("{} never started", counted(count, "collected test")),
        Incomplete::GapsInCollection(count) => format!("at least {} never started", counted(count, "collected test")),
        Incomplete::WorkerNotReplaced => {
            format!("no worker took over from one that crashed, so tests may be missing{SETTLE_THE_DOUBT}")
        }
        Incomplete::UnexplainedFailure => {
            format!("pytest failed although no test did, so a plugin may have cut it short{SETTLE_THE_DOUBT}")
        }
        Incomplete::StopsAtFailure => {
            format!("it ends with a failed test, so -x or --maxfail may have cut it short{SETTLE_THE_DOUBT}")
        }
    }
}

/// Why a run has no concurrency figures.
pub fn no_times(timing: Timing) -> &'static str {
    match timing {
        Timing::Timed => "no test took any time",
        Timing::DurationsOnly => "the log has no start and stop times, which pytest writes from 7.3 on",
        Timing::FrozenWallClock | Timing::Frozen => {
            "the clock was frozen for most tests; pytest --slotscope keeps a clock of its own"
        }
    }
}

pub fn notes(run: &Run, figures: &Figures) -> Vec<String> {
    let repairs = figures.repairs;
    let some = |count: u32, noun: &str| (count > 0).then(|| counted(count, noun));
    let unmeasured = if run.session.is_recorded() {
        count(run.attempts.iter().filter(|attempt| attempt.used().is_none()).count())
    } else {
        0
    };
    [
        figures.incomplete.map(|why| format!("Incomplete: {}. The figures cover only what ran.", incomplete(why))),
        (run.timing != Timing::Timed).then(|| format!("No concurrency figures: {}.", no_times(run.timing))),
        match figures.target.source {
            TargetSource::Inferred => {
                Some("The target is inferred from worker ids and is a lower bound: a worker that ran nothing leaves no trace.".into())
            }
            TargetSource::Peak => Some("The target is unknown, so the peak stands in for it. Pass --target to measure underfill.".into()),
            _ => None,
        },
        some(repairs.garbled_lines, "garbled line")
            .map(|lines| format!("Skipped {lines}, the first at line {}.", repairs.first_garbled_line.unwrap_or(0))),
        repairs.cut.then(|| "The log is cut short; everything whole before the cut was kept.".into()),
        some(repairs.clock, "attempt").map(|attempts| format!("Rebuilt the times of {attempts}: the clock was faked or jumped.")),
        some(repairs.inferred_ends, "attempt")
            .map(|attempts| format!("Inferred the end of {attempts} that crashed or never finished.")),
        figures.time.filter(|time| time.runqueue.is_none()).map(|_| format!("Wait is wall time less CPU: {NO_SCHEDSTAT}.")),
        some(unmeasured, "attempt")
            .map(|attempts| format!("CPU and wait are unknown for {attempts} that overlapped others or logged no tear-down.")),
    ]
    .into_iter()
    .flatten()
    .collect()
}
