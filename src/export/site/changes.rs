//! What changed in the tests between some builds and a later one. Three pages have this part.

use jiff::civil::Date;
use maud::{Markup, html};
use serde::Serialize;

use super::Address;
use crate::engine::compare::Comparison;
use crate::engine::trend::Growth;
use crate::export::comparison;
use crate::export::html::page::{linked, row, rows};
use crate::export::json::ComparisonKeys;
use crate::export::words::comparison::signed;
use crate::export::words::span;
use crate::model::Pipeline;

pub enum Changes {
    Compared(Box<Comparison>),
    /// The logs are gone, and these tests' daily means grew between the two days.
    ByDay {
        days: [Date; 2],
        tests: Vec<Growth<String>>,
    },
    /// Why nothing is known, as a sentence.
    Unknown(String),
}

impl Changes {
    /// A table has at `most` so many rows.
    pub(super) fn markup(&self, pipeline: &Pipeline, most: usize, here: &Address) -> Markup {
        let cells = |Growth { test, before, after }: &Growth<String>| {
            row(linked(test, Some(here.test(pipeline, test))), [signed(after - before), span(*before), span(*after)])
        };
        match self {
            Self::Compared(found) => comparison::on_a_page(found, most, |id| Some(here.test(pipeline, id))),
            Self::Unknown(why) => html! { p { (why) } },
            Self::ByDay { days: [before, after], tests } => html! {
                @if tests.is_empty() { p { "No test's daily mean grew by half." } } @else {
                    (rows(&["Test", "Change", "Was", "Became"], tests.iter().take(most).map(cells)))
                }
                p.quiet {
                    "The logs have been dropped, so this sets each test's mean over all branches on " (after) " against that on "
                    (before) ". Shared fixtures are not in it."
                }
            },
        }
    }

    pub(super) fn keys(&self) -> ChangesKeys<'_> {
        let mut keys = ChangesKeys::default();
        match self {
            Self::Compared(comparison) => keys.comparison = Some(ComparisonKeys::of(comparison)),
            Self::Unknown(why) => keys.why_no_comparison = Some(why),
            Self::ByDay { tests, .. } => {
                let test = |growth| {
                    let Growth { test, before, after }: &Growth<String> = growth;
                    GrowthKeys { nodeid: test, before_seconds: *before, after_seconds: *after }
                };
                (keys.grown_tests, keys.why_no_comparison) =
                    (Some(tests.iter().map(test).collect()), Some("The logs have been dropped."));
            }
        }
        keys
    }
}

#[derive(Default, Serialize)]
pub(super) struct ChangesKeys<'a> {
    comparison: Option<ComparisonKeys<'a>>,
    why_no_comparison: Option<&'a str>,
    grown_tests: Option<Vec<GrowthKeys<'a>>>,
}

#[derive(Serialize)]
struct GrowthKeys<'a> {
    nodeid: &'a str,
    before_seconds: f64,
    after_seconds: f64,
}
