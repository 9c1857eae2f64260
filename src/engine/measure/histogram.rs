//! Sorts lengths of time into buckets.

use crate::model::{Bucket, Histogram, Nanos, nanos, seconds};

// Each bound is one more series per run, and together with the gauges they must stay within 64.
pub const TEST_DURATION: [f64; 12] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];
pub const UNDERFILL_WINDOW: [f64; 8] = [0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];

pub fn histogram<const N: usize>(bounds: &[f64; N], lengths: impl Iterator<Item = Nanos>) -> Histogram {
    let limits = bounds.map(nanos);
    let mut totals = vec![(0, 0i128); N + 1];
    for length in lengths {
        let (count, sum) = &mut totals[limits.iter().filter(|&&limit| length > limit).count()];
        *count += 1;
        *sum += i128::from(length);
    }
    let bucket = |(at, &(count, sum))| Bucket { le: bounds.get::<usize>(at).copied(), count, sum: seconds(sum) };
    Histogram {
        buckets: totals.iter().enumerate().map(bucket).collect(),
        sum: seconds(totals.iter().map(|&(_, sum)| sum).sum::<i128>()),
    }
}
