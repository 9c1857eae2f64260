//! One pipeline, and the comparison across one of its steps.

use std::ops::Range;

use axum::http::StatusCode;

use super::build::{build_with, places_of};
use super::logs::{self, compare_somehow, complete_builds, shards_of};
use super::run_id;
use crate::engine::trend::{self, CONTEXT};
use crate::export::site::{ALL_BRANCHES, Address, Figure, PipelinePage, StepPage};
use crate::model::{Build, BuildPoint, DAY, LabelName, Pipeline, median, seconds};
use crate::server::query;
use crate::server::reply::Refusal;
use crate::server::state::State;
use crate::server::test_history::{DEFAULT_DAYS, flakiness_of};
use crate::store::{Column, DAYS_OF_SUMS, Error, Filter, View};

const DAYS_BY_DEFAULT: u32 = 30;
const MAX_POINTS: u32 = 200_000;
const LATEST_BUILDS: u32 = 10;
/// How many builds stand for the beginning of a range, and for each side of a step.
const FIRST_BUILDS: usize = 5;
const BUILDS_BESIDE_A_STEP: usize = 10;

pub fn pipeline(state: &State, here: &Address) -> Result<PipelinePage, Refusal> {
    query::allow_only(&here.query, &["repo", "suite", "variant", "branch", "since", "until", "days", "figure"])?;
    let figure = here.get("figure").map_or(Ok(Figure::default()), str::parse);
    let figure = figure.map_err(|_| Refusal::bad_request("figure: must be wall, machine or utilization"))?;
    let pipeline = the_pipeline(state, &query::filter_of(&here.query, &["repo", "suite", "variant"])?)?;
    let own = Filter::default().within(pipeline.clone());
    let branch =
        here.get("branch").map_or_else(|| state.read(|view| view.main_branch(&own)), |branch| Ok(branch.into()))?;
    let of_branch = if branch == ALL_BRANCHES { own.clone() } else { own.clone().with(Column::Branch, &branch) };

    let days = query::days(here.get("days"), DAYS_BY_DEFAULT, DAYS_OF_SUMS)?;
    let newest = state.read(|view| Ok(view.newest_finish(&of_branch)?.or(view.newest_finish(&own)?)))?;
    let range = range(query::filter_of(&here.query, &["since", "until"])?.finished, days, newest.unwrap_or_default())?;
    let filter = of_branch.during(range.clone());
    let sums = state.read(|view| view.point_sums(&filter))?;
    if sums.builds > MAX_POINTS {
        return Err(Refusal::bad_request(format!(
            "over the limit of {MAX_POINTS} builds in one trend; choose a shorter range"
        )));
    }
    let (builds, shown) = state.read(|view| points_with_context(view, &filter))?;
    let mut steps = if branch == ALL_BRANCHES { Vec::new() } else { trend::steps(&builds) };
    steps.retain(|step| shown.contains(&step.build));

    let in_range = &builds[shown.clone()];
    let (tests, flakiness) = rayon::join(
        || {
            let Some(latest) = complete_builds(state, in_range.iter().rev(), 1)?.pop() else {
                return Ok((None, logs::no_baseline()));
            };
            let mut first = complete_builds(state, in_range[..in_range.len() / 2].iter(), FIRST_BUILDS)?;
            first.retain(|build| build.run_id() != latest.run_id());
            let shards = shards_of(state, &latest)?;
            Ok::<_, Error>((
                shards.as_deref().map(places_of),
                compare_somehow(state, &first, &latest, shards.as_deref())?,
            ))
        },
        || {
            state.read(|view| match view.next_run_to_enter()? {
                None => flakiness_of(view, pipeline.clone(), &filter, DEFAULT_DAYS).map(Some),
                Some(_) => Ok(None),
            })
        },
    );
    let (places, growth) = tests?;
    Ok(PipelinePage {
        branches: state.read(|view| view.recent_branches(&own))?,
        days: here.get("since").or(here.get("until")).is_none().then_some(days),
        latest: state.read(|view| view.recent_builds(&filter, None, LATEST_BUILDS))?.items,
        flakiness: flakiness?,
        pipeline,
        branch,
        range,
        figure,
        builds,
        shown,
        steps,
        sums,
        places,
        growth,
    })
}

