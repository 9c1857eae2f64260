//! `compare`, on hand-made recordings, in which every time is known.

use serde_json::{Value, json};

use crate::running_server::*;
use crate::support::*;

/// A test's id, and its seconds of CPU, run queue and wait.
#[derive(Clone)]
struct Test {
    id: String,
    cpu: f64,
    queued: f64,
    wait: f64,
}

/// Two hundred tests in ten files, of 10 to 50 ms.
fn suite() -> Vec<Test> {
    let test = |n: u32| Test {
        id: format!("t{}.py::test_{n}", n / 20),
        cpu: 0.01 * f64::from(1 + n % 5),
        queued: 0.0,
        wait: 0.0,
    };
    (0..200).map(test).collect()
}

fn changed(change: impl FnOnce(&mut Vec<Test>)) -> Vec<Test> {
    let mut tests = suite();
    change(&mut tests);
    tests
}

fn recording(number: u32, labels: Value, tests: &[Test]) -> String {
    let start = PAST + 1000.0 * f64::from(number);
    let (mut at, mut records) = (start, Vec::new());
    for Test { id, cpu, queued, wait } in tests {
        let mut reports = attempt(id, "", at, at + cpu + queued + wait);
        let [wall, cpu, queued] = [cpu + queued + wait, *cpu, *queued].map(|seconds| (seconds * 1e9) as i64);
        let counters = [[0; 10], [wall, cpu, cpu, 0, queued, queued, 0, 0, 0, 0], [0; 10]];
        reports
            .iter_mut()
            .zip(counters)
            .for_each(|(report, counters)| report["slotscope"] = json!({"counters": counters}));
        records.extend(reports);
        at += wall as f64 / 1e9;
    }
    with_facts(&recorded(&session(records), start - 1.0, at + 1.0), json!({"labels": labels}))
}

fn baseline() -> String {
    (0..5).map(|number| recording(number, json!({"build": number.to_string()}), &suite())).collect()
}

fn compare(options: &str, baseline: &str, candidate: &str) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, baseline).unwrap();
    slotscope(&format!("compare {options} {} -", file.path().display()), candidate)
}

fn against_baseline(tests: &[Test]) -> Value {
    compare("--format json", &baseline(), &recording(9, json!({}), tests)).json().remove(0)
}

