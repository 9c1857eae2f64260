//! One pipeline: a point for each build, its lasting steps, and its tests.

use std::io;
use std::ops::Range;

use maud::{Markup, html};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::changes::Changes;
use super::chart::{self, Chart, Mark, Point, StepMark};
use super::pipeline_keys::Keys;
use super::{ALL_BRANCHES, Address, Page, builds, write_line};
use crate::engine::Places;
use crate::engine::trend::{Step, USUAL_BUILDS, usual_wall};
use crate::export::digest::{Headline, or_dash, pipeline_name};
use crate::export::flaky;
use crate::export::html::page::{legend, linked, linked_table, row, rows, tiles};
use crate::export::html::places::{self, where_the_time_is};
use crate::export::text::{minute, printable, short_commit, timestamp};
use crate::export::words::{number, percent, signed_percent, span};
use crate::model::{Build, BuildPoint, BuildSums, Flakiness, Pipeline};

const ROWS: usize = 10;

/// What the chart shows of each build.
#[derive(Clone, Copy, Default, PartialEq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Figure {
    #[default]
    Wall,
    Machine,
    Utilization,
}

impl Figure {
    fn name(self) -> &'static str {
        match self {
            Self::Wall => "Wall time",
            Self::Machine => "Machine time",
            Self::Utilization => "Utilization",
        }
    }

    fn of(self, build: &BuildPoint) -> Option<f64> {
        match self {
            Self::Wall => build.wall,
            Self::Machine => build.machine_time,
            Self::Utilization => build.utilization,
        }
    }
}

pub struct PipelinePage {
    pub pipeline: Pipeline,
    /// It is empty for builds without one, and may be [`ALL_BRANCHES`].
    pub branch: String,
    /// Some others to choose from.
    pub branches: Vec<String>,
    /// In seconds since the epoch.
    pub range: Range<f64>,
    /// The length of the range, if it was given so.
    pub days: Option<u32>,
    pub figure: Figure,
    /// The builds in the range, and some on each side of it. Steps are given by their places here.
    pub builds: Vec<BuildPoint>,
    /// The places of those in the range.
    pub shown: Range<usize>,
    pub steps: Vec<Step>,
    pub sums: BuildSums,
    /// The newest first.
    pub latest: Vec<Build>,
    /// Of the latest complete build, if its logs are kept.
    pub places: Option<Places>,
    /// From the first builds to the latest.
    pub growth: Changes,
    /// Of the range's last week. It is unknown while the history of tests is being filled.
    pub flakiness: Option<Flakiness>,
}

/// Its commit and its label, each if it has one. A year has many, so a long label is cut.
fn name(build: &BuildPoint) -> String {
    let label = build.name.as_deref().map(|name| format!("build {}", &name[..name.floor_char_boundary(40)]));
    let parts = [build.commit.as_deref().map(short_commit), label.as_deref()];
    printable(&Vec::from_iter(parts.into_iter().flatten()).join(" · "))
}

fn name_or_time(build: &BuildPoint) -> String {
    Some(name(build)).filter(|name| !name.is_empty()).unwrap_or_else(|| minute(build.finished_at))
}

impl PipelinePage {
    pub(super) fn in_range(&self) -> &[BuildPoint] {
        &self.builds[self.shown.clone()]
    }

    fn step_address(&self, step: &Step, here: &Address) -> String {
        let earliest = self.builds[step.earliest].run_id.to_string();
        here.to(&format!("changes/{}", self.builds[step.latest].run_id), &[("from", &earliest)])
    }

