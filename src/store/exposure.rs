//! Which runs a scrape carries.

use rusqlite::params;

use super::{Error, RowId, Store};

/// The most runs in one scrape, besides each suite's newest.
const MAX_RUNS: u32 = 2000;
/// With one series per branch and shard, those quiet for this long are dropped, in seconds.
const QUIET: f64 = 7.0 * 24.0 * 3600.0;

/// The runs of one scrape.
#[derive(Debug, Default, PartialEq)]
pub struct Exposure {
    /// In order of arrival.
    pub rows: Vec<RowId>,
    /// Those among them that no scrape has carried before.
    pub fresh: Vec<RowId>,
    /// How many more runs are waiting for room.
    pub backlog: u64,
}

impl Store {
    fn rows(&self, query: &str, parameters: impl rusqlite::Params) -> Result<Vec<RowId>, Error> {
        Ok(self.db.prepare_cached(query)?.query_map(parameters, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    fn with_newest(&self, mut rows: Vec<RowId>) -> Result<Vec<RowId>, Error> {
        rows.extend(self.suites()?.into_iter().map(|(_, newest)| newest));
        rows.sort_unstable();
        rows.dedup();
        Ok(rows)
    }

    /// Runs first scraped after `since`, as many waiting runs as fit, and the newest run of each suite.
    pub fn exposure(&self, since: f64) -> Result<Exposure, Error> {
        let mut rows = self.rows("SELECT id FROM runs WHERE first_scraped > ?", [since])?;
        let room = MAX_RUNS.saturating_sub(rows.len() as u32);
        let fresh = self.rows("SELECT id FROM runs WHERE first_scraped IS NULL ORDER BY id LIMIT ?", [room])?;
        let waiting = self.rows("SELECT count(*) FROM runs WHERE first_scraped IS NULL", [])?[0];
        rows.extend(&fresh);
        Ok(Exposure {
            rows: self.with_newest(rows)?,
            backlog: (waiting as u64).saturating_sub(fresh.len() as u64),
            fresh,
        })
    }

    /// The newest run of each suite, and of each branch and shard that is still active.
    pub fn latest(&self) -> Result<Exposure, Error> {
        let query = "SELECT id, max(finished) FROM runs INDEXED BY runs_by_series WHERE finished > (SELECT max(finished) FROM runs) - ?
                     GROUP BY suite, branch, shard ORDER BY 2 DESC LIMIT ?";
        Ok(Exposure { rows: self.with_newest(self.rows(query, params![QUIET, MAX_RUNS])?)?, ..Exposure::default() })
    }

    /// Starts the clock of the runs that a scrape carried. Once a real scraper has been seen, no one else does.
    pub fn scraped(&mut self, exposure: &Exposure, now: f64, by_scraper: bool) -> Result<(), Error> {
        let scraper_seen = self.rows("SELECT scraper_seen FROM state", [])?[0] != 0;
        if scraper_seen && !by_scraper || exposure.fresh.is_empty() && scraper_seen == by_scraper {
            return Ok(());
        }
        let transaction = self.db.transaction()?;
        transaction.execute("UPDATE state SET scraper_seen = ?", [by_scraper])?;
        let rows = serde_json::to_string(&exposure.fresh)?;
        transaction.execute(
            "UPDATE runs SET first_scraped = ? WHERE id IN (SELECT value FROM json_each(?))",
            params![now, rows],
        )?;
        Ok(transaction.commit()?)
    }
}
