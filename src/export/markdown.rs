//! A summary for a CI job page or a pull-request comment, in GitHub-flavoured Markdown.

use std::io::{self, Write};

use super::digest::{self, Headline, Table};
use super::text::printable;
use super::words::{Explanation, FindingText, advice, build};
use crate::engine::{BuildReport, Report};

/// Writes the summary of one run.
pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let explanation = Explanation::of(report);
    writeln!(out, "### slotscope: {}\n", escape(&digest::heading(&report.run.labels)))?;
    writeln!(out, "**{}**\n\n| Figure | Value | |\n|---|--:|---|", escape(&explanation.verdict.text))?;
    for Headline { name, value, details } in digest::headlines(report.figures(), Some(&report.diagnosis)) {
        writeln!(out, "| {name} | **{value}** | {} |", details.join(", "))?;
    }
    for suggestion in report.advice.suggestions() {
        writeln!(out, "\n**Advice:** `{}` {}", advice::options(suggestion), advice::effect(suggestion))?;
    }
    write_findings(out, digest::FINDINGS, &explanation.findings)?;
    table(out, &digest::offenders(&report.run, &report.analysis.over_ceiling, 20))?;
    table(out, &digest::flaky_tests(report, 10))?;
    table(out, &digest::fixtures(report, 5))?;
    report.diagnosis.account.iter().try_for_each(|account| table(out, &digest::account(account)))?;
    table(out, &digest::windows(report, 5))?;
    let notes: Vec<_> = [advice::basis(&report.advice)].into_iter().chain(explanation.notes).collect();
    writeln!(out, "\n{} Run `{}`.", notes.join(" "), report.run.id)
}

/// Writes the shards of a build, and where its slot time went.
pub fn write_build(out: &mut impl Write, report: &BuildReport) -> io::Result<()> {
    writeln!(out, "### slotscope: build of {}\n", escape(&digest::build_heading(&report.build)))?;
    writeln!(out, "**{}**", escape(&build::verdict(report)))?;
    build::notes(report).iter().try_for_each(|note| writeln!(out, "\n{}", escape(note)))?;
    table(out, &digest::shards(report))?;
    write_findings(out, digest::BUILD_FINDINGS, &build::findings(report))?;
    report.account.iter().try_for_each(|account| table(out, &digest::account(account)))?;
    writeln!(out)
}

fn write_findings(out: &mut impl Write, title: &str, findings: &[FindingText]) -> io::Result<()> {
    if !findings.is_empty() {
        writeln!(out, "\n#### {title}\n")?;
    }
    (1..=5).zip(findings).try_for_each(|(rank, finding)| {
        writeln!(out, "{rank}. **{}** {} {}", digest::saving(finding), escape(&finding.text), finding.remedy)
    })
}

pub(super) fn table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    if table.rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n#### {}\n", escape(&table.title))?;
    writeln!(out, "| {} |\n|{}---|", table.header.join(" | "), "--:|".repeat(table.header.len() - 1))?;
    table.rows.iter().try_for_each(|row| {
        writeln!(out, "| {} |", row.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
    })
}

pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // Mentions and references are found after escapes are undone; a word joiner hides them.
            '@' | '#' => escaped.extend([c, '\u{2060}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}
