//! Tests that the recorder saw start, and that have reported nothing since.

use foldhash::HashMap;

use super::{Error, Limit};
use crate::model::Nanos;

#[derive(Default)]
pub struct Announced {
    starts: HashMap<Vec<u8>, Nanos>,
    /// The memory of ids that have been taken, to be used again.
    spare: Vec<Vec<u8>>,
    /// The length of those ids together.
    pub bytes: usize,
}

impl Announced {
    pub fn add(&mut self, nodeid: &[u8], at: Nanos) -> Result<(), Error> {
        let mut copy = self.spare.pop().unwrap_or_default();
        nodeid.clone_into(&mut copy);
        if self.starts.insert(copy, at).is_none() {
            self.bytes += nodeid.len();
        }
        Limit::TEST_ID.check(nodeid.len())?;
        Limit::TEST_IDS.check(self.bytes)?;
        Limit::ANNOUNCED.check(self.starts.len())
    }

    /// Takes the start that goes with an attempt's first report.
    ///
    /// The recorder announces every test. So a test that is new, and yet was not announced, has had its report renamed
    /// by a plugin, and goes with the start that is nearest in time.
    #[inline]
    pub fn take(&mut self, nodeid: &[u8], start: Option<Nanos>, is_new_test: bool) -> Option<Nanos> {
        if self.starts.is_empty() {
            return None;
        }
        let (nodeid, at) =
            self.starts.remove_entry(nodeid).or_else(|| self.take_nearest(start.filter(|_| is_new_test)?))?;
        self.bytes -= nodeid.len();
        self.spare.push(nodeid);
        Some(at)
    }

    #[cold]
    fn take_nearest(&mut self, start: Nanos) -> Option<(Vec<u8>, Nanos)> {
        // Each worker has one test at most in here. Searching more, for every report, would take quadratic time.
        Limit::WORKERS.check(self.starts.capacity() / 2).ok()?;
        let (nearest, _) = self.starts.iter().min_by_key(|&(nodeid, at)| (at.abs_diff(start), nodeid))?;
        self.starts.remove_entry(&nearest.clone())
    }

    pub fn nodeids(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.starts.keys().map(Vec::as_slice)
    }

    /// Each start and its test, the earliest first.
    pub fn in_order(self) -> Vec<(Nanos, Vec<u8>)> {
        let mut all: Vec<_> = self.starts.into_iter().map(|(nodeid, at)| (at, nodeid)).collect();
        all.sort_unstable();
        all
    }
}
