//! What happened.

use super::{counted, forecast, span};
use crate::engine::{Diagnosis, Part, Problem, Reason, StartupSplit, Waiter};
use crate::model::{AttemptIndex, FixtureName, Run, TimeSplit, seconds};

/// The most tests or fixtures that one finding names.
const MAX_NAMED: usize = 3;

pub fn what_happened(run: &Run, diagnosis: &Diagnosis, problem: &Problem) -> String {
    match problem {
        Problem::Unfinished(attempts) => {
            format!("{} never finished: {}.", counted(attempts.len(), "test"), with_lengths(run, attempts))
        }
        Problem::Crashed(attempts) => {
            format!("{} died in a test: {}.", counted(attempts.len(), "worker"), with_lengths(run, attempts))
        }
        &Problem::Underfill { reason, windows, length } => {
            let times = if windows > 1 { format!(" over {windows} windows") } else { String::new() };
            format!("Slots sat idle for {}{times}: {}.", span(length), reason_of_many(run, reason))
        }
        Problem::Tail(attempts) => {
            format!("Slots sat idle while the last tests finished: {}.", with_lengths(run, attempts))
        }
        Problem::RepeatedFixture { name, scope, parent, uses, each, other_places, .. } => {
            let what = match name {
                None => format!("Judging by first set-ups and last tear-downs, a {} fixture", scope.name()),
                Some(name) => format!("The {} fixture {}", scope.name(), fixture(diagnosis, name)),
            };
            let place = if parent.is_empty() { String::new() } else { format!(" of {parent}") };
            let others = if *other_places > 0 {
                format!(", and again in {}", counted(*other_places, "other place"))
            } else {
                String::new()
            };
            format!("{what}{place} was set up {uses} times, at {} each{others}.", span(*each))
        }
        Problem::SlowFixtures(slow) => {
            let named = slow.iter().map(|slow| format!("{} ({})", fixture(diagnosis, &slow.name), span(slow.seconds)));
            format!("Shared fixtures take long even once: {}.", first_few(named, slow.len()))
        }
        Problem::Reruns(attempts) => {
            format!("{} had to be run again: {}.", counted(attempts.len(), "attempt"), with_lengths(run, attempts))
        }
        Problem::Waiting(waits) if waits.is_empty() => "Many tests slept or were blocked, each for a moment.".into(),
        Problem::Waiting(waits) => {
            let named = waits.iter().map(|wait| format!("{} ({})", waiter(run, &wait.waiter), span(wait.time.wait)));
            format!(
                "Tests held their slots while they slept or were blocked. The longest waits: {}.",
                first_few(named, waits.len())
            )
        }
        Problem::Oversubscribed { other_threads } => {
            let others =
                other_threads.map_or(String::new(), |threads| format!(", and {}", forecast::other_load(threads)));
            let runner =
                run.session.usable_cpus().map(|cpus| format!(" The runner had {}{others}.", forecast::cpus(cpus)));
            format!("Tests were ready to run, but had no CPU, which slows start-up too.{}", runner.unwrap_or_default())
        }
        Problem::Startup => diagnosis
            .startup
            .as_ref()
            .map_or("No test can run until every worker has started and collected the suite.".into(), startup),
        Problem::WrapUp => "pytest went on after the last test had ended, with every slot idle.".into(),
        Problem::Gaps => "Short gaps between tests add up.".into(),
        Problem::BetweenTests(time) => format!("The time between one test and the next adds up: {}.", split(*time)),
        Problem::Controller(time) => {
            format!("xdist's controller was too busy to answer the workers at once. Between tests: {}.", split(*time))
        }
        Problem::TooFewWorkers => "More of the tests could run at once.".into(),
        Problem::TooManyWorkers => "The workers cost more, in start-up and CPU time, than they gained.".into(),
        Problem::Dealing => "The workers could share the tests better.".into(),
    }
}

/// `CPU 1.20 s, run queue 30 ms, wait 0 s`.
fn split(time: TimeSplit) -> String {
    let runqueue = time.runqueue.map_or(String::new(), |runqueue| format!(" run queue {},", span(runqueue)));
    format!("CPU {},{runqueue} wait {}", span(time.cpu), span(time.wait))
}

fn startup(parts: &StartupSplit) -> String {
    let files =
        parts.slowest_files.iter().take(MAX_NAMED).map(|file| format!("{} ({})", file.path, span(file.seconds)));
    let files = Vec::from_iter(files).join(", ");
    let slowest = if files.is_empty() { String::new() } else { format!(" The slowest files to collect: {files}.") };
    format!(
        "Before the first test, imports took {} and collection {}.{slowest}",
        span(parts.imports),
        span(parts.collection)
    )
}

