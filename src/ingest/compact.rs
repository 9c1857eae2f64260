//! Writes a run in the compact dialect: one record an attempt, already mended, and no captured output.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::json;

use super::dialect::{FORMAT, Facts, Settled, SettledAttempt};
use crate::model::Run;

/// The run as a zstd-compressed log, which reads back as the same run.
pub fn compact(run: &Run) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    encoder.include_checksum(true)?;
    let mut out = BufWriter::with_capacity(1 << 17, encoder);
    let facts = Facts {
        format: FORMAT,
        session: run.session.clone(),
        labels: run.labels.clone(),
        options: run.options.clone(),
        worker: None,
        settled: Some(Settled::of(run)),
    };
    write!(out, r#"{{"pytest_version":{},"#, json!(run.session.pytest_version))?;
    finish_record(&mut out, "SessionStart", &facts)?;
    let mut fixtures = &run.fixtures[..];
    for (index, attempt) in run.attempts.iter().enumerate() {
        let shared;
        (shared, fixtures) =
            fixtures.split_at(fixtures.iter().take_while(|cost| cost.attempt as usize == index).count());
        let settled = SettledAttempt {
            nodeid: run.test_id(attempt).into(),
            place: run.tests.places[attempt.test as usize],
            attempt: *attempt,
            traits: run.tests.traits(attempt.test).map(std::borrow::Cow::Borrowed),
            used: run.usage_of(index),
            shared: shared.into(),
        };
        out.write_all(b"{")?;
        finish_record(&mut out, "Attempt", &settled)?;
    }
    if let Some(status) = run.exit_status {
        writeln!(out, "{}", json!({"$report_type": "SessionFinish", "exitstatus": status}))?;
    }
    out.into_inner()?.finish()
}

fn finish_record(out: &mut impl Write, kind: &str, content: &impl Serialize) -> io::Result<()> {
    write!(out, r#""$report_type":"{kind}","slotscope":"#)?;
    serde_json::to_writer(&mut *out, content)?;
    out.write_all(b"}\n")
}
