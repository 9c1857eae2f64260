//! One build, and one run.

use super::logs::{self, compare, complete_builds, shards_of};
use super::run_id;
use crate::engine::compare::Measured;
use crate::engine::trend::{USUAL_BUILDS, usual_wall};
use crate::engine::{Account, BuildReport, Member, Places, Report};
use crate::export::html::places;
use crate::export::site::{Address, BuildPage, FailedTest, RunPage};
use crate::model::{Build, DAY, Ending, LabelName, RunId, now, seconds};
use crate::server::query;
use crate::server::reply::Refusal;
use crate::server::state::State;
use crate::store::{Column, Filter};

/// As many as `slotscope compare --server` takes.
const BASELINE_BUILDS: usize = 10;

pub fn build_with(state: &State, run_id: RunId) -> Result<Build, Refusal> {
    state.read(|view| view.build_with(run_id))?.ok_or_else(Refusal::no_such_run)
}

pub fn places_of(shards: &[Measured]) -> Places {
    Places::of(&Vec::from_iter(shards.iter().map(|shard| &shard.run)), places::MOST)
}

pub fn build(state: &State, here: &Address) -> Result<BuildPage, Refusal> {
    query::allow_only(&here.query, &["base"])?;
    let build = build_with(state, run_id(here)?)?;
    let pipeline = Filter::default().within(build.pipeline.clone());
    let base =
        here.get("base").map_or_else(|| state.read(|view| view.main_branch(&pipeline)), |base| Ok(base.into()))?;
    let earlier_on = |branch: &str, most: usize| {
        let filter = pipeline.clone().with(Column::Branch, branch).during(f64::MIN..build.finished_at());
        let mut points = state.read(|view| view.points(&filter, most as u32))?;
        // A run from a clock far ahead counts from its arrival, so a build can come before itself.
        points.retain(|point| point.run_id != build.run_id());
        Ok::<_, Refusal>(points)
    };
    let earlier = earlier_on(&base, 3 * USUAL_BUILDS)?;
    let branch = build.labels().standard(LabelName::Branch).unwrap_or_default();
    let previous = earlier_on(branch, 1)?.pop();
    let later = pipeline.clone().with(Column::Branch, branch).during(build.finished_at()..f64::MAX);
    let next =
        state.read(|view| view.first_points(&later, 2))?.into_iter().find(|point| point.run_id != build.run_id());

    let (baseline, shards) =
        (complete_builds(state, earlier.iter().rev(), BASELINE_BUILDS)?, shards_of(state, &build)?);
    let changes = match &shards {
        _ if baseline.is_empty() => Some(logs::no_baseline()),
        Some(shards) => compare(state, &baseline, &build, shards)?,
        None => None,
    };
    Ok(BuildPage {
        places: shards.as_deref().map(places_of),
        failures: shards.as_deref().map(failures).unwrap_or_default(),
        base,
        usual_wall: usual_wall(&earlier),
        changes: changes.unwrap_or_else(logs::logs_are_gone),
        previous: previous.map(|point| point.run_id),
        next: next.map(|point| point.run_id),
        may_grow: build.missing.count > 0 && now() - build.finished_at() < seconds(DAY),
        report: match &shards {
            Some(shards) => BuildReport::of(build, &Vec::from_iter(Vec::from_iter(shards.iter().map(member)).iter())),
            None => BuildReport::of_figures(build),
        },
    })
}

fn member(Measured { run, summary }: &Measured) -> Member {
    Member {
        summary: summary.clone(),
        tests: run.tests.clone(),
        account: Account::of(run, &summary.figures),
        file: None,
    }
}

fn failures(shards: &[Measured]) -> Vec<FailedTest> {
    let mut failures = Vec::new();
    for Measured { run, summary } in shards {
        let shard = summary.labels.standard(LabelName::Shard);
        failures.extend(run.results().iter().filter_map(|result| {
            let ending = result.ending().filter(|ending| matches!(ending, Ending::Failed | Ending::Flaky))?;
            Some(FailedTest { id: result.id().into(), ending, run_id: summary.run_id, shard: shard.map(String::from) })
        }));
    }
    failures.sort_by_key(|failure| failure.ending == Ending::Flaky);
    failures
}

/// Its parameters are for the page's script.
pub fn run(state: &State, here: &Address) -> Result<RunPage, Refusal> {
    let run_id = run_id(here)?;
    let summary = state.read(|view| view.summary(run_id))?.ok_or_else(Refusal::no_such_run)?;
    let report = logs::run_of(state, &summary)?.map(|run| Report::new(run, 1));
    Ok(RunPage { summary, report, build: BuildReport::of_figures(build_with(state, run_id)?) })
}
