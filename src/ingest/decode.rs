//! From a file's bytes to UTF-8 text, and a name for files that hold something else.

use std::io::{self, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use liblzma::stream::{CONCATENATED, Stream};

use super::{Error, Limit};

const HEAD: u64 = 512;

/// Marks an error as the source's own, and not a decompressor's.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct SourceError(io::Error);

struct Marked<R>(R);

impl<R: Read> Read for Marked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| io::Error::new(error.kind(), SourceError(error)))
    }
}

/// Decompresses `source` if it is compressed, and transcodes it if it has a byte-order mark.
pub fn text<'a>(mut source: impl Read + Send + 'a) -> Result<impl Read + Send + 'a, Error> {
    let mut head = Vec::new();
    source.by_ref().take(HEAD).read_to_end(&mut head)?;
    let kind = infer::get(&head).map(|kind| kind.extension());
    let whole = Cursor::new(head).chain(Marked(source));
    let buffered = |whole| BufReader::with_capacity(1 << 16, whole);
    let bytes: Box<dyn Read + Send> = match kind {
        Some("gz") => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(whole))),
        Some("bz2") => Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(whole))),
        Some("xz") => {
            let stream = Stream::new_stream_decoder(Limit::XZ_MEMORY.max, CONCATENATED).map_err(io::Error::from)?;
            Box::new(liblzma::bufread::XzDecoder::new_stream(buffered(whole), stream))
        }
        Some("zst") => Box::new(zstd::Decoder::with_buffer(buffered(whole))?),
        _ => Box::new(whole),
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// Passes on an error from reading [`text`], unless it only means that the compressed stream breaks off.
pub fn unless_cut(error: io::Error) -> Result<(), Error> {
    match error.downcast().map_err(io::Error::downcast) {
        Ok(SourceError(error)) => Err(error.into()),
        Err(Ok(liblzma::stream::Error::MemLimit)) => Err(Error::Limit(Limit::XZ_MEMORY)),
        Err(_) => Ok(()),
    }
}

/// Says what the start of some text that holds no record seems to be, without quoting it.
pub fn not_a_log(start: &[u8]) -> Error {
    let start = start.trim_ascii_start();
    let mentions = |word: &[u8]| memchr::memmem::find(start, word).is_some();
    let kind = infer::get(start).map(|kind| kind.extension());
    Error::NotALog(match (start.first(), kind) {
        (None, _) => "it is empty".into(),
        (Some(b'<'), _) if mentions(b"<testsuite") => {
            "it looks like JUnit XML, which has no start times; run pytest with --slotscope or --report-log".into()
        }
        (_, Some(kind @ ("zip" | "tar" | "7z" | "rar"))) => format!("it looks like a {kind} archive; unpack it first"),
        (_, Some(kind)) => format!("it looks like a file of type {kind}"),
        _ if mentions(b"\0") => "it is binary data, or UTF-16 without a byte-order mark".into(),
        _ if mentions(b"}\r{") => "its lines end in a bare carriage return; save it with LF or CRLF".into(),
        (Some(b'['), _) if mentions(b"$report_type") => {
            "it is one JSON array; a log has one object a line (jq -c '.[]')".into()
        }
        (Some(b'{' | b'['), _) => "it looks like JSON, but no line is a whole record with a $report_type".into(),
        _ => "it is plain text; run pytest with --slotscope or --report-log".into(),
    })
}
