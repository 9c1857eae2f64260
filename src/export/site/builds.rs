//! The list of builds.

use std::io;

use maud::{Markup, html};

use super::{Address, Page, write_line};
use crate::export::digest::{build_heading, or_dash};
use crate::export::html::page::{linked, row, rows};
use crate::export::json::BuildList;
use crate::export::text::{minute, printable};
use crate::export::words::{counted, percent, span};
use crate::model::Build;

pub struct BuildsPage {
    /// The newest first.
    pub builds: Vec<Build>,
    /// The cursor of the next page.
    pub next: Option<String>,
}

fn result(build: &Build) -> Markup {
    let gap = match build.missing.count {
        0 if build.is_complete() => None,
        0 => Some("incomplete".into()),
        shards => Some(format!("{} missing", counted(shards, "shard"))),
    };
    let has_tests = build.shards.iter().any(|shard| shard.summary.figures.collected > 0);
    match (build.has_failed(), gap) {
        (true, gap) => html! { span.failed { "✕ failed" @if let Some(gap) = gap { ", " (gap) } } },
        (false, Some(gap)) => html! { span.failed { "○ " (gap) } },
        (false, None) if !has_tests => html! { "no tests" },
        (false, None) => html! { "passed" @if !build.replaced.is_empty() { " on a retry" } },
    }
}

pub fn table(builds: &[Build], here: &Address) -> Markup {
    let cells = |build: &Build| {
        let times =
            [or_dash(build.wall, span), or_dash(build.machine_time(), span), or_dash(build.utilization(), percent)];
        let mut cells = row(linked(&build_heading(build), Some(here.build(build.run_id()))), times);
        cells.splice(1..1, [html! { (minute(build.finished_at())) }, result(build)]);
        cells
    };
    rows(&["Build", "Finished", "Result", "Wall time", "Machine time", "Utilization"], builds.iter().map(cells))
}

/// What a list is narrowed by, each with a link that takes it away.
pub fn filters(here: &Address) -> Markup {
    let shown = Vec::from_iter(here.pairs().filter(|(name, _)| !["limit", "before"].contains(name)));
    html! { @if !shown.is_empty() { nav.quiet aria-label="Filters" {
        "Only"
        @for (name, value) in shown {
            @let filter = if value.is_empty() { format!("without a {name}") } else { format!("{name} {}", printable(value)) };
            a href=(here.changed(&[name, "before"], &[])) aria-label={ "Remove the filter " (filter) } { (filter) " ✕" }
        }
    } } }
}

impl BuildsPage {
    /// The table and the way on, or why there is none.
    pub(super) fn list(&self, here: &Address) -> Markup {
        html! {
            @if !self.builds.is_empty() {
                (table(&self.builds, here))
            } @else if here.pairs().all(|(name, _)| name == "limit") {
                p { "No builds yet. Record one with " code { "pytest --slotscope" } ", and send it with " code { "slotscope push --server URL slotscope.jsonl" } "." }
            } @else {
                p { "No build matches these filters. Remove one, or see " a href=(here.to("builds", &[])) { "all builds" } "." }
            }
            nav aria-label="Pages" {
                @if here.get("before").is_some() { a href=(here.changed(&["before"], &[])) { "← Newest" } }
                @if let Some(next) = &self.next {
                    a href=(here.to("builds", &Vec::from_iter(here.pairs().filter(|&(name, _)| name != "before").chain([("before", next.as_str())])))) { "Older builds →" }
                }
            }
        }
    }

    pub(super) fn keys(&self) -> BuildList<'_> {
        BuildList::new(&self.builds, self.next.as_deref())
    }
}

impl Page for BuildsPage {
    fn title(&self) -> String {
        "Builds".into()
    }

    fn content(&self, here: &Address) -> Markup {
        let fields = [("branch", "Branch"), ("commit", "Commit"), ("build", "Build")];
        html! {
            h1 { "Builds" }
            form.controls action=(here.to("builds", &[])) {
                (here.hidden_fields(&["branch", "commit", "build", "since", "until", "before"]))
                @for (name, label) in fields { label { (label) input name=(name) value=[here.get(name)]; } }
                (here.date_fields())
                button { "Show" }
            }
            (filters(here))
            div #live data-live { (self.list(here)) }
        }
    }

    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        write_line(out, &self.keys())
    }
}
