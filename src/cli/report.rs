//! `slotscope report`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, ValueEnum};

use super::args::{AnalysisOptions, Labelling};
use super::console::{Out, Status, to_file, to_stdout};
use super::inputs;
use crate::engine::{BuildReport, Report, analyze};
use crate::export::{html, json, markdown, prometheus, terminal};
use crate::ingest::DistinctIds;

const EXAMPLES: &str = "\
Examples:
  slotscope report slotscope.jsonl
  slotscope report --format html -o report.html slotscope.jsonl
  slotscope report --shards logs/
  slotscope report --format markdown slotscope.jsonl >> \"$GITHUB_STEP_SUMMARY\"";

/// Show where a run's slot time went, and what to change
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ReportCommand {
    /// Logs from pytest --slotscope or --report-log: files (compressed or not), folders, or - for standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Replace this file, atomically, rather than write to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Take the runs as shards, and add the figures of their build
    #[arg(long)]
    shards: bool,
    #[command(flatten)]
    analysis: AnalysisOptions,
    #[command(flatten)]
    labelling: Labelling,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Prometheus,
    Markdown,
    Html,
}

impl ReportCommand {
    pub fn run(self) -> anyhow::Result<Status> {
        let reader = self.labelling.reader(&self.analysis)?;
        let mut ids = DistinctIds::default();
        if self.format == Format::Prometheus {
            let (mut summaries, status) = inputs::read(&self.logs, &reader, |run, _| analyze(&run).summary);
            summaries.iter_mut().for_each(|summary| ids.settle(&mut summary.run_id, summary.fingerprint.as_ref()));
            return self.emit(&summaries, status, |out| prometheus::write(out, &summaries, self.labelling.identity()));
        }
        let (mut reports, status) = inputs::read(&self.logs, &reader, Report::new);
        for Report { run, analysis, .. } in &mut reports {
            ids.settle(&mut run.id, run.fingerprint.as_ref());
            analysis.summary.run_id = run.id;
        }
        // The process is about to end, which frees a large run faster than taking it apart would.
        let reports = reports.leak();
        self.emit(reports, status, |out| self.write(out, reports))
    }

    /// With no run to show, an earlier output file is left as it is.
    fn emit<T>(
        &self,
        runs: &[T],
        status: Status,
        write: impl FnOnce(&mut Out<'static>) -> io::Result<()>,
    ) -> anyhow::Result<Status> {
        let styled = self.format == Format::Text;
        match self.output.as_ref().filter(|path| path.as_os_str() != "-") {
            _ if runs.is_empty() => {}
            Some(path) => to_file(path, styled, write).with_context(|| path.display().to_string())?,
            None => to_stdout(styled, write)?,
        }
        Ok(status)
    }

    fn write(&self, out: &mut Out, reports: &[Report]) -> io::Result<()> {
        let builds = if self.shards { BuildReport::group(reports) } else { Vec::new() };
        let (run, build, between): (fn(&mut _, &_) -> _, fn(&mut _, &_) -> _, _) = match self.format {
            Format::Html => return out.write_all(html::reports(reports, &builds).as_bytes()),
            Format::Json => (json::write, json::write_build, ""),
            Format::Markdown => (markdown::write, markdown::write_build, "\n"),
            Format::Text | Format::Prometheus => (terminal::write, terminal::write_build, "\n"),
        };
        for (number, report) in reports.iter().enumerate() {
            out.write_all(if number > 0 { between.as_bytes() } else { b"" })?;
            run(out, report)?;
        }
        builds.iter().try_for_each(|each| build(out, each))
    }
}