    fn controls(&self, here: &Address) -> Markup {
        html! {
            form.controls action=(here.to("pipeline", &[])) {
                (here.hidden_fields(&["branch", "figure", "since", "until"]))
                label { "Branch" input name="branch" list="branches" value=(self.branch) placeholder="none"; }
                datalist #branches {
                    option value=(ALL_BRANCHES) { "all branches" }
                    @for branch in self.branches.iter().filter(|branch| !branch.is_empty()) { option value=(branch) {} }
                }
                (here.date_fields())
                label { "Figure" select name="figure" { @for &figure in Figure::VARIANTS {
                    option value=(<&str>::from(figure)) selected[figure == self.figure] { (figure.name()) }
                } } }
                button { "Show" }
            }
            nav aria-label="Range" {
                (here.ranges(self.days))
                @if self.branch == ALL_BRANCHES {
                    a href=(here.changed(&["branch"], &[])) { "The main branch" }
                } @else if self.branches.iter().any(|other| *other != self.branch) {
                    a href=(here.changed(&[], &[("branch", ALL_BRANCHES)])) { "All branches" }
                }
            }
        }
    }

    fn headlines(&self) -> [Headline; 4] {
        let (builds, sums) = (self.in_range(), self.sums);
        let failed = builds.iter().filter(|build| build.has_failed).count();
        let incomplete = builds.iter().filter(|build| !build.is_complete).count();
        let tile = |name, value, detail: String| Headline { name, value, details: vec![detail] };
        [
            tile(
                "Usual wall time",
                or_dash(usual_wall(builds), span),
                format!("the median of the latest complete builds, up to {USUAL_BUILDS}"),
            ),
            tile(
                "Builds",
                number(sums.builds),
                format!("{} failed, {} incomplete", number(failed), number(incomplete)),
            ),
            tile("Flaky builds", or_dash(sums.flaky_share, percent), "a test or a shard passed when run again".into()),
            tile("Machine time", or_dash(sums.machine_time, span), "of all their shards together".into()),
        ]
    }

    fn chart(&self, here: &Address) -> Markup {
        let point = |build: &BuildPoint| {
            let (mark, state) = match (build.is_complete, build.has_failed) {
                (true, false) => (Mark::Dot, ""),
                (true, true) => (Mark::Cross, "\nfailed"),
                (false, false) => (Mark::Ring, "\nincomplete"),
                (false, true) => (Mark::Stopped, "\nfailed, incomplete"),
            };
            let (value, text) = (self.figure.of(build).map(|value| value as f32), name(build) + state);
            Point(build.finished_at as i64, value, mark, text.trim_start().into(), build.run_id.to_string())
        };
        let mark = |step: &Step| {
            let build = &self.builds[step.build];
            let at = match build.commit.as_deref() {
                _ if step.is_queueing => " from queueing".into(),
                Some(commit) => format!(" at {}", printable(short_commit(commit))),
                None => String::new(),
            };
            StepMark {
                time: build.finished_at as i64,
                text: signed_percent(step.change()) + &at,
                link: self.step_address(step, here),
            }
        };
        let points = Vec::from_iter(self.in_range().iter().map(point));
        let chart = Chart {
            // A young pipeline's builds would be squeezed into a corner of a month.
            from: points.first().map_or(self.range.start, |first| first.0 as f64),
            to: points.last().map_or(self.range.end, |last| last.0 as f64),
            is_share: self.figure == Figure::Utilization,
            is_daily: false,
            link: here.to("builds/", &[]),
            points,
            steps: self.steps.iter().filter(|_| self.figure == Figure::Wall).map(mark).collect(),
        };
        let keys = [
            ("dot", "passed"),
            ("cross", "failed"),
            ("ring", "incomplete"),
            ("above", "above the scale"),
            ("median", "median"),
            ("step", "lasting step"),
        ];
        html! {
            h2 { (self.figure.name()) " of each build" }
            (chart.markup(self.figure.name()))
            (legend(&keys))
            p.quiet { "Choose a point to open its build, or drag to zoom. Keys: ← and → choose, Enter opens." }
        }
    }

    fn steps_table(&self, here: &Address) -> Markup {
        let cells = |step: &Step| {
            let link =
                |place: usize| linked(&name_or_time(&self.builds[place]), Some(here.build(self.builds[place].run_id)));
            let began = html! {
                (link(step.build))
                @if step.earliest < step.latest { div.quiet { "It may be any build from " (link(step.earliest)) " to " (link(step.latest)) } }
                @if step.is_unqueued { div.quiet { "These times leave out queueing for a CPU, which varied by more." } }
                @if step.is_queueing { div.quiet { "This is mostly queueing for a CPU: the runners' load changed, or the number of workers." } }
            };
            let times = [
                minute(self.builds[step.build].finished_at),
                signed_percent(step.change()),
                span(step.before),
                span(step.after),
            ];
            [row(began, times), vec![html! { a href=(self.step_address(step, here)) { "What changed" } }]].concat()
        };
        html! {
            h2 { "Lasting steps in wall time" }
            @if !self.steps.is_empty() {
                (rows(&["Began at", "When", "Change", "Was", "Became", "Why"], self.steps.iter().rev().map(cells)))
                p.quiet { "The times are means over up to 100 builds on each side." }
            } @else if self.branch == ALL_BRANCHES {
                p { "Steps are looked for in one branch at a time." }
            } @else {
                p { "None in this range. A step is marked from 5% on, once it stands out from the noise for 15 builds." }
            }
        }
    }

    fn latest_builds(&self, here: &Address) -> Markup {
        let until = here.get("until").map(|_| timestamp(self.range.end));
        let branch = (self.branch != ALL_BRANCHES).then_some(("branch", self.branch.as_str()));
        let filter = Vec::from_iter(branch.into_iter().chain(until.as_deref().map(|until| ("until", until))));
        html! {
            h2 { "Latest builds" }
            (builds::table(&self.latest, here))
            p { a href=(here.within("builds", &self.pipeline, &filter)) { "More builds →" } }
        }
    }

    fn tests(&self, here: &Address) -> Markup {
        let test = |id: &str| Some(here.test(&self.pipeline, id));
        let search = |path: &str| Some(here.to("search", &[("q", path)]));
        html! {
            h2 { "What grew, from the first builds of this range to the latest" }
            (self.growth.markup(&self.pipeline, ROWS, here))
            @if let Some(all) = &self.places {
                (where_the_time_is("Where the time is, in the latest complete build", all, &search, Some(places::tests(all, &test))))
            }
            h2 { "Flaky tests, in the last week of this range" }
            @if let Some(flakiness) = &self.flakiness {
                p { (flaky::verdict(flakiness)) }
                (linked_table(&flaky::table(&flakiness.tests, ROWS), |row| test(&flakiness.tests[row].nodeid)))
            } @else {
                p { "The server is still reading its stored logs into the history of tests." }
            }
        }
    }
}

impl Page for PipelinePage {
    const SCRIPTS: &[&str] = chart::SCRIPTS;

    fn title(&self) -> String {
        pipeline_name(&self.pipeline)
    }

    fn content(&self, here: &Address) -> Markup {
        let branch = match self.branch.as_str() {
            "" => "without a branch".into(),
            ALL_BRANCHES => "of all branches".into(),
            branch => format!("of the branch {}", printable(branch)),
        };
        let range = format!("{branch}, from {} to {}", minute(self.range.start), minute(self.range.end));
        html! {
            h1 { (printable(&self.title())) }
            p.quiet { "Builds " (range) }
            (self.controls(here))
            @if self.shown.is_empty() {
                p.verdict { "There is no build " (range) "." }
                p { "See " a href=(here.within("pipeline", &self.pipeline, &[])) { "the main branch's last month" } ", or "
                    a href=(here.within("builds", &self.pipeline, &[])) { "all builds of this pipeline" } "." }
            } @else {
                (tiles(self.headlines()))
                (self.chart(here))
                (self.steps_table(here))
                (self.latest_builds(here))
                (self.tests(here))
            }
        }
    }

    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        write_line(out, &Keys::of(self))
    }
}
