//! The one thing to know of a run.

use strum::IntoStaticStr;

use crate::model::{Figures, Incomplete, Run, Timing};

/// A pool counts as full from this utilization on, if underfill took little of the rest.
const FULL: f64 = 0.9;
const LITTLE_UNDERFILL: f64 = 0.05;
/// The share of test time spent queued for a CPU from which a runner counts as oversubscribed.
const OVERSUBSCRIBED: f64 = 0.25;

/// The first of these that applies. The run's figures have the numbers behind it.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// The figures cover only part of the suite.
    Incomplete(Incomplete),
    /// No test ran.
    NoTests,
    /// There is no timeline. With usable times, that is because no test took any.
    NoTimes(Timing),
    /// Tests spent this share of their time queued for a CPU.
    Oversubscribed(f64),
    /// More tests ran at once than the target allows.
    TargetTooLow,
    /// The number of slots is unknown.
    UnknownTarget,
    /// Little slot time was idle.
    Full,
    /// Most idle time was underfill.
    Underfilled,
    /// Most was drain.
    LongTail,
    /// Most was in short gaps.
    Gaps,
}

impl Verdict {
    pub(super) fn of(run: &Run, figures: &Figures) -> Self {
        if let Some(why) = figures.incomplete {
            return Self::Incomplete(why);
        }
        if run.attempts.is_empty() {
            return Self::NoTests;
        }
        let (Some(concurrency), Some(utilization)) = (&figures.concurrency, figures.utilization()) else {
            return Self::NoTimes(run.timing);
        };
        // In a run of under a second, a few milliseconds in the queue say nothing of the runner.
        if let Some(time) = figures.time
            && let Some(queued) = time.runqueue.filter(|&queued| queued > OVERSUBSCRIBED * time.wall().max(1.0))
        {
            return Self::Oversubscribed(queued / time.wall());
        }
        if concurrency.peak_active > figures.target.slots {
            return Self::TargetTooLow;
        }
        let Some(idle) = &concurrency.split else { return Self::UnknownTarget };
        if utilization >= FULL && idle.underfill < LITTLE_UNDERFILL * (concurrency.area + concurrency.idle) {
            Self::Full
        } else if idle.underfill >= idle.drain.max(idle.gaps) {
            Self::Underfilled
        } else if idle.drain >= idle.gaps {
            Self::LongTail
        } else {
            Self::Gaps
        }
    }

    /// The key used in JSON.
    pub fn kind(self) -> &'static str {
        self.into()
    }

    /// Whether nothing needs attention.
    pub fn is_good(self) -> bool {
        self == Self::Full
    }
}
