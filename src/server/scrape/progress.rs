//! How far one scraper has come along the line of published runs.

use std::collections::BTreeMap;

use crate::store::Place;

/// A scraper may read a scrape and then fail to keep it, so each run goes out in this many.
const DELIVERIES: u8 = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// The first place that it has not received.
    pub next: Place,
    /// The places before that which are still due, or were in its last scrape.
    pub received: BTreeMap<Place, Received>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Received {
    pub times: u8,
    /// In seconds since the epoch.
    pub first_at: f64,
}

impl Received {
    pub fn is_due_again(self) -> bool {
        self.times < DELIVERIES
    }
}

/// What one scrape carried.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    pub places: Vec<Place>,
    pub at: f64,
}

impl Progress {
    pub fn starting_at(next: Place) -> Self {
        Self { next, received: BTreeMap::new() }
    }

    /// Takes in that a scrape was read.
    pub fn confirm(&mut self, receipt: &Receipt) {
        let mut before = std::mem::take(&mut self.received);
        for &place in &receipt.places {
            let first_time = (place >= self.next).then_some(Received { times: 0, first_at: receipt.at });
            if let Some(received) = before.remove(&place).or(first_time) {
                self.received.insert(place, Received { times: DELIVERIES.min(received.times + 1), ..received });
            }
        }
        self.received.extend(before.into_iter().filter(|(_, received)| received.is_due_again()));
        self.next = receipt.places.iter().fold(self.next, |next, place| next.max(place + 1));
    }
}
