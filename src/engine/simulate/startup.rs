//! The time before the first test: pytest starts, and then each worker starts and collects, sharing the cores.

use super::machine::Machine;
use crate::engine::fixtures::Work;
use crate::model::{Figures, Session, seconds};

/// Its times are those on a core of their own.
#[derive(Clone, Copy)]
pub struct Startup {
    /// Until pytest begins its session.
    boot: f64,
    /// What one process takes from nothing to its first test, without its test files.
    worker: f64,
}

impl Startup {
    /// `workers` is `None` without xdist, and `collection` is what the test files took.
    pub fn learn(
        session: &Session,
        figures: &Figures,
        workers: Option<u32>,
        on: Machine,
        collection: Work,
    ) -> Option<Self> {
        let recorded = figures.startup?;
        let boot = seconds(session.session_start?.checked_sub(session.process_start?)?.max(0)).min(recorded);
        let with_files = workers.map_or(recorded, |_| recorded - boot);
        let crowding = on.crowding(workers.unwrap_or(1).into());
        Some(Self {
            boot: boot / on.crowding(1.0),
            worker: (with_files - collection.crowded(crowding)).max(0.0) / crowding,
        })
    }

    pub fn predict(self, workers: Option<u32>, on: Machine, collection: Work) -> f64 {
        let work = Work { cpu: self.worker, wait: 0.0 } + collection;
        let boot = workers.map_or(0.0, |_| self.boot * on.crowding(1.0));
        boot + work.crowded(on.crowding(workers.unwrap_or(1).into()))
    }
}
