//! Any bytes, through the reader, the engine and every format.
#![no_main]

use serde_json::Value;
use slotscope::export::{Report, html, json, markdown, prometheus, terminal};
use slotscope::ingest::Reader;

fn assert_not_negative(value: &Value, key: &str) {
    match value {
        Value::Number(number) => assert!(number.as_f64() >= Some(0.0) || key == "exit_status", "{key}: {number}"),
        Value::Array(items) => items.iter().for_each(|item| assert_not_negative(item, key)),
        Value::Object(members) => members.iter().for_each(|(key, member)| assert_not_negative(member, key)),
        _ => {}
    }
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let reader = Reader { max_bytes: Some(1 << 20), ..Reader::default() };
    for run in reader.read(log, std::time::UNIX_EPOCH).into_iter().flatten().take(3) {
        let (report, mut out) = (Report::new(run, 1), Vec::new());
        json::write(&mut out, &report).unwrap();
        assert_not_negative(&serde_json::from_slice(&out).unwrap(), "");
        // JSON would hide a number that is not finite, by writing null for it.
        let summary = &report.analysis.summary;
        let figures = format!("{:?}", summary.figures);
        assert!(!figures.split(|letter: char| !letter.is_alphabetic()).any(|word| ["NaN", "inf"].contains(&word)));
        if let Some(account) = &report.diagnosis.account {
            assert!((account.parts.values().sum::<f64>() - account.paid).abs() <= 1e-9 * account.paid.max(1.0));
        }
        prometheus::write(&mut out, [summary], Default::default()).unwrap();
        terminal::write(&mut out, &report).and_then(|()| markdown::write(&mut out, &report)).unwrap();
        html::reports(&[report], &[]);
    }
});
