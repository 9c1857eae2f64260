//! Gives a run an id that every copy of its log shares.

use sha2::{Digest, Sha256};

use super::event::{TestReport, Times};
use super::recorded::Recorded;
use crate::model::{Fingerprint, Labels, Nanos, Phase, Run, RunId, Summary, Timing};

/// The id of a run that has this report, unless its clock stood still, so that another run could have the same one.
pub fn from_report(report: &TestReport, recorded: Option<&Recorded>) -> Option<RunId> {
    let moved = |times: &Times| times.start != times.stop || times.duration.is_some_and(|duration| duration != 0);
    // With pytest's own times, a recording and a reportlog of one run get one id.
    let rare = recorded.and_then(|recorded| recorded.rare.as_deref());
    let of_pytest = rare.and_then(|rare| rare.first.as_ref());
    let of_pytest = of_pytest.map(|times| Times::parse(times.each_ref().map(String::as_bytes)));
    let times = of_pytest.into_iter().chain([report.times]).find(moved)?;
    let [start, duration] = [times.start, times.duration].map(|time| time.unwrap_or(0).to_le_bytes());
    let renamed = rare.and_then(|rare| rare.first_nodeid.as_deref());
    let nodeid = renamed.map_or(&*report.nodeid, str::as_bytes);
    Some(digest([nodeid, report.worker.as_deref().unwrap_or_default(), &start, &duration]))
}

/// The id of a run whose log has nothing unique in it: the `ordinal`th in a file written at `time`.
pub fn from_circumstances(labels: &Labels, time: Nanos, ordinal: usize) -> RunId {
    let (time, ordinal) = (time.to_le_bytes(), (ordinal as u64).to_le_bytes());
    digest(labels.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]).chain([&time[..], &ordinal]))
}

/// What else every copy of the run shares, if its id may not be unique.
pub fn fingerprint(run: &Run) -> Option<Fingerprint> {
    if let Some(session_start) = run.session.session_start {
        return Some(Fingerprint::Recorded(session_start));
    }
    // A copy with garbled lines differs from a clean one, and is no other run for that.
    if run.timing == Timing::Timed || run.repairs.garbled_lines > 0 {
        return None;
    }
    let (mut hash, mut beginnings, mut all_are_whole) = (Sha256::new(), Vec::new(), true);
    for (attempt, count) in run.attempts.iter().zip(1usize..) {
        hash.update(run.test_id(attempt));
        hash.update(attempt.phases.into_array().map(Nanos::to_le_bytes).as_flattened());
        all_are_whole &= attempt.reported[Phase::Teardown].is_some();
        if all_are_whole && count.is_power_of_two() {
            beginnings.push(first_bytes(hash.clone()));
        }
    }
    Some(Fingerprint::Untimed { timing: run.timing, beginnings, whole: run.exit_status.map(|_| first_bytes(hash)) })
}

/// The id to try next for a run whose id is held by one with the fingerprint `holder`; `None` if it is that run.
pub fn next_id(id: RunId, ours: Option<&Fingerprint>, holder: Option<&Fingerprint>) -> Option<RunId> {
    Some(digest([id.to_string().as_bytes(), &ours?.difference_from(holder?)?.to_le_bytes()]))
}

/// Gives the runs of one command distinct ids. The first to come keeps the one that its log gives.
#[derive(Default)]
pub struct DistinctIds(foldhash::HashMap<RunId, Option<Fingerprint>>);

impl DistinctIds {
    pub fn settle_all<'a>(runs: impl IntoIterator<Item = &'a mut Summary>) {
        let mut ids = Self::default();
        runs.into_iter().for_each(|run| ids.settle(&mut run.run_id, run.fingerprint.as_ref()));
    }

    fn settle(&mut self, id: &mut RunId, fingerprint: Option<&Fingerprint>) {
        loop {
            let holder = self.0.entry(*id).or_insert_with(|| fingerprint.cloned());
            match next_id(*id, fingerprint, holder.as_ref()) {
                Some(next) => *id = next,
                None => return,
            }
        }
    }
}

fn first_bytes(hash: Sha256) -> u64 {
    u64::from_be_bytes(*hash.finalize().first_chunk().expect("a digest has 32 bytes"))
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> RunId {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    RunId(first_bytes(hash))
}
