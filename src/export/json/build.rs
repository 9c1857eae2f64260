//! The keys of a build.

use serde::Serialize;

use super::explanation::AccountKeys;
use crate::engine::BuildReport;
use crate::model::{LabelName, Shard};

#[derive(Serialize)]
pub struct BuildLine<'a> {
    build: BuildKeys<'a>,
}

#[derive(Serialize)]
struct BuildKeys<'a> {
    account: Option<AccountKeys>,
    complete: bool,
    duration_seconds: Option<f64>,
    name: Option<&'a str>,
    shards: Vec<ShardKeys<'a>>,
    skew_slot_seconds: Option<f64>,
    suite: &'a str,
    utilization: Option<f64>,
}

#[derive(Serialize)]
struct ShardKeys<'a> {
    duration_seconds: Option<f64>,
    run_id: String,
    shard: Option<&'a str>,
    skew_slot_seconds: Option<f64>,
    target_slots: u32,
    utilization: Option<f64>,
}

impl<'a> BuildLine<'a> {
    pub fn of(BuildReport { build, account }: &'a BuildReport) -> Self {
        let shard = |Shard { summary, slots, skew }: &'a Shard| ShardKeys {
            duration_seconds: summary.figures.duration(),
            run_id: summary.run_id.to_string(),
            shard: summary.labels.standard(LabelName::Shard),
            skew_slot_seconds: *skew,
            target_slots: *slots,
            utilization: summary.figures.utilization(),
        };
        let build = BuildKeys {
            account: account.as_ref().map(AccountKeys::of),
            complete: build.is_complete(),
            duration_seconds: build.duration,
            name: build.name.as_deref(),
            shards: build.shards.iter().map(shard).collect(),
            skew_slot_seconds: build.skew(),
            suite: &build.suite,
            utilization: build.utilization(),
        };
        Self { build }
    }
}
