//! Whether a run covers its whole suite. A log that leaves room for doubt counts as incomplete.

use typed_index_collections::{TiVec, ti_vec};

use crate::model::{Attempt, Incomplete, Nanos, Outcome, Run, SECOND, Timestamp, WorkerIndex, count};

/// No worker starts, collects the suite and begins a test as quickly as this.
const LEAST_RESTART: Nanos = SECOND / 10;

/// `not_started` is how many tests are known to have been collected, and never started.
pub fn incomplete(run: &Run, not_started: u32) -> Option<Incomplete> {
    let not_started = not_started.max(run.session.due.map_or(0, |due| due.saturating_sub(last_tries(run))));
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
    one_of_each_worker(run, run.attempts.iter().rev()).any(|last| last.outcome == Outcome::Unfinished)
}

/// The first of `attempts` on each worker.
fn one_of_each_worker<'a>(run: &Run, attempts: impl Iterator<Item = &'a Attempt>) -> impl Iterator<Item = &'a Attempt> {
    let mut is_seen: TiVec<WorkerIndex, bool> = ti_vec![false; run.workers.len()];
    attempts.filter(move |attempt| !std::mem::replace(&mut is_seen[attempt.worker], true))
}

/// xdist numbers the collected tests. This is the fewest numbers, below the highest, that no attempt can account for.
fn unfilled_places(run: &Run) -> u32 {
    let places = run.tests.iter().map(|test| run.tests.place(test)).max().map_or(0, |last| last.saturating_add(1));
    let tests = count(run.tests.len());
    // One id may stand for several collected tests, as it does under `--keep-duplicates`.
    if places > tests { places.saturating_sub(tests.max(last_tries(run))) } else { 0 }
}

/// Whether some crash has no worker of its own that began afterwards. xdist may then have given up on the rest.
fn has_unreplaced_crash(run: &Run) -> bool {
    if !run.has_crashed_worker() {
        return false;
    }
    let start = |attempt: &Attempt| attempt.start.map_or(0, Timestamp::nanos);
    let mut first_starts: Vec<_> = one_of_each_worker(run, run.attempts.iter()).map(start).collect();
    let lasts = one_of_each_worker(run, run.attempts.iter().rev());
    let mut crashes: Vec<_> = lasts.filter(|last| run.workers[last.worker].crashed).map(start).collect();
    first_starts.sort_unstable();
    crashes.sort_unstable();
    // The latest crash is paired with the latest worker, and so on back.
    crashes.iter().rev().zip(first_starts.iter().rev()).any(|(crash, start)| *start < crash + LEAST_RESTART)
}

/// Without xdist, `-x` and `--maxfail` leave no trace but this.
fn stops_at_a_failure(run: &Run) -> bool {
    let last = run.attempts.last().map(|attempt| attempt.outcome);
    run.is_serial() && run.exit_status == Some(1) && matches!(last, Some(Outcome::Failed | Outcome::Crashed))
}

/// A plugin has failed the session, and may have stopped it too, as pytest-timeout's `--session-timeout` does.
fn fails_without_a_failure(run: &Run) -> bool {
    run.exit_status == Some(1) && !run.attempts.iter().any(|attempt| attempt.outcome >= Outcome::Failed)
}

fn last_tries(run: &Run) -> u32 {
    count(run.attempts.iter().filter(|attempt| attempt.is_last_try()).count())
}
