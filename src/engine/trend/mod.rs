//! How a pipeline's builds change over time.

mod growth;
mod series;
mod steps;

pub use growth::{Growth, grown};
pub use steps::{CONTEXT, Step, steps};

use crate::model::{BuildPoint, median};

/// What is usual is the median of this many builds.
pub const USUAL_BUILDS: usize = 20;
/// Fewer than this on either side tell no direction.
const FEWEST_BUILDS: usize = 5;
/// A smaller change is nobody's concern.
const NOTABLE_SHARE: f64 = 0.05;
/// By chance, two medians are this many standard errors apart once in some hundred times.
const BEYOND_CHANCE: f64 = 3.0;

/// The median wall time of the latest complete builds.
pub fn usual_wall(builds: &[BuildPoint]) -> Option<f64> {
    median(&mut latest_walls(builds))
}

fn latest_walls(builds: &[BuildPoint]) -> Vec<f64> {
    builds.iter().rev().filter_map(BuildPoint::comparable_wall).take(USUAL_BUILDS).collect()
}

/// Which way the usual wall time has gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Direction {
    /// As a share of what it was.
    pub change: f64,
    /// Whether that is too small to matter.
    pub is_steady: bool,
    /// Whether it is more than chance.
    pub is_beyond_noise: bool,
}

impl Direction {
    pub fn between(earlier: &[BuildPoint], later: &[BuildPoint]) -> Option<Self> {
        let level_and_error = |builds| {
            let mut logs = Vec::from_iter(latest_walls(builds).into_iter().map(f64::ln));
            let level = median(&mut logs).filter(|_| logs.len() >= FEWEST_BUILDS)?;
            let stray = logs.iter().map(|log| (log - level).abs()).sum::<f64>() / (logs.len() - 1) as f64;
            // For normal noise, that is the standard error of a median.
            Some((level, std::f64::consts::FRAC_PI_2 * stray / (logs.len() as f64).sqrt()))
        };
        let ((before, one), (after, other)) = (level_and_error(earlier)?, level_and_error(later)?);
        let size = (after - before).abs();
        Some(Self {
            change: (after - before).exp_m1(),
            is_steady: size < NOTABLE_SHARE,
            is_beyond_noise: size >= BEYOND_CHANCE * one.hypot(other),
        })
    }
}

#[cfg(test)]
mod tests;
