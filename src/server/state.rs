//! What the parts of the server share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsAcceptor;

use crate::engine::analyze;
use crate::ingest::{Reader, compact};
use crate::metrics::{Health, Identity, Live};
use crate::model::{Progress, Run, Summary};
use crate::store::{self, RowId, Store};

/// The most uploads that may be in progress.
pub const MAX_UPLOADS: usize = 64;

pub struct Config {
    /// Files, folders and glob patterns to follow.
    pub paths: Vec<PathBuf>,
    /// Reads the followed files. Its options also apply to uploads.
    pub reader: Reader,
    /// Whether the store is on disk, as uploads need.
    pub durable: bool,
    pub identity: Identity,
    /// How long a run stays on `/metrics` after its first scrape.
    pub expose_for: Duration,
    /// How long a log may be quiet before its writer is taken for dead, if it cannot be seen.
    pub abandon_after: Duration,
    /// How long a client may take over its headers, or pause in its body.
    pub client_timeout: Duration,
    pub max_upload_bytes: u64,
    pub token: Option<String>,
    pub tls: Option<TlsAcceptor>,
}

/// The runs of the last scrape and their text, which most scrapes can reuse.
#[derive(Default)]
pub struct Rendered {
    pub runs: BTreeMap<RowId, Summary>,
    pub text: Vec<u8>,
}

pub struct State {
    pub config: Config,
    pub on_loopback: bool,
    pub store: Mutex<Store>,
    pub health: Mutex<Health>,
    pub rendered: Mutex<Rendered>,
    /// Each run in progress: its file, its progress, and the time of its last event.
    pub in_progress: Mutex<Vec<(String, Progress, SystemTime)>>,
    /// True once the followed paths have been read.
    pub ready: watch::Sender<bool>,
    pub uploads: Semaphore,
    /// Held while parsing or rendering a log, so that a crowd of uploads leaves CPU time for scrapes.
    pub cores: Semaphore,
}

/// A panic in one request must not take the server down with it; the store rolls back on its own.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    pub fn new(config: Config, store: Store, on_loopback: bool) -> Self {
        Self {
            ready: watch::Sender::new(config.paths.is_empty()),
            config,
            on_loopback,
            store: Mutex::new(store),
            health: Mutex::default(),
            rendered: Mutex::default(),
            in_progress: Mutex::default(),
            uploads: Semaphore::new(MAX_UPLOADS),
            cores: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from) + 1),
        }
    }

    /// Uses the store, and counts and logs a failure.
    pub fn with_store<T>(&self, action: impl FnOnce(&mut Store) -> Result<T, store::Error>) -> Result<T, store::Error> {
        let result = action(&mut lock(&self.store));
        result.inspect_err(|error| {
            lock(&self.health).store_errors += 1;
            tracing::error!("the store failed: {error}");
        })
    }

    /// Stores a run, unless a copy at least as full is there. Returns whether it did.
    pub fn keep(&self, run: &Run) -> Result<bool, store::Error> {
        if self.with_store(|store| store.has(&run.id, run.fullness()))? {
            return Ok(false);
        }
        let (summary, log) = (analyze(run).summary, compact(run)?);
        self.with_store(|store| store.put(&summary, &log))
    }

    pub fn live(&self) -> Vec<Live> {
        let live = |(log, progress, last_event): &(String, Progress, SystemTime)| Live {
            log: log.clone(),
            progress: progress.clone(),
            quiet: last_event.elapsed().unwrap_or_default().as_secs_f64(),
        };
        lock(&self.in_progress).iter().map(live).collect()
    }
}
