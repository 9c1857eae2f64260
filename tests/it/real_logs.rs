//! Logs of real pytest runs, against the figures that are kept beside each.

use serde_json::{Value, json};
use slotscope::model::{Incomplete, Outcome, Timing};

use crate::support::*;

fn assert_contains(got: &Value, want: &Value, place: &str) {
    match want {
        Value::Object(members) => members
            .iter()
            .for_each(|(key, want)| assert_contains(got.get(key).expect(key), want, &format!("{place}.{key}"))),
        Value::Array(items) => {
            assert_eq!(got.as_array().unwrap().len(), items.len(), "{place}");
            items.iter().enumerate().for_each(|(at, want)| assert_contains(&got[at], want, &format!("{place}[{at}]")));
        }
        Value::Number(want) => {
            assert!((got.as_f64().expect(place) - want.as_f64().unwrap()).abs() < 5e-5, "{place}: {got} is not {want}")
        }
        _ => assert_eq!(got, want, "{place}"),
    }
}

#[test]
fn every_fixture_gives_its_expected_figures() {
    let file = |case: &str, name| std::fs::read_to_string(logs(case)[0].with_file_name(name));
    // The few logs that have no such figures have tests of their own.
    let cases =
        Vec::from_iter(cases().into_iter().filter_map(|case| Some((file(&case, "expected.jsonl").ok()?, case))));
    assert!(!cases.is_empty());
    for (expected, case) in cases {
        let done = run(
            binary(&format!("report --format json {}", file(&case, "args.txt").unwrap_or_default())).args(logs(&case)),
            "",
        );
        let want: Value = expected.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
        assert_contains(&done.json().into(), &want, &case);
    }
}

#[test]
fn outcomes_are_kept_apart() {
    use Outcome::*;
    for (case, want) in [
        ("skip_xfail", &[(Xpassed, 1), (Skipped, 2), (Xfailed, 2), (Failed, 1)][..]),
        ("unittest_subtest", &[(Passed, 2), (Failed, 1)]),
        ("rerun_old_serial", &[(Passed, 7), (Rerun, 6), (Failed, 1)]),
        ("flaky_plugin", &[(Passed, 4), (Rerun, 3), (Failed, 1)]),
        ("forked", &[(Passed, 4), (Crashed, 1)]),
        ("hung_test_killed_n2", &[(Passed, 28), (Unfinished, 1)]),
    ] {
        assert_eq!(Vec::from_iter(figures(bytes(case)).attempts), want, "{case}");
    }
}

#[test]
fn runs_that_stopped_early_are_incomplete() {
    for (case, want) in [
        ("sigkill_gz", Some(Incomplete::NoFinish)),
        ("sigint_xdist", Some(Incomplete::Interrupted)),
        ("pytest_exit", Some(Incomplete::Interrupted)),
        ("collection_mismatch_xdist", Some(Incomplete::CollectionErrors)),
        ("xdist_crash_no_restart", Some(Incomplete::GapsInCollection(1))),
        ("xdist_crash_exit", None),
        ("xdist_crash_in_setup", None),
        ("keep_duplicates", None),
        ("rerun_old_serial", None),
        ("no_tests", None),
    ] {
        assert_eq!(figures(bytes(case)).incomplete, want, "{case}");
    }
    let done = slotscope("report --format json --collected 10 -", bytes("serial"));
    assert_eq!(done.json()[0]["complete"], false);
}

#[test]
fn a_failure_whose_line_is_garbled_is_no_pass_and_makes_no_test_flaky() {
    let log =
        serial_run(0.0, serde_json::json!({}), &[("a", "rerun", 1.0), ("a", "failed", 1.0), ("b", "passed", 1.0)]);
    let damaged = log.replacen("\"failed\"", "", 1);
    let report = json_report(&damaged);
    let outcomes =
        Vec::from_iter(report["tests"].as_array().unwrap().iter().map(|test| test["outcome"].as_str().unwrap()));
    assert_eq!(outcomes, ["rerun", "unfinished", "passed"]);
    assert_eq!(report["flaky_tests"], serde_json::json!([]));
}

#[test]
fn garbled_lines_are_counted_and_the_first_is_named() {
    let repairs = figures(bytes("same_path_two_writers")).repairs;
    assert_eq!((repairs.garbled_lines, repairs.first_garbled_line), (2, Some(4)));
    for format in ["text", "json", "markdown", "html"] {
        assert!(
            slotscope(&format!("report --format {format} -"), bytes("same_path_two_writers"))
                .out
                .contains("the first at line 4")
        );
    }
    assert!(
        slotscope("report --format prometheus -", bytes("same_path_two_writers"))
            .out
            .contains("kind=\"garbled_line\"} 2\n")
    );
}

#[test]
fn a_frozen_clock_gives_no_figure_that_needs_one() {
    assert_eq!(read(bytes("clock_frozen_in_conftest")).timing, Timing::Frozen);
    let report = json_report(bytes("clock_frozen_in_conftest"));
    assert_eq!(report["session"]["observed_test_attempts"], 5);
    assert_eq!([&report["session"]["duration_seconds"], &report["tests"][0]["duration_seconds"]], [&Value::Null; 2]);
    assert_eq!(report["summary"]["phase_duration_seconds"], json!({}));
}

