//! The server's front page: trends for each suite, runs in progress, and recent runs.

use maud::{Markup, html};

use super::page::page;
use crate::export::digest::{heading, or_dash};
use crate::export::text::{printable, timestamp};
use crate::export::words::{counted, percent, span};
use crate::metrics::Live;
use crate::model::{Figures, RunResult, Summary, median};

pub struct Overview<'a> {
    /// The suite that the page is narrowed to.
    pub suite: Option<&'a str>,
    pub suites: &'a [String],
    /// The latest runs of some suites, oldest first.
    pub trends: Vec<Vec<Summary>>,
    pub live: Vec<Live>,
    pub recent: Vec<Summary>,
    /// The cursor of the next page of runs.
    pub next: Option<String>,
}

fn link(suite: Option<&str>, before: Option<&str>) -> String {
    let pairs = [("suite", suite), ("before", before)].into_iter().filter_map(|(name, value)| Some((name, value?)));
    url::form_urlencoded::Serializer::for_suffix("?".to_owned(), 1).extend_pairs(pairs).finish()
}

fn when(run: &Summary) -> String {
    timestamp(run.figures.finished_at).replace('T', " ").replace('Z', "")
}

pub fn overview(overview: &Overview) -> String {
    let content = html! {
        h1 { "slotscope" }
        @if overview.suites.len() > 1 { nav {
            a href="?" { "All suites" }
            @for suite in overview.suites { a href=(link(Some(suite), None)) { (printable(suite)) } }
        } }
        @for live in &overview.live {
            p.advice {
                b { "Running: " (printable(&heading(&live.progress.labels))) } " "
                (live.progress.active) " active, " (live.progress.finished) " finished"
                @if let Some(queued) = live.progress.queued { ", " (queued) " queued" }
                "; last event " (span(live.quiet)) " ago"
            }
        }
        @for runs in &overview.trends { @if let Some(last) = runs.last() {
            h2 { (printable(last.labels.suite())) " " span.quiet { "last " (counted(runs.len(), "run")) } }
            div.trends {
                (trend("Duration", runs, Figures::duration, span, 0.0))
                (trend("Utilization", runs, Figures::utilization, percent, 1.0))
                (trend("Underfill", runs, Figures::underfill, span, 0.0))
            }
        } }
        @if overview.recent.is_empty() {
            p { "No runs yet. Record one with " code { "pytest --slotscope" } " and send it with " code { "slotscope push --server" } "." }
        } @else { (recent(overview)) }
    };
    page(overview.suite.unwrap_or("Runs"), &content, None)
}

fn recent(overview: &Overview) -> Markup {
    let result = |figures: &Figures| match figures.result() {
        RunResult::Incomplete => "○ incomplete",
        RunResult::Passed => "passed",
        RunResult::NoTests => "no tests",
        RunResult::Failed => "✕ failed",
    };
    html! {
        h2 { "Recent runs" }
        div.scroll { table.runs {
            thead { tr { @for name in ["Finished (UTC)", "Run", "Result", "Tests", "Duration", "Utilization", "Underfill"] { th { (name) } } } }
            tbody { @for run in &overview.recent { tr {
                td { a href={ "runs/" (run.run_id) } { (when(run)) } }
                td { (printable(&heading(&run.labels))) }
                td { (result(&run.figures)) }
                td { (counted(run.figures.collected, "")) }
                td { (or_dash(run.figures.duration(), span)) }
                td { (or_dash(run.figures.utilization(), percent)) }
                td { (or_dash(run.figures.underfill(), span)) }
            } } }
        } }
        @if let Some(next) = &overview.next { nav { a href=(link(overview.suite, Some(next))) { "Older runs →" } } }
    }
}

/// A point for each run, evenly spaced, that links to its report. Incomplete runs are hollow, and not part of the median.
fn trend(
    name: &str,
    runs: &[Summary],
    figure: fn(&Figures) -> Option<f64>,
    show: fn(f64) -> String,
    least_top: f64,
) -> Markup {
    let points: Vec<_> =
        runs.iter().enumerate().filter_map(|(at, run)| Some((at, run, figure(&run.figures)?))).collect();
    let top = points.iter().map(|&(.., value)| value).fold(least_top, f64::max);
    let is_usual = |run: &Summary| run.figures.incomplete.is_none() && !run.figures.attempts.is_empty();
    let mut usual: Vec<_> = points.iter().filter(|(_, run, _)| is_usual(run)).map(|&(.., value)| value).collect();
    let latest = usual.last().copied();
    let median = median(&mut usual);
    let x = |at: usize| format!("{:.1}", 6.0 + 348.0 * (at as f64 + 0.5) / runs.len() as f64);
    let y = |value: f64| format!("{:.1}", 104.0 - 86.0 * value / top.max(f64::MIN_POSITIVE));
    html! {
        figure {
            figcaption { (name) " " b { (or_dash(latest, show)) } span.quiet { " median " (or_dash(median, show)) } }
            svg viewBox="0 0 360 122" role="img" aria-label={ (name) " of each run" } {
                path.grid d="M0 18H360M0 104H360" {}
                text x="0" y="11" { (show(top)) }
                @if let Some(median) = median { path.median d={ "M0 " (y(median)) "H360" } {} }
                @if let Some((first, last)) = runs.first().zip(runs.last()) {
                    text x="0" y="120" { (when(first)) }
                    text x="360" y="120" text-anchor="end" { (when(last)) }
                }
                @for &(at, run, value) in &points {
                    a href={ "runs/" (run.run_id) } {
                        circle.hollow[run.figures.incomplete.is_some()] cx=(x(at)) cy=(y(value)) r=(if runs.len() > 60 { 2.2 } else { 3.5 }) {
                            title { (show(value)) " · " (when(run)) " · " (printable(&heading(&run.labels))) }
                        }
                    }
                }
            }
        }
    }
}
