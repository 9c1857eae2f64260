//! The results of `slotscope simulate`.

use std::io::{self, Write};

use serde_json::json;

use super::digest::{Table, or_dash};
use super::terminal::table;
use crate::engine::simulate::{Model, Prediction};
use crate::model::{Dist, Figures, counted, percent, span};

/// Which of `current`, `fastest` and `cheapest` each prediction is. The current setting wins a tie.
fn marks(model: &Model, predictions: &[Prediction]) -> impl Fn(&Prediction) -> [(&'static str, bool); 3] {
    let current = model.current;
    let least = |measure: fn(&Prediction) -> f64| {
        let order = |a: &&Prediction, b: &&Prediction| {
            measure(a).total_cmp(&measure(b)).then((a.setting != current).cmp(&(b.setting != current)))
        };
        predictions.iter().min_by(order).map(|best| best.setting)
    };
    let marked = [
        ("current", Some(current)),
        ("fastest", least(Prediction::total)),
        ("cheapest", least(Prediction::slot_minutes)),
    ];
    move |prediction| marked.map(|(mark, setting)| (mark, setting == Some(prediction.setting)))
}

pub fn write_json(out: &mut impl Write, model: &Model, predictions: &[Prediction]) -> io::Result<()> {
    let marks = marks(model, predictions);
    for prediction in predictions {
        let mut row = json!({
            "workers": prediction.setting.workers,
            "dist": prediction.setting.dist_name(),
            "shards": prediction.setting.shards,
            "duration_seconds": prediction.duration,
            "low_seconds": prediction.low,
            "high_seconds": prediction.high,
            "floor_seconds": prediction.floor,
            "startup_seconds": prediction.startup,
            "utilization": prediction.utilization,
            "cost_slot_minutes": prediction.slot_minutes(),
            "replay_error": model.replay_error,
        });
        marks(prediction).into_iter().for_each(|(mark, applies)| row[mark] = applies.into());
        writeln!(out, "{row}")?;
    }
    Ok(())
}

pub fn write_text(
    out: &mut impl Write,
    figures: &Figures,
    model: &Model,
    predictions: &[Prediction],
) -> io::Result<()> {
    let (marks, current) = (marks(model, predictions), model.current);
    let how =
        current.dist.map_or("serially".into(), |dist| format!("with -n {} --dist {}", current.workers, dist.name()));
    let (tests, took) = (counted(figures.collected, "test"), or_dash(figures.duration(), span));
    writeln!(out, "{tests} took {took} {how}. A replay of that is off by {:.1}%.", 100.0 * model.replay_error)?;
    let row = |prediction: &Prediction| {
        let setting = prediction.setting;
        let marks: Vec<_> =
            marks(prediction).into_iter().filter(|&(_, applies)| applies).map(|(mark, _)| mark).collect();
        let shards = if setting.shards > 1 { format!("{} × ", setting.shards) } else { String::new() };
        vec![
            format!("{shards}{}", setting.workers),
            setting.dist_name().into(),
            span(prediction.duration),
            format!("{} – {}", span(prediction.low), span(prediction.high)),
            span(prediction.floor),
            or_dash(prediction.startup, span),
            or_dash(prediction.utilization, percent),
            format!("{:.2}", prediction.slot_minutes()),
            marks.join(", "),
        ]
    };
    let header = &["Workers", "Mode", "Duration", "Range", "Floor", "Start-up", "Utilization", "Slot-min", ""];
    table(out, &Table { title: "Predictions".into(), header, rows: predictions.iter().map(row).collect() })?;
    let guesses_groups =
        !model.knows_groups() && predictions.iter().any(|other| other.setting.dist == Some(Dist::Loadgroup));
    let notes = [
        Some(
            "No scheduler can beat the floor. Fastest, cheapest and slot-minutes include start-up where it is known."
                .into(),
        ),
        Some(match model.cores() {
            Some(cores) => format!("Workers share {}; --cores changes that.", counted(cores, "CPU")),
            None => "The log has no CPU times, so every worker is assumed to have a free core.".into(),
        }),
        (current.dist.is_some() && !model.knows_dist())
            .then(|| "The log does not name its mode; the current one is the best fit.".into()),
        guesses_groups.then(|| "The log does not name xdist groups, so loadgroup is simulated without any.".into()),
        figures.incomplete.map(|_| "The run is incomplete, so the predictions cover only the tests that ran.".into()),
    ];
    writeln!(out)?;
    notes.into_iter().flatten().try_for_each(|note: String| writeln!(out, "{note}"))
}
