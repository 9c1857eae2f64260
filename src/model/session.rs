//! Facts about a pytest session as a whole.

use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{CollectedFile, FunctionFixtureTally, Nanos, PlanShare, ShardRange};

/// Anyone can write a log. Container runtimes allow no smaller quota.
const MIN_QUOTA: f64 = 0.01;

/// A way to deal tests to workers that can be simulated: one of pytest-xdist's distribution modes, or a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Dist {
    /// Runs of consecutive tests, dealt on demand.
    Load,
    /// Equal blocks, which idle workers steal from.
    Worksteal,
    /// Whole files.
    Loadfile,
    /// Whole classes or modules.
    Loadscope,
    /// Whole `xdist_group`s, else single tests.
    Loadgroup,
    /// By their recorded costs. It keeps together what the suite's own mode does.
    Plan,
}

impl Dist {
    /// pytest-xdist's own.
    pub const OF_XDIST: [Self; 5] = [Self::Load, Self::Worksteal, Self::Loadfile, Self::Loadscope, Self::Loadgroup];
    /// Those of them that keep some tests together.
    pub const KEEPING_UNITS: [Self; 3] = [Self::Loadfile, Self::Loadscope, Self::Loadgroup];

    /// The one of these by which it keeps a test on one worker with others, if it does.
    pub fn unit<T>(self, file: T, scope: T, group: Option<T>) -> Option<T> {
        match self {
            Self::Load | Self::Worksteal | Self::Plan => None,
            Self::Loadfile => Some(file),
            Self::Loadscope => Some(scope),
            Self::Loadgroup => group,
        }
    }

    /// The value of `--dist`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The mode with this name.
    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }
}

/// How a session's tests reached its workers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// It ran without xdist.
    Serial,
    /// Each test was dealt to one worker.
    Dealt(Dist),
    /// Every worker ran every test.
    Each,
    /// A plugin's own value of `--dist`.
    Custom(String),
}

impl Distribution {
    /// The mode, if it is one that can be simulated.
    pub fn dist(&self) -> Option<Dist> {
        if let Self::Dealt(dist) = self { Some(*dist) } else { None }
    }
}

/// Facts about a session. A plain reportlog gives only the pytest version; the recorder gives the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Session {
    /// The version of pytest.
    pub pytest_version: Option<String>,
    /// When the pytest process started.
    pub process_start: Option<Nanos>,
    /// The last time that it was seen alive.
    pub process_end: Option<Nanos>,
    /// When it had loaded its plugins and began the session.
    pub session_start: Option<Nanos>,
    /// When the tests had been collected, by every worker.
    pub collection_end: Option<Nanos>,
    /// How many distinct tests were selected.
    pub selected: Option<u32>,
    /// How many times tests were due to run, reruns aside: more than `selected` under `--dist each`, or with duplicates.
    pub due: Option<u32>,
    /// How many distinct tests there were before a splitter took this shard's share of them.
    pub unsplit_tests: Option<u32>,
    /// A checksum of the arguments that choose tests, such as paths and `-k`.
    pub selection: Option<u32>,
    /// The shards that the suite was split into.
    pub shards: Option<ShardRange>,
    /// The plan that chose its tests, if one did.
    pub plan: Option<PlanShare>,
    /// Under a plan, a checksum of the node ids of all shards' files, as this shard found them.
    pub suite_files: Option<u32>,
    /// Whether slotscope dealt them to the workers, in place of xdist's scheduler.
    pub is_balanced: bool,
    /// What collecting each file took.
    pub collected_files: Option<Vec<CollectedFile>>,
    /// What all of collection took, in one of the processes that ran tests.
    pub collecting: Option<Nanos>,
    /// How many xdist workers were started.
    pub workers: Option<u32>,
    /// What `--dist` said.
    pub dist: Option<Distribution>,
    /// pytest-asyncio-cooperative's limit, if tests used it.
    pub asyncio_limit: Option<u32>,
    /// How many CPUs the process could use, given its affinity and its cgroup's quota.
    pub cpus: Option<u32>,
    /// That quota, which `cpus` rounds up, if it is less.
    pub cpu_quota: Option<f64>,
    /// CPU time that xdist's controller used while the tests ran.
    pub controller_cpu: Option<Nanos>,
    /// A tally from each process that lived to give one. It is `None` if function fixtures were not measured.
    pub function_fixtures: Option<Vec<FunctionFixtureTally>>,
}

impl Session {
    /// Whether these facts come from the slotscope plugin, and not from a plain reportlog.
    pub fn is_recorded(&self) -> bool {
        self.session_start.is_some()
    }

    /// The seconds of CPU time that the process could get in a second.
    pub fn usable_cpus(&self) -> Option<f64> {
        let cpus = f64::from(self.cpus?.max(1));
        Some(self.cpu_quota.map_or(cpus, |quota| quota.clamp(MIN_QUOTA, cpus)))
    }

    /// Where start-up ends in a run without a test: at the end of collection, or else at that of the process.
    pub(crate) fn ready_at(&self) -> Option<Nanos> {
        self.collection_end.or(self.process_end)
    }

    /// These facts, with gaps filled from `other`, and its tallies added.
    pub(crate) fn or(mut self, other: Self) -> Self {
        if let Some(tallies) = other.function_fixtures {
            self.function_fixtures.get_or_insert_default().extend(tallies);
        }
        Self {
            function_fixtures: self.function_fixtures,
            pytest_version: self.pytest_version.or(other.pytest_version),
            process_start: self.process_start.or(other.process_start),
            process_end: self.process_end.or(other.process_end),
            session_start: self.session_start.or(other.session_start),
            collection_end: self.collection_end.or(other.collection_end),
            selected: self.selected.or(other.selected),
            due: self.due.or(other.due),
            unsplit_tests: self.unsplit_tests.or(other.unsplit_tests),
            selection: self.selection.or(other.selection),
            shards: self.shards.or(other.shards),
            plan: self.plan.or(other.plan),
            suite_files: self.suite_files.or(other.suite_files),
            is_balanced: self.is_balanced || other.is_balanced,
            collected_files: self.collected_files.or(other.collected_files),
            collecting: self.collecting.or(other.collecting),
            workers: self.workers.or(other.workers),
            dist: self.dist.or(other.dist),
            asyncio_limit: self.asyncio_limit.or(other.asyncio_limit),
            cpus: self.cpus.or(other.cpus),
            cpu_quota: self.cpu_quota.or(other.cpu_quota),
            controller_cpu: self.controller_cpu.or(other.controller_cpu),
        }
    }
}
