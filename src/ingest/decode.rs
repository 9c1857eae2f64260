//! From a file's bytes to UTF-8 text, and a name for files that hold something else.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Error;
use super::unpack::{Cut, Format, Paused, Unpacked, is};

const HEAD: u64 = 512;

/// Decompresses `source` if it is compressed, and transcodes it if it has a byte-order mark.
pub fn text<'a>(mut source: impl Read + Send + 'a) -> Result<impl Read + Send + 'a, Error> {
    let mut head = Vec::new();
    source.by_ref().take(HEAD).read_to_end(&mut head).map(drop).or_else(|error| as_end(error).map(drop))?;
    let format = match infer::get(&head).map(|kind| kind.extension()) {
        Some("gz") => Some(Format::Gzip),
        Some("bz2") => Some(Format::Bzip2),
        Some("xz") => Some(Format::Xz),
        Some("zst") => Some(Format::Zstd),
        _ => None,
    };
    let whole = Cursor::new(head).chain(source);
    let bytes: Box<dyn Read + Send> = match format {
        Some(format) => Box::new(Unpacked::new(format, whole)),
        None => Box::new(whole),
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// Passes on an error from reading [`text`], unless it only means that the text stops here, cleanly or with a cut.
pub fn as_end(error: io::Error) -> Result<Option<Cut>, Error> {
    if is::<Paused>(&error) {
        return Ok(None);
    }
    error.downcast().map(Some).map_err(|error| error.downcast().unwrap_or_else(Error::Io))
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
