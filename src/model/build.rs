//! The shards of a build. They run on different machines, so their timelines are never overlaid.

use std::collections::{BTreeMap, BTreeSet};

use super::{Figures, LabelName, Labels, MissingShards, Pipeline, RunId, Summary, TargetSource, count};

/// The runs of one pipeline that share a `build` label. A time is absent if any shard lacks it.
#[derive(Clone, Debug, PartialEq)]
pub struct Build {
    /// Its repository, suite and variant.
    pub pipeline: Pipeline,
    /// The `build` label.
    pub name: Option<String>,
    /// The runs that count, in order of their shards' names. There is at least one.
    pub shards: Vec<Shard>,
    /// The runs that do not, because their shard was run again.
    pub replaced: Vec<Summary>,
    /// The shards that have no run.
    pub missing: MissingShards,
    /// The longest duration of a shard.
    pub duration: Option<f64>,
    /// The longest wall time of a shard.
    pub wall: Option<f64>,
    /// How the shards' tests fit together. Summaries have no test ids, so [`group`](Self::group) leaves this unknown.
    pub tests: Option<TestCounts>,
}

/// One shard's place in its build.
#[derive(Clone, Debug, PartialEq)]
pub struct Shard {
    /// The run that stands for the shard.
    pub summary: Summary,
    /// Its slots. A shard that ran nothing and has no known target takes its siblings'.
    pub slots: u32,
    /// Its slots, times the wall time by which it was shorter than the longest shard.
    pub skew: Option<f64>,
}

/// The tests of all of a build's shards together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TestCounts {
    /// How many different tests ran.
    pub distinct: u32,
    /// How many of them ran in more than one shard.
    pub duplicated: u32,
}

impl Shard {
    /// Its `shard` label.
    pub fn label(&self) -> Option<&str> {
        shard_label(&self.summary)
    }
}

fn shard_label(run: &Summary) -> Option<&str> {
    run.labels.standard(LabelName::Shard)
}

impl Build {
    /// Groups runs into builds. Those of one pipeline that have no `build` label are taken for one build.
    pub fn group(runs: impl IntoIterator<Item = Summary>) -> Vec<Self> {
        let mut groups: BTreeMap<_, Vec<Summary>> = BTreeMap::new();
        for run in Summary::one_for_each(runs, |run| run.run_id) {
            let name = run.labels.standard(LabelName::Build).map(String::from);
            groups.entry((run.labels.pipeline(), name)).or_default().push(run);
        }
        groups.into_iter().map(|((pipeline, name), runs)| Self::of(pipeline, name, runs)).collect()
    }

    fn of(pipeline: Pipeline, name: Option<String>, runs: Vec<Summary>) -> Self {
        let (replaced, mut runs) = split_off_replaced(runs);
        // Shorter names first, so that 2 comes before 10.
        runs.sort_by_cached_key(|run| shard_label(run).map(|name| (name.len(), name.to_owned())));

        let labels: BTreeSet<&str> = runs.iter().filter_map(shard_label).collect();
        let expected = runs.iter().filter_map(Summary::expected_shards).max_by_key(|range| range.count);
        let missing = MissingShards::among(&labels, expected);

        let longest = |time: fn(&Figures) -> Option<f64>| {
            runs.iter().try_fold(0.0, |longest: f64, run| Some(longest.max(time(&run.figures)?)))
        };
        let (duration, wall) = (longest(Figures::duration), longest(Figures::wall));
        let sibling_slots = runs.iter().map(|run| run.figures.target.slots).max().unwrap_or(1);
        let shard = |summary: Summary| {
            let figures = &summary.figures;
            let shows_no_slots = figures.attempts.is_empty() && figures.target.source == TargetSource::Serial;
            let slots = if shows_no_slots { sibling_slots } else { figures.target.slots };
            let skew = wall.zip(figures.wall()).map(|(longest, own)| f64::from(slots) * (longest - own));
            Shard { summary, slots, skew }
        };
        let shards = runs.into_iter().map(shard).collect();
        Self { pipeline, name, shards, replaced, missing, duration, wall, tests: None }
    }

    fn figures(&self) -> impl Iterator<Item = &Figures> {
        self.shards.iter().map(|shard| &shard.summary.figures)
    }

    /// The labels of one of its shards, which the others are taken to agree with on the branch and the commit.
    pub fn labels(&self) -> &Labels {
        &self.shards[0].summary.labels
    }

    /// The id of one of its runs. A build has no id of its own, and any of these finds it.
    pub fn run_id(&self) -> RunId {
        self.shards[0].summary.run_id
    }

    /// Its shards' runs, and then those that were replaced.
    pub fn runs(&self) -> impl Iterator<Item = &Summary> + Clone {
        self.shards.iter().map(|shard| &shard.summary).chain(&self.replaced)
    }

    /// When its last test ended, in seconds since the Unix epoch.
    pub fn finished_at(&self) -> f64 {
        self.figures().map(|figures| figures.finished_at).fold(0.0, f64::max)
    }

