//! Follows the files, folders and globs that `serve` was given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::state::{State, lock};
use super::writers::Writer;
use crate::export::text::printable;
use crate::ingest::{Follower, logs_in};
use crate::model::{Run, nanos, since_epoch};

/// Busy files are polled this often: in a loop of runs, a finished log lasts only until the next pytest has started.
const POLL: Duration = Duration::from_millis(50);
/// Every so many polls, new files are looked for and the quiet ones checked.
const POLLS_PER_SWEEP: u32 = 10;
/// A file counts as busy for this long after it changed.
const BUSY: Duration = Duration::from_secs(300);
/// A log that was copied in, long after its run, gets this long to finish arriving.
const SETTLE: Duration = Duration::from_secs(5);

pub fn keep_watching(state: &State, should_stop: impl Fn() -> bool) {
    let mut watcher = Watcher::default();
    for count in (0..POLLS_PER_SWEEP).cycle().take_while(|_| !state.config.paths.is_empty() && !should_stop()) {
        watcher.poll(state, SystemTime::now(), count == 0, &should_stop);
        state.ready.send_replace(true);
        std::thread::sleep(POLL);
    }
}

struct Watched {
    follower: Follower,
    /// The process that was seen to write the run in progress.
    writer: Option<Writer>,
    /// The file's time when its writer was last looked for.
    searched: Option<SystemTime>,
    /// Its last read failed, so it is left to the sweeps.
    is_bad: bool,
}

#[derive(Default)]
struct Watcher {
    files: BTreeMap<PathBuf, Watched>,
    /// Runs that the store could not take yet. Their files may be gone by the time it can.
    unsaved: Vec<Run>,
}

impl Watcher {
    fn poll(&mut self, state: &State, now: SystemTime, sweep: bool, should_stop: impl Fn() -> bool) {
        if sweep {
            for path in state.config.paths.iter().flat_map(|path| matches(path)) {
                self.files.entry(path).or_insert_with_key(|path| Watched {
                    follower: Follower::new(path.clone(), state.config.reader.clone()),
                    writer: None,
                    searched: None,
                    is_bad: false,
                });
            }
            self.unsaved.retain(|run| !save(state, run));
        }
        for file in self.files.values_mut().take_while(|_| !should_stop()) {
            let quiet =
                file.follower.written().and_then(|written| now.duration_since(written).ok()).unwrap_or_default();
            if sweep || quiet < BUSY && !file.is_bad {
                self.unsaved.extend(file.poll(state, now, sweep).into_iter().filter(|run| !save(state, run)));
            }
        }
        self.files.retain(|_, file| file.follower.written().is_some());
        let in_progress = self.files.iter().filter_map(|(path, file)| {
            let (progress, last_event) = file.follower.progress()?;
            Some((path.display().to_string(), progress, last_event))
        });
        *lock(&state.in_progress) = in_progress.collect();
        lock(&state.health).watched_files = self.files.len() as u64;
    }
}

impl Watched {
    /// The runs that have ended since the last poll.
    fn poll(&mut self, state: &State, now: SystemTime, sweep: bool) -> Vec<Run> {
        // Asked before reading, so that a writer's last lines are in by the time it counts as dead.
        let died = self.writer.take_if(|writer| !writer.is_alive()).is_some();
        let (mut ended, before) = (Vec::new(), self.follower.written());
        let result = self.follower.poll(&mut ended);
        let was_told = self.is_bad && self.follower.written() == before;
        self.is_bad = result.is_err() || was_told && self.follower.progress().is_none();
        if let Some(error) = result.err().filter(|_| !was_told) {
            lock(&state.health).bad_logs += 1;
            tracing::warn!("{}", printable(&format!("{}: {error}", self.follower.path().display())));
        }
        let (Some(written), Some(_)) = (self.follower.written(), self.follower.progress()) else { return ended };
        // The search reads all of /proc, so it is made only when there may be something new to find.
        if self.writer.is_none() && (died || self.searched.is_none() || sweep && self.searched != Some(written)) {
            (self.writer, self.searched) = (Writer::of(self.follower.path()), Some(written));
        }
        let (quiet, patience) = (now.duration_since(written).unwrap_or_default(), state.config.abandon_after);
        let is_old =
            self.follower.logged_until().is_some_and(|until| since_epoch(now) - until > nanos(patience.as_secs_f64()));
        if self.writer.is_none() && (died || quiet > patience || is_old && quiet > SETTLE) {
            ended.extend(self.follower.give_up());
        }
        ended
    }
}

fn save(state: &State, run: &Run) -> bool {
    state.keep(run).map(|is_new| lock(&state.health).runs_from_files += u64::from(is_new)).is_ok()
}

/// The files that a path stands for just now. One that does not exist is taken as a glob pattern.
fn matches(path: &Path) -> Vec<PathBuf> {
    let found = if path.exists() {
        vec![path.into()]
    } else {
        glob::glob(&path.to_string_lossy()).into_iter().flatten().flatten().collect()
    };
    let files = |path: PathBuf| {
        if path.is_dir() { logs_in(&path).flatten().collect() } else { Vec::from_iter(path.is_file().then_some(path)) }
    };
    found.into_iter().flat_map(files).collect()
}

#[cfg(test)]
mod tests;
