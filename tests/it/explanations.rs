//! Verdicts, causes and findings.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_top_finding_is_what_each_suite_was_written_to_show() {
    for (case, kind, words) in [
        ("xdist_loadfile", "stranded", "6 tests stranded behind gw0, which was busy with test_a_migrations.py"),
        ("xdist_crash_exit", "worker_replaced", "gw0 crashed in test_app.py::test_work[1]"),
        ("rerun_delay", "rerun_delay", "over 6 windows"),
        ("xdist_session_fixture", "repeated_fixture", "session fixture was set up 4 times, at 2.20 s each"),
        ("hung_test_killed_n2", "unfinished", "test_hang.py::test_hangs"),
    ] {
        let top = &json_report(bytes(case))["findings"][0];
        assert!(top["kind"] == kind && top["text"].as_str().unwrap().contains(words), "{case}: {top}");
    }
}

#[test]
fn verdicts() {
    for (case, options, kind) in [
        ("xdist_load", "", "full"),
        ("xdist_loadfile", "", "underfilled"),
        ("xdist_more_workers_than_tests", "--target 6", "long_tail"),
        ("xdist_load", "--target 2", "target_too_low"),
        ("cooperative", "", "unknown_target"),
        ("pytest_7.2", "--collected 6", "no_times"),
        ("no_tests", "", "no_tests"),
        ("sigkill_serial", "", "incomplete"),
    ] {
        assert_eq!(
            slotscope(&format!("report --format json {options} -"), bytes(case)).json()[0]["verdict"]["kind"],
            kind,
            "{case}"
        );
    }
}

fn cause(attempts: &[(&str, f64, f64)]) -> Value {
    let reports = attempts
        .iter()
        .enumerate()
        .flat_map(|(test, &(worker, start, stop))| attempt(&format!("t{test}"), worker, start, stop));
    let window = &json_report(session(reports))["underfill_windows"][0];
    json!([window["cause"], window["idle_workers"]])
}

#[test]
fn each_window_gets_the_reason_that_the_log_supports() {
    assert_eq!(cause(&[("gw0", 0.0, 4.0), ("gw1", 2.0, 4.0)]), json!(["late_worker", ["gw1"]]));
    assert_eq!(
        cause(&[("gw0", 0.0, 1.0), ("gw1", 0.0, 1.0), ("gw0", 3.0, 4.0), ("gw1", 3.0, 4.0)]),
        json!(["stalled", ["gw0", "gw1"]])
    );
    assert_eq!(cause(&[("gw0", 0.0, 4.0), ("gw1", 0.0, 1.0), ("gw1", 3.0, 4.0)]), json!(["unknown", ["gw1"]]));
    assert_eq!(cause(&[("gw0", 0.0, 3.0), ("gw1", 0.0, 1.0), ("gw0", 3.0, 4.0)]), json!(["stranded", ["gw1"]]));
}

#[test]
fn a_recorded_account_has_the_finer_parts_and_sums() {
    let report = json_report(include_bytes!("../fixtures/recorded.jsonl"));
    let parts = report["account"]["parts"].as_object().unwrap();
    assert!(
        ["startup", "shared_fixtures", "cpu", "wait", "drain"].iter().all(|part| parts[*part].as_f64() > Some(0.0))
    );
    let paid = 2.0
        * (report["session"]["startup_seconds"].as_f64().unwrap()
            + report["session"]["duration_seconds"].as_f64().unwrap());
    assert_close(parts.values().filter_map(Value::as_f64).sum(), paid, 1e-9);
}
