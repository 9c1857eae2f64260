use std::fs;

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

fn store_of(runs: u32) -> Store {
    let mut store = Store::open(None, 25).unwrap();
    (1..=runs).for_each(|number| assert!(store.put(&summary("a", number), &[0; 10]).unwrap()));
    store
}

fn scrape(store: &mut Store, now: f64, by_scraper: bool) -> Vec<RowId> {
    let exposure = store.exposure(now - 900.0).unwrap();
    store.scraped(&exposure, now, by_scraper).unwrap();
    exposure.rows
}

#[test]
fn a_run_counts_once_and_a_fuller_copy_is_exposed_again() {
    let mut store = store_of(2);
    scrape(&mut store, 0.0, true);
    assert!(!store.put(&summary("a", 1), b"").unwrap());
    assert_eq!(scrape(&mut store, 1000.0, true), [2]);
    assert!(store.put(&Summary { fullness: 1, ..summary("", 1) }, b"more").unwrap());
    assert_eq!((scrape(&mut store, 1000.0, true), store.totals().unwrap()), (vec![2, 3], (2, 14)));
    assert_eq!(store.summary("1").unwrap().unwrap().labels.suite(), "a");
}

#[test]
fn the_oldest_logs_go_first_and_figures_stay() {
    let store = store_of(4);
    assert_eq!(["1", "2", "3", "4"].map(|id| store.log(id).unwrap().is_some()), [false, false, true, true]);
    assert_eq!((store.totals().unwrap(), store.summary("1").unwrap()), ((4, 20), Some(summary("a", 1))));
}

#[test]
fn only_a_scraper_starts_the_clock_once_one_has_been_seen() {
    let mut store = store_of(2);
    assert_eq!([0.0, 899.0, 901.0].map(|now| scrape(&mut store, now, false).len()), [2, 2, 1]);
    scrape(&mut store, 902.0, true);
    for (suite, number) in [("a", 3), ("a", 4), ("b", 0)] {
        store.put(&summary(suite, number), b"").unwrap();
    }
    for (now, by_scraper) in [(1000.0, false), (9000.0, false), (9001.0, true), (9900.0, true)] {
        assert_eq!(scrape(&mut store, now, by_scraper), [3, 4, 5]);
    }
    assert_eq!(scrape(&mut store, 9902.0, true), [4, 5]);
}

#[test]
fn a_backlog_drains_in_bounded_scrapes() {
    let mut store = store_of(2500);
    assert_eq!(store.exposure(0.0).unwrap().backlog, 500);
    assert_eq!([1.0, 2.0, 902.0, 1803.0].map(|now| scrape(&mut store, now, true).len()), [2001, 2001, 500, 1]);
    assert_eq!(store.latest().unwrap().rows, [2500]);
}

#[test]
fn a_newer_or_foreign_database_is_left_untouched() {
    for (setup, reason) in [("PRAGMA user_version = 2", "newer slotscope"), ("CREATE TABLE t (x)", "another program's")]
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
fn a_store_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(format!("{FIXTURES}/store-format-1.db"), folder.path().join("slotscope.db")).unwrap();
    let store = Store::open(Some(folder.path()), 1 << 20).unwrap();
    let runs = store.recent(None, None, 100).unwrap();
    assert_eq!(runs.len(), 7);
    for (_, stored) in runs {
        let run = Reader::default()
            .read(&store.log(&stored.run_id).unwrap().unwrap()[..], std::time::UNIX_EPOCH)
            .unwrap()
            .remove(0);
        assert_eq!(analyze(&run).summary, stored);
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
    let (mut store, now) = (store_of(0), seconds(since_epoch(SystemTime::now())) as u32);
    store.put(&summary("a", now + 99_000_000), b"").unwrap();
    store.put(&summary("a", now + 60), b"").unwrap();
    assert_eq!(store.suites().unwrap(), [("a".into(), 2)]);
}
