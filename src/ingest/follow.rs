//! Reads a log while pytest writes it.
//!
//! pytest truncates and rewrites one path for every run, and each run begins with the same line, so neither size nor
//! inode shows that a new one has begun. Instead the last bytes read, which hold timestamps, must still be in place.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use file_id::{FileId, get_file_id};

use super::chunks::Chunks;
use super::sessions::Sessions;
use super::unpack::Paused;
use super::{Error, Reader, decode};
use crate::model::{Nanos, Progress, Run, RunId};
use crate::sync::lock;

/// How many of the last bytes are checked.
const ANCHOR: usize = 32 << 10;

/// Follows one path through growth, rewriting, rotation and deletion.
pub struct Follower {
    path: PathBuf,
    reader: Reader,
    /// The file's size and time when it was last read.
    stamp: Option<(u64, SystemTime)>,
    /// That read failed for a reason that may pass while the file stays the same.
    must_retry: bool,
    source: SharedSource,
    /// The ids of the runs that the file has given since it was last rewritten. An id that was made from the file's time
    /// would otherwise change whenever the file grew and was read again.
    ids: Vec<RunId>,
    /// Present while the file holds a run in progress, or is one that runs are added to.
    tail: Option<Tail>,
    last_event: Option<SystemTime>,
}

/// All that is needed to read on from where the last poll stopped, a decompressor's state included.
struct Tail {
    file_id: FileId,
    chunks: Chunks<'static, Box<dyn Read + Send>>,
    sessions: Sessions,
    /// How many runs have ended in `sessions`.
    ended: usize,
}

/// The file, how far it has been read, and the bytes just before that.
#[derive(Default)]
struct Source {
    file: Option<File>,
    end: u64,
    /// Reading these again later could find another run's in their place, so they are kept as they pass.
    anchor: Vec<u8>,
}

/// The decoders own their input, and the follower needs it too.
#[derive(Clone, Default)]
struct SharedSource(Arc<Mutex<Source>>);

