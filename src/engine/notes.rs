//! Whatever was inferred, repaired or left out, in words.

use crate::model::{Figures, Incomplete, Run, TargetSource, Timing, counted};

pub const NO_SCHEDSTAT: &str = "the system gave no run-queue times, so wait includes time spent queued for a CPU";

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

pub fn untimed(timing: Timing) -> Option<&'static str> {
    match timing {
        Timing::Timed => None,
        Timing::DurationsOnly => Some("the log has no start and stop times, which pytest writes from 7.3 on"),
        Timing::FrozenWallClock | Timing::Frozen => {
            Some("the clock was frozen for most tests; pytest --slotscope keeps a clock of its own")
        }
    }
}

pub fn notes(run: &Run, figures: &Figures) -> Vec<String> {
    let repairs = figures.repairs;
    let some = |count: u32, noun: &str| (count > 0).then(|| counted(count, noun));
    let unmeasured = (run.attempts.len() - run.usage.iter().flatten().count()) as u32;
    [
        figures.incomplete.map(|why| format!("Incomplete: {}. The figures cover only what ran.", incomplete(why))),
        untimed(run.timing).map(|why| format!("No concurrency figures: {why}.")),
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
            .filter(|_| run.session.is_recorded())
            .map(|attempts| format!("CPU and wait are unknown for {attempts} that overlapped others or logged no tear-down.")),
    ]
    .into_iter()
    .flatten()
    .collect()
}
