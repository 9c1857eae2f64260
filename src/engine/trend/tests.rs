//! Steps that are planted in real noise: unchanged suites, each run 200 times on a shared machine beside busy processes.

use super::*;
use crate::engine::analyze;
use crate::engine::test_runs::run_of;
use crate::model::{Build, TimeSplit};

const WAITING: &str = include_str!("../../../tests/fixtures/noise-waiting.csv");
const COMPUTING: &str = include_str!("../../../tests/fixtures/noise-computing.csv");

/// So far apart that no step is left out for being undone within a day.
const APART: f64 = 3.0 * 3600.0;

fn recorded(series: &str) -> Vec<BuildPoint> {
    let point = |(number, line): (usize, &str)| {
        let seconds = Vec::from_iter(line.split(',').map(|field| field.parse::<f64>().unwrap()));
        let [startup, duration, wrap_up, cpu, runqueue, wait] = seconds[..] else { panic!("{line}") };
        let mut run = analyze(&run_of(&[("test", 0, 0.0, duration)])).summary;
        (run.figures.startup, run.figures.wrap_up) = (Some(startup), Some(wrap_up));
        run.figures.time = Some(TimeSplit { cpu, runqueue: Some(runqueue), wait });
        BuildPoint { finished_at: number as f64 * APART, is_complete: true, ..BuildPoint::of(&Build::group([run])[0]) }
    };
    series.lines().skip(1).enumerate().map(point).collect()
}

fn made_up(count: usize, apart: f64, mut wall: impl FnMut(usize) -> f64) -> Vec<BuildPoint> {
    let point = |number| BuildPoint {
        finished_at: number as f64 * apart,
        wall: Some(wall(number)),
        utilization: Some(1.0),
        is_complete: true,
        ..BuildPoint::default()
    };
    (0..count).map(point).collect()
}

fn planted(builds: &[BuildPoint], at: usize, factor: f64) -> Vec<BuildPoint> {
    let mut builds = builds.to_vec();
    for build in &mut builds[at..] {
        [build.wall, build.unqueued_wall] = [build.wall, build.unqueued_wall].map(|time| Some(factor * time?));
    }
    builds
}

fn places(builds: &[BuildPoint]) -> Vec<usize> {
    steps(builds).iter().map(|step| step.build).collect()
}

/// Of the steps that were planted, the shares that were marked...
#[derive(Debug)]
struct Found {
    /// ...at all, 20 builds on,
    marked: f64,
    /// at the very build,
    exactly: f64,
    /// and with that build among those that it may have begun at.
    within_doubt: f64,
}

fn found(builds: &[BuildPoint], factor: f64) -> Found {
    let plantings = 40..builds.len() - 20;
    let near = |at: usize| {
        let step =
            steps(&planted(&builds[..at + 20], at, factor)).into_iter().find(|step| step.build.abs_diff(at) <= 10);
        step.map(|step| (at, step))
    };
    let marked = Vec::from_iter(plantings.clone().filter_map(near));
    let share = |holds: fn(usize, &Step) -> bool| {
        marked.iter().filter(|(at, step)| holds(*at, step)).count() as f64 / plantings.len() as f64
    };
    Found {
        marked: share(|_, _| true),
        exactly: share(|at, step| step.build == at),
        within_doubt: share(|at, step| (step.earliest..=step.latest).contains(&at)),
    }
}

#[test]
fn real_noise_has_no_step_at_any_time() {
    for builds in [WAITING, COMPUTING].map(recorded) {
        let marked = Vec::from_iter(
            (0..=builds.len()).map(|end| (end, places(&builds[..end]))).filter(|(_, at)| !at.is_empty()),
        );
        assert_eq!(marked, []);
    }
}

#[test]
fn a_step_of_a_tenth_is_found_at_its_build_within_twenty() {
    for factor in [1.1, 1.0 / 1.1] {
        let found = found(&recorded(WAITING), factor);
        assert!(found.marked == 1.0 && found.exactly > 0.9 && found.within_doubt > 0.97, "{found:?}");
    }
}

