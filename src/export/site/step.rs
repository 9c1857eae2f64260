//! The comparison across a step: the builds before it, against those from then on.

use std::collections::BTreeMap;
use std::io;

use maud::{Markup, html};
use serde::Serialize;

use super::changes::{Changes, ChangesKeys};
use super::{Address, Page, write_line};
use crate::export::comparison::ROWS_ON_A_PAGE;
use crate::export::digest::{build_heading, or_dash};
use crate::export::html::page::{linked, row, rows};
use crate::export::text::minute;
use crate::export::words::{counted, number, percent, signed_percent, span};
use crate::model::{Build, Figures, RunId, median};

pub struct StepPage {
    /// The first and the last build at which it may have begun.
    pub earliest: Build,
    pub latest: Build,
    /// Some complete builds on each side.
    pub before: Vec<Build>,
    pub after: Vec<Build>,
    /// The one of those after it whose tests are compared.
    pub typical: RunId,
    pub changes: Changes,
}

/// A figure that is compared: its name, its key in JSON, how to get it, and how to show it.
struct Measure(&'static str, &'static str, fn(&Build) -> Option<f64>, fn(f64) -> String);

fn total(build: &Build, of_shard: fn(&Figures) -> Option<f64>) -> Option<f64> {
    build.shards.iter().map(|shard| of_shard(&shard.summary.figures)).sum()
}

fn of_straggler(build: &Build) -> Option<&Figures> {
    Some(&build.straggler()?.summary.figures)
}

fn whole(count: f64) -> String {
    number(count as u64)
}

/// A step may come from the runners or the sharding as well as from a test, and these outlast the logs.
const MEASURES: [Measure; 12] = [
    Measure("Wall time", "wall_seconds", |build| build.wall, span),
    Measure("Start-up of the longest shard", "startup_seconds", |build| of_straggler(build)?.startup, span),
    Measure("Its tests, from first to last", "duration_seconds", |build| of_straggler(build)?.duration(), span),
    Measure("Its wrap-up", "wrap_up_seconds", |build| of_straggler(build)?.wrap_up, span),
    Measure("Machine time", "machine_seconds", Build::machine_time, span),
    Measure("Tests", "tests", |build| total(build, |figures| Some(figures.collected.into())), whole),
    Measure("Their CPU time", "cpu_seconds", |build| total(build, |figures| Some(figures.time?.cpu)), span),
    Measure(
        "Their time queued for a CPU",
        "runqueue_seconds",
        |build| total(build, |figures| figures.time?.runqueue),
        span,
    ),
    Measure("Their wait", "wait_seconds", |build| total(build, |figures| Some(figures.time?.wait)), span),
    Measure("Shards", "shards", |build| Some(build.shards.len() as f64), whole),
    Measure("Slots", "slots", |build| Some(build.slots().into()), whole),
    Measure("Utilization", "utilization", Build::utilization, percent),
];

impl StepPage {
    fn medians(&self, figure: fn(&Build) -> Option<f64>) -> [Option<f64>; 2] {
        [&self.before, &self.after].map(|builds| median(&mut Vec::from_iter(builds.iter().filter_map(figure))))
    }

    fn figures(&self) -> Markup {
        let cells = |&Measure(name, _, figure, show): &Measure| {
            let [before, after] = self.medians(figure);
            let change =
                before.zip(after).filter(|&(before, _)| before > 0.0).map(|(before, after)| after / before - 1.0);
            let change = change.filter(|change| change.abs() >= 0.005).map(signed_percent).unwrap_or_default();
            before.or(after).map(|_| row(html! { (name) }, [or_dash(before, show), or_dash(after, show), change]))
        };
        html! {
            h2 { "The medians of " (counted(self.before.len(), "build")) " before, and " (number(self.after.len())) " after" }
            (rows(&["Figure", "Before", "After", "Change"], MEASURES.iter().filter_map(cells)))
        }
    }
}

impl Page for StepPage {
    fn title(&self) -> String {
        format!("What changed in {}", build_heading(&self.latest))
    }

    fn content(&self, here: &Address) -> Markup {
        let link = |build: &Build| linked(&build_heading(build), Some(here.build(build.run_id())));
        html! {
            h1 { "What changed on " (minute(self.latest.finished_at())) }
            p.quiet { "In " (here.pipeline_link(&self.latest.pipeline)) }
            @if let [Some(before), Some(after)] = self.medians(|build| build.wall) {
                p.verdict.good[after <= before] { "In the builds on each side, wall time went from " (span(before)) " to " (span(after)) "." }
            }
            @if self.before.is_empty() {
                p.advice { "No complete build of its branch came before " (link(&self.earliest)) "." }
            } @else if self.earliest.run_id() == self.latest.run_id() {
                p.advice { "It began with " (link(&self.latest)) "." }
            } @else {
                p.advice { "It began between " (link(&self.earliest)) " and " (link(&self.latest)) "." }
            }
            h2 { "Tests and fixtures" }
            (self.changes.markup(&self.latest.pipeline, ROWS_ON_A_PAGE, here))
            @if let Changes::Compared(_) = self.changes {
                p.quiet { "That is " a href=(here.build(self.typical)) { "a typical build after the step" } ", against the last ones before it." }
            }
            (self.figures())
        }
    }

    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let [before, after] = [0, 1]
            .map(|side| MEASURES.iter().map(|&Measure(_, key, figure, _)| (key, self.medians(figure)[side])).collect());
        write_line(out, &Keys { before, after, changes: self.changes.keys() })
    }
}

#[derive(Serialize)]
struct Keys<'a> {
    before: BTreeMap<&'static str, Option<f64>>,
    after: BTreeMap<&'static str, Option<f64>>,
    #[serde(flatten)]
    changes: ChangesKeys<'a>,
}