#[test]
fn a_cut_log_keeps_what_is_whole_and_its_identity() {
    let (whole, id) = (bytes("xdist_load"), read(bytes("xdist_load")).id);
    let mut attempts = 0;
    for length in (1000..whole.len() - 50).step_by(997) {
        let run = read(&whole[..length]);
        assert_eq!((&run.id, run.exit_status, run.repairs.garbled_lines), (&id, None, 0));
        assert!(run.attempts.len() >= attempts);
        attempts = run.attempts.len();
    }
    assert_eq!(attempts, 40);
}

#[test]
fn a_log_appended_to_a_cut_one_is_a_run_of_its_own() {
    let runs = read_all([&bytes("xdist_load")[..5000], &bytes("serial")].concat());
    assert_eq!(runs[0].exit_status, None);
    assert_eq!(runs[1], read(bytes("serial")));
}

#[test]
fn runs_with_identical_bytes_differ_by_label_and_time() {
    let id = |shard: &str, second| {
        let mut reader = slotscope::ingest::Reader::default();
        reader.labels.set("shard", shard).unwrap();
        let written = std::time::UNIX_EPOCH + std::time::Duration::from_secs(second);
        ["no_tests", "clock_frozen_in_conftest", "pytest_6.2"]
            .map(|case| reader.read(&bytes(case)[..], written).unwrap().remove(0).id)
    };
    assert_eq!(id("1", 5), id("1", 5));
    for other in [id("2", 5), id("1", 6)] {
        assert_eq!([0, 1, 2].map(|case| other[case] == id("1", 5)[case]), [false, false, true]);
    }
}

#[test]
fn a_subtest_that_is_reported_before_its_parent_still_fails_it() {
    let mut subtest = report("t", "", "call", 0.0, 0.0);
    (subtest["$report_type"], subtest["outcome"]) = ("SubTestReport".into(), "failed".into());
    let mut first = attempt("t", "", 0.0, 1.0);
    first[1]["outcome"] = "rerun".into();
    let log = session(
        [&[subtest.clone()][..], &first, &[subtest], &attempt("t", "", 1.0, 2.0), &attempt("u", "", 2.0, 3.0)].concat(),
    );
    assert_eq!(
        Vec::from_iter(read(log).attempts.iter().map(|attempt| attempt.outcome)),
        [Outcome::Rerun, Outcome::Failed, Outcome::Passed]
    );
}

#[test]
fn a_report_renamed_in_any_phase_goes_on_with_its_attempt() {
    for renamed in [&[0, 1, 2][..], &[1], &[0, 1], &[2]] {
        let test = |name: &str, start: f64| {
            let mut reports = attempt(name, "", start, start + 1.0);
            renamed.iter().for_each(|&phase| reports[phase]["nodeid"] = format!("{name} - described").into());
            [json!({"$report_type": "TestStart", "nodeid": name, "start": EPOCH + start})].into_iter().chain(reports)
        };
        let figures = figures(session(test("a", 0.0).chain(test("b", 1.0))));
        assert_eq!((figures.collected, figures.target.slots, figures.incomplete), (2, 1, None), "{renamed:?}");
        assert_eq!(Vec::from_iter(figures.attempts), [(Outcome::Passed, 2)], "{renamed:?}");
    }
}

#[test]
fn a_plain_log_that_may_lack_tests_is_incomplete_unless_their_number_is_given() {
    let numbered = |place: u32| {
        attempt(&format!("t{place}"), "gw0", place.into(), f64::from(place) + 1.0).map(|mut report| {
            report["item_index"] = place.into();
            report
        })
    };
    let crash = json!({
        "$report_type": "TestReport", "nodeid": "t1", "when": "???", "outcome": "failed", "node": "<WorkerController gw0>",
    });
    for (log, tests, want) in [
        (session([0, 1, 4].into_iter().flat_map(numbered)).into_bytes(), 3, Incomplete::GapsInCollection(2)),
        (session(numbered(0).into_iter().chain([crash])).into_bytes(), 2, Incomplete::WorkerNotReplaced),
        (session(numbered(0)).replace("status\":0", "status\":1").into_bytes(), 1, Incomplete::UnexplainedFailure),
        (bytes("maxfail_serial"), 2, Incomplete::StopsAtFailure),
    ] {
        assert_eq!(figures(&log).incomplete, Some(want));
        assert_eq!(slotscope("check --min-utilization 0 -", &log).status, 2, "{want:?}");
        assert_eq!(slotscope(&format!("check --min-utilization 0 --collected {tests} -"), &log).status, 0, "{want:?}");
    }
}

#[test]
fn runs_without_timestamps_that_begin_alike_stay_two_runs() {
    let first = String::from_utf8(bytes("pytest_6.2")).unwrap();
    let (before, after) = first.rsplit_once("\"duration\": 0.").unwrap();
    let second = format!("{before}\"duration\": 1.{after}");
    let cut_copy = &first[..=first[..first.len() / 2].rfind('\n').unwrap()];
    let reports = slotscope("report --format json -", [&first, &second, cut_copy, &second].concat()).json();
    let ids: Vec<_> = reports.iter().map(|report| report["run_id"].as_str().unwrap()).collect();
    // The id that 0.1.0 gave, and stored.
    assert_eq!([ids[0], ids[2]], ["5791de1d8e7e6cb6"; 2]);
    assert!(ids[1] != ids[0] && ids[1] == ids[3]);
}

#[test]
fn a_last_test_that_failed_and_logged_no_teardown_leaves_the_run_complete() {
    let [setup, mut call, _] = attempt("t", "gw0", 0.0, 1.0);
    call["outcome"] = "failed".into();
    assert_eq!(figures(session([setup, call])).incomplete, None);
}
