//! What a change made slower, and faster.
//!
//! Wall time says little on a busy runner, so a test's cost is its CPU time plus its wait, without its fixtures.
//! `samples` takes those costs from each run, `speed` finds how fast each run's machine was, and `expectation` turns a
//! test's earlier costs into the range that is no news. `each_test` and `fixtures` find what lies outside it,
//! `floating` excuses costs that only moved from one test to another, and `groups` makes one finding of many tests that
//! changed alike.

mod each_test;
mod expectation;
mod fixtures;
mod floating;
mod groups;
mod samples;
mod speed;
mod stages;

use foldhash::HashSet;
use rayon::prelude::*;
use samples::Sampled;
pub use stages::StageChange;
use strum::IntoStaticStr;

use super::{TestTally, analyze};
use crate::model::{Build, NodeId, Pipeline, Run, Scope, Summary, Tests, median};

/// A run with its figures.
#[derive(Clone, Debug)]
pub struct Measured {
    /// The run.
    pub run: Run,
    /// Its figures.
    pub summary: Summary,
}

impl Measured {
    /// Analyses a run.
    pub fn new(run: Run) -> Self {
        Self { summary: analyze(&run).summary, run }
    }

    fn is_shard_of(&self, build: &Build) -> bool {
        build.shards.iter().any(|shard| shard.summary.run_id == self.summary.run_id)
    }
}

impl AsRef<Summary> for Measured {
    fn as_ref(&self) -> &Summary {
        &self.summary
    }
}

/// The most that both sides of a comparison have recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    /// Only wall time, as a plain log has it.
    WallTime,
    /// CPU time and wait, with function fixtures counted as part of their tests.
    CpuAndWait,
    /// The same, with each function fixture on its own.
    EveryFixture,
}

impl Basis {
    fn of(measured: &Measured) -> Self {
        let knows_waits = measured.summary.figures.time.is_some_and(|time| time.runqueue.is_some());
        match measured.run.session.function_fixtures {
            _ if !knows_waits => Self::WallTime,
            None => Self::CpuAndWait,
            Some(_) => Self::EveryFixture,
        }
    }
}

/// What became slower or faster.
#[derive(Clone, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Subject {
    /// One test, by its id.
    Test(String),
    /// A fixture.
    Fixture {
        /// A plain log does not tell it.
        name: Option<String>,
        /// A function fixture has none.
        scope: Option<Scope>,
        /// How many classes, files or tests it is set up for.
        places: u32,
    },
    /// Many tests that changed alike.
    Group {
        /// What their ids begin with. It is empty if they are all over the suite.
        within: String,
        /// Their ids.
        tests: Vec<String>,
    },
}

/// One finding. Its seconds are those of one worker that runs the whole suite, so they do not depend on the dealing.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// What changed.
    pub subject: Subject,
    /// Its usual cost in the baseline, if it had one.
    pub before: Option<f64>,
    /// What it gained. This is negative if it became faster.
    pub added: f64,
    /// How much of that is CPU time; the rest is wait. Wall times do not tell.
    pub added_cpu: Option<f64>,
    /// What it gained in this build, where every worker may have paid for a fixture.
    pub paid: f64,
}

/// A test that only one side ran.
#[derive(Clone, Debug, PartialEq)]
pub struct OneSided {
    /// Its id.
    pub id: String,
    /// Its cost there, if that is known.
    pub seconds: Option<f64>,
}

/// A build against its baseline.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The candidate.
    pub build: Build,
    /// How many runs the baseline has.
    pub baseline_runs: usize,
    /// How many times the baseline ran the typical test.
    pub samples: usize,
    /// What was compared.
    pub basis: Basis,
    /// The largest first.
    pub slower: Vec<Change>,
    /// The largest first.
    pub faster: Vec<Change>,
    /// The costliest first. It is empty unless a build of the baseline is complete.
    pub added: Vec<OneSided>,
    /// The costliest first. It is empty unless the candidate is complete.
    pub removed: Vec<OneSided>,
    /// How many tests gained a cost that moves from test to test, such as a lazy import. They are not among the slower.
    pub excused: usize,
    /// The smallest slowdown of a quick test that would have been named, in seconds.
    pub resolution: f64,
    /// How much more CPU time the same tests took on the candidate's runners, as a factor. With few tests it is unknown.
    pub machine: Option<f64>,
    /// Start-up, if both sides know it.
    pub startup: Option<StageChange>,
    /// Wrap-up, likewise.
    pub wrap_up: Option<StageChange>,
    /// The most [`slowdown`](Self::slowdown) that is allowed, which the caller may set.
    pub limit: Option<f64>,
}

