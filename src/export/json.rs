//! One JSON object a run, on one line. The keys are a superset of pytest-poolwatch's schema 1; unknown values are `null`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::Report;
use super::text::timestamp;
use crate::engine::{Account, Build, Waiter, split};
use crate::model::{Outcome, Phase, Run, Summary, TargetSource, seconds};

/// The keys that need only a run's figures.
pub fn summary(summary: &Summary) -> Value {
    let figures = &summary.figures;
    let (concurrency, idle) = (figures.concurrency.as_ref(), figures.idle_split());
    let phases: BTreeMap<_, _> =
        Phase::ALL.into_iter().zip(figures.phases).filter_map(|(phase, time)| Some((phase.name(), time?))).collect();
    let mut labels: BTreeMap<_, _> = summary.labels.iter().collect();
    labels.insert("suite", summary.labels.suite());
    json!({
        "schema_version": 1,
        "run_id": summary.run_id,
        "labels": labels,
        "generated_at": timestamp(figures.finished_at),
        "exit_status": figures.exit_status,
        "complete": figures.incomplete.is_none(),
        "session": {
            "collected_tests": figures.collected,
            "observed_test_attempts": figures.attempt_count(),
            "duration_seconds": figures.duration(),
            "startup_seconds": figures.startup,
            "finish_timestamp_seconds": figures.finished_at,
            "pytest_version": figures.pytest_version,
        },
        "target": {
            "configured": figures.target.known(),
            "effective": figures.target.slots,
            "source": figures.target.source,
            "confidence": match figures.target.source {
                TargetSource::Option => "explicit",
                TargetSource::Peak => "fallback",
                _ => "detected",
            },
        },
        "summary": {
            "peak_active_tests": concurrency.map(|c| c.peak_active),
            "average_active_tests": concurrency.and_then(|c| c.average_active),
            "peak_queued_tests": concurrency.map(|c| c.peak_queued),
            "concurrency_utilization": figures.utilization(),
            "active_slot_seconds": concurrency.map(|c| c.area),
            "idle_slot_seconds": concurrency.map(|c| c.idle),
            "idle_by_cause_slot_seconds": idle.map(|idle| json!({"underfill": idle.underfill, "gaps": idle.gaps, "drain": idle.drain})),
            "scheduler_underfill_seconds": idle.map(|idle| idle.windows.sum),
            "phase_duration_seconds": phases,
            "attempts": figures.attempts,
            "cpu_seconds": figures.time.map(|time| time.cpu),
            "runqueue_seconds": figures.time.and_then(|time| time.runqueue),
            "wait_seconds": figures.time.map(|time| time.wait),
            "tests_over_idle_ceiling": figures.over_ceiling,
        },
        "repairs": figures.repairs,
    })
}

fn account(account: &Account) -> Value {
    let parts: BTreeMap<_, _> = account.parts.iter().map(|(part, time)| (part.key(), time)).collect();
    json!({"paid_slot_seconds": account.paid, "parts": parts})
}

fn explanation(report: &Report) -> Value {
    let Report { explanation, advice, .. } = report;
    let findings = explanation.findings.iter().map(|finding| {
        json!({"kind": finding.kind, "lost_slot_seconds": finding.lost, "text": finding.text, "remedy": finding.remedy})
    });
    let offenders = explanation.offenders.iter().map(|Waiter { name, time }| {
        json!({"name": name, "wait_seconds": time.wait, "wall_seconds": time.wall(), "runqueue_seconds": time.runqueue})
    });
    let suggestions = advice.suggestions.iter().map(|suggestion| {
        json!({
            "options": suggestion.options,
            "saving_seconds": suggestion.saving,
            "low_saving_seconds": suggestion.range.0,
            "high_saving_seconds": suggestion.range.1,
            "caveats": suggestion.caveats,
        })
    });
    json!({
        "verdict": {"kind": explanation.verdict.kind, "text": explanation.verdict.text},
        "notes": explanation.notes,
        "account": explanation.account.as_ref().map(account),
        "findings": Vec::from_iter(findings),
        "over_idle_ceiling": Vec::from_iter(offenders),
        "advice": {"suggestions": Vec::from_iter(suggestions), "replay_error": advice.replay_error, "basis": advice.basis},
    })
}

#[derive(Serialize)]
struct WindowRow<'a> {
    started_at_seconds: f64,
    finished_at_seconds: f64,
    duration_seconds: f64,
    minimum_active_tests: u32,
    maximum_queued_tests: u32,
    idle_slot_seconds: f64,
    idle_workers: Vec<&'a str>,
    cause: &'static str,
    reason: String,
}

#[derive(Serialize)]
struct PointRow {
    at_seconds: f64,
    active_tests: u32,
    queued_tests: u32,
}

#[derive(Serialize)]
struct TestRow<'a> {
    nodeid: &'a str,
    attempt: u32,
    worker: &'a str,
    started_at_seconds: Option<f64>,
    finished_at_seconds: Option<f64>,
    duration_seconds: Option<f64>,
    outcome: Outcome,
    incomplete: bool,
    cpu_seconds: Option<f64>,
    runqueue_seconds: Option<f64>,
    wait_seconds: Option<f64>,
    phases: Vec<PhaseRow>,
}

