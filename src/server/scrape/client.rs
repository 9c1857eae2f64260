//! The other end of one connection, as a scraper.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::Version;
use axum::http::request::Parts;

use super::progress::Receipt;
use crate::server::state::State;
use crate::sync::lock;

/// Prometheus, vmagent and the OpenTelemetry Collector send this, and a person's `curl` does not.
const SCRAPER_HEADER: &str = "x-prometheus-scrape-timeout-seconds";
const MAX_NAME_CHARS: usize = 200;
/// A scraper that reconnects may come before its last connection has been seen to close.
const RECONNECTING: Duration = Duration::from_millis(200);

pub struct Client {
    state: Arc<State>,
    address: IpAddr,
    held: Mutex<Option<HeldName>>,
    /// The scraper's name and its last scrape, until that is known to have been read.
    unconfirmed: Mutex<Option<(String, Receipt)>>,
}

struct HeldName {
    /// What the request showed of itself. A proxy may carry several scrapers on one connection.
    looks: String,
    name: String,
    state: Arc<State>,
}

impl Drop for HeldName {
    fn drop(&mut self) {
        lock(&self.state.scrapers).release(&self.name);
    }
}

impl Client {
    pub fn new(state: Arc<State>, address: IpAddr) -> Self {
        Self { state, address, held: Mutex::default(), unconfirmed: Mutex::default() }
    }

    /// The scraper that sent a request: by the name that it gives, else by its address and program.
    pub(super) async fn name(&self, request: &Parts, given: Option<String>) -> Option<String> {
        let header = |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok());
        let looks = given.map(|name| format!("named {name}")).or_else(|| {
            let forwarded = header("x-forwarded-for").and_then(|addresses| addresses.split(',').next());
            let address = forwarded.map_or(self.address.to_canonical().to_string(), String::from);
            header(SCRAPER_HEADER).map(|_| format!("at {address}, {}", header("user-agent").unwrap_or_default()))
        })?;
        let looks: String = looks.chars().take(MAX_NAME_CHARS).collect();
        let closes = header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close"));
        if closes || request.version < Version::HTTP_11 {
            return Some(looks);
        }
        if let Some(held) = lock(&self.held).as_ref().filter(|held| held.looks == looks) {
            return Some(held.name.clone());
        }
        lock(&self.held).take();
        let mut name = lock(&self.state.scrapers).hold(&looks, false);
        if name.is_none() {
            tokio::time::sleep(RECONNECTING).await;
            name = lock(&self.state.scrapers).hold(&looks, true);
        }
        *lock(&self.held) = name.clone().map(|name| HeldName { looks: looks.clone(), name, state: self.state.clone() });
        name.or(Some(looks))
    }

    pub fn holds_a_name(&self) -> bool {
        lock(&self.held).is_some()
    }

    pub(super) fn expect_confirmation(&self, scrape: Option<(String, Receipt)>) {
        *lock(&self.unconfirmed) = scrape;
    }

    pub fn awaits_confirmation(&self) -> bool {
        lock(&self.unconfirmed).is_some()
    }

    /// Takes in that the client has read all that it was sent.
    pub fn confirm_last_scrape(&self) {
        let Some((name, receipt)) = lock(&self.unconfirmed).take() else { return };
        if lock(&self.state.scrapers).confirm(&name, &receipt) {
            // The next scrape does not wait for the writer. If saving fails, a restart only repeats some runs.
            let state = self.state.clone();
            tokio::task::spawn_blocking(move || {
                state.write(|edit| {
                    let unsaved = lock(&state.scrapers).take_unsaved();
                    unsaved.save(edit)
                })
            });
        }
    }
}
