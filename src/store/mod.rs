//! The history of runs, in one SQLite file: each run's figures for good, and its compact log while there is room.

mod logs;
mod published;
mod schema;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use file_id::{FileId, get_file_id};
pub use published::{Grouping, Place};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, Transaction, TransactionBehavior, params};

use crate::model::{DAY, Summary, seconds, since_epoch};

/// Why the store failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {0}, which needs a newer slotscope; it was left untouched")]
    Newer(u32),
    #[error("it is another program's database; it was left untouched")]
    Foreign,
    #[error(
        "{0} has been deleted or moved, so nothing more can be kept; move it back, or restart the server to begin anew"
    )]
    Gone(PathBuf),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Error {
    /// Whether the disk took no more data. A quota or a size limit shows as an I/O error.
    pub fn is_out_of_space(&self) -> bool {
        matches!(self, Self::Sqlite(error) if matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure)))
    }

    /// Whether what was read is at fault, so that reading it again would not help.
    fn is_damage(&self) -> bool {
        match self {
            Self::Sqlite(error) => matches!(error.sqlite_error_code(), None | Some(ErrorCode::DatabaseCorrupt)),
            other => matches!(other, Self::Json(_)),
        }
    }
}

/// A run's row.
pub type RowId = i64;

/// A place in the list of runs, newest first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    pub finished: f64,
    pub row: RowId,
}

/// Part of the list of runs.
pub struct Page {
    pub runs: Vec<Summary>,
    /// Where the next page begins, if there is one.
    pub next: Option<Cursor>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Totals {
    pub runs: u64,
    pub log_bytes: u64,
    /// How many runs have been found unreadable since the store was opened, and are still there.
    pub damaged_runs: u64,
}

pub struct Store {
    db: Connection,
    log_budget: u64,
    /// The database and its write-ahead log. SQLite goes on writing to them, without complaint, once they are deleted.
    files: Vec<(PathBuf, FileId)>,
    damaged: BTreeSet<RowId>,
}

fn now() -> f64 {
    seconds(since_epoch(SystemTime::now()))
}

impl Store {
    /// Opens or creates the store in `folder`; without one it lives in memory.
    pub fn open(folder: Option<&Path>, log_budget: u64) -> Result<Self, Error> {
        let db = schema::open(folder)?;
        let paths = db.path().into_iter().flat_map(|path| [path.into(), format!("{path}-wal").into()]);
        let files = paths
            .filter(|_| folder.is_some())
            .filter_map(|path: PathBuf| Some((path.clone(), get_file_id(path).ok()?)));
        Ok(Self { files: files.collect(), db, log_budget, damaged: BTreeSet::new() })
    }

    /// Fails if what is written would not be found after a restart.
    pub fn check_in_place(&self) -> Result<(), Error> {
        let is_in_place = |(path, id): &(PathBuf, FileId)| get_file_id(path).is_ok_and(|found| found == *id);
        self.files.iter().find(|file| !is_in_place(file)).map_or(Ok(()), |(path, _)| Err(Error::Gone(path.clone())))
    }

    /// Makes a change, all or nothing, and returns once it is on disk.
    fn change<T>(&self, action: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let result = action()?;
        self.check_in_place()?;
        transaction.commit()?;
        self.check_in_place().map(|()| result)
    }

    /// Stores a run, in place of any other copy, and publishes it.
    pub fn put(&mut self, summary: &Summary, log: &[u8]) -> Result<(), Error> {
        let labels = &summary.labels;
        // A runner whose clock is far ahead would otherwise keep its run the newest for good.
        let finished = Some(summary.figures.finished_at).filter(|&at| at < now() + seconds(DAY)).unwrap_or_else(now);
        self.change(|| {
            self.db.prepare_cached("DELETE FROM runs WHERE run_id = ?")?.execute([&summary.run_id])?;
            let insert = "INSERT INTO runs (run_id, suite, series, finished, summary) VALUES (?, ?, ?, ?, ?)";
            let json = serde_json::to_string(summary)?;
            let values = params![summary.run_id, labels.suite(), labels.series_key(), finished, json];
            let row = self.db.prepare_cached(insert)?.insert(values)?;
            self.put_log(row, finished, log)?;
            self.publish("id = ?2", params![now(), row]).map(drop)
        })
    }

    /// Gives a stored run the labels of `summary`, and publishes it again.
    pub fn relabel(&mut self, summary: &Summary) -> Result<(), Error> {
        let Summary { run_id, labels, .. } = summary;
        self.change(|| {
            let values = params![labels.suite(), labels.series_key(), serde_json::to_string(summary)?, run_id];
            self.db.execute("UPDATE runs SET suite = ?, series = ?, summary = ? WHERE run_id = ?", values)?;
            self.publish("run_id = ?2", params![now(), run_id]).map(drop)
        })
    }

