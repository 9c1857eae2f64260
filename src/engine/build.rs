//! Everything that the engine has to say about a build.

use std::sync::Arc;

use strum::IntoStaticStr;

use super::explain::{Account, Part};
use super::report::Report;
use super::tally::TestTally;
use crate::model::{Build, Figures, RunId, Shard, Summary, Tests};

/// The most duplicated tests that are named. All are counted.
const MAX_NAMED: usize = 100;

/// What a build's report needs of one run. It is far smaller than the run, so that many can be held at once.
#[derive(Clone, Debug)]
pub struct Member {
    /// The run's identity and figures.
    pub summary: Summary,
    /// Its tests.
    pub tests: Arc<Tests>,
    /// Its account, if it has times.
    pub account: Option<Account>,
    /// The file that it was read from, which names a shard that has no label.
    pub file: Option<String>,
}

impl Member {
    /// A run that has been reported on.
    pub fn of(report: &Report, file: Option<String>) -> Self {
        let (summary, account) = (report.analysis.summary.clone(), report.diagnosis.account.clone());
        Self { summary, tests: report.run.tests.clone(), account, file }
    }
}

/// A build, and where its slot time went.
#[derive(Clone, Debug, PartialEq)]
pub struct BuildReport {
    /// The build, with its tests counted.
    pub build: Build,
    /// The shards' accounts together, with the skew. It is absent if any shard lacks times.
    pub account: Option<Account>,
    /// The ids of the first 100 tests that ran in more than one shard.
    pub duplicated: Vec<String>,
    /// What cost most beyond the tests' own duration, worst first.
    pub findings: Vec<BuildFinding>,
    files: foldhash::HashMap<RunId, String>,
}

/// One thing that cost a build slot time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BuildFinding {
    /// The slot-seconds that it cost.
    pub lost: f64,
    /// What it was.
    pub problem: BuildProblem,
}

/// What a build's finding is about. What happens among a shard's tests is in that run's own findings.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum BuildProblem {
    /// The other shards finished before the straggler.
    ShardSkew(Lag),
    /// Time passed before the shards' first tests.
    Startup,
    /// Time passed after their last.
    WrapUp,
}

impl BuildProblem {
    /// The key used in JSON.
    pub fn kind(self) -> &'static str {
        self.into()
    }
}

/// Where the straggler fell furthest behind the other shards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lag {
    /// The part of its wall time.
    pub stage: Stage,
    /// Its seconds there.
    pub own: f64,
    /// The mean of the other shards'.
    pub usual: f64,
    /// What most of that is, if the stage is its tests.
    pub cause: Option<LagCause>,
}

/// The use of slot time by which the straggler most exceeds the other shards. Times are in seconds for each slot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LagCause {
    /// CPU, run queue, wait or idle time; or without a recording, [`Part::Call`] for all time in tests.
    pub part: Part,
    /// The straggler's.
    pub own: f64,
    /// The mean of the other shards'.
    pub usual: f64,
}

/// One of the three parts of a run's wall time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Before the first test.
    Startup,
    /// From the first test to the last.
    Tests,
    /// After the last test.
    WrapUp,
}

impl Stage {
    pub(super) fn length(self, figures: &Figures) -> Option<f64> {
        match self {
            Self::Startup => figures.startup,
            Self::Tests => figures.duration(),
            Self::WrapUp => figures.wrap_up,
        }
    }
}

impl BuildReport {
    /// Groups runs into builds, as [`Build::group`] does.
    pub fn group(members: impl IntoIterator<Item = Member>) -> Vec<Self> {
        let members = Summary::one_for_each(members, |run| run.run_id);
        let by_id: foldhash::HashMap<_, _> = members.iter().map(|member| (member.summary.run_id, member)).collect();
        let report = |build: Build| {
            let own = Vec::from_iter(build.shards.iter().map(|shard| by_id[&shard.summary.run_id]));
            Self::of(build, &own)
        };
        Build::group(members.iter().map(|member| member.summary.clone())).into_iter().map(report).collect()
    }

