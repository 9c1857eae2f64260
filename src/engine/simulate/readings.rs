//! What else a plain log may mean. A workload takes its tests to wait, and a costly set-up to be that of its file or class.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashSet;
use typed_index_collections::{TiVec, ti_vec};

use super::fixture_table::Fixture;
use super::probe::was_crowded;
use super::workload::Workload;
use crate::engine::fixtures::{Payment, Work};
use crate::engine::schedule::Schedule;
use crate::model::{AttemptIndex, Figures, Nanos, Phase, SECOND, Scope, TestIndex, median, nanos, seconds};

/// The fewest CPUs that a runner is taken to have if its workers were not crowded.
const FEWEST_CORES: u32 = 2;
const ROUND: Nanos = SECOND / 100;
/// A set-up may be a session fixture's from this share of the run's duration on, and never under this length.
const NOTABLE_SHARE: f64 = 0.02;
const NOTABLE_AT_LEAST: Nanos = SECOND / 50;
/// Two set-ups of one fixture are within this factor of each other.
const ALIKE: f64 = 1.5;

/// The same jobs as a workload's, in the same order, with other costs.
#[derive(Clone)]
pub struct Reading {
    pub workload: Arc<Workload>,
    /// The CPUs that go with it, if any do.
    pub cores: Option<f64>,
    /// The log speaks for it, so what is expected goes by it.
    pub is_likeliest: bool,
}

/// Always the same two, so that those of several runs can be merged.
pub fn of_a_plain_log(schedule: &Schedule, figures: &Figures, workload: &Arc<Workload>) -> Vec<Reading> {
    let shared = with_session_fixtures(schedule, figures, workload).map_or_else(|| workload.clone(), Arc::new);
    vec![
        cpu_bound(schedule, figures.target.slots, workload),
        Reading { workload: shared, cores: None, is_likeliest: false },
    ]
}

/// Every test computes, on the fewest CPUs that the log makes likely.
fn cpu_bound(schedule: &Schedule, workers: u32, workload: &Workload) -> Reading {
    let is_crowded = was_crowded(schedule);
    let cores = f64::from(if is_crowded { workers.div_ceil(2) } else { workers.max(FEWEST_CORES) });
    let shares = cpu_shares(schedule, cores);
    let computing = |work: Work, share: f64| Work { cpu: work.total() * share, wait: 0.0 };
    let (mut reading, mut of_fixtures) = (workload.clone(), vec![1.0; workload.fixtures.len()]);
    for job in reading.jobs.iter_mut().rev() {
        job.work = computing(job.work, shares[job.test]);
        workload.needs(job).iter().for_each(|&need| of_fixtures[need] = shares[job.test]);
    }
    for (fixture, share) in reading.fixtures.iter_mut().zip(of_fixtures) {
        (fixture.setup, fixture.teardown) = (computing(fixture.setup, share), computing(fixture.teardown, share));
    }
    reading.gap = computing(workload.gap, shares.iter().sum::<f64>() / shares.len() as f64);
    reading.sum_up();
    let is_likeliest = is_crowded && !has_round_lengths(schedule);
    Reading { workload: Arc::new(reading), cores: Some(cores), is_likeliest }
}

/// Tests that sleep end just after a round time. They crowd each other too, when they wake together.
fn has_round_lengths(schedule: &Schedule) -> bool {
    let calls = || schedule.run.attempts.iter().map(|attempt| attempt.phases[Phase::Call]);
    let round = calls().filter(|&length| length >= ROUND && length % ROUND < ROUND / 5);
    round.map(seconds).sum::<f64>() > calls().map(seconds).sum::<f64>() / 2.0
}

/// The share of a core that each test had, if every worker wanted one from its first test to its last.
fn cpu_shares(schedule: &Schedule, cores: f64) -> TiVec<TestIndex, f64> {
    let lanes = schedule.lanes.iter().filter_map(|lane| Some((*lane.first()?, *lane.last()?)));
    let (mut starts, mut ends): (Vec<_>, Vec<_>) =
        lanes.map(|(first, last)| (schedule.interval(first).start, schedule.interval(last).end)).unzip();
    starts.sort_unstable();
    ends.sort_unstable();
    let mut changes = [&starts[..], &ends].concat();
    changes.sort_unstable();
    let share_after = |at: Nanos| {
        let passed = |times: &[Nanos]| times.partition_point(|&time| time <= at);
        (cores / passed(&starts).saturating_sub(passed(&ends)) as f64).min(1.0)
    };
    let mut shares: TiVec<TestIndex, f64> = ti_vec![1.0; schedule.run.tests.len()];
    for attempt in schedule.run.attempts.iter().filter(|attempt| attempt.length > 0) {
        let own = attempt.interval(schedule.origin);
        let within = changes[changes.partition_point(|&at| at <= own.start)..].iter().take_while(|&&at| at < own.end);
        let (mut from, mut served) = (own.start, 0.0);
        for &to in within.chain([&own.end]) {
            (served, from) = (served + share_after(from) * seconds(to - from), to);
        }
        shares[attempt.test] = served / seconds(attempt.length);
    }
    shares
}