/// Each finding's kind and name, and its CPU time and wait in milliseconds.
fn findings(list: &Value) -> Value {
    let rounded = |seconds: &Value| seconds.as_f64().map(|seconds| (seconds * 1e3).round() as i64);
    let row = |each: &Value| {
        json!([each["kind"], each["name"], rounded(&each["cpu_seconds"]), rounded(&each["wait_seconds"])])
    };
    list.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn slower_and_faster_tests_are_named_with_their_seconds_as_cpu_or_wait() {
    let found = against_baseline(&changed(|tests| (tests[3].wait, tests[50].cpu) = (0.15, 0.51)));
    assert_eq!(
        findings(&found["slower"]),
        json!([["test", "t2.py::test_50", 500, 0], ["test", "t0.py::test_3", 0, 150]])
    );
    let sleeper = recording(0, json!({}), &changed(|tests| tests[3].wait = 2.0));
    let found = compare("--format json", &sleeper, &recording(9, json!({}), &suite())).json().remove(0);
    assert_eq!(
        ["slower", "faster"].map(|key| findings(&found[key])),
        [json!([]), json!([["test", "t0.py::test_3", 0, -2000]])]
    );
}

#[test]
fn a_busy_and_slower_runner_is_no_change_and_hides_none() {
    let on_it = |wait| {
        against_baseline(&changed(|tests| {
            tests.iter_mut().for_each(|test| (test.cpu, test.queued) = (1.6 * test.cpu, 5.0 * test.cpu));
            (tests[7].queued, tests[9].wait) = (3.0, wait);
        }))
    };
    assert_eq!(findings(&on_it(0.0)["slower"]), json!([]));
    assert_close(on_it(0.0)["machine_factor"].as_f64().unwrap(), 1.6, 0.01);
    assert_eq!(findings(&on_it(0.2)["slower"]), json!([["test", "t0.py::test_9", 0, 200]]));
}

#[test]
fn wait_that_a_busy_baseline_recorded_as_run_queue_is_no_slowdown() {
    let busy = recording(0, json!({}), &changed(|tests| (tests[3].wait, tests[3].queued) = (0.4, 0.6)));
    let quiet = |wait| recording(9, json!({}), &changed(|tests| tests[3].wait = wait));
    let slower = |wait| compare("--format json", &busy, &quiet(wait)).json()[0]["slower"].as_array().unwrap().len();
    assert_eq!([1.0, 2.0].map(slower), [0, 1]);
}

#[test]
fn tests_that_gained_alike_are_one_finding() {
    let found = against_baseline(&changed(|tests| tests[20..40].iter_mut().for_each(|test| test.wait = 0.2)));
    assert_eq!(findings(&found["slower"]), json!([["group", "t1.py", 0, 4000]]));
}

#[test]
fn it_does_not_matter_which_shard_ran_a_test() {
    let tests = changed(|tests| tests[3].wait = 1.0);
    let shard = |number: usize| {
        let own = Vec::from_iter(tests.iter().skip(number).step_by(2).rev().cloned());
        recording(9 + number as u32, json!({"build": "9", "shard": format!("{}/2", number + 1)}), &own)
    };
    let found = compare("--format json", &baseline(), &(shard(0) + &shard(1))).json().remove(0);
    assert_eq!(findings(&found["slower"]), json!([["test", "t0.py::test_3", 0, 1000]]));
    assert_close(found["net_wall_seconds"].as_f64().unwrap(), 0.5, 0.01);

    let half = compare("--format json --max-slowdown 5", &baseline(), &shard(0));
    assert_eq!((half.status, &half.json()[0]["removed"]), (2, &json!([])), "{}", half.err);
}

#[test]
fn the_gate_counts_slowdowns_and_new_tests_but_neither_old_sleepers_nor_a_new_name() {
    let old = changed(|tests| tests[0].wait = 30.0);
    let status = |change: fn(&mut Vec<Test>)| {
        let mut tests = old.clone();
        change(&mut tests);
        compare("--max-slowdown 1", &recording(0, json!({}), &old), &recording(9, json!({}), &tests)).status
    };
    assert_eq!(status(|tests| tests[1].wait = 0.8), 0);
    assert_eq!(status(|tests| tests[0].id += "_renamed"), 0);
    assert_eq!(status(|tests| tests[0].id = "moved.py::test_0".into()), 0);
    assert_eq!(status(|tests| tests[0].id = "other.py::test_other".into()), 1);
    assert_eq!(status(|tests| (tests[0].wait, tests[1].wait) = (0.0, 1.2)), 1);
    assert_eq!(status(|tests| tests.push(Test { id: "new".into(), ..tests[0].clone() })), 1);
}

#[test]
fn a_comment_tells_what_the_gate_found() {
    let candidate = recording(9, json!({}), &changed(|tests| tests[1].wait = 2.0));
    let comment = |limit| compare(&format!("--format markdown --max-slowdown {limit}"), &baseline(), &candidate).out;
    assert!(comment(1).contains("the change adds 2 s: over the limit of 1 s."), "{}", comment(1));
    assert!(comment(3).contains("within the limit of 3 s."), "{}", comment(3));
}

#[test]
fn tests_that_ran_in_no_shard_are_not_removed_and_leave_the_gate_unjudged() {
    let candidate = with_facts(&recording(9, json!({}), &suite()[3..]), json!({"session": {"unsplit_tests": 200}}));
    let done = compare("--format json --max-slowdown 5", &baseline(), &candidate);
    assert_eq!((done.status, &done.json()[0]["removed"]), (2, &json!([])), "{}", done.err);
}

#[test]
fn plain_logs_say_how_little_they_can_tell_and_claim_no_more() {
    let plain = |number: f64, first| {
        let steps = [("a", "passed", first), ("b", "passed", 0.01), ("c", "passed", 0.01)];
        serial_run(1000.0 * number, json!({}), &steps)
    };
    let found = |first| compare("--format json", &plain(0.0, 0.01), &plain(1.0, first)).json().remove(0);
    let smallest = found(0.2)["resolution_seconds"].as_f64().unwrap();
    assert!(smallest > 0.2 && found(0.2)["slower"] == json!([]), "{}", found(0.2));
    assert_eq!(findings(&found(0.1 + smallest)["slower"]), json!([["test", "a", null, null]]));
}

#[test]
fn a_longer_start_up_is_told_unless_load_explains_it() {
    let after = |queued: f64| {
        let tests = changed(|tests| tests.iter_mut().for_each(|test| test.queued = queued * test.cpu));
        let began = |before: i64| format!(r#""process_start":{}"#, (1_700_009_000 - before) * 1_000_000_000);
        let log = recording(9, json!({}), &tests).replace(&began(1), &began(5));
        compare("--format json", &baseline(), &log).json()[0]["startup"].take()
    };
    assert_eq!(after(0.0), json!({"before_seconds": 1.0, "after_seconds": 5.0, "changed": true}));
    assert_eq!(after(3.0)["changed"], false);
}

#[test]
fn an_id_stays_text_in_every_format() {
    let tests = changed(|tests| tests[0].id = "t.py::a[<script>|@all\u{1b}]".into());
    for format in ["text", "markdown", "html"] {
        let out = compare(&format!("--format {format}"), &baseline(), &recording(9, json!({}), &tests)).out;
        assert!(
            out.contains("script") && !out.contains('\u{1b}') && out.contains("<script>") == (format == "text"),
            "{out}"
        );
    }
}

#[test]
fn the_server_s_baseline_is_the_pipeline_s_earlier_complete_builds_on_the_base_branch() {
    let data = tempfile::tempdir().unwrap();
    let (server, slow) = (Server::start(data.path(), &[]), changed(|tests| tests[3].wait = 1.0));
    let candidate = recording(9, json!({"build": "9", "branch": "topic"}), &slow);
    let compared = || slotscope(&format!("compare --format json --server {} -", server.url), &candidate);
    assert!(compared().status == 2 && compared().err.contains("no earlier complete build"), "{}", compared().err);

    let others = ["branch=topic", "branch=main&variant=other", "branch=main&shard=1/2"];
    let uploads = [(1, "branch=main", suite()), (2, "branch=main", suite()), (10, "branch=main", slow.clone())];
    for (number, query, tests) in
        uploads.into_iter().chain((3..).zip(others).map(|(n, query)| (n, query, slow.clone())))
    {
        server.upload(&format!("{query}&build={number}"), recording(number, json!({}), &tests).as_bytes());
    }
    let found = compared().json().remove(0);
    assert_eq!(
        (&found["baseline_runs"], findings(&found["slower"])),
        (&json!(2), json!([["test", "t0.py::test_3", 0, 1000]]))
    );
}