    /// Whether its planned shards fail to make up whole plans, since they differ in their plans or in the tests asked for.
    /// A job may run pytest twice, so shards may differ as long as each kind has them all.
    pub fn mixes_plans(&self) -> bool {
        let mut kinds: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
        for figures in self.figures() {
            let kind = figures.plan.as_ref().map(|plan| (&plan.digest, plan.shards, &figures.selection));
            kinds.entry(kind).or_default().extend(figures.plan.as_ref().map(|plan| plan.shard));
        }
        let lacks_shards = |(kind, shards): (&Option<(_, u32, _)>, &BTreeSet<u32>)| {
            kind.is_some_and(|(_, due, _)| count(shards.len()) < due)
        };
        // Labels of the user's own can hide that one of a plan's shards ran twice, and another never.
        (kinds.len() > 1 || self.missing.count == 0) && kinds.iter().any(lacks_shards)
    }

    /// Whether planned shards that were asked for the same tests had different commits, or found different files.
    pub fn mixes_suites(&self) -> bool {
        let planned = self.shards.iter().map(|shard| &shard.summary).filter(|run| run.figures.plan.is_some());
        let (mut files, mut commits) = (BTreeMap::new(), BTreeSet::new());
        let mut differs = false;
        for Summary { figures, labels, .. } in planned {
            commits.extend(labels.standard(LabelName::Commit));
            differs |= figures.suite_files.is_some_and(|own| *files.entry(&figures.selection).or_insert(own) != own);
        }
        differs || commits.len() > 1
    }

    /// The digest of the plan that all its shards followed.
    pub fn plan(&self) -> Option<&str> {
        let mut digests = self.figures().map(|figures| figures.plan.as_ref().map(|plan| plan.digest.as_str()));
        let first = digests.next()??;
        digests.all(|digest| digest == Some(first)).then_some(first)
    }

    /// An empty shard of a plan passes, so only the build can tell that pytest found no test at all.
    pub fn is_planned_and_empty(&self) -> bool {
        self.plan().is_some() && self.missing.count == 0 && self.figures().all(|figures| figures.collected == 0)
    }

    /// Whether no shard is missing, every shard's run is complete, and no test is known to have been left out.
    pub fn is_complete(&self) -> bool {
        self.missing.count == 0
            && self.figures().all(|figures| figures.incomplete.is_none())
            && self.tests_not_run() == 0
            && !self.mixes_plans()
            && !self.mixes_suites()
            && !self.is_planned_and_empty()
    }

    /// Whether it is complete, and no test is known to have run in two shards.
    pub fn is_whole(&self) -> bool {
        self.is_complete() && self.tests.is_none_or(|tests| tests.duplicated == 0)
    }

    /// The size of the suite before it was split, if the splitter told it.
    pub fn unsplit_tests(&self) -> Option<u32> {
        self.figures().filter_map(|figures| figures.unsplit_tests).max()
    }

    /// How many of those tests are known to have run in no shard.
    pub fn tests_not_run(&self) -> u32 {
        self.unsplit_tests().zip(self.tests).map_or(0, |(due, tests)| due.saturating_sub(tests.distinct))
    }

    /// Whether any shard failed. A build can be both failed and incomplete.
    pub fn has_failed(&self) -> bool {
        self.figures().any(Figures::has_failed)
    }

    /// The shard that the build waited for.
    pub fn straggler(&self) -> Option<&Shard> {
        self.shards.iter().find(|shard| self.wall.is_some() && shard.summary.figures.wall() == self.wall)
    }

    /// Two runs that count although they have one label: legs of a matrix, or two commands of one job.
    pub fn twins(&self) -> Option<&[Shard; 2]> {
        self.shards.array_windows().find(|[one, other]| one.label().is_some() && one.label() == other.label())
    }

    /// The slots of all shards.
    pub fn slots(&self) -> u32 {
        self.shards.iter().map(|shard| shard.slots).fold(0, u32::saturating_add)
    }

    /// The sum of the shards' skew.
    pub fn skew(&self) -> Option<f64> {
        self.shards.iter().map(|shard| shard.skew).sum()
    }

    /// The wall times of all its runs together. Those that were replaced were paid for too.
    pub fn machine_time(&self) -> Option<f64> {
        self.runs().map(|run| run.figures.wall()).sum()
    }

    /// All active area over all slots times the duration.
    pub fn utilization(&self) -> Option<f64> {
        let area: f64 = self.figures().filter_map(|figures| Some(figures.concurrency.as_ref()?.area)).sum();
        self.duration.filter(|&duration| duration > 0.0).map(|duration| area / (f64::from(self.slots()) * duration))
    }
}

/// The runs that ended before a retry began, and then the others. A retry is of the same shard, and was asked for the same
/// tests: a job may also run pytest twice, for its unit tests and then for the rest.
fn split_off_replaced(runs: Vec<Summary>) -> (Vec<Summary>, Vec<Summary>) {
    let task = |run: &Summary| Some((shard_label(run)?.to_owned(), run.figures.selection.clone()));
    let mut latest_starts: BTreeMap<_, f64> = BTreeMap::new();
    for (task, run) in runs.iter().filter_map(|run| Some((task(run)?, run))) {
        let latest = latest_starts.entry(task).or_insert(f64::MIN);
        *latest = latest.max(run.figures.started_at());
    }
    runs.into_iter().partition(|run| task(run).is_some_and(|task| run.figures.ended_at() < latest_starts[&task]))
}