    /// Returns whether there was such a run.
    pub fn delete_run(&mut self, run_id: &str) -> Result<bool, Error> {
        self.change(|| Ok(self.db.execute("DELETE FROM runs WHERE run_id = ?", [run_id])? > 0))
    }

    /// Deletes some of a suite's runs, so that others can use the store between two calls. Returns how many.
    pub fn delete_some_of_suite(&mut self, suite: &str) -> Result<usize, Error> {
        let delete = "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE suite = ? LIMIT 100)";
        self.change(|| Ok(self.db.execute(delete, [suite])?))
    }

    pub fn totals(&self) -> Result<Totals, Error> {
        let count = |row: &Row, column| row.get::<_, i64>(column).map(i64::unsigned_abs);
        let query = "SELECT runs, log_bytes, (SELECT count(*) FROM runs WHERE id IN (SELECT value FROM json_each(?))) FROM state";
        Ok(self.db.prepare_cached(query)?.query_one([serde_json::to_string(&self.damaged)?], |row| {
            Ok(Totals { runs: count(row, 0)?, log_bytes: count(row, 1)?, damaged_runs: count(row, 2)? })
        })?)
    }

    /// A run's summary. One that is damaged counts as absent, here and in every list, so that it harms no other.
    pub fn summary_at(&mut self, row: RowId) -> Result<Option<Summary>, Error> {
        let read = || {
            let mut query = self.db.prepare_cached("SELECT summary FROM runs WHERE id = ?")?;
            let json: Option<String> = query.query_one([row], |row| row.get(0)).optional()?;
            Ok::<_, Error>(json.map(|json| serde_json::from_str(&json)).transpose()?)
        };
        match read() {
            Err(error) if error.is_damage() => {
                if self.damaged.insert(row) {
                    let id = self.db.query_one("SELECT run_id FROM runs WHERE id = ?", [row], |row| row.get(0));
                    let id: String = id.unwrap_or_else(|_| format!("in row {row}"));
                    tracing::error!("run {id:?} is damaged in the store; push it again, or delete it");
                }
                Ok(None)
            }
            result => result,
        }
    }

    pub fn summary(&mut self, run_id: &str) -> Result<Option<Summary>, Error> {
        let row = self.rows("SELECT id FROM runs WHERE run_id = ?", [run_id])?.pop();
        row.map_or(Ok(None), |row| self.summary_at(row))
    }

    /// The newest runs, of one suite or of all, that come after `before` in the list.
    pub fn recent(&mut self, suite: Option<&str>, before: Option<Cursor>, limit: u32) -> Result<Page, Error> {
        let Cursor { finished, row } = before.unwrap_or(Cursor { finished: f64::MAX, row: 0 });
        let of_suite = if suite.is_some() { "suite = ?1" } else { "?1 IS NULL" };
        let query = format!(
            "SELECT finished, id FROM runs WHERE {of_suite} AND (finished, id) < (?2, ?3)
             ORDER BY finished DESC, id DESC LIMIT ?4"
        );
        let cursor = |row: &Row| Ok(Cursor { finished: row.get(0)?, row: row.get(1)? });
        let mut found: Vec<Cursor> = self
            .db
            .prepare_cached(&query)?
            .query_map(params![suite, finished, row, limit + 1], cursor)?
            .collect::<Result<_, _>>()?;
        let has_more = found.len() > limit as usize;
        found.truncate(limit as usize);
        let runs =
            found.iter().filter_map(|cursor| self.summary_at(cursor.row).transpose()).collect::<Result<_, _>>()?;
        Ok(Page { runs, next: found.pop().filter(|_| has_more) })
    }

    /// Every suite, the most recently active first. It steps through the index a suite at a time.
    pub fn suites(&self) -> Result<Vec<String>, Error> {
        let mut query = self.db.prepare_cached(
            "WITH RECURSIVE suites (name) AS (
                 SELECT min(suite) FROM runs
                 UNION ALL SELECT (SELECT min(suite) FROM runs WHERE suite > name) FROM suites WHERE name IS NOT NULL)
             SELECT name FROM suites WHERE name IS NOT NULL
             ORDER BY (SELECT max(finished) FROM runs WHERE suite = name) DESC",
        )?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    fn rows(&self, query: &str, parameters: impl rusqlite::Params) -> Result<Vec<RowId>, Error> {
        Ok(self.db.prepare_cached(query)?.query_map(parameters, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

#[cfg(test)]
mod tests;
