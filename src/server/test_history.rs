//! Answers from the history of tests, and fills it from the logs that were stored before it began.

use std::time::Duration;

use axum::extract::Query;
use axum::response::Response;

use super::history::as_json;
use super::query::{self, Pairs};
use super::reply::Refusal;
use super::routes::{Shared, in_background};
use super::state::State;
use crate::engine::analyze;
use crate::engine::flaky::{self, Source};
use crate::format::Stored;
use crate::format::api::FlakyTests;
use crate::ingest::read_compact;
use crate::model::{Flakiness, Pipeline, RunId, TestKey};
use crate::store::{DAYS_OF_RUNS, Error, Filter, RowId, RunTests, View};

pub const DEFAULT_DAYS: u32 = 7;
/// How long filling rests after the store has failed.
const PAUSE: Duration = Duration::from_secs(2);

impl Source for View<'_> {
    type Error = Error;

    fn passes(&self, run: RunId) -> Result<Vec<TestKey>, Error> {
        View::passes(self, run)
    }

    fn id(&self, test: TestKey) -> Result<String, Error> {
        self.test_id(test)
    }
}

/// `GET /api/v1/flaky`.
pub async fn flaky(state: Shared, Query(mut pairs): Query<Pairs>) -> Result<Response, Refusal> {
    let days = pairs.iter().position(|(name, _)| name == "days").map(|at| pairs.remove(at).1);
    let (days, filter) = (query::days(days.as_deref(), DEFAULT_DAYS, DAYS_OF_RUNS)?, query::filter(&pairs)?);
    in_background(state, move |state| {
        if state.read(|view| view.next_run_to_enter())?.is_some() {
            return Err(Refusal::busy("still filling the history of tests from the stored logs"));
        }
        let pipelines = state.read(|view| flakiness(view, &filter, days))?;
        as_json(state, &FlakyTests { pipelines: Stored::from_model(&pipelines) })
    })
    .await
}

fn flakiness(view: &View, filter: &Filter, days: u32) -> Result<Vec<Flakiness>, Error> {
    let of_each = view.pipelines(filter)?.into_iter().map(|pipeline| flakiness_of(view, pipeline, filter, days));
    let mut found: Vec<Flakiness> = of_each.collect::<Result<_, _>>()?;
    found.retain(|flakiness| flakiness.builds > 0);
    found.sort_by(|one, other| one.pipeline.cmp(&other.pipeline));
    Ok(found)
}

pub fn flakiness_of(view: &View, pipeline: Pipeline, filter: &Filter, days: u32) -> Result<Flakiness, Error> {
    let runs = view.failures(&filter.clone().within(pipeline.clone()), days)?;
    flaky::rank(pipeline, &runs, view)
}

/// Enters stored logs one by one, between uploads, until all are in or the server stops. The next start goes on from there.
pub fn fill(state: &State, is_stopped: impl Fn() -> bool) {
    while !is_stopped() {
        match enter_next_run(state) {
            Ok(None) => return,
            Ok(Some(_)) => {}
            // It has been logged and counted, and may pass, as a full disk does.
            Err(_) => std::thread::sleep(PAUSE),
        }
    }
}

fn enter_next_run(state: &State) -> Result<Option<RowId>, Error> {
    let Some(row) = state.read(|view| view.next_run_to_enter())? else { return Ok(None) };
    let log = state.read(|view| view.log_at(row)).ok().flatten();
    // A log that is damaged has no tests, and pushing its run again enters them.
    let run = log.and_then(|log| read_compact(&log));
    let tests = run.as_ref().map(|run| RunTests::new(run, &analyze(run).failures)).unwrap_or_default();
    state.write(|edit| edit.enter_tests(row, &tests))?;
    Ok(Some(row))
}
