//! The runs' compact logs, within their budget.

use rusqlite::{OptionalExtension, params};

use super::{Error, RowId, Store};

impl Store {
    /// A run's compact log, unless it was dropped to stay within the budget.
    pub fn log(&self, run_id: &str) -> Result<Option<Vec<u8>>, Error> {
        let query = "SELECT log FROM logs JOIN runs ON run = id WHERE run_id = ?";
        Ok(self.db.query_one(query, [run_id], |row| row.get(0)).optional()?)
    }

    /// Counts a run as damaged until it is stored again.
    pub fn note_damaged_log(&mut self, run_id: &str) -> Result<(), Error> {
        if self
            .rows("SELECT id FROM runs WHERE run_id = ?", [run_id])?
            .pop()
            .is_some_and(|row| self.damaged.insert(row))
        {
            tracing::error!("the log of run {run_id} is damaged in the store; push the run again, or delete it");
        }
        Ok(())
    }

    pub fn is_known_to_be_damaged(&self, run_id: &str) -> Result<bool, Error> {
        Ok(self.rows("SELECT id FROM runs WHERE run_id = ?", [run_id])?.iter().any(|row| self.damaged.contains(row)))
    }

    /// Makes room by dropping the logs of older runs, the oldest first. If that is not enough, this log is not kept.
    pub(super) fn put_log(&self, row: RowId, finished: f64, log: &[u8]) -> Result<(), Error> {
        let Some(room) = self.log_budget.checked_sub(log.len() as u64) else { return Ok(()) };
        // Dropping first lets the new log reuse the freed pages.
        while self.totals()?.log_bytes > room {
            let query = "SELECT id FROM runs WHERE has_log AND finished <= ? ORDER BY finished, id LIMIT 1";
            let Some(oldest) = self.rows(query, [finished])?.pop() else { return Ok(()) };
            self.db.prepare_cached("DELETE FROM logs WHERE run = ?")?.execute([oldest])?;
            self.db.prepare_cached("UPDATE runs SET has_log = FALSE WHERE id = ?")?.execute([oldest])?;
        }
        self.db.prepare_cached("INSERT INTO logs (run, log) VALUES (?, ?)")?.execute(params![row, log])?;
        self.db.prepare_cached("UPDATE runs SET has_log = TRUE WHERE id = ?")?.execute([row])?;
        Ok(())
    }
}
