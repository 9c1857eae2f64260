//! What went into the time before the tests, and into the time between them.

use std::cmp::Reverse;

use super::causes::is_tried_again;
use crate::engine::schedule::Schedule;
use crate::model::{Figures, Run, TimeSplit, seconds};

/// The most files that are named.
const MAX_FILES: usize = 10;

/// The parts of a run's start-up, in seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct StartupSplit {
    /// Starting Python and the workers, and importing pytest, its plugins and the first `conftest.py`.
    pub imports: f64,
    /// Importing the test files and finding their tests.
    pub collection: f64,
    /// The ten that took longest, the slowest first.
    pub slowest_files: Vec<SlowFile>,
}

/// A test file, and what one process took to collect it. The first file to import a module pays for that too.
#[derive(Clone, Debug, PartialEq)]
pub struct SlowFile {
    /// Its node id.
    pub path: String,
    /// The time.
    pub seconds: f64,
}

impl StartupSplit {
    pub(super) fn of(run: &Run, figures: &Figures) -> Option<Self> {
        let (session, startup) = (&run.session, figures.startup?);
        let collection = seconds(session.collecting?.max(0)).min(startup);
        let mut files = Vec::from_iter(session.collected_files.iter().flatten());
        files.sort_by_key(|file| Reverse(file.used.wall));
        let slowest = files.into_iter().take(MAX_FILES);
        let slowest_files = slowest
            .map(|file| SlowFile { path: file.path.clone(), seconds: seconds(file.used.within_reason().wall) })
            .collect();
        Some(Self { imports: startup - collection, collection, slowest_files })
    }
}

/// The recorded time between one test and the next, on all workers. The delay before a rerun is not part of it.
pub fn between_tests(schedule: &Schedule) -> Option<TimeSplit> {
    let run = schedule.run;
    if !run.session.is_recorded() {
        return None;
    }
    let pairs = schedule.successions().filter(|pair| !is_tried_again(run, pair.before, pair.after));
    pairs.filter_map(|pair| run.attempts[pair.after].pause()).reduce(TimeSplit::plus)
}
