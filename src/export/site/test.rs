//! One test: its cost and its outcomes over time.

use std::io;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use serde::Serialize;

use super::chart::{self, Chart, Mark, Point};
use super::{Address, Page, PipelineKeys, write_line};
use crate::export::digest::{Headline, heading, or_dash};
use crate::export::html::page::{legend, linked, row, rows, tiles};
use crate::export::text::{minute, printable};
use crate::export::words::{counted, number, percent, span};
use crate::model::{Ending, PassCost, Pipeline, TestDay, TestRun};

pub struct TestPage {
    pub id: String,
    pub days: u32,
    /// Those in which it ran on one of these days.
    pub pipelines: Vec<TestInPipeline>,
}

pub struct TestInPipeline {
    pub pipeline: Pipeline,
    /// The oldest first. There is at least one.
    pub days: Vec<TestDay>,
    /// The newest first.
    pub runs: Vec<TestRun>,
}

fn outcomes(day: &TestDay) -> String {
    let counts = [(day.passed, "passed"), (day.flaky, "flaky"), (day.failed, "failed"), (day.skipped, "skipped")];
    Vec::from_iter(
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{} {word}", number(*count))),
    )
    .join(", ")
}

impl TestInPipeline {
    /// Work and wall time are not alike, so only one of them is shown: work, if that was ever recorded.
    fn has_work(&self) -> bool {
        self.days.iter().any(|day| day.work_seconds.is_some())
    }

    fn costs(&self) -> Vec<Option<f64>> {
        let has_work = self.has_work();
        self.days.iter().map(|day| if has_work { day.work_seconds } else { day.wall_seconds }).collect()
    }

    fn headlines(&self) -> [Headline; 4] {
        let sum = |count: fn(&TestDay) -> u32| self.days.iter().map(count).sum::<u32>();
        let runs = sum(TestDay::runs);
        let share = |name, count: u32, what: &str| Headline {
            name,
            value: percent(f64::from(count) / f64::from(runs)),
            details: vec![format!("{} {what}", counted(count, "run"))],
        };
        let known =
            Vec::from_iter(self.days.iter().zip(self.costs()).filter_map(|(day, cost)| Some((day.date, cost?))));
        let at_first =
            known.first().filter(|_| known.len() > 1).map(|(date, cost)| format!("{} on {date}", span(*cost)));
        [
            Headline {
                name: "Cost on its last day",
                value: or_dash(known.last().map(|&(_, cost)| cost), span),
                details: at_first.into_iter().collect(),
            },
            Headline {
                name: "Runs",
                value: number(runs),
                details: vec![format!("of all branches, on {}", counted(self.days.len(), "day"))],
            },
            share("Flaky", sum(|day| day.flaky), "passed only in a rerun"),
            share("Failed", sum(|day| day.failed), "failed for good"),
        ]
    }

    fn chart(&self, name: &str, values: Vec<Option<f64>>, is_share: bool, here: &Address) -> Markup {
        let point = |(day, value): (&TestDay, Option<f64>)| {
            let mark = match (day.failed, day.flaky) {
                (1.., _) if is_share => Mark::Cross,
                (_, 1..) if is_share => Mark::Ring,
                _ => Mark::Dot,
            };
            let midnight = TimeZone::UTC.to_timestamp(day.date.into()).unwrap_or_default().as_second();
            let next_day = day.date.tomorrow().unwrap_or(day.date);
            Point(midnight, value.map(|value| value as f32), mark, outcomes(day), next_day.to_string())
        };
        let points = Vec::from_iter(self.days.iter().zip(values).map(point));
        let [from, to] = [points[0].0, points[points.len() - 1].0].map(|time| time as f64);
        let link = here.within("builds", &self.pipeline, &[("until", "")]);
        html! {
            h3 { (name) }
            (Chart { from, to, is_share, is_daily: true, link, points, steps: Vec::new() }.markup(name))
        }
    }

