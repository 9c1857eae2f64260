//! `GET /metrics`, by which every stored run reaches every scraper.
//!
//! Runs wait in one line in the store. Each scraper has its own `progress` along it, which moves only when a scrape is
//! known to have been read. `scrapers` tells them apart, and `contents` fills a scrape that is of a size they accept.

mod client;
mod contents;
mod progress;
mod scrapers;

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::Query;
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::Response;
pub use client::Client;
use contents::{Contents, Room};
pub use scrapers::Scrapers;
use serde::Deserialize;

use super::reply::{Refusal, blocking};
use super::routes::Shared;
use super::state::State;
use crate::export::prometheus;
use crate::metrics::{HEALTH, Health, LIVE, Series};
use crate::model::now;
use crate::sync::lock;

#[derive(Deserialize)]
pub struct Parameters {
    /// The name that the scraper gives itself.
    scraper: Option<String>,
}

pub async fn answer(
    state: Shared,
    Extension(client): Extension<Arc<Client>>,
    Query(parameters): Query<Parameters>,
    request: Parts,
) -> Result<Response, Refusal> {
    // A scrape just after start-up is better late than empty.
    let _ = tokio::time::timeout(Duration::from_secs(3), state.ready.subscribe().wait_for(|&ready| ready)).await;
    let name = if request.method == Method::GET { client.name(&request, parameters.scraper).await } else { None };
    let (_turn, state) = (state.scraping.acquire().await, state.0.clone());
    blocking(move || {
        let counts = request.method == Method::GET;
        let viewer = state.read(|view| lock(&state.scrapers).viewer(view, name, counts, now()));
        let (text, receipt) = render(&state, viewer.as_ref().ok().map(|viewer| &viewer.progress))?;
        let response = state.unsent_scrapes.reply("text/plain; version=0.0.4; charset=utf-8", text)?;
        client.expect_confirmation(viewer.ok().and_then(|viewer| viewer.name).zip(receipt));
        Ok(response)
    })
    .await
}

/// If the store fails, the server's own health still goes out, since that is what raises the alarm.
fn render(
    state: &State,
    progress: Option<&progress::Progress>,
) -> Result<(Vec<u8>, Option<progress::Receipt>), Refusal> {
    let config = &state.config;
    let mut room = Room::for_runs(config.max_samples);
    let mut live = state.live();
    let omitted_live = room.keep_what_fits(&mut live);
    let contents =
        progress.and_then(|progress| state.read(|view| Contents::choose(view, progress, config, room, now())).ok());
    let totals = state.check_store().and_then(|()| state.read(|view| view.totals())).ok();

    let mut counters = lock(&state.health);
    counters.store_errors += u64::from(totals.is_some_and(|totals| totals.damaged_runs > 0));
    let health = Health {
        stored_runs: totals.map(|totals| totals.runs),
        stored_log_bytes: totals.map(|totals| totals.log_bytes),
        damaged_runs: totals.map(|totals| totals.damaged_runs),
        backlog_runs: contents.as_ref().map(|contents| contents.backlog),
        exposed_runs: contents.as_ref().map_or(0, |contents| contents.runs.len() as u64),
        omitted_runs: omitted_live + contents.as_ref().map_or(0, |contents| contents.omitted),
        ..counters.clone()
    };
    drop(counters);

    let mut text = Vec::new();
    prometheus::write(&mut text, contents.iter().flat_map(|contents| contents.runs.values()), config.identity)?;
    prometheus::write_table(&mut text, LIVE, &config.identity.live_series(&live))?;
    prometheus::write_table(&mut text, HEALTH, &[Series { source: &health, labels: Vec::new() }])?;
    Ok((text, contents.map(|contents| contents.receipt)))
}

#[cfg(test)]
mod tests;
