//! Where every paid slot-second went.

use std::collections::BTreeMap;

use super::usage::split;
use crate::model::{Counters, Figures, Phase, Run, seconds};

/// One use of slot time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// From the start of the process to the first test.
    Startup,
    /// Fixtures wider than a function.
    Fixtures,
    /// Tests on a CPU.
    Cpu,
    /// Tests queued for a CPU.
    Runqueue,
    /// Tests asleep or blocked.
    Wait,
    /// Set-up phases of attempts without recorded usage.
    Setup,
    /// Their call phases.
    Call,
    /// Their tear-down phases.
    Teardown,
    /// Time inside attempts that no phase reported: pytest's own work, hangs and crashes.
    Unreported,
    /// Idle while tests were queued.
    Underfill,
    /// The same, in stretches under the threshold.
    Gaps,
    /// Idle while nothing was queued.
    Drain,
    /// Idle against the peak, where the target is unknown.
    Idle,
    /// Shards that had finished, waiting for the longest.
    Skew,
}

impl Part {
    /// The key used in JSON.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    /// The name that people read.
    pub fn name(self) -> &'static str {
        self.names().1
    }

    /// Whether slots held a test during it.
    pub fn is_work(self) -> bool {
        (Self::Fixtures..=Self::Unreported).contains(&self)
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Startup => ("startup", "start-up"),
            Self::Fixtures => ("shared_fixtures", "shared fixtures"),
            Self::Cpu => ("cpu", "CPU"),
            Self::Runqueue => ("runqueue", "run queue"),
            Self::Wait => ("wait", "wait"),
            Self::Setup => ("setup", "setup"),
            Self::Call => ("call", "call"),
            Self::Teardown => ("teardown", "teardown"),
            Self::Unreported => ("outside_phases", "outside phases"),
            Self::Underfill => ("underfill", "underfill"),
            Self::Gaps => ("gaps", "gaps"),
            Self::Drain => ("drain", "drain"),
            Self::Idle => ("idle", "idle"),
            Self::Skew => ("shard_skew", "shard skew"),
        }
    }
}

/// Paid slot time, split into parts that sum to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// Slots times duration, start-up included. Tests that ran beyond a target that is too low add to it.
    pub paid: f64,
    /// Slot-seconds by use.
    pub parts: BTreeMap<Part, f64>,
}

impl Account {
    /// The account of a run, if it has a timeline.
    pub fn of(run: &Run, figures: &Figures) -> Option<Self> {
        let concurrency = figures.concurrency.as_ref()?;
        let startup = figures.startup.map(|startup| startup * f64::from(figures.target.slots));
        let mut account =
            Self { paid: concurrency.area + concurrency.idle + startup.unwrap_or(0.0), ..Self::default() };
        account.parts.extend(startup.map(|startup| (Part::Startup, startup)));
        account.parts.extend(work(run));
        match &concurrency.split {
            Some(idle) => account.parts.extend([
                (Part::Underfill, idle.underfill),
                (Part::Gaps, idle.gaps),
                (Part::Drain, idle.drain),
            ]),
            None => account.parts.extend([(Part::Idle, concurrency.idle)]),
        }
        Some(account)
    }

    pub(super) fn add(&mut self, part: Part, slot_seconds: f64) {
        self.paid += slot_seconds;
        *self.parts.entry(part).or_default() += slot_seconds;
    }

    /// The slot-seconds of one part.
    pub fn get(&self, part: Part) -> f64 {
        self.parts.get(&part).copied().unwrap_or(0.0)
    }
}

/// Splits the active area. Each attempt's length is handed out piece by piece, so the pieces cannot exceed it.
fn work(run: &Run) -> impl Iterator<Item = (Part, f64)> {
    let (mut shared, mut phases, mut unreported) = (0i128, [0i128; 3], 0i128);
    let (mut cpu, mut runqueue, mut wait) = (0.0, 0.0, 0.0);
    let mut fixtures = run.fixtures.iter().peekable();
    for (index, attempt) in run.attempts.iter().enumerate() {
        let mut left = attempt.length();
        let mut take = |wanted: i64| {
            let taken = wanted.min(left);
            left -= taken;
            taken
        };
        let mut lengths = attempt.phases;
        while let Some(cost) = fixtures.next_if(|cost| cost.attempt as usize == index) {
            shared += i128::from(take(cost.used.wall));
            lengths[cost.phase as usize] = (lengths[cost.phase as usize] - cost.used.wall).max(0);
        }
        if let Some(used) = run.usage_of(index) {
            let time = split(Counters { wall: take(i64::MAX), ..used });
            (cpu, runqueue, wait) = (cpu + time.cpu, runqueue + time.runqueue.unwrap_or(0.0), wait + time.wait);
        }
        Phase::ALL.into_iter().for_each(|phase| phases[phase as usize] += i128::from(take(lengths[phase as usize])));
        unreported += i128::from(left);
    }
    let [setup, call, teardown] = phases.map(seconds);
    [
        (Part::Fixtures, seconds(shared)),
        (Part::Cpu, cpu),
        (Part::Runqueue, runqueue),
        (Part::Wait, wait),
        (Part::Setup, setup),
        (Part::Call, call),
        (Part::Teardown, teardown),
        (Part::Unreported, seconds(unreported)),
    ]
    .into_iter()
    .filter(|&(_, slot_seconds)| slot_seconds > 0.0)
}
