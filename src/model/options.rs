//! Choices that change how a run is measured.

use std::num::NonZeroU32;

use super::{FixtureName, Nanos, SECOND, nanos};

/// Choices that change how a run is measured. They travel with it, so a stored or re-sent copy gives the same figures.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// The number of slots, overriding what the log says.
    pub target: Option<NonZeroU32>,
    /// The number of collected tests, overriding what the log says.
    pub collected: Option<u32>,
    /// The shortest window, in seconds, that counts as underfill. 0.1 by default.
    pub underfill_threshold: Option<f64>,
    /// The longest that one test or fixture may wait, in seconds. 3 by default; 0 turns the ceiling off.
    pub idle_ceiling: Option<f64>,
    /// Markers that exempt a test from the ceiling. `slow` by default.
    pub exempt_markers: Option<Vec<String>>,
    /// Shared fixtures that are exempt from the ceiling.
    pub exempt_fixtures: Option<Vec<String>>,
}

impl Options {
    pub(crate) const DEFAULT_CEILING: Nanos = 3 * SECOND;

    /// These options, with gaps filled from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            target: self.target.or(other.target),
            collected: self.collected.or(other.collected),
            underfill_threshold: self.underfill_threshold.or(other.underfill_threshold),
            idle_ceiling: self.idle_ceiling.or(other.idle_ceiling),
            exempt_markers: self.exempt_markers.or(other.exempt_markers),
            exempt_fixtures: self.exempt_fixtures.or(other.exempt_fixtures),
        }
    }

    /// Parses a length of time in seconds, as the options take it.
    pub(crate) fn parse_seconds(text: &str) -> Result<f64, &'static str> {
        text.parse().ok().filter(|s: &f64| s.is_finite() && *s >= 0.0).ok_or("expected seconds, such as 0.5")
    }

    pub(crate) fn threshold(&self) -> Nanos {
        self.underfill_threshold.map_or(SECOND / 10, nanos).max(0)
    }

    /// The idle ceiling, unless it is off.
    pub(crate) fn ceiling(&self) -> Option<Nanos> {
        Some(self.idle_ceiling.map_or(Self::DEFAULT_CEILING, nanos)).filter(|&ceiling| ceiling > 0)
    }

    pub(crate) fn exempts_marker(&self, marker: &str) -> bool {
        self.exempt_markers.as_ref().map_or(marker == "slow", |names| names.iter().any(|name| name == marker))
    }

    pub(crate) fn exempts_fixture(&self, fixture: &str) -> bool {
        self.exempt_fixtures.iter().flatten().any(|name| name == FixtureName(fixture).function())
    }
}
