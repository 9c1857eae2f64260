//! Each run's summary.

use rusqlite::types::Value;
use rusqlite::{OptionalExtension, Row, params, params_from_iter};

use super::{Edit, Error, Filter, RowId, RunTests, View};
use crate::format::{Stored, store};
use crate::model::{DAY, LabelName, Labels, RunId, Summary, now, seconds};
use crate::sync::lock;

/// A place in the list of runs, newest first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    finished: f64,
    row: RowId,
}

impl Cursor {
    pub fn parse(text: &str) -> Option<Self> {
        let (finished, row) = text.split_once('_')?;
        Some(Self { finished: finished.parse().ok()?, row: row.parse().ok()? })
    }
}

impl std::fmt::Display for Cursor {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}_{}", self.finished, self.row)
    }
}

/// Part of a list of runs, or of builds.
pub struct Page<T> {
    pub items: Vec<T>,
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

    pub fn row_of(&self, run_id: RunId) -> Result<Option<RowId>, Error> {
        Ok(self.numbers("SELECT id FROM runs WHERE run_id = ?", [run_id.to_string()])?.pop())
    }

    /// The newest runs that pass a filter, and come after `before` in the list.
    pub fn recent(&self, filter: &Filter, before: Option<Cursor>, limit: u32) -> Result<Page<Summary>, Error> {
        self.page(filter, "TRUE", before, limit, |row| self.summary_at(row))
    }

    /// When the newest run that passes a filter finished.
    pub fn newest_finish(&self, filter: &Filter) -> Result<Option<f64>, Error> {
        let (condition, values) = filter.as_sql();
        let query = format!("SELECT max(finished) FROM {} WHERE {condition}", filter.runs());
        Ok(self.db.prepare_cached(&query)?.query_one(params_from_iter(values), |row| row.get(0))?)
    }

    /// What `read` makes of the newest rows that pass both the filter and a further condition.
    pub(super) fn page<T>(
        &self,
        filter: &Filter,
        further: &str,
        before: Option<Cursor>,
        limit: u32,
        read: impl Fn(RowId) -> Result<Option<T>, Error>,
    ) -> Result<Page<T>, Error> {
        let Cursor { finished, row } = before.unwrap_or(Cursor { finished: f64::MAX, row: 0 });
        // SQLite seeks by one upper bound only, so that has to be the lower of the two.
        let up_to_the_cursor = filter.finished.start..filter.finished.end.min(finished.next_up());
        let (condition, mut values) = Filter { finished: up_to_the_cursor, ..filter.clone() }.as_sql();
        let mut query = self.db.prepare_cached(&format!(
            "SELECT finished, id FROM {} WHERE (+finished, +id) < (?, ?) AND {condition} AND {further}
             ORDER BY finished DESC, id DESC LIMIT ?",
            filter.runs()
        ))?;
        values.splice(..0, [finished.into(), row.into()]);
        // One more than is wanted shows whether there is a next page.
        values.push((limit + 1).into());
        let cursor = |row: &Row| Ok(Cursor { finished: row.get(0)?, row: row.get(1)? });
        let mut found: Vec<Cursor> = query.query_map(params_from_iter(values), cursor)?.collect::<Result<_, _>>()?;
        let has_more = found.len() > limit as usize;
        found.truncate(limit as usize);
        let items = found.iter().filter_map(|cursor| read(cursor.row).transpose()).collect::<Result<_, _>>()?;
        Ok(Page { items, next: found.pop().filter(|_| has_more) })
    }
}

/// A run's values for the columns `suite, series, repo, variant, branch, build, "commit"`.
fn label_columns(labels: &Labels) -> impl Iterator<Item = Value> {
    let others = [LabelName::Repo, LabelName::Variant, LabelName::Branch, LabelName::Build, LabelName::Commit];
    let others = others.map(|name| labels.standard(name).unwrap_or_default().to_owned());
    [labels.suite().into(), labels.series_key()].into_iter().chain(others).map(Value::Text)
}

fn as_json(summary: &Summary) -> Result<String, Error> {
    Ok(serde_json::to_string(&store::Summary::from_model(summary))?)
}

impl Edit<'_> {
    /// Stores a run, in place of any other copy, and publishes it.
    pub fn put(&self, summary: &Summary, log: &[u8], tests: &RunTests) -> Result<(), Error> {
        let Summary { run_id, labels, figures, .. } = summary;
        // A runner whose clock is far ahead would otherwise keep its run the newest for good.
        let finished = Some(figures.finished_at).filter(|&at| at < now() + seconds(DAY)).unwrap_or_else(now);
        let stays_summed = self.withdraw_tests(*run_id)?;
        self.execute("DELETE FROM runs WHERE run_id = ?", [run_id.to_string()])?;
        let insert = r#"INSERT INTO runs (suite, series, repo, variant, branch, build, "commit", run_id, finished, summary, is_summed)
                        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"#;
        let others = [run_id.to_string().into(), finished.into(), as_json(summary)?.into(), stays_summed.into()];
        self.execute(insert, params_from_iter(label_columns(labels).chain(others)))?;
        let row = self.db.last_insert_rowid();
        self.put_log(row, finished, log)?;
        self.enter_tests(row, tests)?;
        self.publish("id = ?2", params![now(), row]).map(drop)
    }

    /// Gives a stored run the labels of `summary`, and publishes it again.
    pub fn relabel(&self, summary: &Summary) -> Result<(), Error> {
        let (run_id, labels) = (summary.run_id.to_string(), &summary.labels);
        let update = r#"UPDATE runs SET (suite, series, repo, variant, branch, build, "commit", summary)
                        = (?, ?, ?, ?, ?, ?, ?, ?) WHERE run_id = ?"#;
        let others = [as_json(summary)?.into(), run_id.clone().into()];
        self.withdraw_tests(summary.run_id)?;
        self.execute(update, params_from_iter(label_columns(labels).chain(others)))?;
        self.row_of(summary.run_id)?.map(|row| self.add_to_sums(row, 1)).transpose()?;
        self.publish("run_id = ?2", params![now(), run_id]).map(drop)
    }

    /// Returns whether there was such a run.
    pub fn delete_run(&self, run_id: RunId) -> Result<bool, Error> {
        self.withdraw_tests(run_id)?;
        Ok(self.execute("DELETE FROM runs WHERE run_id = ?", [run_id.to_string()])? > 0)
    }

    /// Deletes some of the runs that pass a filter, so that uploads can be stored between two calls. Returns how many.
    pub fn delete_some(&self, filter: &Filter) -> Result<usize, Error> {
        let (condition, values) = filter.as_sql();
        let rows =
            self.numbers(&format!("SELECT id FROM runs WHERE {condition} LIMIT 50"), params_from_iter(values))?;
        for &row in &rows {
            self.add_to_sums(row, -1)?;
            self.execute("DELETE FROM runs WHERE id = ?", [row])?;
        }
        // Runs that were too old to be taken out of the sums go with the last run of their pipeline.
        let orphans = "DELETE FROM test_days WHERE NOT EXISTS (SELECT 1 FROM runs
                       WHERE (runs.suite, runs.repo, runs.variant) = (test_days.suite, test_days.repo, test_days.variant))";
        self.execute(orphans, []).map(|_| rows.len())
    }
}
