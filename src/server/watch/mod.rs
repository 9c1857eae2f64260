//! Follows the files, folders and globs that `serve` was given.

mod paths;
mod writers;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use writers::Writer;

use super::keep::{Change, Corrections, keep};
use super::state::{InProgress, State};
use crate::export::text::printable;
use crate::ingest::Follower;
use crate::model::{Run, nanos, since_epoch};
use crate::sync::lock;

/// Busy files are polled this often: in a loop of runs, a finished log lasts only until the next pytest has started.
const POLL: Duration = Duration::from_millis(50);
/// Every so many polls, new files are looked for and the quiet ones checked.
const POLLS_PER_SWEEP: u32 = 10;
/// A file counts as busy for this long after it changed.
const BUSY: Duration = Duration::from_secs(300);
/// A log that was copied in, long after its run, gets this long to finish arriving.
const SETTLE: Duration = Duration::from_secs(5);
/// The most files that are held open between polls. The connections need most of the usual 1,024 descriptors.
const MAX_OPEN: usize = 128;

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
    /// That process has gone since the last poll.
    writer_died: bool,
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
            for path in state.config.paths.iter().flat_map(|path| paths::matches(path)) {
                self.files.entry(path).or_insert_with_key(|path| Watched {
                    follower: Follower::new(path.clone(), state.config.reader.clone()),
                    writer: None,
                    writer_died: false,
                    searched: None,
                    is_bad: false,
                });
            }
            self.unsaved.retain(|run| !save(state, run));
        }
        // One search serves every file of this poll, and most polls need none.
        let writers = LazyCell::new(Writer::of_every_file);
        let mut open = 0;
        for file in self.files.values_mut().take_while(|_| !should_stop()) {
            if sweep || file.quiet(now) < BUSY && !file.is_bad {
                let mut ended = file.read(state);
                let is_first_sight = file.searched.is_none();
                if file.needs_a_search(sweep) {
                    let path = file.follower.path().canonicalize().unwrap_or_default();
                    (file.writer, file.searched) = (writers.get(&path).cloned(), file.follower.written());
                }
                if file.is_abandoned(state, now, is_first_sight) {
                    ended.extend(file.follower.give_up());
                }
                self.unsaved.extend(ended.into_iter().filter(|run| !save(state, run)));
            }
            if file.follower.is_open() && open < MAX_OPEN && (file.writer.is_some() || file.quiet(now) < BUSY) {
                open += 1;
            } else if file.follower.is_open() {
                file.follower.close();
            }
        }
        self.files.retain(|_, file| file.follower.written().is_some());
        let in_progress = self.files.iter().filter_map(|(path, file)| {
            let (progress, last_event) = file.follower.progress()?;
            Some(InProgress { log: path.display().to_string(), progress, last_event })
        });
        *lock(&state.in_progress) = in_progress.collect();
        lock(&state.health).watched_files = self.files.len() as u64;
    }
}

impl Watched {
    fn quiet(&self, now: SystemTime) -> Duration {
        self.follower.written().and_then(|written| now.duration_since(written).ok()).unwrap_or_default()
    }

    /// The runs that have ended since the last poll.
    fn read(&mut self, state: &State) -> Vec<Run> {
        // Asked before reading, so that a writer's last lines are in by the time it counts as dead.
        self.writer_died = self.writer.take_if(|writer| !writer.is_alive()).is_some();
        let (mut ended, before) = (Vec::new(), self.follower.written());
        let result = self.follower.poll(&mut ended);
        let was_told = self.is_bad && self.follower.written() == before;
        self.is_bad = result.is_err() || was_told && !self.follower.is_in_a_run();
        if let Some(error) = result.err().filter(|_| !was_told) {
            lock(&state.health).bad_logs += 1;
            tracing::warn!("{}", printable(&format!("{}: {error}", self.follower.path().display())));
        }
        ended
    }

    /// Whether there may be a writer to find that was not there last time.
    fn needs_a_search(&self, sweep: bool) -> bool {
        let has_changed = self.searched.is_none() || sweep && self.searched != self.follower.written();
        self.follower.is_in_a_run() && self.writer.is_none() && (self.writer_died || has_changed)
    }

    fn is_abandoned(&self, state: &State, now: SystemTime, is_first_sight: bool) -> bool {
        if !self.follower.is_in_a_run() || self.writer.is_some() {
            return false;
        }
        let (quiet, patience) = (self.quiet(now), state.config.abandon_after);
        let is_old =
            self.follower.logged_until().is_some_and(|until| since_epoch(now) - until > nanos(patience.as_secs_f64()));
        // A run that is in the store already was given up before the server was restarted.
        let is_stored = |id| matches!(state.read(|view| view.summary(id)), Ok(Some(_)));
        let was_given_up = is_first_sight && self.follower.run_id().is_some_and(is_stored);
        self.writer_died || quiet > patience || is_old && quiet > SETTLE || was_given_up
    }
}

fn save(state: &State, run: &Run) -> bool {
    // Every start reads the files again, and must not undo what has been corrected since.
    let kept = keep(state, run, &Corrections::default());
    kept.map(|kept| lock(&state.health).runs_from_files += u64::from(kept.change == Change::Stored)).is_ok()
}

#[cfg(test)]
mod tests;
