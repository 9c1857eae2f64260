//! Time as integer nanoseconds, so that ties and sums are exact.

use std::num::NonZeroI64;
use std::time::{SystemTime, UNIX_EPOCH};

/// A length of time, or an instant counted from the Unix epoch.
pub type Nanos = i64;

pub(crate) const SECOND: Nanos = 1_000_000_000;
pub(crate) const DAY: Nanos = 24 * 3600 * SECOND;
/// No real phase lasts longer, and no real time lies further from its run's first start.
pub(crate) const WEEK: Nanos = 7 * DAY;
/// Instants from a log are held within this of the epoch, so that no difference of two overflows.
pub(crate) const HORIZON: Nanos = 4_500_000_000 * SECOND;

/// A known instant. pytest writes 0 for an unknown one, so this cannot hold the epoch itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(NonZeroI64);

impl Timestamp {
    /// The instant this long after the Unix epoch.
    pub fn new(since_epoch: Nanos) -> Option<Self> {
        NonZeroI64::new(since_epoch).map(Self)
    }

    /// How long after the Unix epoch it is.
    pub fn nanos(self) -> Nanos {
        self.0.get()
    }
}

/// Converts nanoseconds to seconds.
pub fn seconds(nanos: impl Into<i128>) -> f64 {
    nanos.into() as f64 / 1e9
}

/// Converts seconds to nanoseconds, saturating.
pub fn nanos(seconds: f64) -> Nanos {
    (seconds * 1e9).round() as Nanos
}

pub(crate) fn since_epoch(time: SystemTime) -> Nanos {
    time.duration_since(UNIX_EPOCH).map_or(0, |age| Nanos::try_from(age.as_nanos()).unwrap_or(Nanos::MAX))
}

/// The wall clock, in seconds since the Unix epoch.
pub(crate) fn now() -> f64 {
    seconds(since_epoch(SystemTime::now()))
}
