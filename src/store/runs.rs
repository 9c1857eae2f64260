//! Each run's summary.

use rusqlite::{OptionalExtension, Row, params};

use super::{Edit, Error, RowId, View};
use crate::format::{Stored, store};
use crate::model::{DAY, RunId, Summary, now, seconds};
use crate::sync::lock;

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
    /// How many runs have been found unreadable, and are still there.
    pub damaged_runs: u64,
}

impl View<'_> {
    pub fn totals(&self) -> Result<Totals, Error> {
        let count = |row: &Row, column| row.get::<_, i64>(column).map(i64::unsigned_abs);
        let query = "SELECT runs, log_bytes, (SELECT count(*) FROM runs WHERE id IN (SELECT value FROM json_each(?))) FROM state";
        let damaged = serde_json::to_string(&*lock(&self.store.damaged))?;
        Ok(self.db.prepare_cached(query)?.query_one([damaged], |row| {
            Ok(Totals { runs: count(row, 0)?, log_bytes: count(row, 1)?, damaged_runs: count(row, 2)? })
        })?)
    }

    /// A run's summary. One that is damaged counts as absent, here and in every list, so that it harms no other.
    pub fn summary_at(&self, row: RowId) -> Result<Option<Summary>, Error> {
        let read = || {
            let mut query = self.db.prepare_cached("SELECT summary FROM runs WHERE id = ?")?;
            let json: Option<String> = query.query_one([row], |row| row.get(0)).optional()?;
            Ok::<_, Error>(json.map(|json| serde_json::from_str::<store::Summary>(&json)).transpose()?.into_model())
        };
        read().or_else(|error| {
            if !error.is_damage() {
                return Err(error);
            }
            self.note_damage_at(row);
            Ok(None)
        })
    }

    pub fn summary(&self, run_id: RunId) -> Result<Option<Summary>, Error> {
        self.row_of(run_id)?.map_or(Ok(None), |row| self.summary_at(row))
    }

    /// Counts a run as damaged until it is stored again.
    pub fn note_damage(&self, run_id: RunId) -> Result<(), Error> {
        self.row_of(run_id).map(|row| row.into_iter().for_each(|row| self.note_damage_at(row)))
    }

    pub fn is_known_to_be_damaged(&self, run_id: RunId) -> Result<bool, Error> {
        Ok(self.row_of(run_id)?.is_some_and(|row| lock(&self.store.damaged).contains(&row)))
    }

    fn note_damage_at(&self, row: RowId) {
        if lock(&self.store.damaged).insert(row) {
            let id = self.db.query_one("SELECT run_id FROM runs WHERE id = ?", [row], |row| row.get(0));
            let id: String = id.unwrap_or_else(|_| format!("in row {row}"));
            tracing::error!("run {id:?} is damaged in the store; push it again, or delete it");
        }
    }

    pub(super) fn row_of(&self, run_id: RunId) -> Result<Option<RowId>, Error> {
        Ok(self.numbers("SELECT id FROM runs WHERE run_id = ?", [run_id.to_string()])?.pop())
    }

    /// The newest runs, of one suite or of all, that come after `before` in the list.
    pub fn recent(&self, suite: Option<&str>, before: Option<Cursor>, limit: u32) -> Result<Page, Error> {
        let Cursor { finished, row } = before.unwrap_or(Cursor { finished: f64::MAX, row: 0 });
        let of_suite = if suite.is_some() { "suite = ?1" } else { "?1 IS NULL" };
        let mut query = self.db.prepare_cached(&format!(
            "SELECT finished, id FROM runs WHERE {of_suite} AND (finished, id) < (?2, ?3)
             ORDER BY finished DESC, id DESC LIMIT ?4"
        ))?;
        let cursor = |row: &Row| Ok(Cursor { finished: row.get(0)?, row: row.get(1)? });
        // One more than is wanted shows whether there is a next page.
        let mut found: Vec<Cursor> =
            query.query_map(params![suite, finished, row, limit + 1], cursor)?.collect::<Result<_, _>>()?;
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
}

fn as_json(summary: &Summary) -> Result<String, Error> {
    Ok(serde_json::to_string(&store::Summary::from_model(summary))?)
}

impl Edit<'_> {
    /// Stores a run, in place of any other copy, and publishes it.
    pub fn put(&self, summary: &Summary, log: &[u8]) -> Result<(), Error> {
        let Summary { run_id, labels, figures, .. } = summary;
        // A runner whose clock is far ahead would otherwise keep its run the newest for good.
        let finished = Some(figures.finished_at).filter(|&at| at < now() + seconds(DAY)).unwrap_or_else(now);
        self.delete_run(*run_id)?;
        let insert = "INSERT INTO runs (run_id, suite, series, finished, summary) VALUES (?, ?, ?, ?, ?)";
        self.execute(
            insert,
            params![run_id.to_string(), labels.suite(), labels.series_key(), finished, as_json(summary)?],
        )?;
        let row = self.db.last_insert_rowid();
        self.put_log(row, finished, log)?;
        self.publish("id = ?2", params![now(), row]).map(drop)
    }

    /// Gives a stored run the labels of `summary`, and publishes it again.
    pub fn relabel(&self, summary: &Summary) -> Result<(), Error> {
        let (run_id, labels) = (summary.run_id.to_string(), &summary.labels);
        let update = "UPDATE runs SET suite = ?, series = ?, summary = ? WHERE run_id = ?";
        self.execute(update, params![labels.suite(), labels.series_key(), as_json(summary)?, run_id])?;
        self.publish("run_id = ?2", params![now(), run_id]).map(drop)
    }

    /// Returns whether there was such a run.
    pub fn delete_run(&self, run_id: RunId) -> Result<bool, Error> {
        Ok(self.execute("DELETE FROM runs WHERE run_id = ?", [run_id.to_string()])? > 0)
    }

    /// Deletes some of a suite's runs, so that uploads can be stored between two calls. Returns how many.
    pub fn delete_some_of_suite(&self, suite: &str) -> Result<usize, Error> {
        self.execute("DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE suite = ? LIMIT 100)", [suite])
    }
}
