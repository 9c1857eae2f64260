//! `slotscope report`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::args::{AnalysisOptions, Labelling};
use super::console::{Out, Status, to_output};
use super::inputs::{self, has_shards, suggest_shards};
use crate::engine::{BuildReport, Member, Report, analyze};
use crate::export::{html, json, markdown, prometheus, terminal};
use crate::ingest::{DistinctIds, Reader};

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
        if self.format == Format::Prometheus {
            return self.run_for_metrics(&reader);
        }
        let (mut read, status) =
            inputs::read(&self.logs, &reader, |run, origin| (Report::new(run, origin.out_of), origin.file()));
        DistinctIds::settle_all(read.iter_mut().map(|(report, _)| &mut report.analysis.summary));
        read.iter_mut().for_each(|(report, _)| report.run.id = report.analysis.summary.run_id);
        let members = read.iter().map(|(report, file)| Member::of(report, file.clone()));
        // No program reads a page, so it can have its build without being asked.
        let shows_builds = self.shards
            || self.format == Format::Html && has_shards(read.iter().map(|(report, _)| &report.analysis.summary));
        let builds = if shows_builds { BuildReport::group(members) } else { Vec::new() };
        // The process is about to end, which frees a large run faster than taking it apart would.
        let reports = Vec::from_iter(read.into_iter().map(|(report, _)| report)).leak();
        let status = self.emit(reports, status, |out| self.write(out, reports, &builds))?;
        if !self.shards && self.format == Format::Text {
            suggest_shards(reports.iter().map(|report| &report.analysis.summary));
        }
        Ok(status)
    }

    /// Metrics need no diagnosis, and no test ids but to count a build's.
    fn run_for_metrics(&self, reader: &Reader) -> anyhow::Result<Status> {
        let (mut members, status) = inputs::read(&self.logs, reader, |run, origin| {
            let summary = analyze(&run).summary;
            let tests = if self.shards { run.tests.clone() } else { Arc::default() };
            // Nothing else needs the memory of the only run.
            if origin.out_of == 1 {
                std::mem::forget(run);
            }
            Member { summary, tests, account: None, file: None }
        });
        DistinctIds::settle_all(members.iter_mut().map(|member| &mut member.summary));
        let builds = if self.shards { BuildReport::group(members.clone()) } else { Vec::new() };
        self.emit(&members, status, |out| {
            prometheus::write(out, members.iter().map(|member| &member.summary), self.labelling.identity())?;
            prometheus::write_builds(out, builds.iter().map(|report| &report.build), self.labelling.identity())
        })
    }

    /// With no run to show, an earlier output file is left as it is.
    fn emit<T>(
        &self,
        runs: &[T],
        status: Status,
        write: impl FnOnce(&mut Out<'static>) -> io::Result<()>,
    ) -> anyhow::Result<Status> {
        if !runs.is_empty() {
            to_output(self.output.as_deref(), self.format == Format::Text, write)?;
        }
        Ok(status)
    }

    fn write(&self, out: &mut Out, reports: &[Report], builds: &[BuildReport]) -> io::Result<()> {
        match self.format {
            Format::Html => out.write_all(html::reports(reports, builds).as_bytes()),
            // A page is read from the top, and a terminal from the bottom.
            Format::Markdown => {
                builds.iter().try_for_each(|build| markdown::write_build(out, build))?;
                with_blank_lines(out, reports, markdown::write)
            }
            Format::Text | Format::Prometheus => {
                with_blank_lines(out, reports, terminal::write)?;
                builds.iter().try_for_each(|build| terminal::write_build(out, build))
            }
            Format::Json => {
                reports.iter().try_for_each(|report| json::write(out, report))?;
                builds.iter().try_for_each(|build| json::write_build(out, build))
            }
        }
    }
}

fn with_blank_lines<W: Write>(
    out: &mut W,
    reports: &[Report],
    write: fn(&mut W, &Report) -> io::Result<()>,
) -> io::Result<()> {
    reports.iter().enumerate().try_for_each(|(number, report)| {
        out.write_all(if number > 0 { b"\n" } else { b"" })?;
        write(out, report)
    })
}
