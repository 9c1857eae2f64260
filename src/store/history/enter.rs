//! Enters a run's tests in the history, takes them out again, and lets what is old go.

use rusqlite::{OptionalExtension, Row, params};

use super::{DAY_OF_RUN, DAYS_OF_RUNS, DAYS_OF_SUMS, unpacked};
use crate::format::Stored;
use crate::format::history::{ByTest, Cost, Ending, Failure, Sums, TestNumber, block_of, pack};
use crate::model::{self, Run, RunId, TestIndex};
use crate::store::{Edit, Error, RowId, View};

/// A run's tests, made ready while others can still write.
#[derive(Default)]
pub struct RunTests<'a> {
    tests: Vec<Test<'a>>,
    failures: Vec<model::Failure<&'a str>>,
}

struct Test<'a> {
    id: &'a str,
    ending: Ending,
    cost: Cost,
}

impl<'a> RunTests<'a> {
    pub fn new(run: &'a Run, failures: &[model::Failure<TestIndex>]) -> Self {
        let test = |result: model::TestResult| {
            let (id, ending) = (run.tests.id(result.test()), Ending::from_model(&result.ending()?));
            Some(Test { id, ending, cost: Cost::of(result.pass_cost()) })
        };
        Self {
            tests: run.results().iter().filter_map(test).collect(),
            failures: failures.iter().map(|failure| failure.of(run.tests.id(failure.test))).collect(),
        }
    }
}

impl View<'_> {
    /// The oldest run that was stored before there was a history, and whose log is still there.
    pub fn next_run_to_enter(&self) -> Result<Option<RowId>, Error> {
        Ok(self.numbers("SELECT id FROM runs WHERE has_log AND NOT is_summed ORDER BY finished LIMIT 1", [])?.pop())
    }
}

impl Edit<'_> {
    /// Enters the tests of the run in a row, unless they are in the sums already.
    pub fn enter_tests(&self, row: RowId, run: &RunTests) -> Result<(), Error> {
        let mark = format!("UPDATE runs SET is_summed = TRUE WHERE id = ? AND NOT is_summed RETURNING {DAY_OF_RUN}");
        let Some(day) = self.numbers(&mark, [row])?.pop() else { return Ok(()) };
        self.expire(day)?;
        let mut tests =
            Vec::from_iter(self.number_tests(run.tests.iter().map(|test| test.id), day)?.into_iter().zip(&run.tests));
        tests.sort_unstable_by_key(|&(number, _)| number);
        let failed = self.number_tests(run.failures.iter().map(|failure| failure.test), day)?;
        let failures =
            run.failures.iter().zip(failed).map(|(failure, number)| Failure::from_model(&failure.of(number)));
        let endings = ByTest::new(tests.iter().map(|(number, test)| (*number, test.ending)));
        let costs = Vec::from_iter(tests.iter().map(|(_, test)| test.cost));
        self.execute(
            "INSERT INTO run_tests (run, day, failures, endings, costs) VALUES (?, ?, ?, ?, ?)",
            params![row, day, pack(&Vec::from_iter(failures))?, pack(&endings)?, pack(&costs)?],
        )?;
        self.add_to_sums(row, 1).map(drop)
    }

    /// Takes a run out of its day's sums. Returns whether it stays in them, because it is too old for that.
    pub(in crate::store) fn withdraw_tests(&self, run_id: RunId) -> Result<bool, Error> {
        let summed = self.numbers("SELECT id FROM runs WHERE run_id = ? AND is_summed", [run_id.to_string()])?.pop();
        summed.map_or(Ok(false), |row| Ok(!self.add_to_sums(row, -1)?))
    }

    /// Adds a run to the sums of the pipeline that it has now, or with a `sign` of -1 takes it out. Returns whether it could.
    pub(in crate::store) fn add_to_sums(&self, row: RowId, sign: i32) -> Result<bool, Error> {
        let read = |row: &Row| Ok(unpacked::<ByTest<Ending>>(row, 0).zip(unpacked::<Vec<Cost>>(row, 1)));
        let mut query = self.db.prepare_cached("SELECT endings, costs FROM run_tests WHERE run = ?")?;
        let Some((endings, costs)) = query.query_one([row], read).optional()?.flatten() else { return Ok(false) };
        let results = endings.into_entries().zip(costs).map(|((test, ending), cost)| Entry { test, ending, cost });

        let key = format!("suite, repo, variant, {DAY_OF_RUN}, ?1");
        let mut get = self.db.prepare_cached(&format!(
            "SELECT sums FROM test_days WHERE (suite, repo, variant, day, block) = (SELECT {key} FROM runs WHERE id = ?2)"
        ))?;
        let put = format!(
            "INSERT INTO test_days SELECT {key}, ?3 FROM runs WHERE id = ?2 ON CONFLICT DO UPDATE SET sums = excluded.sums"
        );
        for entries in Vec::from_iter(results).chunk_by(|one, other| block_of(one.test) == block_of(other.test)) {
            let block = block_of(entries[0].test);
            let known = get.query_one([block, row], |row| Ok(unpacked(row, 0))).optional()?.flatten();
            self.execute(&put, params![block, row, pack(&merged(known, entries, sign))?])?;
        }
        Ok(true)
    }

    /// Each run that arrives removes some of what is too old, so that none of them has to wait for it all.
    fn expire(&self, today: i64) -> Result<(), Error> {
        let (of_runs, of_sums) = (today - i64::from(DAYS_OF_RUNS), today - i64::from(DAYS_OF_SUMS));
        self.execute(
            "DELETE FROM run_tests WHERE run IN (SELECT run FROM run_tests WHERE day < ? LIMIT 20)",
            [of_runs],
        )?;
        self.execute("DELETE FROM test_days WHERE day < ?", [of_sums])?;
        // A name may go only once no run that failed in it is left.
        let names = "DELETE FROM test_names WHERE number IN (SELECT number FROM test_names
                     WHERE last_day < min(?1, coalesce((SELECT min(day) FROM run_tests), ?1)) LIMIT 50000)";
        self.execute(names, [of_sums]).map(drop)
    }
}

/// What a test did in one run.
#[derive(Clone, Copy)]
struct Entry {
    test: TestNumber,
    ending: Ending,
    cost: Cost,
}

fn merged(known: Option<ByTest<Sums>>, entries: &[Entry], sign: i32) -> ByTest<Sums> {
    let mut known = known.into_iter().flat_map(ByTest::into_entries).peekable();
    let mut all: Vec<(TestNumber, Sums)> = Vec::new();
    for &Entry { test, ending, cost } in entries {
        all.extend(std::iter::from_fn(|| known.next_if(|&(other, _)| other < test)));
        let mut sums = known.next_if(|&(other, _)| other == test).map(|(_, sums)| sums).unwrap_or_default();
        sums.add(ending, cost, sign);
        all.push((test, sums));
    }
    ByTest::new(all.into_iter().chain(known).filter(|(_, sums)| !sums.is_empty()))
}
