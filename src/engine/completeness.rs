//! Whether a run covers its whole suite. A log that leaves room for doubt counts as incomplete.

use crate::model::{Incomplete, Nanos, Outcome, Run, SECOND};

/// No worker starts, collects the suite and begins a test as quickly as this.
const LEAST_RESTART: Nanos = SECOND / 10;

/// `not_started` is how many tests are known to have been collected, and never started.
pub fn incomplete(run: &Run, not_started: u32) -> Option<Incomplete> {
    let not_started = not_started.max(run.session.due.map_or(0, |due| due.saturating_sub(last_tries(run) as u32)));
    match run.exit_status {
        None => Some(Incomplete::NoFinish),
        _ if run.repairs.collection_errors > 0 => Some(Incomplete::CollectionErrors),
        _ if not_started > 0 => Some(Incomplete::TestsNotRun(not_started)),
        Some(2..=4) => Some(Incomplete::Interrupted),
        _ if run.repairs.inferred_ends > 0 && stopped_in_a_test(run) => Some(Incomplete::Interrupted),
        _ if run.options.collected.or(run.session.selected).is_some() => None,
        // A plain log does not say how many tests were due, so it is searched for signs that some never ran.
        _ => match unfilled_places(run) {
            0 if has_unreplaced_crash(run) => Some(Incomplete::WorkerNotReplaced),
            0 if stops_at_a_failure(run) => Some(Incomplete::StopsAtFailure),
            0 => fails_without_a_failure(run).then_some(Incomplete::UnexplainedFailure),
            count => Some(Incomplete::GapsInCollection(count)),
        },
    }
}

/// `pytest.exit` can stop a session with any status, but leaves its test unfinished. One that failed and logged no
/// tear-down, as under pytest-isolate, is over.
fn stopped_in_a_test(run: &Run) -> bool {
    let mut last_is_unfinished = vec![false; run.workers.len()];
    run.attempts
        .iter()
        .for_each(|attempt| last_is_unfinished[attempt.worker as usize] = attempt.outcome == Outcome::Unfinished);
    last_is_unfinished.contains(&true)
}

/// xdist numbers the collected tests. This is the fewest numbers, below the highest, that no attempt can account for.
fn unfilled_places(run: &Run) -> u32 {
    let places = run.tests.places.iter().max().map_or(0, |&last| last as usize + 1);
    // One id may stand for several collected tests, as it does under `--keep-duplicates`.
    if places > run.tests.len() { places.saturating_sub(run.tests.len().max(last_tries(run))) as u32 } else { 0 }
}

/// Whether some crash has no worker of its own that began afterwards. xdist may then have given up on the rest.
fn has_unreplaced_crash(run: &Run) -> bool {
    if !run.workers.iter().any(|worker| worker.crashed) {
        return false;
    }
    let (mut first_starts, mut crashes) = (Vec::new(), Vec::new());
    for (lane, worker) in run.lanes().iter().zip(&run.workers) {
        let start = |index: &usize| run.attempts[*index].start;
        first_starts.extend(lane.first().map(start));
        crashes.extend(lane.last().map(start).filter(|_| worker.crashed));
    }
    first_starts.sort_unstable();
    crashes.sort_unstable();
    // The latest crash is paired with the latest worker, and so on back.
    crashes.iter().rev().zip(first_starts.iter().rev()).any(|(crash, start)| *start < crash + LEAST_RESTART)
}

/// Without xdist, `-x` and `--maxfail` leave no trace but this.
fn stops_at_a_failure(run: &Run) -> bool {
    let is_serial = run.workers.iter().all(|worker| worker.id.is_none());
    let last = run.attempts.last().map(|attempt| attempt.outcome);
    is_serial && run.exit_status == Some(1) && matches!(last, Some(Outcome::Failed | Outcome::Crashed))
}

/// A plugin has failed the session, and may have stopped it too, as pytest-timeout's `--session-timeout` does.
fn fails_without_a_failure(run: &Run) -> bool {
    run.exit_status == Some(1) && !run.attempts.iter().any(|attempt| attempt.outcome >= Outcome::Failed)
}

fn last_tries(run: &Run) -> usize {
    run.attempts.iter().filter(|attempt| attempt.outcome != Outcome::Rerun).count()
}
