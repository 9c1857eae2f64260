//! A build in words.

use std::collections::BTreeMap;

use super::findings::first_few;
use super::{FindingText, counted, notes, percent, remedies, span};
use crate::engine::{BuildFinding, BuildProblem, BuildReport, Lag, LagCause, Part, Stage};
use crate::model::{Build, Figures, Shard};

/// A shard goes by its label, and by its file if that is missing or shared.
pub fn shard_name(report: &BuildReport, shard: &Shard) -> String {
    let alike = |other: &&Shard| other.label() == shard.label() && report.file(other) == report.file(shard);
    let file_is_its_own = report.build.shards.iter().filter(alike).count() == 1;
    let source = report.file(shard).filter(|_| file_is_its_own);
    let source = source.map_or_else(|| format!("run {}", shard.summary.run_id), String::from);
    let is_shared = |label| report.build.shards.iter().filter(|other| other.label() == Some(label)).count() > 1;
    match shard.label() {
        Some(label) if is_shared(label) => format!("shard {label} in {source}"),
        Some(label) => format!("shard {label}"),
        None => source,
    }
}

/// Each reason to think that the build did not run every test.
pub fn gaps(report: &BuildReport) -> Vec<String> {
    let build = &report.build;
    let mut gaps = Vec::from_iter(missing_shards(build));
    let incomplete = build.shards.iter().filter_map(|shard| Some((shard, shard.summary.figures.incomplete?)));
    let incomplete = Vec::from_iter(incomplete);
    if let [(shard, why), others @ ..] = &incomplete[..] {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        gaps.push(format!("in {}{others}, {}", shard_name(report, shard), notes::incomplete(*why)));
    }
    if let (left_out @ 1.., Some(all)) = (build.tests_not_run(), build.unsplit_tests()) {
        gaps.push(format!("{}of {} ran in no shard", counted(left_out, ""), counted(all, "test")));
    }
    gaps.extend(build.mixes_plans().then(|| mixed_plans(report)));
    gaps.extend(build.mixes_suites().then(|| {
        "its shards had different commits or found different test files, so tests may have run in none; \
         give all the same checkout, rootdir and options"
            .into()
    }));
    gaps.extend(build.is_planned_and_empty().then(|| "no shard found a test".into()));
    gaps
}

fn mixed_plans(report: &BuildReport) -> String {
    let shards = &report.build.shards;
    if report.build.plan().is_none() {
        let mut names: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for shard in shards {
            let digest = shard.summary.figures.plan.as_ref().map_or("none", |plan| &plan.digest);
            names.entry(digest).or_default().push(shard_name(report, shard));
        }
        let plans = names
            .into_iter()
            .map(|(digest, names)| format!("{digest} in {}", first_few(names.iter().cloned(), names.len())));
        format!("its shards had different plans ({}), so tests may have run in none", Vec::from_iter(plans).join("; "))
    } else if shards.iter().any(|shard| shard.summary.figures.selection != shards[0].summary.figures.selection) {
        "its shards were asked for different tests, as by paths, -k or --ignore, so tests may have run in none".into()
    } else {
        "not every shard of its plan has a log".into()
    }
}

pub fn missing_shards(build: &Build) -> Option<String> {
    let (count, numbers) = (build.missing.count, Vec::from_iter(build.missing.numbers.iter().map(u32::to_string)));
    let total = build.shards.iter().filter_map(|shard| shard.summary.expected_shards()).map(|range| range.count).max();
    let of_all = total.map_or(String::new(), |total| format!(" of {total}"));
    Some(match (count, &numbers[..]) {
        (0, _) => return None,
        (1, [number]) => format!("shard {number}{of_all} has no log"),
        (1, _) => format!("1 shard{of_all} has no log"),
        _ if numbers.len() == count as usize => format!("shards {}{of_all} have no log", numbers.join(", ")),
        _ => format!("{}{of_all} have no log", counted(count, "shard")),
    })
}

/// How many tests ran in more than one shard, and the first of them.
pub fn duplicates(report: &BuildReport) -> Option<String> {
    let count = report.build.tests.map(|tests| tests.duplicated).filter(|&count| count > 0)?;
    let named = first_few(report.duplicated.iter().cloned(), count as usize);
    Some(format!("{} ran in more than one shard: {named}", counted(count, "test")))
}

/// Whether the verdict holds nothing that needs attention.
pub fn is_good(report: &BuildReport) -> bool {
    report.build.is_whole() && !report.build.has_failed()
}

