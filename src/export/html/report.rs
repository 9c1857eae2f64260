//! A run's report.

use maud::{Markup, PreEscaped, html};

use super::chart;
use super::page::{page, table};
use crate::engine::{Account, BuildReport, Diagnosis, Report};
use crate::export::digest::{self, Headline, Share};
use crate::export::text::{printable, timestamp};
use crate::export::words::{self, Explanation, FindingText, advice, findings, percent, slot_time};
use crate::model::Summary;

const SCRIPT: &str = concat!(include_str!("format.js"), include_str!("timeline.js"), include_str!("report.js"));

/// One page with the builds, and then each run.
pub fn reports(reports: &[Report], builds: &[BuildReport]) -> String {
    let content = html! {
        @for report in builds { (build(report)) }
        @for report in reports { (run(report, reports.len())) }
    };
    page(reports.first().map_or("", |report| report.run.labels.suite()), &content, Some(SCRIPT))
}

/// Why a stored run has no log to show.
#[derive(Clone, Copy)]
pub(crate) enum NoLog {
    Dropped,
    Damaged,
}

/// A run's page on the server. Without its log, only its figures are left.
pub(crate) fn stored_run(summary: &Summary, report: Result<&Report, NoLog>) -> String {
    let content = html! {
        nav { a href="../" { "← All runs" } }
        @if let Ok(report) = report { (run(report, 1)) } @else {
            (heading(summary))
            (figures(summary, None))
            @if let Err(NoLog::Dropped) = report {
                p.quiet { "This run's log was dropped to keep the store within its budget." }
            } @else {
                p.quiet { "This run's log is damaged in the store. Pushing the run again mends it." }
            }
        }
    };
    page(summary.labels.suite(), &content, Some(SCRIPT))
}

fn heading(summary: &Summary) -> Markup {
    html! {
        h1 { (printable(&digest::heading(&summary.labels))) }
        p.quiet {
            "Run " (summary.run_id) ", finished " (timestamp(summary.figures.finished_at))
            @if let Some(url) = summary.labels.link() { " · " a href=(url) { "CI job" } }
        }
    }
}

fn figures(summary: &Summary, diagnosis: Option<&Diagnosis>) -> Markup {
    html! {
        dl.figures { @for Headline { name, value, details } in digest::headlines(&summary.figures, diagnosis) {
            div { dt { (name) } dd {
                b { (value) }
                @for detail in &details { p { (detail) } }
                @if details.is_empty() { p {} }
            } }
        } }
    }
}

fn account(account: &Account) -> Markup {
    html! {
        h2 { (digest::account_title(account)) }
        div.account { @for Share { part, slot_seconds, ratio } in digest::shares(account) {
            span { (findings::explained_part(part)) }
            span.track { span class=(if part.is_work() { "work" } else { "idle" }) style={ "width:" (format!("{:.2}", 100.0 * ratio)) "%" } {} }
            span.number { (percent(ratio)) }
            span.number.quiet { (slot_time(slot_seconds)) }
        } }
    }
}

fn account_and_findings(own: Option<&Account>, title: &str, findings: &[FindingText]) -> Markup {
    html! {
        div.columns {
            @if let Some(own) = own.filter(|account| account.paid > 0.0) { div { (account(own)) } }
            @if !findings.is_empty() { div {
                h2 { (title) }
                ol.findings { @for finding in findings.iter().take(10) {
                    li { b { (digest::saving(finding)) } " · " (printable(&finding.text)) div.quiet { (finding.remedy) } }
                } }
            } }
        }
    }
}

fn build(report: &BuildReport) -> Markup {
    html! {
        section {
            h1 { "Build of " (printable(&digest::build_heading(&report.build))) }
            p.verdict.good[words::build::is_good(report)] { (printable(&words::build::verdict(report))) }
            @for note in words::build::notes(report) { p { (printable(&note)) } }
            (table(&digest::shards(report)))
            (account_and_findings(report.account.as_ref(), digest::BUILD_FINDINGS, &words::build::findings(report)))
        }
    }
}

fn timeline() -> Markup {
    let keys = [
        ("mean", "active"),
        ("range", "least to most"),
        ("target", "target"),
        ("queued", "still to run"),
        ("underfill", "underfill"),
    ];
    let lane_keys = [
        ("call", "call"),
        ("fixture", "setup, teardown"),
        ("skipped", "skipped"),
        ("trouble", "✕ failed, rerun or unfinished"),
    ];
    html! {
        h2 { "Timeline" }
        div.controls {
            input type="search" placeholder="Search test ids" aria-label="Search test ids";
            button data-zoom="0.5" aria-label="Zoom in" { "+" }
            button data-zoom="2" aria-label="Zoom out" { "−" }
            button data-zoom="Infinity" { "Reset" }
            output.quiet {}
        }
        div.chart {
            canvas role="img" aria-label="Tests that are active and still to run, over time, and a lane for each worker" {}
            div.tip hidden {}
        }
        p.legend { @for (class, name) in keys.into_iter().chain(lane_keys) { span { i class=(class) {} (name) } } }
        p.quiet { "Drag across the chart to zoom, scroll sideways to pan, double-click to reset." }
    }
}

fn run(report: &Report, runs_on_page: usize) -> Markup {
    let (explanation, summary) = (Explanation::of(report), &report.analysis.summary);
    html! {
        section.run {
            (heading(summary))
            p.verdict.good[report.diagnosis.verdict.is_good()] { (printable(&explanation.verdict.text)) }
            @for suggestion in report.advice.suggestions() { p.advice { code { (advice::options(suggestion)) } " " (advice::effect(suggestion)) } }
            (figures(summary, Some(&report.diagnosis)))
            @if report.analysis.timeline.duration() >= 1000 { (timeline()) }
            (account_and_findings(report.diagnosis.account.as_ref(), digest::FINDINGS, &explanation.findings))
            (table(&digest::offenders(&report.run, &report.analysis.over_ceiling, 50)))
            (table(&digest::flaky_tests(report, 50)))
            (table(&digest::fixtures(report, 25)))
            (table(&digest::windows(report, 10)))
            @if summary.figures.test_durations.is_some() && !report.run.attempts.is_empty() {
                h2 { "Slowest tests" }
                div.scroll { table.tests { thead {} tbody {} } }
                p.quiet.shown {}
                script type="application/json" { (PreEscaped(chart::data(report, runs_on_page))) }
            }
            @for note in [&advice::basis(&report.advice)].into_iter().chain(&explanation.notes) { p.quiet { (note) } }
        }
    }
}
