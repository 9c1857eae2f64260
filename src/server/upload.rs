//! `POST /api/v1/runs`. The body is parsed as it arrives, so captured output never touches the disk.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::SystemTime;

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body as _, Incoming};
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::SemaphorePermit;

use super::reply::{Refusal, Response, blocking, json};
use super::state::{MAX_UPLOADS, State, lock};
use crate::export::text::printable;
use crate::ingest::{self, Reader};
use crate::model::Options;

/// Every upload in progress may hold a line this long in memory.
const MAX_LINE: u64 = 32 << 20;

pub async fn receive(state: Arc<State>, query: &[(String, String)], body: Incoming) -> Result<Response, Refusal> {
    if !state.config.durable {
        return Err(Refusal(
            StatusCode::CONFLICT,
            "this server keeps nothing on disk; start it with --data-dir to upload".into(),
        ));
    }
    let limit = state.config.max_upload_bytes;
    if body.size_hint().lower() > limit {
        return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("over the limit of {limit} bytes")));
    }
    let reader = reader(&state, query)?;
    let busy = |_| Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("over the limit of {MAX_UPLOADS} uploads at once"));
    let _place = state.uploads.try_acquire().map_err(busy)?;
    let (state, runtime) = (state.clone(), Handle::current());
    blocking(move || {
        let mut body = Body { state: &state, runtime, incoming: body, piece: Bytes::new(), core: None, received: 0 };
        let runs = reader.read(&mut body, SystemTime::now()).map_err(|error| refusal(&state, &error))?;
        let mut outcomes = Vec::new();
        for run in &runs {
            let is_new = state.keep(run)?;
            lock(&state.health).runs_from_uploads += u64::from(is_new);
            outcomes.push(json!({"run_id": run.id, "new": is_new}));
        }
        let any_new = outcomes.iter().any(|outcome| outcome["new"] == true);
        Ok(json(if any_new { StatusCode::CREATED } else { StatusCode::OK }, &json!({"runs": outcomes})))
    })
    .await
}

/// Three parameters are analysis options; every other is a label.
fn reader(state: &State, query: &[(String, String)]) -> Result<Reader, Refusal> {
    let mut reader = Reader {
        single_threaded: true,
        max_line: Some(MAX_LINE),
        max_bytes: Some(state.config.max_upload_bytes),
        ..Reader::default()
    };
    for (name, value) in query {
        let bad = |error: &dyn std::fmt::Display| Refusal::bad_request(format!("{name}: {error}"));
        let options = &mut reader.options;
        match name.as_str() {
            "target" => options.target = Some(value.parse().map_err(|error| bad(&error))?),
            "collected" => options.collected = Some(value.parse().map_err(|error| bad(&error))?),
            "underfill_threshold" => {
                options.underfill_threshold = Some(Options::parse_seconds(value).map_err(|error| bad(&error))?)
            }
            "token" | "access_token" => {
                return Err(bad(&"it would become a label; send the token in the Authorization header"));
            }
            _ => reader.labels.set(name, value).map_err(Refusal::bad_request)?,
        }
    }
    reader.options = reader.options.or(state.config.reader.options.clone());
    Ok(reader)
}

fn refusal(state: &State, error: &ingest::Error) -> Refusal {
    lock(&state.health).bad_logs += 1;
    tracing::warn!("refused an upload: {}", printable(&error.to_string()));
    let status = match error {
        ingest::Error::Limit(_) => StatusCode::PAYLOAD_TOO_LARGE,
        ingest::Error::Io(error) if error.kind() == ErrorKind::TimedOut => StatusCode::REQUEST_TIMEOUT,
        ingest::Error::Io(error) if error.kind() == ErrorKind::FileTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        _ => StatusCode::BAD_REQUEST,
    };
    Refusal(status, error.to_string())
}

/// A request's body for a blocking reader, which holds a core only while it has something to parse.
struct Body<'a> {
    state: &'a State,
    runtime: Handle,
    incoming: Incoming,
    piece: Bytes,
    core: Option<SemaphorePermit<'a>>,
    received: u64,
}

impl Read for Body<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let config = &self.state.config;
        while self.piece.is_empty() {
            self.core = None;
            let frame = self.runtime.block_on(async {
                let frame = tokio::time::timeout(config.client_timeout, self.incoming.frame()).await;
                self.core = self.state.cores.acquire().await.ok();
                frame
            });
            let stalled =
                |_| io::Error::new(ErrorKind::TimedOut, format!("the body stalled for {:?}", config.client_timeout));
            let Some(frame) = frame.map_err(stalled)? else { return Ok(0) };
            self.piece = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
            self.received += self.piece.len() as u64;
            if self.received > config.max_upload_bytes {
                return Err(io::Error::new(
                    ErrorKind::FileTooLarge,
                    format!("over the limit of {} bytes", config.max_upload_bytes),
                ));
            }
        }
        (&mut self.piece).reader().read(buffer)
    }
}