/// The build in a sentence or two.
pub fn verdict(report: &BuildReport) -> String {
    let (build, gaps) = (&report.build, gaps(report).join("; "));
    let state = match (build.has_failed(), build.is_complete()) {
        (true, true) => "The build failed.".into(),
        (true, false) => format!("The build failed, and is incomplete: {gaps}."),
        (false, false) => format!("The build is incomplete: {gaps}."),
        (false, true) if !build.is_whole() => "The build ran some tests twice, and may lack others.".into(),
        (false, true) => "The build passed.".into(),
    };
    let Some((wall, straggler)) = build.wall.zip(build.straggler()) else { return state };
    let waiting = match build.shards.len() {
        1 => String::new(),
        _ => format!(", waiting for {}", shard_name(report, straggler)),
    };
    let used = build.utilization().map(|used| {
        format!(" From first test to last, it used {} of {}.", percent(used), counted(build.slots(), "slot"))
    });
    format!("{state} It took {}{waiting}.{}", span(wall), used.unwrap_or_default())
}

pub fn findings(report: &BuildReport) -> Vec<FindingText> {
    let longest = |length: fn(&Figures) -> Option<f64>| {
        span(report.build.shards.iter().filter_map(|shard| length(&shard.summary.figures)).fold(0.0, f64::max))
    };
    let in_words = |&BuildFinding { lost, problem }: &BuildFinding| {
        let (text, remedy) = match problem {
            BuildProblem::ShardSkew(lag) => (skew(report, lag), skew_remedy(lag.stage)),
            BuildProblem::Startup => (
                format!("Shards took up to {} to reach their first test.", longest(|figures| figures.startup)),
                remedies::STARTUP,
            ),
            BuildProblem::WrapUp => (
                format!("Shards went on for up to {} after their last test.", longest(|figures| figures.wrap_up)),
                remedies::WRAP_UP,
            ),
        };
        let saving = lost / f64::from(report.build.slots());
        FindingText { kind: problem.kind(), lost, saving, text, remedy: remedy.into() }
    };
    report.findings.iter().map(in_words).collect()
}

pub fn skew(report: &BuildReport, Lag { stage, own, usual, cause }: Lag) -> String {
    let straggler = report.build.straggler().map(|shard| shard_name(report, shard)).unwrap_or_default();
    let stage = match stage {
        Stage::Startup => "start-up",
        Stage::Tests => "tests",
        Stage::WrapUp => "wrap-up",
    };
    let (others, their) = if report.build.shards.len() == 2 { ("shard", "") } else { ("shards", "their mean of ") };
    format!(
        "The other {others} finished before {straggler}, whose {stage} took {} against {their}{}.{}",
        span(own),
        span(usual),
        cause.map(lag_cause).unwrap_or_default()
    )
}

fn lag_cause(LagCause { part, own, usual }: LagCause) -> String {
    let (why, spent) = match part {
        Part::Runqueue => ("Its runner was busier", "queued for a CPU"),
        Part::Cpu => ("It had more to compute, or a slower runner", "computed"),
        Part::Wait => ("Its tests waited more", "waited"),
        Part::Idle => ("Its tests were dealt less evenly", "was idle"),
        _ => ("Its tests were longer", "ran tests"),
    };
    format!(" {why}: a slot {spent} for {}, against {}.", span(own), span(usual))
}

fn skew_remedy(stage: Stage) -> &'static str {
    match stage {
        Stage::Startup => "Look at what that shard imports and collects, and at its runner.",
        Stage::Tests => {
            "Run slotscope plan on these logs to see what a new plan would save. Check that shard's report for a busy runner."
        }
        Stage::WrapUp => "Look at what that shard does after its last test.",
    }
}

/// What else to know of the build.
pub fn notes(report: &BuildReport) -> Vec<String> {
    let build = &report.build;
    let duplicates = duplicates(report).map(|duplicates| {
        let remedy = if build.shards.iter().any(|shard| shard.label().is_some()) {
            "Give every shard the same durations file and order of tests (--randomly-seed), and each leg of a matrix its own --variant."
        } else {
            "If one run is a retry of another, give both --shard 1/1; if they are legs of a matrix, each its own --variant."
        };
        format!("{duplicates}. {remedy}")
    });
    let twins = build.twins().map(|[one, other]| {
        let why = if one.summary.figures.selection == other.summary.figures.selection {
            "overlap in time, so both count. If they are legs of a matrix, --variant tells them apart."
        } else {
            "were asked for different tests, so both count, as if side by side. Give each command of a job its own --suite."
        };
        format!("Two runs of shard {} {why}", one.label().unwrap_or_default())
    });
    let replaced = (!build.replaced.is_empty()).then(|| {
        let ids = first_few(build.replaced.iter().map(|run| format!("run {}", run.run_id)), build.replaced.len());
        format!("Replaced by a retry, and counted in machine time alone: {ids}.")
    });
    [duplicates, twins, replaced].into_iter().flatten().collect()
}