impl Follower {
    pub fn new(path: PathBuf, reader: Reader) -> Self {
        let (source, ids) = Default::default();
        Self { path, reader, stamp: None, must_retry: false, source, ids, tail: None, last_event: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// When the file last changed, as of the last poll.
    pub fn written(&self) -> Option<SystemTime> {
        self.stamp.map(|(_, written)| written)
    }

    pub fn is_in_a_run(&self) -> bool {
        self.tail.as_ref().is_some_and(|tail| tail.sessions.is_in_a_run())
    }

    /// How far the run in progress has come, and when it last logged an event.
    pub fn progress(&self) -> Option<(Progress, SystemTime)> {
        self.tail.as_ref()?.sessions.progress().zip(self.last_event)
    }

    /// The id that the run in progress would get if it were given up now.
    pub fn run_id(&self) -> Option<RunId> {
        self.tail.as_ref()?.sessions.current_id()
    }

    /// The latest time that the run in progress has logged, by its own clock.
    pub fn logged_until(&self) -> Option<Nanos> {
        self.tail.as_ref()?.sessions.latest()
    }

    /// Whether the file is held open, so that it can be read to its end even if it is renamed or deleted.
    pub fn is_open(&self) -> bool {
        self.source.lock().file.is_some()
    }

    /// Frees the descriptor until the file changes. With no run in progress, it frees everything else too.
    pub fn close(&mut self) {
        self.tail.take_if(|tail| !tail.sessions.is_in_a_run());
        let mut source = self.source.lock();
        source.file = None;
        if self.tail.is_none() {
            // A folder may hold thousands of finished logs.
            source.anchor = source.anchor[source.anchor.len().saturating_sub(ANCHOR / 16)..].into();
        }
    }

    /// Ends the run in progress where its log stops. If the file grows after all, a fuller copy follows.
    pub fn give_up(&mut self) -> Vec<Run> {
        let Some(Tail { chunks, sessions, ended, .. }) = self.tail.take() else { return Vec::new() };
        self.close();
        let runs = sessions.finish(chunks.rest(), chunks.cut()).unwrap_or_default();
        (ended..).zip(runs).map(|(ordinal, run)| self.identified(ordinal, run)).collect()
    }

    /// Reads whatever is new, and adds the runs that have ended to `ended`.
    pub fn poll(&mut self, ended: &mut Vec<Run>) -> Result<(), Error> {
        let stamp = self.path.metadata().ok().and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)));
        let moved = self.tail.as_ref().is_some_and(|tail| get_file_id(&self.path).ok() != Some(tail.file_id));
        if stamp == self.stamp && !moved && !self.must_retry {
            return Ok(());
        }
        self.stamp = stamp;
        let result = self.catch_up(moved, ended);
        self.must_retry = matches!(result, Err(Error::Io(_)));
        if self.tail.is_none() {
            self.close();
        }
        result
    }

    fn catch_up(&mut self, moved: bool, ended: &mut Vec<Run>) -> Result<(), Error> {
        if self.tail.is_some() && !moved && !self.is_open() {
            self.source.lock().file = Some(File::open(&self.path)?);
        }
        // A file that was renamed or deleted may still be open here, and is read to its end first.
        if let Some(tail) = self.tail.take_if(|_| self.source.lock().anchor_holds()) {
            self.read_on(tail, ended)?;
            if !moved {
                return Ok(());
            }
        }
        let left_behind = self.give_up();
        let result = if self.stamp.is_some_and(|(size, _)| size > 0) {
            self.read_afresh(ended)
        } else {
            *self.source.lock() = Source::default();
            Ok(())
        };
        // A longer copy may have been moved into the file's place.
        let live = self.progress().and_then(|(progress, _)| progress.run_id);
        ended.extend(left_behind.into_iter().filter(|run| live != Some(run.id)));
        result
    }

    fn read_afresh(&mut self, ended: &mut Vec<Run>) -> Result<(), Error> {
        let (file_id, file) = (get_file_id(&self.path)?, File::open(&self.path)?);
        let metadata = file.metadata()?;
        let mut source = self.source.lock();
        source.file = Some(file);
        if !(metadata.len() > source.end && source.anchor_holds()) {
            self.ids.clear();
        }
        *source = Source { file: source.file.take(), ..Source::default() };
        source.file.iter_mut().try_for_each(Seek::rewind)?;
        drop(source);
        let text: Box<dyn Read + Send> = Box::new(decode::text(self.source.clone())?);
        let sessions = Sessions::new(self.reader.clone(), metadata.modified()?);
        self.read_on(Tail { file_id, chunks: Chunks::new(text, &self.reader), sessions, ended: 0 }, ended)
    }

    fn read_on(&mut self, mut tail: Tail, ended: &mut Vec<Run>) -> Result<(), Error> {
        let written = self.source.lock().file.as_ref().map(|file| file.metadata()?.modified()).transpose()?;
        written.into_iter().for_each(|written| tail.sessions.set_written(written));
        let events = tail.sessions.events;
        tail.chunks.feed(&mut tail.sessions)?;
        // Half a line that begins like a record may become one, and so may half a compressed block. Nothing else will.
        let rest = tail.chunks.rest();
        let is_hopeless =
            tail.sessions.events == 0 && rest.trim_ascii_start().first().is_some_and(|&byte| byte != b'{');
        if tail.sessions.is_foreign() || is_hopeless {
            return tail.sessions.finish(rest, None).map(drop);
        }
        if tail.sessions.events != events {
            self.last_event = written;
        }
        for run in tail.sessions.take_ended(rest, tail.chunks.cut())? {
            ended.push(self.identified(tail.ended, run));
            tail.ended += 1;
        }
        // Before its first record a file is cheap to read again, and its first bytes may not have shown its format yet.
        self.tail = (tail.sessions.is_in_a_run() || tail.ended > 1).then_some(tail);
        Ok(())
    }

    fn identified(&mut self, ordinal: usize, run: Run) -> Run {
        if ordinal == self.ids.len() {
            self.ids.push(run.id);
        }
        Run { id: self.ids.get(ordinal).copied().unwrap_or(run.id), ..run }
    }
}

impl Source {
    /// Whether the file still has the bytes that were read from it. If so, it is left ready to be read on.
    fn anchor_holds(&mut self) -> bool {
        let Some(file) = &mut self.file else { return false };
        let mut now = vec![0; self.anchor.len()];
        let start = SeekFrom::Start(self.end - now.len() as u64);
        file.seek(start).and_then(|_| file.read_exact(&mut now)).is_ok() && !now.is_empty() && now == self.anchor
    }
}

impl SharedSource {
    fn lock(&self) -> MutexGuard<'_, Source> {
        lock(&self.0)
    }
}

impl Read for SharedSource {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let source = &mut *self.lock();
        let count = source.file.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
        if count == 0 && !buffer.is_empty() {
            // Decoders keep their state through this kind of error, as they do not through an end.
            return Err(io::Error::new(ErrorKind::WouldBlock, Paused));
        }
        source.end += count as u64;
        source.anchor.extend(&buffer[count.saturating_sub(ANCHOR)..count]);
        source.anchor.drain(..source.anchor.len().saturating_sub(ANCHOR));
        Ok(count)
    }
}