    fn charts(&self, here: &Address) -> Markup {
        let cost = if self.has_work() { "CPU time plus wait" } else { "wall time" };
        let failing =
            Vec::from_iter(self.days.iter().map(|day| Some(f64::from(day.failed + day.flaky) / f64::from(day.runs()))));
        html! {
            (self.chart(&format!("The mean {cost} of its passes, each day"), self.costs(), false, here))
            @if failing.iter().any(|&share| share > Some(0.0)) {
                (self.chart("The share of its runs in which it failed at least once, each day", failing, true, here))
                (legend(&[("dot", "never failed"), ("ring", "passed in a rerun each time"), ("cross", "failed for good")]))
            }
        }
    }

    fn tables(&self, id: &str, here: &Address) -> Markup {
        let of_run = |TestRun { run, ending, cost }: &TestRun| {
            let report = here.to(&format!("runs/{}", run.run_id), &[("q", id)]);
            let mut cells = row(
                linked(&heading(&run.labels), Some(report)),
                [minute(run.figures.finished_at), or_dash(cost.map(PassCost::seconds), span)],
            );
            cells.insert(
                2,
                html! { span.failed[matches!(ending, Ending::Failed | Ending::Flaky)] { (<&str>::from(ending)) } },
            );
            cells
        };
        let of_day =
            |(day, cost): (&TestDay, Option<f64>)| row(html! { (day.date) }, [outcomes(day), or_dash(cost, span)]);
        html! {
            details { summary { "Each day" } (rows(&["Day", "Runs", "Cost"], self.days.iter().zip(self.costs()).rev().map(of_day))) }
            @if !self.runs.is_empty() {
                h3 { "Its latest runs" }
                (rows(&["Run", "Finished", "Ending", "Cost"], self.runs.iter().map(of_run)))
            }
        }
    }
}

impl Page for TestPage {
    const SCRIPTS: &[&str] = chart::SCRIPTS;

    fn title(&self) -> String {
        self.id.clone()
    }

    fn content(&self, here: &Address) -> Markup {
        html! {
            h1 { (printable(&self.id)) }
            nav aria-label="Range" { (here.ranges(Some(self.days))) }
            @for own in &self.pipelines {
                h2 { "In " (here.pipeline_link(&own.pipeline)) }
                (tiles(own.headlines()))
                (own.charts(here))
                (own.tables(&self.id, here))
            }
            @if self.pipelines.is_empty() {
                p.verdict { "No test with this id ran in the last " (counted(self.days, "day")) " of these builds." }
                p { "Choose a longer range, or " a href=(here.to("search", &[("q", &self.id)])) { "search for ids that contain it" } "." }
            }
        }
    }

    fn write_json(&self, out: &mut Vec<u8>) -> io::Result<()> {
        write_line(out, &Keys { pipelines: self.pipelines.iter().map(HistoryKeys::of).collect() })
    }
}

#[derive(Serialize)]
struct Keys<'a> {
    pipelines: Vec<HistoryKeys<'a>>,
}

#[derive(Serialize)]
struct HistoryKeys<'a> {
    #[serde(flatten)]
    pipeline: PipelineKeys<'a>,
    days: Vec<DayKeys>,
    runs: Vec<RunKeys>,
}

#[derive(Serialize)]
struct DayKeys {
    date: Date,
    passed: u32,
    flaky: u32,
    failed: u32,
    skipped: u32,
    work_seconds: Option<f64>,
    wall_seconds: Option<f64>,
}

#[derive(Serialize)]
struct RunKeys {
    run_id: String,
    finish_timestamp_seconds: f64,
    ending: &'static str,
    seconds: Option<f64>,
}

impl<'a> HistoryKeys<'a> {
    fn of(TestInPipeline { pipeline, days, runs }: &'a TestInPipeline) -> Self {
        let day = |&TestDay { date, passed, flaky, failed, skipped, work_seconds, wall_seconds }: &TestDay| DayKeys {
            date,
            passed,
            flaky,
            failed,
            skipped,
            work_seconds,
            wall_seconds,
        };
        let run = |TestRun { run, ending, cost }: &TestRun| RunKeys {
            run_id: run.run_id.to_string(),
            finish_timestamp_seconds: run.figures.finished_at,
            ending: ending.into(),
            seconds: cost.map(PassCost::seconds),
        };
        Self {
            pipeline: PipelineKeys::of(pipeline),
            days: days.iter().map(day).collect(),
            runs: runs.iter().map(run).collect(),
        }
    }
}
