//! One run's report.

use std::io;

use maud::{Markup, html};

use super::{Address, Page, write_line};
use crate::engine::{BuildReport, Report};
use crate::export::digest::{self, marked_shard_name};
use crate::export::html::page::tiles;
use crate::export::html::report;
use crate::export::json::{self, SummaryKeys};
use crate::export::text::printable;
use crate::model::Summary;

/// Why a stored run has no log to show.
#[derive(Clone, Copy)]
pub enum NoLog {
    Dropped,
    Damaged,
}

pub struct RunPage {
    pub summary: Summary,
    /// Without its log, only its figures are left.
    pub report: Result<Report, NoLog>,
    pub build: BuildReport,
}

impl Page for RunPage {
    const SCRIPTS: &[&str] = report::SCRIPTS;

    fn title(&self) -> String {
        digest::heading(&self.summary.labels)
    }

    fn content(&self, here: &Address) -> Markup {
        let (run_id, build) = (self.summary.run_id, &self.build.build);
        html! { section.run id={ "run-" (run_id) } {
            (report::heading(&self.summary, Some((&self.build, here.build(run_id)))))
            @if build.runs().count() > 1 { nav.quiet aria-label="Shards" { @for shard in &build.shards {
                @let own = shard.summary.run_id;
                a href=(here.run(own)) aria-current=[(own == run_id).then_some("page")] { (printable(&marked_shard_name(&self.build, shard))) }
            } } }
            @match &self.report {
                Ok(own) => (report::run(own, 1, Some(here.test(&build.pipeline, "")))),
                Err(why) => {
                    (tiles(digest::headlines(&self.summary.figures, None)))
                    p { @match why {
                        NoLog::Dropped => "This run's log was dropped to keep the store within its budget.",
                        NoLog::Damaged => "This run's log is damaged in the store. Pushing the run again mends it.",
                    } }
                }
            }
        } }
    }

    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        match &self.report {
            Ok(report) => json::write(out, report),
            Err(_) => write_line(out, &SummaryKeys::of(&self.summary)),
        }
    }
}
