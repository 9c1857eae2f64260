//! Which tests are flaky, and what they cost. Each case is put to the logs, and to a server that has been sent them.

use serde_json::{Value, json};

use crate::running_server::*;
use crate::support::*;

/// Each flaky test's id, flaky builds, builds and lost seconds.
#[track_caller]
fn flaky(logs: &[String]) -> Value {
    let from_logs = slotscope("flaky --format json -", logs.concat()).json();
    let data = tempfile::tempdir().unwrap();
    let server = Server::with_options("--log-budget 0", data.path(), &[]);
    logs.iter().rev().for_each(|log| assert!(server.upload("", log.as_bytes()).status < 300));
    let from_server = slotscope(&format!("flaky --format json --server {}", server.url), "");
    assert_eq!((from_server.status, from_server.json()), (0, from_logs.clone()), "{}", from_server.err);
    let row = |test: &Value| json!([test["nodeid"], test["flaky_builds"], test["builds"], test["lost_seconds"]]);
    from_logs.iter().map(row).collect()
}

/// The nth run, a while after the one before.
fn nth(number: u32, labels: Value, steps: &[(&str, &str, f64)]) -> String {
    serial_run(PAST + f64::from(number) * 1000.0, labels, steps)
}

const RERUNS: [(&str, &str, f64); 7] = [
    ("a", "rerun", 1.0),
    ("", "", 0.5),
    ("a", "passed", 8.0),
    ("", "", 3.0),
    ("b", "rerun", 2.0),
    ("b", "rerun", 2.0),
    ("b", "passed", 1.0),
];

#[test]
fn a_rerun_costs_its_failed_attempts_and_its_delay_but_not_its_pass() {
    let steady = nth(1, json!({"build": "2"}), &[("a", "passed", 8.0), ("b", "skipped", 0.5)]);
    let log = nth(0, json!({"build": "1"}), &RERUNS);
    assert_eq!(flaky(&[log.clone(), steady, log]), json!([["b", 1, 1, 4.0], ["a", 1, 2, 1.5]]));
}

#[test]
fn a_run_s_own_report_names_its_flaky_tests() {
    let log = nth(0, json!({}), &[&RERUNS[..], &[("c", "rerun", 1.0), ("c", "failed", 1.0)]].concat());
    let report = json_report(&log);
    let named = json!([
        {"nodeid": "b", "failed_attempts": 2, "lost_seconds": 4.0},
        {"nodeid": "a", "failed_attempts": 1, "lost_seconds": 1.5},
    ]);
    assert_eq!((&report["flaky_tests"], &report["summary"]["flaky_seconds"]), (&named, &json!(5.5)));
    for format in ["text", "markdown", "html"] {
        assert!(slotscope(&format!("report --format {format} -"), &log).out.contains("Flaky tests"));
    }
}

#[test]
fn a_failure_is_flaky_only_if_that_commit_passed_in_that_pipeline() {
    let failed = nth(0, json!({"build": "1", "commit": "c1"}), &[("a", "failed", 2.0)]);
    let then = |labels, outcome| flaky(&[failed.clone(), nth(1, labels, &[("a", outcome, 1.0)])]);
    assert_eq!(then(json!({"build": "2", "commit": "c1"}), "passed"), json!([["a", 1, 2, 2.0]]));
    assert_eq!(then(json!({"build": "2", "commit": "c1"}), "failed"), json!([]));
    assert_eq!(then(json!({"build": "2", "commit": "c1"}), "skipped"), json!([]));
    assert_eq!(then(json!({"build": "2", "commit": "c2"}), "passed"), json!([]));
    assert_eq!(then(json!({"build": "2", "commit": "c1", "variant": "pypy"}), "passed"), json!([]));
}

#[test]
fn a_test_that_fails_for_good_on_one_of_several_workers_is_not_flaky() {
    let mut failed = attempt("a", "gw1", PAST, PAST + 1.0);
    failed[1]["outcome"] = "failed".into();
    assert_eq!(flaky(&[session(attempt("a", "gw0", PAST, PAST + 1.0).into_iter().chain(failed))]), json!([]));
}

#[test]
fn runs_that_tell_neither_commit_nor_build_may_be_of_a_test_that_was_mended() {
    assert_eq!(
        flaky(&[nth(0, json!({}), &[("a", "failed", 2.0)]), nth(1, json!({}), &[("a", "passed", 1.0)])]),
        json!([])
    );
}

#[test]
fn a_shard_that_was_retried_only_for_flaky_tests_is_shared_among_them() {
    let shard = json!({"build": "1", "shard": "1"});
    let first = nth(0, shard.clone(), &[("a", "failed", 1.0), ("b", "failed", 3.0), ("c", "passed", 20.0)]);
    let retry = |b| nth(1, shard.clone(), &[("a", "passed", 1.0), ("b", b, 3.0), ("c", "passed", 20.0)]);
    assert_eq!(flaky(&[first.clone(), retry("passed")]), json!([["b", 1, 1, 13.0], ["a", 1, 1, 11.0]]));
    assert_eq!(flaky(&[first, retry("failed")]), json!([["a", 1, 1, 1.0]]));
}

#[test]
fn the_list_gives_the_rate_and_the_last_time_and_keeps_an_id_text() {
    let id = "t.py::a[<b>|@all\u{1b}]";
    let run = |number: u32, first| {
        nth(number, json!({"build": number.to_string()}), &[(id, first, 1.0), (id, "passed", 1.0)])
    };
    let logs = [run(0, "rerun"), run(1, "rerun"), run(2, "passed"), run(3, "passed")].concat();
    let [text, markdown] =
        ["text", "markdown"].map(|format| slotscope(&format!("flaky --format {format} -"), &logs).out);
    assert!(text.contains("1 flaky test hit 2 of 4 builds (50%), and cost 2.00 slot-s."), "{text}");
    assert!(text.contains(r"2 of 4   50%  2023-11-14 22:30  t.py::a[<b>|@all\u{1b}]"), "{text}");
    assert!(markdown.contains("t.py::a\\[&lt;b&gt;\\|@\u{2060}all"), "{markdown}");
}
