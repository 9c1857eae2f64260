//! The server's pages. Each file has one page's facts, its HTML and its JSON, so that the two forms cannot drift apart.

mod build;
mod builds;
mod changes;
mod chart;
mod links;
mod overview;
mod pipeline;
mod pipeline_keys;
mod run;
mod search;
mod step;
mod test;

use std::io;

pub use build::{BuildPage, FailedTest};
pub use builds::BuildsPage;
pub use changes::Changes;
pub use links::{ALL_BRANCHES, Address};
use maud::{Markup, html};
pub use overview::{Glance, Overview};
pub use pipeline::{Figure, PipelinePage};
pub use run::{NoLog, RunPage};
pub use search::SearchPage;
use serde::Serialize;
pub use step::StepPage;
pub use test::{TestInPipeline, TestPage};

use super::html::page::{Frame, page};
use super::json::write_line;
use super::text::printable;
use crate::model::Pipeline;

/// What a page knows, in both its forms.
pub trait Page {
    /// Besides those of every page.
    const SCRIPTS: &[&str] = &[];

    fn title(&self) -> String;
    fn content(&self, here: &Address) -> Markup;
    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()>;
}

pub fn html<P: Page>(facts: &P, here: &Address) -> String {
    let footer = html! { " · Times are in UTC · " a href=(here.as_json()) { "This page as JSON" } };
    framed(&facts.title(), &facts.content(here), P::SCRIPTS, here, footer)
}

/// Why there is no page, and where to go instead.
pub fn error(title: &str, reason: &str, here: &Address) -> String {
    let content = html! {
        h1 { (title) }
        p.verdict { (printable(reason)) }
        p { "Go to the " a href=(here.to("", &[])) { "pipelines" } " or the " a href=(here.to("builds", &[])) { "latest builds" } ", or search above." }
    };
    framed(title, &content, &[], here, html! {})
}

fn framed(title: &str, content: &Markup, scripts: &[&'static str], here: &Address, footer: Markup) -> String {
    let is_here = |path: &str| (here.path == path).then_some("page");
    let header = html! {
        nav aria-label="Site" {
            b { "slotscope" }
            a href=(here.to("", &[])) aria-current=[is_here("")] { "Pipelines" }
            a href=(here.to("builds", &[])) aria-current=[is_here("builds")] { "Builds" }
        }
        form.controls role="search" action=(here.to("search", &[])) {
            input type="search" name="q" required value=[is_here("search").and(here.get("q"))]
                placeholder="Commit, branch, build or test" aria-label="Search for a commit, branch, build or test";
            button { "Search" }
        }
    };
    page(title, content, &[&[include_str!("site.js")], scripts].concat(), Some(Frame { header, footer }))
}

#[derive(Serialize)]
struct PipelineKeys<'a> {
    repo: Option<&'a str>,
    suite: &'a str,
    variant: Option<&'a str>,
}

impl<'a> PipelineKeys<'a> {
    fn of(Pipeline { repo, suite, variant }: &'a Pipeline) -> Self {
        Self { repo: repo.as_deref(), suite, variant: variant.as_deref() }
    }
}
