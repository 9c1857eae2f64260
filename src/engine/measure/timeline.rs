//! How many tests were active and queued at each instant.

use super::threads::side_by_side;
use crate::model::{Nanos, Run, count};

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

/// A run's starts and ends, as offsets. Each list is in order.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    starts: Vec<Nanos>,
    ends: Vec<Nanos>,
    /// Those of the starts that are not a test's first, and so take nothing from the queue.
    repeated_starts: Vec<Nanos>,
    collected: u32,
}

impl Timeline {
    pub(super) fn new(run: &Run, origin: Nanos, collected: u32) -> Self {
        let intervals = || run.attempts.iter().map(|attempt| attempt.interval(origin));
        let starts = || sorted(intervals().map(|interval| interval.start));
        let ends = || sorted(intervals().map(|interval| interval.end));
        let (starts, ends) = side_by_side(run, starts, ends);
        Self { starts, ends, repeated_starts: repeated_starts(run, origin), collected }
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
        // How many of each list's times have passed.
        let (mut started, mut ended, mut repeated) = (0, 0, 0);
        std::iter::from_fn(move || {
            let next_end = *self.ends.get(ended)?;
            let at = self.starts.get(started).map_or(next_end, |&next_start| next_start.min(next_end));
            for (times, passed) in
                [(&self.starts, &mut started), (&self.ends, &mut ended), (&self.repeated_starts, &mut repeated)]
            {
                while times.get(*passed) == Some(&at) {
                    *passed += 1;
                }
            }
            Some(Point { at, active: count(started - ended), queued: self.collected - count(started - repeated) })
        })
    }

    /// Each point but the last, with how long it lasts.
    pub fn segments(&self) -> impl Iterator<Item = (Point, Nanos)> {
        let mut points = self.points();
        let first = points.next();
        points.scan(first, |before, next| before.replace(next).map(|point| (point, next.at - point.at)))
    }
}

fn sorted(times: impl Iterator<Item = Nanos>) -> Vec<Nanos> {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    times
}

fn repeated_starts(run: &Run, origin: Nanos) -> Vec<Nanos> {
    // Every test has an attempt, so equal counts mean that none has two.
    if run.attempts.len() <= run.tests.len() {
        return Vec::new();
    }
    let results = run.results();
    sorted(results.iter().flat_map(|result| result.attempts().skip(1)).map(|attempt| attempt.interval(origin).start))
}

#[cfg(test)]
mod tests {
    use crate::engine::analyze;
    use crate::engine::test_runs::run_of;
    use crate::model::SECOND;

    #[test]
    fn a_test_leaves_the_queue_at_its_earliest_start_whatever_the_order_of_the_log() {
        let run = run_of(&[("a", 0, 2.0, 3.0), ("a", 1, 0.0, 2.0), ("b", 1, 3.0, 3.0), ("c", 1, 3.0, 4.0)]);
        let timeline = analyze(&run).timeline;
        let points = timeline.points().map(|point| (point.at / SECOND, point.active, point.queued));
        assert_eq!(Vec::from_iter(points), [(0, 1, 2), (2, 1, 2), (3, 1, 0), (4, 0, 0)]);
    }
}
