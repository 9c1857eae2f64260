//! What a build costs, and the choice between waiting and paying.

use serde_json::Value;

use crate::recordings::*;
use crate::support::*;

/// 160 s of CPU time on two workers and two CPUs, after 10 s of start-up and before 5 s of wrap-up.
fn computing() -> String {
    Recording { startup: 10.0, wrap_up: 5.0, ..Recording::of(1600, Time::computing(0.1, 1.0), 2, 2) }.log()
}

fn lines(options: &str, of_budget: bool) -> Vec<Value> {
    predict(computing(), options).into_iter().filter(|line| line["budget"] == of_budget).collect()
}

#[test]
fn on_one_machine_the_faster_setting_is_the_cheaper() {
    let log = Recording::of(400, Time::asleep(0.5), 4, 8).log();
    let [four, eight] = predict(log, "--workers 4,8 --dist load").try_into().unwrap();
    assert!(number(&four, "cost_slot_minutes") < number(&eight, "cost_slot_minutes"));
    assert_eq!([&four["cheapest"], &eight["cheapest"], &eight["fastest"]], [false, true, true]);
}

#[test]
fn a_job_is_billed_with_all_that_is_around_its_tests_and_rounded_up() {
    let bill = |options: &str| {
        let [line] = lines(&format!("--workers 2 --dist load {options}"), false).try_into().unwrap();
        (["wait_seconds", "machine_seconds"].map(|key| number(&line, key).round()), line["cost"].as_f64())
    };
    assert_eq!(bill(""), ([95.0, 95.0], None));
    assert_eq!(bill("--job-setup 30"), ([125.0, 125.0], None));
    assert_eq!(bill("--job-setup 30 --billing-step 60 --price 0.5"), ([125.0, 180.0], Some(1.5)));
    assert_eq!(bill("--job-setup 30 --billing-step 60 --price 0.5 --shards 2").0[1], 2.0 * 120.0);
    assert_eq!(bill("--billing-step 60 --price 0.5 --cores 4").1, Some(2.0));
    assert_eq!(bill("--billing-step 60 --price 2=0.5,4=0.75 --cores 4").1, Some(1.5));
}

#[test]
fn no_row_of_the_budget_beats_another_on_both_wait_and_cost() {
    for billing in ["--price 0.006", "--price 2=0.006,4=0.012,8=0.022 --job-setup 40 --billing-step 60"] {
        let mut offers = lines(billing, true);
        assert_eq!(offers.iter().filter(|offer| offer["current"] == true).count(), 1);
        assert!(offers[0]["cheapest"] == true && offers.iter().any(|offer| offer["fastest"] == true));
        let waits = |offer| ["low_wait_seconds", "wait_seconds", "high_wait_seconds"].map(|key| number(offer, key));
        assert!(offers.iter().map(waits).all(|[low, wait, high]| low < wait - 1.0 && wait + 1.0 < high));
        offers.retain(|offer| offer["current"] == false);
        assert!(offers.iter().any(|offer| offer["shards"] != 1) && offers.iter().any(|offer| offer["cores"] != 2.0));
        for pair in offers.windows(2) {
            let [costs, waits] = ["cost", "wait_seconds"].map(|key| [number(&pair[0], key), number(&pair[1], key)]);
            assert!(costs[0] < costs[1] && waits[0] > waits[1], "{pair:?}");
        }
    }
}

#[test]
fn a_price_that_cannot_be_used_is_refused_with_the_reason() {
    for (options, reason) in [
        ("--price $1", "without a currency"),
        ("--price 0", "above 0"),
        ("--price 2=1,2=3", "one for each size"),
        ("--price 2=1", "CPU times"),
    ] {
        let done = slotscope(&format!("simulate {options} -"), bytes("xdist_load"));
        assert!(done.status == 2 && done.err.contains(reason), "{options}: {}", done.err);
    }
}
