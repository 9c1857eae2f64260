//! The command line: arguments, CI variables and exit statuses.

mod amend;
mod args;
mod baseline;
mod check;
mod ci;
mod compare;
mod console;
mod flaky;
mod inputs;
mod lessons;
mod plan;
mod push;
mod recorder;
mod report;
mod serve;
mod simulate;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use console::{Status, complain, to_stdout};

use crate::export::{dashboards, reference};

const EXAMPLES: &str = "\
Examples:
  pytest -n4 --slotscope                    record a run into slotscope.jsonl
  slotscope report slotscope.jsonl          see where its slot time went
  slotscope compare main/ slotscope.jsonl   see what a change made slower
  slotscope simulate slotscope.jsonl        predict other settings
  slotscope plan -o plan.json logs/         balance shards and workers
  slotscope serve slotscope.jsonl           publish it on http://127.0.0.1:9770/metrics

Exit status: 0 done, 1 a gate failed, 2 bad usage or unreadable input, 3 the destination did not accept everything.";

/// Shows where a pytest suite's parallel capacity goes.
#[derive(Parser)]
#[command(name = "slotscope", version, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Report(report::ReportCommand),
    Serve(serve::Serve),
    Push(push::Push),
    Check(check::Check),
    Compare(compare::Compare),
    Flaky(flaky::Flaky),
    Simulate(simulate::Simulate),
    Plan(plan::PlanCommand),
    Republish(amend::Republish),
    Delete(amend::Delete),
    /// Write the Grafana dashboards, their provisioning files and the alert rules into a folder
    #[command(after_help = "Example:\n  slotscope dashboards ./grafana")]
    Dashboards {
        /// The folder; it is created if need be
        dir: PathBuf,
    },
    /// Print the reference of all metrics, in Markdown
    Metrics,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(slotscope completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(hide = true, subcommand)]
    Recorder(recorder::Recorder),
}

/// Runs a command line, whose first word is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let status = match Cli::try_parse_from(arguments) {
        Ok(cli) => run(cli.command).unwrap_or_else(|error| complain(Status::BadInput, format_args!("{error:#}"))),
        Err(error) if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            error.exit()
        }
        Err(error) => {
            let message = error.to_string();
            let lines = message
                .lines()
                .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more information"));
            let words: Vec<_> = lines.flat_map(str::split_whitespace).skip(1).collect();
            complain(Status::BadInput, format_args!("{} (see --help)", words.join(" ").replace(" tip:", ";")))
        }
    };
    ExitCode::from(status as u8)
}

fn block_on(command: impl Future<Output = anyhow::Result<Status>>) -> anyhow::Result<Status> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}

fn run(command: Command) -> anyhow::Result<Status> {
    match command {
        Command::Report(report) => return report.run(),
        Command::Push(push) => return block_on(push.run()),
        Command::Republish(republish) => return block_on(republish.run()),
        Command::Delete(delete) => return block_on(delete.run()),
        Command::Check(check) => return check.run(),
        Command::Compare(compare) => return block_on(compare.run()),
        Command::Flaky(flaky) => return block_on(flaky.run()),
        Command::Simulate(simulate) => return simulate.run(),
        Command::Plan(plan) => return block_on(plan.run()),
        Command::Serve(serve) => serve.run()?,
        Command::Recorder(recorder) => recorder.run()?,
        Command::Metrics => to_stdout(false, reference::write)?,
        Command::Dashboards { dir } => {
            let files = dashboards::write(&dir).with_context(|| dir.display().to_string())?;
            to_stdout(false, |out| files.iter().try_for_each(|file| writeln!(out, "{}", file.display())))?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "slotscope", &mut script);
            to_stdout(false, |out| out.write_all(&script))?;
        }
    }
    Ok(Status::Done)
}
