//! The scrapers that the server knows, each with its progress.

use std::collections::{BTreeMap, BTreeSet};

use super::progress::{Progress, Receipt, Received};
use crate::export::text::printable;
use crate::format::store as stored;
use crate::model::{DAY, WEEK, seconds};
use crate::store::{Edit, Error, Store, View};

/// Past this many, the one that has been away longest is forgotten.
const MAX_SCRAPERS: usize = 256;
/// The most scrapers that can be told apart by their connections alone.
const MAX_TWINS: usize = 4;
/// Stands for all requests that do not look like a scraper's, while there is no real one.
const ANYONE: &str = "anyone";
/// A scrape that changes nothing else is saved this seldom, in seconds.
const SAVE_EVERY: f64 = 3600.0;

struct Scraper {
    progress: Progress,
    /// When it last asked, in seconds since the epoch.
    seen_at: f64,
    saved_at: f64,
}

#[derive(Default)]
pub struct Scrapers {
    known: BTreeMap<String, Scraper>,
    /// The names that open connections hold.
    held: BTreeSet<String>,
    /// The names whose rows in the store are out of date.
    unsaved: BTreeSet<String>,
}

impl Scraper {
    fn from_stored(stored: stored::Scraper) -> Self {
        let received = |each: stored::Received| (each.place, Received { times: each.times, first_at: each.first_at });
        let progress = Progress { next: stored.next, received: stored.received.into_iter().map(received).collect() };
        Self { progress, seen_at: stored.seen_at, saved_at: 0.0 }
    }

    fn to_stored(&self) -> stored::Scraper {
        let received = |(&place, &Received { times, first_at })| stored::Received { place, times, first_at };
        let Progress { next, received: places } = &self.progress;
        stored::Scraper { seen_at: self.seen_at, next: *next, received: places.iter().map(received).collect() }
    }
}

/// Rows to bring up to date. A scraper that is `None` has been forgotten.
pub struct Unsaved(Vec<(String, Option<stored::Scraper>)>);

impl Unsaved {
    pub fn save(self, edit: &Edit) -> Result<(), Error> {
        for (name, scraper) in self.0 {
            let Some(scraper) = scraper else {
                edit.forget_scraper(&name)?;
                continue;
            };
            edit.save_scraper(&name, &scraper)?;
            // What only a person has looked at is still new to the first real scraper.
            if name != ANYONE {
                edit.note_delivered_before(scraper.next)?;
            }
        }
        Ok(())
    }
}

/// Whose progress a request is shown.
pub struct Viewer {
    pub progress: Progress,
    /// The scraper that the scrape counts for. A person who only looks has none.
    pub name: Option<String>,
}

fn twin_names(looks: &str) -> impl Iterator<Item = String> {
    (1..=MAX_TWINS).map(move |number| if number == 1 { looks.into() } else { format!("{looks} #{number}") })
}

impl Scrapers {
    /// A scraper whose row cannot be read starts anew, which repeats runs and loses none of the last day's.
    pub fn load(store: &Store) -> Self {
        let saved = store.read(|view| view.scrapers()).unwrap_or_default().into_iter();
        let known = saved.map(|(name, stored)| (name, Scraper::from_stored(stored))).collect();
        let mut scrapers = Self { known, ..Self::default() };
        scrapers.level_twins();
        scrapers
    }

    /// After a restart, twins may come back in any order and swap names. So each goes back to the one furthest behind,
    /// unless that one had been away for over a day and may be gone for good.
    fn level_twins(&mut self) {
        for looks in Vec::from_iter(self.known.keys().cloned()) {
            let twins = || twin_names(&looks).filter_map(|name| self.known.get(&name));
            let last_seen = twins().map(|twin| twin.seen_at).fold(0.0, f64::max);
            let recent = twins().filter(|twin| twin.seen_at > last_seen - seconds(DAY));
            let Some(behind) = recent.map(|twin| twin.progress.clone()).min_by_key(|progress| progress.next) else {
                continue;
            };
            for name in twin_names(&looks) {
                if let Some(twin) = self.known.get_mut(&name).filter(|twin| twin.progress.next > behind.next) {
                    twin.progress = behind.clone();
                }
            }
        }
    }

    /// Reserves a name for a connection. Replicas behind one address look alike, and are twins: each keeps a name of its
    /// own for as long as its connection is open. One that reconnects gets the free name that was used last.
    pub fn hold(&mut self, looks: &str, may_be_new_twin: bool) -> Option<String> {
        let free = twin_names(looks).filter(|name| !self.held.contains(name));
        let free = free.filter(|name| may_be_new_twin || name == looks || self.known.contains_key(name));
        let seen_at = |name: &String| self.known.get(name).map_or(0.0, |scraper| scraper.seen_at);
        let name = free.min_by(|a, b| seen_at(b).total_cmp(&seen_at(a)))?;
        self.held.insert(name.clone());
        Some(name)
    }

    pub fn release(&mut self, name: &str) {
        self.held.remove(name);
    }

    /// A request with no `name` sees what the latest real scraper would. If there is none, it `counts` as a scrape.
    pub fn viewer(&mut self, store: &View, name: Option<String>, counts: bool, now: f64) -> Result<Viewer, Error> {
        let real = self.known.iter().filter(|(name, scraper)| *name != ANYONE && scraper.seen_at > now - seconds(WEEK));
        if name.is_none()
            && let Some((_, latest)) = real.max_by(|(_, a), (_, b)| a.seen_at.total_cmp(&b.seen_at))
        {
            return Ok(Viewer { progress: latest.progress.clone(), name: None });
        }
        let name = name.unwrap_or(ANYONE.into());
        if !self.known.contains_key(&name) {
            self.add(store, &name, now)?;
        }
        let scraper = self.known.get_mut(&name).expect("it was added above");
        scraper.seen_at = now;
        Ok(Viewer { progress: scraper.progress.clone(), name: counts.then_some(name) })
    }

    fn add(&mut self, store: &View, name: &str, now: f64) -> Result<(), Error> {
        let progress = Progress::starting_at(store.first_place_for_new_scraper(now - seconds(DAY))?);
        let absent = self.known.iter().min_by(|(_, a), (_, b)| a.seen_at.total_cmp(&b.seen_at));
        if let Some(absent) = absent.filter(|_| self.known.len() >= MAX_SCRAPERS).map(|(name, _)| name.clone()) {
            self.known.remove(&absent);
            self.unsaved.insert(absent);
        }
        if name != ANYONE {
            tracing::info!("a new scraper: {}", printable(name));
        }
        self.known.insert(name.into(), Scraper { progress, seen_at: now, saved_at: 0.0 });
        Ok(())
    }

    /// Takes in that a scrape was read. Returns whether there is now something to save.
    pub fn confirm(&mut self, name: &str, receipt: &Receipt) -> bool {
        let Some(scraper) = self.known.get_mut(name) else { return false };
        let before = scraper.progress.clone();
        scraper.progress.confirm(receipt);
        if scraper.progress == before && receipt.at < scraper.saved_at + SAVE_EVERY {
            return false;
        }
        scraper.saved_at = receipt.at;
        self.unsaved.insert(name.into());
        true
    }

    pub fn take_unsaved(&mut self) -> Unsaved {
        let names = std::mem::take(&mut self.unsaved).into_iter();
        Unsaved(names.map(|name| (name.clone(), self.known.get(&name).map(Scraper::to_stored))).collect())
    }
}
