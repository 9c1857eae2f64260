//! What cost a run most, and what to try.

use std::collections::BTreeMap;

use super::account::{Account, Part};
use super::causes::{Cause, Reason, file_of};
use super::sweep::Window;
use super::{fixtures, usage};
use crate::model::{Attempt, Outcome, Run, Scope, counted, nanos, seconds, span};

/// A loss is worth a finding from this share of the paid time on.
const NOTABLE: f64 = 0.01;
/// The most tests or fixtures that one finding names.
const MAX_NAMED: usize = 3;

/// One thing that cost slot time.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// One of `unfinished`, the kinds of [`Reason`], `tail`, `repeated_fixture`, `reruns`, `waiting`, `oversubscribed`,
    /// `startup` and `gaps`.
    pub kind: &'static str,
    /// The slot-seconds that it cost.
    pub lost: f64,
    /// What happened.
    pub text: String,
    /// What to try.
    pub remedy: &'static str,
}

/// Tests that never finished come first; the rest are ranked by slot-seconds lost.
pub fn findings(
    run: &Run,
    lanes: &[Vec<usize>],
    account: &Account,
    windows: &[Window],
    causes: &[Cause],
) -> Vec<Finding> {
    let mut found = underfill(run, windows, causes);
    found.extend(repeated_fixtures(run, lanes));
    found.extend([tail(run, lanes, account), reruns(run), waiting(run, account)].into_iter().flatten());
    found.extend(overheads(run, account));
    found.retain(|finding| finding.lost >= (NOTABLE * account.paid).max(0.05));
    found.sort_by(|a, b| b.lost.total_cmp(&a.lost));
    found.splice(..0, unfinished(run));
    found
}

/// The longest of some attempts, as `id (length)`.
fn name_longest(run: &Run, mut attempts: Vec<&Attempt>) -> String {
    attempts.sort_by_key(|attempt| -attempt.length());
    let named =
        attempts.iter().map(|attempt| format!("{} ({})", run.test_id(attempt), span(seconds(attempt.length()))));
    list(named, attempts.len())
}

fn list(names: impl Iterator<Item = String>, count: usize) -> String {
    let names = names.take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    if count > MAX_NAMED { format!("{names} and {} more", count - MAX_NAMED) } else { names }
}

fn length(attempts: &[&Attempt]) -> f64 {
    attempts.iter().map(|attempt| seconds(attempt.length())).sum()
}

fn unfinished(run: &Run) -> Option<Finding> {
    let attempts: Vec<_> = run.attempts.iter().filter(|attempt| attempt.unfinished).collect();
    (!attempts.is_empty()).then(|| Finding {
        kind: "unfinished",
        lost: length(&attempts),
        text: format!("{} never finished: {}.", counted(attempts.len(), "test"), name_longest(run, attempts)),
        remedy: "Run it alone to see where it stops. pytest-timeout or -o faulthandler_timeout=60 shows a hang's traceback.",
    })
}

/// One finding for each kind of reason, with its costliest window as the example.
fn underfill(run: &Run, windows: &[Window], causes: &[Cause]) -> Vec<Finding> {
    let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (window, cause) in windows.iter().zip(causes) {
        by_kind.entry(cause.reason.kind()).or_default().push((window, cause.reason));
    }
    let finding = |(kind, windows): (_, Vec<(&Window, Reason)>)| {
        let &(_, reason) = windows.iter().max_by_key(|(window, _)| window.idle)?;
        let time = span(windows.iter().map(|(window, _)| seconds(window.length())).sum());
        let times = if windows.len() > 1 { format!(" over {} windows", windows.len()) } else { String::new() };
        let what = match reason {
            Reason::Stranded { running, held } => {
                let (held, worker) = (counted(held, "test"), run.worker_name(&run.attempts[running]));
                format!("{held} stranded behind {worker}, which was busy with {}", file_of(run, running))
            }
            Reason::Unknown => "the log does not say why".into(),
            _ => reason.describe(run),
        };
        let remedy = match reason {
            Reason::Stranded { .. } => "Try --dist load or worksteal, or split that file or group.",
            Reason::Replaced(_) => "Fix the crash: a new worker has to start and collect the whole suite again.",
            Reason::RerunDelay(_) => "Lower --reruns-delay, or fix the flaky test.",
            Reason::Late(_) => {
                "Look for slow work between collection and the first test, or a --ramp that is too long."
            }
            Reason::Stalled => "Look for a plugin or hook that blocks between tests, or a runner short of memory.",
            Reason::Unknown => "Look at what runs between tests, and at how the scheduler refills its slots.",
        };
        let lost = windows.iter().map(|(window, _)| seconds(window.idle)).sum();
        Some(Finding { kind, lost, text: format!("Slots sat idle for {time}{times}: {what}."), remedy })
    };
    by_kind.into_iter().filter_map(finding).collect()
}

