//! All the figures of a run.

use super::completeness::incomplete;
use super::histogram::{TEST_DURATION, histogram};
use super::sweep::{Window, sweep};
use super::target::target;
use super::timeline::Timeline;
use super::usage;
use crate::model::{Attempt, Figures, Outcome, Phase, Run, Summary, Timing, WEEK, seconds};

/// What [`analyze`] measures.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// The run's identity and figures.
    pub summary: Summary,
    /// Active and queued tests over time. Empty for a run without usable times.
    pub timeline: Timeline,
    /// The underfill windows, in order.
    pub windows: Vec<Window>,
}

/// Measures a run, under its own [`Options`](crate::model::Options).
pub fn analyze(run: &Run) -> Analysis {
    let started = run.tests.len() as u32;
    let collected = run.options.collected.or(run.session.selected).unwrap_or(0).max(started);
    let timed = run.timing == Timing::Timed;
    let timeline = if timed { Timeline::new(run, collected) } else { Timeline::default() };
    let peak = timeline.points().map(|point| point.active).max().unwrap_or(0);
    let target = target(run, peak);
    let (concurrency, windows) = timed.then(|| sweep(&timeline, target, peak, run.options.threshold())).unzip();

    let mut outcomes = [0; Outcome::ALL.len()];
    let mut phases = [None::<i128>; 3];
    for attempt in &run.attempts {
        outcomes[attempt.outcome as usize] += 1;
        for phase in Phase::ALL.map(|phase| phase as usize) {
            if attempt.reported[phase].is_some() {
                *phases[phase].get_or_insert(0) += i128::from(attempt.phases[phase]);
            }
        }
    }
    let has_lengths = run.timing != Timing::Frozen;
    let figures = Figures {
        finished_at: seconds(run.finished_at),
        pytest_version: run.session.pytest_version.clone(),
        exit_status: run.exit_status,
        incomplete: incomplete(run, collected - started),
        collected,
        attempts: Outcome::ALL.into_iter().zip(outcomes).filter(|&(_, count)| count > 0).collect(),
        target,
        concurrency,
        phases: phases.map(|total| total.filter(|_| has_lengths).map(seconds)),
        test_durations: has_lengths.then(|| histogram(&TEST_DURATION, run.attempts.iter().map(Attempt::length))),
        startup: startup(run),
        time: usage::total(run),
        over_ceiling: usage::is_exact(run)
            .then(|| Some(usage::over_ceiling(run, run.options.ceiling()?).len() as u32))
            .flatten(),
        repairs: run.repairs,
    };
    let summary = Summary {
        run_id: run.id.clone(),
        fingerprint: run.fingerprint.clone(),
        labels: run.labels.clone(),
        fullness: run.fullness(),
        figures,
    };
    Analysis { summary, timeline, windows: windows.unwrap_or_default() }
}

fn startup(run: &Run) -> Option<f64> {
    let process_start = run.session.process_start?;
    let first_test = if run.attempts.is_empty() { run.session.collection_end? } else { run.origin() };
    first_test.checked_sub(process_start).filter(|startup| (0..WEEK).contains(startup)).map(seconds)
}
