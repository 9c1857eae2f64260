//! Reads a log through the library, and prints each run's verdict and its costliest finding.
//!
//! `cargo run --example utilization -- examples/skewed.jsonl`

use slotscope::engine::{analyze, explain};
use slotscope::ingest::Reader;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: utilization LOG")?;
    for run in Reader::default().read_file(path)? {
        let explanation = explain(&run, &analyze(&run));
        println!("{}", explanation.verdict.text);
        if let Some(finding) = explanation.findings.first() {
            println!("{:.1} slot-seconds: {:?}", finding.lost, finding.text);
        }
    }
    Ok(())
}