/// The tests that were still running in the second half of the drain.
fn tail(run: &Run, lanes: &[Vec<usize>], account: &Account) -> Option<Finding> {
    let lasts = || lanes.iter().filter_map(|lane| Some(&run.attempts[*lane.last()?]));
    let (last_start, end) = (lasts().map(|last| last.start).max()?, lasts().map(|last| last.end).max()?);
    let tail = lasts().filter(|last| last.end >= last_start + (end - last_start) / 2).collect();
    Some(Finding {
        kind: "tail",
        lost: account.get(Part::Drain),
        text: format!("Slots sat idle while the last tests finished: {}.", name_longest(run, tail)),
        remedy: "Split or shorten these tests, or use fewer workers.",
    })
}

/// Every set-up after a fixture's first is the price of running in parallel.
fn repeated_fixtures(run: &Run, lanes: &[Vec<usize>]) -> Vec<Finding> {
    let payments = fixtures::payments(run, lanes);
    let mut totals: Vec<_> = fixtures::totals(&payments).into_iter().filter(|(_, total)| total.uses() > 1).collect();
    totals.sort_unstable_by_key(|&(key, _)| key);
    let same_fixture = totals.chunk_by(|(a, _), (b, _)| (a.name, a.scope) == (b.name, b.scope));
    let finding = |places: &[(fixtures::Key, fixtures::Total)]| {
        let each = |total: &fixtures::Total| (total.setup.total() + total.teardown.total()) / f64::from(total.uses());
        let lost = |total: &fixtures::Total| each(total) * f64::from(total.uses() - 1);
        let (key, worst) = places.iter().max_by(|a, b| lost(&a.1).total_cmp(&lost(&b.1)))?;
        let what = match key.name {
            "" => format!("Judging by first set-ups and last tear-downs, a {} fixture", key.scope.name()),
            name => format!("The {} fixture {name}", key.scope.name()),
        };
        let place = if key.parent.is_empty() { String::new() } else { format!(" of {}", key.parent) };
        let others = if places.len() > 1 {
            format!(", and again in {}", counted(places.len() - 1, "other place"))
        } else {
            String::new()
        };
        Some(Finding {
            kind: "repeated_fixture",
            lost: places.iter().map(|(_, total)| lost(total)).sum(),
            text: format!("{what}{place} was set up {} times, at {} each{others}.", worst.uses(), span(each(worst))),
            remedy: match key.scope {
                Scope::Class | Scope::Module => {
                    "Keep its tests on one worker with --dist loadscope, or widen its scope."
                }
                Scope::Package | Scope::Session => {
                    "Every worker pays for it: make it cheaper, or build it once and share it."
                }
            },
        })
    };
    same_fixture.filter_map(finding).collect()
}

fn reruns(run: &Run) -> Option<Finding> {
    let attempts: Vec<_> = run.attempts.iter().filter(|attempt| attempt.outcome == Outcome::Rerun).collect();
    (!attempts.is_empty()).then(|| Finding {
        kind: "reruns",
        lost: length(&attempts),
        text: format!("{} had to be run again: {}.", counted(attempts.len(), "attempt"), name_longest(run, attempts)),
        remedy: "Fix the flaky tests.",
    })
}

/// The longest waits. Short ones are left out, so that what is named accounts for what is counted.
fn waiting(run: &Run, account: &Account) -> Option<Finding> {
    let waits: Vec<_> = usage::long_waits(run, nanos((account.paid / 1000.0).clamp(0.1, 1.0))).collect();
    let lost = waits.iter().map(|waiter| waiter.time.wait).sum();
    let waiters = usage::worst_of_each(waits);
    let named = waiters.iter().map(|waiter| format!("{} ({})", waiter.name, span(waiter.time.wait)));
    (!waiters.is_empty()).then(|| Finding {
        kind: "waiting",
        lost,
        text: format!("Slots were held while nothing ran. The longest waits: {}.", list(named, waiters.len())),
        remedy: "Replace sleeps and back-offs with events or a fake clock.",
    })
}

fn overheads(run: &Run, account: &Account) -> [Finding; 3] {
    let cpus = run.session.cpus.map_or(String::new(), |cpus| format!(" The runner had {}.", counted(cpus, "CPU")));
    [
        Finding {
            kind: "oversubscribed",
            lost: account.get(Part::Runqueue),
            text: format!("Tests were ready to run, but queued for a CPU.{cpus}"),
            remedy: "Use fewer workers or a larger runner, and look for other jobs on the machine.",
        },
        Finding {
            kind: "startup",
            lost: account.get(Part::Startup),
            text: "No test can run until every worker has started and collected the suite.".into(),
            remedy: "Trim imports and conftest work (python -X importtime), and set testpaths.",
        },
        Finding {
            kind: "gaps",
            lost: account.get(Part::Gaps),
            text: "Short gaps between tests add up.".into(),
            remedy: "Merge tiny parametrised tests, and look for plugins that do work after each test.",
        },
    ]
}
