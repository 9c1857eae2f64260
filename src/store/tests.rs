use std::fs;

use super::published::Published;
use super::*;
use crate::engine::analyze;
use crate::ingest::{Reader, compact};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// A run whose id, and finish time, is `number`.
fn summary(suite: &str, number: u32) -> Summary {
    let mut summary = analyze(&crate::model::Run::default()).summary;
    summary.labels.set("suite", suite).unwrap();
    (summary.run_id, summary.figures.finished_at) = (number.to_string(), number.into());
    summary
}

fn store_of(numbers: &[u32]) -> Store {
    let mut store = Store::open(None, 25).unwrap();
    numbers.iter().for_each(|&number| store.put(&summary("a", number), &[0; 10]).unwrap());
    store
}

/// The ids of the runs in line from a place on.
fn line(store: &mut Store, mut from: Place) -> Vec<String> {
    let mut ids = Vec::new();
    while let Some(Published { place, row }) = store.published_from(from).unwrap() {
        ids.push(store.summary_at(row).unwrap().unwrap().run_id);
        from = place + 1;
    }
    ids
}

#[test]
fn a_run_goes_to_the_end_of_the_line_when_it_is_replaced_relabelled_or_published_again() {
    let mut store = store_of(&[1, 2, 3, 4]);
    store.put(&summary("a", 1), b"more").unwrap();
    store.relabel(&summary("b", 2)).unwrap();
    assert_eq!(store.republish(2.0..4.0, Some("a")).unwrap(), 1);
    assert_eq!(line(&mut store, 0), ["4", "1", "2", "3"]);
    assert_eq!(store.suites().unwrap(), ["a", "b"]);
}

#[test]
fn the_logs_of_the_oldest_runs_go_first_whenever_they_arrive_and_figures_stay() {
    let mut store = store_of(&[4, 2, 3, 1]);
    assert_eq!(["1", "2", "3", "4"].map(|id| store.log(id).unwrap().is_some()), [false, false, true, true]);
    assert_eq!(store.totals().unwrap(), Totals { runs: 4, log_bytes: 20, damaged_runs: 0 });
    assert_eq!(store.summary("1").unwrap(), Some(summary("a", 1)));
}

#[test]
fn a_damaged_row_is_counted_and_left_out_until_it_is_stored_again() {
    let mut store = store_of(&[1, 2, 3]);
    store.db.execute("UPDATE runs SET summary = '{' WHERE run_id = '2'", []).unwrap();
    let page = store.recent(None, None, 2).unwrap();
    assert_eq!((page.runs, store.totals().unwrap().damaged_runs), (vec![summary("a", 3)], 1));
    assert_eq!(store.recent(None, page.next, 2).unwrap().runs, [summary("a", 1)]);
    store.put(&summary("a", 2), b"").unwrap();
    assert_eq!(store.totals().unwrap().damaged_runs, 0);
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
    let mut store = Store::open(Some(folder.path()), 1 << 20).unwrap();
    assert_eq!((before.len(), line(&mut store, 0).len()), (7, 7));
    for (run_id, row) in before {
        let run =
            Reader::default().read(&store.log(&run_id).unwrap().unwrap()[..], std::time::UNIX_EPOCH).unwrap().remove(0);
        let stored = store.summary(&run_id).unwrap().unwrap();
        // A run keeps the figures that it was stored with, although more logs count as incomplete now.
        let mut measured = Summary { fingerprint: None, ..analyze(&run).summary };
        measured.figures.incomplete.take_if(|why| *why == crate::model::Incomplete::StopsAtFailure);
        assert_eq!(measured, stored);
        let newest = store.newest_like(row, Grouping::Series).unwrap();
        assert_eq!(store.summary_at(newest).unwrap().unwrap().labels.series_key(), stored.labels.series_key());
        let first = store.first_place_for_new_scraper(100.0).unwrap();
        assert_eq!(line(&mut store, first).contains(&run_id), row == 3);
    }
}

#[test]
fn every_compact_log_reads_back_as_the_same_run() {
    let logs =
        crate::ingest::logs_in(FIXTURES.as_ref()).filter_map(|path| Reader::default().read_file(path.unwrap()).ok());
    let runs: Vec<_> = logs.flatten().collect();
    assert!(runs.len() > 85);
    for run in runs {
        assert_eq!(Reader::default().read(&compact(&run).unwrap()[..], std::time::UNIX_EPOCH).unwrap(), [run]);
    }
}

#[test]
fn a_run_from_a_clock_far_ahead_counts_from_its_arrival() {
    let (mut store, now) = (store_of(&[]), now() as u32);
    store.put(&summary("a", now + 99_000_000), b"").unwrap();
    store.put(&summary("a", now + 60), b"").unwrap();
    assert_eq!(store.newest_like(1, Grouping::Suite).unwrap(), 2);
}
