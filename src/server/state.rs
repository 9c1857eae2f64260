//! What the parts of the server share.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tokio::sync::{Semaphore, watch};

use super::background::Background;
use super::config::Config;
use super::reply::Outbox;
use super::scrape::Scrapers;
use crate::metrics::{Health, Live};
use crate::model::Progress;
use crate::store::{self, Edit, Store, View};
use crate::sync::lock;

/// The most uploads that may be in progress.
pub const MAX_UPLOADS: usize = 64;
/// How many of them may be large. The others wait, once they turn out to be.
const MAX_LARGE_UPLOADS: usize = 2;

/// A followed run that has not ended.
pub struct InProgress {
    pub log: String,
    pub progress: Progress,
    pub last_event: SystemTime,
}

pub struct State {
    pub config: Config,
    pub on_loopback: bool,
    store: Store,
    pub scrapers: Mutex<Scrapers>,
    pub health: Mutex<Health>,
    pub in_progress: Mutex<Vec<InProgress>>,
    /// True once the followed paths have been read.
    pub ready: watch::Sender<bool>,
    pub uploads: Semaphore,
    pub large_uploads: Semaphore,
    /// Held while an upload is parsed, so that a crowd of them leaves CPU time for scrapes.
    pub cores: Semaphore,
    pub background: Arc<Background>,
    /// Held while a build's tests are counted.
    pub counting: Mutex<()>,
    /// Held while a scrape is rendered.
    pub scraping: Semaphore,
    /// Scrapes have room of their own, so that pages which nobody reads cannot crowd them out.
    pub unsent_scrapes: Outbox,
    pub unsent_pages: Outbox,
}

impl State {
    pub fn new(config: Config, store: Store, on_loopback: bool) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            ready: watch::Sender::new(config.paths.is_empty()),
            config,
            on_loopback,
            scrapers: Mutex::new(Scrapers::load(&store)),
            store,
            health: Mutex::default(),
            in_progress: Mutex::default(),
            uploads: Semaphore::new(MAX_UPLOADS),
            large_uploads: Semaphore::new(MAX_LARGE_UPLOADS),
            cores: Semaphore::new(cores + 1),
            background: Arc::new(Background::new(cores)),
            counting: Mutex::default(),
            scraping: Semaphore::new(1),
            unsent_scrapes: Outbox::default(),
            unsent_pages: Outbox::default(),
        }
    }

    pub fn read<T>(&self, action: impl FnOnce(&View) -> Result<T, store::Error>) -> Result<T, store::Error> {
        self.counting_failure(self.store.read(action))
    }

    pub fn write<T>(&self, action: impl FnOnce(&Edit) -> Result<T, store::Error>) -> Result<T, store::Error> {
        self.counting_failure(self.store.write(action))
    }

    /// Fails if the store's files are gone.
    pub fn check_store(&self) -> Result<(), store::Error> {
        self.counting_failure(self.store.check_in_place())
    }

    fn counting_failure<T>(&self, result: Result<T, store::Error>) -> Result<T, store::Error> {
        result.inspect_err(|error| {
            lock(&self.health).store_errors += 1;
            tracing::error!("the store failed: {error}");
        })
    }

    pub fn live(&self) -> Vec<Live> {
        let live = |run: &InProgress| Live {
            log: run.log.clone(),
            progress: run.progress.clone(),
            quiet: run.last_event.elapsed().unwrap_or_default().as_secs_f64(),
        };
        lock(&self.in_progress).iter().map(live).collect()
    }
}
