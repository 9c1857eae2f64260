//! From a request to the code that answers it.

use std::sync::Arc;

use axum::extract::{self, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Extension, Router};
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;

use super::access::{self, Need};
use super::connection::{Admission, MAX_CONNECTIONS};
use super::reply::{HTML, Refusal, blocking};
use super::state::State;
use super::{amend, history, pages, scrape, test_history, upload};
use crate::export::site;
use crate::sync::lock;

/// How a handler gets the server's state.
pub type Shared = extract::State<Arc<State>>;

/// Answers with what may take long to work out.
pub async fn in_background(
    extract::State(state): Shared,
    answer: impl FnOnce(&State) -> Result<Response, Refusal> + Send + 'static,
) -> Result<Response, Refusal> {
    state.background.clone().run(move || answer(&state)).await
}

pub fn router(state: Arc<State>) -> Router {
    let no_such_page = || async { Refusal::new(StatusCode::NOT_FOUND, "no such page; the metrics are at /metrics") };
    let no_such_method = || async {
        Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "not with this method; logs are sent with POST to /api/v1/runs")
    };
    pages::router()
        .route("/metrics", get(scrape::answer))
        .route("/-/healthy", get("slotscope is healthy.\n"))
        .route("/-/ready", get(readiness))
        .route("/api/v1/runs", get(history::list_runs).post(upload::receive).delete(amend::delete_suite))
        .route("/api/v1/runs/{run_id}", delete(amend::delete_run))
        .route("/api/v1/runs/{run_id}/log", get(history::log))
        .route("/api/v1/flaky", get(test_history::flaky))
        .route("/api/v1/republish", post(amend::republish))
        .fallback(no_such_page)
        .method_not_allowed_fallback(no_such_method)
        .layer(from_fn_with_state(state.clone(), guard))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state(state)
}

/// Admits a request or refuses it, and counts every refusal.
async fn guard(state: Shared, Extension(admission): Extension<Admission>, request: Request, next: Next) -> Response {
    let need = match request.uri().path() {
        _ if !request.method().is_safe() => Need::Writing,
        "/-/healthy" | "/-/ready" => Need::Nothing,
        "/metrics" => Need::Scraping,
        _ => Need::Reading,
    };
    let verdict = match admission {
        Admission::Served => access::check(request.headers(), need, state.on_loopback, &state.config.tokens),
        Admission::TurnedAway => Err(Refusal::busy(format!("over the limit of {MAX_CONNECTIONS} connections"))),
    };
    let page = is_for_a_browser(&request).then(|| pages::address(request.uri()));
    let mut response = match verdict {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    if let Some((refusal, here)) = response.extensions_mut().remove::<Refusal>().zip(page) {
        *response.body_mut() =
            site::error(refusal.status.canonical_reason().unwrap_or_default(), &refusal.reason, &here).into();
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(HTML));
        response.headers_mut().remove(header::CONTENT_LENGTH);
    }
    if !response.status().is_success() && need != Need::Nothing {
        *lock(&state.health).refusals.entry(response.status().as_str().into()).or_default() += 1;
    }
    let safeguards = [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::X_FRAME_OPTIONS, "DENY")];
    response.headers_mut().extend(safeguards.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn is_for_a_browser(request: &Request) -> bool {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    accepted.is_some_and(|types| types.contains("text/html"))
}

async fn readiness(state: Shared) -> Result<&'static str, Refusal> {
    if !*state.ready.borrow() {
        return Err(Refusal::busy("still reading the watched logs"));
    }
    blocking(move || state.check_store().map_err(Refusal::busy)).await?;
    Ok("slotscope is ready.\n")
}
