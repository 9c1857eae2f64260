//! The results of `slotscope simulate`.

use std::io::{self, Write};

use serde::Serialize;

use super::digest::{Table, or_dash};
use super::json::write_line;
use super::terminal::{DIM, table};
use super::words::{decimal, forecast, percent, plan, span};
use crate::engine::simulate::{Bill, Billing, History, Offer, Prediction};

/// Settings within this factor of the best are as good, and then the current one is marked, or else the first.
const A_TIE: f64 = 1.005;

pub struct Forecast<'a> {
    pub history: &'a History<'a>,
    pub billing: &'a Billing,
    pub predictions: Vec<Prediction>,
    /// The budget.
    pub offers: Vec<Offer>,
}

/// A prediction as it is shown.
struct Row<'a> {
    prediction: &'a Prediction,
    bill: Bill,
    is_current: bool,
    is_fastest: bool,
    is_cheapest: bool,
}

impl Forecast<'_> {
    fn rows(&self) -> Vec<Row<'_>> {
        let model = self.history.model();
        let has_own_size = self.predictions.iter().any(|prediction| prediction.cores == model.cores());
        let mut rows = Vec::from_iter(self.predictions.iter().map(|prediction| Row {
            prediction,
            bill: self.billing.bill(prediction),
            is_current: prediction.setting == model.current && (prediction.cores == model.cores() || !has_own_size),
            is_fastest: false,
            is_cheapest: false,
        }));
        let all = Vec::from_iter(0..rows.len());
        let fastest = best(&rows, &all, |bill| bill.wait);
        // With a billing step many settings cost the same, and the wait decides.
        let cheapest = best(&rows, &best(&rows, &all, |bill| bill.cost), |bill| bill.wait);
        let marked = |tied: Vec<usize>| tied.into_iter().min_by_key(|&at| !rows[at].is_current);
        if let Some((fastest, cheapest)) = marked(fastest).zip(marked(cheapest)) {
            (rows[fastest].is_fastest, rows[cheapest].is_cheapest) = (true, true);
        }
        rows
    }
}

/// Those of the rows `among` that tie for the least of a measure.
fn best(rows: &[Row], among: &[usize], measure: fn(&Bill) -> f64) -> Vec<usize> {
    let least = among.iter().map(|&at| measure(&rows[at].bill)).fold(f64::INFINITY, f64::min);
    among.iter().copied().filter(|&at| measure(&rows[at].bill) <= A_TIE * least).collect()
}

#[derive(Serialize)]
struct PredictionLine {
    budget: bool,
    cheapest: bool,
    cores: Option<f64>,
    cost: Option<f64>,
    cost_slot_minutes: f64,
    current: bool,
    dist: &'static str,
    duration_seconds: f64,
    fastest: bool,
    floor_seconds: f64,
    high_seconds: f64,
    high_wait_seconds: f64,
    low_seconds: f64,
    low_wait_seconds: f64,
    machine_seconds: f64,
    replay_error: f64,
    shards: u32,
    startup_seconds: Option<f64>,
    utilization: Option<f64>,
    wait_seconds: f64,
    workers: u32,
    wrap_up_seconds: Option<f64>,
}

pub fn write_json(out: &mut impl Write, forecast: &Forecast) -> io::Result<()> {
    let line = |&Row { prediction, bill, is_current, is_fastest, is_cheapest }: &Row, budget| PredictionLine {
        budget,
        cheapest: is_cheapest,
        cores: prediction.cores,
        cost: bill.money,
        cost_slot_minutes: prediction.slot_minutes(),
        current: is_current,
        dist: prediction.setting.dist_name(),
        duration_seconds: prediction.duration,
        fastest: is_fastest,
        floor_seconds: prediction.floor,
        high_seconds: prediction.high,
        high_wait_seconds: bill.high_wait,
        low_seconds: prediction.low,
        low_wait_seconds: bill.low_wait,
        machine_seconds: bill.machine_time,
        replay_error: forecast.history.model().replay_error,
        shards: prediction.setting.shards,
        startup_seconds: prediction.startup,
        utilization: prediction.utilization,
        wait_seconds: bill.wait,
        workers: prediction.setting.workers,
        wrap_up_seconds: prediction.wrap_up,
    };
    forecast.rows().iter().try_for_each(|row| write_line(out, &line(row, false)))?;
    let last = forecast.offers.iter().rposition(|offer| !offer.is_beaten);
    forecast.offers.iter().enumerate().try_for_each(|(at, &Offer { ref prediction, bill, is_current, .. })| {
        let (is_cheapest, is_fastest) = (at == 0, Some(at) == last);
        write_line(out, &line(&Row { prediction, bill, is_current, is_fastest, is_cheapest }, true))
    })
}

