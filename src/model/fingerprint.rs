//! Tells apart two runs that share an id.
//!
//! An id comes from a run's first report. Where that has no real timestamp, all that varies is one short duration, and
//! two runs of a suite will sooner or later have the same one.

use super::{Nanos, Timing};

/// What copies of one run agree on besides its id. A plain log with real timestamps needs none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fingerprint {
    /// When the session began, by the recorder's own clock.
    Recorded(Nanos),
    /// Hashes of the attempts' ids and lengths.
    Untimed {
        /// Lengths can be compared only between logs whose times were read alike.
        timing: Timing,
        /// Of the first 1, 2, 4, 8... attempts, as far as the log has them whole. A cut copy shares those that it has.
        beginnings: Vec<u64>,
        /// Of all attempts, if the session finished.
        whole: Option<u64>,
    },
}

impl Fingerprint {
    /// If the two cannot be copies of one run: the first value of this one that shows it.
    pub fn difference_from(&self, other: &Self) -> Option<u64> {
        match (self, other) {
            (Self::Recorded(ours), Self::Recorded(theirs)) => (ours != theirs).then_some(ours.cast_unsigned()),
            (
                Self::Untimed { timing, beginnings, whole },
                Self::Untimed { timing: their_timing, beginnings: their_beginnings, whole: their_whole },
            ) if timing == their_timing => {
                let mut pairs = beginnings.iter().zip(their_beginnings).chain(whole.iter().zip(their_whole));
                pairs.find(|(ours, theirs)| ours != theirs).map(|(&ours, _)| ours)
            }
            _ => None,
        }
    }
}
