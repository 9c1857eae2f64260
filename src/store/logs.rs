//! The runs' compact logs, within their budget.

use rusqlite::{OptionalExtension, params};

use super::{Error, RowId, Store};

impl Store {
    /// A run's compact log, unless it was dropped to stay within the budget.
    pub fn log(&self, run_id: &str) -> Result<Option<Vec<u8>>, Error> {
        let query = "SELECT log FROM logs JOIN runs ON run = id WHERE run_id = ?";
        Ok(self.db.query_one(query, [run_id], |row| row.get(0)).optional()?)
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
