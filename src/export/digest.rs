//! The headings and tables that the terminal, Markdown and HTML reports share, as plain text.

use super::Report;
use crate::engine::{Account, Build, Part, Waiter};
use crate::model::{Figures, Labels, Phase, TargetSource, counted, percent, seconds, slot_time, span};

/// A table whose last column is free text, and whose others are short.
pub struct Table {
    pub title: String,
    pub header: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

pub fn or_dash(value: Option<f64>, show: fn(f64) -> String) -> String {
    value.map_or("–".into(), show)
}

/// The suite, and whatever else places the run.
pub fn heading(labels: &Labels) -> String {
    let commit = labels.get("commit").map(|commit| commit.chars().take(10).collect());
    let named = ["build", "shard"].map(|name| Some(format!("{name} {}", labels.get(name)?)));
    let parts = [Some(labels.suite().into()), labels.get("branch").map(String::from), commit].into_iter().chain(named);
    parts.flatten().collect::<Vec<_>>().join(" · ")
}

/// The headline figures: a name, a value, and the detail behind it.
pub fn figures(figures: &Figures) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    let mut row = |name: &str, value: String, detail: String| rows.push([name.into(), value, detail]);
    let outcomes: Vec<_> =
        figures.attempts.iter().map(|(outcome, &count)| counted(count, "") + outcome.name()).collect();
    row("Tests", counted(figures.collected, "").trim_end().into(), outcomes.join(", "));
    let source = match figures.target.source {
        TargetSource::Option => "as given",
        TargetSource::Peak => "the peak; the target is unknown",
        source => source.name(),
    };
    row("Slots", figures.target.slots.to_string(), source.into());
    if let Some(c) = &figures.concurrency {
        row(
            "Duration",
            span(c.duration),
            figures.startup.map_or(String::new(), |startup| format!("after {} of start-up", span(startup))),
        );
        if let Some((utilization, average)) = c.utilization.zip(c.average_active) {
            row(
                "Utilization",
                percent(utilization),
                format!("{average:.1} active on average, {} at peak", c.peak_active),
            );
        }
        row("Idle", slot_time(c.idle), format!("against {} active", slot_time(c.area)));
    }
    if let Some(idle) = figures.idle_split() {
        let windows: u32 = idle.windows.buckets.iter().map(|bucket| bucket.count).sum();
        row("Underfill", span(idle.windows.sum), format!("in {}", counted(windows, "window")));
    }
    if let Some(time) = figures.time {
        let parts = [("CPU", Some(time.cpu)), ("run queue", time.runqueue), ("wait", Some(time.wait))];
        row("Test time", span(time.wall()), known(parts));
    } else if figures.phases.iter().any(Option::is_some) {
        row(
            "Test time",
            span(figures.phases.iter().flatten().sum()),
            known(Phase::ALL.map(Phase::name).into_iter().zip(figures.phases)),
        );
    }
    rows
}

fn known<'a>(times: impl IntoIterator<Item = (&'a str, Option<f64>)>) -> String {
    times.into_iter().filter_map(|(name, time)| Some(format!("{name} {}", span(time?)))).collect::<Vec<_>>().join(", ")
}

/// The parts of an account that would not round to nothing, with their shares.
pub fn shares(account: &Account) -> impl Iterator<Item = (Part, f64, f64)> {
    account.parts.iter().map(|(&part, &time)| (part, time, time / account.paid)).filter(|&(.., share)| share >= 0.0005)
}

pub fn account(account: &Account) -> Table {
    let row = |(part, time, share): (Part, _, _)| vec![slot_time(time), percent(share), part.name().into()];
    Table {
        title: format!("Where {} went", slot_time(account.paid)),
        header: &["Time", "Share", "Use"],
        rows: shares(account).map(row).collect(),
    }
}

fn some_of(title: &str, shown: usize, all: usize) -> String {
    if all > shown { format!("{title} ({shown} of {})", counted(all, "").trim_end()) } else { title.into() }
}

pub fn windows(report: &Report, most: usize) -> Table {
    let mut windows: Vec<_> = report.analysis.windows.iter().zip(&report.explanation.causes).collect();
    windows.sort_by_key(|(window, _)| -window.length());
    let rows = windows.iter().take(most).map(|(window, cause)| {
        let idle: Vec<_> =
            cause.idle_workers.iter().map(|&worker| report.run.workers[worker as usize].name()).collect();
        let idle = if idle.is_empty() { String::new() } else { format!("{} idle: ", idle.join(", ")) };
        vec![span(seconds(window.start)), span(seconds(window.length())), idle + &cause.reason.describe(&report.run)]
    });
    Table {
        title: some_of("Longest underfill windows", most, windows.len()),
        header: &["At", "For", "Why"],
        rows: rows.collect(),
    }
}

pub fn offenders(offenders: &[Waiter], most: usize) -> Table {
    let row = |Waiter { name, time }: &Waiter| {
        vec![span(time.wait), span(time.wall()), or_dash(time.runqueue, span), name.clone()]
    };
    Table {
        title: some_of("Over the idle ceiling", most, offenders.len()),
        header: &["Wait", "Wall", "Queued", "Test or fixture"],
        rows: offenders.iter().take(most).map(row).collect(),
    }
}

/// Each shard, and then the build as a whole.
pub fn build(build: &Build) -> Table {
    let shards = build.shards.iter().map(|shard| {
        let figures = &shard.summary.figures;
        let name = shard
            .summary
            .labels
            .get("shard")
            .map_or(format!("run {}", shard.summary.run_id), |name| format!("shard {name}"));
        let is_straggler = build.shards.len() > 1 && shard.skew == Some(0.0);
        let marks = [
            (is_straggler, " (the straggler)"),
            (figures.incomplete.is_some(), " (incomplete)"),
            (figures.attempts.is_empty(), " (ran nothing)"),
        ];
        let name = marks.into_iter().filter(|&(applies, _)| applies).fold(name, |name, (_, mark)| name + mark);
        (shard.slots, figures.duration(), figures.utilization(), shard.skew, name)
    });
    let whole = (
        build.shards.iter().map(|shard| shard.slots).fold(0, u32::saturating_add),
        build.duration,
        build.utilization,
        build.skew,
        "the build".into(),
    );
    let row = |(slots, duration, utilization, skew, name): (u32, _, _, _, _)| {
        vec![slots.to_string(), or_dash(duration, span), or_dash(utilization, percent), or_dash(skew, slot_time), name]
    };
    let name = build.name.map_or(String::new(), |name| format!(" {name}"));
    let replaced = if build.replaced > 0 {
        format!(", leaving out {}", counted(build.replaced, "earlier run"))
    } else {
        String::new()
    };
    Table {
        title: format!("Build{name} of {}: {}{replaced}", build.suite, counted(build.shards.len(), "shard")),
        header: &["Slots", "Duration", "Utilization", "Skew", "Shard"],
        rows: shards.chain([whole]).map(row).collect(),
    }
}
