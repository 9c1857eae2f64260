//! Stored runs, as JSON and as pages.

use std::time::SystemTime;

use hyper::StatusCode;
use serde_json::json;

use super::reply::{HTML, Refusal, Response, json, reply};
use super::state::State;
use crate::export::html::{self, Overview};
use crate::export::{self, Report};
use crate::ingest::Reader;
use crate::model::{Run, Summary};
use crate::store::Cursor;

const MAX_PAGE: u32 = 1000;
/// The overview draws this many of a suite's runs, for this many suites.
const TREND_RUNS: u32 = 200;
const TREND_SUITES: usize = 12;

type Query = [(String, String)];

fn parameter<'a>(query: &'a Query, name: &str) -> Option<&'a str> {
    query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

/// One page of runs, and the value of `before` that gives the next.
fn page(state: &State, query: &Query, default_limit: u32) -> Result<(Vec<Summary>, Option<String>), Refusal> {
    let limit =
        parameter(query, "limit").map_or(Some(default_limit), |limit| limit.parse().ok().filter(|&limit| limit > 0));
    let limit = limit.ok_or_else(|| Refusal::bad_request("limit must be a number above 0"))?.min(MAX_PAGE);
    let cursor =
        |text: &str| text.split_once('_').and_then(|(finished, row)| Some((finished.parse().ok()?, row.parse().ok()?)));
    let before = parameter(query, "before")
        .map(|text| cursor(text).ok_or_else(|| Refusal::bad_request("before must be a reply's next")));
    let before: Option<Cursor> = before.transpose()?;
    let mut runs = state.with_store(|store| store.recent(parameter(query, "suite"), before, limit + 1))?;
    let has_more = runs.len() > limit as usize;
    runs.truncate(limit as usize);
    let next = runs.last().filter(|_| has_more).map(|((finished, row), _)| format!("{finished}_{row}"));
    Ok((runs.into_iter().map(|(_, summary)| summary).collect(), next))
}

/// `GET /api/v1/runs`.
pub fn list(state: &State, query: &Query) -> Result<Response, Refusal> {
    let (runs, next) = page(state, query, 100)?;
    Ok(json(StatusCode::OK, &json!({"runs": Vec::from_iter(runs.iter().map(export::json::summary)), "next": next})))
}

/// `GET /`.
pub fn overview(state: &State, query: &Query) -> Result<Response, Refusal> {
    let (suite, (recent, next)) = (parameter(query, "suite"), page(state, query, 30)?);
    let suites: Vec<_> = state.with_store(|store| store.suites())?.into_iter().map(|(name, _)| name).collect();
    let trend = |name: &String| {
        let runs = state.with_store(|store| store.recent(Some(name), None, TREND_RUNS))?;
        Ok(runs.into_iter().rev().map(|(_, summary)| summary).collect())
    };
    let shown = suites.iter().filter(|name| suite.is_none_or(|suite| suite == *name)).take(TREND_SUITES);
    let trends = shown.map(trend).collect::<Result<_, Refusal>>()?;
    let overview = Overview { suite, suites: &suites, trends, live: state.live(), recent, next };
    Ok(reply(StatusCode::OK, HTML, html::overview(&overview)))
}

/// `GET /runs/{run_id}`.
pub fn run(state: &State, run_id: &str) -> Result<Response, Refusal> {
    let (summary, log) = state.with_store(|store| Ok((store.summary(run_id)?, store.log(run_id)?)))?;
    let summary = summary.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "no such run".into()))?;
    let reader = Reader { single_threaded: true, ..Reader::default() };
    let runs = log.map(|log| reader.read(&log[..], SystemTime::now())).transpose().map_err(std::io::Error::other)?;
    let report =
        runs.into_iter().flatten().next().map(|run| Report::new(Run { labels: summary.labels.clone(), ..run }, 1));
    Ok(reply(StatusCode::OK, HTML, html::stored_run(&summary, report.as_ref())))
}
