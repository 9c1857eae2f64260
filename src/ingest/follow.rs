//! Reads a log while pytest writes it.
//!
//! pytest truncates and rewrites one path for every run, and each run begins with the same line, so neither size nor
//! inode shows that a new one has begun. Instead the last bytes read, which hold timestamps, must still be in place.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::chunks::Chunks;
use super::sessions::Sessions;
use super::{Error, Reader, decode};
use crate::model::{Nanos, Progress, Run};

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
    anchor: Anchor,
    /// The ids of the runs that the file has given since it was last rewritten. An id that was made from the file's time
    /// would otherwise change whenever the file grew and was read again.
    ids: Vec<String>,
    /// Present while the file holds a run in progress.
    tail: Option<Tail>,
    last_event: Option<SystemTime>,
}

/// How far the file has been read, and the bytes just before that.
#[derive(Default)]
struct Anchor {
    end: u64,
    bytes: Vec<u8>,
}

/// A file with a run in progress.
struct Tail {
    file: File,
    /// A compressed or UTF-16 file is not, and is read from its start whenever it grows.
    is_plain: bool,
    sessions: Sessions,
    /// How many runs have ended in `sessions`.
    ended: usize,
    /// The start of a line that is still being written.
    rest: Vec<u8>,
}

impl Follower {
    pub fn new(path: PathBuf, reader: Reader) -> Self {
        let (anchor, ids) = Default::default();
        Self { path, reader, stamp: None, must_retry: false, anchor, ids, tail: None, last_event: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// When the file last changed, as of the last poll.
    pub fn written(&self) -> Option<SystemTime> {
        self.stamp.map(|(_, written)| written)
    }

    /// How far the run in progress has come, and when it last logged an event.
    pub fn progress(&self) -> Option<(Progress, SystemTime)> {
        self.tail.as_ref()?.sessions.progress().zip(self.last_event)
    }

    /// The latest time that the run in progress has logged, by its own clock.
    pub fn logged_until(&self) -> Option<Nanos> {
        self.tail.as_ref()?.sessions.latest()
    }

    /// Ends the run in progress where its log stops. If the file grows after all, a fuller copy follows.
    pub fn give_up(&mut self) -> Option<Run> {
        let tail = self.tail.take()?;
        let run = tail.sessions.finish(&tail.rest, false).ok()?.pop()?;
        Some(self.identified(tail.ended, run))
    }

    /// Reads whatever is new, and adds the runs that have ended to `ended`.
    pub fn poll(&mut self, ended: &mut Vec<Run>) -> Result<(), Error> {
        let metadata = self.path.metadata().ok();
        let stamp = metadata.as_ref().and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)));
        let moved = self.tail.as_ref().is_some_and(|tail| !is_same_file(tail.file.metadata().ok(), metadata));
        if stamp == self.stamp && !moved && !self.must_retry {
            return Ok(());
        }
        self.stamp = stamp;
        let result = self.catch_up(moved, ended);
        self.must_retry = matches!(result, Err(Error::Io(_)));
        result
    }

    fn catch_up(&mut self, moved: bool, ended: &mut Vec<Run>) -> Result<(), Error> {
        // A file that was renamed or deleted is still open here, and is read to its end first.
        if let Some(tail) = self.tail.take_if(|tail| self.anchor.holds_in(&tail.file)) {
            self.read_on(tail, ended)?;
            if !moved {
                return Ok(());
            }
        }
        let left_behind = self.give_up();
        let result = if self.stamp.is_some_and(|(size, _)| size > 0) {
            self.read_afresh(ended)
        } else {
            self.anchor = Anchor::default();
            Ok(())
        };
        // A longer copy may have been moved into the file's place.
        let live = self.progress().and_then(|(progress, _)| progress.run_id);
        ended.extend(left_behind.filter(|run| live.as_ref() != Some(&run.id)));
        result
    }

    fn read_afresh(&mut self, ended: &mut Vec<Run>) -> Result<(), Error> {
        let (file, mut start) = (File::open(&self.path)?, Vec::new());
        (&file).take(2).read_to_end(&mut start)?;
        let metadata = file.metadata()?;
        if !(metadata.len() > self.anchor.end && self.anchor.holds_in(&file)) {
            self.ids.clear();
        }
        self.anchor = Anchor::default();
        let sessions = Sessions::new(self.reader.clone(), metadata.modified()?);
        let is_plain = matches!(start[..], [b'{'] | [b'{', b'"']);
        self.read_on(Tail { file, is_plain, sessions, ended: 0, rest: Vec::new() }, ended)
    }

    fn read_on(&mut self, mut tail: Tail, ended: &mut Vec<Run>) -> Result<(), Error> {
        let written = tail.file.metadata()?.modified()?;
        if !tail.is_plain {
            (self.anchor, tail.sessions, tail.ended) =
                (Anchor::default(), Sessions::new(self.reader.clone(), written), 0);
        }
        let events = tail.sessions.events;
        tail.sessions.set_written(written);
        tail.file.seek(SeekFrom::Start(self.anchor.end))?;
        let source = Remembering { file: &tail.file, anchor: &mut self.anchor };
        let text: Box<dyn Read + Send> = if tail.is_plain {
            Box::new(Cursor::new(tail.rest).chain(source))
        } else {
            Box::new(decode::text(source)?)
        };
        let mut chunks = Chunks::new(text, &self.reader);
        chunks.feed(&mut tail.sessions)?;
        tail.rest = chunks.rest().into();
        drop(chunks);
        // Whole lines without a record will not become a log; half a line, or half a compressed block, may.
        if tail.sessions.is_foreign() || !tail.is_plain && tail.sessions.events == 0 && !tail.rest.is_empty() {
            return tail.sessions.finish(&tail.rest, false).map(drop);
        }
        if tail.sessions.events != events {
            self.last_event = Some(written);
        }
        for run in tail.sessions.take_ended(&tail.rest)? {
            ended.push(self.identified(tail.ended, run));
            tail.ended += 1;
        }
        self.tail = tail.sessions.progress().map(|_| tail);
        if self.tail.is_none() {
            // A folder may hold thousands of finished logs.
            self.anchor.bytes = self.anchor.bytes[self.anchor.bytes.len().saturating_sub(ANCHOR / 16)..].into();
        }
        Ok(())
    }

    fn identified(&mut self, ordinal: usize, run: Run) -> Run {
        if ordinal == self.ids.len() {
            self.ids.push(run.id.clone());
        }
        Run { id: self.ids.get(ordinal).cloned().unwrap_or(run.id), ..run }
    }
}

