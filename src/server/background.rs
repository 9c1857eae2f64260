//! Pages and lists are worked out on threads of their own, which give way to uploads and scrapes.

use std::sync::Arc;

use axum::response::Response;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::Semaphore;

use super::reply::{Refusal, blocking};

/// The most requests for pages and lists that may be in progress.
const MAX_PAGES: usize = 32;
/// Each thread may hold one of the store's readers, and uploads need some too.
const MAX_THREADS: usize = 4;

pub struct Background {
    threads: ThreadPool,
    /// A place for each request in progress.
    places: Arc<Semaphore>,
    /// Waiting for a turn bounds the memory that a crowd of requests takes.
    turns: Arc<Semaphore>,
}

impl Background {
    pub fn new(cores: usize) -> Self {
        let count = cores.min(MAX_THREADS);
        let threads = ThreadPoolBuilder::new().num_threads(count).start_handler(|_| give_way()).build();
        Self {
            threads: threads.expect("a server that cannot start threads cannot serve"),
            places: Arc::new(Semaphore::new(MAX_PAGES)),
            turns: Arc::new(Semaphore::new(count)),
        }
    }

    pub async fn run(
        self: Arc<Self>,
        answer: impl FnOnce() -> Result<Response, Refusal> + Send + 'static,
    ) -> Result<Response, Refusal> {
        let busy = |_| Refusal::busy(format!("over the limit of {MAX_PAGES} pages at once"));
        let place = self.places.clone().try_acquire_owned().map_err(busy)?;
        let turn = self.turns.clone().acquire_owned().await;
        // Work that has begun goes on if its client leaves, and so it is the work that holds the place and the turn.
        blocking(move || {
            let _held = (place, turn);
            self.threads.install(answer)
        })
        .await
    }
}

/// Only Linux has a priority for each thread.
fn give_way() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}
