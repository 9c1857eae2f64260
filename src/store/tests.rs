use std::fs;
use std::time::UNIX_EPOCH;

use super::published::Published;
use super::runs::Totals;
use super::*;
use crate::engine::analyze;
use crate::format::history::{ByTest, Cost, Ending, Sums, pack};
use crate::ingest::{Reader, compact};
use crate::model::{Incomplete, Outcome, Pipeline, Run, RunId, Summary, now};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// A run whose id, and finish time, is `number`.
fn summary(suite: &str, number: u32) -> Summary {
    let mut summary = analyze(&Run::default()).summary;
    summary.labels.set("suite", suite).unwrap();
    (summary.run_id, summary.figures.finished_at) = (RunId(number.into()), number.into());
    summary
}

/// Runs `test` on a store that has room for two logs, and has been given these runs.
fn with_runs(numbers: &[u32], test: impl FnOnce(&Edit) -> Result<(), Error>) {
    let fill = |edit: &Edit| {
        numbers.iter().try_for_each(|&number| edit.put(&summary("a", number), &[0; 10], &Default::default()))
    };
    Store::open(None, 25).unwrap().write(|edit| fill(edit).and_then(|()| test(edit))).unwrap();
}

fn suites(view: &View) -> Vec<String> {
    view.pipelines(&Filter::default()).unwrap().into_iter().map(|pipeline| pipeline.suite).collect()
}

/// The ids of the runs in line from a place on.
fn line(view: &View, mut from: Place) -> Vec<u64> {
    let mut ids = Vec::new();
    while let Some(Published { place, row }) = view.published_from(from).unwrap() {
        ids.push(view.summary_at(row).unwrap().unwrap().run_id.0);
        from = place + 1;
    }
    ids
}

#[test]
fn a_run_goes_to_the_end_of_the_line_when_it_is_replaced_relabelled_or_published_again() {
    with_runs(&[1, 2, 3, 4], |edit| {
        edit.put(&summary("a", 1), b"more", &Default::default())?;
        edit.relabel(&summary("b", 2))?;
        assert_eq!(edit.republish(&Filter { labels: vec![(Column::Suite, "a".into())], finished: 2.0..4.0 })?, 1);
        assert_eq!((line(edit, 0), suites(edit)), (vec![4, 1, 2, 3], vec!["a".into(), "b".into()]));
        Ok(())
    });
}

#[test]
fn the_logs_of_the_oldest_runs_go_first_whenever_they_arrive_and_figures_stay() {
    with_runs(&[4, 2, 3, 1], |edit| {
        assert_eq!([1, 2, 3, 4].map(|id| edit.log(RunId(id)).unwrap().is_some()), [false, false, true, true]);
        assert_eq!(edit.totals()?, Totals { runs: 4, log_bytes: 20, damaged_runs: 0 });
        assert_eq!(edit.summary(RunId(1))?, Some(summary("a", 1)));
        Ok(())
    });
}

#[test]
fn a_damaged_row_is_counted_and_left_out_until_it_is_stored_again() {
    with_runs(&[1, 2, 3], |edit| {
        edit.execute("UPDATE runs SET summary = '{' WHERE id = 2", [])?;
        let page = edit.recent(&Filter::default(), None, 2)?;
        assert_eq!((page.items, edit.totals()?.damaged_runs), (vec![summary("a", 3)], 1));
        assert_eq!(edit.recent(&Filter::default(), page.next, 2)?.items, [summary("a", 1)]);
        edit.put(&summary("a", 2), b"", &Default::default())?;
        assert_eq!(edit.totals()?.damaged_runs, 0);
        Ok(())
    });
}

#[test]
fn a_stored_label_whose_name_has_since_been_reserved_is_kept_under_another() {
    with_runs(&[1], |edit| {
        edit.execute("UPDATE runs SET summary = json_set(summary, '$.labels.phase', 'nightly')", [])?;
        assert_eq!(edit.summary(RunId(1))?.unwrap().labels.get("exported_phase"), Some("nightly"));
        Ok(())
    });
}

#[test]
fn a_reader_does_not_wait_for_the_writer_and_sees_only_what_is_committed() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(Some(folder.path()), 25).unwrap();
    let runs = || store.read(|view| view.totals()).unwrap().runs;
    // A reader that queued behind this very write would never return.
    assert_eq!(store.write(|edit| edit.put(&summary("a", 1), b"", &Default::default()).map(|()| runs())).unwrap(), 0);
    assert_eq!(runs(), 1);
}

#[test]
fn a_newer_or_foreign_database_is_left_untouched() {
    for (setup, reason) in
        [("PRAGMA user_version = 99", "newer slotscope"), ("CREATE TABLE t (x)", "another program's")]
    {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("slotscope.db");
        Connection::open(&path).unwrap().execute_batch(setup).unwrap();
        let before = fs::read(&path).unwrap();
        assert!(Store::open(Some(folder.path()), 0).err().unwrap().to_string().contains(reason));
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}

#[test]
fn a_store_of_format_1_opens_whole_and_keeps_its_waiting_runs_waiting() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slotscope.db");
    fs::copy(format!("{FIXTURES}/store-format-1.db"), &path).unwrap();
    let scraped = "UPDATE runs SET first_scraped = iif(id = 3, NULL, 1) RETURNING run_id, id";
    let before: Vec<(String, RowId)> = {
        let db = Connection::open(&path).unwrap();
        db.prepare(scraped).unwrap().query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
    };
    let check = |view: &View| {
        assert_eq!(line(view, 0).len(), before.len());
        let waiting = line(view, view.first_place_for_new_scraper(100.0)?);
        for (run_id, row) in &before {
            let run_id = run_id.parse().unwrap();
            let (stored, log) = (view.summary(run_id)?.unwrap(), view.log(run_id)?.unwrap());
            // A run keeps the figures that it was stored with, although more logs count as incomplete now.
            let run = Reader::default().read(&log[..], UNIX_EPOCH).unwrap().remove(0);
            let mut measured = Summary { fingerprint: None, ..analyze(&run).summary };
            measured.figures.incomplete.take_if(|why| *why == Incomplete::StopsAtFailure);
            measured.figures.flaky = None;
            assert_eq!(measured, stored);
            let newest = view.summary_at(view.newest_like(*row, Grouping::Series)?)?.unwrap();
            assert_eq!(newest.labels.series_key(), stored.labels.series_key());
            assert_eq!(waiting == [run_id.0], *row == 3);
        }
        Ok(())
    };
    Store::open(Some(folder.path()), 1 << 20).unwrap().read(check).unwrap();
}

