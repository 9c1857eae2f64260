//! Gives a run an id that every copy of its log shares.

use sha2::{Digest, Sha256};

use super::event::{Report, Times};
use crate::model::{Labels, Nanos};

/// The id of a run that has this report, unless its clock stood still, so that another run could have the same one.
pub fn from_report(report: &Report) -> Option<String> {
    let moved = |times: &Times| times.start != times.stop || times.duration.is_some_and(|duration| duration != 0);
    // With pytest's own times, a recording and a reportlog of one run get one id.
    let of_pytest = report.recorded.as_ref().and_then(|recorded| recorded.first.as_ref());
    let of_pytest = of_pytest.map(|times| Times::parse(times.each_ref().map(String::as_bytes)));
    let times = of_pytest.into_iter().chain([report.times]).find(moved)?;
    let [start, duration] = [times.start, times.duration].map(|time| time.unwrap_or(0).to_le_bytes());
    let renamed = report.recorded.as_ref().and_then(|recorded| recorded.first_nodeid.as_deref());
    let nodeid = renamed.map_or(&*report.nodeid, str::as_bytes);
    Some(digest([nodeid, report.worker.as_deref().unwrap_or_default(), &start, &duration]))
}

/// The id of a run whose log has nothing unique in it: the `ordinal`th in a file written at `time`.
pub fn from_circumstances(labels: &Labels, time: Nanos, ordinal: usize) -> String {
    let (time, ordinal) = (time.to_le_bytes(), (ordinal as u64).to_le_bytes());
    digest(labels.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]).chain([&time[..], &ordinal]))
}

pub fn is_valid(id: &str) -> bool {
    id.len() == 16 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
