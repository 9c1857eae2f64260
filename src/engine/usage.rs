//! Splits recorded wall time into CPU, run queue and wait.

use foldhash::{HashSet, HashSetExt};

use crate::model::{Counters, Nanos, Run, TimeSplit, seconds};

/// The sampler has to have watched for this long before what it did not see counts as evidence.
const CONCLUSIVE: Nanos = 200_000_000;

/// Splits the wall time that `used` covers. The parts sum to it, so work done on several CPUs at once counts once.
///
/// The counters tell exactly how long the test's own thread slept. The sampler tells in what share of that time nothing
/// else in the worker's process tree could run either, and only that share is waiting.
pub fn split(used: Counters) -> TimeSplit {
    let cpu = used.process_cpu + used.reaped_cpu.max(used.sampled_cpu);
    let wait = match used.thread_runqueue.zip(used.process_runqueue) {
        None => used.wall - cpu,
        Some((thread_runqueue, process_runqueue)) => {
            let asleep = used.wall - used.thread_cpu - thread_runqueue;
            match used.sampled_idle + used.sampled_helped {
                // Time that a hypervisor takes from a running thread is on no counter, but the sampler sees it runnable.
                0 if used.sampled_busy >= CONCLUSIVE => 0,
                0 => asleep.min(used.wall - cpu - process_runqueue),
                seen_asleep => {
                    let wait = i128::from(asleep) * i128::from(used.sampled_idle) / i128::from(seen_asleep);
                    (wait as Nanos).min(2 * used.sampled_idle + CONCLUSIVE)
                }
            }
        }
    }
    .clamp(0, used.wall);
    let cpu = cpu.min(used.wall - wait);
    TimeSplit {
        cpu: seconds(cpu),
        runqueue: used.thread_runqueue.and(used.process_runqueue).map(|_| seconds(used.wall - wait - cpu)),
        wait: seconds(wait),
    }
}

fn all(run: &Run) -> impl Iterator<Item = Counters> {
    run.usage.iter().flatten().copied().chain(run.fixtures.iter().map(|cost| cost.used))
}

/// The split of every test and shared fixture that was recorded.
pub fn total(run: &Run) -> Option<TimeSplit> {
    all(run).map(split).reduce(|sum, part| TimeSplit {
        cpu: sum.cpu + part.cpu,
        runqueue: sum.runqueue.zip(part.runqueue).map(|(a, b)| a + b),
        wait: sum.wait + part.wait,
    })
}

/// Whether waiting was measured, and can be told from queueing for a CPU.
pub fn is_exact(run: &Run) -> bool {
    all(run).next().is_some() && all(run).all(|used| used.thread_runqueue.and(used.process_runqueue).is_some())
}

/// A test or a shared fixture, and where its time went.
#[derive(Clone, Debug, PartialEq)]
pub struct Waiter {
    /// A node id, or a fixture such as `fixture db (session setup)`.
    pub name: String,
    /// Its worst execution.
    pub time: TimeSplit,
}

pub fn is_exempt(run: &Run, test: u32) -> bool {
    run.tests.traits(test).is_some_and(|traits| traits.markers.iter().any(|marker| run.options.exempts_marker(marker)))
}

/// The tests and shared fixtures that waited longer than `ceiling` and are not exempt, worst first, each once.
pub fn over_ceiling(run: &Run, ceiling: Nanos) -> Vec<Waiter> {
    worst_of_each(long_waits(run, ceiling).collect())
}

/// Every execution that waited longer than `ceiling` and is not exempt.
pub fn long_waits(run: &Run, ceiling: Nanos) -> impl Iterator<Item = Waiter> {
    let too_long = move |used: Counters| Some(split(used)).filter(|time| time.wait > seconds(ceiling));
    let tests = run.attempts.iter().zip(&run.usage).filter_map(move |(attempt, used)| {
        let time = too_long((*used)?).filter(|_| !is_exempt(run, attempt.test))?;
        Some(Waiter { name: run.test_id(attempt).into(), time })
    });
    let fixtures = run.fixtures.iter().filter_map(move |cost| {
        let time = too_long(cost.used).filter(|_| !run.options.exempts_fixture(&cost.name))?;
        Some(Waiter { name: format!("fixture {} ({} {})", cost.name, cost.scope.name(), cost.phase.name()), time })
    });
    tests.chain(fixtures)
}

pub fn worst_of_each(mut waiters: Vec<Waiter>) -> Vec<Waiter> {
    waiters.sort_by(|a, b| b.time.wait.total_cmp(&a.time.wait));
    let mut seen = HashSet::new();
    waiters.retain(|waiter| seen.insert(waiter.name.clone()));
    waiters
}
