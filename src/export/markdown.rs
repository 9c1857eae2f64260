//! A summary for a CI job page or a pull-request comment, in GitHub-flavoured Markdown.

use std::io::{self, Write};

use super::digest::{self, Headline, Table};
use super::text::printable;
use super::words::{Explanation, advice, slot_time};
use crate::engine::{BuildReport, Report};

/// Writes the summary of one run.
pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let explanation = Explanation::of(report);
    writeln!(out, "### slotscope: {}\n", escape(&digest::heading(&report.run.labels)))?;
    writeln!(out, "**{}**\n\n| Figure | Value | |\n|---|--:|---|", explanation.verdict.text)?;
    for Headline { name, value, details } in digest::headlines(report.figures()) {
        writeln!(out, "| {name} | **{value}** | {} |", details.join(", "))?;
    }
    for suggestion in report.advice.suggestions() {
        writeln!(out, "\n**Advice:** `{}` {}", advice::options(suggestion), advice::effect(suggestion))?;
    }
    for (rank, finding) in (1..=5).zip(&explanation.findings) {
        if rank == 1 {
            writeln!(out, "\n#### What cost most\n")?;
        }
        writeln!(out, "{rank}. **{}** {} {}", slot_time(finding.lost), escape(&finding.text), finding.remedy)?;
    }
    table(out, &digest::offenders(&report.run, &report.analysis.over_ceiling, 20))?;
    report.diagnosis.account.iter().try_for_each(|account| table(out, &digest::account(account)))?;
    table(out, &digest::windows(report, 5))?;
    let notes: Vec<_> = [advice::basis(&report.advice)].into_iter().chain(explanation.notes).collect();
    writeln!(out, "\n{} Run `{}`.", notes.join(" "), report.run.id)
}

/// Writes the shards of a build, and where its slot time went.
pub fn write_build(out: &mut impl Write, report: &BuildReport) -> io::Result<()> {
    table(out, &digest::build(&report.build))?;
    report.account.iter().try_for_each(|account| table(out, &digest::account(account)))
}

fn table(out: &mut impl Write, table: &Table) -> io::Result<()> {
    if table.rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n#### {}\n", escape(&table.title))?;
    writeln!(out, "| {} |\n|{}---|", table.header.join(" | "), "--:|".repeat(table.header.len() - 1))?;
    table.rows.iter().try_for_each(|row| {
        writeln!(out, "| {} |", row.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
    })
}

fn escape(text: &str) -> String {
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
