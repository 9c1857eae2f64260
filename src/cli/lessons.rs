//! Chooses the runs that `plan` and `simulate` learn from.

use std::collections::BTreeSet;

use anyhow::ensure;
use clap::Args;

use super::console::{Status, complain};
use crate::engine::simulate::Lesson;
use crate::export::digest::pipeline_name;
use crate::ingest::DistinctIds;
use crate::model::Pipeline;

#[derive(Args)]
pub struct Pipelines {
    /// Learn only from the runs of this repository
    #[arg(long)]
    pub repo: Option<String>,
    /// Learn only from the runs of this suite
    #[arg(long)]
    pub suite: Option<String>,
    /// Learn only from the runs of this leg of a matrix
    #[arg(long)]
    pub variant: Option<String>,
}

impl Pipelines {
    fn has(&self, pipeline: &Pipeline) -> bool {
        let is = |wanted: &Option<String>, label: Option<&str>| {
            wanted.as_deref().is_none_or(|own| own == label.unwrap_or(""))
        };
        is(&self.repo, pipeline.repo.as_deref())
            && is(&self.suite, Some(&pipeline.suite))
            && is(&self.variant, pipeline.variant.as_deref())
    }
}

/// Keeps those of the chosen pipelines, and reports any that nothing can be learnt from.
pub fn sift(lessons: &mut Vec<Lesson>, chosen: &Pipelines) -> anyhow::Result<Status> {
    DistinctIds::settle_all(lessons.iter_mut().map(|lesson| &mut lesson.summary));
    lessons.retain(|lesson| chosen.has(&lesson.summary.labels.pipeline()));
    ensure!(!lessons.is_empty(), "no run has that repository, suite and variant");
    of_one_suite(lessons.iter().map(|lesson| lesson.summary.labels.pipeline()))?;
    let mut status = Status::Done;
    for (lesson, why) in lessons.iter().filter_map(|lesson| Some((lesson, lesson.obstacle()?))) {
        status = complain(Status::BadInput, format_args!("cannot learn from run {}: {why}", lesson.summary.run_id));
    }
    Ok(status)
}

/// The legs of a matrix can share a plan, and two suites cannot.
pub fn of_one_suite(pipelines: impl Iterator<Item = Pipeline>) -> anyhow::Result<()> {
    let suites = BTreeSet::from_iter(pipelines.map(|pipeline| pipeline_name(&Pipeline { variant: None, ..pipeline })));
    ensure!(
        suites.len() <= 1,
        "the runs are of several suites ({}); choose one with --suite or --repo",
        Vec::from_iter(suites).join(", ")
    );
    Ok(())
}
