//! What to do about a finding. An option that changes the workers or the dealing is named only if it has been simulated.

use super::advice;
use crate::engine::{Finding, Problem, Reason};
use crate::model::{Scope, TimeSplit};

pub const STARTUP: &str = "Trim imports and conftest work (python -X importtime), and set testpaths.";
pub const WRAP_UP: &str =
    "Look at coverage reports, at what stops services, and at threads or exit handlers that keep Python alive.";

pub fn of_finding(Finding { problem, cure, .. }: &Finding) -> String {
    let cure = cure.as_ref().map(|cure| format!("Use {}.", advice::options(cure)));
    match (cure, by_hand(problem)) {
        (Some(cure), Some(other)) => format!("{cure} Or else: {}{}", other[..1].to_lowercase(), &other[1..]),
        (cure, other) => cure.or(other.map(String::from)).unwrap_or_default(),
    }
}

fn by_hand(problem: &Problem) -> Option<&'static str> {
    Some(match problem {
        Problem::Unfinished(_) => {
            "Run it alone to see where it stops. pytest-timeout or -o faulthandler_timeout=60 shows a hang's traceback."
        }
        Problem::Crashed(_) => "Run it alone, and look for a fault in native code, a timeout or a lack of memory.",
        Problem::Underfill { reason, .. } => match reason {
            Reason::Stranded { .. } => "Shorten the tests that held that worker up, or split their file or group.",
            Reason::WorkerReplaced(_) => "Fix the crash: a new worker has to start and collect the whole suite again.",
            Reason::RerunDelay(_) => "Lower --reruns-delay, or fix the flaky test.",
            Reason::LateWorker(_) => {
                "Look for slow work between collection and the first test, or a --ramp that is too long."
            }
            Reason::BetweenTests(_) | Reason::Controller | Reason::Stalled | Reason::Unknown => {
                "Look at what runs between tests. A recording (pytest --slotscope) splits that time."
            }
        },
        Problem::Tail(_) => "Split or shorten these tests.",
        Problem::RepeatedFixture { is_unshared: true, .. } => {
            "Forking repeats it for each test. Fork only the tests that need it, or make it cheaper."
        }
        Problem::RepeatedFixture { scope: Scope::Class | Scope::Module, .. } => "Make it cheaper, or widen its scope.",
        Problem::RepeatedFixture { .. } => "Make it cheaper, or build it once and let every worker use that.",
        Problem::SlowFixtures(_) => "Make them cheaper, or cache what they build.",
        Problem::Reruns(_) => "Fix the flaky tests.",
        Problem::Waiting(_) => "Replace sleeps and back-offs with events or a fake clock.",
        Problem::Oversubscribed { other_threads: Some(_) } => {
            "Give the job a runner to itself. slotscope simulate shows what more CPUs would save and cost."
        }
        Problem::Oversubscribed { .. } => "See what more CPUs would save and cost, with slotscope simulate.",
        Problem::Startup => STARTUP,
        Problem::WrapUp => WRAP_UP,
        Problem::BetweenTests(time) => between_tests(time),
        Problem::Gaps => AFTER_EACH_TEST,
        Problem::Controller(_) => {
            "Merge tiny tests, and drop plugins and options that work on every report, such as -v."
        }
        Problem::TooFewWorkers | Problem::TooManyWorkers | Problem::Dealing => return None,
    })
}

const AFTER_EACH_TEST: &str = "Merge tiny parametrised tests, and look for plugins that do work after each test.";

/// It goes by the largest of the three parts.
fn between_tests(time: &TimeSplit) -> &'static str {
    match time.runqueue.unwrap_or(0.0) {
        runqueue if runqueue > time.cpu.max(time.wait) => {
            "The runner was short of CPUs. slotscope simulate shows what more would save and cost."
        }
        _ if time.wait > time.cpu => {
            "Look for a plugin or hook that blocks between tests, on a worker or the controller."
        }
        _ => AFTER_EACH_TEST,
    }
}
