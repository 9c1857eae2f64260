//! Replies within a bound on memory, and refusals that say why.

use std::sync::Arc;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::export::text::printable;
use crate::store;

pub const HTML: &str = "text/html; charset=utf-8";
pub const JSON: &str = "application/json";

/// An error status, and the reason for it.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl ToString) -> Self {
        Self { status, reason: reason.to_string() }
    }

    pub fn bad_request(reason: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub fn no_such_run() -> Self {
        Self::new(StatusCode::NOT_FOUND, "no such run: it was never sent here, has been deleted, or is damaged")
    }

    pub fn busy(reason: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, printable(&self.reason) + "\n").into_response();
        let hint = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, r#"Basic realm="slotscope""#)),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(hint.map(|(name, value)| (name, HeaderValue::from_static(value))));
        // A browser gets it as a page instead.
        response.extensions_mut().insert(self);
        response
    }
}

impl From<store::Error> for Refusal {
    fn from(error: store::Error) -> Self {
        let status =
            if error.is_out_of_space() { StatusCode::INSUFFICIENT_STORAGE } else { StatusCode::INTERNAL_SERVER_ERROR };
        Self::new(status, format!("the store failed: {error}"))
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

/// Bounds the memory that replies take while their clients are slow to read them, or never do.
pub struct Outbox(Arc<Semaphore>);

/// A reply's body, which has its room in the outbox until it has been sent or given up.
struct Unsent {
    body: Box<[u8]>,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

impl Default for Outbox {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(Self::BYTES)))
    }
}

impl Outbox {
    const BYTES: usize = 96 << 20;

    pub fn reply(&self, content_type: &'static str, body: impl Into<Vec<u8>>) -> Result<Response, Refusal> {
        let body = body.into().into_boxed_slice();
        // A body that is larger than the whole outbox goes out when nothing else is waiting.
        let room = self.0.clone().try_acquire_many_owned(body.len().min(Self::BYTES) as u32);
        let full =
            |_| Refusal::busy(format!("over the limit of {} bytes of replies that wait to be read", Self::BYTES));
        let body = Bytes::from_owner(Unsent { body, _room: room.map_err(full)? });
        Ok(([(header::CONTENT_TYPE, content_type)], body).into_response())
    }
}

/// Runs work that blocks, off the threads that serve connections.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::from)?
}