#[derive(Serialize)]
struct PhaseRow {
    name: Phase,
    duration_seconds: Option<f64>,
    outcome: Outcome,
}

/// Writes one run.
pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let (run, figures) = (&report.run, report.figures());
    out.write_all(b"{")?;
    for part in [summary(&report.analysis.summary), explanation(report)] {
        let members = part.to_string();
        write!(out, "{},", &members[1..members.len() - 1])?;
    }
    let windows = report.analysis.windows.iter().zip(&report.explanation.causes);
    array(out, "underfill_windows", windows, |(window, cause)| WindowRow {
        started_at_seconds: seconds(window.start),
        finished_at_seconds: seconds(window.end),
        duration_seconds: seconds(window.length()),
        minimum_active_tests: window.least_active,
        maximum_queued_tests: window.most_queued,
        idle_slot_seconds: seconds(window.idle),
        idle_workers: cause.idle_workers.iter().map(|&worker| run.workers[worker as usize].name()).collect(),
        cause: cause.reason.kind(),
        reason: cause.reason.describe(run),
    })?;
    out.write_all(b",")?;
    let points = report.analysis.timeline.points();
    array(out, "timeline", points, |point| PointRow {
        at_seconds: seconds(point.at),
        active_tests: point.active,
        queued_tests: point.queued,
    })?;
    out.write_all(b",")?;
    let (origin, timed, has_lengths) = (run.origin(), figures.concurrency.is_some(), figures.test_durations.is_some());
    array(out, "tests", in_order(run), |&(index, number)| {
        let (attempt, time) = (&run.attempts[index], run.usage_of(index).map(split));
        let phase = |name: Phase| {
            let duration_seconds = has_lengths.then(|| seconds(attempt.phases[name as usize]));
            Some(PhaseRow { name, duration_seconds, outcome: attempt.reported[name as usize]? })
        };
        TestRow {
            nodeid: run.test_id(attempt),
            attempt: number,
            worker: run.worker_name(attempt),
            started_at_seconds: timed.then(|| seconds(attempt.start - origin)),
            finished_at_seconds: timed.then(|| seconds(attempt.end - origin)),
            duration_seconds: has_lengths.then(|| seconds(attempt.length())),
            outcome: attempt.outcome,
            incomplete: attempt.unfinished,
            cpu_seconds: time.map(|time| time.cpu),
            runqueue_seconds: time.and_then(|time| time.runqueue),
            wait_seconds: time.map(|time| time.wait),
            phases: Phase::ALL.into_iter().filter_map(phase).collect(),
        }
    })?;
    out.write_all(b"}\n")
}

/// Each attempt's index in order of start, with its number among its test's attempts on its worker.
fn in_order(run: &Run) -> impl Iterator<Item = (usize, u32)> {
    let mut order: Vec<_> = run.attempts.iter().enumerate().map(|(index, attempt)| (attempt.start, index)).collect();
    order.sort_unstable();
    let has_repeats = run.attempts.len() > run.tests.len();
    let mut seen = foldhash::HashMap::default();
    order.into_iter().map(move |(_, index)| {
        let key = (run.attempts[index].worker, run.attempts[index].test);
        (index, if has_repeats { *seen.entry(key).and_modify(|count| *count += 1).or_insert(1) } else { 1 })
    })
}

/// Writes a long array, formatting a stretch at a time on all cores.
fn array<T: Sync, Row: Serialize>(
    out: &mut impl Write,
    key: &str,
    mut items: impl Iterator<Item = T>,
    row: impl Fn(&T) -> Row + Sync,
) -> io::Result<()> {
    let format = |items: &[T]| {
        let mut json = Vec::with_capacity(items.len() * 64);
        for item in items {
            json.push(b',');
            serde_json::to_writer(&mut json, &row(item))?;
        }
        Ok::<_, io::Error>(json)
    };
    write!(out, "\"{key}\":[")?;
    let mut skip = 1;
    loop {
        let stretch: Vec<_> = items.by_ref().take(8192).collect();
        if stretch.is_empty() {
            return out.write_all(b"]");
        }
        for json in stretch.par_chunks(256).map(format).collect::<Vec<_>>() {
            out.write_all(&json?[std::mem::take(&mut skip)..])?;
        }
    }
}

/// Writes one build, as an object whose only key is `build`.
pub fn write_build(out: &mut impl Write, build: &Build) -> io::Result<()> {
    let shards = build.shards.iter().map(|shard| {
        json!({
            "run_id": shard.summary.run_id,
            "shard": shard.summary.labels.get("shard"),
            "target_slots": shard.slots,
            "duration_seconds": shard.summary.figures.duration(),
            "utilization": shard.summary.figures.utilization(),
            "skew_slot_seconds": shard.skew,
        })
    });
    let build = json!({
        "suite": build.suite,
        "name": build.name,
        "complete": build.shards.iter().all(|shard| shard.summary.figures.incomplete.is_none()),
        "duration_seconds": build.duration,
        "utilization": build.utilization,
        "skew_slot_seconds": build.skew,
        "account": build.account.as_ref().map(account),
        "shards": Vec::from_iter(shards),
    });
    writeln!(out, "{}", json!({"build": build}))
}
