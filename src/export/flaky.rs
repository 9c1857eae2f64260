//! The flaky tests of a pipeline, in each format.

use std::io::{self, Write};

use super::digest::{Table, or_dash, pipeline_name, some_of};
use super::json::{FlakyLine, write_line};
use super::markdown::{self, escape};
use super::terminal::{self, BAD, DIM, GOOD};
use super::text::{minute, printable};
use super::words::{counted, percent, slot_time};
use crate::model::{Flakiness, FlakyTest};

/// So many rows of 1,000 characters fit in a comment on a pull request. JSON has every test.
const ROWS: usize = 40;

pub(super) fn verdict(Flakiness { builds, flaky_builds, tests, .. }: &Flakiness) -> String {
    let all = counted(*builds, "build");
    if tests.is_empty() {
        return format!("No test both failed and passed on one commit, in {all}.");
    }
    let lost = tests.iter().map(|test| test.lost_seconds).sum::<Option<f64>>();
    let cost = lost.map_or(String::new(), |lost| format!(", and cost {}", slot_time(lost)));
    let share = percent(f64::from(*flaky_builds) / f64::from(*builds));
    format!("{} hit {flaky_builds} of {all} ({share}){cost}.", counted(tests.len(), "flaky test"))
}

pub(super) fn table(tests: &[FlakyTest], most: usize) -> Table {
    let row = |test: &FlakyTest| {
        vec![
            or_dash(test.lost_seconds, slot_time),
            format!("{} of {}", test.flaky_builds, test.builds),
            percent(test.rate()),
            minute(test.last_timestamp_seconds),
            test.nodeid.clone(),
        ]
    };
    Table {
        title: some_of("The costliest first", most, tests.len()),
        header: &["Lost", "Builds", "Rate", "Last (UTC)", "Test"],
        rows: tests.iter().take(most).map(row).collect(),
    }
}

/// Writes them for a terminal, with ANSI styles.
pub fn write_text(out: &mut impl Write, flakiness: &Flakiness) -> io::Result<()> {
    let tone = if flakiness.tests.is_empty() { GOOD } else { BAD };
    writeln!(out, "{DIM}Flaky tests of{DIM:#} {}", printable(&pipeline_name(&flakiness.pipeline)))?;
    writeln!(out, "{tone}{}{tone:#}", verdict(flakiness))?;
    terminal::table(out, &table(&flakiness.tests, ROWS))?;
    writeln!(out)
}

/// Writes them for a comment or a job summary.
pub fn write_markdown(out: &mut impl Write, flakiness: &Flakiness) -> io::Result<()> {
    writeln!(out, "### slotscope: flaky tests of {}\n", escape(&pipeline_name(&flakiness.pipeline)))?;
    writeln!(out, "**{}**", verdict(flakiness))?;
    markdown::table(out, &table(&flakiness.tests, ROWS))?;
    writeln!(out)
}

/// Writes one JSON object for each test, each on a line.
pub fn write_json(out: &mut impl Write, flakiness: &Flakiness) -> io::Result<()> {
    flakiness.tests.iter().try_for_each(|test| write_line(out, &FlakyLine::of(&flakiness.pipeline, test)))
}
