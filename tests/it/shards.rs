//! Builds: which runs make one, its figures, and what is said of it.

use serde_json::{Value, json};

use crate::support::*;

fn builds(logs: &[String]) -> Vec<Value> {
    let lines = slotscope("report --shards --format json -", logs.concat()).json();
    lines.into_iter().filter_map(|mut line| line.get_mut("build").map(Value::take)).collect()
}

/// Some keys of the one build that the logs make.
#[track_caller]
fn build(logs: &[String], keys: &str) -> Value {
    let [build] = builds(logs).try_into().unwrap();
    let value = |key| if key == "shards" { build[key].as_array().unwrap().len().into() } else { build[key].clone() };
    keys.split(' ').map(value).collect()
}

const FIGURES: &str = "shards duration_seconds utilization skew_slot_seconds";

#[test]
fn shards_are_never_overlaid() {
    assert_eq!(build(&[shard("1", 0.0, 8.0), shard("2", 100.0, 4.0)], FIGURES), json!([2, 8.0, 0.75, 8.0]));
}

#[test]
fn a_shard_that_ran_nothing_is_paid_idle_time() {
    assert_eq!(build(&[shard("1", 0.0, 8.0), shard("2", 0.0, 0.0)], FIGURES), json!([2, 8.0, 0.5, 16.0]));
}

#[test]
fn a_retry_replaces_its_first_try_and_unlabelled_runs_each_count() {
    let retried = [shard("1", 50.0, 4.0), shard("1", 0.0, 8.0), shard("2", 1.0, 4.0)];
    assert_eq!(build(&retried, FIGURES), json!([2, 4.0, 1.0, 0.0]));
    assert_eq!(build(&retried, "machine_seconds duplicated_tests"), json!([16.0, 0]));
    let unlabelled = [shard("", 50.0, 4.0), shard("", 0.0, 8.0), shard("", 0.0, 8.0)];
    assert_eq!(build(&unlabelled, FIGURES), json!([2, 8.0, 0.75, 8.0]));
}

#[test]
fn runs_of_one_shard_that_overlap_both_count_even_if_only_their_start_up_and_wrap_up_do() {
    let first = recorded(&shard("1", 0.0, 4.0), 0.0, 7.0);
    let legs = build(&[first.clone(), recorded(&shard("1", 10.0, 4.0), 6.0, 14.0)], "shards notes");
    assert!(legs[0] == 2 && legs[1][1].as_str().unwrap().contains("--variant"), "{legs}");
    assert_eq!(build(&[first, recorded(&shard("1", 10.0, 4.0), 8.0, 14.0)], "shards"), json!([1]));
}

