//! One JSON object a run, on one line. The keys are a superset of pytest-poolwatch's schema 1; unknown values are `null`.
//!
//! Each key is a field of a type in this folder, and keys come out in the order of the fields.

mod build;
mod comparison;
mod explanation;
mod flaky;
mod places;
mod rows;
mod summary;

use std::io::{self, Write};

pub(super) use build::{BuildLine, BuildList};
pub(super) use comparison::ComparisonKeys;
use explanation::ExplanationKeys;
pub(super) use flaky::FlakyLine;
pub(super) use places::PlacesKeys;
use rows::Rows;
pub(super) use rows::write_line;
use serde::{Serialize, Serializer};
pub(crate) use summary::RunList;
pub(super) use summary::SummaryKeys;

use super::words::findings;
use crate::engine::{BuildReport, Cause, Point, Report};
use crate::model::{Attempt, AttemptIndex, ByPhase, Counters, Nanos, Run, seconds};

#[derive(Serialize)]
struct RunLine<'a, W, P, T> {
    #[serde(flatten)]
    summary: SummaryKeys<'a>,
    #[serde(flatten)]
    explanation: ExplanationKeys,
    underfill_windows: W,
    timeline: P,
    tests: T,
}

/// Writes one run.
pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let run = &report.run;
    let line = RunLine {
        summary: SummaryKeys::of(&report.analysis.summary),
        explanation: ExplanationKeys::of(report),
        underfill_windows: Rows { items: || report.diagnosis.causes.iter(), row: |cause| WindowRow::of(run, cause) },
        timeline: Rows { items: || report.analysis.timeline.points(), row: PointRow::of },
        tests: Rows { items: || in_order_of_start(run), row: |numbered| TestRow::of(report, numbered) },
    };
    write_line(out, &line)
}

/// Writes one build, as an object whose only key is `build`.
pub fn write_build(out: &mut impl Write, build: &BuildReport) -> io::Result<()> {
    write_line(out, &BuildLine::of(build))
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

impl<'a> WindowRow<'a> {
    fn of(run: &'a Run, Cause { window, idle_workers, reason }: &Cause) -> Self {
        Self {
            started_at_seconds: seconds(window.start),
            finished_at_seconds: seconds(window.end),
            duration_seconds: seconds(window.length()),
            minimum_active_tests: window.least_active,
            maximum_queued_tests: window.most_queued,
            idle_slot_seconds: seconds(window.idle),
            idle_workers: idle_workers.iter().map(|&worker| run.workers[worker].name()).collect(),
            cause: reason.kind(),
            reason: findings::reason(run, *reason),
        }
    }
}

#[derive(Serialize)]
struct PointRow {
    at_seconds: f64,
    active_tests: u32,
    queued_tests: u32,
}

impl PointRow {
    fn of(point: Point) -> Self {
        Self { at_seconds: seconds(point.at), active_tests: point.active, queued_tests: point.queued }
    }
}

#[derive(Serialize)]
struct TestRow<'a> {
    nodeid: &'a str,
    attempt: u32,
    worker: &'a str,
    started_at_seconds: Option<f64>,
    finished_at_seconds: Option<f64>,
    duration_seconds: Option<f64>,
    outcome: &'static str,
    incomplete: bool,
    cpu_seconds: Option<f64>,
    runqueue_seconds: Option<f64>,
    wait_seconds: Option<f64>,
    #[serde(serialize_with = "reported_phases")]
    phases: ByPhase<Option<PhaseRow>>,
}

fn reported_phases<S: Serializer>(phases: &ByPhase<Option<PhaseRow>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(phases.values().flatten())
}

#[derive(Serialize)]
struct PhaseRow {
    name: &'static str,
    duration_seconds: Option<f64>,
    outcome: &'static str,
}

impl<'a> TestRow<'a> {
    fn of(report: &'a Report, Numbered { attempt, number }: Numbered) -> Self {
        let length = |length: Nanos| report.figures().test_durations.as_ref().map(|_| seconds(length));
        let interval = report.analysis.origin.map(|origin| attempt.interval(origin));
        let time = attempt.used().map(Counters::split);
        let phases = attempt.reported.map(|phase, outcome| {
            Some(PhaseRow {
                name: phase.name(),
                duration_seconds: length(attempt.phases[phase]),
                outcome: outcome?.name(),
            })
        });
        Self {
            nodeid: report.run.test_id(attempt),
            attempt: number,
            worker: report.run.worker_name(attempt),
            started_at_seconds: interval.map(|interval| seconds(interval.start)),
            finished_at_seconds: interval.map(|interval| seconds(interval.end)),
            duration_seconds: length(attempt.length),
            outcome: attempt.outcome.name(),
            incomplete: attempt.unfinished,
            cpu_seconds: time.map(|time| time.cpu),
            runqueue_seconds: time.and_then(|time| time.runqueue),
            wait_seconds: time.map(|time| time.wait),
            phases,
        }
    }
}

/// An attempt, with its number among its test's attempts on its worker.
#[derive(Clone, Copy)]
struct Numbered<'a> {
    attempt: &'a Attempt,
    number: u32,
}

fn in_order_of_start(run: &Run) -> impl Iterator<Item = Numbered<'_>> {
    let mut order: Vec<(_, AttemptIndex)> =
        run.attempts.iter_enumerated().map(|(index, attempt)| (attempt.start, index)).collect();
    order.sort_unstable();
    let has_repeats = run.attempts.len() > run.tests.len();
    let mut seen = foldhash::HashMap::default();
    order.into_iter().map(move |(_, index)| {
        let attempt = &run.attempts[index];
        let mut count = || *seen.entry((attempt.worker, attempt.test)).and_modify(|count| *count += 1).or_insert(1);
        Numbered { attempt, number: if has_repeats { count() } else { 1 } }
    })
}
