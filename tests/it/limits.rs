//! Input past a limit is refused, and the limit is named.

use std::io::Read;
use std::time::UNIX_EPOCH;

use slotscope::ingest::Reader;

use crate::support::*;

fn refusal(reader: &Reader, log: impl Read + Send) -> String {
    reader.read(log, UNIX_EPOCH).unwrap_err().to_string()
}

#[test]
fn each_limit_is_named() {
    let workers = session((0..4097).map(|worker| report("t", &format!("w{worker}"), "setup", 0.0, 1.0)));
    for (log, limit) in [
        (workers, "4096 workers in one run"),
        (session(attempt(&"t".repeat((1 << 20) + 1), "", 0.0, 1.0)), "1048576 bytes in a test id"),
        (session(attempt("t", &"w".repeat(1025), 0.0, 1.0)), "1024 bytes in a worker id"),
        (session([]) + &"x\n".repeat(1_000_001), "1000000 garbled lines in one log"),
    ] {
        assert_eq!(refusal(&Reader::default(), log.as_bytes()), format!("over the limit of {limit}"));
    }
}

#[test]
fn endless_input_is_refused() {
    let start = session([]);
    let endless = |byte| start.as_bytes().chain(std::io::repeat(byte));
    assert!(refusal(&Reader::default(), endless(b'x')).contains("268435456 bytes in one line"));
    assert!(
        refusal(&Reader { max_bytes: Some(1 << 20), ..Reader::default() }, endless(b'\n'))
            .contains("after decompression")
    );
    assert!(refusal(&Reader::default(), std::io::repeat(b'\n')).contains("before the first record"));
}

#[test]
fn an_xz_dictionary_cannot_take_all_memory() {
    use std::io::Write;
    let mut packer = liblzma::write::XzEncoder::new(Vec::new(), 0);
    packer.write_all(&bytes("serial")).unwrap();
    let mut packed = packer.finish().unwrap();
    // The first block's header: its dictionary becomes 1 GiB, and its checksum follows.
    packed[16] = 36;
    let mut checksum = flate2::Crc::new();
    checksum.update(&packed[12..20]);
    packed[20..24].copy_from_slice(&checksum.sum().to_le_bytes());
    assert!(refusal(&Reader::default(), &packed[..]).contains("xz's dictionary"));
}
