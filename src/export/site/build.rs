//! One build: its shards, what is missing, and what changed against its baseline.

use std::io;

use maud::{Markup, html};
use serde::Serialize;

use super::changes::{Changes, ChangesKeys};
use super::{Address, Page, write_line};
use crate::engine::{BuildReport, Places};
use crate::export::digest::{build_heading, some_of};
use crate::export::html::build::{figures_and_account, verdict_and_shards};
use crate::export::html::page::{linked, row, rows};
use crate::export::html::places::{self, where_the_time_is};
use crate::export::json::{BuildLine, PlacesKeys};
use crate::export::text::{minute, printable};
use crate::export::words::{signed_percent, span};
use crate::model::{Ending, LabelName, RunId, Summary};

const ROWS: usize = 25;

pub struct BuildPage {
    pub report: BuildReport,
    /// If all its logs are kept.
    pub places: Option<Places>,
    /// The tests that failed in it at least once, those that failed for good first.
    pub failures: Vec<FailedTest>,
    /// The branch of its baseline.
    pub base: String,
    /// The usual wall time of that branch's builds before it.
    pub usual_wall: Option<f64>,
    pub changes: Changes,
    /// The builds before and after it on its own branch.
    pub previous: Option<RunId>,
    pub next: Option<RunId>,
    /// A missing shard may yet arrive.
    pub may_grow: bool,
}

pub struct FailedTest {
    pub id: String,
    pub ending: Ending,
    pub run_id: RunId,
    pub shard: Option<String>,
}

impl BuildPage {
    fn links(&self, here: &Address) -> Markup {
        let (build, labels) = (&self.report.build, self.report.build.labels());
        let (branch, commit) = (labels.standard(LabelName::Branch), labels.standard(LabelName::Commit));
        html! { nav.quiet aria-label="Related" {
            span { "Finished " (minute(build.finished_at())) }
            span { "Pipeline " (here.pipeline_link(&build.pipeline)) }
            @if let Some(branch) = branch { a href=(here.within("builds", &build.pipeline, &[("branch", branch)])) { "Builds of this branch" } }
            @if let Some(commit) = commit { a href=(here.to("builds", &[("commit", commit)])) { "Builds of this commit" } }
            @if let Some(previous) = self.previous { a href=(here.build(previous)) { "Previous build" } }
            @if let Some(next) = self.next { a href=(here.build(next)) { "Next build" } }
            @if let Some(url) = labels.link() { a href=(url) { "CI job" } }
        } }
    }

    fn failures(&self, here: &Address) -> Markup {
        let cells = |FailedTest { id, ending, run_id, shard }: &FailedTest| {
            let mut cells =
                row(linked(id, Some(here.test(&self.report.build.pipeline, id))), [<&str>::from(ending).into()]);
            let report = here.to(&format!("runs/{run_id}"), &[("q", id)]);
            cells
                .push(linked(&shard.as_ref().map_or("its run".into(), |shard| format!("shard {shard}")), Some(report)));
            cells
        };
        html! { @if !self.failures.is_empty() {
            h2 { (some_of("Tests that failed at least once", ROWS, self.failures.len())) }
            (rows(&["Test", "Ending", "In"], self.failures.iter().take(ROWS).map(cells)))
        } }
    }

    fn against_the_baseline(&self, here: &Address) -> Markup {
        let build = &self.report.build;
        html! {
            h2 { "Against the builds " @if !self.base.is_empty() { "of " (printable(&self.base)) " " } "before it" }
            @if let Some((wall, usual)) = build.wall.zip(self.usual_wall).filter(|_| build.is_complete()) {
                p { "It took " (span(wall)) ", and they usually took " (span(usual)) ": " (signed_percent(wall / usual - 1.0)) "." }
            }
            (self.changes.markup(&build.pipeline, ROWS, here))
        }
    }
}

impl Page for BuildPage {
    fn title(&self) -> String {
        build_heading(&self.report.build)
    }

    fn content(&self, here: &Address) -> Markup {
        let run = |run: &Summary| here.run(run.run_id);
        let test = |id: &str| Some(here.test(&self.report.build.pipeline, id));
        let search = |path: &str| Some(here.to("search", &[("q", path)]));
        html! {
            h1 { (printable(&self.title())) }
            div #live data-live[self.may_grow] {
                (self.links(here))
                (verdict_and_shards(&self.report, &run))
                @if self.may_grow { p.quiet { "This page takes in each shard as it arrives." } }
                (self.failures(here))
                (self.against_the_baseline(here))
                (figures_and_account(&self.report, &run))
                @if let Some(all) = &self.places { (where_the_time_is(places::TITLE, all, &search, Some(places::tests(all, &test)))) }
            }
        }
    }

    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let failure = |failure| {
            let FailedTest { id, ending, run_id, .. }: &FailedTest = failure;
            FailureKeys { nodeid: id, ending: ending.into(), run_id: run_id.to_string() }
        };
        let keys = Keys {
            build: BuildLine::of(&self.report),
            failures: self.places.as_ref().map(|_| self.failures.iter().map(failure).collect()),
            base: &self.base,
            usual_wall_seconds: self.usual_wall,
            changes: self.changes.keys(),
            places: self.places.as_ref().map(PlacesKeys::of),
        };
        write_line(out, &keys)
    }
}

#[derive(Serialize)]
struct Keys<'a> {
    #[serde(flatten)]
    build: BuildLine<'a>,
    failures: Option<Vec<FailureKeys<'a>>>,
    base: &'a str,
    usual_wall_seconds: Option<f64>,
    #[serde(flatten)]
    changes: ChangesKeys<'a>,
    places: Option<PlacesKeys<'a>>,
}

#[derive(Serialize)]
struct FailureKeys<'a> {
    nodeid: &'a str,
    ending: &'static str,
    run_id: String,
}
