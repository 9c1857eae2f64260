//! A summary for a terminal. It carries ANSI styles; write it through `anstream` to drop them elsewhere.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::digest::{self, Headline, Table};
use super::text::printable;
use super::thin::thin;
use super::words::{Explanation, FindingText, advice, build, counted, findings, gates, percent, span};
use crate::engine::{Account, BuildReport, Evidence, Gate, Judgement, Part, Report};
use crate::model::{Build, Run, Tests, seconds};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Yellow.on_default().bold();
const ACCENT: Style = AnsiColor::Cyan.on_default();

const COLUMNS: usize = 64;

/// Writes the summary of one run.
pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let (explanation, heading) = (Explanation::of(report), printable(&digest::heading(&report.run.labels)));
    let tone = if report.diagnosis.verdict.is_good() { GOOD } else { BAD };
    writeln!(out, "{DIM}Run {} ·{DIM:#} {heading}", report.run.id)?;
    writeln!(out, "{tone}{}{tone:#}\n", printable(&explanation.verdict.text))?;
    for Headline { name, value, details } in digest::headlines(report.figures(), Some(&report.diagnosis)) {
        let detail = details.join(", ");
        writeln!(
            out,
            "  {name:<13}{BOLD}{value:>12}{BOLD:#}{}{DIM}{detail}{DIM:#}",
            if detail.is_empty() { "" } else { "  " }
        )?;
    }
    picture(out, report)?;
    report.diagnosis.account.iter().try_for_each(|account| write_account(out, account))?;
    table(out, &digest::windows(report, 3))?;
    table(out, &digest::offenders(&report.run, &report.analysis.over_ceiling, 20))?;
    table(out, &digest::fixtures(report, 5))?;
    table(out, &digest::flaky_tests(report, 10))?;
    write_findings(out, digest::FINDINGS, &explanation.findings)?;
    writeln!(out)?;
    for suggestion in report.advice.suggestions() {
        writeln!(
            out,
            "{BOLD}Advice:{BOLD:#} {ACCENT}`{}`{ACCENT:#} {}",
            advice::options(suggestion),
            advice::effect(suggestion)
        )?;
    }
    [&advice::basis(&report.advice)]
        .into_iter()
        .chain(&explanation.notes)
        .try_for_each(|note| writeln!(out, "{DIM}{note}{DIM:#}"))
}

/// Writes the shards of a build, and where its slot time went.
pub fn write_build(out: &mut impl Write, report: &BuildReport) -> io::Result<()> {
    let tone = if build::is_good(report) { GOOD } else { BAD };
    writeln!(out, "\n{DIM}Build of{DIM:#} {}", printable(&digest::build_heading(&report.build)))?;
    writeln!(out, "{tone}{}{tone:#}", printable(&build::verdict(report)))?;
    build::notes(report).iter().try_for_each(|note| writeln!(out, "{}", printable(note)))?;
    table(out, &digest::shards(report))?;
    report.account.iter().try_for_each(|account| write_account(out, account))?;
    write_findings(out, digest::BUILD_FINDINGS, &build::findings(report))
}

fn write_findings(out: &mut impl Write, title: &str, findings: &[FindingText]) -> io::Result<()> {
    if !findings.is_empty() {
        writeln!(out, "\n{BOLD}{title}{BOLD:#}")?;
    }
    findings.iter().take(3).try_for_each(|finding| {
        writeln!(out, "  {BAD}{:>13}{BAD:#}  {}", digest::saving(finding), printable(&finding.text))?;
        writeln!(out, "  {:>13}  {DIM}{}{DIM:#}", "", finding.remedy)
    })
}

/// Writes what a gate says of a run.
pub fn write_judgement(out: &mut impl Write, run: &Run, gate: Gate, judgement: &Judgement) -> io::Result<()> {
    let subject = format!("run {} · {}", run.id, digest::heading(&run.labels));
    judgement_line(out, judgement.passes(), gates::name(gate), &gates::reason(&run.tests, gate, judgement), &subject)?;
    match judgement {
        Judgement::Breach(Evidence::Offenders(waits)) => table(out, &digest::offenders(run, waits, 100)),
        _ => Ok(()),
    }
}

/// Writes what a gate says of a build.
pub fn write_build_judgement(out: &mut impl Write, build: &Build, gate: Gate, judgement: &Judgement) -> io::Result<()> {
    let reason = gates::reason(&Tests::default(), gate, judgement);
    judgement_line(out, judgement.passes(), gates::name(gate), &reason, &digest::build_heading(build))
}

