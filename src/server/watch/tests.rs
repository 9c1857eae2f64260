//! Each test makes its own polls, at times of its choosing.

use std::fs::{self, File};
use std::io::Write;

use super::*;
use crate::server::Config;
use crate::store::Store;

const MINUTE: Duration = Duration::from_secs(60);
/// Two runs that begin with the same line. The second is the longer.
const FIRST: &[u8] = include_bytes!("../../../tests/fixtures/logs/xdist_load/log.jsonl");
const SECOND: &[u8] = include_bytes!("../../../tests/fixtures/logs/xdist_loadfile/log.jsonl");

struct Bench {
    folder: tempfile::TempDir,
    state: State,
    watcher: Watcher,
    now: SystemTime,
}

impl Bench {
    fn watching(pattern: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = Config {
            paths: vec![folder.path().join(pattern)],
            reader: Default::default(),
            durable: false,
            identity: Default::default(),
            expose_for: MINUTE,
            abandon_after: 30 * MINUTE,
            client_timeout: MINUTE,
            max_upload_bytes: 0,
            token: None,
            tls: None,
        };
        let state = State::new(config, Store::open(None, 1 << 20).unwrap(), true);
        // The time at which the fixtures were recorded.
        Self {
            folder,
            state,
            watcher: Watcher::default(),
            now: SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_892_560),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&mut self, name: &str, append: bool, bytes: &[u8]) -> File {
        let mut file =
            File::options().create(true).write(true).append(append).truncate(!append).open(self.path(name)).unwrap();
        file.write_all(bytes).unwrap();
        self.now += Duration::from_millis(10);
        file.set_modified(self.now).unwrap();
        file
    }

    /// How many attempts each run in progress has finished; and the attempts of each stored run, negative if incomplete.
    fn poll(&mut self) -> (Vec<u32>, Vec<i64>) {
        self.watcher.poll(&self.state, self.now, true, || false);
        let stored = lock(&self.state.store).recent(None, None, 10).unwrap();
        let size = |figures: &crate::model::Figures| {
            i64::from(figures.attempt_count()) * if figures.incomplete.is_some() { -1 } else { 1 }
        };
        let mut stored: Vec<_> = stored.iter().map(|(_, run)| size(&run.figures)).collect();
        stored.sort_unstable();
        (self.state.live().iter().map(|live| live.progress.finished).collect(), stored)
    }
}

#[test]
fn half_written_lines_wait_for_their_ends() {
    let mut bench = Bench::watching("log.jsonl");
    assert_eq!(bench.poll(), (vec![], vec![]));
    for piece in FIRST[..70_000].chunks(333) {
        bench.write("log.jsonl", true, piece);
        let (live, stored) = bench.poll();
        assert_eq!((live.len(), stored.len()), (1, 0));
    }
    bench.write("log.jsonl", true, &FIRST[70_000..]);
    assert_eq!(bench.poll(), (vec![], vec![40]));
    assert_eq!(lock(&bench.state.store).recent(None, None, 1).unwrap()[0].1.figures.repairs, Default::default());
}

#[test]
fn a_finished_log_that_is_rewritten_is_another_run() {
    let mut bench = Bench::watching("log.jsonl");
    for (log, stored) in [(FIRST, vec![40]), (b"", vec![40]), (SECOND, vec![40, 40]), (FIRST, vec![40, 40])] {
        bench.write("log.jsonl", false, log);
        assert_eq!(bench.poll(), (vec![], stored));
    }
    assert_eq!(lock(&bench.state.health).bad_logs, 0);
}

#[test]
fn a_run_that_is_overwritten_between_polls_is_kept_whatever_the_new_size() {
    for length in [10_000, 30_000, 60_000] {
        let mut bench = Bench::watching("log.jsonl");
        bench.write("log.jsonl", false, &FIRST[..30_000]);
        bench.poll();
        bench.write("log.jsonl", false, &SECOND[..length]);
        let (live, stored) = bench.poll();
        assert!(live.len() == 1 && matches!(stored[..], [-20..-14]), "{length}: {stored:?}");
        bench.write("log.jsonl", true, &SECOND[length..]);
        assert_eq!(bench.poll(), (vec![], vec![stored[0], 40]));
    }
}

