//! Simulates a run under another setting, and prints the tests that each worker would get.
//!
//! `cargo run --example replay -- examples/skewed.jsonl 4 worksteal`

use slotscope::engine::analyze;
use slotscope::engine::simulate::{Model, Setting};
use slotscope::ingest::Reader;
use slotscope::model::Dist;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, log, workers, dist] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: replay LOG WORKERS MODE".into());
    };
    let setting =
        Setting { workers: workers.parse()?, dist: Some(Dist::named(dist).ok_or("unknown mode")?), shards: 1 };
    for run in Reader::default().read_file(log)? {
        let figures = analyze(&run).summary.figures;
        for replay in Model::new(&run, &figures, None)?.replay(setting) {
            for lane in replay.lanes() {
                let tests: Vec<_> = lane.iter().map(|&index| replay.test_id(&replay.attempts[index])).collect();
                println!("{}", serde_json::to_string(&tests)?);
            }
        }
    }
    Ok(())
}
