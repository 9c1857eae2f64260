//! The verdict, the findings and the advice speak with one voice.

use serde_json::{Value, json};
use slotscope::engine::Report;
use slotscope::engine::simulate::Advice;
use slotscope::export::Explanation;

use crate::recordings::*;
use crate::support::*;

fn finding<'a>(report: &'a Value, kind: &str) -> &'a Value {
    report["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == kind).unwrap()
}

fn full_pool() -> Recording {
    Recording::of(200, Time::computing(0.1, 1.0), 2, 2)
}

#[test]
fn the_headline_names_the_biggest_thing_to_act_on() {
    let mostly_waiting = Time { cpu: 0.03, runqueue: 0.0, wait: 0.07 };
    for (run, kind, words) in [
        (full_pool(), "full", "The pool was full"),
        (Recording { startup: 160.0, ..full_pool() }, "startup", "Start-up took 94%"),
        (Recording { wrap_up: 11.0, ..full_pool() }, "wrap_up", "Wrap-up took 50%"),
        (Recording::of(200, mostly_waiting, 2, 2), "waiting", "blocked for 62%"),
        (Recording::of(200, Time::computing(0.1, 2.0), 2, 2), "oversubscribed", "for 50% of their time"),
        (Recording { between: Time::computing(0.05, 1.0), ..full_pool() }, "gaps", "took 31%"),
    ] {
        let verdict = &json_report(run.log())["verdict"];
        assert!(verdict["kind"] == kind && verdict["text"].as_str().unwrap().contains(words), "{kind}: {verdict}");
    }
    let mut crashed = read(bytes("xdist_crash_exit"));
    crashed.options.collected = Some(crashed.tests.len() as u32);
    let report = Report::new(crashed, 1);
    let verdict = Explanation::of(&report).verdict;
    assert!(verdict.kind == "crashed" && verdict.text.contains("test_work[1]"), "{verdict:?}");
    assert_eq!(report.advice, Advice::Crashed);
    assert!(json_report(bytes("hung_test_killed_n2"))["verdict"]["text"].as_str().unwrap().contains("test_hangs"));
}

#[test]
fn findings_go_by_their_saving_and_name_no_setting_but_the_advised() {
    let logs = cases().into_iter().filter_map(|case| logs(&case).into_iter().next());
    let mut advised = 0;
    for report in logs.flat_map(|log| slotscope("report --format json -", std::fs::read(log).unwrap()).json()) {
        let findings = report["findings"].as_array().unwrap();
        let ranked = findings.iter().filter(|finding| finding["kind"] != "unfinished" && finding["kind"] != "crashed");
        assert!(ranked.map(|finding| -number(finding, "saving_seconds")).is_sorted(), "{findings:?}");

        let mut remedies = String::from_iter(findings.iter().map(|finding| finding["remedy"].as_str().unwrap()));
        for suggestion in report["advice"]["suggestions"].as_array().unwrap() {
            let remedy = format!("Use {}.", suggestion["options"].as_str().unwrap());
            assert!(remedies.contains(&remedy), "{remedy} {remedies}");
            (remedies, advised) = (remedies.replace(&remedy, ""), advised + 1);
        }
        assert!(
            !["--dist", "-n ", "worksteal", "fewer workers"].iter().any(|word| remedies.contains(word)),
            "{remedies}"
        );
    }
    assert!(advised > 3);
}

#[test]
fn wait_is_the_same_in_the_account_and_in_the_findings() {
    let mut run = Recording::of(200, Time::asleep(0.05), 2, 2);
    run.tests[7].1 = Time::asleep(2.05);
    let report = json_report(run.log());
    assert_close(number(&report["account"]["parts"], "wait"), 12.0, 1e-3);
    assert_eq!(finding(&report, "waiting")["lost_slot_seconds"], report["account"]["parts"]["wait"]);
}

#[test]
fn time_between_tests_is_split_and_a_busy_controller_is_named() {
    let between = Time { cpu: 0.01, runqueue: 0.002, wait: 0.2 };
    let run = Recording { between, ..Recording::of(102, Time::computing(0.01, 1.0), 2, 4) };
    let report = json_report(run.log());
    for (key, seconds) in [("cpu_seconds", 1.0), ("runqueue_seconds", 0.2), ("wait_seconds", 20.0)] {
        assert_close(number(&report["between_tests"], key), seconds, 1e-3);
    }
    assert_eq!([&report["findings"][0]["kind"], &report["underfill_windows"][0]["cause"]], ["between_tests"; 2]);

    let report = json_report(Recording { session: json!({"controller_cpu": nanos(10.0)}), ..run }.log());
    assert_eq!([&report["verdict"]["kind"], &report["underfill_windows"][0]["cause"]], ["controller"; 2]);
}

#[test]
fn start_up_is_split_and_the_slowest_files_are_named() {
    let file = |path, seconds| json!({"path": path, "used": Time::computing(seconds, 1.0).counters()});
    let session = json!({"collecting": nanos(6.0), "collected_files": [file("t000.py", 0.5), file("t001.py", 5.0)]});
    let report = json_report(Recording { startup: 8.0, session, ..full_pool() }.log());
    assert_eq!(
        finding(&report, "startup")["text"],
        "Before the first test, imports took 2.00 s and collection 6.00 s. \
         The slowest files to collect: t001.py (5.00 s), t000.py (0.50 s)."
    );
    assert_eq!(report["startup"]["slowest_files"][0], json!({"path": "t001.py", "seconds": 5.0}));
}

#[test]
fn a_report_explains_its_terms_where_they_first_appear() {
    for format in ["text", "markdown"] {
        let text = slotscope(&format!("report --format {format} -"), bytes("xdist_loadfile")).out;
        for (term, meaning) in [("slot-s", "slots × seconds"), ("Underfill", "still to run"), ("drain", "at the end")]
        {
            let first = text.lines().find(|line| line.contains(term)).unwrap();
            assert!(first.contains(meaning), "{first}");
        }
        assert!(!text.contains("replay") && !text.contains("queued"), "{text}");
    }
}
