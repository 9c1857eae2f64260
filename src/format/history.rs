//! The history of tests, as the store packs it: postcard, compressed with zstd.
//!
//! A test is its number in the store's list of names. Lists are in order of those numbers, and each is written as its
//! distance from the one before, which compresses to nearly nothing.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::mirror;
use crate::model::{self, PassCost};

pub type TestNumber = u64;

/// Costs are whole numbers of this many seconds, so that what was added to a sum can be taken out again exactly.
const TICK: f64 = 1e-4;

/// A day's sums are kept in blocks of tests. This is the number of a test's block.
pub fn block_of(test: TestNumber) -> i64 {
    (test / 512).cast_signed()
}

pub fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut packer = zstd::bulk::Compressor::new(1)?;
    packer.include_checksum(true)?;
    packer.compress(&postcard::to_stdvec(value).map_err(io::Error::other)?)
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(&zstd::decode_all(bytes)?).map_err(io::Error::other)
}

/// A value for each of some tests, in order of their numbers.
#[derive(Serialize, Deserialize)]
pub struct ByTest<T> {
    steps: Vec<u64>,
    values: Vec<T>,
}

impl<T> ByTest<T> {
    /// The tests must be in order.
    pub fn new(entries: impl IntoIterator<Item = (TestNumber, T)>) -> Self {
        let mut previous = 0;
        let step = |(number, value)| (number - std::mem::replace(&mut previous, number), value);
        let (steps, values) = entries.into_iter().map(step).unzip();
        Self { steps, values }
    }

    pub fn into_entries(self) -> impl Iterator<Item = (TestNumber, T)> {
        let numbers = self.steps.into_iter().scan(0, |number: &mut u64, step| {
            *number += step;
            Some(*number)
        });
        numbers.zip(self.values)
    }
}

mirror! {
    enum Ending { Passed, Flaky, Failed, Skipped }
}

/// What a test cost in one run, in ticks.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Cost {
    Unknown,
    Work(u32),
    Wall(u32),
}

impl Cost {
    pub fn of(cost: Option<PassCost>) -> Self {
        let ticks = |seconds: f64| (seconds / TICK).round() as u32;
        match cost {
            None => Self::Unknown,
            Some(PassCost::Work(seconds)) => Self::Work(ticks(seconds)),
            Some(PassCost::Wall(seconds)) => Self::Wall(ticks(seconds)),
        }
    }

    pub fn into_pass_cost(self) -> Option<PassCost> {
        match self {
            Self::Unknown => None,
            Self::Work(ticks) => Some(PassCost::Work(f64::from(ticks) * TICK)),
            Self::Wall(ticks) => Some(PassCost::Wall(f64::from(ticks) * TICK)),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    test: TestNumber,
    attempts: u32,
    lost: Option<f64>,
    at: f64,
    has_passed: bool,
}

impl super::Stored for Failure {
    type Model = model::Failure<TestNumber>;

    fn from_model(&model::Failure { test, attempts, lost, at, has_passed }: &Self::Model) -> Self {
        Self { test, attempts, lost, at, has_passed }
    }

    fn into_model(self) -> Self::Model {
        let Self { test, attempts, lost, at, has_passed } = self;
        model::Failure { test, attempts, lost, at, has_passed }
    }
}

/// One test in a day's runs.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sums {
    /// How many runs it had each [`Ending`] in.
    endings: [u32; 4],
    work: CostSum,
    wall: CostSum,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct CostSum {
    runs: u32,
    ticks: u64,
}

impl Sums {
    /// Adds a run, or with a `sign` of -1 takes it out again.
    pub fn add(&mut self, ending: Ending, cost: Cost, sign: i32) {
        self.endings[ending as usize] = self.endings[ending as usize].saturating_add_signed(sign);
        let (sum, ticks) = match cost {
            Cost::Unknown => return,
            Cost::Work(ticks) => (&mut self.work, ticks),
            Cost::Wall(ticks) => (&mut self.wall, ticks),
        };
        sum.runs = sum.runs.saturating_add_signed(sign);
        sum.ticks = sum.ticks.saturating_add_signed(i64::from(sign) * i64::from(ticks));
    }

    pub fn is_empty(&self) -> bool {
        self.endings == [0; 4]
    }

    pub fn on(self, date: jiff::civil::Date) -> model::TestDay {
        let mean = |sum: CostSum| (sum.runs > 0).then(|| sum.ticks as f64 * TICK / f64::from(sum.runs));
        let [passed, flaky, failed, skipped] = self.endings;
        model::TestDay {
            date,
            passed,
            flaky,
            failed,
            skipped,
            work_seconds: mean(self.work),
            wall_seconds: mean(self.wall),
        }
    }
}
