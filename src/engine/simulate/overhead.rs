//! The time around the tests. pytest starts, and then each worker starts and collects, sharing the cores. After the last
//! test the workers exit, and then pytest does.

use super::machine::Machine;
use crate::engine::fixtures::Work;
use crate::model::{Figures, Session, seconds};

/// A Python process takes up to this share of its start-up to exit, since it frees what it has imported. The rest of a
/// wrap-up, such as a coverage report, is done once, however many workers there are.
const EXIT_SHARE: f64 = 0.3;

/// Its times are those on a core of their own. Wherever `workers` is `None`, there is no xdist.
#[derive(Clone, Copy)]
pub struct Overhead {
    /// Until pytest begins its session.
    boot: f64,
    /// What one process takes from nothing to its first test, without its test files.
    worker: f64,
    wrap_up: Option<WrapUp>,
}

#[derive(Clone, Copy)]
struct WrapUp {
    /// What one process takes to exit.
    exit: f64,
    once: f64,
}

/// How many times its own exit a run waits for those of all its processes.
fn exits(workers: Option<u32>, on: Machine) -> f64 {
    on.crowding(1.0) + workers.map_or(0.0, |workers| on.crowding(workers.into()))
}

impl Overhead {
    /// `collection` is what the test files took.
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
        let wrap_up = figures.wrap_up.map(|recorded| {
            let exit = (recorded / exits(workers, on)).min(EXIT_SHARE * with_files / crowding);
            WrapUp { exit, once: recorded - exit * exits(workers, on) }
        });
        let worker = (with_files - collection.crowded(crowding)).max(0.0) / crowding;
        Some(Self { boot: boot / on.crowding(1.0), worker, wrap_up })
    }

    pub fn startup(self, workers: Option<u32>, on: Machine, collection: Work) -> f64 {
        let work = Work { cpu: self.worker, wait: 0.0 } + collection;
        let boot = workers.map_or(0.0, |_| self.boot * on.crowding(1.0));
        boot + work.crowded(on.crowding(workers.unwrap_or(1).into()))
    }

    pub fn wrap_up(self, workers: Option<u32>, on: Machine) -> Option<f64> {
        self.wrap_up.map(|WrapUp { exit, once }| once + exit * exits(workers, on))
    }
}
