//! The report of a run, or of a build and its runs.

use maud::{Markup, PreEscaped, html};

use super::page::{legend, linked, linked_table, page, table, tiles};
use super::places::{self, where_the_time_is};
use super::{build, chart};
use crate::engine::{Account, BuildReport, Places, Report};
use crate::export::digest::{self, Share};
use crate::export::text::{minute, printable};
use crate::export::words::{Explanation, FindingText, advice, findings, percent, slot_time};
use crate::model::{RunId, Summary};

pub const SCRIPTS: &[&str] = &[include_str!("timeline.js"), include_str!("tests.js")];

/// One page with the builds, and then each run.
pub fn reports(reports: &[Report], builds: &[BuildReport]) -> String {
    let summaries = || reports.iter().map(|report| &report.analysis.summary);
    let content = html! {
        @if builds.is_empty() && reports.len() > 1 { nav aria-label="Runs" {
            @for run in summaries() { (linked(&digest::heading(&run.labels), Some(anchor(run)))) }
        } }
        @for report in builds { (build(report, reports)) }
        @for (report, summary) in reports.iter().zip(summaries()) {
            @let build = builds.iter().find(|build| build.build.runs().any(|run| run.run_id == summary.run_id));
            section.run id={ "run-" (summary.run_id) } {
                (heading(summary, build.map(|build| (build, format!("#build-{}", build.build.run_id())))))
                (run(report, reports.len(), None))
            }
        }
    };
    let of_build = builds.first().map(|first| digest::build_heading(&first.build));
    let title = of_build.or_else(|| summaries().next().map(|run| digest::heading(&run.labels)));
    page(&title.unwrap_or_default(), &content, SCRIPTS, None)
}

fn anchor(run: &Summary) -> String {
    format!("#run-{}", run.run_id)
}

fn build(report: &BuildReport, all: &[Report]) -> Markup {
    let run_of = |id: RunId| all.iter().find(|report| report.analysis.summary.run_id == id).map(|report| &report.run);
    let runs = Vec::from_iter(report.build.shards.iter().filter_map(|shard| run_of(shard.summary.run_id)));
    html! {
        section id={ "build-" (report.build.run_id()) } {
            h1 { "Build of " (printable(&digest::build_heading(&report.build))) }
            (build::verdict_and_shards(report, &anchor))
            (build::figures_and_account(report, &anchor))
            @if runs.len() > 1 && report.account.is_some() {
                @let all = Places::of(&runs, places::MOST);
                (where_the_time_is(places::TITLE, &all, &|_| None, Some(places::tests(&all, &|_| None))))
            }
        }
    }
}

/// A run goes by its place in its build, if that has other runs. The build comes with its address.
pub fn heading(run: &Summary, build: Option<(&BuildReport, String)>) -> Markup {
    let in_build = build
        .as_ref()
        .map(|(report, _)| *report)
        .filter(|report| report.build.runs().count() > 1 || report.build.missing.count > 0);
    let shard = in_build.and_then(|report| report.build.shards.iter().find(|shard| shard.summary.run_id == run.run_id));
    let name = match in_build.zip(shard) {
        Some((report, shard)) => digest::marked_shard_name(report, shard),
        None if in_build.is_some() => build::discarded_name(run),
        None => digest::heading(&run.labels),
    };
    html! {
        h1 class=[(in_build.is_some() && name.starts_with("shard")).then_some("shard")] { (printable(&name)) }
        p.quiet {
            @if let Some((report, address)) = &build {
                "Part of " (linked(&digest::build_heading(&report.build), Some(address.clone()))) ". "
            }
            "Run " (run.run_id) ", finished " (minute(run.figures.finished_at)) " UTC"
            @if let Some(url) = run.labels.link() { " · " a href=(url) { "CI job" } }
        }
        @if in_build.is_some() && shard.is_none() {
            p.advice { "This shard was run again. What follows is the earlier run, which counts in the build's machine time alone." }
        }
    }
}

