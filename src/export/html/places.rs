//! Where the time is, by folder, file, test and fixture.

use maud::{Markup, html};

use super::page::{linked, row, rows};
use crate::engine::{FixtureTotal, Place, Places, Ranking};
use crate::export::digest::{or_dash, some_of};
use crate::export::words::{counted, number, percent, scope_name, span};

pub const TITLE: &str = "Where the time is";
/// A ranking has this many rows, of which the first few are open.
pub const MOST: usize = 100;
const OPEN: usize = 8;

/// Where a name leads.
pub type Address<'a> = &'a dyn Fn(&str) -> Option<String>;

fn folded(title: &str, count: usize, header: &[&str], mut open: Vec<Vec<Markup>>) -> Markup {
    let (listed, more) = (open.len(), open.split_off(OPEN.min(open.len())));
    html! {
        @if listed > 0 { div {
            h3 { (some_of(title, listed, count)) }
            (rows(header, open))
            @if !more.is_empty() { details { summary { (number(more.len())) " more" } (rows(header, more)) } }
        } }
    }
}

fn share(seconds: f64, all: &Places) -> String {
    or_dash((all.seconds > 0.0).then(|| seconds / all.seconds), percent)
}

fn groups(title: &str, name: &str, ranking: &Ranking, all: &Places, address: Address) -> Markup {
    let cells = |Place { name, tests, seconds }: &Place| {
        row(linked(name, address(name)), [span(*seconds), share(*seconds, all), number(*tests)])
    };
    folded(title, ranking.count, &[name, "Time", "Share", "Tests"], ranking.top.iter().map(cells).collect())
}

pub fn tests(all: &Places, address: Address) -> Markup {
    let cells =
        |test: &Place| row(linked(&test.name, address(&test.name)), [span(test.seconds), share(test.seconds, all)]);
    folded("Slowest tests", all.tests.count, &["Test", "Time", "Share"], all.tests.top.iter().map(cells).collect())
}

fn fixtures(all: &Places) -> Markup {
    let cells = |total: &FixtureTotal| {
        let uses = if total.uses == 0 { "–".into() } else { number(total.uses) };
        let name = html! { (linked(&total.name, None)) " " span.quiet { (scope_name(total.scope)) } };
        row(name, [span(total.seconds), share(total.seconds, all), or_dash(total.wait, span), uses])
    };
    let notable = Vec::from_iter(all.fixtures.iter().filter(|total| total.seconds >= 0.001));
    let header = ["Fixture", "Time", "Share", "Wait", "Uses"];
    folded("By fixture", notable.len(), &header, notable.into_iter().take(MOST).map(cells).collect())
}

/// `address` is of a folder or a file. `first` goes before them.
pub fn where_the_time_is(title: &str, all: &Places, address: Address, first: Option<Markup>) -> Markup {
    html! {
        h2 { (title) }
        p.quiet {
            (counted(all.tests.count, "test")) ", with their fixtures, took " (span(all.seconds)) " on all workers together. "
            @if !all.knows_fixtures {
                "A fixture counts toward the test that set it up; pytest --slotscope tells them apart."
            } @else {
                "A fixture that tests share is listed on its own."
            }
        }
        div.columns {
            @if let Some(first) = first { (first) }
            (groups("By folder", "Folder", &all.folders, all, address))
            (groups("By file", "File", &all.files, all, address))
            (fixtures(all))
        }
    }
}
