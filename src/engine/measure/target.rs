//! How many slots a run had.

use crate::model::{Run, Target, TargetSource, Worker, count};

/// The first rule that applies gives the target. `peak` is 0 for a run without times.
pub fn target(run: &Run, peak: u32) -> Target {
    let session = &run.session;
    let recorded = session.workers.or(session.asyncio_limit);
    let (slots, source) = match (run.options.target, recorded, from_worker_ids(run)) {
        (Some(given), ..) => (given.get(), TargetSource::Option),
        (_, Some(recorded), _) => (recorded, TargetSource::Recorded),
        (.., Some(inferred)) => (inferred.max(peak), TargetSource::Inferred),
        // Tests that overlap in one process were run by a plugin whose limit the recorder does not know.
        _ if peak > 1 => (peak, TargetSource::Peak),
        _ if session.is_recorded() => (1, TargetSource::Recorded),
        _ => (1, TargetSource::Serial),
    };
    Target { slots: slots.max(1), source }
}

/// The workers that were alive at once: those seen or implied by their numbers, less the ones that were replaced.
fn from_worker_ids(run: &Run) -> Option<u32> {
    let seen = count(run.workers.iter().filter(|worker| worker.id.is_some()).count());
    let implied = run.workers.iter().filter_map(Worker::number).max().map_or(0, |highest| highest + 1);
    let crashed = count(run.workers.iter().filter(|worker| worker.crashed).count());
    (seen > 0).then(|| seen.max(implied).saturating_sub(crashed))
}
