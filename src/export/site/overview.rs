//! The front page: the pipelines at a glance, the runs in progress, and the latest builds.

use std::collections::BTreeMap;
use std::io;

use maud::{Markup, html};
use serde::Serialize;

use super::builds::{BuildsPage, filters};
use super::{Address, Page, PipelineKeys, write_line};
use crate::engine::trend::{Direction, USUAL_BUILDS, usual_wall};
use crate::export::digest::{heading, or_dash, pipeline_name, some_of};
use crate::export::html::page::{linked, row, rows};
use crate::export::json::BuildList;
use crate::export::text::{minute, printable};
use crate::export::words::{number, percent, signed_percent, span};
use crate::metrics::Live;
use crate::model::{BuildPoint, BuildSums, Pipeline, Progress, median};

pub struct Overview {
    /// The most recently active first.
    pub glances: Vec<Glance>,
    /// How many pipelines there are in all.
    pub pipelines: usize,
    pub live: Vec<Live>,
    pub latest: BuildsPage,
}

/// How one pipeline is doing.
pub struct Glance {
    pub pipeline: Pipeline,
    /// The branch that `builds` and `direction` are of.
    pub branch: String,
    /// The latest, the oldest of them first.
    pub builds: Vec<BuildPoint>,
    pub direction: Option<Direction>,
    /// The builds of all branches, in the week up to the last of them.
    pub week: BuildSums,
    pub last_at: f64,
}

fn sparkline(builds: &[BuildPoint]) -> Markup {
    let walls = Vec::from_iter(builds.iter().filter_map(BuildPoint::comparable_wall));
    // From the bottom to the top is from half to one and a half times the median.
    let usual = median(&mut walls.clone()).unwrap_or(1.0);
    let height = |wall: f64| 21.0 - 20.0 * (wall / usual - 0.5).clamp(0.0, 1.0);
    let point = |(at, &wall): (usize, &f64)| format!("{},{:.1} ", 120 * at / (walls.len() - 1), height(wall));
    html! { @if walls.len() > 1 {
        svg.spark viewBox="0 0 120 22" role="img" aria-label="Wall time of the latest builds" {
            polyline points=(String::from_iter(walls.iter().enumerate().map(point))) {}
        }
    } }
}

fn direction(direction: Option<Direction>) -> Markup {
    match direction {
        None => html! { "–" },
        Some(Direction { is_steady: true, .. }) => html! { "steady" },
        Some(Direction { change, is_beyond_noise: false, .. }) => {
            html! { (signed_percent(change)) " " span.quiet { "or just noise" } }
        }
        Some(Direction { change, .. }) => {
            html! { b.slower[change > 0.0] { (if change > 0.0 { "↑ " } else { "↓ " }) (signed_percent(change)) } }
        }
    }
}

impl Overview {
    fn pipelines(&self, here: &Address) -> Markup {
        let cells = |Glance { pipeline, branch, builds, direction: way, week, last_at }: &Glance| {
            let chosen = Vec::from_iter(here.get("branch").map(|branch| ("branch", branch)));
            let name = linked(&pipeline_name(pipeline), Some(here.within("pipeline", pipeline, &chosen)));
            let of_week = [
                number(week.builds),
                or_dash(week.flaky_share, percent),
                or_dash(week.machine_time, span),
                minute(*last_at),
            ];
            let mut cells = row(html! { (name) " " span.quiet { (printable(branch)) } }, of_week);
            cells.splice(1..1, [html! { (or_dash(usual_wall(builds), span)) }, direction(*way), sparkline(builds)]);
            cells
        };
        let header = [
            "Pipeline",
            "Usual wall time",
            "Direction",
            "Latest builds",
            "Builds a week",
            "Flaky",
            "Machine time",
            "Last build",
        ];
        html! { @if !self.glances.is_empty() {
            (rows(&header, self.glances.iter().map(cells)))
            p.quiet {
                "The usual wall time is the median of the branch's last " (USUAL_BUILDS) " complete builds, and its direction is against a week before, or against its first builds. "
                "The other figures are of all branches, in the week up to the last build. "
                "A build is flaky if a test or a shard failed, and passed when it was run again."
            }
        } }
    }

    fn running(&self) -> Markup {
        let cells = |Live { progress, quiet, log }: &Live| {
            let queued = progress.queued.map_or("–".into(), number);
            let name = html! { (printable(&heading(&progress.labels))) " " span.quiet { (printable(log)) } };
            row(
                name,
                [number(progress.active), number(progress.finished), queued, format!("{} ago", span(quiet.round()))],
            )
        };
        html! { @if !self.live.is_empty() {
            h2 { "Running" }
            (rows(&["Run", "Active", "Finished", "Still to run", "Last event"], self.live.iter().map(cells)))
        } }
    }
}

impl Page for Overview {
    fn title(&self) -> String {
        some_of("Pipelines", self.glances.len(), self.pipelines)
    }

    fn content(&self, here: &Address) -> Markup {
        html! {
            h1 { (self.title()) }
            (filters(here))
            div #live data-live {
                (self.pipelines(here))
                (self.running())
                @if !self.latest.builds.is_empty() { h2 { "Latest builds" } }
                (self.latest.list(here))
            }
        }
    }

    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let (pipelines, running) = (self.glances.iter().map(GlanceKeys::of), self.live.iter().map(RunningKeys::of));
        write_line(
            out,
            &Keys { pipelines: pipelines.collect(), running: running.collect(), latest: self.latest.keys() },
        )
    }
}

#[derive(Serialize)]
struct Keys<'a> {
    pipelines: Vec<GlanceKeys<'a>>,
    running: Vec<RunningKeys<'a>>,
    #[serde(flatten)]
    latest: BuildList<'a>,
}

#[derive(Serialize)]
struct GlanceKeys<'a> {
    #[serde(flatten)]
    pipeline: PipelineKeys<'a>,
    branch: &'a str,
    usual_wall_seconds: Option<f64>,
    change: Option<f64>,
    steady: Option<bool>,
    beyond_noise: Option<bool>,
    builds: u32,
    flaky_share: Option<f64>,
    machine_seconds: Option<f64>,
    last_timestamp_seconds: f64,
}

impl<'a> GlanceKeys<'a> {
    fn of(Glance { pipeline, branch, builds, direction, week, last_at }: &'a Glance) -> Self {
        Self {
            pipeline: PipelineKeys::of(pipeline),
            branch,
            usual_wall_seconds: usual_wall(builds),
            change: direction.map(|direction| direction.change),
            steady: direction.map(|direction| direction.is_steady),
            beyond_noise: direction.map(|direction| direction.is_beyond_noise),
            builds: week.builds,
            flaky_share: week.flaky_share,
            machine_seconds: week.machine_time,
            last_timestamp_seconds: *last_at,
        }
    }
}

#[derive(Serialize)]
struct RunningKeys<'a> {
    log: &'a str,
    labels: BTreeMap<&'a str, &'a str>,
    active_tests: u32,
    finished_tests: u32,
    queued_tests: Option<u32>,
    quiet_seconds: f64,
}

impl<'a> RunningKeys<'a> {
    fn of(Live { log, progress: Progress { labels, active, finished, queued, .. }, quiet }: &'a Live) -> Self {
        Self {
            log,
            labels: labels.iter().collect(),
            active_tests: *active,
            finished_tests: *finished,
            queued_tests: *queued,
            quiet_seconds: *quiet,
        }
    }
}
