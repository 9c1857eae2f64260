//! What becomes of a run that arrives: it is new, it improves on the stored copy, or it changes nothing.

use std::time::UNIX_EPOCH;

use super::state::State;
use crate::engine::analyze;
use crate::ingest::{Reader, compact, next_id};
use crate::model::{Figures, Fingerprint, Labels, Run, Summary};
use crate::store::{Error, Store};

/// What the sender has stated outright. Only this changes a stored run: whatever else a copy carries may come from the
/// variables of a later job, or be what was corrected before.
#[derive(Default)]
pub struct Corrections {
    pub labels: Labels,
    /// Whether analysis options were given too.
    pub has_options: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The run is new, or this copy holds more of it.
    Stored,
    /// The stored run has other labels or figures now.
    Corrected,
    Nothing,
}

pub struct Kept {
    /// The run's id and labels in the store.
    pub run_id: String,
    pub labels: Labels,
    pub change: Change,
}

pub fn keep(state: &State, run: &Run, corrections: &Corrections) -> Result<Kept, Error> {
    // Measuring and packing take long, and most copies need neither. So they are done between two looks at the store.
    let mut packed: Option<(Summary, Vec<u8>)> = None;
    loop {
        if let Some(kept) = state.with_store(|store| try_to_keep(store, run, corrections, packed.take()))? {
            return Ok(kept);
        }
        packed = Some((analyze(run).summary, compact(run)?));
    }
}

/// `None` asks for another call, with the run packed.
fn try_to_keep(
    store: &mut Store,
    run: &Run,
    corrections: &Corrections,
    packed: Option<(Summary, Vec<u8>)>,
) -> Result<Option<Kept>, Error> {
    store.check_in_place()?;
    let (run_id, stored) = find(store, run)?;
    // The recorder corrects a status of 0 if pytest fails after its session, and a follower may have read the log by then.
    let fails_after_all = |stored: &Summary| stored.figures.exit_status == Some(0) && run.exit_status != Some(0);
    let is_damaged = store.is_known_to_be_damaged(&run_id)?;
    let is_fuller = stored.as_ref().is_none_or(|stored| {
        run.fullness() > stored.fullness || run.fullness() == stored.fullness && (is_damaged || fails_after_all(stored))
    });
    let may_remeasure =
        corrections.has_options && stored.as_ref().is_some_and(|stored| run.fullness() == stored.fullness);
    if packed.is_none() && (is_fuller || may_remeasure) {
        return Ok(None);
    }
    // Labels that would together be too many are left as the ones before them have it.
    let filled = |labels: Labels, more: &Labels| labels.clone().or(more).unwrap_or(labels);
    let labels = stored.iter().map(|stored| &stored.labels).chain(is_fuller.then_some(&run.labels));
    let labels = labels.fold(corrections.labels.clone(), filled);

    let is_remeasured = |summary: &Summary| {
        may_remeasure && stored.as_ref().is_some_and(|stored| differ(&summary.figures, &stored.figures))
    };
    let change = match (packed.filter(|(summary, _)| is_fuller || is_remeasured(summary)), stored) {
        (Some((summary, log)), _) => {
            store.put(&Summary { run_id: run_id.clone(), labels: labels.clone(), ..summary }, &log)?;
            if is_fuller { Change::Stored } else { Change::Corrected }
        }
        (None, Some(stored)) if stored.labels != labels => {
            store.relabel(&Summary { labels: labels.clone(), ..stored })?;
            Change::Corrected
        }
        _ => Change::Nothing,
    };
    Ok(Some(Kept { run_id, labels, change }))
}

/// A run without times finishes when its log arrives, which is no difference.
fn differ(ours: &Figures, stored: &Figures) -> bool {
    Figures { finished_at: stored.finished_at, ..ours.clone() } != *stored
}

/// The run's id in the store, and the copy that is there. If another run has its log's id, it gets one of its own.
fn find(store: &mut Store, run: &Run) -> Result<(String, Option<Summary>), Error> {
    let mut run_id = run.id.clone();
    while let Some(holder) = store.summary(&run_id)? {
        let theirs = if run.fingerprint.is_some() { fingerprint(store, &holder) } else { None };
        match next_id(&run_id, run.fingerprint.as_ref(), theirs.as_ref()) {
            Some(next) => run_id = next,
            None => return Ok((run_id, Some(holder))),
        }
    }
    Ok((run_id, None))
}

/// Store format 1 kept no fingerprints, but a run's log gives one.
fn fingerprint(store: &Store, stored: &Summary) -> Option<Fingerprint> {
    stored.fingerprint.clone().or_else(|| {
        let log = store.log(&stored.run_id).ok()??;
        Reader::default().read(&log[..], UNIX_EPOCH).ok()?.pop()?.fingerprint
    })
}
