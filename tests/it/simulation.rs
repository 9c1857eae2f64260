//! Predictions and advice, against real runs of one suite under each mode.

use slotscope::engine::simulate::{Advice, Caveat, Setting};
use slotscope::model::Dist;

use crate::support::*;

#[test]
fn any_run_of_the_suite_predicts_the_others() {
    for source in ["skew_serial", "xdist_load", "xdist_loadfile", "xdist_worksteal"] {
        for prediction in predict(bytes(source), "--workers 4 --dist load,worksteal,loadfile,loadscope") {
            let real = figures(bytes(&format!("xdist_{}", prediction["dist"].as_str().unwrap()))).duration().unwrap();
            assert_close(number(&prediction, "duration_seconds"), real, 0.05 * real);
            assert!(
                number(&prediction, "low_seconds") <= real && real <= number(&prediction, "high_seconds"),
                "{source}: {prediction}"
            );
            assert!(number(&prediction, "floor_seconds") <= real);
        }
    }
}

#[test]
fn the_mode_of_a_plain_log_is_recognised() {
    for dist in ["load", "worksteal", "loadfile", "loadscope"] {
        let predictions = predict(bytes(&format!("xdist_{dist}")), "");
        let current: Vec<_> = predictions.iter().filter(|prediction| prediction["current"] == true).collect();
        assert!(current.len() == 1 && current[0]["dist"] == dist && current[0]["workers"] == 4, "{dist}: {current:?}");
        assert_eq!(predictions, predict(bytes(&format!("xdist_{dist}")), ""));
    }
}

#[test]
fn an_inferred_session_fixture_is_paid_once_by_each_worker() {
    let durations = predict(bytes("xdist_session_fixture"), "--workers 1,12 --dist load");
    assert_close(number(&durations[0], "duration_seconds"), 2.2 + 12.0 * 0.115, 0.1);
    assert_close(number(&durations[1], "duration_seconds"), 2.2 + 0.1, 0.1);
}

#[test]
fn shards_divide_the_suite() {
    let [one, two] = predict(bytes("skew_serial"), "--workers 1 --dist load --shards 1,2").try_into().unwrap();
    assert_close(number(&two, "duration_seconds"), 4.8, 0.1);
    assert!(number(&two, "cost_slot_minutes") > number(&one, "cost_slot_minutes"));
}

#[test]
fn recorded_cpu_time_is_shared_over_the_cores() {
    let log = include_bytes!("../fixtures/recorded.jsonl");
    let duration =
        |cores: u32| number(&predict(log, &format!("--workers 8 --dist load --cores {cores}"))[0], "duration_seconds");
    assert!(duration(1) > number(&json_report(log)["summary"], "cpu_seconds") && duration(8) < 0.7 * duration(1));
}

#[test]
fn advice_holds_the_real_saving_and_says_what_it_assumes() {
    let advice = facts(bytes("xdist_loadfile")).advice;
    let [free] = advice.suggestions() else { panic!("{advice:?}") };
    let saved = figures(bytes("xdist_loadfile")).duration().unwrap() - figures(bytes("xdist_load")).duration().unwrap();
    assert_eq!(free.to, Setting { dist: Some(Dist::Load), ..free.from });
    assert!((free.low_saving..free.high_saving).contains(&saved), "{saved} s, against {free:?}");
    assert_eq!(free.caveats, [Caveat::SplitsUnits]);

    let serial = facts(bytes("skew_serial")).advice;
    assert_eq!(serial.suggestions()[0].caveats, [Caveat::FirstInParallel, Caveat::AssumesFreeCores]);
}

#[test]
fn no_advice_is_given_without_grounds() {
    assert_eq!(facts(bytes("sigint_xdist")).advice, Advice::Incomplete);

    let nothing_to_gain = facts(bytes("xdist_session_fixture")).advice;
    assert!(matches!(&nothing_to_gain, Advice::Simulated { suggestions, .. } if suggestions.is_empty()));

    let late_worker = session([attempt("a", "gw0", 0.0, 2.0), attempt("b", "gw1", 2.0, 4.0)].concat());
    assert_eq!(facts(late_worker).advice, Advice::PoorReplay(0.5));
}

#[test]
fn a_plain_logs_range_covers_tests_that_wait_and_tests_that_compute() {
    let [eight] = predict(bytes("skew_serial"), "--workers 8 --dist worksteal").try_into().unwrap();
    let serial = figures(bytes("skew_serial")).duration().unwrap();
    assert!(number(&eight, "low_seconds") < serial / 4.0 && number(&eight, "high_seconds") > serial / 2.0, "{eight}");
}

#[test]
fn a_long_set_up_in_one_file_may_be_a_session_fixture_that_later_files_need() {
    // On each worker, the second of three files has a set-up of 4 s. The tests take 0.1 s.
    let lane = |worker: usize| {
        (0..30).flat_map(move |at| {
            let (id, worker) = (format!("t{}.py::test_{at}", at / 10 * 2 + worker), format!("gw{worker}"));
            let call = 0.1 * at as f64 + if at >= 10 { 4.0 } else { 0.0 };
            let mut reports = attempt(&id, &worker, call, call + 0.1);
            reports[0] = report(&id, &worker, "setup", if at == 10 { call - 4.0 } else { call }, call);
            reports
        })
    };
    let log = with_facts(&session(lane(0).chain(lane(1))), serde_json::json!({"session": {"dist": "loadfile"}}));
    let [serial] = predict(log, "--workers 1 --dist loadfile").try_into().unwrap();
    let (if_of_session, if_of_modules) = (6.0 + 4.0, 6.0 + 2.0 * 4.0);
    assert!(
        number(&serial, "low_seconds") <= if_of_session && if_of_modules <= number(&serial, "high_seconds"),
        "{serial}"
    );
}

#[test]
fn runs_that_cannot_be_modelled_are_refused() {
    for (case, reason) in [("cooperative", "overlapped"), ("xdist_each", "--dist each"), ("pytest_6.2", "7.3")] {
        let done = slotscope("simulate -", bytes(case));
        assert!(done.status == 2 && done.err.contains(reason), "{case}: {}", done.err);
    }
}
