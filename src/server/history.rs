//! Stored runs, as JSON and as pages.

use std::num::NonZeroU32;
use std::time::SystemTime;

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;

use super::reply::{HTML, JSON, Refusal, blocking};
use super::routes::Shared;
use super::state::{MAX_PAGES, State};
use crate::engine::Report;
use crate::export::html::{self, NoLog, Overview};
use crate::export::json::RunList;
use crate::ingest::Reader;
use crate::model::{Run, Summary};
use crate::store::{Cursor, Page};

const MAX_PAGE: u32 = 1000;
/// The overview draws this many of a suite's runs, for this many suites.
const TREND_RUNS: u32 = 200;
const TREND_SUITES: usize = 12;

#[derive(Deserialize)]
pub struct Listing {
    suite: Option<String>,
    limit: Option<NonZeroU32>,
    /// The `next` of the page before.
    before: Option<String>,
}

impl Listing {
    /// One page of runs, and the value of `before` that gives the next.
    fn page(&self, state: &State, default_limit: u32) -> Result<(Vec<Summary>, Option<String>), Refusal> {
        let limit = self.limit.map_or(default_limit, NonZeroU32::get).min(MAX_PAGE);
        let cursor = |text: &str| {
            let (finished, row) = text.split_once('_')?;
            Some(Cursor { finished: finished.parse().ok()?, row: row.parse().ok()? })
        };
        let bad_cursor = || Refusal::bad_request("before must be a reply's next");
        let before = self.before.as_deref().map(|text| cursor(text).ok_or_else(bad_cursor)).transpose()?;
        let Page { runs, next } = state.read(|view| view.recent(self.suite.as_deref(), before, limit))?;
        Ok((runs, next.map(|Cursor { finished, row }| format!("{finished}_{row}"))))
    }
}

/// `GET /api/v1/runs`.
pub async fn list(state: Shared, Query(listing): Query<Listing>) -> Result<Response, Refusal> {
    on_a_core(state, move |state| {
        let (runs, next) = listing.page(state, 100)?;
        let json = serde_json::to_string(&RunList::new(&runs, next)).map_err(std::io::Error::from)?;
        state.unsent_pages.reply(JSON, json + "\n")
    })
    .await
}

/// `GET /`.
pub async fn overview(state: Shared, Query(listing): Query<Listing>) -> Result<Response, Refusal> {
    on_a_core(state, move |state| {
        let (suite, (recent, next)) = (listing.suite.as_deref(), listing.page(state, 30)?);
        let suites = state.read(|view| view.suites())?;
        let mut trends = Vec::new();
        for name in suites.iter().filter(|name| suite.is_none_or(|suite| suite == *name)).take(TREND_SUITES) {
            let mut runs = state.read(|view| view.recent(Some(name), None, TREND_RUNS))?.runs;
            runs.reverse();
            trends.extend((!runs.is_empty()).then_some(runs));
        }
        let overview = Overview { suite, suites: &suites, trends, live: state.live(), recent, next };
        state.unsent_pages.reply(HTML, html::overview(&overview))
    })
    .await
}

/// `GET /runs/{run_id}`.
pub async fn run(state: Shared, Path(run_id): Path<String>) -> Result<Response, Refusal> {
    on_a_core(state, move |state| {
        let no_such_run = || Refusal::new(StatusCode::NOT_FOUND, "no such run, or it is damaged");
        let run_id = run_id.parse().map_err(|_| no_such_run())?;
        let summary = state.read(|view| view.summary(run_id))?.ok_or_else(no_such_run)?;
        let read =
            |log: Vec<u8>| Reader { single_threaded: true, ..Reader::default() }.read(&log[..], SystemTime::now());
        let run = match state.read(|view| view.log(run_id)).transpose() {
            None => Err(NoLog::Dropped),
            Some(log) => log.ok().and_then(|log| read(log).ok()?.pop()).ok_or(NoLog::Damaged),
        };
        if matches!(run, Err(NoLog::Damaged)) {
            state.read(|view| view.note_damage(run_id))?;
        }
        let report = run.map(|run| Report::new(Run { id: run_id, labels: summary.labels.clone(), ..run }, 1));
        state.unsent_pages.reply(HTML, html::stored_run(&summary, report.as_ref().map_err(|why| *why)))
    })
    .await
}

/// Waiting for a core bounds the memory that a crowd of requests takes.
async fn on_a_core(
    state: Shared,
    answer: impl FnOnce(&State) -> Result<Response, Refusal> + Send + 'static,
) -> Result<Response, Refusal> {
    let busy = |_| Refusal::busy(format!("over the limit of {MAX_PAGES} pages at once"));
    let _place = state.pages.try_acquire().map_err(busy)?;
    let (_core, shared) = (state.rendering.acquire().await, state.0.clone());
    blocking(move || answer(&shared)).await
}