    /// `members` are those of its shards.
    pub(crate) fn of(mut build: Build, members: &[&Member]) -> Self {
        let (mut tally, mut duplicated) = (TestTally::default(), Vec::new());
        for member in members {
            let repeated = tally.add(&member.tests);
            let room = MAX_NAMED - duplicated.len();
            duplicated.extend(repeated.into_iter().take(room).map(String::from));
        }
        build.tests = Some(tally.counts());
        let account = account(&build, members);
        let findings = account.as_ref().map_or(Vec::new(), |account| findings(&build, account));
        let files = members.iter().filter_map(|member| Some((member.summary.run_id, member.file.clone()?))).collect();
        Self { build, account, duplicated, findings, files }
    }

    /// A build whose logs are gone, so that it has no account and no findings.
    pub(crate) fn of_figures(build: Build) -> Self {
        Self { build, account: None, duplicated: Vec::new(), findings: Vec::new(), files: Default::default() }
    }

    /// Where the straggler fell furthest behind the other shards.
    pub fn lag(&self) -> Option<Lag> {
        lag(&self.build)
    }

    /// The file that one of its shards was read from.
    pub fn file(&self, shard: &Shard) -> Option<&str> {
        self.files.get(&shard.summary.run_id).map(String::as_str)
    }
}

impl AsRef<Summary> for Member {
    fn as_ref(&self) -> &Summary {
        &self.summary
    }
}

fn account(build: &Build, members: &[&Member]) -> Option<Account> {
    let mut total = Account::default();
    total.add(Part::Skew, build.skew()?);
    for member in members {
        member.account.as_ref()?.parts.iter().for_each(|(&part, &slot_seconds)| total.add(part, slot_seconds));
    }
    Some(total)
}

fn findings(build: &Build, account: &Account) -> Vec<BuildFinding> {
    let skew = lag(build).map(|lag| (Part::Skew, BuildProblem::ShardSkew(lag)));
    let problems =
        [(Part::Startup, BuildProblem::Startup), (Part::WrapUp, BuildProblem::WrapUp)].into_iter().chain(skew);
    let mut found = Vec::from_iter(problems.map(|(part, problem)| BuildFinding { lost: account.get(part), problem }));
    found.retain(|finding| account.is_notable(finding.lost));
    found.sort_by(|a, b| b.lost.total_cmp(&a.lost));
    found
}

fn lag(build: &Build) -> Option<Lag> {
    let straggler = &build.straggler()?.summary;
    let against_the_others = |time: &dyn Fn(&Figures) -> Option<f64>| {
        let others = build.shards.iter().map(|shard| &shard.summary).filter(|run| run.run_id != straggler.run_id);
        let theirs = Vec::from_iter(others.filter_map(|run| time(&run.figures)));
        let usual = (!theirs.is_empty()).then(|| theirs.iter().sum::<f64>() / theirs.len() as f64)?;
        Some((time(&straggler.figures)?, usual))
    };
    let as_cause = |part: Part| {
        against_the_others(&|figures| for_each_slot(part, figures)).map(|(own, usual)| LagCause { part, own, usual })
    };
    let causes = [Part::Call, Part::Cpu, Part::Runqueue, Part::Wait, Part::Idle].into_iter().filter_map(as_cause);
    let cause = causes.max_by(|a, b| (a.own - a.usual).total_cmp(&(b.own - b.usual)));
    let lag_in = |stage: Stage| {
        let (own, usual) = against_the_others(&|figures| stage.length(figures))?;
        Some(Lag { stage, own, usual, cause: cause.filter(|cause| stage == Stage::Tests && cause.own > cause.usual) })
    };
    let lags = [Stage::Startup, Stage::WrapUp, Stage::Tests].into_iter().filter_map(lag_in);
    lags.max_by(|a, b| (a.own - a.usual).total_cmp(&(b.own - b.usual)))
}

fn for_each_slot(part: Part, figures: &Figures) -> Option<f64> {
    let (concurrency, split) = (figures.concurrency.as_ref()?, figures.time.filter(|time| time.runqueue.is_some()));
    let slot_seconds = match part {
        Part::Cpu => split?.cpu,
        Part::Runqueue => split?.runqueue?,
        Part::Wait => split?.wait,
        Part::Idle => concurrency.idle,
        _ => split.is_none().then_some(concurrency.area)?,
    };
    Some(slot_seconds / f64::from(figures.target.slots))
}
