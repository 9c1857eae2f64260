//! The headings and tables that the terminal, Markdown and HTML reports share, as plain text.

use std::fmt::Display;

use super::text::short_commit;
use super::words::{self, FindingText, counted, findings, number, percent, slot_time, span};
use crate::engine::{Account, BuildReport, Diagnosis, FixtureTotal, Part, Report, Wait};
use crate::model::{
    Build, Failure, Figures, LabelName, Labels, Pipeline, Run, Shard, TargetSource, TestIndex, TimeSplit, seconds,
};

/// The titles of a run's findings, and of a build's, which leave the tests to its shards' reports.
pub const FINDINGS: &str = "What could save most";
pub const BUILD_FINDINGS: &str = "What could save most around the tests";

/// A table whose last column is free text, and whose others are short.
pub struct Table {
    pub title: String,
    pub header: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

pub fn or_dash(value: Option<f64>, show: fn(f64) -> String) -> String {
    value.map_or("–".into(), show)
}

/// The repository, the suite and the variant.
pub fn pipeline_name(Pipeline { repo, suite, variant }: &Pipeline) -> String {
    Vec::from_iter([repo.as_deref(), Some(suite), variant.as_deref()].into_iter().flatten()).join(" · ")
}

/// The pipeline, and whatever else places the run.
pub fn heading(labels: &Labels) -> String {
    heading_with(labels, &[LabelName::Build, LabelName::Shard])
}

/// The same for a build.
pub fn build_heading(build: &Build) -> String {
    heading_with(build.labels(), &[LabelName::Build])
}

fn heading_with(labels: &Labels, named: &[LabelName]) -> String {
    let commit = labels.standard(LabelName::Commit).map(|commit| short_commit(commit).into());
    let named = named.iter().map(|&name| Some(format!("{} {}", name.name(), labels.standard(name)?)));
    let parts = [Some(pipeline_name(&labels.pipeline())), labels.standard(LabelName::Branch).map(String::from), commit];
    parts.into_iter().chain(named).flatten().collect::<Vec<_>>().join(" · ")
}

/// One of the figures at the top of a report.
pub struct Headline {
    pub name: &'static str,
    pub value: String,
    /// What lies behind the value.
    pub details: Vec<String>,
}

/// Each term is explained here, where it first appears. A stored run whose log is gone has no `diagnosis`.
pub fn headlines(figures: &Figures, diagnosis: Option<&Diagnosis>) -> Vec<Headline> {
    let mut rows = Vec::new();
    let mut row = |name, value, details| rows.push(Headline { name, value, details });
    let outcomes = figures.attempts.iter().map(|(outcome, &count)| counted(count, "") + outcome.name());
    row("Tests", number(figures.collected), outcomes.collect());
    let source = match figures.target.source {
        TargetSource::Option => "as given",
        TargetSource::Peak => "the peak; the target is unknown",
        source => source.name(),
    };
    row("Slots", figures.target.slots.to_string(), vec!["each runs one test at a time".into(), source.into()]);
    if let Some(c) = &figures.concurrency {
        if let Some(wall) = figures.wall().filter(|_| figures.startup.or(figures.wrap_up).is_some()) {
            let stages = [("start-up", figures.startup), ("tests", Some(c.duration)), ("wrap-up", figures.wrap_up)];
            row("Wall time", span(wall), known(stages));
            if let Some(parts) = diagnosis.and_then(|diagnosis| diagnosis.startup.as_ref()) {
                let details = known([("imports", Some(parts.imports)), ("collection", Some(parts.collection))]);
                row("Start-up", span(parts.imports + parts.collection), details);
            }
        } else {
            row("Duration", span(c.duration), Vec::new());
        }
        if let Some((utilization, average)) = c.utilization.zip(c.average_active) {
            let active = vec![format!("{average:.1} active on average"), format!("{} at peak", c.peak_active)];
            row("Utilization", percent(utilization), active);
        }
        row(
            "Idle",
            slot_time(c.idle),
            vec!["slots × seconds without a test".into(), format!("against {} with one", slot_time(c.area))],
        );
    }
    if let Some(idle) = figures.idle_split() {
        let windows: u32 = idle.windows.buckets.iter().map(|bucket| bucket.count).sum();
        row(
            "Underfill",
            span(idle.windows.sum),
            vec!["a slot idle with tests still to run".into(), format!("in {}", counted(windows, "window"))],
        );
    }
    if let Some(time) = figures.time {
        row("Test time", span(time.wall()), split(time, findings::explained_part));
    } else if figures.phases.values().any(Option::is_some) {
        let phases = figures.phases.iter().map(|(phase, &time)| (phase.name(), time));
        row("Test time", span(figures.phases.values().flatten().sum()), known(phases));
    }
    if let Some(time) = diagnosis.and_then(|diagnosis| diagnosis.between_tests) {
        row("Between tests", span(time.wall()), split(time, |part| findings::part(part).into()));
    }
    rows
}

fn split(time: TimeSplit, name: fn(Part) -> String) -> Vec<String> {
    let parts = [(Part::Cpu, Some(time.cpu)), (Part::Runqueue, time.runqueue), (Part::Wait, Some(time.wait))];
    known(parts.map(|(part, time)| (name(part), time)))
}

fn known(times: impl IntoIterator<Item = (impl Display, Option<f64>)>) -> Vec<String> {
    times.into_iter().filter_map(|(name, time)| Some(format!("{name} {}", span(time?)))).collect()
}

/// One part of an account.
pub struct Share {
    pub part: Part,
    pub slot_seconds: f64,
    pub ratio: f64,
}

/// The parts of an account that would not round to nothing.
pub fn shares(account: &Account) -> impl Iterator<Item = Share> {
    let share = |(&part, &slot_seconds): (_, &f64)| Share { part, slot_seconds, ratio: slot_seconds / account.paid };
    account.parts.iter().map(share).filter(|share| share.ratio >= 0.0005)
}

pub fn account_title(account: &Account) -> String {
    format!("Where {} went (slots × seconds)", slot_time(account.paid))
}

/// What a finding is ranked by.
pub fn saving(finding: &FindingText) -> String {
    format!("up to {}", span(finding.saving))
}

pub fn account(account: &Account) -> Table {
    let row =
        |share: Share| vec![slot_time(share.slot_seconds), percent(share.ratio), findings::explained_part(share.part)];
    Table { title: account_title(account), header: &["Time", "Share", "Use"], rows: shares(account).map(row).collect() }
}

pub fn some_of(title: &str, shown: usize, all: usize) -> String {
    if all > shown { format!("{title} ({shown} of {})", number(all)) } else { title.into() }
}

pub fn windows(Report { run, diagnosis, .. }: &Report, most: usize) -> Table {
    let rows = diagnosis.longest_windows(most).into_iter().map(|cause| {
        let idle: Vec<_> = cause.idle_workers.iter().map(|&worker| run.workers[worker].name()).collect();
        let idle = if idle.is_empty() { String::new() } else { format!("{} idle: ", idle.join(", ")) };
        vec![
            span(seconds(cause.window.start)),
            span(seconds(cause.window.length())),
            idle + &findings::reason(run, cause.reason),
        ]
    });
    Table {
        title: some_of("Longest underfill windows", most, diagnosis.causes.len()),
        header: &["At", "For", "Why"],
        rows: rows.collect(),
    }
}

pub fn offenders(run: &Run, offenders: &[Wait], most: usize) -> Table {
    let row = |Wait { waiter, time }: &Wait| {
        vec![span(time.wait), span(time.wall()), or_dash(time.runqueue, span), findings::waiter(run, waiter)]
    };
    Table {
        title: some_of("Waits longer than --idle-ceiling allows", most, offenders.len()),
        header: &["Wait", "Wall", "Run queue", "Test or fixture"],
        rows: offenders.iter().take(most).map(row).collect(),
    }
}

pub fn flaky_tests(Report { run, analysis, .. }: &Report, most: usize) -> Table {
    let row = |failure: &Failure<TestIndex>| {
        vec![or_dash(failure.lost, slot_time), failure.attempts.to_string(), run.tests.id(failure.test).into()]
    };
    Table {
        title: some_of("Flaky tests", most, analysis.flaky().count()),
        header: &["Lost", "Failures", "Test"],
        rows: analysis.flaky().take(most).map(row).collect(),
    }
}

/// Those that took at least a hundredth of the time of all tests and fixtures, and a tenth of a second.
pub fn fixtures(report: &Report, most: usize) -> Table {
    let least = report.figures().time.map_or(0.0, |time| time.wall() / 100.0).max(0.1);
    let row = |total: &FixtureTotal| {
        let uses = if total.uses == 0 { "–".into() } else { number(total.uses) };
        vec![
            span(total.seconds),
            or_dash(total.wait, span),
            uses,
            words::scope_name(total.scope).into(),
            total.name.clone(),
        ]
    };
    Table {
        title: "Costliest fixtures".into(),
        header: &["Time", "Wait", "Uses", "Scope", "Fixture"],
        rows: report.diagnosis.fixtures.iter().take_while(|total| total.seconds >= least).take(most).map(row).collect(),
    }
}

pub fn marked_shard_name(report: &BuildReport, shard: &Shard) -> String {
    let (build, figures) = (&report.build, &shard.summary.figures);
    let marks = [
        (build.shards.len() > 1 && build.straggler() == Some(shard)).then_some("the straggler"),
        figures.has_failed().then_some("failed"),
        figures.incomplete.map(|_| "incomplete"),
        figures.attempts.is_empty().then_some("ran nothing"),
    ];
    let (name, marks) = (words::build::shard_name(report, shard), Vec::from_iter(marks.into_iter().flatten()));
    if marks.is_empty() { name } else { format!("{name} ({})", marks.join(", ")) }
}

/// Each shard, and then the build as a whole.
pub fn shards(report: &BuildReport) -> Table {
    let build = &report.build;
    let row = |slots: u32, times: [Option<f64>; 4], utilization, skew, name| {
        let times = times.map(|time| or_dash(time, span));
        [&[slots.to_string()][..], &times, &[or_dash(utilization, percent), or_dash(skew, slot_time), name]].concat()
    };
    let shards = build.shards.iter().map(|shard| {
        let figures = &shard.summary.figures;
        let times = [figures.wall(), figures.startup, figures.duration(), figures.wrap_up];
        row(shard.slots, times, figures.utilization(), shard.skew, marked_shard_name(report, shard))
    });
    let times = [build.wall, None, build.duration, None];
    let whole = row(build.slots(), times, build.utilization(), build.skew(), "the build".into());
    let machine_time = build.machine_time().map_or(String::new(), |time| format!(", {} of machine time", span(time)));
    Table {
        title: counted(build.shards.len(), "shard") + &machine_time,
        header: &["Slots", "Wall", "Start-up", "Tests", "Wrap-up", "Utilization", "Skew", "Shard"],
        rows: shards.chain([whole]).collect(),
    }
}
