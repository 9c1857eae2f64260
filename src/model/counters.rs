//! What the recorder reads around each test and each shared fixture.

use serde::{Deserialize, Serialize};

use super::{Nanos, Phase};

/// A reading of a worker's counters, or the difference of two. In a log it is an array in field order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Row", into = "Row")]
pub struct Counters {
    /// The recorder's clock.
    pub wall: Nanos,
    /// CPU time of the thread that runs the tests.
    pub thread_cpu: Nanos,
    /// CPU time of the whole process, ended threads included.
    pub process_cpu: Nanos,
    /// CPU time of reaped children.
    pub reaped_cpu: Nanos,
    /// Run-queue time of the thread that runs the tests, where the system tells it.
    pub thread_runqueue: Option<Nanos>,
    /// Run-queue time of all threads, ended ones included.
    pub process_runqueue: Option<Nanos>,
    /// Sampled time in which the test's thread was runnable.
    pub sampled_busy: Nanos,
    /// Sampled time in which it slept while another thread or a descendant process was runnable.
    pub sampled_helped: Nanos,
    /// Sampled time in which the whole process tree slept.
    pub sampled_idle: Nanos,
    /// CPU time of descendant processes, as the sampler saw it.
    pub sampled_cpu: Nanos,
}

type Row = [Option<Nanos>; 10];

impl From<Row> for Counters {
    fn from(row: Row) -> Self {
        let count = |n: usize| row[n].unwrap_or(0);
        Self {
            wall: count(0),
            thread_cpu: count(1),
            process_cpu: count(2),
            reaped_cpu: count(3),
            thread_runqueue: row[4],
            process_runqueue: row[5],
            sampled_busy: count(6),
            sampled_helped: count(7),
            sampled_idle: count(8),
            sampled_cpu: count(9),
        }
    }
}

impl From<Counters> for Row {
    fn from(c: Counters) -> Self {
        [
            Some(c.wall),
            Some(c.thread_cpu),
            Some(c.process_cpu),
            Some(c.reaped_cpu),
            c.thread_runqueue,
            c.process_runqueue,
            Some(c.sampled_busy),
            Some(c.sampled_helped),
            Some(c.sampled_idle),
            Some(c.sampled_cpu),
        ]
    }
}

impl Counters {
    /// What is left after taking `other` away, each counter held between zero and a year.
    pub fn minus(self, other: Self) -> Self {
        let (left, right) = (Row::from(self), Row::from(other));
        std::array::from_fn(|n| Some(left[n]?.saturating_sub(right[n]?).clamp(0, 52 * super::WEEK))).into()
    }
}

/// How long a shared fixture lives, narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Until the worker leaves the class.
    Class,
    /// Until it leaves the file.
    Module,
    /// Until it leaves the folder.
    Package,
    /// Until it stops.
    Session,
}

impl Scope {
    /// pytest's name for the scope.
    pub fn name(self) -> &'static str {
        ["class", "module", "package", "session"][self as usize]
    }
}

/// One set-up or tear-down of a fixture wider than a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixtureCost {
    /// Index of the attempt during which it ran.
    #[serde(skip)]
    pub attempt: u32,
    /// The fixture's name, with `[N]` after it for the Nth of its parameters, and for a package's `folder::` before it.
    pub name: String,
    /// How long the fixture lives.
    pub scope: Scope,
    /// Set-up or tear-down.
    pub phase: Phase,
    /// What it took.
    pub used: Counters,
}
