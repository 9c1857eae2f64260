//! Reads the history of tests.

use jiff::ToSpan;
use jiff::civil::date;
use rusqlite::{OptionalExtension, Row, params, params_from_iter};

use super::unpacked;
use crate::format::Stored;
use crate::format::history::{self, ByTest, Cost, Ending, Sums, TestNumber, block_of};
use crate::model::{DAY, Failures, Pipeline, RunId, TestDay, TestRun, seconds};
use crate::store::{Error, Filter, View};

/// A condition on the first three parameters.
const OF_PIPELINE: &str = "suite = ?1 AND repo = coalesce(?2, '') AND variant = coalesce(?3, '')";
/// How far back a test's latest runs are looked for.
const RUNS_LOOKED_AT: u32 = 1000;

#[derive(Clone, Copy)]
pub enum Side {
    Before,
    After,
}

impl View<'_> {
    /// The runs that pass a filter, within some days of the newest that does, each with the tests that failed in it.
    pub fn failures(&self, filter: &Filter, days: u32) -> Result<Vec<Failures>, Error> {
        let Some(newest) = self.newest_finish(filter)? else { return Ok(Vec::new()) };
        let start = filter.finished.start.max(newest - f64::from(days) * seconds(DAY));
        let (condition, values) = Filter { finished: start..filter.finished.end, ..filter.clone() }.as_sql();
        let query =
            format!("SELECT id, failures FROM {} CROSS JOIN run_tests ON run = id WHERE {condition}", filter.runs());
        let (mut query, mut runs) = (self.db.prepare_cached(&query)?, Vec::new());
        let read = |row: &Row| Ok((row.get(0)?, unpacked::<Vec<history::Failure>>(row, 1).into_model()));
        for found in query.query_map(params_from_iter(values), read)? {
            let (row, failures) = found?;
            runs.extend(self.summary_at(row)?.zip(failures).map(|(summary, tests)| Failures { summary, tests }));
        }
        Ok(runs)
    }

    /// The tests that passed in a run, at once or when run again.
    pub fn passes(&self, run_id: RunId) -> Result<Vec<TestNumber>, Error> {
        let mut query = self.db.prepare_cached("SELECT endings FROM run_tests WHERE run = ?")?;
        let endings =
            query.query_one([self.row_of(run_id)?], |row| Ok(unpacked::<ByTest<Ending>>(row, 0))).optional()?;
        let Some(endings) = endings.flatten() else { return Ok(Vec::new()) };
        let passes = endings.into_entries().filter(|(_, ending)| matches!(ending, Ending::Passed | Ending::Flaky));
        Ok(passes.map(|(test, _)| test).collect())
    }

    /// A test on each day that it ran, of so many days up to the pipeline's newest. The oldest comes first.
    pub fn test_days(&self, pipeline: &Pipeline, id: &str, days: u32) -> Result<Vec<TestDay>, Error> {
        let Some(test) = self.test_number(id)? else { return Ok(Vec::new()) };
        let mut query = self.db.prepare_cached(&format!(
            "SELECT day, sums FROM test_days INDEXED BY test_days_by_block
             WHERE {OF_PIPELINE} AND block = ?4 AND day > (SELECT max(day) FROM test_days WHERE {OF_PIPELINE}) - ?5 ORDER BY day"
        ))?;
        let read = |row: &Row| Ok(sums_in(row)?.find(|&(number, _)| number == test).map(|(_, day)| day));
        let rows =
            query.query_map(params![pipeline.suite, pipeline.repo, pipeline.variant, block_of(test), days], read)?;
        Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    /// Every test on the nearest day before or after that of an instant, or if there is none, on that day itself.
    pub fn tests_on_the_day(
        &self,
        side: Side,
        at: f64,
        pipeline: &Pipeline,
    ) -> Result<Vec<(TestNumber, TestDay)>, Error> {
        let (nearest, beyond) = if matches!(side, Side::Before) { ("max", "<") } else { ("min", ">") };
        let mut query = self.db.prepare_cached(&format!(
            "SELECT day, sums FROM test_days WHERE {OF_PIPELINE}
             AND day = coalesce((SELECT {nearest}(day) FROM test_days WHERE {OF_PIPELINE} AND day {beyond} ?4), ?4)"
        ))?;
        let day = (at / seconds(DAY)) as i64;
        let blocks = query.query_map(params![pipeline.suite, pipeline.repo, pipeline.variant, day], sums_in)?;
        Ok(blocks.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    /// What a test did in a pipeline's newest runs, the newest first. Most runs are of other shards, and do not have it.
    pub fn test_runs(&self, pipeline: &Pipeline, id: &str, most: usize) -> Result<Vec<TestRun>, Error> {
        let Some(test) = self.test_number(id)? else { return Ok(Vec::new()) };
        let mut query = self.db.prepare_cached(&format!(
            "SELECT run, endings, costs FROM (SELECT id, finished FROM runs WHERE {OF_PIPELINE} ORDER BY finished DESC LIMIT ?4)
             CROSS JOIN run_tests ON run = id ORDER BY finished DESC"
        ))?;
        let read = |row: &Row| {
            let mut endings = unpacked::<ByTest<Ending>>(row, 1).into_iter().flat_map(ByTest::into_entries).enumerate();
            let Some((place, (_, ending))) = endings.find(|&(_, (number, _))| number == test) else { return Ok(None) };
            let cost = unpacked::<Vec<Cost>>(row, 2).and_then(|costs| costs.get(place)?.into_pass_cost());
            let run = self.summary_at(row.get(0)?)?;
            Ok::<_, Error>(run.map(|run| TestRun { run, ending: ending.into_model(), cost }))
        };
        let runs =
            query.query_and_then(params![pipeline.suite, pipeline.repo, pipeline.variant, RUNS_LOOKED_AT], read)?;
        runs.filter_map(Result::transpose).take(most).collect()
    }
}

/// The tests in a row of `day, sums`.
fn sums_in(row: &Row) -> rusqlite::Result<impl Iterator<Item = (TestNumber, TestDay)> + use<>> {
    let date = date(1970, 1, 1).saturating_add(row.get::<_, i64>(0)?.days());
    let sums = unpacked::<ByTest<Sums>>(row, 1).into_iter().flat_map(ByTest::into_entries);
    Ok(sums.map(move |(test, sums)| (test, sums.on(date))))
}
