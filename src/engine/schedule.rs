//! What both diagnosis and simulation need to know of a run, worked out once.

use super::fixtures::{Payment, payments};
use crate::model::{AttemptIndex, Figures, Interval, Lanes, Nanos, Run, seconds};

/// From this share of the duration on, the controller is too busy to answer workers at once.
const BUSY_CONTROLLER: f64 = 0.7;

/// Who ran what and when, in a run that has usable times.
pub struct Schedule<'a> {
    pub run: &'a Run,
    pub origin: Nanos,
    pub lanes: Lanes,
    /// Each set-up and tear-down of a shared fixture.
    pub payments: Vec<Payment<'a>>,
}

impl<'a> Schedule<'a> {
    pub fn new(run: &'a Run, origin: Nanos) -> Self {
        let lanes = run.lanes();
        Self { run, origin, payments: payments(run, &lanes), lanes }
    }

    #[inline]
    pub fn interval(&self, attempt: AttemptIndex) -> Interval {
        self.run.attempts[attempt].interval(self.origin)
    }

    /// Each worker's last attempt.
    pub fn last_attempts(&self) -> impl Iterator<Item = AttemptIndex> {
        self.lanes.iter().filter_map(|lane| lane.last().copied())
    }

    pub fn killed_its_worker(&self, attempt: AttemptIndex) -> bool {
        let worker = self.run.attempts[attempt].worker;
        self.run.workers[worker].crashed && self.lanes[worker].last() == Some(&attempt)
    }

    /// Whether xdist's controller wanted a CPU for most of the run. It is taken to have queued for one as the tests did.
    pub fn is_controller_busy(&self, figures: &Figures) -> bool {
        let busy = || {
            let time = figures.time.filter(|time| time.cpu > 0.0)?;
            let crowding = 1.0 + time.runqueue.unwrap_or(0.0) / time.cpu;
            Some(seconds(self.run.session.controller_cpu?) * crowding / figures.duration()?)
        };
        busy().is_some_and(|share| share > BUSY_CONTROLLER)
    }

    /// Each attempt that had another before it on its worker, with that one.
    pub fn successions(&self) -> impl Iterator<Item = Succession> {
        let succession = |pair: &[AttemptIndex]| Succession {
            before: pair[0],
            after: pair[1],
            pause: self.interval(pair[1]).start - self.interval(pair[0]).end,
        };
        self.lanes.iter().flat_map(|lane| lane.windows(2)).map(succession)
    }
}

/// Two attempts in a row on one worker.
#[derive(Clone, Copy)]
pub struct Succession {
    pub before: AttemptIndex,
    pub after: AttemptIndex,
    /// It is negative if they overlapped.
    pub pause: Nanos,
}
