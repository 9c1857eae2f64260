//! A comparison, in each format.

use std::io::{self, Write};

use maud::{Markup, html};

use super::digest::{Table, build_heading, or_dash, some_of};
use super::html::page;
use super::json::{ComparisonKeys, write_line};
use super::markdown::{self, escape};
use super::terminal::{self, BAD, DIM, GOOD};
use super::text::printable;
use super::words::comparison::{is_good, nature, notes, signed, subject, verdict};
use super::words::span;
use crate::engine::compare::{Change, Comparison, OneSided, Subject};

/// With at most this many rows of 1,000 characters in each table, Markdown fits in a comment on a pull request.
const ROWS: usize = 10;
pub(super) const ROWS_ON_A_PAGE: usize = 500;

fn tables(comparison: &Comparison, most: usize) -> [Table; 4] {
    let changes = |title, changes: &[Change]| Table {
        title: some_of(title, most, changes.len()),
        header: &["Change", "Was", "Kind", "What"],
        rows: Vec::from_iter(changes.iter().take(most).map(|change| {
            vec![signed(change.added), or_dash(change.before, span), nature(change).into(), subject(change)]
        })),
    };
    let tests = |title, tests: &[OneSided]| Table {
        title: some_of(title, most, tests.len()),
        header: &["Time", "Test"],
        rows: tests.iter().take(most).map(|test| vec![or_dash(test.seconds, span), test.id.clone()]).collect(),
    };
    let Comparison { slower, faster, added, removed, .. } = comparison;
    [changes("Slower", slower), changes("Faster", faster), tests("Added tests", added), tests("Removed tests", removed)]
}

/// Writes it for a terminal, with ANSI styles.
pub fn write_text(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    let tone = if is_good(comparison) { GOOD } else { BAD };
    writeln!(out, "{DIM}Changes in{DIM:#} {}", printable(&build_heading(&comparison.build)))?;
    writeln!(out, "{tone}{}{tone:#}", verdict(comparison))?;
    tables(comparison, 2 * ROWS).iter().try_for_each(|table| terminal::table(out, table))?;
    writeln!(out)?;
    notes(comparison).iter().try_for_each(|note| writeln!(out, "{DIM}{note}{DIM:#}"))
}

/// Writes it for a comment on a pull request.
pub fn write_markdown(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    writeln!(out, "### slotscope: changes in {}\n", escape(&build_heading(&comparison.build)))?;
    writeln!(out, "**{}**", verdict(comparison))?;
    tables(comparison, ROWS).iter().try_for_each(|table| markdown::table(out, table))?;
    writeln!(out, "\n<sub>{}</sub>\n", notes(comparison).join(" "))
}

/// Writes it as one JSON object, on one line.
pub fn write_json(out: &mut impl Write, comparison: &Comparison) -> io::Result<()> {
    write_line(out, &ComparisonKeys::of(comparison))
}

/// One self-contained page.
pub fn html(comparisons: &[Comparison]) -> String {
    let content = html! {
        @for comparison in comparisons { section {
            h1 { "Changes in " (printable(&build_heading(&comparison.build))) }
            h2 { "Tests and fixtures" }
            (on_a_page(comparison, ROWS_ON_A_PAGE, |_| None))
        } }
    };
    page::page("Changes", &content, &[], None)
}

/// Its verdict, tables of at `most` so many rows, and its notes. `address` is given the id of a test.
pub(super) fn on_a_page(comparison: &Comparison, most: usize, address: impl Fn(&str) -> Option<String>) -> Markup {
    let of_change = |change: &Change| if let Subject::Test(id) = &change.subject { address(id) } else { None };
    let [slower, faster, added, removed] = tables(comparison, most);
    html! {
        p.verdict.good[is_good(comparison)] { (verdict(comparison)) }
        (page::linked_table(&slower, |row| of_change(&comparison.slower[row])))
        (page::linked_table(&faster, |row| of_change(&comparison.faster[row])))
        (page::linked_table(&added, |row| address(&comparison.added[row].id)))
        (page::linked_table(&removed, |row| address(&comparison.removed[row].id)))
        @for note in notes(comparison) { p.quiet { (note) } }
    }
}
