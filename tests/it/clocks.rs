//! Clocks that tests fake, in more ways than the fixtures show.

use serde_json::Value;
use slotscope::model::{Phase, Timing};

use crate::support::*;

const DAY: f64 = 86_400.0;

/// Five serial tests of `length` seconds. From within the second's set-up to within the fourth's tear-down, the wall clock
/// shows `faked(real)`. freezegun also swaps the clock behind `duration` for that one.
fn five_tests(length: f64, swaps_durations: bool, faked: impl Fn(f64) -> f64) -> String {
    let reports = (0..5).flat_map(|test| {
        let at = |offset: f64| f64::from(test) * (length + 0.003) + offset;
        [("setup", 0.0, 0.001), ("call", 0.001, 0.001 + length), ("teardown", 0.001 + length, 0.002 + length)]
            .map(|(when, start, stop)| (test, when, at(start), at(stop)))
    });
    let is_faked = |time: f64| (length + 0.0035..4.0 * length + 0.0105).contains(&time);
    let wall = |time| if is_faked(time) { faked(time) } else { time };
    let counter = |time| if is_faked(time) && swaps_durations { EPOCH + faked(time) } else { time };
    session(reports.map(|(test, when, start, stop)| {
        let mut report = report(&format!("t{test}"), "", when, wall(start), wall(stop));
        report["duration"] = Value::from(counter(stop) - counter(start));
        report
    }))
}

#[test]
fn a_module_that_moves_or_stops_the_clock_keeps_the_run_its_length() {
    for length in [0.2, 3.0] {
        for shift in [-DAY, -30.0, 30.0, DAY, -9000.0 * DAY] {
            for (swaps_durations, ticks) in [(false, true), (false, false), (true, true), (true, false)] {
                let log = five_tests(length, swaps_durations, |time| if ticks { time + shift } else { shift });
                let figures = figures(log).concurrency.unwrap();
                let case = format!("{length} {shift} {swaps_durations} {ticks}: {figures:?}");
                assert!((figures.duration / (5.0 * length) - 1.0).abs() < 0.03, "{case}");
                assert!((figures.area / (5.0 * length) - 1.0).abs() < 0.03 && figures.peak_active == 1, "{case}");
            }
        }
    }
}

#[test]
fn a_real_day_long_shift_is_taken_out() {
    assert_close(figures(bytes("clock_shifted_one_day")).duration().unwrap(), 1.0, 0.02);
}

#[test]
fn a_suspended_laptop_is_taken_out_of_each_worker() {
    let worker = |id: &str| {
        let mut asleep = attempt(&format!("{id}a"), id, 0.0, 3601.0);
        asleep[1]["duration"] = 1.into();
        asleep.into_iter().chain(attempt(&format!("{id}b"), id, 3601.0, 3602.0))
    };
    let figures = figures(session(worker("gw0").chain(worker("gw1"))));
    assert_eq!((figures.duration(), figures.utilization(), figures.repairs.clock), (Some(2.0), Some(1.0), 2));
}

#[test]
fn a_wall_clock_stopped_from_the_start_leaves_only_durations() {
    let log = session((0..4).flat_map(|test| {
        let mut reports = attempt(&format!("t{test}"), "", 0.0, 0.0);
        reports[1]["duration"] = 0.25.into();
        reports
    }));
    assert_eq!(read(&log).timing, Timing::FrozenWallClock);
    assert_eq!((figures(&log).duration(), figures(&log).phases[Phase::Call]), (None, Some(1.0)));
}
