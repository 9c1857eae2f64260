//! From a request to the code that answers it.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};

use super::reply::{Refusal, Response, TEXT, blocking, reply};
use super::state::{State, lock};
use super::{access, history, scrape, upload};

pub async fn answer(state: &Arc<State>, request: Request<Incoming>) -> Result<Response, Refusal> {
    let ((head, body), state) = (request.into_parts(), state.clone());
    let path = head.uri.path();
    let is_open = matches!(path, "/metrics" | "/-/healthy" | "/-/ready");
    access::check(&head.headers, is_open, state.on_loopback, state.config.token.as_deref())?;
    let query: Vec<_> =
        url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    match (path, path.strip_prefix("/runs/").map(String::from)) {
        ("/api/v1/runs", _) if head.method == Method::POST => upload::receive(state, &query, body).await,
        _ if !matches!(head.method, Method::GET | Method::HEAD) => Err(Refusal(
            StatusCode::METHOD_NOT_ALLOWED,
            "only GET works here; logs are sent with POST to /api/v1/runs".into(),
        )),
        ("/metrics", _) => scrape::answer(state, &head).await,
        ("/-/healthy", _) => Ok(reply(StatusCode::OK, TEXT, "slotscope is healthy.\n")),
        ("/-/ready", _) if *state.ready.borrow() => Ok(reply(StatusCode::OK, TEXT, "slotscope is ready.\n")),
        ("/-/ready", _) => Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, "still reading the watched logs".into())),
        ("/api/v1/runs", _) => blocking(move || history::list(&state, &query)).await,
        ("/", _) => blocking(move || history::overview(&state, &query)).await,
        (_, Some(run_id)) => {
            let shared = state.clone();
            let _core = state.cores.acquire().await;
            blocking(move || history::run(&shared, &run_id)).await
        }
        _ => Err(Refusal(StatusCode::NOT_FOUND, "no such page; try / or /metrics".into())),
    }
}

/// The response, with a refusal counted.
pub fn counted(state: &State, result: Result<Response, Refusal>) -> Response {
    result.unwrap_or_else(|refusal| {
        *lock(&state.health).refusals.entry(refusal.0.as_str().into()).or_default() += 1;
        refusal.into_response()
    })
}
