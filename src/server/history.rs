//! The list of stored runs, and their logs.

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::query::{Listing, Pairs};
use super::reply::{JSON, Refusal};
use super::routes::{Shared, in_background};
use super::state::State;
use crate::export::json::RunList;
use crate::store::Page;

/// `GET /api/v1/runs`.
pub async fn list_runs(state: Shared, Query(pairs): Query<Pairs>) -> Result<Response, Refusal> {
    let Listing { filter, before, limit } = Listing::parse(pairs, 100)?;
    in_background(state, move |state| {
        let Page { items, next } = state.read(|view| view.recent(&filter, before, limit))?;
        as_json(state, &RunList::new(&items, next.map(|next| next.to_string())))
    })
    .await
}

pub(super) fn as_json(state: &State, list: &impl Serialize) -> Result<Response, Refusal> {
    state.unsent_pages.reply(JSON, serde_json::to_string(list).map_err(std::io::Error::from)? + "\n")
}

/// `GET /api/v1/runs/{run_id}/log`.
pub async fn log(state: Shared, Path(run_id): Path<String>) -> Result<Response, Refusal> {
    in_background(state, move |state| {
        let run_id = run_id.parse().map_err(|_| Refusal::no_such_run())?;
        state.read(|view| view.row_of(run_id))?.ok_or_else(Refusal::no_such_run)?;
        match state.read(|view| view.log(run_id))? {
            Some(log) => state.unsent_pages.reply("application/zstd", log),
            None => Ok(StatusCode::NO_CONTENT.into_response()),
        }
    })
    .await
}
