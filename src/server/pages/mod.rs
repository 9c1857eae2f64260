//! Gathers each page's facts from the store. A page has a JSON form at the same path under `/api/v1`.

mod build;
mod lists;
mod logs;
mod pipeline;
mod test;

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, Uri};
use axum::routing::{MethodRouter, get};

use super::query::Pairs;
use super::reply::{HTML, JSON, Refusal};
use super::routes::{Shared, in_background};
use super::state::State;
use crate::export::site::{self, Address, Page};
use crate::model::RunId;

type Gather<P> = fn(&State, &Address) -> Result<P, Refusal>;

pub fn router() -> Router<Arc<State>> {
    fn both<P: Page + 'static>(path: &str, gather: Gather<P>) -> Router<Arc<State>> {
        Router::new().route(path, as_html(gather)).route(&format!("/api/v1{path}"), as_json(gather))
    }
    Router::new()
        .route("/", as_html(lists::overview))
        .route("/api/v1/pipelines", as_json(lists::overview))
        .merge(both("/builds", lists::builds))
        .merge(both("/search", lists::search))
        .merge(both("/pipeline", pipeline::pipeline))
        .merge(both("/changes/{run_id}", pipeline::step))
        .merge(both("/builds/{run_id}", build::build))
        .merge(both("/runs/{run_id}", build::run))
        .merge(both("/tests", test::test))
}

pub fn address(uri: &Uri) -> Address {
    let query: Pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    Address { path: uri.path().get(1..).unwrap_or_default().into(), query }
}

fn as_html<P: Page + 'static>(gather: Gather<P>) -> MethodRouter<Arc<State>> {
    get(move |state: Shared, uri: Uri| {
        in_background(state, move |state| {
            let here = address(&uri);
            state.unsent_pages.reply(HTML, site::html(&gather(state, &here)?, &here))
        })
    })
}

fn as_json<P: Page + 'static>(gather: Gather<P>) -> MethodRouter<Arc<State>> {
    get(move |state: Shared, uri: Uri| {
        in_background(state, move |state| {
            let mut json = Vec::new();
            gather(state, &address(&uri))?.write_json(&mut json)?;
            state.unsent_pages.reply(JSON, json)
        })
    })
}

/// The id that a path ends in.
fn run_id(here: &Address) -> Result<RunId, Refusal> {
    let no_id =
        || Refusal::new(StatusCode::NOT_FOUND, "this address must end in a run's id; search for a build's name");
    here.path.rsplit('/').next().and_then(|id| id.parse().ok()).ok_or_else(no_id)
}
