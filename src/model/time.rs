//! Time as integer nanoseconds, so that ties and sums are exact.

use std::time::{SystemTime, UNIX_EPOCH};

/// A length of time, or an instant counted from the Unix epoch.
pub type Nanos = i64;

pub(crate) const SECOND: Nanos = 1_000_000_000;
pub(crate) const DAY: Nanos = 24 * 3600 * SECOND;
/// No real phase lasts longer, and no real time lies further from its run's first start.
pub(crate) const WEEK: Nanos = 7 * DAY;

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
