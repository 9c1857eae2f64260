//! Ids and indices, each of a type of its own so that none can be taken for another.

use std::fmt;
use std::str::FromStr;

/// A count as the figures keep it. The reader's limits keep every real one far below the greatest.
pub(crate) fn count(items: usize) -> u32 {
    u32::try_from(items).unwrap_or(u32::MAX)
}

macro_rules! index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl From<usize> for $name {
            #[inline]
            fn from(index: usize) -> Self {
                Self(count(index))
            }
        }

        impl From<$name> for usize {
            #[inline]
            fn from(index: $name) -> Self {
                index.0 as Self
            }
        }
    };
}

index! {
    /// One of a run's distinct tests, counted in order of first appearance.
    TestIndex
}
index! {
    /// One of a run's workers.
    WorkerIndex
}
index! {
    /// One of a run's attempts.
    AttemptIndex
}

/// Identifies a run, however its log was stored or sent. It is written as 16 hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub u64);

/// The text is not a [`RunId`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a run's id is 16 hexadecimal digits")]
pub struct BadRunId;

impl FromStr for RunId {
    type Err = BadRunId;

    fn from_str(text: &str) -> Result<Self, BadRunId> {
        let is_well_formed = text.len() == 16 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        u64::from_str_radix(text, 16).ok().filter(|_| is_well_formed).map(Self).ok_or(BadRunId)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "RunId({self})")
    }
}
