//! What `slotscope plan` predicts.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::digest::{Table, or_dash};
use super::json::write_line;
use super::terminal::{BOLD, DIM, table};
use super::text::printable;
use super::words::{plan, span};
use crate::engine::simulate::{Ageing, History, Outlook, Prediction};
use crate::model::Dist;

/// `file` is where the plan was written.
pub fn write_text(out: &mut impl Write, history: &History, outlook: &Outlook, file: Option<&Path>) -> io::Result<()> {
    let Outlook { today, planned, .. } = outlook;
    let slots = |Prediction { setting, .. }: &Prediction| format!("{} × {}", setting.shards, setting.workers);
    let row = |name: &str, prediction: &Prediction| {
        vec![
            name.into(),
            slots(prediction),
            span(prediction.duration),
            format!("{} – {}", span(prediction.low), span(prediction.high)),
            or_dash(prediction.startup, span),
            span(prediction.total()),
            String::new(),
        ]
    };
    let mut floor = vec!["Floor".into(), slots(planned), span(outlook.floor.seconds)];
    floor.resize(7, String::new());
    let header = &["", "Shards × workers", "Tests", "Range", "Start-up", "Build", ""];
    writeln!(out, "{}", plan::basis(history))?;
    table(
        out,
        &Table { title: "Predictions".into(), header, rows: vec![row("Today", today), row("Plan", planned), floor] },
    )?;
    writeln!(out, "\n{BOLD}{}{BOLD:#}\n{}", plan::verdict(outlook), printable(&plan::floor(outlook)))?;
    plan::doubts(history).iter().try_for_each(|doubt| writeln!(out, "{DIM}{doubt}{DIM:#}"))?;
    file.map_or(Ok(()), |file| writeln!(out, "\nFollow it with: {}", printable(&command(outlook, file))))
}

fn command(Outlook { plan, keeps, .. }: &Outlook, file: &Path) -> String {
    let words = [
        Some("pytest".into()),
        (plan.workers > 1).then(|| format!("-n {}", plan.workers)),
        (plan.workers > 1 && Dist::KEEPING_UNITS.contains(keeps)).then(|| format!("--dist {}", keeps.name())),
        Some(format!("--slotscope-plan={}", shell_words::quote(&file.to_string_lossy()))),
        (plan.shards > 1).then(|| format!("--slotscope-shard=K/{0}, for K from 1 to {0}", plan.shards)),
    ];
    Vec::from_iter(words.into_iter().flatten()).join(" ")
}

#[derive(Serialize)]
struct OutlookLine {
    builds: usize,
    floor_seconds: f64,
    floor_reason: String,
    high_saving_seconds: f64,
    low_saving_seconds: f64,
    plan: PredictionKeys,
    replay_error: f64,
    saving_seconds: f64,
    tests: usize,
    today: PredictionKeys,
}

#[derive(Serialize)]
struct PredictionKeys {
    duration_seconds: f64,
    high_seconds: f64,
    low_seconds: f64,
    shards: u32,
    startup_seconds: Option<f64>,
    wall_seconds: f64,
    workers: u32,
}

pub fn write_json(out: &mut impl Write, history: &History, outlook: &Outlook) -> io::Result<()> {
    let keys = |prediction: &Prediction| PredictionKeys {
        duration_seconds: prediction.duration,
        high_seconds: prediction.high,
        low_seconds: prediction.low,
        shards: prediction.setting.shards,
        startup_seconds: prediction.startup,
        wall_seconds: prediction.total(),
        workers: prediction.setting.workers,
    };
    let saving = outlook.planned.saving_against(&outlook.today);
    let line = OutlookLine {
        builds: history.builds,
        floor_seconds: outlook.floor.seconds,
        floor_reason: plan::floor(outlook),
        high_saving_seconds: saving.high,
        low_saving_seconds: saving.low,
        plan: keys(&outlook.planned),
        replay_error: history.model().replay_error,
        saving_seconds: saving.expected,
        tests: history.model().tests(),
        today: keys(&outlook.today),
    };
    write_line(out, &line)
}

/// The line of a run's summary that says to plan again.
pub fn write_ageing(out: &mut impl Write, ageing: &Ageing) -> io::Result<()> {
    writeln!(out, "{BOLD}Plan:{BOLD:#} {}", plan::ageing(ageing))
}
