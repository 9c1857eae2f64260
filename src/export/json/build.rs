//! The keys of a build.

use serde::Serialize;

use super::explanation::{AccountKeys, FindingKeys};
use crate::engine::BuildReport;
use crate::export::words;
use crate::model::{Build, LabelName, Shard};

/// A line of `report --shards`.
#[derive(Serialize)]
pub struct BuildLine<'a> {
    build: ExplainedBuildKeys<'a>,
}

/// The reply to `GET /api/v1/builds`.
#[derive(Serialize)]
pub struct BuildList<'a> {
    builds: Vec<BuildKeys<'a>>,
    next: Option<&'a str>,
}

#[derive(Serialize)]
struct ExplainedBuildKeys<'a> {
    #[serde(flatten)]
    figures: BuildKeys<'a>,
    account: Option<AccountKeys>,
    duplicated_nodeids: &'a [String],
    findings: Vec<FindingKeys>,
    notes: Vec<String>,
    verdict: String,
}

/// The keys that need only the summaries of a build's runs.
#[derive(Serialize)]
struct BuildKeys<'a> {
    branch: Option<&'a str>,
    commit: Option<&'a str>,
    complete: bool,
    duplicated_tests: Option<u32>,
    duration_seconds: Option<f64>,
    failed: bool,
    finish_timestamp_seconds: f64,
    machine_seconds: Option<f64>,
    missing_shards: u32,
    name: Option<&'a str>,
    plan: Option<&'a str>,
    replaced_runs: Vec<String>,
    repo: Option<&'a str>,
    shards: Vec<ShardKeys<'a>>,
    skew_slot_seconds: Option<f64>,
    straggler: Option<&'a str>,
    suite: &'a str,
    utilization: Option<f64>,
    variant: Option<&'a str>,
    wall_seconds: Option<f64>,
}

#[derive(Serialize)]
struct ShardKeys<'a> {
    complete: bool,
    duration_seconds: Option<f64>,
    file: Option<&'a str>,
    run_id: String,
    shard: Option<&'a str>,
    skew_slot_seconds: Option<f64>,
    target_slots: u32,
    utilization: Option<f64>,
    wall_seconds: Option<f64>,
}

impl<'a> BuildLine<'a> {
    pub fn of(report: &'a BuildReport) -> Self {
        let build = ExplainedBuildKeys {
            figures: BuildKeys::of(&report.build, |shard| report.file(shard)),
            account: report.account.as_ref().map(AccountKeys::of),
            duplicated_nodeids: &report.duplicated,
            findings: words::build::findings(report).into_iter().map(FindingKeys::of).collect(),
            notes: words::build::notes(report),
            verdict: words::build::verdict(report),
        };
        Self { build }
    }
}

impl<'a> BuildList<'a> {
    pub fn new(builds: &'a [Build], next: Option<&'a str>) -> Self {
        Self { builds: builds.iter().map(|build| BuildKeys::of(build, |_| None)).collect(), next }
    }
}

impl<'a> BuildKeys<'a> {
    fn of(build: &'a Build, file_of: impl Fn(&Shard) -> Option<&'a str>) -> Self {
        let shard = |shard: &'a Shard| ShardKeys {
            complete: shard.summary.figures.incomplete.is_none(),
            duration_seconds: shard.summary.figures.duration(),
            file: file_of(shard),
            run_id: shard.summary.run_id.to_string(),
            shard: shard.label(),
            skew_slot_seconds: shard.skew,
            target_slots: shard.slots,
            utilization: shard.summary.figures.utilization(),
            wall_seconds: shard.summary.figures.wall(),
        };
        Self {
            branch: build.labels().standard(LabelName::Branch),
            commit: build.labels().standard(LabelName::Commit),
            complete: build.is_complete(),
            duplicated_tests: build.tests.map(|tests| tests.duplicated),
            duration_seconds: build.duration,
            failed: build.has_failed(),
            finish_timestamp_seconds: build.finished_at(),
            machine_seconds: build.machine_time(),
            missing_shards: build.missing.count,
            name: build.name.as_deref(),
            plan: build.plan(),
            replaced_runs: build.replaced.iter().map(|run| run.run_id.to_string()).collect(),
            repo: build.pipeline.repo.as_deref(),
            shards: build.shards.iter().map(shard).collect(),
            skew_slot_seconds: build.skew(),
            straggler: build.straggler().and_then(Shard::label),
            suite: &build.pipeline.suite,
            utilization: build.utilization(),
            variant: build.pipeline.variant.as_deref(),
            wall_seconds: build.wall,
        }
    }
}
