//! What the recorder reads around each test and each shared fixture, and how that splits into CPU, run queue and wait.

use enum_map::Enum;
use strum::IntoStaticStr;

use super::{Nanos, Phase, WEEK, seconds};

/// The sampler has to have watched for this long before what it did not see counts as evidence.
const CONCLUSIVE: Nanos = 200_000_000;

/// What one attempt used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    /// The test's own part. It is unknown if tests overlapped in one process, or the tear-down was not logged.
    pub own: Option<Counters>,
    /// The part of each shared fixture.
    pub fixtures: Vec<FixtureCost>,
    /// Each set-up or tear-down of a function fixture that took a millisecond or more. They are part of `own`.
    pub function_fixtures: Vec<FunctionFixtureCost>,
    /// The time since its worker's last attempt ended.
    pub pause: Option<TimeSplit>,
    /// A module was imported during it, or all garbage was collected: costs that fall on whichever test comes first.
    pub is_disturbed: bool,
}

/// One set-up or tear-down of a function fixture.
#[derive(Clone, Debug, PartialEq)]
pub struct FunctionFixtureCost {
    /// The fixture's name.
    pub name: String,
    /// What it took.
    pub used: Counters,
}

/// The collection of one file, by one process.
#[derive(Clone, Debug, PartialEq)]
pub struct CollectedFile {
    /// Its node id.
    pub path: String,
    /// What importing it and finding its tests took. The first file to import a module pays for that too.
    pub used: Counters,
}

/// A function fixture's tally in one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionFixtureTally {
    /// The fixture's name.
    pub name: String,
    /// How many times it was set up.
    pub uses: u32,
    /// The set-ups and tear-downs that were too brief for a [`FunctionFixtureCost`], together.
    pub brief: Nanos,
}

/// A reading of a worker's counters, or the difference of two.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    /// The recorder's clock.
    pub wall: Nanos,
    /// CPU time of the thread that runs the tests.
    pub thread_cpu: Nanos,
    /// CPU time of the whole process, ended threads included.
    pub process_cpu: Nanos,
    /// CPU time of reaped children.
    pub reaped_cpu: Nanos,
    /// Run-queue time of the thread that runs the tests, where the system tells it.
    pub thread_runqueue: Option<Nanos>,
    /// Run-queue time of all threads.
    pub process_runqueue: Option<Nanos>,
    /// Sampled time in which the test's thread was runnable.
    pub sampled_busy: Nanos,
    /// Sampled time in which it slept while another thread or a descendant process was runnable.
    pub sampled_helped: Nanos,
    /// Sampled time in which the whole process tree slept.
    pub sampled_idle: Nanos,
    /// CPU time of descendant processes, as the sampler saw it.
    pub sampled_cpu: Nanos,
}

/// Wall time split three ways, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeSplit {
    /// On a CPU.
    pub cpu: f64,
    /// Ready to run, but queued for a CPU. Unknown without Linux's schedstat; it is then part of `wait`.
    pub runqueue: Option<f64>,
    /// Asleep, or blocked on something outside the worker's process tree.
    pub wait: f64,
}

impl TimeSplit {
    /// The three parts together.
    pub fn wall(&self) -> f64 {
        self.cpu + self.runqueue.unwrap_or(0.0) + self.wait
    }

    /// Two splits together. Run-queue time is known only if it is in both.
    pub fn plus(self, other: Self) -> Self {
        let runqueue = self.runqueue.zip(other.runqueue).map(|(ours, theirs)| ours + theirs);
        Self { cpu: self.cpu + other.cpu, runqueue, wait: self.wait + other.wait }
    }
}

impl Counters {
    /// Whether other threads or processes did a notable part of the work.
    pub(crate) fn was_helped(self) -> bool {
        let helpers = self.process_cpu - self.thread_cpu + self.reaped_cpu.max(self.sampled_cpu);
        helpers > self.thread_cpu / 10
    }

