//! The JSON of a pipeline's page.

use serde::Serialize;

use super::changes::ChangesKeys;
use super::{PipelineKeys, PipelinePage};
use crate::engine::trend::{Step, usual_wall};
use crate::export::json::{FlakyLine, PlacesKeys};
use crate::model::{BuildPoint, Flakiness};

#[derive(Serialize)]
pub struct Keys<'a> {
    #[serde(flatten)]
    pipeline: PipelineKeys<'a>,
    branch: &'a str,
    since_timestamp_seconds: f64,
    until_timestamp_seconds: f64,
    usual_wall_seconds: Option<f64>,
    flaky_share: Option<f64>,
    machine_seconds: Option<f64>,
    builds: Vec<PointKeys<'a>>,
    steps: Vec<StepKeys<'a>>,
    #[serde(flatten)]
    growth: ChangesKeys<'a>,
    places: Option<PlacesKeys<'a>>,
    flaky_tests: Option<Vec<FlakyLine<'a>>>,
}

#[derive(Serialize)]
struct PointKeys<'a> {
    run_id: String,
    name: Option<&'a str>,
    commit: Option<&'a str>,
    finish_timestamp_seconds: f64,
    wall_seconds: Option<f64>,
    machine_seconds: Option<f64>,
    utilization: Option<f64>,
    complete: bool,
    failed: bool,
    flaky: Option<bool>,
}

#[derive(Serialize)]
struct StepKeys<'a> {
    build: PointKeys<'a>,
    earliest: PointKeys<'a>,
    latest: PointKeys<'a>,
    change: f64,
    before_seconds: f64,
    after_seconds: f64,
    without_runqueue: bool,
    mostly_runqueue: bool,
}

impl<'a> Keys<'a> {
    pub fn of(page: &'a PipelinePage) -> Self {
        let point = |build: &'a BuildPoint| PointKeys {
            run_id: build.run_id.to_string(),
            name: build.name.as_deref(),
            commit: build.commit.as_deref(),
            finish_timestamp_seconds: build.finished_at,
            wall_seconds: build.wall,
            machine_seconds: build.machine_time,
            utilization: build.utilization,
            complete: build.is_complete,
            failed: build.has_failed,
            flaky: build.is_flaky,
        };
        let step = |step: &Step| StepKeys {
            build: point(&page.builds[step.build]),
            earliest: point(&page.builds[step.earliest]),
            latest: point(&page.builds[step.latest]),
            change: step.change(),
            before_seconds: step.before,
            after_seconds: step.after,
            without_runqueue: step.is_unqueued,
            mostly_runqueue: step.is_queueing,
        };
        let flaky = |found: &'a Flakiness| found.tests.iter().map(|test| FlakyLine::of(&page.pipeline, test)).collect();
        Self {
            pipeline: PipelineKeys::of(&page.pipeline),
            branch: &page.branch,
            since_timestamp_seconds: page.range.start,
            until_timestamp_seconds: page.range.end,
            usual_wall_seconds: usual_wall(page.in_range()),
            flaky_share: page.sums.flaky_share,
            machine_seconds: page.sums.machine_time,
            builds: page.in_range().iter().map(point).collect(),
            steps: page.steps.iter().map(step).collect(),
            growth: page.growth.keys(),
            places: page.places.as_ref().map(PlacesKeys::of),
            flaky_tests: page.flakiness.as_ref().map(flaky),
        }
    }
}