#[test]
fn a_later_run_that_was_asked_for_other_tests_hides_no_failure() {
    let asked_for = |log: String, selection: u32| with_facts(&log, json!({"session": {"selection": selection}}));
    let failed = asked_for(shard("1", 0.0, 4.0).replace(r#""exitstatus":0"#, r#""exitstatus":1"#), 1);
    let followed_by = |selection| build(&[failed.clone(), asked_for(shard("1", 9.0, 4.0), selection)], "shards failed");
    assert_eq!([1, 2].map(followed_by), [json!([1, false]), json!([2, true])]);
}

#[test]
fn each_repository_and_variant_has_a_build_of_its_own() {
    let mut logs = Vec::new();
    for (repo, variant) in [("a", "py3.12"), ("a", "py3.13"), ("b", "py3.12")] {
        for name in ["1", "2"] {
            let facts = json!({"labels": {"repo": repo, "variant": variant}});
            logs.push(with_facts(&shard(name, logs.len() as f64, 4.0), facts));
        }
    }
    let found = builds(&logs);
    let found = found.iter().map(|build| json!([build["repo"], build["variant"], build["machine_seconds"]]));
    assert_eq!(Value::from_iter(found), json!([["a", "py3.12", 8.0], ["a", "py3.13", 8.0], ["b", "py3.12", 8.0]]));
}

#[test]
fn the_straggler_is_the_shard_with_the_longest_wall_time_and_the_account_sums_to_that() {
    let logs = [recorded(&shard("1", 1.0, 6.0), 0.0, 8.0), recorded(&shard("2", 11.0, 2.0), 0.0, 14.0)];
    let parts = json!({"startup": 24.0, "call": 16.0, "wrap_up": 4.0, "shard_skew": 12.0, "underfill": 0.0, "gaps": 0.0, "drain": 0.0});
    assert_eq!(
        build(&logs, "straggler wall_seconds duration_seconds machine_seconds account"),
        json!(["2", 14.0, 6.0, 22.0, {"paid_slot_seconds": 56.0, "parts": parts}])
    );
    let findings = build(&logs, "findings")[0].take();
    let kinds = findings.as_array().unwrap().iter().map(|finding| finding["kind"].clone());
    assert_eq!(Value::from_iter(kinds), json!(["startup", "shard_skew", "wrap_up"]));
    assert!(findings[1]["text"].as_str().unwrap().contains("shard 2, whose start-up took 11.0 s against 1.00 s"));
}

#[test]
fn a_missing_shard_shows_by_the_total_or_by_a_gap() {
    let of_three = |name| with_facts(&shard(name, 0.0, 4.0), json!({"session": {"shards": {"first": 1, "count": 3}}}));
    for (logs, missing, words) in [
        ([of_three("1"), of_three("2")], 1, "incomplete: shard 3 of 3 has no log"),
        (["1/4", "3/4"].map(|name| shard(name, 0.0, 4.0)), 2, "incomplete: shards 2, 4 of 4 have no log"),
        (["1", "3"].map(|name| shard(name, 0.0, 4.0)), 1, "incomplete: shard 2 has no log"),
        (["0", "1"].map(|name| shard(name, 0.0, 4.0)), 0, "The build passed"),
    ] {
        let found = build(&logs, "missing_shards complete verdict");
        assert_eq!((&found[0], &found[1]), (&json!(missing), &json!(missing == 0)));
        assert!(found[2].as_str().unwrap().contains(words), "{found}");
        assert_eq!(slotscope("check --shards -", logs.concat()).status, i32::from(missing > 0));
    }
}

#[test]
fn tests_that_ran_twice_are_named_and_those_left_out_are_counted_if_the_suite_s_size_is_known() {
    let logs = [shard("1", 0.0, 4.0), shard("2", 1.0, 4.0).replace("2-gw0", "1-gw0")];
    assert_eq!(build(&logs, "duplicated_tests duplicated_nodeids complete"), json!([1, ["1-gw0"], true]));
    assert_eq!(slotscope("check --shards -", logs.concat()).status, 1);
    let logs = logs.map(|log| with_facts(&log, json!({"session": {"unsplit_tests": 4}})));
    let found = build(&logs, "complete verdict");
    assert!(found[0] == false && found[1].as_str().unwrap().contains("1 of 4 tests ran in no shard"), "{found}");
}

#[test]
fn a_build_is_failed_whether_or_not_it_is_incomplete_and_until_its_shard_is_retried() {
    let failed = shard("1", 0.0, 4.0).replacen("passed", "failed", 1).replace(r#""exitstatus":0"#, r#""exitstatus":2"#);
    let killed = shard("1", 0.0, 4.0).replace("SessionFinish", "Nothing");
    assert_eq!(build(std::slice::from_ref(&failed), "failed complete"), json!([true, false]));
    assert_eq!(build(&[killed], "failed complete"), json!([false, false]));
    let retried = [failed, shard("1", 9.0, 4.0)];
    assert_eq!(build(&retried, "failed complete"), json!([false, true]));
    assert_eq!(slotscope("check --shards --max-underfill 1 -", retried.concat()).status, 0);
}

#[test]
fn full_shards_that_are_uneven_fail_the_gate_as_a_build() {
    let logs = shard("1", 0.0, 8.0) + &shard("2", 0.0, 2.0);
    let (alone, together) = (slotscope("check --min-utilization 0.7 -", &logs), "check --shards --min-utilization");
    assert!(alone.status == 0 && alone.err.contains("--shards"), "{}", alone.err);
    assert_eq!([0.7, 0.6].map(|least| slotscope(&format!("{together} {least} -"), &logs).status), [1, 0]);
    assert_eq!(slotscope(&format!("{together} 0 -"), logs + &shard("4", 0.0, 2.0)).status, 2);
}

#[test]
fn the_metrics_of_a_build_are_its_figures() {
    let text = slotscope("report --shards --format prometheus -", shard("1", 0.0, 8.0) + &shard("3", 0.0, 4.0)).out;
    let of_build = text.lines().filter_map(|line| line.strip_prefix("pytest_build_"));
    let of_build = Vec::from_iter(of_build.map(|line| line.replace(r#"{suite="pytest",build="9"}"#, "")));
    let expected = "finish_timestamp_seconds 1800000008, wall_seconds 8, machine_seconds 12, utilization_ratio 0.75, \
                    skew_slot_seconds 8, missing_shards 1, duplicated_tests 0, complete 0, failed 0";
    assert_eq!(of_build.join(", "), expected);
}

#[test]
fn the_text_names_the_straggler_by_its_label_or_else_by_its_file() {
    let text = slotscope("report --shards -", shard("1", 0.0, 4.0) + &shard("2", 1.0, 8.0)).out;
    assert!(
        text.contains("shard 2 (the straggler)") && text.contains("shard skew (done before the last shard) 25%"),
        "{text}"
    );
    let folder = tempfile::tempdir().unwrap();
    for (file, log) in [("api.jsonl", shard("", 0.0, 4.0)), ("web.jsonl", shard("", 1.0, 8.0))] {
        std::fs::write(folder.path().join(file), log).unwrap();
    }
    let text = run(binary("report --shards api.jsonl web.jsonl").current_dir(folder.path()), "").out;
    assert!(text.contains("waiting for web.jsonl") && text.contains("web.jsonl (the straggler)"), "{text}");
}
