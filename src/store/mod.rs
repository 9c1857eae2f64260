//! The history of runs, in one SQLite file: each run's figures for good, and its compact log while there is room.

mod exposure;
mod schema;

use std::path::Path;
use std::time::SystemTime;

use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, TransactionBehavior, params};

use crate::model::{Fullness, Summary, seconds, since_epoch};

/// Why the store failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {0}, which needs a newer slotscope; it was left untouched")]
    Newer(u32),
    #[error("it is another program's database; it was left untouched")]
    Foreign,
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("a stored run cannot be read: {0}")]
    Json(#[from] serde_json::Error),
}

impl Error {
    /// Whether the disk took no more data. A quota or a size limit shows as an I/O error.
    pub fn is_out_of_space(&self) -> bool {
        matches!(self, Self::Sqlite(error) if matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure)))
    }
}

/// A run's row. A fuller copy gets a new one, so the number also stands for the content.
pub type RowId = i64;

/// A place in the list of runs, newest first: a finish time and a row.
pub type Cursor = (f64, RowId);

pub struct Store {
    db: Connection,
    log_budget: u64,
}

impl Store {
    /// Opens or creates the store in `folder`; without one it lives in memory.
    pub fn open(folder: Option<&Path>, log_budget: u64) -> Result<Self, Error> {
        Ok(Self { db: schema::open(folder)?, log_budget })
    }

    /// Whether the store has a copy of this run that is at least as full.
    pub fn has(&self, run_id: &str, fullness: Fullness) -> Result<bool, Error> {
        Ok(self
            .db
            .prepare_cached("SELECT 1 FROM runs WHERE run_id = ? AND fullness >= ?")?
            .exists(params![run_id, fullness])?)
    }

    /// Stores a run, in place of a lesser copy, and returns once it is on disk. Returns false if it was known.
    pub fn put(&mut self, summary: &Summary, log: &[u8]) -> Result<bool, Error> {
        let transaction = rusqlite::Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        if self.has(&summary.run_id, summary.fullness)? {
            return Ok(false);
        }
        let mut summary = summary.clone();
        if let Some(lesser) = self.summary(&summary.run_id)? {
            summary.labels = summary.labels.clone().or(&lesser.labels).unwrap_or(summary.labels);
            self.db.execute("DELETE FROM runs WHERE run_id = ?", [&summary.run_id])?;
        }
        let labels = &summary.labels;
        // A runner whose clock is far ahead would otherwise keep its run the newest for good.
        let now = seconds(since_epoch(SystemTime::now()));
        let finished = Some(summary.figures.finished_at).filter(|&finished| finished < now + 86_400.0).unwrap_or(now);
        let row = self
            .db
            .prepare_cached("INSERT INTO runs (run_id, suite, branch, shard, finished, fullness, summary) VALUES (?, ?, ?, ?, ?, ?, ?)")?
            .insert(params![
                summary.run_id,
                labels.suite(),
                labels.get("branch"),
                labels.get("shard"),
                finished,
                summary.fullness,
                serde_json::to_string(&summary)?,
            ])?;
        if let Some(room) = self.log_budget.checked_sub(log.len() as u64) {
            // Dropping first lets the new log reuse the freed pages.
            while self.totals()?.1 > room
                && self.db.execute("DELETE FROM logs WHERE run = (SELECT min(run) FROM logs)", [])? > 0
            {}
            self.db.prepare_cached("INSERT INTO logs (run, log) VALUES (?, ?)")?.execute(params![row, log])?;
        }
        transaction.commit()?;
        Ok(true)
    }

    /// How many runs there are, and how many bytes of logs.
    pub fn totals(&self) -> Result<(u64, u64), Error> {
        let read = |row: &Row| Ok((row.get::<_, i64>(0)? as u64, row.get::<_, i64>(1)? as u64));
        Ok(self.db.prepare_cached("SELECT runs, log_bytes FROM state")?.query_one([], read)?)
    }

    pub fn summary(&self, run_id: &str) -> Result<Option<Summary>, Error> {
        Ok(self.select("WHERE run_id = ?", [run_id])?.pop().map(|(_, summary)| summary))
    }

    pub fn summary_at(&self, row: RowId) -> Result<Option<Summary>, Error> {
        Ok(self.select("WHERE id = ?", [row])?.pop().map(|(_, summary)| summary))
    }

    /// A run's compact log, unless it was dropped to stay within the budget.
    pub fn log(&self, run_id: &str) -> Result<Option<Vec<u8>>, Error> {
        let query = "SELECT log FROM logs JOIN runs ON run = id WHERE run_id = ?";
        Ok(self.db.query_one(query, [run_id], |row| row.get(0)).optional()?)
    }

    /// The newest runs, of one suite or of all, that come after `before` in the list.
    pub fn recent(
        &self,
        suite: Option<&str>,
        before: Option<Cursor>,
        limit: u32,
    ) -> Result<Vec<(Cursor, Summary)>, Error> {
        let (finished, row) = before.unwrap_or((f64::MAX, 0));
        let of_suite = if suite.is_some() { "suite = ?1" } else { "?1 IS NULL" };
        let rest = format!("WHERE {of_suite} AND (finished, id) < (?2, ?3) ORDER BY finished DESC, id DESC LIMIT ?4");
        self.select(&rest, params![suite, finished, row, limit])
    }

    /// Each suite with its newest run, the most recently active first. It steps through the index a suite at a time.
    pub fn suites(&self) -> Result<Vec<(String, RowId)>, Error> {
        let mut query = self.db.prepare_cached(
            "WITH RECURSIVE suites (name) AS (
                 SELECT min(suite) FROM runs
                 UNION ALL SELECT (SELECT min(suite) FROM runs WHERE suite > name) FROM suites WHERE name IS NOT NULL)
             SELECT name, id FROM suites JOIN runs
             ON id = (SELECT id FROM runs WHERE suite = name ORDER BY finished DESC, id DESC LIMIT 1)
             ORDER BY finished DESC",
        )?;
        Ok(query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    fn select(&self, rest: &str, parameters: impl rusqlite::Params) -> Result<Vec<(Cursor, Summary)>, Error> {
        let mut query = self.db.prepare_cached(&format!("SELECT finished, id, summary FROM runs {rest}"))?;
        query
            .query_and_then(parameters, |row| {
                Ok(((row.get(0)?, row.get(1)?), serde_json::from_str(&row.get::<_, String>(2)?)?))
            })?
            .collect()
    }
}

#[cfg(test)]
mod tests;
