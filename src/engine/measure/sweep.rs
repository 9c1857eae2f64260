//! One pass over the timeline: area, idle time and underfill.

use super::histogram::{UNDERFILL_WINDOW, histogram};
use super::timeline::Timeline;
use crate::model::{Concurrency, IdleSplit, Nanos, Target, seconds};

/// A stretch of time in which slots were idle although tests were queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Its start, as an offset from the run's first start.
    pub start: Nanos,
    /// Its end.
    pub end: Nanos,
    /// The fewest tests that were active.
    pub least_active: u32,
    /// The most tests that were queued.
    pub most_queued: u32,
    /// Idle slot-nanoseconds.
    pub idle: i128,
}

impl Window {
    /// How long it lasts.
    pub fn length(&self) -> Nanos {
        self.end - self.start
    }
}

/// The figures of a timeline, and the underfill windows that are at least `threshold` long.
pub fn sweep(timeline: &Timeline, target: Target, peak_active: u32, threshold: Nanos) -> (Concurrency, Vec<Window>) {
    let (mut area, mut idle, mut drain) = (0, 0, 0);
    let mut windows: Vec<Window> = Vec::new();
    for (point, length) in timeline.segments() {
        let unused = i128::from(target.slots.saturating_sub(point.active)) * i128::from(length);
        area += i128::from(point.active) * i128::from(length);
        idle += unused;
        if point.queued == 0 {
            drain += unused;
        } else if unused > 0 && target.known().is_some() {
            let end = point.at + length;
            if let Some(window) = windows.last_mut().filter(|window| window.end == point.at) {
                window.end = end;
                window.least_active = window.least_active.min(point.active);
                window.idle += unused;
            } else {
                windows.pop_if(|window| window.length() < threshold);
                // The queue only shrinks, so a window's first segment has its longest queue.
                windows.push(Window {
                    start: point.at,
                    end,
                    least_active: point.active,
                    most_queued: point.queued,
                    idle: unused,
                });
            }
        }
    }
    windows.pop_if(|window| window.length() < threshold);
    let underfill: i128 = windows.iter().map(|window| window.idle).sum();
    let duration = timeline.duration();
    let average_active = (duration > 0).then(|| area as f64 / duration as f64);
    let figures = Concurrency {
        duration: seconds(duration),
        peak_active,
        peak_queued: timeline.peak_queued(),
        area: seconds(area),
        idle: seconds(idle),
        average_active,
        utilization: average_active.map(|active| active / f64::from(target.slots)),
        split: target.known().map(|_| IdleSplit {
            underfill: seconds(underfill),
            gaps: seconds(idle - drain - underfill),
            drain: seconds(drain),
            windows: histogram(&UNDERFILL_WINDOW, windows.iter().map(Window::length)),
        }),
    };
    (figures, windows)
}

#[cfg(test)]
mod tests {
    use crate::engine::analyze;
    use crate::engine::test_runs::run_of;
    use crate::model::SECOND;

    #[test]
    fn idle_time_is_underfill_or_a_gap_while_tests_are_queued_and_drain_afterwards() {
        let run = run_of(&[("a", 0, 0.0, 8.0), ("b", 1, 0.0, 1.0), ("c", 1, 1.0625, 2.0), ("d", 1, 5.0, 6.0)]);
        let analysis = analyze(&run);
        let idle = analysis.summary.figures.idle_split().unwrap();
        assert_eq!((idle.underfill, idle.gaps, idle.drain), (3.0, 0.0625, 2.0));
        let [window] = analysis.windows[..] else { panic!("{:?}", analysis.windows) };
        assert_eq!((window.start, window.end, window.least_active, window.most_queued), (2 * SECOND, 5 * SECOND, 1, 1));
    }
}
