//! The hidden commands that the pytest plugin calls. Each answers with one JSON value, or with a line for each line asked.

mod conversation;
mod cpus;
mod prepare;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Subcommand;
use serde::Serialize;

use super::args::parse_labels;
use super::ci;
use super::console::to_stdout;
use crate::engine::simulate::{Ageing, Model};
use crate::engine::{Gate, Judgement, Report};
use crate::export::text::printable;
use crate::export::{self, terminal};
use crate::format::log::{Facts, Record};
use crate::format::{self, Stored};
use crate::ingest::Reader;
use crate::model::{LabelName, Run, Session};

#[derive(Subcommand)]
pub enum Recorder {
    /// Print a `Facts` record with the run's labels, the usable CPUs, and the start of a process
    Facts {
        /// A label that wins over the CI's
        #[arg(long, value_name = "KEY=VALUE")]
        label: Vec<String>,
        /// The process, when it loaded the plugin, and its CPU time by then, in nanoseconds
        #[arg(num_args = 3)]
        process: Vec<u64>,
    },
    /// Start a sampler that is nobody's child, and print its process id; null if this system cannot be sampled
    #[cfg(target_os = "linux")]
    Sample(linux::Sample),
    /// Print the summary of a run whose tests are over, and what the idle ceiling makes of it
    Conclude {
        log: PathBuf,
        /// pytest's exit status so far. The log has none yet if the gate may still change it
        #[arg(long, allow_negative_numbers = true)]
        exit_status: i32,
        #[arg(long)]
        colour: bool,
        /// The plan that the run was given
        #[arg(long)]
        plan: Option<PathBuf>,
    },
    /// Print the plans that a session is to follow
    Prepare(prepare::Prepare),
    /// Given a plan on the first line, tell which files and tests are this shard's
    Select { shard: u32 },
    /// Given a plan on the first line and the tests on the second, deal them
    Deal,
}

#[derive(Serialize)]
struct Conclusion {
    summary: String,
    gate: &'static str,
    judgement: String,
}

/// The answer when the user's options are at fault.
#[derive(Serialize)]
struct Refusal {
    usage_error: String,
}

impl Recorder {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Facts { label, process } => match facts(&label, &process) {
                Ok(facts) => answer(&Record::Facts { slotscope: &facts }),
                Err(error) => answer(&Refusal { usage_error: error.to_string() }),
            },
            #[cfg(target_os = "linux")]
            Self::Sample(sample) => sample.run(),
            Self::Conclude { log, exit_status, colour, plan } => answer(
                &conclude(&log, exit_status, colour, plan.as_deref()).with_context(|| log.display().to_string())?,
            ),
            Self::Prepare(prepare) => match prepare.run() {
                Ok(prepared) => answer(&prepared),
                Err(error) => answer(&Refusal { usage_error: printable(&format!("{error:#}")) }),
            },
            Self::Select { shard } => conversation::select(shard),
            Self::Deal => conversation::deal(),
        }
    }
}

fn answer(value: &impl Serialize) -> anyhow::Result<()> {
    let json = serde_json::to_string(value)?;
    Ok(to_stdout(false, |out| writeln!(out, "{json}"))?)
}

fn facts(labels: &[String], process: &[u64]) -> anyhow::Result<Facts> {
    let job = ci::job();
    let labels = parse_labels(labels, "--slotscope-label")?.or(&job.labels)?;
    let is_the_jobs_shard = labels.standard(LabelName::Shard) == job.labels.standard(LabelName::Shard);
    let session = Session {
        process_start: process_start(process),
        shards: job.shards.filter(|_| is_the_jobs_shard),
        ..cpus::facts()
    };
    Ok(Facts { labels: Stored::from_model(&labels), session: Stored::from_model(&session), ..Facts::default() })
}

