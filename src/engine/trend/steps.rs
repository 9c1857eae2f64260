//! Lasting steps in a pipeline's wall time.
//!
//! Most of the noise on a shared runner is time that was spent queueing for a CPU, and a recording shows that time. So steps
//! are looked for without it first, and then in the plain wall time, where a move to a busier runner shows.

use std::ops::Range;

use super::series::{Cut, SHORTEST_LEVEL, Series};
use super::{BEYOND_CHANCE, NOTABLE_SHARE};
use crate::model::{BuildPoint, DAY, median, seconds};

/// With this many builds on each side of a range, its steps are the same as in any wider one. That covers two of the longest
/// levels, and a day of a busy branch.
pub const CONTEXT: usize = 400;

/// A change in wall time that lasted. Builds are given by their places in the list.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The build at which it most likely began.
    pub build: usize,
    /// The first and the last at which it may have.
    pub earliest: usize,
    pub latest: usize,
    /// The usual seconds on each side.
    pub before: f64,
    pub after: f64,
    /// Those leave out the time that tests queued for a CPU, which was too unsteady to show the step's height.
    pub is_unqueued: bool,
    /// Most of the step is in the time that tests queued for a CPU, and so it need not be the commit's doing.
    pub is_queueing: bool,
}

impl Step {
    /// As a share of the time before.
    pub fn change(&self) -> f64 {
        self.after / self.before - 1.0
    }
}

/// The steps in some builds of one branch, which come in order of time.
pub fn steps(builds: &[BuildPoint]) -> Vec<Step> {
    let recorded = Times::of(builds, |build| build.unqueued_wall);
    let (unqueued, queued) = (recorded.series(|build| build.unqueued_wall), recorded.series(|build| build.wall));
    let of_recorded = |cut: Cut| {
        let (height, of_wall) = (unqueued.height(&cut), queued.height(&cut));
        // Too many workers move time from the tests into the run queue, and the build is no faster for it.
        let may_show_in_wall = of_wall * height.signum() + BEYOND_CHANCE * queued.error(&cut) >= height.abs() / 2.0;
        let is_unqueued = (of_wall - height).abs() > height.abs() / 2.0;
        let shown = if is_unqueued { &unqueued } else { &queued };
        may_show_in_wall.then(|| Step { is_unqueued, ..recorded.step(&cut, unqueued.doubt(&cut), shown) })
    };
    let mut steps = Vec::from_iter(unqueued.cuts().into_iter().filter_map(of_recorded));

    let all = Times::of(builds, |build| build.wall);
    let walls = all.series(|build| build.wall);
    let is_new = |step: &Step| steps.iter().all(|known| known.build.abs_diff(step.build) >= SHORTEST_LEVEL);
    let of_walls = walls.cuts().into_iter().map(|cut| {
        let step = all.step(&cut, walls.doubt(&cut), &walls);
        let [before, after] = [&cut.before, &cut.after].map(|level| {
            usual(&builds[all.places[level.start]..=all.places[level.end - 1]], |build| build.unqueued_wall)
        });
        let of_the_work = before.zip(after).map(|(before, after)| (after - before) / (step.after - step.before));
        Step { is_queueing: of_the_work.is_some_and(|share| share < 0.5), ..step }
    });
    steps.extend(Vec::from_iter(of_walls.filter(is_new)));
    steps.sort_by_key(|step| step.build);
    let mut steps = without_passing_ones(steps, builds);
    steps.retain(|step| !is_as_the_day_before(step, builds));
    steps
}

/// The builds that have some kind of time.
struct Times<'a> {
    builds: &'a [BuildPoint],
    places: Vec<usize>,
}

type Time = fn(&BuildPoint) -> Option<f64>;

/// The median, if there are enough builds to make a level.
fn usual(builds: &[BuildPoint], time: Time) -> Option<f64> {
    let mut times = Vec::from_iter(builds.iter().filter_map(|build| build.comparable_wall().and(time(build))));
    median(&mut times).filter(|_| times.len() >= SHORTEST_LEVEL)
}

impl<'a> Times<'a> {
    fn of(builds: &'a [BuildPoint], time: Time) -> Self {
        let has_it = |build: &BuildPoint| build.comparable_wall().and(time(build)).is_some_and(|time| time > 0.0);
        Self { builds, places: (0..builds.len()).filter(|&place| has_it(&builds[place])).collect() }
    }

    fn series(&self, time: Time) -> Series {
        Series::of_seconds(self.places.iter().filter_map(|&place| time(&self.builds[place])))
    }

    /// The step may also have begun in a build that was left out just before the first that shows it.
    fn step(&self, cut: &Cut, [earliest, latest]: [usize; 2], shown: &Series) -> Step {
        Step {
            build: self.places[cut.at()],
            earliest: self.places[earliest - 1] + 1,
            latest: self.places[latest],
            before: shown.mean(&cut.before).exp(),
            after: shown.mean(&cut.after).exp(),
            is_unqueued: false,
            is_queueing: false,
        }
    }
}

/// A step that the next one undoes within a day was a busy hour, or has been reverted.
fn without_passing_ones(steps: Vec<Step>, builds: &[BuildPoint]) -> Vec<Step> {
    let mut lasting: Vec<Step> = Vec::new();
    for step in steps {
        let is_undone = |last: &mut Step| {
            (last.change().ln_1p() + step.change().ln_1p()).abs() < NOTABLE_SHARE
                && builds[step.build].finished_at - builds[last.build].finished_at < seconds(DAY)
        };
        if lasting.pop_if(is_undone).is_none() {
            lasting.push(step);
        }
    }
    lasting
}

/// Runners are busy at the same hours each day, so the day after a step must differ from the same hours before it.
fn is_as_the_day_before(step: &Step, builds: &[BuildPoint]) -> bool {
    let time: Time = if step.is_unqueued { |build| build.unqueued_wall } else { |build| build.wall };
    let place_of = |at: f64| builds.partition_point(|build| build.finished_at < at);
    let usual_during = |hours: Range<f64>| usual(&builds[place_of(hours.start)..place_of(hours.end)], time);
    let (start, day) = (builds[step.build].finished_at, seconds(DAY));
    let end = builds[builds.len() - 1].finished_at.next_up().min(start + day);
    let both = usual_during(start - day..end - day).zip(usual_during(start..end));
    both.is_some_and(|(before, after)| {
        (after / before).ln().abs() < NOTABLE_SHARE.min(step.change().ln_1p().abs() / 2.0)
    })
}
