//! The server's replies to requests that change something, as it writes them and as its client reads them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
