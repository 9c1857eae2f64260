//! A log as people's editors and systems save it gives the same run.

use std::io::Write;

use serde_json::Value;

use crate::support::*;

fn compress(kind: &str, text: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut encoder: Box<dyn Write> = match kind {
        "gzip" => Box::new(flate2::write::GzEncoder::new(&mut packed, Default::default())),
        "bzip2" => Box::new(bzip2::write::BzEncoder::new(&mut packed, Default::default())),
        "xz" => Box::new(liblzma::write::XzEncoder::new(&mut packed, 1)),
        _ => {
            let mut encoder = zstd::Encoder::new(&mut packed, 1).unwrap();
            encoder.include_checksum(true).unwrap();
            Box::new(encoder.auto_finish())
        }
    };
    encoder.write_all(text).unwrap();
    drop(encoder);
    packed
}

#[test]
fn encodings_line_ends_and_layouts_change_nothing() {
    for case in ["odd_ids", "xdist_crash_exit", "subtests_pytest9_reportlog04"] {
        let text = String::from_utf8(bytes(case)).unwrap();
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let resaved = |layout: fn(&Value) -> String| -> String {
            text.lines().map(|line| layout(&serde_json::from_str(line).unwrap()) + "\n").collect()
        };
        let variants: [Vec<u8>; 9] = [
            text.replace("\"exitstatus\": 0", "\"exitstatus\": 0.0").into(),
            marked.clone().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            compress("gzip", &Vec::from_iter(marked.encode_utf16().flat_map(u16::to_be_bytes))),
            text.replace('\n', " \t\n\n\r\n  ").into(),
            text.trim_end().into(),
            text.replace("\"when\"", "\"wh\\u0065n\"").into(),
            resaved(Value::to_string).into(),
            resaved(|record| format!("{record:#}").replace('\n', "")).into(),
        ];
        for (number, variant) in variants.iter().enumerate() {
            assert_eq!(read(variant), read(&text), "{case}, variant {number}");
        }
    }
}

#[test]
fn compressed_logs_may_have_several_members_or_be_cut() {
    let log = bytes("xdist_load");
    for kind in ["gzip", "bzip2", "xz", "zstd"] {
        let members: Vec<_> = log.chunks(20_000).flat_map(|member| compress(kind, member)).collect();
        assert_eq!(read(&members), read(&log), "{kind}");
        let cut = read(&members[..members.len() * 2 / 3]);
        assert!(cut.repairs.cut && cut.exit_status.is_none() && (20..40).contains(&cut.attempts.len()), "{kind}");
    }
}

#[test]
fn no_flipped_bit_gives_a_complete_run_with_other_figures() {
    let (log, mut random) = (bytes("serial"), fastrand::Rng::with_seed(1));
    for kind in ["gzip", "bzip2", "xz", "zstd"] {
        let (packed, mut refused) = (compress(kind, &log), 0);
        for at in 0..packed.len() {
            let mut damaged = packed.clone();
            damaged[at] ^= 1 << random.u8(..8);
            match slotscope::ingest::Reader::default().read(&damaged[..], std::time::UNIX_EPOCH) {
                Ok(runs) if runs.iter().any(|run| run.exit_status.is_some()) => {
                    assert_eq!(runs, [read(&log)], "{kind}")
                }
                Ok(_) => {}
                Err(error) => refused += usize::from(error.to_string().contains("damaged")),
            }
        }
        assert!(refused > packed.len() / 2, "{kind}: {refused} of {}", packed.len());
    }
}

#[test]
fn a_run_is_finished_only_once_a_checksum_has_vouched_for_it() {
    for kind in ["gzip", "bzip2", "xz", "zstd"] {
        let [first, second] = ["serial", "xdist_load"].map(|case| compress(kind, &bytes(case)));
        let runs = read_all([&first, &second[..second.len() - 2]].concat());
        assert_eq!(runs[0], read(&first), "{kind}");
        assert_eq!((runs[1].attempts.len(), runs[1].exit_status, runs[1].repairs.cut), (40, None, true), "{kind}");
        let statuses = Vec::from_iter(read_all([&first, &second[..20]].concat()).iter().map(|run| run.exit_status));
        assert_eq!(statuses, [Some(1), None], "{kind}, with a second run cut before its first line");
        assert_eq!(read([&first[..], &[0; 512]].concat()), read(&first), "{kind}, padded with zeros");
    }
}

#[test]
fn a_source_that_fails_is_an_error_and_not_a_cut_log() {
    struct Failing;
    impl std::io::Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("the disk is gone"))
        }
    }
    for kind in ["gzip", "bzip2", "xz", "zstd"] {
        let packed = compress(kind, &bytes("xdist_load"));
        let source = std::io::Read::chain(&packed[..2000], Failing);
        let error = slotscope::ingest::Reader::default().read(source, std::time::UNIX_EPOCH).unwrap_err();
        assert_eq!(error.to_string(), "the disk is gone", "{kind}");
    }
}

#[test]
fn words_for_non_finite_numbers_stay_in_ids() {
    let mut reports = attempt(r#"t["NaN\", -Infinity]"#, "", 0.0, 1.0);
    reports[1]["user_properties"] = "PLACE".into();
    let run = read(session(reports).replace("\"PLACE\"", "[NaN, -Infinity, Infinity]"));
    assert_eq!(
        (run.tests.len(), run.test_id(&run.attempts.raw[0]), run.repairs.garbled_lines),
        (1, r#"t["NaN\", -Infinity]"#, 0)
    );
}
