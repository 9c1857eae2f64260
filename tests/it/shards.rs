//! The figures of a sharded build.

use serde_json::{Value, json};

use crate::support::*;

/// A shard of two workers that are both busy from `start` for `length` seconds.
fn shard(name: &str, start: f64, length: f64) -> String {
    let labels = json!({"$report_type": "Facts", "slotscope": {"labels": {"build": "9", "shard": name}}});
    let tests = ["gw0", "gw1"]
        .into_iter()
        .filter(|_| length > 0.0)
        .flat_map(|worker| attempt(worker, worker, start, start + length));
    session([labels].into_iter().chain(tests))
}

fn build(shards: &[String]) -> Value {
    let build = slotscope("report --shards --format json -", shards.concat()).json().pop().unwrap()["build"].take();
    json!([
        build["shards"].as_array().unwrap().len(),
        build["duration_seconds"],
        build["utilization"],
        build["skew_slot_seconds"]
    ])
}

#[test]
fn shards_are_never_overlaid() {
    assert_eq!(build(&[shard("1", 0.0, 8.0), shard("2", 100.0, 4.0)]), json!([2, 8.0, 0.75, 8.0]));
}

#[test]
fn a_shard_that_ran_nothing_is_paid_idle_time() {
    assert_eq!(build(&[shard("1", 0.0, 8.0), shard("2", 0.0, 0.0)]), json!([2, 8.0, 0.5, 16.0]));
}

#[test]
fn a_retry_replaces_its_first_try_and_unlabelled_runs_each_count() {
    assert_eq!(build(&[shard("1", 50.0, 4.0), shard("1", 0.0, 8.0), shard("2", 1.0, 4.0)]), json!([2, 4.0, 1.0, 0.0]));
    assert_eq!(build(&[shard("", 50.0, 4.0), shard("", 0.0, 8.0), shard("", 0.0, 8.0)]), json!([2, 8.0, 0.75, 8.0]));
}

#[test]
fn the_text_names_the_straggler() {
    let text = slotscope("report --shards -", shard("1", 0.0, 4.0) + &shard("2", 1.0, 8.0)).out;
    assert!(text.contains("shard 2 (the straggler)") && text.contains("shard skew 25%"), "{text}");
}
