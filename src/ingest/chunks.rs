//! Cuts text into chunks of whole lines, parses them on all cores, and hands them on in order.

use std::io::{ErrorKind, Read};
use std::sync::Mutex;

use super::event::Batch;
use super::sessions::Sessions;
use super::turns::{Ticket, Turns};
use super::unpack::Cut;
use super::{Error, Limit, Reader, decode};

/// Small enough that a chunk is still in a core's cache when its events are assembled.
const CHUNK: usize = 128 << 10;
/// A log this short is not worth a thread, or a large buffer.
const FIRST_CHUNK: usize = 64 << 10;
/// Reading and assembling are serial, so more threads than this only wait.
const MAX_THREADS: usize = 8;

/// What a reading has come to.
#[derive(Clone, Copy)]
pub struct Load {
    /// Roughly how many bytes of memory hold the runs so far, or the line that is being read.
    pub held: usize,
    /// How many bytes of text there have been.
    pub decoded: u64,
}

/// A chunk that waits to be assembled.
struct Parsed<'a, T> {
    ticket: Ticket<'a, T>,
    batch: Result<Batch<'a>, Error>,
    watch: &'a (dyn Fn(Load) + Sync),
    /// How many bytes of text there had been by its end.
    decoded: u64,
}

pub struct Chunks<'a, R> {
    text: R,
    watch: &'a (dyn Fn(Load) + Sync),
    /// What has been read past the last newline.
    rest: Vec<u8>,
    bytes: u64,
    max_bytes: Limit,
    max_line: Limit,
    single_threaded: bool,
    /// How many chunks have been handed out.
    taken: u64,
    ended: bool,
    cut: Option<Cut>,
}

impl<'a, R: Read + Send> Chunks<'a, R> {
    pub fn new(text: R, reader: &Reader) -> Self {
        Self {
            text,
            watch: &|_| {},
            rest: Vec::new(),
            bytes: 0,
            max_bytes: Limit { max: reader.max_bytes.unwrap_or(u64::MAX), unit: "bytes after decompression" },
            max_line: Limit { max: reader.max_line.unwrap_or(Limit::LINE.max), ..Limit::LINE },
            single_threaded: reader.single_threaded,
            taken: 0,
            ended: false,
            cut: None,
        }
    }

    pub fn watched_by(self, watch: &'a (dyn Fn(Load) + Sync)) -> Self {
        Self { watch, ..self }
    }

    /// The text after the last newline.
    pub fn rest(&self) -> &[u8] {
        &self.rest
    }

    /// Whether the text stopped inside a compressed member.
    pub fn cut(&self) -> Option<Cut> {
        self.cut
    }

    /// Feeds every whole line to `sessions`. If the source had only paused, it can be called again for more.
    pub fn feed(&mut self, sessions: &mut Sessions) -> Result<(), Error> {
        (self.taken, self.ended, self.cut) = (0, false, None);
        let mut buffer = Vec::new();
        let length = self.fill(&mut buffer, FIRST_CHUNK)?;
        sessions.accept(Batch::parse(&buffer[..length]))?;
        if self.ended {
            return Ok(());
        }
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let helpers = if self.single_threaded { 0 } else { cores().min(MAX_THREADS) - 1 };
        let (source, turns) = (Mutex::new(self), Turns::new(sessions));
        std::thread::scope(|scope| {
            let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(|| Self::work(&source, &turns))).collect();
            let own = Self::work(&source, &turns);
            let joined = helpers.into_iter().map(|helper| helper.join());
            joined.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).fold(own, Result::and)
        })
    }

    /// Reads chunks, parses them and assembles them in their turn, until the text ends or any thread fails.
    fn work(source: &Mutex<&mut Self>, turns: &Turns<&mut Sessions>) -> Result<(), Error> {
        let (mut one, mut other) = (Vec::new(), Vec::new());
        while let Some(first) = Self::parse_next(source, turns, &mut one) {
            // On a shared runner one core is often slower. The faster parses a second chunk, rather than wait for it.
            let second = if first.ticket.is_due() { None } else { Self::parse_next(source, turns, &mut other) };
            for Parsed { ticket, batch, watch, decoded } in [first].into_iter().chain(second) {
                let assemble = |sessions: &mut &mut Sessions| {
                    sessions.accept(batch?).map(|()| watch(Load { held: sessions.bytes_held(), decoded }))
                };
                let Some(result) = ticket.take_turn(assemble) else { return Ok(()) };
                result?;
            }
        }
        Ok(())
    }

    fn parse_next<'b, T>(
        source: &Mutex<&mut Self>,
        turns: &'b Turns<T>,
        buffer: &'b mut Vec<u8>,
    ) -> Option<Parsed<'b, T>>
    where
        'a: 'b,
    {
        let mut source = source.lock().ok().filter(|source| !source.ended)?;
        let ticket = turns.ticket(source.taken);
        source.taken += 1;
        let filled = source.fill(buffer, CHUNK);
        let (watch, decoded) = (source.watch, source.bytes);
        drop(source);
        Some(Parsed { ticket, batch: filled.map(|length| Batch::parse(&buffer[..length])), watch, decoded })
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
                (self.watch)(Load { held: goal, decoded: self.bytes });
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
                self.cut = decode::as_end(error)?;
                0
            }
        };
        self.ended = count == 0;
        self.bytes += count as u64;
        if self.bytes > self.max_bytes.max { Err(Error::Limit(self.max_bytes)) } else { Ok(count) }
    }
}
