//! How the server is set up.

use std::path::PathBuf;
use std::time::Duration;

use tokio_rustls::TlsAcceptor;

use super::access::Tokens;
use crate::ingest::Reader;
use crate::metrics::Identity;

pub struct Config {
    /// Files, folders and glob patterns to follow.
    pub paths: Vec<PathBuf>,
    /// Reads the followed files. Its options also apply to uploads.
    pub reader: Reader,
    /// Whether the store is on disk, as uploads need.
    pub durable: bool,
    pub identity: Identity,
    /// How long a run stays on `/metrics` after its first scrape, if there is room.
    pub expose_for: Duration,
    /// The most samples in one scrape.
    pub max_samples: usize,
    /// How long a log may be quiet before its writer is taken for dead, if it cannot be seen.
    pub abandon_after: Duration,
    /// How long a client may take over its headers, or pause in its body or in reading the reply.
    pub client_timeout: Duration,
    pub max_upload_bytes: u64,
    pub tokens: Tokens,
    pub tls: Option<TlsAcceptor>,
}

#[cfg(test)]
impl Config {
    pub fn for_tests() -> Self {
        let minute = Duration::from_secs(60);
        Self {
            paths: Vec::new(),
            reader: Reader::default(),
            durable: false,
            identity: Identity::PerRun,
            expose_for: 15 * minute,
            max_samples: 5000,
            abandon_after: 30 * minute,
            client_timeout: minute,
            max_upload_bytes: 0,
            tokens: Tokens::default(),
            tls: None,
        }
    }
}
