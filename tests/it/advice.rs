//! Predictions and advice on crowded runners, and from whole builds.

use serde_json::{Value, json};

use crate::recordings::*;
use crate::support::*;

fn predict_one(log: &str, options: &str) -> Value {
    let [prediction] = predict(log, &format!("--dist load {options}")).try_into().unwrap();
    prediction
}

fn width(prediction: &Value) -> f64 {
    (number(prediction, "high_seconds") - number(prediction, "low_seconds")) / number(prediction, "duration_seconds")
}

#[test]
fn run_queue_time_that_the_workers_cannot_explain_is_other_programs_load() {
    let beside_four = Recording::of(200, Time::computing(0.1, 3.0), 2, 2).log();
    let advice = &json_report(&beside_four)["advice"];
    assert_close(number(advice, "other_threads"), 4.0, 0.1);
    assert!(number(advice, "replay_error") < 0.01);
    // More workers would only take a larger share from the others, and be slower once those had gone.
    assert_eq!(advice["suggestions"], json!([]));
    assert_close(number(&predict_one(&beside_four, "--workers 1"), "duration_seconds"), 20.0 * 2.5, 2.0);

    let among_themselves = Recording::of(200, Time::computing(0.1, 2.0), 4, 2).log();
    assert_eq!(json_report(among_themselves)["advice"]["other_threads"], Value::Null);
}

#[test]
fn a_quota_counts_with_its_fraction() {
    let run = Recording { session: json!({"cpu_quota": 1.5}), ..Recording::of(300, Time::computing(0.1, 2.0), 3, 2) };
    let prediction = predict_one(&run.log(), "--workers 3");
    assert_eq!((&prediction["cores"], &json_report(run.log())["advice"]["other_threads"]), (&json!(1.5), &Value::Null));
    assert_close(number(&prediction, "duration_seconds"), 30.0 / 1.5, 0.2);
}

#[test]
fn fewer_workers_are_advised_where_more_only_add_start_up_and_cpu_time() {
    let run = Recording { startup: 8.0, wrap_up: 1.5, ..Recording::of(200, Time::computing(0.1, 2.0), 4, 2) };
    let advice = &json_report(run.log())["advice"]["suggestions"];
    assert_eq!((&advice[0]["options"], &advice[1]), (&json!("-n 2"), &Value::Null));
    let (start_up, wrap_up) = (8.0 / 2.0, 1.5 / 3.0);
    assert!((start_up + wrap_up..start_up + wrap_up + 0.5).contains(&number(&advice[0], "saving_seconds")), "{advice}");
}

