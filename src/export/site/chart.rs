//! A chart of points over time. `trend.js` draws it.

use maud::{Markup, PreEscaped, html};
use serde::Serialize;

use crate::export::html::page::embeddable;

pub const SCRIPTS: &[&str] = &[include_str!("trend.js")];

/// Times are seconds since the epoch.
#[derive(Serialize)]
pub struct Chart {
    pub from: f64,
    pub to: f64,
    /// Otherwise the values are seconds.
    pub is_share: bool,
    /// The points are whole days, and a line joins them. Otherwise they are builds, and the line is their median.
    pub is_daily: bool,
    /// What each point's address begins with.
    pub link: String,
    pub points: Vec<Point>,
    pub steps: Vec<StepMark>,
}

/// Its time, its value, its mark, its text and the rest of its address. A year has a hundred thousand, hence an array.
#[derive(Serialize)]
pub struct Point(pub i64, pub Option<f32>, pub Mark, pub String, pub String);

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Dot,
    Cross,
    Ring,
    /// A cross in a ring.
    Stopped,
}

#[derive(Serialize)]
pub struct StepMark {
    pub time: i64,
    pub text: String,
    pub link: String,
}

impl Chart {
    pub fn markup(&self, name: &str) -> Markup {
        html! {
            div.chart.trend {
                canvas role="img" tabindex="0" aria-label={ (name) ". The left and right keys go from point to point." } {}
                div.tip role="status" hidden {}
                script type="application/json" { (PreEscaped(embeddable(self))) }
            }
        }
    }
}
