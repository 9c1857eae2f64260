//! How many tests were active and queued at each instant.

use crate::model::{Nanos, Run};

/// The state after every change at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    /// Time since the run's first start.
    pub at: Nanos,
    /// Attempts in progress.
    pub active: u32,
    /// Collected tests whose first attempt has not started.
    pub queued: u32,
}

/// A run's starts and ends, in order.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// Offsets shifted left by one; the low bit marks a test's first attempt.
    starts: Vec<Nanos>,
    ends: Vec<Nanos>,
    collected: u32,
}

impl Timeline {
    pub(super) fn new(run: &Run, collected: u32) -> Self {
        let origin = run.origin();
        let starts = || {
            let mut starts: Vec<_> = run.attempts.iter().map(|attempt| (attempt.start - origin) << 1 | 1).collect();
            if run.attempts.len() > run.tests.len() {
                let mut first: Vec<Option<u32>> = vec![None; run.tests.len()];
                for (attempt, index) in run.attempts.iter().zip(0..) {
                    let first = first[attempt.test as usize].get_or_insert(index);
                    if *first != index {
                        let is_earlier = attempt.start < run.attempts[*first as usize].start;
                        starts[if is_earlier { std::mem::replace(first, index) } else { index } as usize] &= !1;
                    }
                }
            }
            starts.sort_unstable();
            starts
        };
        let ends = || {
            let mut ends: Vec<_> = run.attempts.iter().map(|attempt| attempt.end - origin).collect();
            ends.sort_unstable();
            ends
        };
        let (starts, ends) = if run.attempts.len() > 50_000 { rayon::join(starts, ends) } else { (starts(), ends()) };
        Self { starts, ends, collected }
    }

    /// From the first start to the last end.
    pub fn duration(&self) -> Nanos {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(super) fn peak_queued(&self) -> u32 {
        self.points().next().map_or(self.collected, |first| first.queued)
    }

    /// One point for each instant at which an attempt starts or ends.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        let (mut started, mut ended, mut queued) = (0, 0, self.collected);
        std::iter::from_fn(move || {
            let next_end = *self.ends.get(ended)?;
            let at = self.starts.get(started).map_or(next_end, |start| next_end.min(start >> 1));
            while let Some(start) = self.starts.get(started).filter(|&start| start >> 1 == at) {
                queued -= (start & 1) as u32;
                started += 1;
            }
            while self.ends.get(ended) == Some(&at) {
                ended += 1;
            }
            Some(Point { at, active: (started - ended) as u32, queued })
        })
    }

    /// Each point but the last, with how long it lasts.
    pub fn segments(&self) -> impl Iterator<Item = (Point, Nanos)> {
        let mut points = self.points();
        let first = points.next();
        points.scan(first, |before, next| before.replace(next).map(|point| (point, next.at - point.at)))
    }
}