fn account(account: &Account) -> Markup {
    html! {
        h2 { (digest::account_title(account)) }
        div.account { @for Share { part, slot_seconds, ratio } in digest::shares(account) {
            span { (findings::explained_part(part)) }
            span.bar { i class=(if part.is_work() { "call" } else { "idle" }) style={ "width:" (format!("{:.2}", 100.0 * ratio)) "%" } {} }
            span.number { (percent(ratio)) }
            span.number.quiet { (slot_time(slot_seconds)) }
        } }
    }
}

pub(super) fn account_and_findings(own: Option<&Account>, title: &str, findings: &[FindingText]) -> Markup {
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

fn timeline() -> Markup {
    html! {
        h2 { "Timeline" }
        div.controls {
            button data-zoom="0.5" aria-label="Zoom in" { "+" }
            button data-zoom="2" aria-label="Zoom out" { "−" }
            button data-zoom="Infinity" { "Reset" }
            output.range.quiet {}
        }
        div.chart {
            canvas role="img" tabindex="0" aria-label="Tests that are active and still to run, over time, and a lane for each worker" {}
            div.tip hidden {}
        }
        (legend(&[
            ("call", "active tests; a test's call"),
            ("spread", "least to most"),
            ("target", "target"),
            ("queued", "still to run"),
            ("underfill", "underfill"),
            ("fixture", "setup, teardown"),
            ("skipped", "skipped"),
            ("trouble", "✕ failed, rerun or unfinished"),
        ]))
        p.quiet { "Drag with a mouse to zoom, and with a finger to pan. Keys: ← and → pan, + and − zoom, 0 resets. A start time in the table zooms to its test." }
    }
}

/// The script fills it. A test's own page is at `test_page` with its id after it.
fn tests(report: &Report, runs_on_page: usize, test_page: Option<String>) -> Markup {
    html! {
        h2 { "Tests" }
        div.controls {
            input type="search" autocomplete="off" placeholder="Search test ids" aria-label="Search test ids";
            select autocomplete="off" aria-label="Outcome" { option value="" { "Any outcome" } }
            output.matches.quiet {}
        }
        div.scroll { table.tests data-test-page=[test_page] { thead {} tbody {} } }
        div.controls { button.more hidden { "Show more" } }
        script type="application/json" { (PreEscaped(chart::data(report, runs_on_page))) }
    }
}

/// All that is below a run's heading.
pub fn run(report: &Report, runs_on_page: usize, test_page: Option<String>) -> Markup {
    let (explanation, figures) = (Explanation::of(report), report.figures());
    let history_of = |row: usize| {
        let id = report.run.tests.id(report.analysis.flaky().nth(row)?.test);
        Some(test_page.clone()? + &String::from_iter(url::form_urlencoded::byte_serialize(id.as_bytes())))
    };
    html! {
        p.verdict.good[report.diagnosis.verdict.is_good()] { (printable(&explanation.verdict.text)) }
        @for suggestion in report.advice.suggestions() { p.advice { code { (advice::options(suggestion)) } " " (advice::effect(suggestion)) } }
        (tiles(digest::headlines(figures, Some(&report.diagnosis))))
        (account_and_findings(report.diagnosis.account.as_ref(), digest::FINDINGS, &explanation.findings))
        @if report.analysis.timeline.duration() >= 1000 { (timeline()) }
        @if !report.run.attempts.is_empty() {
            (tests(report, runs_on_page, test_page.clone()))
            @if figures.test_durations.is_some() {
                (where_the_time_is(places::TITLE, &Places::of(&[&report.run], places::MOST), &|name| Some(search_for(name, report)), None))
            }
        }
        (table(&digest::offenders(&report.run, &report.analysis.over_ceiling, 50)))
        (linked_table(&digest::flaky_tests(report, 50), history_of))
        (table(&digest::windows(report, 10)))
        div.notes { @for note in [&advice::basis(&report.advice)].into_iter().chain(&explanation.notes) { p.quiet { (note) } } }
    }
}

/// The address of the same page, with a search in one run's table.
fn search_for(text: &str, report: &Report) -> String {
    let run_id = report.analysis.summary.run_id.to_string();
    url::form_urlencoded::Serializer::for_suffix("?".to_owned(), 1)
        .extend_pairs([("q", text), ("run", &run_id)])
        .finish()
}
