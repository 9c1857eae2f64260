//! The front page, the list of builds, and the search.

use crate::engine::trend::{Direction, USUAL_BUILDS};
use crate::export::digest::pipeline_name;
use crate::export::site::{Address, BuildsPage, Glance, Overview, SearchPage};
use crate::model::{Build, Pipeline, WEEK, seconds};
use crate::server::query::{self, Listing};
use crate::server::reply::Refusal;
use crate::server::state::State;
use crate::store::{Column, Error, Filter, Page, View};

/// The front page has at most this many pipelines. The search finds the others.
const MAX_GLANCES: usize = 100;
/// Three times as many builds as are needed are read, since some are incomplete.
const BUILDS_AT_A_GLANCE: u32 = 3 * USUAL_BUILDS as u32;
/// A shorter text would be the beginning of too many commits.
const SHORTEST_COMMIT: usize = 4;

pub fn builds(state: &State, here: &Address) -> Result<BuildsPage, Refusal> {
    Ok(listed(state, &Listing::parse(here.query.clone(), 100)?)?)
}

fn listed(state: &State, Listing { filter, before, limit }: &Listing) -> Result<BuildsPage, Error> {
    let Page { items, next } = state.read(|view| view.recent_builds(filter, *before, *limit))?;
    Ok(BuildsPage { builds: items, next: next.map(|next| next.to_string()) })
}

pub fn overview(state: &State, here: &Address) -> Result<Overview, Refusal> {
    let listing = Listing::parse(here.query.clone(), 20)?;
    let pipelines = state.read(|view| view.pipelines(&listing.filter))?;
    let glances =
        pipelines.iter().take(MAX_GLANCES).map(|pipeline| state.read(|view| glance(view, pipeline, &listing.filter)));
    let mut live = state.live();
    live.retain(|run| listing.filter.admits_labels(&run.progress.labels));
    Ok(Overview {
        glances: glances.collect::<Result<_, _>>()?,
        pipelines: pipelines.len(),
        live,
        latest: listed(state, &listing)?,
    })
}

/// A pipeline as it was at the end of the filter's time, on the filter's branch or else its main one.
fn glance(view: &View, pipeline: &Pipeline, filter: &Filter) -> Result<Glance, Error> {
    let own = Filter::default().within(pipeline.clone()).during(f64::MIN..filter.finished.end);
    let branch = filter.label(Column::Branch).map_or_else(|| view.main_branch(&own), |branch| Ok(branch.into()))?;
    let of_branch = own.clone().with(Column::Branch, &branch);
    let builds = view.points(&of_branch, BUILDS_AT_A_GLANCE)?;

    // A pipeline that is younger than a week is set against its first builds, and a slow one against those before its latest.
    let oldest_of_the_usual = builds.iter().rev().take(USUAL_BUILDS).next_back().map_or(0.0, |build| build.finished_at);
    let a_week_before = builds.last().map_or(0.0, |last| last.finished_at - seconds(WEEK));
    let earlier_than = |end: f64| of_branch.clone().during(f64::MIN..end);
    let mut earlier = view.points(&earlier_than(a_week_before.min(oldest_of_the_usual)), BUILDS_AT_A_GLANCE)?;
    if earlier.len() < USUAL_BUILDS {
        earlier = view.first_points(&earlier_than(oldest_of_the_usual), USUAL_BUILDS as u32)?;
    }

    let last_at = view.newest_finish(&own)?.unwrap_or_default();
    let week = view.point_sums(&own.during(last_at - seconds(WEEK)..last_at.next_up()))?;
    Ok(Glance {
        pipeline: pipeline.clone(),
        direction: Direction::between(&earlier, &builds),
        branch,
        builds,
        week,
        last_at,
    })
}

pub fn search(state: &State, here: &Address) -> Result<SearchPage, Refusal> {
    query::allow_only(&here.query, &["q"])?;
    let text = here.get("q").map(str::trim).filter(|text| !text.is_empty());
    let text = text.ok_or_else(|| Refusal::bad_request("q is needed: a commit, a branch, a build or a test"))?;
    Ok(state.read(|view| {
        let mut pipelines = view.pipelines(&Filter::default())?;
        pipelines.retain(|pipeline| pipeline_name(pipeline).to_lowercase().contains(&text.to_lowercase()));
        pipelines.truncate(SearchPage::MOST as usize);
        Ok(SearchPage {
            text: text.into(),
            pipelines,
            branches: view.branches_with(text, SearchPage::MOST)?,
            builds: builds_named(view, text)?,
            tests: view.test_ids_with(text, SearchPage::MOST)?,
        })
    })?)
}

/// Those with such a run, label, commit or branch, the closest kind of match first.
fn builds_named(view: &View, text: &str) -> Result<Vec<Build>, Error> {
    let mut builds = Vec::from_iter(text.parse().ok().map(|run_id| view.build_with(run_id)).transpose()?.flatten());
    // Pages show a build as "build 12", and CI services as "#12".
    let (name, commit) = (text.trim_start_matches("build ").trim_start_matches('#'), text.to_lowercase());
    for (column, value) in [
        (Column::Build, text),
        (Column::Build, name),
        (Column::Commit, text),
        (Column::Commit, &commit),
        (Column::Branch, text),
    ] {
        if value.len() >= if column == Column::Commit { SHORTEST_COMMIT } else { 1 } {
            builds.extend(view.recent_builds(&Filter::default().with(column, value), None, 20)?.items);
        }
    }
    let mut seen = foldhash::HashSet::default();
    builds.retain(|build| seen.insert(build.run_id()));
    Ok(builds)
}
