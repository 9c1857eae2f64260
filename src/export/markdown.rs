//! A summary for a CI job page or a pull-request comment, in GitHub-flavoured Markdown.

use std::io::{self, Write};

use super::Report;
use super::digest::{self, Table};
use super::text::printable;
use crate::engine::Build;
use crate::model::slot_time;

/// Writes the summary of one run.
pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let explanation = &report.explanation;
    writeln!(out, "### slotscope: {}\n", escape(&digest::heading(&report.run.labels)))?;
    writeln!(out, "**{}**\n\n| Figure | Value | |\n|---|--:|---|", explanation.verdict.text)?;
    for [name, value, detail] in digest::figures(report.figures()) {
        writeln!(out, "| {name} | **{value}** | {detail} |")?;
    }
    for suggestion in &report.advice.suggestions {
        writeln!(out, "\n**Advice:** `{}` {}", suggestion.options, suggestion.effect())?;
    }
    for (rank, finding) in (1..=5).zip(&explanation.findings) {
        if rank == 1 {
            writeln!(out, "\n#### What cost most\n")?;
        }
        writeln!(out, "{rank}. **{}** {} {}", slot_time(finding.lost), escape(&finding.text), finding.remedy)?;
    }
    table(out, &digest::offenders(&explanation.offenders, 20))?;
    explanation.account.iter().try_for_each(|account| table(out, &digest::account(account)))?;
    table(out, &digest::windows(report, 5))?;
    let notes: Vec<_> = [&report.advice.basis].into_iter().chain(&explanation.notes).map(String::as_str).collect();
    writeln!(out, "\n{} Run `{}`.", notes.join(" "), report.run.id)
}

/// Writes the shards of a build, and where its slot time went.
pub fn write_build(out: &mut impl Write, build: &Build) -> io::Result<()> {
    table(out, &digest::build(build))?;
    build.account.iter().try_for_each(|account| table(out, &digest::account(account)))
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