/// What an attempt's set-up took beyond the usual one.
#[derive(Clone, Copy)]
struct Excess {
    attempt: AttemptIndex,
    length: Nanos,
}

/// Long set-ups of about one length, of which no worker had two, are one session fixture that only some tests need.
/// Any later test on those workers may have needed it too.
fn with_session_fixtures(schedule: &Schedule, figures: &Figures, workload: &Workload) -> Option<Workload> {
    let attempts = &schedule.run.attempts;
    let excesses = notable_setups(schedule, figures.duration()?);
    let is_once_a_worker = |alike: &&[Excess]| {
        HashSet::from_iter(alike.iter().map(|excess| attempts[excess.attempt].worker)).len() == alike.len()
    };
    let groups = excesses.chunk_by(|a, b| seconds(a.length) < ALIKE * seconds(b.length));
    let groups = Vec::from_iter(groups.filter(is_once_a_worker));
    if groups.is_empty() {
        return None;
    }

    let payers = HashSet::from_iter(groups.iter().copied().flatten().map(|excess| excess.attempt));
    let is_reread = |paid: &Payment| {
        paid.phase == Phase::Setup && paid.key.scope < Scope::Session && payers.contains(&paid.attempt)
    };
    let mut reading =
        Workload::paying(schedule, figures, &Vec::from_iter(schedule.payments.iter().filter(|paid| !is_reread(paid))));
    let mut more_needs: TiVec<TestIndex, Vec<usize>> = ti_vec![Vec::new(); workload.jobs.len()];
    let mut paid: TiVec<TestIndex, f64> = ti_vec![0.0; workload.jobs.len()];
    for group in groups {
        let number = reading.fixtures.len();
        for &Excess { attempt, length } in group {
            paid[attempts[attempt].test] += seconds(length);
            let from_then_on = schedule.lanes[attempts[attempt].worker].iter().filter(|&&later| later >= attempt);
            from_then_on.for_each(|&later| more_needs[attempts[later].test].push(number));
        }
        let setup = Work::waiting(group.iter().map(|excess| seconds(excess.length)).sum::<f64>() / group.len() as f64);
        let (name, parent) = (Some(number.to_string()), String::new());
        reading.fixtures.push(Fixture {
            name,
            scope: Scope::Session,
            parent,
            family: number,
            setup,
            teardown: Work::default(),
        });
    }
    let needs = std::mem::take(&mut reading.needs);
    for job in &mut reading.jobs {
        let start = reading.needs.len();
        reading.needs.extend(needs[job.needs.clone()].iter().chain(&more_needs[job.test]));
        (job.needs, job.work.wait) = (start..reading.needs.len(), (job.work.wait - paid[job.test]).max(0.0));
    }
    reading.sum_up();
    Some(reading)
}

/// The longest first, and without what the session's fixtures are known to have taken.
fn notable_setups(schedule: &Schedule, duration: f64) -> Vec<Excess> {
    let mut lengths: TiVec<AttemptIndex, Nanos> =
        schedule.run.attempts.iter().map(|attempt| attempt.phases[Phase::Setup]).collect();
    let usual = median(&mut lengths.raw.clone()).unwrap_or(0);
    for paid in schedule.payments.iter().filter(|paid| (paid.phase, paid.key.scope) == (Phase::Setup, Scope::Session)) {
        lengths[paid.attempt] -= nanos(paid.work.total());
    }
    let least = nanos(NOTABLE_SHARE * duration).max(NOTABLE_AT_LEAST);
    let excesses = lengths.into_iter_enumerated().map(|(attempt, length)| Excess { attempt, length: length - usual });
    let mut notable = Vec::from_iter(excesses.filter(|excess| excess.length >= least));
    notable.sort_by_key(|excess| Reverse(excess.length));
    notable
}