fn conclude(log: &Path, exit_status: i32, colour: bool, plan: Option<&Path>) -> anyhow::Result<Conclusion> {
    let run = Reader::default().read_file(log)?.pop().context("it holds no run")?;
    let report = Report::new(Run { exit_status: Some(exit_status), ..run }, 1);
    let gate = Gate::default_for(&report.run);
    let judgement = gate.judge(&report.run, &report.analysis);

    let (mut summary, mut sentence) = (Vec::new(), Vec::new());
    terminal::write(&mut summary, &report)?;
    if let Some(ageing) = plan.and_then(|plan| ageing(&report, plan)) {
        export::plan::write_ageing(&mut summary, &ageing)?;
    }
    terminal::write_judgement(&mut sentence, &report.run, gate, &judgement)?;
    let as_text = |styled: Vec<u8>| {
        String::from_utf8(if colour { styled } else { anstream::adapter::strip_bytes(&styled).into_vec() })
    };
    Ok(Conclusion {
        summary: as_text(summary)?,
        gate: match judgement {
            Judgement::Pass(_) => "pass",
            Judgement::Breach(_) => "breach",
            Judgement::Unknown(_) => "unknown",
        },
        // The offenders follow the first line, and the summary lists them already.
        judgement: as_text(sentence)?.lines().take(1).collect(),
    })
}

/// Nothing is said of a run that was cut short, or if the file no longer holds the plan that it followed.
fn ageing(report: &Report, path: &Path) -> Option<Ageing> {
    let share = report.run.session.plan.as_ref().filter(|_| report.figures().incomplete.is_none())?;
    let plan = format::plan::read(std::fs::File::open(path).ok()?).ok()?;
    let is_the_same = format::plan::digest(&format::plan::to_text(&plan).ok()?) == share.digest;
    let model = is_the_same.then(|| Model::new(&report.run, report.figures(), None))?.ok()?;
    Ageing::of(&model, &plan, share.shard)
}

#[cfg(not(target_os = "linux"))]
fn process_start(_: &[u64]) -> Option<crate::model::Nanos> {
    None
}

#[cfg(target_os = "linux")]
fn process_start(process: &[u64]) -> Option<crate::model::Nanos> {
    use std::time::{Duration, UNIX_EPOCH};
    let &[id, loaded, cpu] = process else { return None };
    let start =
        crate::sampler::process_start(id as i32, UNIX_EPOCH + Duration::from_nanos(loaded), Duration::from_nanos(cpu));
    start.map(crate::model::since_epoch)
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, RawFd};
    use std::path::PathBuf;
    use std::process::{Command, Stdio};

    use crate::sampler::{Log, Sampler, Shared, Tree};

    #[derive(clap::Args)]
    pub struct Sample {
        process: i32,
        thread: i32,
        /// Sample the process tree, and not only whether the process lives
        #[arg(long)]
        tree: bool,
        /// The path of the log that gets the heartbeats. Standard input is that log, opened
        #[arg(long)]
        log: Option<PathBuf>,
        /// This is the sampler itself, and standard output is the file that it shares with the plugin
        #[arg(long)]
        detached: bool,
    }

    impl Sample {
        pub fn run(self) -> anyhow::Result<()> {
            if self.detached { self.sample() } else { self.launch() }
        }

        /// This process then ends, which leaves the sampler an orphan that no test can wait for.
        fn launch(self) -> anyhow::Result<()> {
            if Tree::new(self.process, self.thread).is_err() {
                return super::answer(&None::<u32>);
            }
            close_inherited_descriptors()?;
            let mut sampler = Command::new(std::env::current_exe()?);
            sampler.args(std::env::args_os().skip(1)).arg("--detached").stdout(Shared::create()?).stderr(Stdio::null());
            super::answer(&sampler.spawn()?.id())
        }

        fn sample(self) -> anyhow::Result<()> {
            // In a session of its own, it outlives a kill of pytest's process group just long enough to log the time.
            nix::unistd::setsid()?;
            let shared = Shared(File::from(io::stdout().as_fd().try_clone_to_owned()?));
            let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
            let (tree, log) = (Tree::new(self.process, self.thread)?, self.log.map(|path| Log::new(file, path)));
            Ok(Sampler { tree, samples_tree: self.tree, shared, log }.run()?)
        }
    }

    /// Whoever gave pytest a pipe or a socket may be waiting for its last copy to be closed.
    fn close_inherited_descriptors() -> io::Result<()> {
        let names = std::fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
        let descriptors: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
        for descriptor in descriptors.into_iter().filter(|&descriptor| descriptor > 2) {
            // One of them was the listing's own, and is closed already.
            let _ = nix::unistd::close(descriptor);
        }
        Ok(())
    }
}