#[test]
fn a_rotated_or_deleted_file_is_read_to_its_end_first() {
    for is_rotated in [true, false] {
        let mut bench = Bench::watching("log.jsonl");
        bench.write("log.jsonl", false, &FIRST[..30_000]);
        bench.poll();
        bench.write("log.jsonl", true, &FIRST[30_000..]);
        if is_rotated {
            fs::rename(bench.path("log.jsonl"), bench.path("old")).unwrap();
            bench.write("log.jsonl", false, SECOND);
        } else {
            fs::remove_file(bench.path("log.jsonl")).unwrap();
        }
        assert_eq!(bench.poll(), (vec![], if is_rotated { vec![40, 40] } else { vec![40] }));
    }
}

#[test]
fn a_deleted_run_is_kept_as_incomplete() {
    let mut bench = Bench::watching("");
    bench.write("log.jsonl", false, &FIRST[..FIRST.len() - 10]);
    assert_eq!(bench.poll(), (vec![40], vec![]));
    fs::remove_file(bench.path("log.jsonl")).unwrap();
    assert_eq!((bench.poll(), lock(&bench.state.health).watched_files), ((vec![], vec![-40]), 0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_quiet_run_lasts_as_long_as_its_writer() {
    let mut bench = Bench::watching("log.jsonl");
    let writer = bench.write("log.jsonl", false, &FIRST[..FIRST.len() - 10]);
    bench.now += 600 * MINUTE;
    assert_eq!(bench.poll(), (vec![40], vec![]));
    drop(writer);
    assert_eq!(bench.poll(), (vec![], vec![-40]));
}

#[test]
fn with_no_writer_in_sight_a_run_is_given_up_late_and_can_still_be_completed() {
    let mut bench = Bench::watching("log.jsonl");
    bench.write("log.jsonl", false, &FIRST[..FIRST.len() - 10]);
    bench.now += 29 * MINUTE;
    assert_eq!(bench.poll(), (vec![40], vec![]));
    bench.now += 2 * MINUTE;
    assert_eq!(bench.poll(), (vec![], vec![-40]));
    bench.write("log.jsonl", true, &FIRST[FIRST.len() - 10..]);
    assert_eq!(bench.poll(), (vec![], vec![40]));
}

#[test]
fn a_compressed_log_can_be_followed_as_it_grows() {
    let mut bench = Bench::watching("*.gz");
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    for piece in FIRST.chunks(25_000) {
        packed.write_all(piece).and_then(|()| packed.flush()).unwrap();
        bench.write("log.jsonl.gz", true, &std::mem::take(packed.get_mut()));
        let (live, stored) = bench.poll();
        assert!(live.len() == 1 && stored.is_empty() || live.is_empty() && stored == [40] && piece.len() < 25_000);
    }
    assert_eq!(bench.poll(), (vec![], vec![40]));
}

#[test]
fn a_bad_log_is_counted_once_and_harms_no_other() {
    let mut bench = Bench::watching("");
    for (name, content) in [("a.jsonl", &b"<testsuite/>"[..]), ("b.jsonl", FIRST), ("c.jsonl", b"{\"other\": 1}\n")] {
        bench.write(name, false, content);
    }
    bench.poll();
    assert_eq!((bench.poll(), lock(&bench.state.health).bad_logs), ((vec![], vec![40]), 2));
}

#[test]
fn a_run_with_nothing_unique_in_it_is_stored_once_however_its_file_grows() {
    let frozen = include_bytes!("../../../tests/fixtures/logs/clock_frozen_in_conftest/log.jsonl");
    let mut bench = Bench::watching("log.jsonl");
    for piece in frozen.chunks(2000) {
        bench.write("log.jsonl", true, piece);
        bench.now += 60 * MINUTE;
        assert_eq!(bench.poll().1.len(), 1);
    }
    bench.write("log.jsonl", true, FIRST);
    assert_eq!(bench.poll(), (vec![], vec![5, 40]));
    for stored in [vec![5, 5, 40], vec![5, 5, 5, 40]] {
        bench.write("log.jsonl", false, frozen);
        assert_eq!(bench.poll(), (vec![], stored));
    }
}
