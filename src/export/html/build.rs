//! A build: its verdict, its shards on one time axis, and its account.

use maud::{Markup, html};

use super::page::{legend, linked, linked_rows};
use super::report::account_and_findings;
use crate::engine::{BuildProblem, BuildReport};
use crate::export::digest::{self, or_dash};
use crate::export::text::printable;
use crate::export::words::{self, span};
use crate::model::{Build, Figures, LabelName, Summary};

/// Where a run's report is.
pub type Address<'a> = &'a dyn Fn(&Summary) -> String;

/// A run that a retry replaced.
pub fn discarded_name(run: &Summary) -> String {
    format!("shard {} (discarded)", run.labels.standard(LabelName::Shard).unwrap_or_default())
}

pub fn verdict_and_shards(report: &BuildReport, address: Address) -> Markup {
    html! {
        p.verdict.good[words::build::is_good(report)] { (printable(&words::build::verdict(report))) }
        @if let Some(lag) = report.lag() { p.advice { (printable(&words::build::skew(report, lag))) } }
        @for note in words::build::notes(report) { p.advice { (printable(&note)) } }
        h2 { "Shards" }
        (shard_bars(report, address))
    }
}

pub fn figures_and_account(report: &BuildReport, address: Address) -> Markup {
    let (shards, table) = (&report.build.shards, digest::shards(report));
    let mut findings = words::build::findings(report);
    for (text, finding) in findings.iter_mut().zip(&report.findings) {
        if matches!(finding.problem, BuildProblem::ShardSkew(_)) {
            // Why they did is under the verdict.
            text.text = "The build waited for the straggler.".into();
        }
    }
    html! {
        h2 { (table.title) }
        (linked_rows(&table, |number| shards.get(number).map(|shard| address(&shard.summary))))
        p.quiet { "Skew is slots × the seconds by which a shard ended before the longest." }
        (account_and_findings(report.account.as_ref(), digest::BUILD_FINDINGS, &findings))
    }
}

/// Runners' clocks differ, and a retry begins much later, so each bar counts from its own run's start.
fn shard_bars(report: &BuildReport, address: Address) -> Markup {
    let build = &report.build;
    let longest = build.runs().filter_map(|run| run.figures.wall()).fold(0.0, f64::max);
    let first_start = build.runs().map(|run| run.figures.started_at()).fold(f64::INFINITY, f64::min);
    let line = |name: &str, run: &Summary, is_discarded: bool| {
        let late = run.figures.started_at() - first_start;
        html! {
            span { (linked(name, Some(address(run)))) }
            span.bar.discarded[is_discarded] { (bar(&run.figures, longest)) }
            span.number {
                (or_dash(run.figures.wall(), span))
                @if late > (longest / 10.0).max(5.0) { span.quiet { ", began " (span(late)) " later" } }
            }
        }
    };
    html! {
        div.shards {
            @for shard in &build.shards { (line(&digest::marked_shard_name(report, shard), &shard.summary, false)) }
            @for run in &build.replaced { (line(&discarded_name(run), run, true)) }
            (missing(build))
        }
        (legend(&[
            ("fixture", "start-up, wrap-up"),
            ("call", "in tests"),
            ("queueing", "in tests, but queued for a CPU"),
            ("idle", "idle"),
        ]))
    }
}

fn missing(build: &Build) -> Markup {
    html! { @if let Some(missing) = words::build::missing_shards(build) { span.missing { "○ " (missing) } } }
}

/// The time from the first test to the last is split as a slot's is on average, and not in order.
fn bar(figures: &Figures, longest: f64) -> Markup {
    let Some(duration) = figures.duration().filter(|_| longest > 0.0) else { return html! {} };
    let in_tests = duration * figures.utilization().unwrap_or(1.0).min(1.0);
    let queued =
        figures.time.filter(|time| time.wall() > 0.0).and_then(|time| Some(in_tests * time.runqueue? / time.wall()));
    let parts = [
        ("fixture", "start-up", figures.startup),
        ("call", "in tests", Some(in_tests - queued.unwrap_or(0.0))),
        ("queueing", "queued for a CPU", queued),
        ("idle", "idle", Some(duration - in_tests)),
        ("fixture", "wrap-up", figures.wrap_up),
    ];
    html! {
        @for (class, name, seconds) in parts { @if let Some(seconds) = seconds {
            i class=(class) title={ (name) " " (span(seconds)) } style={ "width:" (format!("{:.2}", 100.0 * seconds / longest)) "%" } {}
        } }
    }
}
