//! Any bytes as a plan. If it is accepted, each test that it names, and a new one beside each, must run exactly once.
#![no_main]

use slotscope::engine::deal::{Dealer, Order, Progress, Tasks};
use slotscope::ingest::read_plan;
use slotscope::model::NodeId;

const WORKERS: usize = 3;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(plan) = read_plan(file) else { return };
    let ids = Vec::from_iter(plan.entries.keys().flat_map(|key| [key.clone(), format!("{key}::test_new[0]")]));
    let ids = Vec::from_iter(ids.iter().map(|id| NodeId(id)));
    for &id in &ids {
        let shard = plan.shard_of(id.file(), id);
        assert!((1..=plan.shards).contains(&shard) && plan.collected_by(shard)(id.file()), "{}", id.0);
    }

    let tasks = Tasks::new(&plan, ids.iter().map(|&id| (id, Some(id.class()).filter(|_| plan.workers % 2 == 0))));
    let mut dealer = Dealer::new(tasks, WORKERS, Order::UntilTheEnd);
    let (mut dealt, mut asking, mut now) = (Vec::new(), Vec::from_iter(0..WORKERS), 0.0);
    while !asking.is_empty() {
        asking.retain(|&worker| {
            let deal = dealer.deal(worker, now, &[Progress { held: 0, since: now }; WORKERS]);
            dealt.extend(deal.tests);
            deal.ask_at.is_some()
        });
        now += 1.0;
    }
    dealt.sort_unstable();
    assert_eq!(dealt, Vec::from_iter(0..ids.len()));
});
