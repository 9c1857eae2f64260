//! Thins a timeline to what can be drawn.

use crate::engine::Timeline;

/// One of a number of equal slices of a run. The least and the most keep short dips and spikes visible.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slice {
    pub mean: f64,
    pub least: u32,
    pub most: u32,
    /// The queue at its start.
    pub queued: u32,
}

pub fn thin(timeline: &Timeline, count: usize) -> Vec<Slice> {
    let duration = timeline.duration();
    let count = count.min(duration as usize);
    let edge = |slice: usize| (i128::from(duration) * slice as i128 / count.max(1) as i128) as i64;
    let mut slices: Vec<Slice> = Vec::with_capacity(count);
    let (mut slice_start, mut slice_end) = (0, 0);
    for (point, length) in timeline.segments() {
        let (mut from, to) = (point.at, point.at + length);
        while from < to {
            if from == slice_end {
                (slice_start, slice_end) = (slice_end, edge(slices.len() + 1));
                slices.push(Slice { mean: 0.0, least: point.active, most: point.active, queued: point.queued });
            }
            let (last, until) = (slices.len() - 1, to.min(slice_end));
            let slice = &mut slices[last];
            slice.mean += f64::from(point.active) * (until - from) as f64 / (slice_end - slice_start) as f64;
            (slice.least, slice.most) = (slice.least.min(point.active), slice.most.max(point.active));
            from = until;
        }
    }
    slices
}