/// Why a build cannot be compared.
#[derive(Clone, Debug, PartialEq)]
pub enum Incomparable {
    /// The baseline has no run but the candidate's own.
    NoBaseline,
    /// The baseline has only these pipelines, and not just one of them could be the candidate's.
    OtherPipelines(Vec<Pipeline>),
    /// No test ended alike, with a known cost, on both sides.
    NothingInCommon,
}

impl Comparison {
    /// Compares a build, whose runs are among `candidate`, with the runs of its own pipeline in `baseline`.
    pub fn new(baseline: &[Measured], build: Build, candidate: &[Measured]) -> Result<Self, Incomparable> {
        let candidate = Summary::one_for_each(candidate.iter().filter(|run| run.is_shard_of(&build)), |run| run.run_id);
        let mut baseline = own_baseline(baseline, &build)?;
        // A run without tests records nothing, and so holds nothing back.
        let least =
            |runs: &[&Measured]| runs.iter().filter(|run| !run.run.attempts.is_empty()).map(|run| Basis::of(run)).min();
        let of_candidate = least(&candidate).ok_or(Incomparable::NothingInCommon)?;
        if of_candidate > Basis::WallTime && baseline.iter().any(|run| Basis::of(run) > Basis::WallTime) {
            baseline.retain(|run| run.run.attempts.is_empty() || Basis::of(run) > Basis::WallTime);
        }
        let basis = least(&baseline).ok_or(Incomparable::NothingInCommon)?.min(of_candidate);

        let build = with_tests_counted(build, &candidate);
        let mut ids = Tests::default();
        for Measured { run, .. } in &candidate {
            run.tests.iter().for_each(|test| _ = ids.add(run.tests.id(test)));
        }
        let sample =
            |runs: &[&'_ Measured]| Vec::from_par_iter(runs.par_iter().map(|run| Sampled::of(&run.run, &ids, basis)));
        let (mut before, mut after) = (sample(&baseline), sample(&candidate));
        speed::set_speeds(&mut before, &mut after, ids.len(), basis);

        let of_tests = each_test::compare(&ids, &before, &after, basis).ok_or(Incomparable::NothingInCommon)?;
        let mut changes = of_tests.changes;
        changes.extend(fixtures::compare(&baseline, &before, &candidate, &after, &of_tests.scale));
        if !build.is_complete() {
            changes.retain(|change| !fixtures::is_gone(change));
        }
        changes.sort_by(|a, b| b.added.abs().total_cmp(&a.added.abs()));
        let (slower, faster) = changes.into_iter().partition(|change| change.added > 0.0);

        let earlier_builds = Build::group(baseline.iter().map(|run| run.summary.clone()));
        let [startup, wrap_up] = stages::compare(&baseline, &candidate);
        Ok(Self {
            baseline_runs: baseline.len(),
            samples: of_tests.samples,
            basis,
            slower,
            faster,
            added: if earlier_builds.iter().any(|build| with_tests_counted(build.clone(), &baseline).is_complete()) {
                of_tests.added
            } else {
                Vec::new()
            },
            removed: if build.is_complete() { removed(&earlier_builds, &baseline, &before) } else { Vec::new() },
            excused: of_tests.excused,
            resolution: of_tests.resolution,
            machine: median(&mut Vec::from_iter(after.iter().filter_map(|run| run.speed))),
            startup,
            wrap_up,
            limit: None,
            build,
        })
    }

    /// What new tests cost beyond the removed ones that they may be: renamed within their file, or moved from another.
    pub fn added_tests_cost(&self) -> f64 {
        fn kin(test: &OneSided) -> [&str; 2] {
            [NodeId(&test.id).file(), NodeId(&test.id).after_file()]
        }
        let of_added: HashSet<&str> = self.added.iter().flat_map(kin).collect();
        let renamed = self.removed.iter().filter(|test| kin(test).iter().any(|part| of_added.contains(part)));
        (total(&self.added) - total(renamed)).max(0.0)
    }

    /// What the change added: all that is slower, and new tests. Something that became faster does not make up for it.
    pub fn slowdown(&self) -> f64 {
        self.slower.iter().fold(0.0, |sum, change| sum + change.added) + self.added_tests_cost()
    }

    /// Whether that is within its limit, if it has one. An incomplete build can only be known to be over it.
    pub fn is_within_limit(&self) -> Option<bool> {
        Some(self.slowdown() <= self.limit?).filter(|&is_within| !is_within || self.build.is_complete())
    }

    /// The slot-seconds that the build's tests and fixtures gained, all told.
    pub fn net_slot_seconds(&self) -> f64 {
        let of_tests = total(&self.added) - total(&self.removed);
        self.slower.iter().chain(&self.faster).fold(of_tests, |sum, change| sum + change.paid)
    }

    /// What the build's wall time gained, if those are spread evenly, with any change in start-up and wrap-up.
    pub fn net_wall_seconds(&self) -> f64 {
        let stages = [self.startup, self.wrap_up].into_iter().flatten().filter(|stage| stage.is_changed);
        stages.fold(self.net_slot_seconds() / f64::from(self.build.slots()), |sum, stage| {
            sum + stage.after - stage.before
        })
    }
}

/// Only the count shows that some tests ran in no shard, and only if the splitter told how many there are.
fn with_tests_counted(build: Build, runs: &[&Measured]) -> Build {
    if build.unsplit_tests().is_none() {
        return build;
    }
    let mut tally = TestTally::default();
    runs.iter().filter(|run| run.is_shard_of(&build)).for_each(|run| _ = tally.add(&run.run.tests));
    Build { tests: Some(tally.counts()), ..build }
}

/// The runs of the build's own pipeline. Failing that, those of the one pipeline that differs only in labels that a side
/// lacks: a plain log has no variant, and a log of 0.1.0 no repository.
fn own_baseline<'a>(baseline: &'a [Measured], build: &Build) -> Result<Vec<&'a Measured>, Incomparable> {
    let is_own = |run: &&Measured| build.runs().any(|own| own.run_id == run.summary.run_id);
    let mut runs = Summary::one_for_each(baseline.iter().filter(|run| !is_own(run)), |run| run.run_id);
    let mut pipelines = Vec::from_iter(runs.iter().map(|run| run.summary.labels.pipeline()));
    pipelines.sort();
    pipelines.dedup();
    let alike = Vec::from_iter(pipelines.iter().filter(|other| other.could_be(&build.pipeline)));
    let chosen = match alike[..] {
        _ if pipelines.is_empty() => return Err(Incomparable::NoBaseline),
        _ if pipelines.contains(&build.pipeline) => &build.pipeline,
        [only] => only,
        _ => return Err(Incomparable::OtherPipelines(pipelines)),
    };
    runs.retain(|run| run.summary.labels.pipeline() == *chosen);
    Ok(runs)
}

/// The tests of the baseline's latest build that the candidate lacks. Earlier builds may have some that went before.
fn removed(builds: &[Build], baseline: &[&Measured], sampled: &[Sampled]) -> Vec<OneSided> {
    let latest = builds.iter().max_by(|a, b| a.finished_at().total_cmp(&b.finished_at()));
    let runs = baseline.iter().zip(sampled).filter(|(run, _)| latest.is_some_and(|build| run.is_shard_of(build)));
    let mut removed = Vec::from_iter(runs.flat_map(|(_, sampled)| sampled.unmatched.iter().cloned()));
    removed.sort_by(|a, b| a.id.cmp(&b.id));
    removed.dedup_by(|a, b| a.id == b.id);
    costliest_first(removed)
}

fn total<'a>(tests: impl IntoIterator<Item = &'a OneSided>) -> f64 {
    tests.into_iter().filter_map(|test| test.seconds).fold(0.0, |sum, seconds| sum + seconds)
}

fn costliest_first(mut tests: Vec<OneSided>) -> Vec<OneSided> {
    tests.sort_by(|a, b| b.seconds.unwrap_or(0.0).total_cmp(&a.seconds.unwrap_or(0.0)));
    tests
}
