//! `POST /api/v1/runs`. The body is parsed as it arrives, so captured output never touches the disk.

use std::io::{self, ErrorKind, Read};
use std::sync::Mutex;
use std::time::SystemTime;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::Query;
use axum::http::StatusCode;
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use tokio::runtime::Handle;
use tokio::sync::SemaphorePermit;

use super::keep::{Change, Corrections, keep};
use super::reply::{Refusal, blocking};
use super::routes::Shared;
use super::state::{MAX_UPLOADS, State};
use crate::export::text::printable;
use crate::format::api::{Uploaded, UploadedRun};
use crate::ingest::{self, Load, Reader};
use crate::model::{Labels, Options};
use crate::sync::lock;

const MAX_LINE: u64 = 32 << 20;
/// An upload is large once it holds this many bytes, which 20,000 tests of a plain log stay under.
const LARGE_HELD: usize = 4 << 20;
/// Or once decompression has added this many, all of which the decoder's dictionary may hold.
const LARGE_GROWTH: u64 = 16 << 20;

pub async fn receive(
    state: Shared,
    Query(query): Query<Vec<(String, String)>>,
    body: Body,
) -> Result<(StatusCode, Json<Uploaded>), Refusal> {
    if !state.config.durable {
        let reason = "this server keeps nothing on disk; start it with --data-dir to upload";
        return Err(Refusal::new(StatusCode::CONFLICT, reason));
    }
    let limit = state.config.max_upload_bytes;
    if body.size_hint().lower() > limit {
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("over the limit of {limit} bytes")));
    }
    let (labels, options) = parameters(&query)?;
    let corrections = Corrections { labels: labels.clone(), has_options: options != Options::default() };
    let reader = Reader {
        labels,
        options: options.or(state.config.reader.options.clone()),
        single_threaded: true,
        max_line: Some(MAX_LINE),
        max_bytes: Some(limit),
        ..Reader::default()
    };
    let busy = |_| Refusal::busy(format!("over the limit of {MAX_UPLOADS} uploads at once"));
    let _place = state.uploads.try_acquire().map_err(busy)?;
    let (state, runtime) = (state.0.clone(), Handle::current());
    let runs = blocking(move || read_and_keep(&state, runtime, body, &reader, &corrections)).await?;
    let status = if runs.iter().any(|run| run.new) { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(Uploaded { runs })))
}

/// Three parameters are analysis options; every other is a label.
fn parameters(query: &[(String, String)]) -> Result<(Labels, Options), Refusal> {
    let (mut labels, mut options) = (Labels::default(), Options::default());
    for (name, value) in query {
        let bad = |error: &dyn std::fmt::Display| Refusal::bad_request(format!("{name}: {error}"));
        match name.as_str() {
            "target" => options.target = Some(value.parse().map_err(|error| bad(&error))?),
            "collected" => options.collected = Some(value.parse().map_err(|error| bad(&error))?),
            "underfill_threshold" => {
                options.underfill_threshold = Some(Options::parse_seconds(value).map_err(|error| bad(&error))?)
            }
            "token" | "access_token" => {
                return Err(bad(&"it would become a label; send the token in the Authorization header"));
            }
            _ => labels.set(name, value).map_err(Refusal::bad_request)?,
        }
    }
    Ok((labels, options))
}

fn read_and_keep(
    state: &State,
    runtime: Handle,
    body: Body,
    reader: &Reader,
    corrections: &Corrections,
) -> Result<Vec<UploadedRun>, Refusal> {
    let upload = Mutex::new(Upload { state, runtime, body, piece: Bytes::new(), received: 0, core: None, lane: None });
    let runs = reader.read_watched(Source(&upload), SystemTime::now(), &|load| lock(&upload).make_room_for(load));
    let mut outcomes = Vec::new();
    for run in runs.map_err(|error| refusal(state, &error))? {
        let kept = keep(state, &run, corrections)?;
        let (new, corrected) = (kept.change == Change::Stored, kept.change == Change::Corrected);
        lock(&state.health).runs_from_uploads += u64::from(new);
        let labels = Some(kept.labels.iter().map(|(name, value)| (name.into(), value.into())).collect());
        outcomes.push(UploadedRun { run_id: kept.run_id.to_string(), new, corrected, labels });
    }
    Ok(outcomes)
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
    Refusal::new(status, error)
}

/// A request's body for a blocking reader, and the reader's share of the server.
struct Upload<'a> {
    state: &'a State,
    runtime: Handle,
    body: Body,
    piece: Bytes,
    received: u64,
    /// Held only while there is something to parse, so that a slow client keeps nobody waiting.
    core: Option<SemaphorePermit<'a>>,
    /// Held from when the upload turns out to be large until it has been stored.
    lane: Option<SemaphorePermit<'a>>,
}

impl Upload<'_> {
    fn make_room_for(&mut self, load: Load) {
        if self.lane.is_none() && (load.held > LARGE_HELD || load.decoded > self.received + LARGE_GROWTH) {
            // Those in the lanes need the cores to get out of them.
            self.core = None;
            self.lane = self.runtime.block_on(self.state.large_uploads.acquire()).ok();
            self.core = self.runtime.block_on(self.state.cores.acquire()).ok();
        }
    }

    /// Waits for the next piece of the body. Returns false at its end.
    fn receive(&mut self) -> io::Result<bool> {
        let config = &self.state.config;
        self.core = None;
        let frame =
            self.runtime.block_on(async { tokio::time::timeout(config.client_timeout, self.body.frame()).await });
        self.core = self.runtime.block_on(self.state.cores.acquire()).ok();
        let stalled =
            |_| io::Error::new(ErrorKind::TimedOut, format!("the body stalled for {:?}", config.client_timeout));
        let Some(frame) = frame.map_err(stalled)? else { return Ok(false) };
        self.piece = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        self.received += self.piece.len() as u64;
        if self.received > config.max_upload_bytes {
            let limit = format!("over the limit of {} bytes", config.max_upload_bytes);
            return Err(io::Error::new(ErrorKind::FileTooLarge, limit));
        }
        Ok(true)
    }
}

struct Source<'a, 'b>(&'a Mutex<Upload<'b>>);

impl Read for Source<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut upload = lock(self.0);
        while upload.piece.is_empty() && upload.receive()? {}
        (&mut upload.piece).reader().read(buffer)
    }
}
