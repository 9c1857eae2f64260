//! Each test's cost and outcomes over time, which outlast the logs.
//!
//! `run_tests` has what each test did in each run, for a month: that tells which tests are flaky, and lets a run that is
//! deleted, replaced or relabelled be taken out of the sums again. `test_days` has those sums, a row for each pipeline,
//! day and block of tests, for a year. Both count back from the run that arrives, and not from the clock.

mod enter;
mod names;
mod query;

pub use enter::RunTests;
pub use query::Side;
use rusqlite::Row;
use serde::de::DeserializeOwned;

use crate::format::history::unpack;

pub const DAYS_OF_RUNS: u32 = 30;
pub const DAYS_OF_SUMS: u32 = 366;

/// The day of a row of `runs`, counted from the Unix epoch.
const DAY_OF_RUN: &str = "CAST(runs.finished / 86400 AS INTEGER)";

/// A packed column. One that is damaged counts as absent, so that it holds up no upload and harms no other run.
fn unpacked<T: DeserializeOwned>(row: &Row, column: usize) -> Option<T> {
    let value = unpack(row.get_ref(column).ok()?.as_blob_or_null().ok()??);
    value.inspect_err(|error| tracing::error!("a row of the history of tests is damaged, and left out: {error}")).ok()
}