impl Anchor {
    /// Whether a file still has the bytes that were read from it.
    fn holds_in(&self, mut file: &File) -> bool {
        let mut now = vec![0; self.bytes.len()];
        let start = SeekFrom::Start(self.end - now.len() as u64);
        file.seek(start).and_then(|_| file.read_exact(&mut now)).is_ok() && !now.is_empty() && now == self.bytes
    }
}

/// Keeps the last bytes that pass through. Reading them again later could find another run's in their place.
struct Remembering<'a> {
    file: &'a File,
    anchor: &'a mut Anchor,
}

impl Read for Remembering<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, bytes) = (self.file.read(buffer)?, &mut self.anchor.bytes);
        self.anchor.end += count as u64;
        bytes.extend(&buffer[count.saturating_sub(ANCHOR)..count]);
        bytes.drain(..bytes.len().saturating_sub(ANCHOR));
        Ok(count)
    }
}

#[cfg(unix)]
fn is_same_file(open: Option<Metadata>, at_path: Option<Metadata>) -> bool {
    use std::os::unix::fs::MetadataExt;
    open.zip(at_path).is_some_and(|(a, b)| (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

#[cfg(not(unix))]
fn is_same_file(open: Option<Metadata>, at_path: Option<Metadata>) -> bool {
    open.zip(at_path).is_some_and(|(a, b)| a.created().ok() == b.created().ok())
}
