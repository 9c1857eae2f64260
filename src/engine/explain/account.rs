//! Where every paid slot-second went.

use std::collections::BTreeMap;

use strum::IntoStaticStr;

use crate::model::{ByPhase, Counters, Figures, Nanos, Run, seconds};

/// A loss is worth a finding from this share of the paid time on, and never under this many slot-seconds.
const NOTABLE_SHARE: f64 = 0.01;
const NOTABLE_AT_LEAST: f64 = 0.05;

/// One use of slot time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    /// From the start of the process to the first test.
    Startup,
    /// Fixtures wider than a function.
    #[strum(serialize = "shared_fixtures")]
    Fixtures,
    /// Tests on a CPU.
    Cpu,
    /// Tests ready to run, with no CPU free.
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
    #[strum(serialize = "outside_phases")]
    Unreported,
    /// Idle while tests were still to run.
    Underfill,
    /// The same, in stretches under the threshold.
    Gaps,
    /// Idle while the last tests finished.
    Drain,
    /// Idle against the peak, where the target is unknown.
    Idle,
    /// From the last test to the end of the process.
    #[strum(serialize = "wrap_up")]
    WrapUp,
    /// Shards that had finished, waiting for the longest.
    #[strum(serialize = "shard_skew")]
    Skew,
}

impl Part {
    /// The key used in JSON.
    pub fn key(self) -> &'static str {
        self.into()
    }

    /// Whether slots held a test during it.
    pub fn is_work(self) -> bool {
        (Self::Fixtures..=Self::Unreported).contains(&self)
    }
}

/// Paid slot time, split into parts that sum to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// Slots times wall time. Tests that ran beyond a target that is too low add to it.
    pub paid: f64,
    /// Slot-seconds by use.
    pub parts: BTreeMap<Part, f64>,
}

impl Account {
    /// The account of a run, if it has a timeline.
    pub fn of(run: &Run, figures: &Figures) -> Option<Self> {
        let concurrency = figures.concurrency.as_ref()?;
        let mut account = Self { paid: concurrency.area + concurrency.idle, ..Self::default() };
        for (part, length) in [(Part::Startup, figures.startup), (Part::WrapUp, figures.wrap_up)] {
            length.into_iter().for_each(|length| account.add(part, length * f64::from(figures.target.slots)));
        }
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

    pub(crate) fn add(&mut self, part: Part, slot_seconds: f64) {
        self.paid += slot_seconds;
        *self.parts.entry(part).or_default() += slot_seconds;
    }

    /// Whether a loss is worth a finding.
    pub(crate) fn is_notable(&self, lost: f64) -> bool {
        lost >= (NOTABLE_SHARE * self.paid).max(NOTABLE_AT_LEAST)
    }

    /// The slot-seconds of one part.
    pub fn get(&self, part: Part) -> f64 {
        self.parts.get(&part).copied().unwrap_or(0.0)
    }
}

/// Splits the active area. Each attempt's length is handed out piece by piece, so the pieces cannot exceed it.
fn work(run: &Run) -> impl Iterator<Item = (Part, f64)> {
    let (mut shared, mut phases, mut unreported) = (0i128, ByPhase::<i128>::default(), 0i128);
    let (mut cpu, mut runqueue, mut wait) = (0.0, 0.0, 0.0);
    for attempt in &run.attempts {
        let mut left = attempt.length;
        let mut take = |wanted: Nanos| {
            let taken = wanted.min(left);
            left -= taken;
            taken
        };
        let mut lengths = attempt.phases;
        for cost in attempt.fixtures() {
            shared += i128::from(take(cost.used.wall));
            lengths[cost.phase] = (lengths[cost.phase] - cost.used.wall).max(0);
        }
        // Recorded usage accounts for all the rest, which leaves nothing to the phases.
        if let Some(used) = attempt.used() {
            let time = Counters { wall: take(Nanos::MAX), ..used }.split();
            (cpu, runqueue, wait) = (cpu + time.cpu, runqueue + time.runqueue.unwrap_or(0.0), wait + time.wait);
        }
        lengths.into_iter().for_each(|(phase, length)| phases[phase] += i128::from(take(length)));
        unreported += i128::from(left);
    }
    let [setup, call, teardown] = phases.into_array().map(seconds);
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
