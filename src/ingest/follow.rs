//! Reads a log while pytest writes it.
//!
//! pytest truncates and rewrites one path for every run, and each run begins with the same line, so neither size nor inode
//! shows that a new one has begun. Instead the last bytes that were read must still be where they were: they hold timestamps.

use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::chunks::Chunks;
use super::sessions::Sessions;
use super::{Error, Reader};
use crate::model::{Nanos, Progress, Run};

/// How many of the last bytes are checked.
const ANCHOR: u64 = 32 << 10;

/// Follows one path through growth, rewriting, rotation and deletion.
pub struct Follower {
    path: PathBuf,
    reader: Reader,
    /// The file's size and time when it was last read.
    stamp: Option<(u64, SystemTime)>,
    /// Present while the file holds a run in progress.
    tail: Option<Tail>,
    last_event: Option<SystemTime>,
}

/// A file with a run in progress, and how far it has been read.
struct Tail {
    file: File,
    sessions: Sessions,
    /// Just past the last whole line. A compressed or UTF-16 file has none, and is read afresh whenever it changes.
    offset: Option<u64>,
    anchor: Vec<u8>,
    /// The start of a line that is still being written.
    rest: Vec<u8>,
}

impl Follower {
    pub fn new(path: PathBuf, reader: Reader) -> Self {
        Self { path, reader, stamp: None, tail: None, last_event: None }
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

    /// Ends the run in progress where its log stops. If the file changes after all, it is read afresh.
    pub fn give_up(&mut self) -> Option<Run> {
        self.tail.take()?.into_run()
    }

    /// Reads whatever is new, and adds the runs that have ended to `ended`. A bad file gives its error once for each change.
    pub fn poll(&mut self, ended: &mut Vec<Run>) -> Result<(), Error> {
        let metadata = self.path.metadata().ok();
        let stamp = metadata.as_ref().and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)));
        let moved = self.tail.as_ref().is_some_and(|tail| !is_same_file(tail.file.metadata().ok(), metadata));
        if stamp == self.stamp && !moved {
            return Ok(());
        }
        self.stamp = stamp;
        let before = self.tail.take();
        let mut left_behind = None;
        if let Some(mut tail) = before {
            // A file that was renamed or deleted is still open here, and is read to its end first.
            let continues = tail.is_intact()?;
            if continues {
                self.read_on(&mut tail, ended)?;
            }
            if continues && !moved {
                self.keep(tail);
                return Ok(());
            }
            left_behind = tail.into_run();
        }
        let result = if stamp.is_some_and(|(size, _)| size > 0) { self.read_afresh(ended) } else { Ok(()) };
        // A file that had to be read afresh may well hold the same run still.
        let live = self.progress().and_then(|(progress, _)| progress.run_id);
        let goes_on = |run: &Run| live.as_ref() == Some(&run.id) || ended.iter().any(|other| other.id == run.id);
        let left_behind =
            left_behind.filter(|run| !goes_on(run) && (moved || !run.attempts.is_empty() || run.session.is_recorded()));
        ended.extend(left_behind);
        result
    }

    fn read_afresh(&mut self, ended: &mut Vec<Run>) -> Result<(), Error> {
        let mut file = File::open(&self.path)?;
        let sessions = Sessions::new(self.reader.clone(), file.metadata()?.modified()?);
        let mut start = Vec::new();
        file.by_ref().take(2).read_to_end(&mut start)?;
        let offset = matches!(start[..], [b'{'] | [b'{', b'"']).then_some(0);
        let mut tail = Tail { file, sessions, offset, anchor: Vec::new(), rest: Vec::new() };
        self.read_on(&mut tail, ended)?;
        // Whole lines without a record will not become a log; half a line, or half a compressed block, may.
        if tail.sessions.is_foreign() || (tail.offset.is_none() && tail.sessions.events == 0 && !tail.rest.is_empty()) {
            return tail.sessions.finish(&tail.rest, false).map(drop);
        }
        self.keep(tail);
        Ok(())
    }

    fn keep(&mut self, tail: Tail) {
        self.tail = tail.sessions.progress().map(|_| tail);
    }

    fn read_on(&mut self, tail: &mut Tail, ended: &mut Vec<Run>) -> Result<(), Error> {
        let (written, events) = (tail.file.metadata()?.modified()?, tail.sessions.events);
        tail.sessions.set_written(written);
        tail.read()?;
        if tail.sessions.events != events {
            self.last_event = Some(written);
        }
        ended.extend(tail.sessions.take_ended(&tail.rest)?);
        Ok(())
    }
}

impl Tail {
    fn into_run(self) -> Option<Run> {
        self.sessions.finish(&self.rest, false).ok()?.pop()
    }

    fn read(&mut self) -> Result<(), Error> {
        self.file.seek(SeekFrom::Start(self.offset.unwrap_or(0)))?;
        let mut source = Remembering { file: &self.file, last: std::mem::take(&mut self.anchor) };
        let text: Box<dyn Read + Send> = match self.offset {
            Some(_) => Box::new(&mut source),
            None => Box::new(super::decode::text(&self.file)?),
        };
        let mut chunks = Chunks::new(text, None);
        chunks.feed(&mut self.sessions, false)?;
        self.rest = chunks.rest().into();
        drop(chunks);
        if self.offset.is_some() {
            source.last.truncate(source.last.len().saturating_sub(self.rest.len()));
            self.anchor = source.last;
            self.offset = Some(self.file.stream_position()? - self.rest.len() as u64);
        }
        Ok(())
    }

    /// Whether the file still holds what was read from it.
    fn is_intact(&mut self) -> Result<bool, Error> {
        let Some(offset) = self.offset.filter(|_| !self.anchor.is_empty()) else { return Ok(false) };
        self.file.seek(SeekFrom::Start(offset - self.anchor.len() as u64))?;
        let mut now = Vec::new();
        self.file.by_ref().take(self.anchor.len() as u64).read_to_end(&mut now)?;
        Ok(now == self.anchor)
    }
}

/// Keeps the last bytes that pass through. Reading them again later could find another run's in their place.
struct Remembering<'a> {
    file: &'a File,
    last: Vec<u8>,
}

impl Read for Remembering<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.last.extend(&buffer[count.saturating_sub(ANCHOR as usize)..count]);
        self.last.drain(..self.last.len().saturating_sub(ANCHOR as usize));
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