    /// What is left after taking `other` away, each counter held between zero and a year.
    pub fn minus(self, other: Self) -> Self {
        let minus = |ours: Nanos, theirs: Nanos| ours.saturating_sub(theirs).clamp(0, 52 * WEEK);
        let minus_if_known = |ours: Option<Nanos>, theirs: Option<Nanos>| Some(minus(ours?, theirs?));
        Self {
            wall: minus(self.wall, other.wall),
            thread_cpu: minus(self.thread_cpu, other.thread_cpu),
            process_cpu: minus(self.process_cpu, other.process_cpu),
            reaped_cpu: minus(self.reaped_cpu, other.reaped_cpu),
            thread_runqueue: minus_if_known(self.thread_runqueue, other.thread_runqueue),
            process_runqueue: minus_if_known(self.process_runqueue, other.process_runqueue),
            sampled_busy: minus(self.sampled_busy, other.sampled_busy),
            sampled_helped: minus(self.sampled_helped, other.sampled_helped),
            sampled_idle: minus(self.sampled_idle, other.sampled_idle),
            sampled_cpu: minus(self.sampled_cpu, other.sampled_cpu),
        }
    }

    /// Anyone can write a log. These are its counters, each held between zero and a year.
    pub(crate) fn within_reason(self) -> Self {
        self.minus(Self { thread_runqueue: Some(0), process_runqueue: Some(0), ..Self::default() })
    }

    /// Splits the wall time that these cover. The parts sum to it, so work done on several CPUs at once counts once.
    pub fn split(self) -> TimeSplit {
        // A child's CPU time shows in one counter once it is reaped, and in the other while it lives.
        let cpu = self.process_cpu + self.reaped_cpu.max(self.sampled_cpu);
        let wait = self.wait(cpu).clamp(0, self.wall);
        let cpu = cpu.min(self.wall - wait);
        let runqueue = self.thread_runqueue.and(self.process_runqueue).map(|_| seconds(self.wall - wait - cpu));
        TimeSplit { cpu: seconds(cpu), runqueue, wait: seconds(wait) }
    }

    /// The counters tell exactly how long the test's own thread slept. The sampler tells in what share of that time
    /// nothing else in the worker's process tree could run either, and only that share is waiting.
    fn wait(self, cpu: Nanos) -> Nanos {
        let Some((thread_runqueue, process_runqueue)) = self.thread_runqueue.zip(self.process_runqueue) else {
            return self.wall - cpu;
        };
        let asleep = self.wall - self.thread_cpu - thread_runqueue;
        match self.sampled_idle + self.sampled_helped {
            // Time that a hypervisor takes from a running thread is on no counter, but the sampler sees it runnable.
            0 if self.sampled_busy >= CONCLUSIVE => 0,
            // The test was too short for the sampler, or there was none.
            0 => asleep.min(self.wall - cpu - process_runqueue),
            seen_asleep => {
                let share = i128::from(asleep) * i128::from(self.sampled_idle) / i128::from(seen_asleep);
                // For the same reason as above, wait cannot be far beyond what the sampler saw of it.
                Nanos::try_from(share).unwrap_or(asleep).min(2 * self.sampled_idle + CONCLUSIVE)
            }
        }
    }
}

/// How long a shared fixture lives, narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enum, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// Until the worker leaves the class.
    Class,
    /// Until it leaves the file.
    Module,
    /// Until it leaves the folder.
    Package,
    /// Until it stops.
    Session,
}

impl Scope {
    /// pytest's name for the scope.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One set-up or tear-down of a fixture wider than a function.
#[derive(Clone, Debug, PartialEq)]
pub struct FixtureCost {
    /// The fixture's name. Brackets after it tell its parameter, and ` @ place` where it is defined. A package's has
    /// `folder::` before it instead.
    pub name: String,
    /// How long the fixture lives.
    pub scope: Scope,
    /// Set-up or tear-down.
    pub phase: Phase,
    /// What it took.
    pub used: Counters,
}
