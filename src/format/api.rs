//! The server's replies, as its client reads them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::values::RunId;
use super::{Stored, mirror};
use crate::model;

#[derive(Serialize, Deserialize)]
pub struct Uploaded {
    pub runs: Vec<UploadedRun>,
}

#[derive(Serialize, Deserialize)]
pub struct UploadedRun {
    /// Its id in the store.
    pub run_id: String,
    /// It was unknown, or this copy holds more of it.
    pub new: bool,
    /// It was known, and now has the labels or the options of this request.
    #[serde(default)]
    pub corrected: bool,
    /// Its labels in the store. A server of 0.1.0 does not tell them.
    pub labels: Option<BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
pub struct Amended {
    /// How many runs were deleted, or published again.
    pub runs: usize,
}

/// As much of `GET /api/v1/builds` as a client needs to choose a baseline.
#[derive(Deserialize)]
pub struct ListedBuilds {
    pub builds: Vec<ListedBuild>,
}

#[derive(Deserialize)]
pub struct ListedBuild {
    #[serde(flatten)]
    pipeline: Pipeline,
    pub name: Option<String>,
    pub complete: bool,
    pub shards: Vec<ListedShard>,
}

impl ListedBuild {
    pub fn pipeline(&self) -> model::Pipeline {
        self.pipeline.clone().into_model()
    }
}

#[derive(Deserialize)]
pub struct ListedShard {
    pub run_id: RunId,
}

/// The reply to `GET /api/v1/flaky`.
#[derive(Serialize, Deserialize)]
pub struct FlakyTests {
    pub pipelines: Vec<Flakiness>,
}

mirror! {
    #[derive(Clone)]
    struct Pipeline { repo: Option<String>, suite: String, variant: Option<String> }
}

mirror! {
    struct Flakiness {
        #[serde(flatten)]
        pipeline: Pipeline,
        builds: u32,
        flaky_builds: u32,
        tests: Vec<FlakyTest>,
    }
}

mirror! {
    struct FlakyTest {
        nodeid: String,
        flaky_builds: u32,
        builds: u32,
        lost_seconds: Option<f64>,
        last_timestamp_seconds: f64,
        last_build: Option<String>,
        last_commit: Option<String>,
    }
}
