//! Cuts text into chunks of whole lines, parses them on all cores, and hands them on in order.

use std::io::{ErrorKind, Read};
use std::sync::{Condvar, Mutex};

use super::event::Batch;
use super::sessions::Sessions;
use super::{Error, Limit, Reader, decode};

/// Small enough that a chunk is still in a core's cache when its events are assembled.
const CHUNK: usize = 256 << 10;
/// A log this short is not worth a thread, or a large buffer.
const FIRST_CHUNK: usize = 64 << 10;
/// Reading and assembling are serial, so more threads than this only wait.
const MAX_THREADS: usize = 8;

pub struct Chunks<R> {
    text: R,
    /// What has been read past the last newline.
    rest: Vec<u8>,
    bytes: u64,
    max_bytes: Limit,
    max_line: Limit,
    single_threaded: bool,
    /// How many chunks have been handed out.
    taken: u64,
    ended: bool,
    broke_off: bool,
}

/// The end of the pipeline, and the number of the chunk that it takes next.
struct Turn<'a> {
    next: u64,
    sessions: &'a mut Sessions,
    result: Result<(), Error>,
}

impl<R: Read + Send> Chunks<R> {
    pub fn new(text: R, reader: &Reader) -> Self {
        Self {
            text,
            rest: Vec::new(),
            bytes: 0,
            max_bytes: Limit { max: reader.max_bytes.unwrap_or(u64::MAX), unit: "bytes after decompression" },
            max_line: Limit { max: reader.max_line.unwrap_or(Limit::LINE.max), ..Limit::LINE },
            single_threaded: reader.single_threaded,
            taken: 0,
            ended: false,
            broke_off: false,
        }
    }

    /// The text after the last newline.
    pub fn rest(&self) -> &[u8] {
        &self.rest
    }

    /// Whether the compressed stream was cut short or damaged.
    pub fn broke_off(&self) -> bool {
        self.broke_off
    }

    /// Feeds every whole line to `sessions`.
    pub fn feed(&mut self, sessions: &mut Sessions) -> Result<(), Error> {
        let mut buffer = Vec::new();
        let length = self.fill(&mut buffer, FIRST_CHUNK)?;
        sessions.accept(Batch::parse(&buffer[..length]))?;
        if self.ended {
            return Ok(());
        }
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let helpers = if self.single_threaded { 0 } else { cores().min(MAX_THREADS) - 1 };
        let (source, turn, advanced) =
            (Mutex::new(self), Mutex::new(Turn { next: 0, sessions, result: Ok(()) }), Condvar::new());
        std::thread::scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|| Self::work(&source, &turn, &advanced));
            }
            Self::work(&source, &turn, &advanced);
        });
        turn.into_inner().unwrap().result
    }

    /// Reads a chunk, parses it, waits for its turn and assembles it, until the text ends or something fails.
    fn work(source: &Mutex<&mut Self>, turn: &Mutex<Turn>, advanced: &Condvar) {
        let mut buffer = Vec::new();
        loop {
            let (number, filled) = {
                let mut source = source.lock().unwrap();
                if source.ended {
                    return;
                }
                source.taken += 1;
                (source.taken - 1, source.fill(&mut buffer, CHUNK))
            };
            let batch = filled.map(|length| Batch::parse(&buffer[..length]));
            let mut turn = advanced.wait_while(turn.lock().unwrap(), |turn| turn.next != number).unwrap();
            if turn.result.is_ok() {
                turn.result = batch.and_then(|batch| turn.sessions.accept(batch));
            }
            turn.next += 1;
            advanced.notify_all();
            if turn.result.is_err() {
                return;
            }
        }
    }

    /// Puts about `size` bytes of whole lines at the start of `buffer`, and returns their length.
    fn fill(&mut self, buffer: &mut Vec<u8>, size: usize) -> Result<usize, Error> {
        let filled = self.read_lines(buffer, size);
        self.ended |= filled.is_err();
        filled
    }

    fn read_lines(&mut self, buffer: &mut Vec<u8>, size: usize) -> Result<usize, Error> {
        let mut length = self.rest.len();
        let lines = loop {
            let (searched, goal) = (length, length + size);
            if buffer.len() < goal {
                buffer.resize(goal, 0);
            }
            while length < goal && !self.ended {
                length += self.read_some(&mut buffer[length..goal])?;
            }
            match memchr::memrchr(b'\n', &buffer[searched..length]) {
                Some(at) => break searched + at + 1,
                None if self.ended => break 0,
                None => self.max_line.check(length)?,
            }
        };
        buffer[..self.rest.len()].copy_from_slice(&self.rest);
        self.rest.clear();
        self.rest.extend_from_slice(&buffer[lines..length]);
        Ok(lines)
    }

    fn read_some(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        let count = match self.text.read(buffer) {
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(0),
            Err(error) => {
                decode::unless_cut(error)?;
                self.broke_off = true;
                0
            }
        };
        self.ended = count == 0;
        self.bytes += count as u64;
        if self.bytes > self.max_bytes.max { Err(Error::Limit(self.max_bytes)) } else { Ok(count) }
    }
}
