//! Builds. A build is its runs, so one that is corrected or deleted leaves nothing stale.
//!
//! The one thing that summaries cannot tell is how a build's tests fit together. That is kept in `test_counts`, from which
//! triggers take it whenever one of the build's runs changes.

use rusqlite::{OptionalExtension, params};

use super::runs::{Cursor, Page};
use super::{Edit, Error, Filter, RowId, View};
use crate::model::{Build, Pipeline, RunId, TestCounts};

/// Joins `runs` with the runs of the same build, as `other`.
const SAME_BUILD: &str = "other.build = runs.build AND other.build != ''
    AND other.suite = runs.suite AND other.repo = runs.repo AND other.variant = runs.variant";

impl View<'_> {
    /// The newest builds whose last run passes the filter. A run without a `build` label is a build of its own.
    pub fn recent_builds(&self, filter: &Filter, before: Option<Cursor>, limit: u32) -> Result<Page<Build>, Error> {
        let is_last_of_its_build = format!(
            "NOT EXISTS (SELECT 1 FROM runs other INDEXED BY runs_by_build
                         WHERE {SAME_BUILD} AND (other.finished, other.id) > (runs.finished, runs.id))"
        );
        self.page(filter, &is_last_of_its_build, before, limit, |row| self.build_of(&self.rows_of_build(row)?))
    }

    /// The rows of all the runs in a run's build.
    pub fn rows_of_build_with(&self, run_id: RunId) -> Result<Vec<RowId>, Error> {
        self.row_of(run_id)?.map_or(Ok(Vec::new()), |row| self.rows_of_build(row))
    }

    /// The same, for the run in a row.
    pub fn rows_of_build(&self, row: RowId) -> Result<Vec<RowId>, Error> {
        let query = format!(
            "SELECT other.id FROM runs JOIN runs other INDEXED BY runs_by_build ON {SAME_BUILD} WHERE runs.id = ?1
             UNION SELECT id FROM runs WHERE id = ?1"
        );
        self.numbers(&query, [row])
    }

    /// The build that the runs in these rows make up, unless all are damaged.
    pub fn build_of(&self, rows: &[RowId]) -> Result<Option<Build>, Error> {
        let runs: Vec<_> = rows.iter().filter_map(|&row| self.summary_at(row).transpose()).collect::<Result<_, _>>()?;
        let Some(build) = Build::group(runs).pop() else { return Ok(None) };
        let mut query = self.db.prepare_cached(
            "SELECT tests, duplicated FROM runs JOIN test_counts USING (build, suite, repo, variant) WHERE runs.id = ?",
        )?;
        let counts = |row: &rusqlite::Row| Ok(TestCounts { distinct: row.get(0)?, duplicated: row.get(1)? });
        Ok(Some(Build { tests: query.query_one([rows[0]], counts).optional()?, ..build }))
    }

    /// The build that a run is in.
    pub fn build_with(&self, run_id: RunId) -> Result<Option<Build>, Error> {
        self.build_of(&self.rows_of_build_with(run_id)?)
    }

    /// The pipelines of the runs that pass a filter, the most recently active first.
    pub fn pipelines(&self, filter: &Filter) -> Result<Vec<Pipeline>, Error> {
        let mut active = Vec::new();
        for pipeline in self.all_pipelines()?.into_iter().filter(|pipeline| filter.admits(pipeline)) {
            active.extend(self.newest_finish(&filter.clone().within(pipeline.clone()))?.map(|at| (at, pipeline)));
        }
        active.sort_by(|(one, _), (other, _)| other.total_cmp(one));
        Ok(active.into_iter().map(|(_, pipeline)| pipeline).collect())
    }

    /// It leaps through an index from each pipeline to the next, where `DISTINCT` would read every run.
    fn all_pipelines(&self) -> Result<Vec<Pipeline>, Error> {
        let mut next = self.db.prepare_cached(
            "SELECT nullif(repo, ''), suite, nullif(variant, '') FROM runs INDEXED BY runs_by_pipeline
             WHERE (suite, repo, variant) >= (?, coalesce(?, ''), ?) ORDER BY suite, runs.repo, runs.variant LIMIT 1",
        )?;
        let read = |row: &rusqlite::Row| Ok(Pipeline { repo: row.get(0)?, suite: row.get(1)?, variant: row.get(2)? });
        let mut all = Vec::from_iter(next.query_one(["", "", ""], read).optional()?);
        while let Some(Pipeline { repo, suite, variant }) = all.last() {
            let just_after = format!("{}\0", variant.as_deref().unwrap_or_default());
            let Some(found) = next.query_one(params![suite, repo, just_after], read).optional()? else { break };
            all.push(found);
        }
        Ok(all)
    }
}

impl Edit<'_> {
    /// Keeps the counts of the build that the run in a row is in.
    pub fn put_test_counts(&self, row: RowId, counts: TestCounts) -> Result<(), Error> {
        let insert =
            "INSERT OR REPLACE INTO test_counts SELECT build, suite, repo, variant, ?, ? FROM runs WHERE id = ?";
        self.execute(insert, params![counts.distinct, counts.duplicated, row])?;
        self.execute("INSERT OR IGNORE INTO stale_points VALUES (?)", [row]).map(drop)
    }
}
