//! A test's result: its attempts, taken together.

use slotscope::model::{Outcome, seconds};

use crate::support::*;

#[test]
fn a_test_is_flaky_only_if_it_passed_in_the_end() {
    let tries = |test: &str, from: f64, outcomes: &[&str]| {
        let one = |(&outcome, start): (&&str, u8)| {
            let mut reports = attempt(test, "", from + f64::from(start), from + f64::from(start) + 1.0);
            reports[1]["outcome"] = outcome.into();
            reports
        };
        Vec::from_iter(outcomes.iter().zip(0..).flat_map(one))
    };
    let run = read(session(
        [
            tries("steady", 0.0, &["passed"]),
            tries("flaky", 1.0, &["rerun", "rerun", "passed"]),
            tries("broken", 4.0, &["rerun", "failed"]),
        ]
        .concat(),
    ));
    let results = run.results();
    let told =
        results.iter().map(|result| (result.id(), result.outcome(), result.is_flaky(), seconds(result.own_cost())));
    assert_eq!(
        Vec::from_iter(told),
        [
            ("steady", Outcome::Passed, false, 1.0),
            ("flaky", Outcome::Passed, true, 3.0),
            ("broken", Outcome::Failed, false, 2.0),
        ]
    );
    assert!(results.get("absent").is_none() && results.get("flaky").unwrap().own_time().is_none());
}

#[test]
fn every_attempt_of_a_real_log_is_in_the_result_of_its_test() {
    for case in ["rerun_old_serial", "flaky_plugin", "xdist_each", "xdist_crash_exit", "hung_test_killed_n2"] {
        let run = read(bytes(case));
        let results = run.results();
        assert_eq!(results.iter().map(|result| result.attempts().len()).sum::<usize>(), run.attempts.len(), "{case}");
        for attempt in &run.attempts {
            let result = results.get(run.test_id(attempt)).unwrap();
            assert!(result.attempts().any(|own| own == attempt), "{case}: {}", result.id());
        }
    }
}

#[test]
fn a_crash_or_a_hang_is_the_outcome_of_its_test() {
    for (case, test, want) in [
        ("xdist_crash_exit", "test_app.py::test_work[1]", Outcome::Crashed),
        ("hung_test_killed_n2", "test_hang.py::test_hangs", Outcome::Unfinished),
    ] {
        assert_eq!(read(bytes(case)).results().get(test).unwrap().outcome(), want);
    }
}

#[test]
fn a_crash_is_forgiven_only_if_its_test_was_put_back_in_the_queue() {
    // The second attempt could as well be another worker's under `--dist each`; only the crash's own report tells.
    for (logged, want) in [("rerun", (Outcome::Passed, true)), ("failed", (Outcome::Crashed, false))] {
        let mut crash = report("t", "", "???", 1.0, 1.0);
        (crash["outcome"], crash["node"]) = (logged.into(), "<WorkerController gw0>".into());
        let run = read(session(
            [report("t", "gw0", "setup", 0.0, 0.5), crash].into_iter().chain(attempt("t", "gw1", 2.0, 3.0)),
        ));
        let results = run.results();
        assert_eq!(results.get("t").map(|result| (result.outcome(), result.is_flaky())), Some(want));
    }
}

#[test]
fn of_one_test_on_several_workers_a_failure_counts_most_and_a_skip_least() {
    for (other, want) in [("skipped", Outcome::Passed), ("failed", Outcome::Failed)] {
        let mut second = attempt("t", "gw1", 0.0, 1.0);
        second[1]["outcome"] = other.into();
        let run = read(session([attempt("t", "gw0", 0.0, 1.0), second].concat()));
        assert_eq!(run.results().get("t").unwrap().outcome(), want);
    }
}

#[test]
fn a_set_up_that_the_flaky_plugin_hid_is_a_rerun() {
    let run = read(session([report("t", "", "teardown", 0.0, 0.5)].into_iter().chain(attempt("t", "", 1.0, 2.0))));
    assert!(run.results().get("t").unwrap().is_flaky());
}

#[test]
fn own_cost_leaves_out_shared_fixtures() {
    let run = read(include_bytes!("../fixtures/recorded.jsonl"));
    let results = run.results();
    let own: i64 = results.iter().map(|result| result.own_cost()).sum();
    let shared: i64 = run.attempts.iter().flat_map(|attempt| attempt.fixtures()).map(|cost| cost.used.wall).sum();
    assert!(shared > 0);
    assert_eq!(own + shared, run.attempts.iter().map(|attempt| attempt.length).sum::<i64>());
    for result in results.iter() {
        assert_close(result.own_time().unwrap().wall(), seconds(result.own_cost()), 0.01);
    }
}