#[test]
fn four_times_the_noise_needs_a_higher_step() {
    let [fifth, half] = [1.2, 1.5].map(|factor| found(&recorded(COMPUTING), factor));
    assert!(fifth.marked > 0.5 && half.marked == 1.0 && half.exactly > 0.9, "{fifth:?} {half:?}");
}

#[test]
fn rush_hours_steady_growth_and_hung_builds_are_no_steps() {
    let mut chance = fastrand::Rng::with_seed(1);
    let mut noise = move || 1.0 + 0.05 * (chance.f64() + chance.f64() - 1.0);
    let of_the_day = |number: usize| (number % 300) as f64 / 300.0;
    let smooth = |number| 1.0 + 0.15 * (std::f64::consts::TAU * of_the_day(number)).sin();
    let sharp = |number| if (0.3..0.7).contains(&of_the_day(number)) { 1.3 } else { 1.0 };
    let growing = |number| 1.0 + number as f64 / 1000.0;
    let hanging = |number| if number % 50 < 3 { 30.0 } else { 1.0 };
    for (number, shape) in [&smooth as &dyn Fn(usize) -> f64, &sharp, &growing, &hanging].into_iter().enumerate() {
        assert_eq!(places(&made_up(3000, 288.0, |number| 100.0 * shape(number) * noise())), [0; 0], "shape {number}");
    }
}

#[test]
fn a_rush_hour_is_no_step_while_it_lasts_and_hides_none() {
    let rush = |number: usize| if (100..200).contains(&(number % 300)) { 130.0 } else { 100.0 };
    let builds = made_up(1500, 288.0, rush);
    assert_eq!(places(&builds[..750]), [0; 0]);
    let with_a_step = made_up(1500, 288.0, |number| rush(number) * if number < 850 { 1.0 } else { 1.2 });
    assert_eq!(places(&with_a_step), [850]);
}

#[test]
fn a_step_that_is_partly_undone_at_once_stays() {
    let wall = |number| {
        if number < 400 {
            100.0
        } else if number < 450 {
            150.0
        } else {
            120.0
        }
    };
    assert_eq!(places(&made_up(900, 288.0, wall)), [400, 450]);
}

#[test]
fn a_step_that_is_undone_days_later_is_two_and_incomplete_builds_do_not_count() {
    let mut builds = made_up(200, APART, |number| if (60..130).contains(&number) { 120.0 } else { 100.0 });
    for build in builds.iter_mut().skip(59).step_by(2) {
        (build.wall, build.is_complete) = (Some(5.0), false);
    }
    let [up, down] = &steps(&builds)[..] else { panic!("{:?}", places(&builds)) };
    assert_eq!([up.earliest, up.build, up.latest, down.build], [59, 60, 60, 130]);
    assert!((up.change() - 0.2).abs() < 1e-9);
}

#[test]
fn time_that_only_moves_into_the_run_queue_is_no_step_and_a_busier_runner_is_one() {
    let with = |wall: f64, unqueued: f64| {
        let mut builds = made_up(100, APART, |number| if number < 50 { 100.0 } else { wall });
        (0..100).for_each(|number| builds[number].unqueued_wall = Some(if number < 50 { 100.0 } else { unqueued }));
        Vec::from_iter(steps(&builds).iter().map(|step| (step.build, step.is_queueing)))
    };
    assert_eq!(
        [with(100.0, 60.0), with(140.0, 100.0), with(140.0, 140.0)],
        [vec![], vec![(50, true)], vec![(50, false)]]
    );
}

#[test]
fn a_direction_needs_more_than_chance() {
    let direction = |series, factor| {
        let builds = recorded(series);
        let found = Direction::between(&builds[..100], &planted(&builds, 100, factor)).unwrap();
        (found.is_steady, found.is_beyond_noise)
    };
    assert!(!direction(WAITING, 1.0).1 && !direction(COMPUTING, 1.0).1);
    assert_eq!([direction(WAITING, 1.5), direction(COMPUTING, 1.3)], [(false, true), (false, false)]);
}
