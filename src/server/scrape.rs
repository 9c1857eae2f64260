//! `GET /metrics`.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderValue, VARY};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

use super::reply::{Refusal, Response, blocking, reply};
use super::state::{Rendered, State, lock};
use crate::export::prometheus;
use crate::metrics::{HEALTH, Health, Identity, LIVE, live_series};
use crate::model::{seconds, since_epoch};
use crate::store::RowId;

pub async fn answer(state: Arc<State>, request: &Parts) -> Result<Response, Refusal> {
    // A scrape just after start-up is better late than empty.
    let _ = tokio::time::timeout(Duration::from_secs(3), state.ready.subscribe().wait_for(|&ready| ready)).await;
    let by_scraper = request.headers.contains_key("x-prometheus-scrape-timeout-seconds");
    let delivers = request.method == Method::GET;
    let encodings = request.headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let gzip = encodings
        .replace(' ', "")
        .split(',')
        .any(|coding| coding.starts_with("gzip") && coding.trim_end_matches(['0', '.']) != "gzip;q=");
    let body = blocking(move || {
        if !gzip {
            return write(&state, Vec::new(), delivers.then_some(by_scraper));
        }
        Ok(write(&state, GzEncoder::new(Vec::new(), Compression::fast()), delivers.then_some(by_scraper))?.finish()?)
    });
    let mut response = reply(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", body.await?);
    response.headers_mut().insert(VARY, HeaderValue::from_static("accept-encoding"));
    response.headers_mut().extend(gzip.then(|| (CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
    Ok(response)
}

/// `by_scraper` is `None` for a request that will not receive the text.
fn write<W: Write>(state: &State, mut out: W, by_scraper: Option<bool>) -> Result<W, Refusal> {
    let (now, identity) = (seconds(since_epoch(SystemTime::now())), state.config.identity);
    let mut rendered = lock(&state.rendered);
    let (exposure, (stored_runs, stored_log_bytes)) = state.with_store(|store| {
        let since = now - state.config.expose_for.as_secs_f64();
        Ok((if identity == Identity::PerRun { store.exposure(since)? } else { store.latest()? }, store.totals()?))
    })?;
    if !rendered.runs.keys().eq(&exposure.rows) {
        *rendered = render(state, std::mem::take(&mut *rendered), &exposure.rows)?;
    }
    out.write_all(&rendered.text)?;
    if let Some(by_scraper) = by_scraper {
        // If this fails, as on a full disk, the runs only stay longer.
        let _ = state.with_store(|store| store.scraped(&exposure, now, by_scraper));
    }
    drop(rendered);
    let (exposed_runs, backlog_runs) = (exposure.rows.len() as u64, exposure.backlog);
    let health = Health { stored_runs, stored_log_bytes, exposed_runs, backlog_runs, ..lock(&state.health).clone() };
    let mut rest = Vec::new();
    prometheus::write_table(&mut rest, LIVE, &live_series(&state.live(), identity))?;
    prometheus::write_table(&mut rest, HEALTH, &[(&health, Vec::new())])?;
    out.write_all(&rest)?;
    Ok(out)
}

fn render(state: &State, mut before: Rendered, rows: &[RowId]) -> Result<Rendered, Refusal> {
    before.runs.retain(|row, _| rows.binary_search(row).is_ok());
    let Rendered { mut runs, mut text } = before;
    state.with_store(|store| {
        for &row in rows {
            if !runs.contains_key(&row) {
                runs.extend(store.summary_at(row)?.map(|summary| (row, summary)));
            }
        }
        Ok(())
    })?;
    text.clear();
    prometheus::write(&mut text, runs.values(), state.config.identity)?;
    Ok(Rendered { runs, text })
}
