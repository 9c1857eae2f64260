//! Each build's point, so that a year's trend is read without a year's summaries.
//!
//! A point is only ever derived. Triggers note which builds have changed, and every write ends by working those out again.

use rusqlite::{Row, params, params_from_iter};

use super::{Column, Edit, Error, Filter, View};
use crate::model::{BuildPoint, BuildSums, RunId};

/// Every upload to a build has all its runs read again, so a label that never changes must not count as one.
const MAX_RUNS: usize = 1000;

impl View<'_> {
    /// The newest builds of one pipeline that pass a filter, the oldest first.
    pub fn points(&self, filter: &Filter, most: u32) -> Result<Vec<BuildPoint>, Error> {
        let mut points = self.points_in_order("DESC", filter, most)?;
        points.reverse();
        Ok(points)
    }

    /// The same for the oldest.
    pub fn first_points(&self, filter: &Filter, most: u32) -> Result<Vec<BuildPoint>, Error> {
        self.points_in_order("ASC", filter, most)
    }

    fn points_in_order(&self, order: &str, filter: &Filter, most: u32) -> Result<Vec<BuildPoint>, Error> {
        let (condition, mut values) = filter.as_sql();
        values.push(most.into());
        let mut query = self.db.prepare_cached(&format!(
            r#"SELECT run_id, build, "commit", finished, wall, unqueued_wall, machine_time, utilization,
                      is_complete, has_failed, is_flaky
               FROM points WHERE {condition} ORDER BY finished {order} LIMIT ?"#
        ))?;
        let point = |row: &Row| {
            Ok(BuildPoint {
                run_id: RunId(row.get::<_, i64>(0)?.cast_unsigned()),
                name: row.get(1)?,
                commit: row.get(2)?,
                finished_at: row.get(3)?,
                wall: row.get(4)?,
                unqueued_wall: row.get(5)?,
                machine_time: row.get(6)?,
                utilization: row.get(7)?,
                is_complete: row.get(8)?,
                has_failed: row.get(9)?,
                is_flaky: row.get(10)?,
            })
        };
        Ok(query.query_map(params_from_iter(values), point)?.collect::<Result<_, _>>()?)
    }

    pub fn point_sums(&self, filter: &Filter) -> Result<BuildSums, Error> {
        let (condition, values) = filter.as_sql();
        let query = format!("SELECT count(*), sum(machine_time), avg(is_flaky) FROM points WHERE {condition}");
        let sums =
            |row: &Row| Ok(BuildSums { builds: row.get(0)?, machine_time: row.get(1)?, flaky_share: row.get(2)? });
        Ok(self.db.prepare_cached(&query)?.query_one(params_from_iter(values), sums)?)
    }

    /// Of `main` and `master`, the one that was built last. Without either, the branch with most of the newest builds.
    pub fn main_branch(&self, pipeline: &Filter) -> Result<String, Error> {
        let mut last_built = Vec::new();
        for name in ["main", "master"] {
            last_built.extend(self.newest_finish(&pipeline.clone().with(Column::Branch, name))?.map(|at| (at, name)));
        }
        match last_built.into_iter().max_by(|(one, _), (other, _)| one.total_cmp(other)) {
            Some((_, name)) => Ok(name.into()),
            None => Ok(self.recent_branches(pipeline)?.into_iter().next().unwrap_or_default()),
        }
    }

    /// Some of the newest runs' branches that hold a text, in any case of its ASCII letters. The latest to run comes first.
    pub fn branches_with(&self, text: &str, most: u32) -> Result<Vec<String>, Error> {
        let mut query = self.db.prepare_cached(
            "SELECT branch FROM (SELECT branch, finished FROM runs ORDER BY finished DESC LIMIT 8000)
             WHERE instr(lower(branch), lower(?)) GROUP BY branch ORDER BY max(finished) DESC LIMIT ?",
        )?;
        Ok(query.query_map(params![text, most], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// The branches of a pipeline's newest builds, the one with the most first. Builds without a branch have an empty one.
    pub fn recent_branches(&self, filter: &Filter) -> Result<Vec<String>, Error> {
        let (condition, values) = filter.as_sql();
        let mut query = self.db.prepare_cached(&format!(
            "SELECT branch FROM (SELECT branch FROM points WHERE {condition} ORDER BY finished DESC LIMIT 200)
             GROUP BY branch ORDER BY count(*) DESC, branch"
        ))?;
        Ok(query.query_map(params_from_iter(values), |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

impl Edit<'_> {
    pub(super) fn refresh_points(&self) -> Result<(), Error> {
        while let Some(stale) = self
            .numbers("DELETE FROM stale_points WHERE run = (SELECT min(run) FROM stale_points) RETURNING run", [])?
            .pop()
        {
            let rows = self.rows_of_build(stale)?;
            let listed = serde_json::to_string(&rows)?;
            self.execute("DELETE FROM stale_points WHERE run IN (SELECT value FROM json_each(?))", [&listed])?;
            self.execute("DELETE FROM points WHERE run IN (SELECT value FROM json_each(?))", [&listed])?;
            if rows.len() <= MAX_RUNS
                && let Some(build) = self.build_of(&rows)?
            {
                self.put_point(&BuildPoint::of(&build), &listed)?;
            }
        }
        Ok(())
    }

    /// As in the list of builds, it has the branch and the time of the last of its `rows`.
    fn put_point(&self, point: &BuildPoint, rows: &str) -> Result<(), Error> {
        let insert =
            "INSERT INTO points SELECT suite, repo, variant, branch, finished, id, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?
                      FROM runs WHERE id IN (SELECT value FROM json_each(?)) ORDER BY finished DESC, id DESC LIMIT 1";
        let values = params![
            point.run_id.0.cast_signed(),
            point.name,
            point.commit,
            point.wall,
            point.unqueued_wall,
            point.machine_time,
            point.utilization,
            point.is_complete,
            point.has_failed,
            point.is_flaky,
            rows,
        ];
        self.execute(insert, values).map(drop)
    }
}
