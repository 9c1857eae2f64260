//! Decompresses a log one member at a time, so as to know how much of it a checksum has vouched for.
//!
//! A stream that fails a check is damaged, and is refused. One that merely stops is cut, and is read as far as it goes.
//! But a flipped bit can also make a decoder run off the end, so nothing in a member that was cut counts as finished.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use liblzma::stream::{Action, Status, Stream};

use super::{Error, Limit};

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

/// What a source gives in place of an end when more may yet be written. Reading can be taken up again after it.
#[derive(Debug, thiserror::Error)]
#[error("nothing more has been written yet")]
pub struct Paused;

/// The stream stops inside a member.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the compressed data breaks off")]
pub struct Cut {
    /// How many lines came out of the members before that one.
    pub checked_lines: u64,
}

pub fn is<E: std::error::Error + 'static>(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<E>())
}

/// Marks an error as the source's own, and not a decoder's.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct SourceError(io::Error);

struct Marked<R>(R);

impl<R: Read> Read for Marked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| io::Error::new(error.kind(), SourceError(error)))
    }
}

enum Member<B> {
    /// The last member has ended, and the next has not begun.
    Between(B),
    Gzip(flate2::bufread::GzDecoder<B>),
    Bzip2(bzip2::bufread::BzDecoder<B>),
    Xz(XzMember<B>),
    Zstd(zstd::Decoder<'static, B>),
}

/// Fails with a [`Cut`], with an [`Error`], or with the source's own error.
pub struct Unpacked<R> {
    format: Format,
    /// `None` after a decoder could not be made.
    member: Option<Member<BufReader<Marked<R>>>>,
    newlines: u64,
    ends_in_newline: bool,
    checked_lines: u64,
}

impl<R: Read> Unpacked<R> {
    pub fn new(format: Format, source: R) -> Self {
        let member = Some(Member::Between(BufReader::with_capacity(1 << 16, Marked(source))));
        Self { format, member, newlines: 0, ends_in_newline: true, checked_lines: 0 }
    }

    fn read_members(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = match &mut self.member {
                None => return Ok(0),
                Some(Member::Between(source)) => match skip_padding(source)? {
                    true => 0,
                    false => return Ok(0),
                },
                Some(Member::Gzip(decoder)) => decoder.read(buffer)?,
                Some(Member::Bzip2(decoder)) => decoder.read(buffer)?,
                Some(Member::Xz(decoder)) => decoder.read(buffer)?,
                Some(Member::Zstd(decoder)) => decoder.read(buffer)?,
            };
            if let Some(&last) = buffer[..count].last() {
                self.newlines += memchr::memchr_iter(b'\n', &buffer[..count]).count() as u64;
                self.ends_in_newline = last == b'\n';
                return Ok(count);
            }
            self.checked_lines = self.newlines + u64::from(!self.ends_in_newline);
            self.member = self.member.take().map(|member| member.next(self.format)).transpose()?;
        }
    }

    fn explain(&self, error: io::Error) -> io::Error {
        let cut = || io::Error::other(Cut { checked_lines: self.checked_lines });
        let is_in_member = !matches!(self.member, Some(Member::Between(_)));
        match error.downcast() {
            Ok(SourceError(error)) if is::<Paused>(&error) && is_in_member => cut(),
            Ok(SourceError(error)) => error,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => cut(),
            Err(error) if is::<Error>(&error) => error,
            Err(error) => io::Error::other(Error::Damaged(error.to_string())),
        }
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() { Ok(0) } else { self.read_members(buffer).map_err(|error| self.explain(error)) }
    }
}

impl<B: BufRead> Member<B> {
    /// Begins a member, or leaves one that has ended.
    fn next(self, format: Format) -> io::Result<Self> {
        Ok(match self {
            Self::Between(source) => match format {
                Format::Gzip => Self::Gzip(flate2::bufread::GzDecoder::new(source)),
                Format::Bzip2 => Self::Bzip2(bzip2::bufread::BzDecoder::new(source)),
                Format::Xz => {
                    let stream = Stream::new_stream_decoder(Limit::XZ_MEMORY.max, 0)?;
                    Self::Xz(XzMember { source, stream, has_ended: false })
                }
                Format::Zstd => Self::Zstd(zstd::Decoder::with_buffer(source)?.single_frame()),
            },
            Self::Gzip(decoder) => Self::Between(decoder.into_inner()),
            Self::Bzip2(decoder) => Self::Between(decoder.into_inner()),
            Self::Xz(decoder) => Self::Between(decoder.source),
            Self::Zstd(decoder) => Self::Between(decoder.into_inner()),
        })
    }
}

/// Steps over the zeros that xz and block devices leave after a member, and an editor's newline. Returns whether anything follows.
fn skip_padding(source: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = source.fill_buf()?;
        match bytes.iter().take_while(|byte| matches!(byte, 0 | b'\r' | b'\n')).count() {
            0 => return Ok(!bytes.is_empty()),
            padding => source.consume(padding),
        }
    }
}

/// liblzma's own reader asks for more input before it admits that a member has ended, and a paused source has none.
struct XzMember<B> {
    source: B,
    stream: Stream,
    has_ended: bool,
}

impl<B: BufRead> Read for XzMember<B> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (written_before, stream) = (self.stream.total_out(), &mut self.stream);
        while !self.has_ended && stream.total_out() == written_before {
            let (input, read_before) = (self.source.fill_buf()?, stream.total_in());
            let status = stream.process(input, buffer, Action::Run).map_err(|error| match error {
                liblzma::stream::Error::MemLimit => io::Error::other(Error::Limit(Limit::XZ_MEMORY)),
                other => io::Error::other(other),
            })?;
            self.has_ended = status == Status::StreamEnd;
            if input.is_empty() && !self.has_ended && stream.total_out() == written_before {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            self.source.consume((stream.total_in() - read_before) as usize);
        }
        Ok((stream.total_out() - written_before) as usize)
    }
}
