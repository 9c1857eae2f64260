//! The place that builds report to: uploads, followed files, history, `/metrics` and pages.

mod access;
mod amend;
mod background;
mod config;
mod connection;
mod count;
mod history;
mod keep;
mod pages;
mod query;
mod reply;
mod routes;
mod scrape;
mod state;
mod test_history;
mod upload;
mod watch;

use std::sync::Arc;
use std::time::Duration;

pub use access::Tokens;
pub use config::Config;
use tokio::net::TcpListener;
use tokio::sync::watch::channel;
use tokio::task::JoinSet;

use crate::store::Store;

/// How long requests in progress get to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

/// Serves until `stop` resolves.
pub async fn serve(listener: TcpListener, config: Config, store: Store, stop: impl Future) -> std::io::Result<()> {
    let state = Arc::new(state::State::new(config, store, listener.local_addr()?.ip().to_canonical().is_loopback()));
    let (stopping, stopped) = channel(false);
    let watcher = tokio::task::spawn_blocking({
        let (state, stopped) = (state.clone(), stopped.clone());
        move || watch::keep_watching(&state, || *stopped.borrow())
    });
    let filler = tokio::task::spawn_blocking({
        let (state, stopped) = (state.clone(), stopped.clone());
        move || test_history::fill(&state, || *stopped.borrow())
    });
    let site = connection::Site { router: routes::router(state.clone()), state, stopped };
    let mut connections = JoinSet::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = &mut stop => break,
        };
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((stream, address)) => {
                if let Some(admission) = connection::admit(connections.len()) {
                    connections.spawn(site.clone().serve(stream, address.ip(), admission));
                }
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    stopping.send_replace(true);
    let _ = tokio::time::timeout(GRACE, async { (connections.join_all().await, watcher.await, filler.await) }).await;
    Ok(())
}
