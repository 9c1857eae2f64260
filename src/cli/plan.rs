//! `slotscope plan`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum, value_parser};

use super::args::{Remote, one_of};
use super::baseline::Baseline;
use super::console::{Status, complain, say, to_output, to_stdout};
use super::lessons::{self, Pipelines, of_one_suite};
use super::{ci, inputs};
use crate::engine::simulate::{History, Lesson, Outlook};
use crate::export;
use crate::format::plan::to_text;
use crate::ingest::Reader;
use crate::model::{Dist, LabelName, Plan};
use crate::push::remote::{Failure, Selection, Server};

const EXAMPLES: &str = "\
The tests are those of the latest build, and each one's cost is its median over all. With --server, the
repository is by default the CI's.

Examples:
  slotscope plan --shards 4 -o plan.json slotscope.jsonl
  slotscope plan --shards 4 -o plan.json --server https://slotscope.example.com --suite test
  pytest -n4 --slotscope-plan=plan.json --slotscope-shard=1/4";

/// Balance a suite over shards and their workers
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct PlanCommand {
    /// Logs, or folders of them; - is standard input
    #[arg(value_name = "LOG", required_unless_present = "server", conflicts_with = "server")]
    logs: Vec<PathBuf>,
    /// How many machines share the suite [default: as in the latest build]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(Plan::MAX_SHARDS)))]
    shards: Option<u32>,
    /// Workers on each [default: as in the latest build]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    workers: Option<u32>,
    /// xdist's mode, whose files, classes or groups stay together [default: as in the latest build]
    #[arg(long, value_name = "MODE", value_parser = one_of(&Dist::OF_XDIST))]
    dist: Option<Dist>,
    /// CPUs of each machine [default: as recorded]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    cores: Option<u32>,
    /// Replace this file with the plan, atomically. Without it, a pipe gets the plan, and a terminal only the prediction
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write the tests' durations for pytest-split, usually as .test_durations
    #[arg(long, value_name = "FILE")]
    test_durations: Option<PathBuf>,
    /// The format of the prediction
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    pipelines: Pipelines,
    #[command(flatten)]
    baseline: Baseline,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl PlanCommand {
    pub async fn run(self) -> anyhow::Result<Status> {
        let (mut lessons, status) = match self.remote.server()? {
            None => inputs::read(&self.logs, &Reader::default(), |run, _| Lesson::of(&run)),
            Some(server) => match self.download(&server).await? {
                Ok(lessons) => (lessons, Status::Done),
                Err(failure) => return Ok(complain(Status::NotAccepted, failure.error)),
            },
        };
        if lessons.is_empty() {
            return Ok(status);
        }
        let status = status.max(lessons::sift(&mut lessons, &self.pipelines)?);
        let history = History::new(&lessons, self.cores).context("no run has tests to plan from")?;
        ensure!(
            self.cores.is_none() || history.model().knows_cpu(),
            "--cores needs CPU times; record with pytest --slotscope"
        );
        ensure!(
            self.dist != Some(Dist::Loadgroup) || history.model().knows_groups(),
            "these logs do not name xdist groups; record with pytest --slotscope"
        );
        self.write(&history, &history.outlook(self.shards, self.workers, self.dist))?;
        Ok(status)
    }

    /// The CI's variables do not give the suite: that would be the name of the job that plans.
    async fn download(&self, server: &Server) -> anyhow::Result<Result<Vec<Lesson>, Failure>> {
        let Pipelines { repo, suite, variant } = &self.pipelines;
        let repo = repo.clone().or_else(|| ci::job().labels.standard(LabelName::Repo).map(String::from));
        let selection = Selection { repo, suite: suite.clone(), variant: variant.clone() };
        let builds = match self.baseline.list(server, &selection, None, |_| true).await {
            Ok(builds) => builds,
            Err(failure) => return Ok(Err(failure)),
        };
        of_one_suite(builds.iter().map(|build| build.pipeline()))?;
        let lessons = self.baseline.download(server, builds, |run| Lesson::of(&run)).await;
        let branches = self.baseline.branches().join(" or ");
        ensure!(!lessons.as_ref().is_ok_and(Vec::is_empty), "the server has no such complete build on {branches}");
        Ok(lessons)
    }

    fn write(&self, history: &History, outlook: &Outlook) -> anyhow::Result<()> {
        let standard_output = (!io::stdout().is_terminal() && self.format == Format::Text).then_some(Path::new("-"));
        let output = self.output.as_deref().or(standard_output.filter(|_| self.test_durations.is_none()));
        let text = to_text(&outlook.plan)?;
        if output.is_some() {
            to_output(output, false, |out| out.write_all(text.as_bytes()))?;
        }
        if let Some(path) = &self.test_durations {
            let durations = serde_json::to_string_pretty(&history.durations())?;
            to_output(Some(path), false, |out| writeln!(out, "{durations}"))?;
        }
        let is_a_file = |path: &Path| path.as_os_str() != "-";
        let mut prediction = Vec::new();
        match self.format {
            Format::Text => {
                export::plan::write_text(&mut prediction, history, outlook, output.filter(|path| is_a_file(path)))?
            }
            Format::Json => export::plan::write_json(&mut prediction, history, outlook)?,
        }
        if output.into_iter().chain(self.test_durations.as_deref()).all(is_a_file) {
            to_stdout(true, |out| out.write_all(&prediction))?;
        } else {
            anstream::stderr().write_all(&prediction)?;
        }
        if output.is_none() && self.test_durations.is_none() && self.format == Format::Text {
            say("add -o plan.json to keep this plan");
        }
        Ok(())
    }
}