/// Writes whether a build ran every shard, and each test once.
pub fn write_wholeness(out: &mut impl Write, report: &BuildReport) -> io::Result<()> {
    let faults = Vec::from_iter(build::gaps(report).into_iter().chain(build::duplicates(report)));
    let (shards, tests) = (report.build.shards.len(), report.build.tests.map_or(0, |tests| tests.distinct));
    let reason = if report.build.is_whole() {
        let knows_total = report.build.shards.iter().any(|shard| shard.summary.expected_shards().is_some());
        let doubt = if knows_total { "" } else { "; the logs do not tell how many shards were due" };
        let of_plan = report.build.plan().map_or(String::new(), |digest| format!(" of plan {digest}"));
        format!("{} ran in {}{of_plan}, none in two{doubt}", counted(tests, "test"), counted(shards, "shard"))
    } else {
        faults.join("; ")
    };
    judgement_line(out, Some(report.build.is_whole()), "whole build", &reason, &digest::build_heading(&report.build))
}

fn judgement_line(
    out: &mut impl Write,
    passes: Option<bool>,
    gate: &str,
    reason: &str,
    subject: &str,
) -> io::Result<()> {
    let (tone, word) = match passes {
        Some(true) => (GOOD, "pass"),
        Some(false) => (BAD, "FAIL"),
        None => (BAD, "cannot judge"),
    };
    writeln!(out, "{tone}{word}{tone:#} {gate}: {} {DIM}({}){DIM:#}", printable(reason), printable(subject))
}

fn write_account(out: &mut impl Write, account: &Account) -> io::Result<()> {
    let mut shares: Vec<_> = digest::shares(account).collect();
    shares.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
    // The figures above have explained the others.
    let is_new = |part| matches!(part, Part::Unreported | Part::Gaps | Part::Drain | Part::Skew);
    let name = |part| if is_new(part) { findings::explained_part(part) } else { findings::part(part).into() };
    let parts: Vec<_> = shares.iter().map(|share| format!("{} {}", name(share.part), percent(share.ratio))).collect();
    if parts.is_empty() {
        Ok(())
    } else {
        writeln!(out, "\n{BOLD}{}{BOLD:#}\n  {}", digest::account_title(account), parts.join(" · "))
    }
}

pub(super) fn table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    if table.rows.is_empty() {
        return Ok(());
    }
    let header: Vec<_> = table.header.iter().map(|&name| name.into()).collect();
    let rows = || [&header].into_iter().chain(&table.rows);
    let widths: Vec<_> =
        (0..header.len() - 1).map(|at| rows().map(|row| row[at].chars().count()).max().unwrap_or(0)).collect();
    writeln!(out, "\n{BOLD}{}{BOLD:#}", printable(&table.title))?;
    for (number, row) in rows().enumerate() {
        let short: String = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:>width$}")).collect();
        let (style, line) =
            (if number == 0 { DIM } else { Style::new() }, format!("{short}  {}", printable(&row[widths.len()])));
        writeln!(out, "{style}{}{style:#}", line.trim_end())?;
    }
    Ok(())
}

/// Active tests over time, with underfill marked on the axis.
fn picture(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let (timeline, figures) = (&report.analysis.timeline, report.figures());
    let slices = thin(timeline, COLUMNS);
    let Some(concurrency) = figures.concurrency.as_ref().filter(|_| slices.len() == COLUMNS) else { return Ok(()) };
    let top = concurrency.peak_active.max(figures.target.slots);
    let rows = top.min(4);
    writeln!(out)?;
    for row in (0..rows).rev() {
        // Each row of characters draws its own band of the height, in eighths of a character.
        let eighths =
            |mean: f64| (8.0 * (mean / f64::from(top) * f64::from(rows) - f64::from(row))).round().clamp(0.0, 8.0);
        let bars: String = slices
            .iter()
            .map(|slice| [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][eighths(slice.mean) as usize])
            .collect();
        let label = if row + 1 == rows { top.to_string() } else { String::new() };
        writeln!(out, "  {DIM}{label:>4} │{DIM:#}{ACCENT}{}{ACCENT:#}", bars.trim_end())?;
    }
    let column = |at: i64| (seconds(at) / concurrency.duration * COLUMNS as f64).min(COLUMNS as f64 - 1.0) as usize;
    let mut axis = ['─'; COLUMNS];
    report.analysis.windows.iter().for_each(|window| axis[column(window.start)..=column(window.end - 1)].fill('^'));
    let legend = if report.analysis.windows.is_empty() { "active tests" } else { "active tests; ^ marks underfill" };
    writeln!(out, "  {DIM}   0 └{}", String::from_iter(axis))?;
    writeln!(out, "        0{legend:^51}{:>12}{DIM:#}", span(concurrency.duration))
}