/// A shared fixture goes without the place of its definition, unless another has its name.
fn fixture<'a>(diagnosis: &Diagnosis, name: &'a str) -> &'a str {
    let definition = FixtureName(name).definition().to_string();
    if diagnosis.fixtures.iter().any(|total| total.name == definition) {
        name
    } else {
        FixtureName(name).without_place()
    }
}

/// The reason for one window.
pub fn reason(run: &Run, reason: Reason) -> String {
    let worker = |attempt: AttemptIndex| run.worker_name(&run.attempts[attempt]);
    let test = |attempt: AttemptIndex| run.test_id(&run.attempts[attempt]);
    match reason {
        Reason::Stranded { running, held } => {
            format!(
                "{} stranded behind {}, which was running {}",
                counted(held, "test"),
                worker(running),
                test(running)
            )
        }
        Reason::WorkerReplaced(attempt) => {
            format!("{} crashed in {}, and its slot stayed empty", worker(attempt), test(attempt))
        }
        Reason::RerunDelay(attempt) => format!("{} paused before rerunning {}", worker(attempt), test(attempt)),
        Reason::LateWorker(late) => format!("{} had not started yet", run.workers[late].name()),
        Reason::BetweenTests(next) => {
            let pause = run.attempts[next].pause().unwrap_or_default();
            format!("between tests, as {} was before {} ({})", worker(next), test(next), split(pause))
        }
        Reason::Controller => "xdist's controller was too busy to answer".into(),
        Reason::Stalled => "all workers stalled between tests".into(),
        Reason::Unknown => "unknown".into(),
    }
}

/// The reason as a finding gives it, for all the windows of its kind.
fn reason_of_many(run: &Run, example: Reason) -> String {
    match example {
        Reason::Stranded { running, held } => {
            let attempt = &run.attempts[running];
            let (worker, id) = (run.worker_name(attempt), run.tests.node_id(attempt.test));
            // pytest leaves the file out of the ids of a module outside its root folder.
            let file = Some(id.file()).filter(|file| !file.is_empty()).unwrap_or(id.0);
            format!("{} stranded behind {worker}, which was busy with {file}", counted(held, "test"))
        }
        Reason::Unknown => "the log does not say why".into(),
        other => reason(run, other),
    }
}

/// A node id, or a fixture such as `fixture db (session setup)`.
pub fn waiter(run: &Run, waiter: &Waiter) -> String {
    match waiter {
        Waiter::Test(test) => run.tests.id(*test).into(),
        Waiter::Fixture { name, scope, phase } => {
            format!("fixture {} ({} {})", FixtureName(name).without_place(), scope.name(), phase.name())
        }
    }
}

/// A part of the account.
pub fn part(part: Part) -> &'static str {
    match part {
        Part::Startup => "start-up",
        Part::Fixtures => "shared fixtures",
        Part::Cpu => "CPU",
        Part::Runqueue => "run queue",
        Part::Unreported => "outside phases",
        Part::WrapUp => "wrap-up",
        Part::Skew => "shard skew",
        other => other.key(),
    }
}

/// The same, with what it means where its name does not say.
pub fn explained_part(own: Part) -> String {
    let meaning = match own {
        Part::Runqueue => "no CPU free",
        Part::Wait => "asleep or blocked",
        Part::Underfill => "idle with tests to run",
        Part::Unreported => "pytest's own work, or a hang",
        Part::Gaps => "idle for a moment",
        Part::Drain => "idle at the end",
        Part::Skew => "done before the last shard",
        _ => return part(own).into(),
    };
    format!("{} ({meaning})", part(own))
}

fn with_lengths(run: &Run, attempts: &[AttemptIndex]) -> String {
    let named = attempts.iter().map(|&attempt| &run.attempts[attempt]);
    let named = named.map(|attempt| format!("{} ({})", run.test_id(attempt), span(seconds(attempt.length))));
    first_few(named, attempts.len())
}

/// The first few of `count` names.
pub(super) fn first_few(names: impl Iterator<Item = String>, count: usize) -> String {
    let (names, more) = (Vec::from_iter(names.take(MAX_NAMED)).join(", "), count.saturating_sub(MAX_NAMED));
    if more > 0 { format!("{names} and {more} more") } else { names }
}