pub fn write_text(out: &mut impl Write, forecast: &Forecast) -> io::Result<()> {
    let Forecast { history, billing, predictions, offers } = forecast;
    writeln!(out, "{}", plan::basis(history))?;
    forecast::gap(history).iter().try_for_each(|gap| writeln!(out, "{gap}"))?;
    table(out, &predictions_table(forecast))?;
    write_notes(out, &forecast::notes(history, predictions))?;
    if !offers.is_empty() {
        table(out, &budget_table(forecast))?;
        write_notes(out, &forecast::budget_notes(history, billing))?;
    }
    Ok(())
}

fn write_notes(out: &mut impl Write, notes: &[String]) -> io::Result<()> {
    writeln!(out, "\n{DIM}{}{DIM:#}", notes.join("\n"))
}

fn marks<const N: usize>(marks: [(bool, &str); N]) -> String {
    Vec::from_iter(marks.into_iter().filter(|&(holds, _)| holds).map(|(_, word)| word)).join(", ")
}

fn predictions_table(forecast: &Forecast) -> Table {
    let own_size = forecast.history.model().cores();
    let has_sizes = forecast.predictions.iter().any(|prediction| prediction.cores != own_size);
    let row = |&Row { prediction, bill, is_current, is_fastest, is_cheapest }: &Row| {
        let setting = prediction.setting;
        let shards = if setting.shards > 1 { format!("{} × ", setting.shards) } else { String::new() };
        let size = prediction
            .cores
            .filter(|_| has_sizes)
            .map_or(String::new(), |cores| format!(" on {}", forecast::cpus(cores)));
        vec![
            format!("{shards}{}{size}", setting.workers),
            setting.dist_name().into(),
            span(prediction.duration),
            format!("{} – {}", span(prediction.low), span(prediction.high)),
            span(prediction.floor),
            or_dash(prediction.startup, span),
            or_dash(prediction.utilization, percent),
            span(bill.machine_time),
            marks([
                (is_current && prediction.cores == own_size, "current"),
                (is_fastest, "fastest"),
                (is_cheapest, "cheapest"),
            ]),
        ]
    };
    let header = &["Workers", "Mode", "Duration", "Range", "Floor", "Start-up", "Utilization", "Machine time", ""];
    let has_shards = forecast.predictions.iter().any(|prediction| prediction.setting.shards > 1);
    Table {
        title: if has_shards { "Predictions for shards × workers" } else { "Predictions" }.into(),
        header,
        rows: forecast.rows().iter().map(row).collect(),
    }
}

fn budget_table(Forecast { offers, .. }: &Forecast) -> Table {
    let today = offers.iter().find(|offer| offer.is_current).map_or(f64::NAN, |offer| offer.bill.cost);
    let row = |&Offer { ref prediction, bill, is_current, is_beaten }: &Offer| {
        vec![
            prediction.setting.shards.to_string(),
            prediction.cores.map_or("–".into(), |cores| decimal(cores, 2)),
            prediction.setting.workers.to_string(),
            prediction.setting.dist_name().into(),
            span(bill.wait),
            format!("{} – {}", span(bill.low_wait), span(bill.high_wait)),
            span(bill.machine_time),
            bill.money.map_or_else(|| format!("{:.2} ×", bill.cost / today), forecast::money),
            marks([(is_current, "current"), (is_beaten, "no better than a row above")]),
        ]
    };
    let header = &["Shards", "CPUs", "Workers", "Mode", "Wait", "Range", "Machine time", "Cost", ""];
    Table { title: "Budget for one build".into(), header, rows: offers.iter().map(row).collect() }
}
