//! One test's history.

use crate::export::site::{Address, TestInPipeline, TestPage};
use crate::server::query;
use crate::server::reply::Refusal;
use crate::server::state::State;
use crate::server::test_history::DEFAULT_DAYS;
use crate::store::DAYS_OF_SUMS;

const LATEST_RUNS: usize = 30;

pub fn test(state: &State, here: &Address) -> Result<TestPage, Refusal> {
    query::allow_only(&here.query, &["id", "days", "repo", "suite", "variant"])?;
    let days = query::days(here.get("days"), DEFAULT_DAYS, DAYS_OF_SUMS)?;
    let id = here.get("id").ok_or_else(|| Refusal::bad_request("id is needed"))?;
    let filter = query::filter_of(&here.query, &["repo", "suite", "variant"])?;
    let mut pipelines = Vec::new();
    for pipeline in state.read(|view| view.pipelines(&filter))? {
        let days = state.read(|view| view.test_days(&pipeline, id, days))?;
        if !days.is_empty() {
            let runs = state.read(|view| view.test_runs(&pipeline, id, LATEST_RUNS))?;
            pipelines.push(TestInPipeline { pipeline, days, runs });
        }
    }
    Ok(TestPage { id: id.into(), days, pipelines })
}
