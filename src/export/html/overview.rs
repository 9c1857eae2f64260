//! The server's front page: trends for each pipeline, runs in progress, and recent runs.

use maud::{Markup, html};

use super::page::page;
use crate::export::digest::{build_heading, heading, or_dash, pipeline_name};
use crate::export::text::{printable, timestamp};
use crate::export::words::{counted, percent, span};
use crate::metrics::Live;
use crate::model::{Build, Figures, Pipeline, RunResult, Summary, median};

pub struct Overview<'a> {
    /// The parameters that the page is narrowed by.
    pub filter: &'a [(String, String)],
    pub pipelines: Vec<Pipeline>,
    /// The latest builds of some pipelines, oldest first.
    pub trends: Vec<Vec<Build>>,
    pub live: Vec<Live>,
    pub recent: Vec<Summary>,
    /// The cursor of the next page of runs.
    pub next: Option<String>,
}

impl Overview<'_> {
    /// A link to this page, with these parameters in place of any of their names.
    fn link(&self, changed: &[(&str, &str)]) -> String {
        let kept = self.filter.iter().filter(|(name, _)| changed.iter().all(|(other, _)| name != other));
        url::form_urlencoded::Serializer::for_suffix("?".to_owned(), 1)
            .extend_pairs(kept)
            .extend_pairs(changed)
            .finish()
    }

    fn link_to(&self, Pipeline { repo, suite, variant }: &Pipeline) -> String {
        let [repo, variant] = [repo, variant].map(|label| label.as_deref().unwrap_or_default());
        self.link(&[("repo", repo), ("suite", suite), ("variant", variant)])
    }
}

fn when(finished_at: f64) -> String {
    timestamp(finished_at).replace('T', " ").replace('Z', "")
}

pub fn overview(overview: &Overview) -> String {
    let content = html! {
        h1 { "slotscope" }
        @if overview.pipelines.len() > 1 || !overview.filter.is_empty() { nav {
            a href="?" { "Everything" }
            @for pipeline in &overview.pipelines { a href=(overview.link_to(pipeline)) { (printable(&pipeline_name(pipeline))) } }
        } }
        @for live in &overview.live {
            p.advice {
                b { "Running: " (printable(&heading(&live.progress.labels))) } " "
                (live.progress.active) " active, " (live.progress.finished) " finished"
                @if let Some(queued) = live.progress.queued { ", " (queued) " still to run" }
                "; last event " (span(live.quiet)) " ago"
            }
        }
        @for builds in &overview.trends { @if let Some(last) = builds.last() {
            h2 { (printable(&pipeline_name(&last.pipeline))) " " span.quiet { "last " (counted(builds.len(), "build")) } }
            (incomplete(builds))
            div.trends {
                (trend("Wall time", builds, |build| build.wall, span, 0.0))
                (trend("Utilization", builds, Build::utilization, percent, 1.0))
                (trend("Machine time", builds, Build::machine_time, span, 0.0))
            }
        } }
        @if !overview.recent.is_empty() {
            (recent(overview))
        } @else if overview.filter.is_empty() {
            p { "No runs yet. Record one with " code { "pytest --slotscope" } " and send it with " code { "slotscope push --server" } "." }
        } @else {
            p { "No run matches these parameters." }
        }
    };
    page(&if let [only] = &overview.pipelines[..] { pipeline_name(only) } else { "Runs".into() }, &content, None)
}

/// The rows of runs cannot show this: each run of such a build may have passed.
fn incomplete(builds: &[Build]) -> Markup {
    let why = |build: &Build| match (build.missing.count, build.tests_not_run()) {
        (0, 0) => "a run was cut short".into(),
        (0, tests) => format!("{} ran in no shard", counted(tests, "test")),
        (shards, _) => format!("{} missing", counted(shards, "shard")),
    };
    let incomplete = Vec::from_iter(builds.iter().filter(|build| !build.is_complete()));
    html! {
        @if let Some(latest) = incomplete.last() { p.quiet {
            (counted(incomplete.len(), "incomplete build")) ", drawn hollow. The latest is "
            (printable(&build_heading(latest))) ": " (why(latest)) "."
        } }
    }
}

fn recent(overview: &Overview) -> Markup {
    let result = |figures: &Figures| match figures.result() {
        RunResult::Incomplete if figures.has_failed() => "✕ failed, incomplete",
        RunResult::Incomplete => "○ incomplete",
        RunResult::Passed => "passed",
        RunResult::NoTests => "no tests",
        RunResult::Failed => "✕ failed",
    };
    html! {
        h2 { "Recent runs" }
        div.scroll { table.runs {
            thead { tr { @for name in ["Finished (UTC)", "Run", "Result", "Tests", "Wall time", "Utilization", "Underfill"] { th { (name) } } } }
            tbody { @for run in &overview.recent { tr {
                td { a href={ "runs/" (run.run_id) } { (when(run.figures.finished_at)) } }
                td { (printable(&heading(&run.labels))) }
                td { (result(&run.figures)) }
                td { (counted(run.figures.collected, "")) }
                td { (or_dash(run.figures.wall(), span)) }
                td { (or_dash(run.figures.utilization(), percent)) }
                td { (or_dash(run.figures.underfill(), span)) }
            } } }
        } }
        @if let Some(next) = &overview.next { nav { a href=(overview.link(&[("before", next)])) { "Older runs →" } } }
    }
}

/// A point for each build, evenly spaced, that links to its straggler's report. Incomplete builds are hollow, and not
/// part of the median.
fn trend(
    name: &str,
    builds: &[Build],
    figure: fn(&Build) -> Option<f64>,
    show: fn(f64) -> String,
    least_top: f64,
) -> Markup {
    let points: Vec<_> =
        builds.iter().enumerate().filter_map(|(at, build)| Some((at, build, figure(build)?))).collect();
    let top = points.iter().map(|&(.., value)| value).fold(least_top, f64::max);
    let is_usual = |build: &Build| build.is_complete() && build.utilization().is_some();
    let mut usual: Vec<_> = points.iter().filter(|(_, build, _)| is_usual(build)).map(|&(.., value)| value).collect();
    let latest = usual.last().copied();
    let median = median(&mut usual);
    let x = |at: usize| format!("{:.1}", 6.0 + 348.0 * (at as f64 + 0.5) / builds.len() as f64);
    let y = |value: f64| format!("{:.1}", 104.0 - 86.0 * value / top.max(f64::MIN_POSITIVE));
    html! {
        figure {
            figcaption { (name) " " b { (or_dash(latest, show)) } span.quiet { " median " (or_dash(median, show)) } }
            svg viewBox="0 0 360 122" role="img" aria-label={ (name) " of each build" } {
                path.grid d="M0 18H360M0 104H360" {}
                text x="0" y="11" { (show(top)) }
                @if let Some(median) = median { path.median d={ "M0 " (y(median)) "H360" } {} }
                @if let Some((first, last)) = builds.first().zip(builds.last()) {
                    text x="0" y="120" { (when(first.finished_at())) }
                    text x="360" y="120" text-anchor="end" { (when(last.finished_at())) }
                }
                @for &(at, build, value) in &points {
                    a href=[build.straggler().map(|shard| format!("runs/{}", shard.summary.run_id))] {
                        circle.hollow[!build.is_complete()] cx=(x(at)) cy=(y(value)) r=(if builds.len() > 60 { 2.2 } else { 3.5 }) {
                            title { (show(value)) " · " (when(build.finished_at())) " · " (printable(&build_heading(build))) }
                        }
                    }
                }
            }
        }
    }
}
