//! Deletes runs, and publishes them again.

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;

use super::reply::{Refusal, blocking};
use super::routes::Shared;
use crate::format::api::Amended;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    suite: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Period {
    since: Timestamp,
    until: Option<Timestamp>,
    suite: Option<String>,
}

/// `DELETE /api/v1/runs/{run_id}`.
pub async fn delete_run(state: Shared, Path(run_id): Path<String>) -> Result<Json<Amended>, Refusal> {
    let no_such_run = || Refusal::new(StatusCode::NOT_FOUND, "no such run");
    let run_id = run_id.parse().map_err(|_| no_such_run())?;
    let was_there = blocking(move || Ok(state.write(|edit| edit.delete_run(run_id))?)).await?;
    was_there.then_some(Json(Amended { runs: 1 })).ok_or_else(no_such_run)
}

/// `DELETE /api/v1/runs?suite=NAME`.
pub async fn delete_suite(state: Shared, Query(Suite { suite }): Query<Suite>) -> Result<Json<Amended>, Refusal> {
    blocking(move || {
        let mut runs = 0;
        while let count @ 1.. = state.write(|edit| edit.delete_some_of_suite(&suite))? {
            runs += count;
        }
        (runs > 0).then_some(Json(Amended { runs })).ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "no such suite"))
    })
    .await
}

/// `POST /api/v1/republish?since=TIME`.
pub async fn republish(state: Shared, Query(period): Query<Period>) -> Result<Json<Amended>, Refusal> {
    let [since, until] =
        [period.since, period.until.unwrap_or(Timestamp::MAX)].map(|at| at.as_duration().as_secs_f64());
    let republish = move || Ok(state.write(|edit| edit.republish(since..until, period.suite.as_deref()))?);
    Ok(Json(Amended { runs: blocking(republish).await? }))
}
