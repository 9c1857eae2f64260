//! What a search finds.

use std::io;

use maud::{Markup, html};
use serde::Serialize;

use super::{Address, Page, PipelineKeys, builds, write_line};
use crate::export::html::page::linked;
use crate::export::json::BuildList;
use crate::export::text::printable;
use crate::model::{Build, Pipeline};

pub struct SearchPage {
    pub text: String,
    pub pipelines: Vec<Pipeline>,
    pub branches: Vec<String>,
    pub builds: Vec<Build>,
    pub tests: Vec<String>,
}

impl SearchPage {
    /// The most that are found of each kind.
    pub const MOST: u32 = 100;
}

fn list(title: &str, items: Vec<Markup>) -> Markup {
    html! { @if !items.is_empty() {
        h2 { (title) @if items.len() == SearchPage::MOST as usize { " " span.quiet { "the first " (items.len()) } } }
        ul.found { @for item in items { li { (item) } } }
    } }
}

impl Page for SearchPage {
    fn title(&self) -> String {
        format!("Search for {}", self.text)
    }

    fn content(&self, here: &Address) -> Markup {
        let branch = |branch: &String| linked(branch, Some(here.to("builds", &[("branch", branch)])));
        let test = |id: &String| linked(id, Some(here.to("tests", &[("days", "90"), ("id", id)])));
        html! {
            h1 { "Search for “" (printable(&self.text)) "”" }
            @if !self.builds.is_empty() { h2 { "Builds" } (builds::table(&self.builds, here)) }
            (list("Pipelines", self.pipelines.iter().map(|pipeline| here.pipeline_link(pipeline)).collect()))
            (list("Branches", self.branches.iter().map(branch).collect()))
            (list("Tests", self.tests.iter().map(test).collect()))
            @if self.pipelines.is_empty() && self.branches.is_empty() && self.builds.is_empty() && self.tests.is_empty() {
                p.verdict { "Nothing here has that name." }
                p {
                    "Try the first four or more characters of a commit, the whole name of a build, or part of a branch, a pipeline or a test's id. "
                    "Or find a build " a href=(here.to("builds", &[])) { "by its date" } "."
                }
            }
        }
    }

    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let pipelines = self.pipelines.iter().map(PipelineKeys::of).collect();
        write_line(
            out,
            &Keys {
                pipelines,
                branches: &self.branches,
                builds: BuildList::new(&self.builds, None),
                tests: &self.tests,
            },
        )
    }
}

#[derive(Serialize)]
struct Keys<'a> {
    pipelines: Vec<PipelineKeys<'a>>,
    branches: &'a [String],
    #[serde(flatten)]
    builds: BuildList<'a>,
    tests: &'a [String],
}