#[test]
fn without_xdist_no_worker_has_reports_to_send() {
    let saving = |between: f64| {
        let quick = Recording::of(2000, Time::computing(0.0001, 1.0), 2, 2);
        let log = Recording { startup: 8.0, between: Time::computing(between, 1.0), ..quick }.log();
        // pytest takes half of the start-up before it starts any worker.
        let began = |before: i64| format!(r#""session_start":{}"#, (EPOCH as i64 - before) * 1_000_000_000);
        let advice = json_report(log.replace(&began(8), &began(4)))["advice"]["suggestions"][0].take();
        assert_eq!(advice["options"], "-n 0");
        number(&advice, "saving_seconds")
    };
    // Each of two workers spent 0.6 s between tests. One process alone spends a third of their 1.2 s.
    assert_close(saving(0.0006) - saving(0.0), 0.6 - 0.4, 0.02);
}

#[test]
fn builds_with_other_numbers_of_workers_teach_what_each_worker_adds_in_cpu_time() {
    let run =
        |start, cpu, workers| Recording { start, ..Recording::of(200, Time::computing(cpu, 1.0), workers, 8) }.log();
    let (on_two, on_four) = (run(0.0, 0.08, 2), run(100.0, 0.11, 4));
    let two = |log: &str| number(&predict_one(log, "--workers 2"), "duration_seconds");
    assert!(two(&on_four) > 10.5);
    assert_close(two(&(on_two + &on_four)), 8.0, 0.1);
}

#[test]
fn a_machine_whose_speed_varies_widens_the_ranges_and_keeps_the_advice() {
    let steady =
        Recording { between: Time::computing(0.001, 1.0), ..Recording::of(200, Time::computing(0.1, 1.0), 2, 3) };
    let [steady, unsteady] = [steady.log(), Recording { later_slowness: 1.3, ..steady }.log()];
    assert!(width(&predict_one(&steady, "--workers 2")) < 0.25 && width(&predict_one(&unsteady, "--workers 2")) > 0.5);
    let [sure, unsure] = [steady, unsteady].map(|log| json_report(log)["advice"]["suggestions"][0].take());
    assert_eq!([&sure["options"], &unsure["options"]], ["-n 3"; 2]);
    assert!(number(&unsure, "low_saving_seconds") < number(&sure, "low_saving_seconds") - 1.0);
}

#[test]
fn workers_that_took_turns_between_tests_of_a_plain_log_are_taken_to_compute() {
    // Every fourth pause loses a time slice.
    let on_half_the_workers = |length: f64| {
        let lane = |worker: u32| {
            (0..100).flat_map(move |at| {
                let start = f64::from(at) * (length + 0.0005) + f64::from(at / 4) * 0.003;
                attempt(&format!("t{}", 4 * at + worker), &format!("gw{worker}"), start, start + length)
            })
        };
        let log = session((0..4).flat_map(lane));
        number(&predict_one(&log, "--workers 2"), "duration_seconds") / figures(log).duration().unwrap()
    };
    assert_close(on_half_the_workers(0.1053), 1.0, 0.1);
    // This is a sleep of 0.1 s.
    assert_close(on_half_the_workers(0.1003), 2.0, 0.05);
}

/// Two shards of 100 tests, in which test number `n` sleeps for `length(n)`.
fn build(number: u32, length: impl Fn(usize) -> f64) -> Vec<String> {
    let mut all = Recording::of(200, Time::default(), 2, 2);
    all.tests.iter_mut().enumerate().for_each(|(at, (_, time))| *time = Time::asleep(length(at)));
    let shard = |(tests, shard): (&[_], u32)| {
        let labels = json!({"build": number.to_string(), "shard": shard.to_string()});
        let (start, session) = (f64::from(1000 * number + shard), json!({"shards": {"first": 1, "count": 2}}));
        Recording { tests: tests.to_vec(), start, labels, session, ..all.clone() }.log()
    };
    all.tests.chunks(100).zip(1..).map(shard).collect()
}

#[test]
fn a_sharded_build_is_simulated_as_one_suite() {
    let log = build(1, |test| if test < 100 { 0.3 } else { 0.1 }).concat();
    let durations = predict(&log, "--workers 2 --dist load --shards 1,2,4");
    for (prediction, seconds) in durations.iter().zip([20.0, 15.0, 5.0]) {
        assert_close(number(prediction, "duration_seconds"), seconds, 0.25);
        assert_eq!(prediction["current"], prediction["shards"] == 2);
    }
    assert_eq!(predict_one(&log, "--workers 2")["shards"], 2);
}

#[test]
fn one_shard_does_not_pass_for_the_whole_suite() {
    let text = slotscope("simulate -", &build(1, |_| 0.1)[0]).out;
    assert!(text.contains("shard 2 of 2 has no log") && !text.contains("Budget"), "{text}");
    let text = slotscope("simulate -", build(1, |_| 0.1).concat() + &build(2, |_| 0.1)[0]).out;
    assert!(text.starts_with("200 tests") && text.contains("lacking shards or tests: 1 newer build"), "{text}");
}

#[test]
fn several_builds_show_how_much_the_tests_vary() {
    let five = |length: fn(u32, usize) -> f64| {
        predict_one(&String::from_iter((1..=5).flat_map(|at| build(at, |test| length(at, test)))), "--workers 16")
    };
    let steady = five(|_, test| if test == 0 { 10.0 } else { 0.01 });
    let erratic = five(|build, test| if test == 0 { 4.0 + 2.0 * f64::from(build) } else { 0.01 });
    assert_close(number(&erratic, "duration_seconds"), number(&steady, "duration_seconds"), 1e-3);
    assert!(width(&steady) < 0.06 && width(&erratic) > 0.6, "{steady} {erratic}");
}
