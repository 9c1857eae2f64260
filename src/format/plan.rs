//! Plan format 1: one JSON object, with a line for each entry so that two plans can be compared by `diff`.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use sha2::{Digest, Sha256};

use crate::model::{Dist, Plan, PlanEntry};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;
/// Anyone can write a plan, and no sum of times below this overflows.
const MAX_SECONDS: f64 = 1e9;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<E> {
    slotscope_plan: u32,
    shards: u32,
    workers: u32,
    keeps: Vec<String>,
    work: Vec<f64>,
    seconds: f64,
    fixtures: BTreeMap<String, f64>,
    tests: BTreeMap<String, E>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    needs: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    fixtures: BTreeMap<String, f64>,
}

/// The same plan always gives the same text.
pub fn to_text(plan: &Plan) -> serde_json::Result<String> {
    // A raw value stays on one line.
    let line = |(id, entry): (&String, &PlanEntry)| {
        let PlanEntry { shard, seconds, needs, fixtures } = entry.clone();
        Ok((id.clone(), to_raw_value(&Entry { shard, seconds, needs, fixtures })?))
    };
    let file = File {
        slotscope_plan: VERSION,
        shards: plan.shards,
        workers: plan.workers,
        keeps: plan.keeps.iter().map(|dist| dist.name().into()).collect(),
        work: plan.work.clone(),
        seconds: plan.seconds,
        fixtures: plan.fixtures.clone(),
        tests: plan.entries.iter().map(line).collect::<serde_json::Result<_>>()?,
    };
    Ok(serde_json::to_string_pretty(&file)? + "\n")
}

/// The digest of what [`to_text`] gave, which line ends and encodings therefore do not change.
pub fn digest(text: &str) -> String {
    Sha256::digest(text)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads the file that `slotscope plan` wrote.
pub fn read(source: impl Read) -> anyhow::Result<Plan> {
    #[derive(Deserialize)]
    struct Version {
        slotscope_plan: u32,
    }

    let mut text = Vec::new();
    DecodeReaderBytes::new(source).take(MAX_BYTES + 1).read_to_end(&mut text)?;
    ensure!(text.len() as u64 <= MAX_BYTES, "it is over the limit of {MAX_BYTES} bytes");
    let file: Result<File<Entry>, _> = serde_json::from_slice(&text);
    // A later format may well be why the rest cannot be read.
    let version = || serde_json::from_slice(&text).map(|version: Version| version.slotscope_plan).ok();
    match file.as_ref().map(|file| file.slotscope_plan).ok().or_else(version) {
        None | Some(VERSION) => checked(file.context("it is damaged, or is not a plan")?),
        Some(other) => bail!("it has format {other}, and this slotscope reads format {VERSION}"),
    }
}

fn checked(file: File<Entry>) -> anyhow::Result<Plan> {
    let File { shards, workers, keeps, work, seconds, fixtures, tests, .. } = file;
    ensure!((1..=Plan::MAX_SHARDS).contains(&shards), "it has {shards} shards, and not 1 to {}", Plan::MAX_SHARDS);
    let is_a_time = |seconds: &f64| (0.0..=MAX_SECONDS).contains(seconds);
    ensure!(fixtures.values().chain(&work).chain([&seconds]).all(is_a_time), "it has a time that is impossible");
    let entry = |(id, Entry { shard, seconds, needs, fixtures }): (String, Entry)| {
        ensure!(shard.is_none_or(|shard| (1..=shards).contains(&shard)), "{id} is in none of its {shards} shards");
        ensure!(fixtures.values().chain(&seconds).all(is_a_time), "{id} has a time that is impossible");
        Ok((id, PlanEntry { shard, seconds, needs, fixtures }))
    };
    let mode = |name: &String| Dist::named(name).with_context(|| format!("{name} is not a mode"));
    Ok(Plan {
        shards,
        workers,
        keeps: keeps.iter().map(mode).collect::<anyhow::Result<_>>()?,
        work,
        seconds,
        fixtures,
        entries: tests.into_iter().map(entry).collect::<anyhow::Result<_>>()?,
    })
}