#[test]
fn a_store_of_format_2_opens_whole_and_keeps_its_scraper_s_place() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(format!("{FIXTURES}/store-format-2.db"), folder.path().join("slotscope.db")).unwrap();
    let check = |view: &View| {
        let ids = line(view, 0);
        assert_eq!(
            (ids.len() as u64, suites(view)),
            (view.totals()?.runs, ["shop", "old", "app"].map(String::from).into())
        );
        for id in ids.into_iter().map(RunId) {
            let run = Reader::default().read(&view.log(id)?.unwrap()[..], UNIX_EPOCH).unwrap().remove(0);
            let mut measured = analyze(&run).summary;
            measured.figures.flaky = None;
            assert_eq!(view.summary(id)?, Some(measured));
        }
        let [(_, scraper)] = &view.scrapers()?[..] else { panic!("the store had one scraper") };
        assert_eq!(line(view, scraper.next), [0xc35c_087c_8604_8537]);
        Ok(())
    };
    Store::open(Some(folder.path()), 1 << 20).unwrap().read(check).unwrap();
}

#[test]
fn stores_of_formats_3_and_4_open_whole() {
    let check = |view: &View| {
        assert_eq!((line(view, 0).len(), view.next_run_to_enter()?), (3, None));
        for id in line(view, 0).into_iter().map(RunId) {
            let run = Reader::default().read(&view.log(id)?.unwrap()[..], UNIX_EPOCH).unwrap().remove(0);
            assert_eq!(view.summary(id)?, Some(analyze(&run).summary));
        }
        Ok(())
    };
    for format in 3..=4 {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(format!("{FIXTURES}/store-format-{format}.db"), folder.path().join("slotscope.db")).unwrap();
        Store::open(Some(folder.path()), 1 << 20).unwrap().read(check).unwrap();
    }
}

#[test]
fn a_day_of_many_tests_in_a_store_of_format_3_keeps_each_test_s_sums() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slotscope.db");
    fs::copy(format!("{FIXTURES}/store-format-3.db"), &path).unwrap();
    let sums = |test: u32| {
        let mut sums = Sums::default();
        sums.add(Ending::Passed, Cost::Work(10_000 * test), 1);
        (test.into(), sums)
    };
    let day = pack(&ByTest::new((0..2000).step_by(3).map(sums))).unwrap();
    let insert = "INSERT INTO test_days (suite, repo, variant, day, sums) VALUES ('many', '', '', 0, ?)";
    Connection::open(&path).unwrap().execute(insert, [day]).unwrap();

    let pipeline = Pipeline { repo: None, suite: "many".into(), variant: None };
    let store = Store::open(Some(folder.path()), 1 << 20).unwrap();
    let tests = store.read(|view| view.tests_on_the_day(Side::After, 0.0, &pipeline)).unwrap();
    let costs = Vec::from_iter(tests.iter().map(|(test, day)| (*test, day.work_seconds.unwrap().round() as u64)));
    assert_eq!(costs, Vec::from_iter((0..2000).step_by(3).map(|test| (test, test))));
}

#[test]
fn a_damaged_row_of_the_history_holds_up_no_upload_and_no_deletion() {
    with_runs(&[1, 2], |edit| {
        edit.execute("UPDATE test_days SET sums = x'00'", [])?;
        edit.execute("UPDATE run_tests SET failures = x'00', endings = x'00' WHERE run = 1", [])?;
        edit.put(&summary("a", 3), b"", &Default::default())?;
        assert_eq!((edit.failures(&Filter::default(), 7)?.len(), edit.delete_run(RunId(1))?), (2, true));
        Ok(())
    });
}

#[test]
fn every_run_and_its_summary_read_back_as_they_were_stored() {
    let logs =
        crate::ingest::logs_in(FIXTURES.as_ref()).filter_map(|path| Reader::default().read_file(path.unwrap()).ok());
    let store = Store::open(None, 1 << 20).unwrap();
    for mut run in logs.flatten() {
        run.attempts.iter_mut().for_each(|attempt| attempt.rescheduled = attempt.outcome == Outcome::Crashed);
        let summary = analyze(&run).summary;
        store.write(|edit| edit.put(&summary, &compact(&run)?, &Default::default())).unwrap();
        let (stored, log) = store.read(|view| Ok((view.summary(run.id)?, view.log(run.id)?.unwrap()))).unwrap();
        assert_eq!((stored, Reader::default().read(&log[..], UNIX_EPOCH).unwrap()), (Some(summary), vec![run]));
    }
    assert_ne!(store.read(|view| view.totals()).unwrap().runs, 0);
}

#[test]
fn a_run_from_a_clock_far_ahead_counts_from_its_arrival() {
    let now = now() as u32;
    with_runs(&[now + 99_000_000, now + 60], |edit| {
        edit.newest_like(1, Grouping::Pipeline).map(|row| assert_eq!(row, 2))
    });
}
