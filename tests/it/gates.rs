//! The split of recorded time, and `slotscope check`.

use serde_json::{Value, json};
use slotscope::model::{Counters, TimeSplit};

use crate::support::*;

/// Milliseconds of: wall; thread, process and reaped CPU; thread and process run queue; sampled busy, helped, idle and CPU.
fn counters(millis: [i64; 10]) -> [Option<i64>; 10] {
    millis.map(|millis| (millis >= 0).then_some(millis * 1_000_000))
}

fn split(millis: [i64; 10]) -> TimeSplit {
    let [wall, thread_cpu, process_cpu, reaped_cpu, thread_runqueue, process_runqueue, busy, helped, idle, cpu] =
        counters(millis);
    let counters = Counters {
        wall: wall.unwrap(),
        thread_cpu: thread_cpu.unwrap(),
        process_cpu: process_cpu.unwrap(),
        reaped_cpu: reaped_cpu.unwrap(),
        thread_runqueue,
        process_runqueue,
        sampled_busy: busy.unwrap(),
        sampled_helped: helped.unwrap(),
        sampled_idle: idle.unwrap(),
        sampled_cpu: cpu.unwrap(),
    };
    counters.split()
}

#[test]
fn canned_readings_split_into_cpu_runqueue_and_wait() {
    for (case, reading, want) in [
        ("starved of CPU", [800, 100, 100, 0, 700, 700, 800, 0, 0, 0], (100, Some(700), 0)),
        ("asleep", [520, 0, 0, 0, 20, 20, 30, 0, 490, 0], (0, Some(20), 500)),
        ("many short sleeps, undersampled", [600, 10, 10, 0, 60, 60, 140, 0, 460, 0], (10, Some(60), 530)),
        ("work in a child", [800, 0, 0, 100, 0, 0, 0, 800, 0, 90], (100, Some(700), 0)),
        ("work in a server that lives on", [800, 0, 0, 0, 0, 0, 0, 800, 0, 100], (100, Some(700), 0)),
        ("eight busy threads, then a sleep", [1000, 0, 300, 0, 0, 2000, 0, 500, 500, 0], (300, Some(200), 500)),
        ("four cores at once", [1000, 0, 4000, 0, 0, 0, 0, 1000, 0, 0], (1000, Some(0), 0)),
        ("work in a thread, no sampler", [800, 0, 100, 0, 0, 700, 0, 0, 0, 0], (100, Some(700), 0)),
        ("no schedstat", [800, 100, 100, 0, -1, -1, 0, 0, 0, 0], (100, None, 700)),
        ("counters ahead of the clock", [10, 11, 11, 0, 5, 5, 0, 0, 0, 0], (10, Some(0), 0)),
        ("a hypervisor takes a third", [9000, 6000, 6000, 0, 0, 0, 9000, 0, 0, 0], (6000, Some(3000), 0)),
    ] {
        let (time, millis) = (split(reading), |seconds: f64| (seconds * 1e3).round() as i64);
        assert_eq!((millis(time.cpu), time.runqueue.map(millis), millis(time.wait)), want, "{case}");
    }
}

/// A recording of one test that sleeps for 4 s, of which a shared fixture takes `in_fixture`.
fn recording(markers: &[&str], runqueue: i64, in_fixture: i64) -> String {
    let at = |seconds: i64| counters([1000 * seconds, 0, 0, 0, runqueue, runqueue, 0, 0, 0, 0]);
    let [mut setup, call, mut teardown] = attempt("slow/test_a.py::t", "", 0.0, 4.0);
    let shared = json!([["db[1]", "session", "setup", at(0), at(in_fixture)]]);
    setup["slotscope"] = json!({"counters": at(0), "traits": {"markers": markers}, "shared": shared});
    teardown["slotscope"] = json!({"counters": at(4)});
    session([json!({"$report_type": "Facts", "slotscope": {"session": {"session_start": 1}}}), setup, call, teardown])
}

#[test]
fn the_ceiling_judges_tests_and_fixtures_apart() {
    for (log, options, status, words) in [
        (recording(&[], 0, 0), "", 1, "slow/test_a.py::t"),
        (recording(&[], 0, 0), "--idle-ceiling 4.5", 0, "pass"),
        (recording(&["slow"], 0, 0), "", 0, "pass"),
        (recording(&["slow"], 0, 0), "--exempt-markers net,db", 1, "slow/test_a.py::t"),
        (recording(&[], 0, 2), "", 0, "pass"),
        (recording(&["slow"], 0, 4), "", 1, "fixture db[1] (session setup)"),
        (recording(&[], 0, 4), "--exempt-fixtures db", 0, "pass"),
        (recording(&[], -1, 0), "", 2, "no run-queue times"),
    ] {
        let done = slotscope(&format!("check {options} -"), log);
        assert!(done.status == status && done.out.contains(words), "{options}: {} {}", done.status, done.out);
    }
    let turned_off = slotscope("check --idle-ceiling 0 -", recording(&[], 0, 0));
    assert!(turned_off.status == 0 && !turned_off.out.contains("slow/test_a.py::t"), "{}", turned_off.out);
    let report = json_report(recording(&[], -1, 0));
    assert_eq!(
        [&report["tests"][0]["wait_seconds"], &report["tests"][0]["runqueue_seconds"]],
        [&json!(4.0), &Value::Null]
    );
}

#[test]
fn a_gate_that_cannot_be_judged_never_passes() {
    for (case, options, status, words) in [
        ("xdist_load", "--min-utilization 0.9 --max-underfill 0", 0, "pass"),
        ("xdist_loadfile", "--min-utilization 0.9", 1, "36.4% against 90%"),
        ("xdist_loadfile", "--max-underfill 4", 1, "4.78 s against 4 s"),
        ("xdist_loadfile", "--min-utilization 0.3645", 1, "36.4% against 36.45%"),
        ("xdist_load", "", 2, "plain reportlog"),
        ("xdist_load", "--min-utilization 0.5 --idle-ceiling 9", 2, "plain reportlog"),
        ("xdist_load", "--min-utilization 0.5 --target 1", 2, "raise --target"),
        ("cooperative", "--min-utilization 0.5", 2, "pass --target"),
        ("pytest_6.2", "--max-underfill 9 --collected 6", 2, "7.3"),
        ("hung_test_killed_n2", "--min-utilization 0.5", 2, "incomplete"),
        ("no_tests", "--min-utilization 0", 2, "no test"),
    ] {
        let done = slotscope(&format!("check {options} -"), bytes(case));
        assert!(done.status == status && done.out.contains(words), "{case} {options}: {} {}", done.status, done.out);
    }
}