fn the_pipeline(state: &State, filter: &Filter) -> Result<Pipeline, Refusal> {
    match <[Pipeline; 1]>::try_from(state.read(|view| view.pipelines(filter))?) {
        Ok([only]) => Ok(only),
        Err(none) if none.is_empty() => {
            Err(Refusal::new(StatusCode::NOT_FOUND, "no pipeline has such a repo, suite and variant"))
        }
        Err(_) => Err(Refusal::bad_request("several pipelines match; give repo, suite and variant")),
    }
}

/// What is not `given` counts back from the newest build, so that a pipeline that has gone quiet still has a trend.
fn range(given: Range<f64>, days: u32, newest: f64) -> Result<Range<f64>, Refusal> {
    let end = if given.end < f64::MAX { given.end } else { newest.max(given.start).next_up() };
    let start = if given.start > f64::MIN { given.start } else { end - f64::from(days) * seconds(DAY) };
    match (end - start) / seconds(DAY) {
        ..0.0 => Err(Refusal::bad_request("the range ends before it begins")),
        days if days > f64::from(DAYS_OF_SUMS) => Err(Refusal::bad_request(format!(
            "over the limit of {DAYS_OF_SUMS} days in one trend; choose a shorter range"
        ))),
        _ => Ok(start..end),
    }
}

/// The builds that pass a filter, with enough on each side to find their steps; and the places of those that pass.
fn points_with_context(view: &View, filter: &Filter) -> Result<(Vec<BuildPoint>, Range<usize>), Error> {
    let mut builds = view.points(&filter.clone().during(f64::MIN..filter.finished.start), CONTEXT as u32)?;
    let start = builds.len();
    builds.extend(view.first_points(filter, MAX_POINTS)?);
    let shown = start..builds.len();
    builds.extend(view.first_points(&filter.clone().during(filter.finished.end..f64::MAX), CONTEXT as u32)?);
    Ok((builds, shown))
}

pub fn step(state: &State, here: &Address) -> Result<StepPage, Refusal> {
    query::allow_only(&here.query, &["from"])?;
    let latest = build_with(state, run_id(here)?)?;
    let from = here.get("from").map(|id| build_with(state, id.parse().map_err(|_| Refusal::no_such_run())?));
    let earliest = from.transpose()?.unwrap_or_else(|| latest.clone());
    if earliest.pipeline != latest.pipeline || earliest.finished_at() > latest.finished_at() {
        return Err(Refusal::bad_request("from: must be an earlier build of the same pipeline"));
    }
    let branch = latest.labels().standard(LabelName::Branch).unwrap_or_default();
    let during = |range| Filter::default().within(latest.pipeline.clone()).with(Column::Branch, branch).during(range);
    let enough = 3 * BUILDS_BESIDE_A_STEP as u32;
    let before = state.read(|view| view.points(&during(f64::MIN..earliest.finished_at()), enough))?;
    let after = state.read(|view| view.first_points(&during(latest.finished_at()..f64::MAX), enough))?;
    let before = complete_builds(state, before.iter().rev(), BUILDS_BESIDE_A_STEP)?;
    let after = complete_builds(state, after.iter(), BUILDS_BESIDE_A_STEP)?;

    let typical = with_the_median_wall(&after).unwrap_or(&latest);
    let changes = compare_somehow(state, &before, typical, shards_of(state, typical)?.as_deref())?;
    Ok(StepPage { typical: typical.run_id(), earliest, latest, before, after, changes })
}

fn with_the_median_wall(builds: &[Build]) -> Option<&Build> {
    let usual = median(&mut Vec::from_iter(builds.iter().filter_map(|build| build.wall)))?;
    builds.iter().find(|build| build.wall == Some(usual))
}
